"""The account of a forecaster's result, from the series' levels to the reconciled forecast."""

from typing import Any

import numpy as np

from skforecast_hier._panel import new_frame
from skforecast_hier._typing import Frame
from skforecast_hier.forecasting import ForecastResult, HierarchicalForecaster
from skforecast_hier.forecasting._ensemble import START_TERM
from skforecast_hier.forecasting._forecaster import as_result
from skforecast_hier.forecasting._source import BASELINE_TERM

#: A term under this share of the base forecast is rounding noise, and is not listed.
_NEGLIGIBLE = 1e-6


def explain_forecast(
    forecaster: HierarchicalForecaster | ForecastResult,
    node: str = "total",
    date: Any = None,
    X_future: Frame = None,
    *,
    detail: bool = False,
) -> Frame:
    """Account for one node's forecast on one date, in units of sales.

    The account starts from the ``baseline``, which is what the node's series would sell in the
    recent season, without promotions and holidays. It adds the ``season``, and the effect of each
    covariate and holiday by its name, of earlier promotions and of ``siblings' promotions``.
    Then come ``closures and launches`` and the ``aggregate's own model``, which give the ``base
    forecast``, and ``reconciliation``, which gives the ``forecast``.

    Parameters
    ----------
    forecaster : HierarchicalForecaster, or its ForecastResult
        A fitted forecaster, or a forecast that it has made.
    node : str, default="total"
        A label.
    date : date or int, optional
        By default, the first period after the origin.
    X_future : DataFrame, optional
        As in ``forecast``.
    detail : bool, default=False
        Whether to open up the base models. In place of the baseline and the season there are then
        the ``recent level``, and what the ``seasonal index``, ``exponential smoothing``, the
        ``trees' baseline`` and each feature change, each by the weight of its model. An estimator
        that is not LightGBM has one term, ``estimator``, and a model that does not explain itself
        has one with its name, such as ``model ets``.

    Returns
    -------
    DataFrame
        The ``term``, its ``amount`` and the ``running_total``, with the largest terms first. The
        rows of the two forecasts have an amount of 0.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2)
    >>> account = explain_forecast(forecaster.fit(sales.drop(columns="y"), sales["y"]), "I1_S1")
    >>> account["term"].iloc[[0, -3, -2, -1]].tolist()
    ['baseline', 'base forecast', 'reconciliation', 'forecast']
    """
    result = as_result(forecaster, X_future)
    hierarchy, step = result.hierarchy, step_of(result, date)
    (at,) = hierarchy.find_labels([node], "node")
    members = hierarchy.series_under(at)
    terms = result.explain(members, np.full(len(members), step), detail=detail)
    first = START_TERM if detail else BASELINE_TERM
    amounts = {name: values.sum() for name, values in terms.items()}
    start = amounts.pop(first, 0.0)
    amounts = {first: start} | dict(sorted(amounts.items(), key=lambda item: -abs(item[1])))

    summed = result.base_forecast[step, hierarchy.n_aggregates + members].sum()
    base, forecast = result.base_forecast[step, at], result.forecast[step, at]
    amounts |= {
        "closures and launches": summed - sum(amounts.values()),
        "aggregate's own model": base - summed,
    }
    for name in list(amounts)[1:]:
        if abs(amounts[name]) <= _NEGLIGIBLE * abs(base):
            amounts[first] += amounts.pop(name)
    amounts |= {"base forecast": 0.0, "reconciliation": forecast - base, "forecast": 0.0}
    values = np.array(list(amounts.values()))
    columns = {
        "term": np.array(list(amounts), dtype=object),
        "amount": values,
        "running_total": values.cumsum(),
    }
    return new_frame(columns, result.backend)


def forecast_drivers(
    forecaster: HierarchicalForecaster | ForecastResult,
    X_future: Frame = None,
    *,
    max_series: int = 1000,
    detail: bool = False,
) -> Frame:
    """Rank what moves the series' forecasts away from their baseline.

    Parameters
    ----------
    forecaster : HierarchicalForecaster, or its ForecastResult
        A fitted forecaster, or a forecast that it has made.
    X_future : DataFrame, optional
        As in ``forecast``.
    max_series : int, default=1000
        About how many series to look at, each at one step ahead.
    detail : bool, default=False
        As in :func:`explain_forecast`.

    Returns
    -------
    DataFrame
        The ``term``, as in :func:`explain_forecast`, and its absolute ``effect`` as a share of the
        baseline; largest first.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=16, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2)
    >>> list(forecast_drivers(forecaster.fit(sales.drop(columns="y"), sales["y"])).columns)
    ['term', 'effect']
    """
    result = as_result(forecaster, X_future)
    horizon, n_series = next(iter(result.model_forecasts.values())).shape
    repeats = int(np.clip(max_series // n_series, 1, horizon))
    series = np.arange(0, n_series, 1 + (n_series - 1) // max_series).repeat(repeats)
    terms = result.explain(series, np.arange(len(series)) % horizon, detail=detail)
    total = np.abs(terms.pop(START_TERM if detail else BASELINE_TERM, 0)).sum() or 1
    effects = dict(
        sorted(
            ((name, np.abs(v).sum() / total) for name, v in terms.items()),
            key=lambda item: -item[1],
        )
    )
    effects = {name: effect for name, effect in effects.items() if effect > _NEGLIGIBLE}
    columns = {
        "term": np.array(list(effects), dtype=object),
        "effect": np.array(list(effects.values())),
    }
    return new_frame(columns, result.backend)


def step_of(result: ForecastResult, date: Any) -> int:
    """Give the step from 0 of a date that a user has typed, or else of the first period."""
    if date is None:
        return 0
    step, off_grid = result.rows.calendar.period_of(date, "date")
    if off_grid or not 0 <= step < len(result.forecast):
        first, last = (result.rows.calendar.show(at) for at in (0, len(result.forecast) - 1))
        raise ValueError(
            f"date={date!r} is not one of the periods forecast, from {first} to {last}."
        )
    return step
