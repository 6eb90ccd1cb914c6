"""Make forecasts add up: MinT reconciliation, top-down alignment and coherent rounding.

Names are imported on first use, as ``reconcile`` takes less time than importing scikit-learn.
"""

from typing import TYPE_CHECKING

from skforecast_hier._lazy import lazy_exports

if TYPE_CHECKING:
    from skforecast_hier.reconciliation._adapter import ForecastTransformer
    from skforecast_hier.reconciliation._aligner import TopDownAligner
    from skforecast_hier.reconciliation._coherence import is_coherent
    from skforecast_hier.reconciliation._covariance import shrinkage_intensity, shrunk_covariance
    from skforecast_hier.reconciliation._long import reconcile
    from skforecast_hier.reconciliation._long_alignment import align
    from skforecast_hier.reconciliation._reconciler import ReconcilerTransformer
    from skforecast_hier.reconciliation._residuals import naive_residuals
    from skforecast_hier.reconciliation._rounding import round_coherent
else:
    _, __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "_adapter": ["ForecastTransformer"],
            "_aligner": ["TopDownAligner"],
            "_coherence": ["is_coherent"],
            "_covariance": ["shrinkage_intensity", "shrunk_covariance"],
            "_long": ["reconcile"],
            "_long_alignment": ["align"],
            "_reconciler": ["ReconcilerTransformer"],
            "_residuals": ["naive_residuals"],
            "_rounding": ["round_coherent"],
        },
    )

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
