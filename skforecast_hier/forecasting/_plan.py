"""From a fitted state and the future's rows to the coherent forecast of every node."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skforecast_hier._panel._columns import Backend, as_table, new_frame, positions, require_columns
from skforecast_hier._panel._grids import first, ratio, zero_filled
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.forecasting._aggregates import aggregate_covariates
from skforecast_hier.forecasting._launches import launch_forecasts
from skforecast_hier.forecasting._model import blended
from skforecast_hier.forecasting._part import forecast_part
from skforecast_hier.forecasting._partitions import rows_of, split
from skforecast_hier.forecasting._state import State, noise_of
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import find_nodes
from skforecast_hier.reconciliation import ReconcilerTransformer


@dataclass(frozen=True, eq=False)
class Plan:
    """Forecasts of shape (n_steps, n_nodes), new series included.

    Attributes
    ----------
    rows : Rows
        Where the future's rows lie, with period 0 just after the origin.
    n_steps : int
        How many of the steps were asked for.
    was : ndarray or None
        If there are new series, each node's position in the fitted hierarchy, or -1.
    """

    state: State
    hierarchy: Hierarchy
    rows: Rows
    n_steps: int
    base: Floats
    forecast: Floats
    backend: Backend
    was: Ints | None = None

    @property
    def series(self) -> Floats:
        """The bottom level's forecasts."""
        return self.forecast[:, self.hierarchy.n_aggregates :]

    @classmethod
    def make(cls, state: State, X: Frame, horizon: int, elsewhere: Frame = None) -> Self:
        """Forecast the whole assortment, with the covariates of those rows that `X` has."""
        rows, frames = read_future(state, X, horizon)
        assortment, hierarchy = state.assortment, state.hierarchy
        used = (
            state.schema
            if state.top and state.top.panel.covariates
            else replace(state.schema, covariates=[])
        )
        results = dict(
            state.history.partitions.collect(
                forecast_part, lambda key: (frames.get(key), assortment.above(key)[1], used)
            )
        )
        series = assortment.side_by_side((key, result[0]) for key, result in results.items())
        live = state.facts["launch"] < state.history.n_periods
        base = hierarchy.sum_up(np.where(series["shut"] | ~live, np.nan, series["forecast"]))
        if state.top is not None:
            sums = assortment.added_up((key, result[1]) for key, result in results.items())
            own, above = (
                _own_forecasts(state, aggregate_covariates(sums, used)),
                base[:, : hierarchy.n_aggregates],
            )
            open_share = ratio(above, series["forecast"] @ hierarchy.aggregation_matrix.T, 1)
            above += state.own_share * (own * open_share - above)

        backend = state.history.calendar.backend if X is None else as_table(X).implementation
        plan = cls(state, hierarchy, rows, max(horizon, rows.shape[1]), base, base, backend)
        if elsewhere is not None:
            given = plan.read(elsewhere, "aggregate_forecasts")
            base = np.where(np.isnan(given), base, given)
        plan = replace(plan, base=zero_filled(base), forecast=state.blend(base))
        return plan._with_launches(series["signalled"], series["shut"].min(axis=1))

    def _with_launches(self, signalled: Ints, all_shut: Array) -> Self:
        """Add the series without a sale, from the step at which they are due to start."""
        state, keys, n_old = self.state, self.rows.keys, self.hierarchy.n_series
        reach, n_new = len(self.base), len(keys) - n_old
        start = np.append(signalled, first(self.rows.present[n_old:]) if n_new else []).astype(int)
        due = (np.arange(reach)[:, None] >= start) & ~all_shut[:, None]
        if not due.any():
            return self

        def padded(values: Array, fill: float = 0) -> Array:
            return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, n_new)], constant_values=fill)

        launch, n_periods = state.facts["launch"], state.history.n_periods
        opening = np.where((launch > reach) & (launch < n_periods), state.facts["opening"], np.nan)
        facts = padded(launch < n_periods), padded(state.facts["recent"]), padded(opening, np.nan)
        launches = due * launch_forecasts(keys, padded(self.series), *facts)
        hierarchy, was, base = self.hierarchy, None, self.base
        if n_new:
            hierarchy = Hierarchy._from_keys(keys, state.schema.levels, self.backend)
            was = positions(hierarchy.labels, self.hierarchy.labels)
            base = np.where(was < 0, 0, base[:, was])
        forecast = hierarchy.sum_up(padded(self.series) + launches)
        return replace(
            self,
            hierarchy=hierarchy,
            was=was,
            base=base + hierarchy.sum_up(launches),
            forecast=forecast,
        )

    def overridden(self, overrides: Frame) -> Self:
        """Hold some cells at given values. The others give way in proportion to their size."""
        fixed = self.read(overrides, "overrides")
        bounds = {
            self.hierarchy.labels[i]: (fixed[:, i],) * 2
            for i in np.flatnonzero(~np.isnan(fixed).all(axis=0))
        }
        size = np.abs(self.series).mean(axis=0)
        spread = np.sqrt(self.hierarchy.sum_up(size[None]))
        free = np.hstack([np.full((len(fixed), self.hierarchy.n_aggregates), np.nan), self.series])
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
            keys, find_nodes(self.hierarchy, table), self.rows.calendar, Times.read(table, time_col)
        )
        rows.check_horizon(0, self.n_steps, start=0)
        rows = replace(rows, n_periods=len(self.base))
        rows.check_unique(time_col)
        return rows.grid(rows.target(table["forecast"])).T

    def spread(self) -> Floats:
        """The standard deviation of each step and node."""
        noise = noise_of(self.state.facts, self.hierarchy, self.state.history.n_periods, self.was)
        return self.state.spread.of(self.hierarchy, noise, self.forecast)

    def write(self, values: dict[str, Floats], nodes: Ints | None = None) -> Frame:
        """Make a long frame of `nodes`, from arrays with a column for each of them."""
        nodes = np.arange(self.hierarchy.n_nodes) if nodes is None else nodes
        columns = self.hierarchy._node_columns(nodes.repeat(self.n_steps))
        steps = np.tile(np.arange(self.n_steps), len(nodes))
        columns[self.state.schema.time_col] = self.rows.calendar.write(steps, self.backend)
        columns |= {name: wide[: self.n_steps].T.ravel() for name, wide in values.items()}
        return new_frame(columns, self.backend)


