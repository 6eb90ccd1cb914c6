"""Lag selection by MOLS, and the removal of near-duplicate features."""

from skforecast_hier.feature_selection._codec import codec
from skforecast_hier.feature_selection._duplicates import NearDuplicateSelector
from skforecast_hier.feature_selection._mols import MOLSSelector

__all__ = ["MOLSSelector", "NearDuplicateSelector", "codec"]
