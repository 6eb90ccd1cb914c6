"""Nodes, labels, the summing matrix and aggregation."""

from skforecast_hier.hierarchy._hierarchy import Hierarchy

__all__ = ["Hierarchy"]
