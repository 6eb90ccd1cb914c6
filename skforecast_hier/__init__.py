"""Sales forecasts that add up at every level of a hierarchy, as scikit-learn estimators.

Names are imported on first use, so that the command line starts at once.
"""

from typing import TYPE_CHECKING

from skforecast_hier._lazy import lazy_exports

__version__ = "0.2.0"

_EXPORTS = {
    "datasets": ["make_retail_panel"],
    "effects": ["KnownEffects"],
    "feature_selection": ["MOLSSelector", "NearDuplicateSelector", "codec"],
    "features": [
        "CalendarFeatures",
        "CovariateFeatures",
        "HolidayFeatures",
        "LagFeatures",
        "PanelFeatures",
        "PriceFeatures",
        "WindowFeatures",
        "make_short_features",
    ],
    "forecasting": ["ForecastResult", "HierarchicalForecaster", "backtest", "load_forecaster"],
    "hierarchy": ["Hierarchy"],
    "inspection": [
        "ContributionDisplay",
        "ErrorDisplay",
        "ExplanationDisplay",
        "ForecastDisplay",
        "ParetoFrontDisplay",
        "PriceResponseDisplay",
        "ServiceDisplay",
        "SplitDisplay",
        "TweedieProfileDisplay",
        "UpliftDisplay",
        "explain_forecast",
        "feature_contributions",
        "forecast_drivers",
    ],
    "metrics": [
        "bias",
        "demand_scorer",
        "evaluate",
        "hierarchical_scorer",
        "selling_classes",
        "wape",
    ],
    "model_selection": ["LastYearTimeSeriesSplit", "PanelTimeSeriesSplit", "sample_series"],
    "models": [
        "BaseModel",
        "FunctionModel",
        "History",
        "LagModel",
        "SmoothingModel",
        "default_models",
        "seasonal_index",
    ],
    "orders": ["plan_orders", "replay_orders"],
    "reconciliation": [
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
    ],
    "regression": [
        "DemandRegressor",
        "EarlyStoppingRegressor",
        "HEFSRegressor",
        "HEFSRegressorK3",
        "TweedieSampleWeighter",
        "estimate_tweedie_power",
        "tweedie_profile",
    ],
    "sales": [
        "SalesDataWarning",
        "SalesRules",
        "aggregate_transactions",
        "check_sales",
        "complete_panel",
    ],
    "tracking": ["track"],
}

if TYPE_CHECKING:
    from skforecast_hier.datasets import *  # noqa: F403
    from skforecast_hier.effects import *  # noqa: F403
    from skforecast_hier.feature_selection import *  # noqa: F403
    from skforecast_hier.features import *  # noqa: F403
    from skforecast_hier.forecasting import *  # noqa: F403
    from skforecast_hier.hierarchy import *  # noqa: F403
    from skforecast_hier.inspection import *  # noqa: F403
    from skforecast_hier.metrics import *  # noqa: F403
    from skforecast_hier.model_selection import *  # noqa: F403
    from skforecast_hier.models import *  # noqa: F403
    from skforecast_hier.orders import *  # noqa: F403
    from skforecast_hier.reconciliation import *  # noqa: F403
    from skforecast_hier.regression import *  # noqa: F403
    from skforecast_hier.sales import *  # noqa: F403
    from skforecast_hier.tracking import *  # noqa: F403
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
