"""From a fitted state and the future's rows to the coherent forecast of every node."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._columns import Backend, as_table, new_frame, positions, require_columns
from skforecast_hier._panel._grids import first, zero_filled
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.forecasting._future import base_forecasts, read_future
from skforecast_hier.forecasting._launches import launch_forecasts
from skforecast_hier.forecasting._state import State, noise_of
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation import ReconcilerTransformer


@dataclass(frozen=True, eq=False)
class Plan:
    """Forecasts of shape (n_steps, n_nodes), new series included.

    Attributes
    ----------
    rows : Rows
        Where the future's rows lie, with period 0 just after the origin.
    was : ndarray or None
        If there are new series, each node's position in the fitted hierarchy, or -1.
    """

    state: State
    hierarchy: Hierarchy
    rows: Rows
    base: Floats
    forecast: Floats
    backend: Backend
    was: Ints | None = None

    @property
    def series(self) -> Floats:
        """The bottom level's forecasts."""
        return self.forecast[:, self.hierarchy.n_aggregates :]

    @property
    def n_steps(self) -> int:
        """The number of periods forecast."""
        return len(self.base)

    @classmethod
    def make(cls, state: State, X: Frame, elsewhere: Frame = None) -> Self:
        """Forecast the whole assortment, with the covariates of those rows that `X` has."""
        rows, frames = read_future(state, X)
        base, signalled = base_forecasts(state, frames)
        base = base[: max(state.schema.horizon, rows.shape[1])]
        backend = state.history.calendar.backend if X is None else as_table(X).implementation
        known = cls(state, state.hierarchy, rows, base, zero_filled(base), backend)
        launches = known._launches(signalled)
        if elsewhere is not None:  # those forecasts cover the launches too, which are added below
            given = known.read(elsewhere, "aggregate_forecasts")
            wider = known._with(launches).hierarchy
            given -= wider.sum_up(launches)[:, positions(known.hierarchy.labels, wider.labels)]
            base = np.where(np.isnan(given), base, given)
        plan = replace(known, base=base, forecast=state.blend(base))._with(launches)
        bounds = getattr(state.schema.postprocessor, "bounds", None)
        return plan._within(bounds) if bounds and launches.any() else plan

    def _launches(self, signalled: Ints) -> Floats:
        """Forecast the series without a sale, from the step at which they are due to start."""
        state, keys, n_old = self.state, self.rows.keys, self.hierarchy.n_series
        start = np.append(signalled, first(self.rows.present[n_old:]) if len(keys) > n_old else [])
        due = np.arange(self.n_steps)[:, None] >= start
        if not due.any():
            return np.zeros(due.shape)
        launch, n_periods = state.facts["launch"], state.history.n_periods
        seen_to_launch = (launch > state.schema.horizon) & (launch < n_periods)
        opening = np.where(seen_to_launch, state.facts["opening"], np.nan)
        live, recent = (_padded(v, len(keys)) for v in (launch < n_periods, state.facts["recent"]))
        series = _padded(self.series, len(keys))
        return due * launch_forecasts(
            keys, series, live, recent, _padded(opening, len(keys), np.nan)
        )

    def _with(self, launches: Floats) -> Self:
        """Add the launches to every node, and any new series to the hierarchy."""
        hierarchy, was, base = self.hierarchy, None, zero_filled(self.base)
        if len(self.rows.keys) > hierarchy.n_series:
            hierarchy = Hierarchy.from_keys(self.rows.keys, self.state.schema.levels, self.backend)
            was = positions(hierarchy.labels, self.hierarchy.labels)
            base = np.where(was < 0, 0, base[:, was])
        base += hierarchy.sum_up(launches)
        forecast = hierarchy.sum_up(_padded(self.series, hierarchy.n_series) + launches)
        return replace(self, hierarchy=hierarchy, was=was, base=base, forecast=forecast)

    def overridden(self, overrides: Frame) -> Self:
        """Hold some cells at given values."""
        fixed = self.read(overrides, "overrides")
        nodes = np.flatnonzero(~np.isnan(fixed).all(axis=0))
        return self._within({self.hierarchy.labels[i]: (fixed[:, i],) * 2 for i in nodes})

    def _within(self, bounds: Mapping[str, Any]) -> Self:
        """Meet bounds on a coherent plan. The series give way in proportion to their size."""
        size = np.abs(self.series).mean(axis=0)
        spread = np.sqrt(self.hierarchy.sum_up(size[None]))
        free = np.hstack(
            [np.full((self.n_steps, self.hierarchy.n_aggregates), np.nan), self.series]
        )
        reconciler = ReconcilerTransformer(
            self.hierarchy,
            method="wls_var",
            nonnegative=not self.state.recipe.signed,
            bounds=bounds,
        )
        return replace(self, forecast=reconciler.fit(free, residuals=spread).transform(free))

    def read(self, frame: Frame, name: str) -> Floats:
        """Spread a long frame with a ``forecast`` for some nodes and dates, with NaN elsewhere."""
        table, time_col = as_table(frame, name), self.state.schema.time_col
        require_columns(table, ["forecast"], f"It must hold the values of {name}.")
        keys = replace(self.rows.keys, labels=self.hierarchy.labels)
        rows = Rows.place(
            keys, self.hierarchy.find_rows(table), self.rows.calendar, Times.read(table, time_col)
        )
        rows.check_horizon(0, self.n_steps, start=0)
        rows = replace(rows, n_periods=self.n_steps)
        rows.check_unique(time_col)
        return rows.grid(rows.target(table["forecast"])).T

    def spread(self) -> Floats:
        """The standard deviation of each step and node."""
        noise = noise_of(self.state.facts, self.hierarchy, self.state.history.n_periods, self.was)
        return self.state.spread.of(self.hierarchy, noise, self.forecast)

    def write(self, values: dict[str, Floats], nodes: Ints | None = None) -> Frame:
        """Make a long frame of `nodes`, from arrays with a column for each of them."""
        nodes = np.arange(self.hierarchy.n_nodes) if nodes is None else nodes
        columns = self.hierarchy.node_columns(nodes.repeat(self.n_steps))
        steps = np.tile(np.arange(self.n_steps), len(nodes))
        columns[self.state.schema.time_col] = self.rows.calendar.write(steps, self.backend)
        columns |= {name: wide.T.ravel() for name, wide in values.items()}
        return new_frame(columns, self.backend)


def _padded(values: Array, n_series: int, fill: float = 0) -> Array:
    padding = [(0, 0)] * (values.ndim - 1) + [(0, n_series - values.shape[-1])]
    return np.pad(values, padding, constant_values=fill)
