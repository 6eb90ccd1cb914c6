"""Step 5: from the future's rows to the coherent forecast of every node."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skforecast_hier._composition import nested_params
from skforecast_hier._panel import as_table, positions, ratio, take_series, zero_filled
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.forecasting._aggregates import (
    aggregate_covariates,
    covariate_sums,
    mix_own_forecasts,
)
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._intervals import steadied_noise
from skforecast_hier.forecasting._launches import launch_forecasts, launch_signals
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.forecasting._result import ForecastResult
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import read_node_values
from skforecast_hier.sales._findings import Finding, condensed
from skforecast_hier.sales._future import Future, read_future
from skforecast_hier.sales._partition import FutureRows


def predict(fitted: FittedHierarchy, X: Frame, elsewhere: Frame, hindsight: bool) -> ForecastResult:
    """Forecast the whole assortment, with the covariates of those rows that `X` has.

    `elsewhere` may hold base forecasts for some nodes, which then replace ours.
    """
    settings, known, time_col = (
        fitted.settings,
        fitted.assortment.hierarchy,
        fitted.settings.schema.time_col,
    )
    future = read_future(
        fitted.assortment, X, settings.horizon, fitted.task.horizon - settings.horizon, hindsight
    )
    rows, (base, by_model, signals, findings) = future.rows, _base_forecasts(fitted, future)
    base = base[: max(settings.horizon, rows.shape[1])]

    # Launches are not reconciled, as no model has residuals for them. They are added afterwards.
    hierarchy, fitted_node = known, np.arange(known.n_nodes)
    if len(rows.keys) > known.n_series:
        hierarchy = Hierarchy.from_keys(rows.keys, settings.schema.levels, known.backend)
        fitted_node = positions(hierarchy.labels, known.labels)
    series = slice(hierarchy.n_aggregates, None)
    launches = launch_forecasts(fitted, future, zero_filled(base[:, known.n_aggregates :]), signals)
    if elsewhere is not None:
        given = read_node_values(
            elsewhere, "aggregate_forecasts", known, rows.calendar, len(base), time_col
        )
        given -= hierarchy.sum_up(launches)[:, positions(known.labels, hierarchy.labels)]
        base = np.where(np.isnan(given), base, given)
    coherent = take_series(fitted.postprocessors(base), fitted_node[series], 0)
    base = take_series(base, fitted_node)
    added = launches + future.successions.moved(zero_filled(base[:, series]))

    noise, age = take_series(fitted.noise, fitted_node), take_series(fitted.age, fitted_node, 0)
    forecast = coherent + launches + future.successions.moved(coherent)
    result = ForecastResult(
        hierarchy=hierarchy,
        forecast=hierarchy.sum_up(forecast),
        base_forecast=zero_filled(base) + hierarchy.sum_up(added),
        model_forecasts=dict(zip(settings.series.models, by_model[:, : len(base)], strict=True)),
        is_shut=(np.isnan(base[:, series]) | (added < 0)) & (forecast == 0),
        rows=rows,
        asked=future.asked,
        found=condensed(future.findings + findings),
        time_col=time_col,
        backend=known.backend if X is None else as_table(X).implementation,
        seed=settings.seed,
        noise=steadied_noise(noise, age, hierarchy.node_level),
        spread=fitted.spread,
        explain=partial(_explain, fitted, future.parts, by_model),
    )
    bounded = fitted.postprocessors.fitted.values() if added.any() else []
    for bounds in [b for step in bounded for b in nested_params(step, "bounds").values()]:
        result = result.within(bounds) if bounds else result
    return result


def _base_forecasts(
    fitted: FittedHierarchy, future: Future
) -> tuple[Floats, Floats, Ints, list[Finding]]:
    """Give every node's base forecast, with NaN for the series that are shut or have never sold.

    Also returns each model's own forecasts, the step at which each unsold series is due, and what
    the partitions found.
    """
    assortment, hierarchy, aggregates = (
        fitted.assortment,
        fitted.assortment.hierarchy,
        fitted.aggregates,
    )
    results = dict(
        assortment.partitions.collect(
            _predict_partition,
            lambda key: (
                future.parts.get(key),
                assortment.aggregates_above(key)[1],
                fitted.settings,
            ),
        )
    )
    if_open, by_model, openness, signals = assortment.side_by_side(
        (k, r[0]) for k, r in results.items()
    )
    is_shut = (openness == 0) | (fitted.series.launch == assortment.n_periods)
    base = hierarchy.sum_up(np.where(is_shut, np.nan, if_open * openness))
    if aggregates is not None:
        sums = assortment.added_up((key, result[1]) for key, result in results.items())
        history, ahead = (
            aggregates.history(),
            aggregate_covariates(sums, fitted.settings.aggregation),
        )
        covariates = {
            k: replace(c, values=np.hstack([c.values, ahead[k]]))
            for k, c in history.covariates.items()
        }
        own, _ = aggregates.ensemble.predict(replace(history, covariates=covariates))
        open_share = ratio(
            base[:, : hierarchy.n_aggregates], if_open @ hierarchy.aggregation_matrix.T, 1
        )
        base = mix_own_forecasts(base, own * open_share, fitted.own_share)
    return (
        base,
        by_model,
        signals,
        [finding for result in results.values() for finding in result[2]],
    )


def _predict_partition(
    partition: FittedPartition,
    future: FutureRows | None,
    matrix: sparse.csr_array,
    settings: Settings,
) -> tuple[list[Array], list[Floats], list[Finding]]:
    """Give the forecasts, openness and launch signals by series, covariates' sums and findings."""
    history = partition.ahead(partition.history(), future, partition.task.horizon)
    openness = partition.openness(history, future, history.horizon, settings.schema)
    by_series = [*partition.ensemble.predict(history), openness.T, launch_signals(history)]
    sums = covariate_sums(history, matrix, settings.aggregation, slice(history.n_periods, None))
    return by_series, sums, partition.unknown_categories(future)


def _explain(
    fitted: FittedHierarchy,
    parts: dict[str, FutureRows],
    by_model: Floats,
    series: Ints,
    steps: Ints,
) -> dict[str, Floats]:
    """Gather the terms of some cells from the partitions that hold them."""
    assortment, (number, position) = fitted.assortment, fitted.assortment.places
    live = np.flatnonzero(
        np.isin(series, np.flatnonzero(fitted.series.launch < assortment.n_periods))
    )
    cells = {key: live[number[series[live]] == i] for i, key in enumerate(assortment.members)}

    def arguments(key: str) -> tuple[Any, ...]:
        own, step = series[cells[key]], steps[cells[key]]
        return parts.get(key), position[own], step, by_model[:, step, own]

    terms: dict[str, Floats] = defaultdict(lambda: np.zeros(len(series)))
    for key, found in assortment.partitions.collect(_explain_partition, arguments):
        for name, amounts in found.items():
            terms[name][cells[key]] = amounts
    return dict(terms)


def _explain_partition(
    partition: FittedPartition,
    future: FutureRows | None,
    series: Ints,
    steps: Ints,
    forecasts: Floats,
) -> dict[str, Floats]:
    if not len(series):
        return {}
    history = partition.ahead(partition.history(), future, partition.task.horizon)
    return partition.ensemble.explain(history, series, steps, forecasts)