def read_future(state: State, X: Frame, horizon: int) -> tuple[Rows, dict[str, Frame]]:
    """Decode the future's rows, and cut out those of each partition's known series."""
    history, schema = state.history, state.schema
    calendar = history.calendar.shifted(history.n_periods)
    if X is None:
        return Rows(history.keys, calendar, *np.empty((2, 0), dtype=np.intp)), {}
    table = as_table(X, "X_future")
    require_columns(
        table,
        schema.covariates,
        "It was a covariate in fit, so it is needed for the future too. If it is not known in "
        "advance, leave it out with covariates=.",
    )
    rows = Rows.locate(table, history.keys, calendar, schema.time_col)
    rows.check_horizon(
        0, horizon + state.assortment.closed_next(state.recipe.horizon - horizon), start=0
    )
    rows.check_unique(schema.time_col)
    known = np.flatnonzero(rows.series < len(history.keys))
    pieces = split(history.keys, schema.partition_by, rows.series[known]) if len(known) else {}
    table = table.select(*schema.id_cols, schema.time_col, *schema.covariates)
    return rows, {key: rows_of(table, known[piece]) for key, piece in pieces.items()}


def _own_forecasts(state: State, future: dict[str, Floats]) -> Floats:
    top = state.top
    assert top is not None
    panel = top.cleaned()
    covariates = {
        name: replace(c, values=np.hstack([c.values, future[name]]))
        for name, c in panel.covariates.items()
    }
    return blended(
        top.model.forecast(replace(panel, covariates=covariates), top.weights), top.weights
    )
