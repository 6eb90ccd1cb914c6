"""Step 5: from the future's rows to the coherent forecast of every node."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skforecast_hier._composition import nested_params
from skforecast_hier._panel import Backend, as_table, positions, ratio, take_series, zero_filled
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.forecasting._aggregates import (
    aggregate_covariates,
    covariate_sums,
    mix_own_forecasts,
)
from skforecast_hier.forecasting._finishing import Finisher
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._launches import launch_effects, launch_forecasts, launch_signals
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.forecasting._result import ForecastResult
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.forecasting._source import Source
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import read_node_values
from skforecast_hier.reconciliation._span_limits import SpanLimits
from skforecast_hier.sales._execution import is_distributed
from skforecast_hier.sales._findings import Finding, condensed
from skforecast_hier.sales._future import Future, read_future
from skforecast_hier.sales._future_on_workers import read_future_on_workers
from skforecast_hier.sales._partition import FutureRows, Launches


class _Base(NamedTuple):
    """The known series' and their aggregates' forecasts before reconciliation, by step.

    Attributes
    ----------
    net : ndarray of shape (n_steps, n_nodes)
        Without the effects. It is NaN for the series that are shut or have never sold.
    by_model : ndarray of shape (n_models, n_steps, n_series)
        Without the effects too, and as if every series were open.
    outlook : ndarray of shape (3, n_steps, n_series)
        The effects' factors, and the shared and the own variance of their logarithms.
    signals : ndarray of shape (n_series,)
        The step at which each unsold series is due.
    launch_effects : ndarray of shape (n_steps, n_new_series)
    """

    net: Floats
    by_model: Floats
    outlook: Floats
    signals: Ints
    launch_effects: Floats
    findings: list[Finding]


class _Predicted(NamedTuple):
    """What one partition gives. `by_series` has the arrays of `_Base`, and the openness."""

    by_series: list[Array]
    covariate_sums: list[Floats]
    launch_effects: Floats | None
    findings: list[Finding]


def predict(fitted: FittedHierarchy, X: Frame, elsewhere: Frame, hindsight: bool) -> ForecastResult:
    """Forecast the whole assortment, with the covariates of those rows that `X` has.

    `elsewhere` may hold base forecasts for some nodes, which then replace ours.
    """
    assortment, horizon = fitted.assortment, fitted.settings.horizon
    n_steps, backend = fitted.reach, assortment.hierarchy.backend
    if is_distributed(X) and not hindsight:
        future = read_future_on_workers(assortment, X, horizon, n_steps)
    else:
        X = X.compute() if is_distributed(X) else X
        future = read_future(assortment, X, horizon, n_steps, hindsight)
        backend = backend if X is None else as_table(X).implementation
    return _forecast(fitted, future, elsewhere, backend)


def _forecast(
    fitted: FittedHierarchy, future: Future, elsewhere: Frame, backend: Backend
) -> ForecastResult:
    settings, known, rows = fitted.settings, fitted.assortment.hierarchy, future.rows
    time_col, found = settings.schema.time_col, _base_forecasts(fitted, future)
    net = found.net[: max(settings.horizon, rows.shape[1])]
    effect, shared, own = found.outlook[:, : len(net)].astype(np.float64)
    # An aggregate's effect is that of its series together, so that its own model cannot dilute it.
    bottom = net[:, known.n_aggregates :]
    lift = ratio(known.sum_up(bottom * effect), known.sum_up(bottom), 1)
    base = net * np.hstack([np.nan_to_num(lift[:, : known.n_aggregates], nan=1), effect])

    # Launches are not reconciled, as no model has residuals for them. They are added afterwards.
    hierarchy, fitted_node = known, np.arange(known.n_nodes)
    if len(rows.keys) > known.n_series:
        hierarchy = Hierarchy.from_keys(rows.keys, settings.schema.levels, known.backend)
        fitted_node = positions(hierarchy.labels, known.labels)
    series = slice(hierarchy.n_aggregates, None)
    launches = launch_forecasts(fitted, future, zero_filled(bottom), found.signals)
    launches *= np.hstack([effect, found.launch_effects[: len(net)]])
    if elsewhere is not None:
        given = read_node_values(
            elsewhere, "aggregate_forecasts", known, rows.calendar, len(base), time_col
        )
        given -= hierarchy.sum_up(launches)[:, positions(known.labels, hierarchy.labels)]
        base = np.where(np.isnan(given), base, given)
    if elsewhere is None and settings.postprocessor == "auto":
        # With the effects applied last, no series' price can move another through reconciliation.
        coherent = known.sum_up(fitted.postprocessors(net)[:, known.n_aggregates :] * effect)
    else:
        coherent = fitted.postprocessors(base)
    coherent = take_series(coherent, fitted_node[series], 0)
    base = take_series(base, fitted_node)
    added = launches + future.successions.moved(zero_filled(base[:, series]))

    forecast = coherent + launches + future.successions.moved(coherent)
    doubts = np.array([shared, own + (fitted.series.volatility * np.log(effect)) ** 2])
    again = partial(_forecast, fitted, elsewhere=elsewhere, backend=backend)
    source = Source(fitted, future, found.by_model, again)
    is_shut = (np.isnan(base[:, series]) | (added < 0)) & (forecast == 0)
    # An aggregate's own forecast may be less than what its series hand over to their successors.
    least = -np.inf if fitted.task.signed else 0
    result = ForecastResult(
        hierarchy=hierarchy,
        forecast=hierarchy.sum_up(forecast),
        base_forecast=np.maximum(zero_filled(base) + hierarchy.sum_up(added), least),
        model_forecasts=dict(
            zip(settings.series.models, found.by_model[:, : len(base)] * effect, strict=True)
        ),
        finisher=Finisher(
            hierarchy, source, forecast, is_shut, SpanLimits.none(rows.calendar.dated)
        ),
        rows=rows,
        asked=future.asked,
        found=condensed(future.findings + found.findings),
        time_col=time_col,
        backend=backend,
        seed=settings.seed,
        doubts=take_series(doubts, fitted_node[series] - known.n_aggregates, 0),
        source=source,
    )
    # Launches, overrides, paths and whole units must keep the post-processor's bounds too.
    steps = fitted.postprocessors.fitted.values()
    for bounds in [b for step in steps for b in nested_params(step, "bounds").values()]:
        result = result.within(bounds) if bounds else result
    return result


def _base_forecasts(fitted: FittedHierarchy, future: Future) -> _Base:
    """Ask every partition's models and the aggregates'."""
    assortment, aggregates = fitted.assortment, fitted.aggregates
    hierarchy = assortment.hierarchy
    results = dict(
        assortment.partitions.collect(
            _predict_partition,
            lambda key: (
                future.parts.get(key),
                future.launches.get(key),
                assortment.aggregates_above(key)[1],
                fitted.settings,
            ),
        )
    )
    if_open, by_model, openness, signals, outlook = assortment.side_by_side(
        (key, own.by_series) for key, own in results.items()
    )
    is_shut = (openness == 0) | (fitted.series.launch == assortment.n_periods)
    base = hierarchy.sum_up(np.where(is_shut, np.nan, if_open * openness))
    if aggregates is not None:
        sums = assortment.added_up((key, own.covariate_sums) for key, own in results.items())
        history = aggregates.history()
        ahead = aggregate_covariates(sums, fitted.settings.aggregation)
        covariates = {
            k: replace(c, values=np.hstack([c.values, ahead[k]]))
            for k, c in history.covariates.items()
        }
        effect = np.broadcast_to(1.0, history.season.shape)
        own, _ = aggregates.ensemble.predict(replace(history, covariates=covariates, effect=effect))
        open_share = ratio(
            base[:, : hierarchy.n_aggregates], if_open @ hierarchy.aggregation_matrix.T, 1
        )
        base = mix_own_forecasts(base, own * open_share, fitted.own_share)
    findings = [finding for own in results.values() for finding in own.findings]
    effects = np.ones((len(base), len(future.rows.keys) - hierarchy.n_series))
    for key, launches in future.launches.items():
        effects[:, launches.series - hierarchy.n_series] = results[key].launch_effects
    return _Base(base, by_model, outlook, signals, effects, findings)


def _predict_partition(
    partition: FittedPartition,
    future: FutureRows | None,
    launches: Launches | None,
    matrix: sparse.csr_array,
    settings: Settings,
) -> _Predicted:
    history, outlook = partition.history_ahead(future)
    openness = partition.openness(history, future, history.horizon, settings.schema)
    by_series = [
        *partition.ensemble.predict(history),
        openness.T,
        launch_signals(history),
        outlook.mT,
    ]
    sums = covariate_sums(history, matrix, settings.aggregation, slice(history.n_periods, None))
    findings = partition.unknown_categories(future) + partition.odd_prices(
        history, partition.effects.prices
    )
    effects = None if launches is None else launch_effects(partition, history, launches)
    return _Predicted(by_series, sums, effects, findings)
