"""The report: one offline page of at most 10 MB."""

from skforecast_hier.cli._report._outlook import INTERVAL
from skforecast_hier.cli._report._page import render_report

__all__ = ["INTERVAL", "render_report"]
