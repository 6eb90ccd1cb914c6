"""The forecaster that does the whole job, its result and its backtest."""

from skforecast_hier.forecasting._backtest import backtest
from skforecast_hier.forecasting._forecaster import HierarchicalForecaster
from skforecast_hier.forecasting._loading import load_forecaster
from skforecast_hier.forecasting._result import ForecastResult

__all__ = ["ForecastResult", "HierarchicalForecaster", "backtest", "load_forecaster"]
