"""The forecaster that does the whole job, and its backtest."""

from skforecast_hier.forecasting._backtest import backtest
from skforecast_hier.forecasting._forecaster import HierarchicalForecaster

__all__ = ["HierarchicalForecaster", "backtest"]
