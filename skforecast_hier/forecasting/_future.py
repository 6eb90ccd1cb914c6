"""From the future's rows to the base forecast of every node."""

from dataclasses import replace

import numpy as np

from skforecast_hier._panel._columns import as_table, require_columns
from skforecast_hier._panel._grids import ratio
from skforecast_hier._panel._rows import Rows
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.forecasting._aggregates import aggregate_covariates
from skforecast_hier.forecasting._model import blended
from skforecast_hier.forecasting._part import Part, forecast_part
from skforecast_hier.forecasting._partitions import rows_of, split
from skforecast_hier.forecasting._state import State


def read_future(state: State, X: Frame) -> tuple[Rows, dict[str, Frame]]:
    """Decode the future's rows, and cut out those of each partition's known series."""
    history, schema = state.history, state.schema
    horizon, calendar = schema.horizon, history.calendar.shifted(history.n_periods)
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
    rows.check_some_known(len(history.keys))
    known = np.flatnonzero(rows.series < len(history.keys))
    pieces = split(history.keys, schema.partition_by, rows.series[known]) if len(known) else {}
    table = table.select(*schema.id_cols, schema.time_col, *schema.covariates)
    return rows, {key: rows_of(table, known[piece]) for key, piece in pieces.items()}


def base_forecasts(state: State, frames: dict[str, Frame]) -> tuple[Floats, Ints]:
    """Give the base forecasts, with NaN for the series that are shut or have never sold.

    Also returns the step from which each of the latter is due to launch.
    """
    assortment, hierarchy, top = state.assortment, state.hierarchy, state.top
    used = state.schema if top and top.panel.covariates else replace(state.schema, covariates=[])
    results = dict(
        state.history.partitions.collect(
            forecast_part, lambda key: (frames.get(key), assortment.above(key)[1], used)
        )
    )
    series = assortment.side_by_side((key, result[0]) for key, result in results.items())
    live = state.facts["launch"] < state.history.n_periods
    base = hierarchy.sum_up(np.where(series["shut"] | ~live, np.nan, series["forecast"]))
    if top is not None:
        sums = assortment.added_up((key, result[1]) for key, result in results.items())
        own = _own_forecasts(top, aggregate_covariates(sums, used))
        above = base[:, : hierarchy.n_aggregates]
        open_share = ratio(above, series["forecast"] @ hierarchy.aggregation_matrix.T, 1)
        above += state.own_share * (own * open_share - above)
    return base, series["signalled"]


def _own_forecasts(top: Part, future: dict[str, Floats]) -> Floats:
    panel = top.cleaned()
    covariates = {
        name: replace(c, values=np.hstack([c.values, future[name]]))
        for name, c in panel.covariates.items()
    }
    return blended(
        top.model.forecast(replace(panel, covariates=covariates), top.weights), top.weights
    )
