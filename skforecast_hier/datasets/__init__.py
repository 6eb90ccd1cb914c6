"""Generated data."""

from skforecast_hier.datasets._retail import make_retail_panel

__all__ = ["make_retail_panel"]
