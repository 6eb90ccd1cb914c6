"""The account of a forecaster's result, from the series' levels to the reconciled forecast."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel._columns import new_column, new_frame
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.features._examples import Examples
from skforecast_hier.features._lag_columns import sales_level
from skforecast_hier.features._trailing import SalesAsOf
from skforecast_hier.forecasting import HierarchicalForecaster
from skforecast_hier.forecasting._future import read_future
from skforecast_hier.forecasting._part import Part, with_future
from skforecast_hier.forecasting._schema import Schema
from skforecast_hier.inspection._contributions import Contributions, NoTreesError

START = "recent level"


def explain_forecast(
    forecaster: HierarchicalForecaster,
    node: str = "total",
    date: Any = None,
    X_future: Frame = None,
) -> Frame:
    """Account for one node's forecast on one date, in units of sales.

    The account starts from the ``recent level`` of the node's series. It adds what the ``seasonal
    index``, ``exponential smoothing`` and each feature change, each by the weight of its model, and
    the ``trees' baseline``. Then come ``closures and launches`` and the ``aggregate's own model``,
    which give the ``base forecast``, and ``reconciliation``, which gives the ``forecast``. An
    estimator that is not LightGBM has one term, ``estimator``, in place of its features.

    Parameters
    ----------
    forecaster : HierarchicalForecaster
    node : str, default="total"
        A label.
    date : date or int, optional
        By default, the first period after the origin.
    X_future : DataFrame, optional
        As in ``forecast``.

    Returns
    -------
    DataFrame
        The ``term``, its ``amount`` and the ``running_total``, with the largest features first. The
        rows of the two forecasts have an amount of 0.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2)
    >>> account = explain_forecast(forecaster.fit(sales.drop(columns="y"), sales["y"]), "I1_S1")
    >>> account["term"].iloc[[0, -3, -2, -1]].tolist()
    ['recent level', 'base forecast', 'reconciliation', 'forecast']
    """
    plan = forecaster._plan(X_future)
    hierarchy, step = plan.hierarchy, 0
    if date is not None:
        column = new_column(
            np.array([date], dtype=None if isinstance(date, np.generic) else object), None
        )
        steps, off_grid = plan.rows.calendar.locate(Times.from_column(column.alias("date")))
        if off_grid[0] or not 0 <= (step := int(steps[0])) < plan.n_steps:
            first, last = (plan.rows.calendar.show(at) for at in (0, plan.n_steps - 1))
            raise ValueError(
                f"date={date!r} is not one of the periods forecast, from {first} to {last}."
            )
    at = hierarchy.find_labels([node], "node")
    members = hierarchy.summing_matrix[at].indices
    known = np.sort(members[members < forecaster.hierarchy_.n_series])
    amounts = {
        name: values.sum()
        for name, values in _terms(forecaster, X_future, known, known * 0 + step).items()
    }
    start = amounts.pop(START, 0.0)
    amounts = {START: start} | dict(sorted(amounts.items(), key=lambda item: -abs(item[1])))

    summed = plan.base[step, hierarchy.n_aggregates + members].sum()
    base, forecast = plan.base[step, at[0]], plan.forecast[step, at[0]]
    amounts |= {
        "closures and launches": summed - sum(amounts.values()),
        "aggregate's own model": base - summed,
    }
    amounts = {
        name: value
        for name, value in amounts.items()
        if name == START or abs(value) > 1e-9 * abs(base)
    }
    amounts |= {"base forecast": 0.0, "reconciliation": forecast - base, "forecast": 0.0}
    values = np.array(list(amounts.values()))
    columns = {
        "term": np.array(list(amounts), dtype=object),
        "amount": values,
        "running_total": values.cumsum(),
    }
    return new_frame(columns, plan.backend)


def forecast_drivers(
    forecaster: HierarchicalForecaster, X_future: Frame = None, *, max_series: int = 1000
) -> Frame:
    """Rank what moves the series' forecasts away from their recent level.

    Parameters
    ----------
    forecaster : HierarchicalForecaster
    X_future : DataFrame, optional
        As in ``forecast``.
    max_series : int, default=1000
        About how many series to look at, each at one step ahead.

    Returns
    -------
    DataFrame
        The ``term``, as in :func:`explain_forecast`, and its absolute ``effect`` as a share of the
        recent level; largest first.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=16, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2)
    >>> list(forecast_drivers(forecaster.fit(sales.drop(columns="y"), sales["y"])).columns)
    ['term', 'effect']
    """
    check_is_fitted(forecaster)
    n_series, horizon = forecaster.hierarchy_.n_series, forecaster._state.schema.horizon
    repeats = int(np.clip(max_series // n_series, 1, horizon))
    series = np.arange(0, n_series, 1 + (n_series - 1) // max_series).repeat(repeats)
    terms = _terms(forecaster, X_future, series, np.arange(len(series)) % horizon)
    level = np.abs(terms.pop(START, 0)).sum() or 1
    effects = dict(
        sorted(
            ((name, np.abs(v).sum() / level) for name, v in terms.items()),
            key=lambda item: -item[1],
        )
    )
    columns = {
        "term": np.array(list(effects), dtype=object),
        "effect": np.array(list(effects.values())),
    }
    return new_frame(columns, forecaster._state.history.calendar.backend)


def _terms(
    forecaster: HierarchicalForecaster, X: Frame, series: Ints, steps: Ints
) -> dict[str, Floats]:
    """Gather the terms of some cells from the partitions that hold them."""
    state = forecaster._state
    _, frames = read_future(state, X)

    def cells(key: str) -> tuple[Any, ...]:
        position = np.full(state.hierarchy.n_series, -1)
        position[state.assortment.index[key]] = np.arange(len(state.assortment.index[key]))
        mine = position[series] >= 0
        return frames.get(key), state.schema, position[series][mine], steps[mine]

    found = defaultdict(list)
    for _, terms in state.history.partitions.collect(_part_terms, cells):
        for name, values in terms.items():
            found[name].append(values)
    return {name: np.concatenate(values) for name, values in found.items()}


def _part_terms(
    part: Part, frame: Frame, schema: Schema, series: Ints, steps: Ints
) -> dict[str, Floats]:
    panel = replace(with_future(part, frame, schema), season=part.model.season)
    live = panel.launch[series] < panel.n_periods
    series, steps, origin = series[live], steps[live], np.full(live.sum(), panel.n_periods - 1)
    if not len(series):
        return {}
    examples = Examples(series, origin + 1 + steps, origin)
    start = sales_level(SalesAsOf(panel.sales, panel.outage, series, origin), panel.calendar)
    terms: dict[str, Floats] = defaultdict(lambda: np.zeros(len(series)), {START: start})
    terms["exponential smoothing"] += part.weights["smoothing"] * (
        part.model.smoothed.forecast[0, steps, series] - start
    )
    for member, learner in part.model.learners.items():
        weight, table = part.weights[member], learner.table(panel, examples)
        level = learner.level(table)
        anchor = level if learner.seasonal else start
        smoothed = part.weights["smoothing"] * (anchor - start)  # it follows the same index
        terms["seasonal index"] += weight * (anchor - start) + smoothed
        terms["exponential smoothing"] -= smoothed
        for estimator, own in learner.assign(examples):
            X = learner.frame(
                {name: values[own] for name, values in table.items()}, panel, examples.take(own)
            )
            try:
                found = Contributions.of(estimator, X)
            except NoTreesError:
                terms["estimator"][own] += weight * (
                    np.ravel(estimator.predict(X)) * level[own] - anchor[own]
                )
                continue
            baseline, amounts = found.in_units()
            terms["trees' baseline"][own] += weight * (baseline * level[own] - anchor[own])
            for name, values in zip(found.names, amounts.T, strict=True):
                terms[name][own] += weight * values * level[own]
    return dict(terms)
