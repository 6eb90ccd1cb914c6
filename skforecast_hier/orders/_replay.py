"""What order policies would have done in the past."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from skforecast_hier._panel import Coded, Rows, new_frame, observed_mean, positions
from skforecast_hier._params import COUNT, validate_params
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.forecasting import ForecastResult, HierarchicalForecaster
from skforecast_hier.forecasting._fitting import SPARE_PERIODS
from skforecast_hier.forecasting._rolling import Rolling, read_for_scoring
from skforecast_hier.metrics._outcome import Outcome
from skforecast_hier.orders._planning import Policy, decide, delayed_steps
from skforecast_hier.orders._shelves import Shelves
from skforecast_hier.orders._stock import StockTable, Terms
from skforecast_hier.sales._assortment import Assortment

#: The service levels that are tried if no aim is given.
_SERVICE_LEVELS = 0.5, 0.7, 0.8, 0.9, 0.95, 0.98
#: The default covers, as multiples of the usual lead time and review period together.
_COVERS = 0.8, 1, 1.25, 1.5, 2, 2.5, 3
#: Recent sales are the mean of this many periods, which is a quarter of weeks.
_RECENT_PERIODS = 13
COVER, FORECAST_COVER = "periods_of_cover", "periods_of_forecast"


class _Tried(NamedTuple):
    """One policy: its name, the value that was asked for, and its settings for each series."""

    name: str
    target: float
    aim: dict[str, Floats]


@validate_params(
    {"forecaster": [HierarchicalForecaster], "n_periods": [COUNT], "refit": ["boolean", COUNT]}
)
def replay_orders(
    forecaster: HierarchicalForecaster,
    X: Frame,
    y: Any,
    *,
    lead_time: int | str | None = None,
    service_level: float | Sequence[float] | str | None = None,
    fill_rate: float | Sequence[float] | str | None = None,
    holding_cost: float | str | None = None,
    shortage_cost: float | str | None = None,
    periods_of_cover: float | Sequence[float] | str | None = None,
    review_period: int | str | None = None,
    pack_size: float | str | None = None,
    min_order: float | str | None = None,
    stock: Frame = None,
    n_periods: int = 26,
    refit: bool | int = False,
    n_paths: int | None = None,
) -> Frame:
    """Order as :func:`plan_orders` would have through the last periods, and see what came of it.

    Every policy meets the same demand, which is the recorded sales. Each order knows the sales up
    to its day, and the covariates of the periods after it. Cells that are empty or were not fully
    available are not scored.

    Parameters
    ----------
    forecaster : HierarchicalForecaster
        It is cloned, and stays as it is.
    X : DataFrame
        A row for each series and period, with the id, the date, the tags and the covariates.
    y : array-like of shape (n_rows,)
        The sales. An empty value is unobserved.
    lead_time, review_period, pack_size, min_order : number or str, optional
        As in :func:`plan_orders`.
    service_level, fill_rate : float, list of float or str, optional
        Each value is a policy. Without any aim, service levels from 0.5 to 0.98 are tried.
    holding_cost, shortage_cost : float or str, optional
        They add the policy of least cost, and the ``cost`` of every policy.
    periods_of_cover : float, list of float or str, optional
        The rule to compare with: raise the stock on hand and on order to this many times the mean
        sales of the last 13 periods. The policy ``periods_of_forecast`` does so with the mean
        forecast of the lead time and the review period. By default, 0.8 to 3 times their length.
    stock : DataFrame, optional
        A row for each series, with any settings that are columns. Its stock is not used.
    n_periods : int, default=26
        How many of the last periods to replay. The first lead time and review period of them are
        not scored, as the stock is still settling.
    refit : bool or int, default=False
        Whether to train at the first order only, at every one, or at every n-th.
    n_paths : int, optional
        As in :func:`plan_orders`.

    Returns
    -------
    DataFrame
        A row for each ``policy``, its ``target`` and each node. ``fill_rate`` is the share of the
        ``demand`` that was met, and the rest are the ``lost_sales``. ``service_level`` is the share
        of the series' periods without any. ``mean_stock`` is what was left after each period.

    See Also
    --------
    ServiceDisplay : Plots the result.

    Examples
    --------
    >>> from skforecast_hier import make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=80)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4)
    >>> X, y = sales.drop(columns="y"), sales["y"]
    >>> replay = replay_orders(forecaster, X, y, lead_time=1, fill_rate=[0.8, 0.98], n_periods=8)
    >>> total = replay.query("level == 'total' and policy == 'fill_rate'")
    >>> total["mean_stock"].is_monotonic_increasing
    True
    """
    given = dict(locals())
    rolling, whole = read_for_scoring(forecaster, X, y, "check_sales")
    hierarchy, backend = whole.hierarchy, whole.calendar.backend
    if stock is None:
        stock = new_frame({"unique_id": whole.keys.labels}, backend)
    table = StockTable(stock, hierarchy, np.ones(hierarchy.n_series, dtype=bool)).sorted()
    terms = table.terms(given, forecaster.horizon)
    n_settling = int((terms.lead_time + terms.review_period).max())
    if not n_settling < n_periods <= (most := whole.n_periods - forecaster.horizon - SPARE_PERIODS):
        raise ValueError(
            f"n_periods={n_periods} must be more than the {n_settling} of the lead time and the "
            f"review period, and at most {most}, which leaves the history for a first fit."
        )
    policies = _policies(given, table, terms)
    shelves = Shelves(len(policies), forecaster.horizon, terms)
    start, every = whole.n_periods - n_periods, int(np.gcd.reduce(terms.review_period.astype(int)))
    forecasts = _forecasts(rolling, whole, range(start, whole.n_periods, every), refit)
    for outcome, result, n_steps in forecasts:
        series = positions(outcome.history.keys.labels, whole.keys.labels)
        shelves.start(series, result.series_forecast, (start - outcome.history.n_periods) % every)
        recent = observed_mean(outcome.history.latest(_RECENT_PERIODS), default=0)
        demand = np.full((n_steps, hierarchy.n_series), np.nan)
        demand[: len(outcome.actual), series] = outcome.actual[:n_steps]
        for delay, period in enumerate(demand):  # a review may follow closed days
            _place_orders(shelves, policies, result, recent, series, n_paths, delay)
            shelves.sell(period)

    costs = [list(own.aim.values()) for own in policies if own.name == "cost"]
    number, node = np.divmod(np.arange(len(policies) * hierarchy.n_nodes), hierarchy.n_nodes)
    columns = {
        "policy": Coded(number, np.array([own.name for own in policies], dtype=object)),
        "target": np.array([own.target for own in policies])[number],
    }
    scores = shelves.scores(hierarchy, costs[0] if costs else [])
    flat = {name: values.ravel() for name, values in scores.items()}
    return new_frame(columns | hierarchy.node_columns(node) | flat, backend)


def _policies(given: dict[str, Any], table: StockTable, terms: Terms) -> list[_Tried]:
    """List each value of each aim that is passed or is a column, and then the covers."""

    def is_given(name: str) -> bool:
        return given[name] is not None or name in table.table.columns

    def tried(name: str, values: Any) -> list[_Tried]:
        return [
            _Tried(
                name,
                np.nan if value is None or isinstance(value, str) else float(value),
                {name: table.setting(name, value)},
            )
            for value in (values if np.ndim(values) else [values])
        ]

    policies = [
        own
        for name in ("service_level", "fill_rate")
        if is_given(name)
        for own in tried(name, given[name])
    ]
    if any(map(is_given, costs := ("holding_cost", "shortage_cost"))):
        policies.append(
            _Tried("cost", np.nan, {name: table.setting(name, given[name]) for name in costs})
        )
    usual = np.median(terms.lead_time + terms.review_period)
    covers = given[COVER] if is_given(COVER) else np.multiply(_COVERS, usual).round(2)
    rules = tried(COVER, covers)
    rules += [rule._replace(name=FORECAST_COVER) for rule in rules]
    return (policies or tried("service_level", _SERVICE_LEVELS)) + rules


def _forecasts(
    rolling: Rolling,
    whole: Assortment,
    starts: range,
    refit: int,
) -> Iterator[tuple[Outcome, ForecastResult, int]]:
    """Forecast from before each of the `starts`, and give the periods until the next forecast.

    After periods without any row, the origin is the last one that has some.
    """
    forecaster = rolling.forecaster
    period = Rows.read_dates(rolling.rows.dates, [], forecaster.time_col, whole.calendar).period
    used = np.flatnonzero(whole.row_counts)
    last = np.unique(np.searchsorted(used, starts) - 1)
    origins = used[last[used[last + 1] - used[last] <= forecaster.horizon]]

    def folds(run: Ints) -> Iterator[tuple[Ints, Ints]]:
        for origin in run:
            is_ahead = (period > origin) & (period <= origin + forecaster.horizon)
            yield np.flatnonzero(period <= origin), np.flatnonzero(is_ahead)

    size = int(refit) or len(origins)
    runs = np.split(origins, range(size, len(origins), size))
    found = chain.from_iterable(rolling.forecasts(folds(run)) for run in runs)
    for pair, n_steps in zip(found, np.diff(origins, append=whole.n_periods - 1), strict=True):
        yield *pair, n_steps


def _place_orders(
    shelves: Shelves,
    policies: list[_Tried],
    result: ForecastResult,
    recent: Floats,
    series: Ints,
    n_paths: int | None,
    delay: int,
) -> None:
    """Order those of the forecast's `series` whose review has come, given their `recent` sales."""
    own = np.flatnonzero(shelves.age[series] >= shelves.next_review[series])
    if not len(own):
        return
    series = series[own]
    terms, due = shelves.terms.take(series), shelves.due[:, :, series]
    ours = [
        Policy({name: values[series] for name, values in policy.aim.items()}, own_due)
        for policy, own_due in zip(policies, due, strict=True)
        if COVER not in policy.aim
    ]
    orders = [found["order"] for found in decide(result, own, terms, ours, n_paths, delay=delay)]
    n_ahead = (terms.lead_time + terms.review_period).astype(np.intp)
    steps = delayed_steps(result, delay, n_ahead.max())
    ahead = np.cumsum(result.series_forecast[steps], axis=0)[n_ahead - 1, own] / n_ahead
    rates = {COVER: recent[own], FORECAST_COVER: ahead}
    for policy, own_due in zip(policies[len(ours) :], due[len(ours) :], strict=True):
        orders.append(
            terms.nearest(policy.aim[COVER][series] * rates[policy.name] - own_due.sum(axis=0))
        )
    shelves.order(series, np.array(orders))
