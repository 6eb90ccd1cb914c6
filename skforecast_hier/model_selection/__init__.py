"""Splitters that cut on dates, and the sampling of training series."""

from skforecast_hier.model_selection._last_year import LastYearTimeSeriesSplit
from skforecast_hier.model_selection._rolling import PanelTimeSeriesSplit
from skforecast_hier.model_selection._sampling import sample_series

__all__ = ["LastYearTimeSeriesSplit", "PanelTimeSeriesSplit", "sample_series"]
