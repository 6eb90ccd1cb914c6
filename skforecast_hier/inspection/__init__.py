"""Explanations and plots."""

from skforecast_hier.inspection._account import explain_forecast, forecast_drivers
from skforecast_hier.inspection._contributions import feature_contributions
from skforecast_hier.inspection._plot_contributions import ContributionDisplay
from skforecast_hier.inspection._plot_effects import PriceResponseDisplay, UpliftDisplay
from skforecast_hier.inspection._plot_forecasts import (
    ErrorDisplay,
    ExplanationDisplay,
    ForecastDisplay,
)
from skforecast_hier.inspection._plot_service import ServiceDisplay
from skforecast_hier.inspection._plot_tuning import (
    ParetoFrontDisplay,
    SplitDisplay,
    TweedieProfileDisplay,
)

__all__ = [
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
]
