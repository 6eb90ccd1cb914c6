"""Every node's sales and forecasts, as the arrays that the report is drawn from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from skforecast_hier._panel import (
    CUTOFF,
    Calendar,
    Times,
    as_table,
    positions,
    take_series,
    zero_filled,
)
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.cli._reading import as_polars
from skforecast_hier.cli._report._charts import draw
from skforecast_hier.forecasting import ForecastResult
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.metrics._scales import past_scales
from skforecast_hier.sales._assortment import Assortment

#: The quantiles between which the charts are shaded.
INTERVAL = (0.1, 0.9)
#: A chart shows at least the first number of past periods, and unless the horizon is long at most
#: the second.
_SHOWN_PERIODS = 36, 200


@dataclass(frozen=True, eq=False)
class Outlook:
    """A plan, or a backtest's forecasts from several origins.

    Attributes
    ----------
    history : ndarray of shape (n_nodes, n_periods)
        The latest sales, which are NaN before a node's first.
    periods : ndarray of shape (n_runs, n_steps)
        Those of each run of forecasts.
    values : dict of ndarray of shape (n_runs, n_steps, n_nodes)
        ``forecast``, ``q10`` and ``q90``, and a plan's ``base_forecast`` and any ``uplift``.
    """

    hierarchy: Hierarchy
    calendar: Calendar
    history: Floats
    periods: Ints
    values: dict[str, Floats]

    @classmethod
    def of_plan(cls, assortment: Assortment, result: ForecastResult, whole_units: bool) -> Self:
        """Take a forecast, which may have new series."""
        values = result.columns(INTERVAL, whole_units, uplift=True)
        if np.allclose(values["uplift"], 0, atol=1e-6):
            del values["uplift"]
        periods = assortment.n_periods + np.arange(len(result.forecast))
        runs = {name: own[None] for name, own in values.items()}
        return cls._after(assortment, result.hierarchy, periods[None], runs)

    @classmethod
    def of_backtest(cls, assortment: Assortment, results: pl.DataFrame) -> Self:
        """Take a backtest's rows."""
        hierarchy, cutoffs = assortment.hierarchy, Times.read(as_table(results), CUTOFF)
        node = positions(results["unique_id"].cast(pl.String).to_numpy(), hierarchy.labels)
        step, origins = results["step"].to_numpy() - 1, assortment.calendar.locate(cutoffs)[0]
        values = {}
        for name in "forecast", "q10", "q90", "y":
            # The last column takes any node that has since lost all its series.
            grid = np.full((len(origins), step.max() + 1, hierarchy.n_nodes + 1), np.nan)
            grid[cutoffs.codes, step, node] = results[name].to_numpy()
            values[name] = grid[..., :-1]
        periods = origins[:, None] + 1 + np.arange(step.max() + 1)
        return cls._after(assortment, hierarchy, periods, values)

    @classmethod
    def _after(
        cls, assortment: Assortment, hierarchy: Hierarchy, periods: Ints, values: dict[str, Floats]
    ) -> Self:
        """Add as much of the history as the report looks at, and count periods from its start."""
        calendar, n_scored = assortment.calendar, assortment.n_periods - periods.min()
        n_shown = _shown_periods(calendar, periods.shape[1])
        past = assortment.history(max(2 * n_shown, calendar.year or 0) + n_scored)
        known = positions(hierarchy.labels[hierarchy.is_series], past.keys.labels)
        history = hierarchy.sum_up(take_series(past.sales.T, known)).T
        periods = periods - (assortment.n_periods - past.n_periods)
        return cls(hierarchy, past.calendar, history, periods, values)

    @property
    def n_steps(self) -> int:
        """The horizon."""
        return int(self.periods.shape[1])

    @property
    def n_shown(self) -> int:
        """How many past periods a chart shows."""
        return min(_shown_periods(self.calendar, self.n_steps), int(self.history.shape[1]))

    def total(self, name: str = "forecast") -> Floats:
        """Sum a column over all runs and steps, for each node."""
        return np.nansum(self.values[name], axis=(0, 1))

    def latest(self) -> Floats:
        """Give each node's sales in as many of the latest periods as are forecast."""
        return np.nansum(self.history[:, -self.n_steps :], axis=1)

    def naive_mse(self, n_periods: int | None = None) -> Floats:
        """Give each node's mean squared change in the first `n_periods`."""
        return past_scales(self.history[:, :n_periods], self.n_steps)["naive_mse"]

    def name(self, node: int) -> str:
        """Name a series by its label, and an aggregate by its keys."""
        if node >= self.hierarchy.n_aggregates:
            return str(self.hierarchy.labels[node])
        keys = list(self.hierarchy.levels.values())[self.hierarchy.node_level[node]]
        return (
            ", ".join(self.hierarchy.key_columns[key].take([node]).text()[0] for key in keys)
            or "Total"
        )

    def dates(self, periods: Ints) -> pl.Series:
        """Give the dates of some periods."""
        return as_polars(self.calendar.write(periods, "polars").to_native().to_frame()).to_series()

    def card(self, node: int, width: int = 290, height: int = 140) -> dict[str, Any]:
        """Give a node's chart, and its forecast against the latest periods and last year's."""
        history, year = self.history[node], self.calendar.year or 0
        n_shown = self.n_shown * (1 + (width > 500 and self.n_shown < _SHOWN_PERIODS[1] / 2))
        launch = min(int(np.append(~np.isnan(history), True).argmax()), len(history) - 1)
        past = np.arange(max(len(history) - n_shown, launch), len(history))
        columns = [self.values[name][..., node] for name in ("forecast", "q10", "q90")]
        columns += (
            [columns[0] - self.values["uplift"][..., node]] if "uplift" in self.values else []
        )
        runs = [
            pl.DataFrame(
                {"time": self.dates(periods)} | {str(i): own[run] for i, own in enumerate(columns)}
            )
            for run, periods in enumerate(self.periods)
        ]
        sales = pl.DataFrame({"time": self.dates(past), "y": zero_filled(history[past])})
        total = float(np.nansum(columns[0]))
        has_year = self.n_steps <= year <= len(history)
        before = {
            "latest": np.nansum(history[-self.n_steps :]),
            "last_year": np.nansum(history[len(history) - year :][: self.n_steps]) * has_year,
        }
        changes = {name: total / own - 1 if own > 0 else None for name, own in before.items()}
        return {
            "name": self.name(node),
            "chart": draw(sales, runs, width, height),
            "sum": total,
        } | changes


def _shown_periods(calendar: Calendar, n_steps: int) -> int:
    """Give the number of past periods that is worth showing: over a year, and several horizons."""
    fewest, most = _SHOWN_PERIODS
    wanted = max(int(1.3 * (calendar.year or 0)), 4 * n_steps, fewest)
    return min(wanted, max(most, 5 * n_steps))
