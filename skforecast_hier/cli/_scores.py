"""Scores beside those of the naive forecast, for the console and the report."""

import numpy as np
import polars as pl

from skforecast_hier._panel import CUTOFF, Times, as_table
from skforecast_hier.cli._console import print_table
from skforecast_hier.metrics import evaluate
from skforecast_hier.sales._assortment import Assortment

_NAIVE = "seasonal_naive"
_FORMATS = {
    "wape": "{:.1%}",
    "naive_wape": "{:.1%}",
    "bias": "{:+.1%}",
    "wrmsse": "{:.3f}",
    "naive_wrmsse": "{:.3f}",
    "coverage": "{:.0%}",
}


def scores(results: pl.DataFrame, by: str) -> pl.DataFrame:
    """Score by one grouping, with any naive forecast's scores beside ours."""
    if by == "selling_class":
        results = results.filter(pl.col("level") == results["level"][-1])
    models = [name for name in ("forecast", _NAIVE) if name in results.columns]
    table = evaluate(results, by=by, models=models)
    ours, naive = (table.filter(pl.col("model") == name) for name in ("forecast", _NAIVE))
    if len(naive):
        ours = ours.with_columns(naive_wape=naive["wape"], naive_wrmsse=naive["wrmsse"])
    return ours.drop_nulls("wape")


def naive_name(assortment: Assortment, results: pl.DataFrame) -> str:
    """Say what a backtest's naive forecast was: without a whole season, it is the last value."""
    origins, _ = assortment.calendar.locate(Times.read(as_table(results), CUTOFF))
    season = min(assortment.calendar.seasons, default=np.inf)
    if season <= origins.min() + 1:
        return "seasonal naive"
    return "last value" if season > origins.max() + 1 else "naive"


def print_scores(results: pl.DataFrame, by: str, title: str, naive: str) -> None:
    """Print the scores by one grouping, with the `naive` forecast's under that name."""
    headers = {"wape": "WAPE", "wrmsse": "WRMSSE", "naive_wape": naive, "naive_wrmsse": naive}
    print_table(title, scores(results, by), {by: "{}"} | _FORMATS, headers)


def print_accuracy(results: pl.DataFrame, naive: str) -> None:
    """Print a backtest's scores by level, step and selling class."""
    titles = {
        "level": "By level",
        "step": "By step ahead, averaged over the levels",
        "selling_class": "Series by selling class (A: the first 80% of volume, B: the next 15%)",
    }
    for by, title in titles.items():
        print_scores(results, by, title, naive)
