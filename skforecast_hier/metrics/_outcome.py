"""What happened after an origin, beside what was forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import (
    CUTOFF,
    Backend,
    Calendar,
    Periods,
    Rows,
    Table,
    as_table,
    new_frame,
    positions,
    sales_grid,
)
from skforecast_hier._typing import Floats, Frame, Mask
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.metrics._past import SalesSoFar
from skforecast_hier.metrics._scales import scales_of_sums
from skforecast_hier.sales._declared import available_shares
from skforecast_hier.sales._findings import Finding


@dataclass(frozen=True, eq=False)
class Outcome:
    """The test rows of the series that existed at the origin.

    A series that first appears later is left out: that it has rows at all is hindsight.

    Attributes
    ----------
    X : DataFrame
        Those rows.
    rows : Rows
        Where they lie, with period 0 just after the origin.
    actual : ndarray of shape (n_steps, n_series)
    late_sales : float
        What the later series sold.
    """

    history: SalesSoFar
    X: Frame
    rows: Rows
    actual: Floats
    time_col: str
    backend: Backend
    late_sales: float

    @classmethod
    def read(
        cls,
        history: SalesSoFar,
        X: Frame,
        y: Any,
        time_col: str,
        gaps: str,
        available_col: str | None = None,
    ) -> Self:
        """Decode the rows that follow `history`. Those not fully available are not scored."""
        table = as_table(X)
        rows = Rows.locate(
            table, history.keys.only(), history.calendar.shifted(history.n_periods), time_col
        )
        if rows.period.min() < 0:
            raise ValueError(
                "The test rows must follow the training rows, but "
                f"{rows.describe(rows.period.argmin())} "
                "does not. Split on dates, with cv=PanelTimeSeriesSplit(horizon=...)."
            )
        rows.check_unique(time_col)
        target = np.where(is_available(table, available_col), rows.target(y), np.nan)
        actual = sales_grid(table, rows, target, gaps)[: len(history.keys)]
        actual[:, : rows.period.min()] = np.nan  # a splitter's gap
        late_sales = float(np.nansum(target[rows.series >= len(history.keys)]))
        known = np.flatnonzero(rows.series < len(history.keys))
        X = X if len(known) == len(rows) else table[known].to_native()
        return cls(
            history, X, rows.take(known), actual.T, time_col, table.implementation, late_sales
        )

    def without(self, cells: Rows) -> Self:
        """Leave cells of the whole table unscored."""
        actual, calendar = self.actual.copy(), self.rows.calendar
        series = positions(cells.keys.labels[cells.series], self.history.keys.labels)
        step = cells.period - (calendar.start - cells.calendar.start) // calendar.step
        inside = (series >= 0) & (step >= 0) & (step < len(actual))
        actual[step[inside], series[inside]] = np.nan
        return replace(self, actual=actual)

    def left_out(self, calendar: Calendar) -> list[Finding]:
        """Report the series and the cells that are not scored, with periods on `calendar`."""
        start = (self.rows.calendar.start - calendar.start) // calendar.step
        late, n_unscored = (
            self.rows.keys.labels[len(self.history.keys) :],
            np.isnan(self.actual).sum(),
        )
        origin, messages = f"From the origin {calendar.show(start - 1)},", []
        if len(late):
            share = self.late_sales / ((self.late_sales + np.nansum(self.actual)) or 1)
            messages.append(
                f"{origin} the {len(late):,} series that first appear later are left out, such as "
                f"{late[0]!r}. They had {share:.1%} of the sales."
            )
        if n_unscored:
            messages.append(
                f"{origin} {n_unscored:,} of {self.actual.size:,} cells are not scored, as they "
                "were empty, unavailable or incomplete."
            )
        return [
            Finding("left_out", None, start, start + len(self.actual) - 1, text)
            for text in messages
        ]

    def beside(
        self,
        hierarchy: Hierarchy,
        forecasts: Mapping[str, Floats],
        horizon: int,
        periods: Periods | None = None,
        quantiles: Mapping[str, Floats] | None = None,
    ) -> Frame:
        """Make the long frame that :func:`evaluate` reads, from a row per step and column per node.

        With `periods` the steps are summed to those, for which `quantiles` are given ready.
        """
        n_steps = len(self.actual)
        ahead = {name: self._scored(hierarchy, own[:n_steps]) for name, own in forecasts.items()}
        naive = self._scored(hierarchy, hierarchy.sum_up(self.history.seasonal_naive(n_steps)))
        values = {"y": hierarchy.sum_up(self.actual), **ahead, "seasonal_naive": naive}
        scales = self.history.scales(hierarchy, horizon)

        n_rows = n_steps if periods is None else len(periods)
        node, step = np.divmod(np.arange(n_rows * hierarchy.n_nodes), n_rows)
        columns = hierarchy.node_columns(node)
        columns[CUTOFF] = self.rows.calendar.write(np.full(len(step), -1), self.backend)
        scales = {name: own[node] for name, own in scales.items()}
        if periods is None:
            columns[self.time_col] = self.rows.calendar.write(step, self.backend)
        else:
            columns |= periods.columns(step, self.time_col, self.backend)
            so_far = hierarchy.sum_up(periods.so_far(self.history.latest(periods.n_past).T))
            is_scored = ~np.isnan(values["y"])
            values = {
                name: so_far + periods.sum(np.where(is_scored, own, np.nan if name == "y" else 0))
                for name, own in values.items()
            } | dict(quantiles or {})
            scales = scales_of_sums(scales, (periods.shares @ is_scored)[step, node])
        columns |= {"step": step + 1} | {name: own[step, node] for name, own in values.items()}
        return new_frame(columns | scales, self.backend)

    def _scored(self, hierarchy: Hierarchy, forecast: Floats) -> Floats:
        """Take the series that an aggregate's actual leaves out from its forecast too."""
        if not (unseen := np.isnan(self.actual)).any():
            return forecast
        series = forecast[:, hierarchy.n_aggregates :]
        lost = np.where(unseen, series, 0) @ hierarchy.aggregation_matrix.T
        return forecast - np.pad(lost, [(0, 0), (0, hierarchy.n_series)])


def observed_rows(forecaster: Any, X: Frame, y: Any) -> tuple[Floats, Floats, Mask]:
    """Give the actuals and forecasts of the rows that can be scored, and which rows those are."""
    actual = np.asarray(y, dtype=np.float64).ravel()
    observed = ~np.isnan(actual) & is_available(as_table(X), forecaster.available_col)
    forecast = forecaster.forecast_result(X, hindsight=True).row_forecasts
    return actual[observed], forecast[observed], observed


def is_available(table: Table, column: str | None) -> Mask:
    """Flag the rows whose series could be sold throughout the period, as far as is declared."""
    if column is None or column not in table.columns:
        return np.ones(len(table), dtype=bool)
    return ~(available_shares(table[column]) < 1)
