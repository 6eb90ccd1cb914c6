"""Transformers from a long sales table to a table of numbers."""

from skforecast_hier.features._base import PanelFeatures
from skforecast_hier.features._calendar import CalendarFeatures
from skforecast_hier.features._covariates import CovariateFeatures
from skforecast_hier.features._holidays import HolidayFeatures
from skforecast_hier.features._lags import LagFeatures
from skforecast_hier.features._presets import make_short_features
from skforecast_hier.features._price import PriceFeatures
from skforecast_hier.features._windows import WindowFeatures

__all__ = [
    "CalendarFeatures",
    "CovariateFeatures",
    "HolidayFeatures",
    "LagFeatures",
    "PanelFeatures",
    "PriceFeatures",
    "WindowFeatures",
    "make_short_features",
]
