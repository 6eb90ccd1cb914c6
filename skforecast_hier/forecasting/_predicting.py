"""Step 5: from the future's rows to the coherent forecast of every node."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skforecast_hier._composition import nested_params
from skforecast_hier._panel import (
    Rows,
    as_table,
    positions,
    ratio,
    require_columns,
    take_rows,
    take_series,
    zero_filled,
)
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.forecasting._aggregates import (
    aggregate_covariates,
    covariate_sums,
    mix_own_forecasts,
)
from skforecast_hier.forecasting._execution import split_rows
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._intervals import steadied_noise
from skforecast_hier.forecasting._launches import launch_forecasts, launch_signals
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.forecasting._result import ForecastResult
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import read_node_values


def predict(fitted: FittedHierarchy, X: Frame, elsewhere: Frame) -> ForecastResult:
    """Forecast the whole assortment, with the covariates of those rows that `X` has.

    `elsewhere` may hold base forecasts for some nodes, which then replace ours.
    """
    settings, known = fitted.settings, fitted.assortment.hierarchy
    rows, frames = _read_future(fitted, X)
    base, by_model, signals = _base_forecasts(fitted, frames)
    base = base[: max(settings.horizon, rows.shape[1])]

    # Launches are not reconciled, as no model has residuals for them. They are added afterwards.
    hierarchy, fitted_node = known, np.arange(known.n_nodes)
    if len(rows.keys) > known.n_series:
        hierarchy = Hierarchy.from_keys(rows.keys, settings.levels, known.backend)
        fitted_node = positions(hierarchy.labels, known.labels)
    launches = launch_forecasts(fitted, rows, zero_filled(base[:, known.n_aggregates :]), signals)
    launch_sums = hierarchy.sum_up(launches)
    if elsewhere is not None:
        given = read_node_values(
            elsewhere, "aggregate_forecasts", known, rows.calendar, len(base), settings.time_col
        )
        given -= launch_sums[:, positions(known.labels, hierarchy.labels)]
        base = np.where(np.isnan(given), base, given)
    coherent = take_series(fitted.postprocessors(base), fitted_node[hierarchy.n_aggregates :], 0)

    noise, age = take_series(fitted.noise, fitted_node), take_series(fitted.age, fitted_node, 0)
    result = ForecastResult(
        hierarchy=hierarchy,
        forecast=hierarchy.sum_up(coherent + launches),
        base_forecast=take_series(zero_filled(base), fitted_node, 0) + launch_sums,
        model_forecasts=dict(zip(settings.series.models, by_model[:, : len(base)], strict=True)),
        rows=rows,
        time_col=settings.time_col,
        backend=known.backend if X is None else as_table(X).implementation,
        seed=settings.seed,
        noise=steadied_noise(noise, age, hierarchy.node_level),
        spread=fitted.spread,
        explain=partial(_explain, fitted, frames, by_model),
    )
    bounded = fitted.postprocessors.fitted.values() if launches.any() else []
    for bounds in [b for step in bounded for b in nested_params(step, "bounds").values()]:
        result = result.within(bounds) if bounds else result
    return result


def _read_future(fitted: FittedHierarchy, X: Frame) -> tuple[Rows, dict[str, Frame]]:
    """Decode the future's rows, and cut out those of each partition's known series."""
    assortment, settings = fitted.assortment, fitted.settings
    keys, calendar = assortment.keys, assortment.calendar.shifted(assortment.n_periods)
    if X is None:
        return Rows.empty(keys, calendar), {}
    table = as_table(X, "X_future")
    require_columns(
        table,
        settings.covariates,
        "It was a covariate in fit, so it is needed for the future too. If it is not known in "
        "advance, leave it out with covariates=.",
    )
    rows = Rows.locate(table, keys, calendar, settings.time_col)
    n_closed = assortment.n_closed_next(fitted.task.horizon - settings.horizon)
    rows.check_horizon(0, settings.horizon + n_closed, start=0)
    rows.check_unique(settings.time_col)
    rows.check_some_known(len(keys))
    known = np.flatnonzero(rows.series < len(keys))
    pieces = split_rows(keys, settings.partition_by, rows.series[known]) if len(known) else {}
    table = table.select(*settings.id_cols, settings.time_col, *settings.covariates)
    return rows, {key: take_rows(table, known[piece]) for key, piece in pieces.items()}


def _base_forecasts(
    fitted: FittedHierarchy, frames: dict[str, Frame]
) -> tuple[Floats, Floats, Ints]:
    """Give every node's base forecast, with NaN for the series that are shut or have never sold.

    Also returns each model's own forecasts, and the step at which each unsold series is due.
    """
    assortment, hierarchy, aggregates = (
        fitted.assortment,
        fitted.assortment.hierarchy,
        fitted.aggregates,
    )
    results = dict(
        assortment.partitions.collect(
            _predict_partition,
            lambda key: (frames.get(key), assortment.aggregates_above(key)[1], fitted.settings),
        )
    )
    if_open, by_model, shut, signals = assortment.side_by_side(
        (k, r[0]) for k, r in results.items()
    )
    base = hierarchy.sum_up(
        np.where(shut | (fitted.series.launch == assortment.n_periods), np.nan, if_open)
    )
    if aggregates is not None:
        sums = assortment.added_up((key, result[1]) for key, result in results.items())
        history, future = (
            aggregates.history(),
            aggregate_covariates(sums, fitted.settings.aggregation),
        )
        covariates = {
            k: replace(c, values=np.hstack([c.values, future[k]]))
            for k, c in history.covariates.items()
        }
        own, _ = aggregates.ensemble.predict(replace(history, covariates=covariates))
        open_share = ratio(
            base[:, : hierarchy.n_aggregates], if_open @ hierarchy.aggregation_matrix.T, 1
        )
        base = mix_own_forecasts(base, own * open_share, fitted.own_share)
    return base, by_model, signals


def _predict_partition(
    partition: FittedPartition, frame: Frame, matrix: sparse.csr_array, settings: Settings
) -> tuple[list[Array], list[Floats]]:
    """Give the forecasts, closures and launch signals by series, and sums of the covariates."""
    history = partition.history().with_future(frame, settings.time_col, partition.task.horizon)
    start, stop = history.n_periods, history.n_periods + history.horizon
    shut = np.broadcast_to(
        partition.closures.shut(history, start, stop), (history.n_series, history.horizon)
    )
    by_series = [*partition.ensemble.predict(history), shut.T, launch_signals(history)]
    return by_series, covariate_sums(history, matrix, settings.aggregation, slice(start, stop))


def _explain(
    fitted: FittedHierarchy, frames: dict[str, Frame], by_model: Floats, series: Ints, steps: Ints
) -> dict[str, Floats]:
    """Gather the terms of some cells from the partitions that hold them."""
    assortment = fitted.assortment
    live = np.flatnonzero(fitted.series.launch < assortment.n_periods)
    cells = {
        key: np.isin(series, np.intersect1d(own, live)) for key, own in assortment.members.items()
    }

    def arguments(key: str) -> tuple[Any, ...]:
        own, step = series[cells[key]], steps[cells[key]]
        inside = positions(own, assortment.members[key])
        return frames.get(key), fitted.settings.time_col, inside, step, by_model[:, step, own]

    terms: dict[str, Floats] = defaultdict(lambda: np.zeros(len(series)))
    for key, found in assortment.partitions.collect(_explain_partition, arguments):
        for name, amounts in found.items():
            terms[name][cells[key]] = amounts
    return dict(terms)


def _explain_partition(
    partition: FittedPartition,
    frame: Frame,
    time_col: str,
    series: Ints,
    steps: Ints,
    forecasts: Floats,
) -> dict[str, Floats]:
    if not len(series):
        return {}
    history = partition.history().with_future(frame, time_col, partition.task.horizon)
    return partition.ensemble.explain(history, series, steps, forecasts)
