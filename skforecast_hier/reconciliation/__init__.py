"""Make forecasts add up: MinT reconciliation, top-down alignment and coherent rounding."""

from skforecast_hier.reconciliation._adapter import ForecastTransformer
from skforecast_hier.reconciliation._aligner import TopDownAligner
from skforecast_hier.reconciliation._covariance import shrinkage_intensity, shrunk_covariance
from skforecast_hier.reconciliation._long import align, is_coherent, reconcile
from skforecast_hier.reconciliation._reconciler import ReconcilerTransformer
from skforecast_hier.reconciliation._residuals import naive_residuals
from skforecast_hier.reconciliation._rounding import round_coherent

__all__ = [
    "ForecastTransformer",
    "ReconcilerTransformer",
    "TopDownAligner",
    "align",
    "is_coherent",
    "naive_residuals",
    "reconcile",
    "round_coherent",
    "shrinkage_intensity",
    "shrunk_covariance",
]
