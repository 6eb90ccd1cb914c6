"""Scores that pool volume, for one series or for every level of a hierarchy."""

from skforecast_hier.metrics._evaluate import evaluate
from skforecast_hier.metrics._pooled import bias, demand_scorer, wape
from skforecast_hier.metrics._scales import selling_classes
from skforecast_hier.metrics._scorer import hierarchical_scorer

__all__ = ["bias", "demand_scorer", "evaluate", "hierarchical_scorer", "selling_classes", "wape"]
