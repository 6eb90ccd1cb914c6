"""Today's orders."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skforecast_hier._panel import Coded, blocks, group, new_frame
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier._wording import parameter, rule
from skforecast_hier.forecasting import ForecastResult
from skforecast_hier.forecasting._forecaster import as_result
from skforecast_hier.orders._costs import cheapest_order
from skforecast_hier.orders._outlook import Outlook
from skforecast_hier.orders._stock import AIMS, StockTable, Terms

#: By default there are as many paths as make this many for all series, within these counts.
_SERIES_PATHS, _FEWEST_PATHS, _MOST_PATHS = 2**20, 2**8, 2**14
#: A high aim takes more, so that this many paths lie beyond it.
_TAIL_PATHS = 10
#: More paths than this would not fit in memory beside even one series' steps.
_PATHS_LIMIT = 2**20
#: Series are worked on in blocks of this many cells, which stay in the processor's cache.
_BLOCK_CELLS = 400_000


class Policy(NamedTuple):
    """An aim's values by name, and what is due at each step, each with a column for each series."""

    aim: Mapping[str, Floats]
    due: Floats

    @property
    def highest_chance(self) -> float:
        """The highest service that any series aims at, which for costs is the newsvendor's."""
        if "shortage_cost" in self.aim:
            shortage = self.aim["shortage_cost"]
            return float(np.max(shortage / (shortage + self.aim["holding_cost"])))
        (share,) = self.aim.values()
        return float(np.max(share))


def plan_orders(
    forecaster: Any,
    stock: Frame,
    *,
    lead_time: int | str | None = None,
    service_level: float | str | None = None,
    fill_rate: float | str | None = None,
    holding_cost: float | str | None = None,
    shortage_cost: float | str | None = None,
    review_period: int | str | None = None,
    pack_size: float | str | None = None,
    min_order: float | str | None = None,
    X_future: Frame = None,
    overrides: Frame = None,
    n_paths: int | None = None,
) -> Frame:
    """Decide what to order today, where demand that finds no stock is lost.

    Give one aim: `service_level`, `fill_rate`, or the two costs. Each setting from `lead_time` to
    `min_order` is a number, or the name of a column of `stock`. One that is left out is read from
    the column of its own name, if there is one.

    Parameters
    ----------
    forecaster : HierarchicalForecaster or ForecastResult
        Its horizon must span the lead time and the review period. With costs, further periods show
        how long a spare unit is held.
    stock : DataFrame
        A row for each series that has any demand ahead, with its id and ``on_hand``. ``due_1``,
        ``due_2`` and so on are deliveries, by the period in which they can first be sold.
    lead_time : int or str
        Today's order can be sold from period ``lead_time + 1``.
    service_level : float or str, optional
        The chance that no sale is lost in the periods that the order covers.
    fill_rate : float or str, optional
        The share of each series' expected demand in those periods that is to be met.
    holding_cost, shortage_cost : float or str, optional
        The cost of a unit that is left at the end of a period, and of a lost sale.
    review_period : int or str, default=1
        The periods until the next order, which are those that this one covers.
    pack_size : float or str, default=1
        Orders are multiples of it.
    min_order : float or str, default=0
        The least that can be ordered, other than nothing.
    X_future, overrides : DataFrame, optional
        As in :meth:`HierarchicalForecaster.forecast`. Demand is still uncertain around an override.
    n_paths : int, optional
        The paths of each series, rounded up to a power of 2. By default from 16,384 for a few
        series to 256 for over 4,000, and more for an aim above 0.96.

    Returns
    -------
    DataFrame
        The rows of `stock`, with ``unique_id``, the key columns, the ``order`` and its reasons:

        - ``lead_time_demand``: the forecast until the delivery.
        - ``projected_stock``: what is expected to be left then, and other deliveries that are due
          in the periods that the order covers.
        - ``covered_demand``: the forecast of those periods.
        - ``safety_stock``: the projected stock and the order, less that demand.
        - ``expected_service``, ``expected_fill_rate`` and ``expected_lost_sales`` in those periods.

    See Also
    --------
    replay_orders : Shows what each aim would have given in the past.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=6)
    >>> forecaster = forecaster.fit(sales.drop(columns="y"), sales["y"])
    >>> stock = sales[["unique_id"]].drop_duplicates().assign(on_hand=10, due_2=6)
    >>> orders = plan_orders(forecaster, stock, lead_time=2, service_level=0.95, pack_size=6)
    >>> bool((orders["order"] % 6 == 0).all() and (orders["expected_service"] >= 0.95).all())
    True
    """
    given = dict(locals())
    result = as_result(forecaster, X_future)
    result = result if overrides is None else result.overridden(overrides)
    hierarchy, n_steps = result.hierarchy, len(result.forecast)
    table = StockTable(stock, hierarchy, result.series_forecast.sum(axis=0) != 0)
    terms = table.terms(given, n_steps)
    policy = Policy(
        {name: table.setting(name, given[name]) for name in _aim(given, table)}, table.due(n_steps)
    )
    (found,) = decide(result, table.series, terms, [policy], n_paths, explain=True)
    nodes = table.series + hierarchy.n_aggregates
    keys: dict[str, Coded] = hierarchy.node_columns(nodes)
    del keys["level"]
    return new_frame(keys | found, table.table.implementation)


def decide(
    result: ForecastResult,
    series: Ints,
    terms: Terms,
    policies: Sequence[Policy],
    n_paths: int | None,
    explain: bool = False,
    delay: int = 0,
) -> list[dict[str, Floats]]:
    """Give the ``order`` of some series under each policy, from the same paths, and any reasons.

    With a `delay`, they are placed that many steps after the origin.
    """
    if result.source.fitted.task.signed:
        raise ValueError(
            "Orders need sales that are demand, and these were read as signed. Fit on the "
            "sales without their returns, or pass " + rule("signed", False) + "."
        )
    n_paths = _path_count(n_paths, len(series), policies)
    paths, looks_ahead = (
        result.simulation.series_paths(n_paths),
        any("holding_cost" in p.aim for p in policies),
    )

    def in_block(rows: Ints) -> list[dict[str, Floats]]:
        own, found = terms.take(rows), []
        lead, review = int(own.lead_time[0]), int(own.review_period[0])
        n_steps = max((len(result.forecast) - delay) * looks_ahead, lead + review)
        steps = delayed_steps(result, delay, n_steps)
        demand = paths.draw(series[rows], steps[-1] + 1)[steps if delay else slice(None)]
        for policy in policies:
            outlook = Outlook.simulate(demand, policy.due[:, rows], lead, review)
            order = _order(
                outlook, own, {name: values[rows] for name, values in policy.aim.items()}
            )
            reasons = (
                outlook.reasons(order, result.series_forecast[:, series[rows]]) if explain else {}
            )
            found.append({"order": order} | reasons)
        return found

    # Series with the same timing are worked on together, in an order that is not the table's.
    timing, _ = group(
        [terms.lead_time.astype(np.intp), terms.review_period.astype(np.intp)], len(series)
    )
    order = np.lexsort((series, timing))
    parts = [
        rows[block]
        for rows in np.split(order, np.flatnonzero(np.diff(timing[order])) + 1)
        for block in blocks(len(rows), n_paths * len(result.forecast), _BLOCK_CELLS)
    ]
    position = np.argsort(order)
    return [
        {name: np.concatenate([part[name] for part in found])[position] for name in found[0]}
        for found in zip(*in_threads(in_block, parts), strict=True)
    ]


def delayed_steps(result: ForecastResult, delay: int, n_steps: int) -> Ints:
    """Give `n_steps` after a `delay`. The last step stands in for any that the forecast lacks."""
    return np.arange(delay, delay + n_steps).clip(None, len(result.forecast) - 1)


def _order(outlook: Outlook, terms: Terms, aim: Mapping[str, Floats]) -> Floats:
    if "service_level" in aim:
        return terms.rounded_up(outlook.for_service(aim["service_level"]))
    if "fill_rate" in aim:
        return terms.rounded_up(outlook.for_fill_rate(aim["fill_rate"]))
    return cheapest_order(outlook, terms, aim["holding_cost"], aim["shortage_cost"])


def _aim(given: Mapping[str, Any], stock: StockTable) -> tuple[str, ...]:
    """Name the settings of the one aim that is given, or else of the one that is in the table."""
    passed = {name for name, value in given.items() if value is not None}
    aims = [aim for aim in AIMS if passed & set(aim)]
    aims = aims or [aim for aim in AIMS if set(aim) & set(stock.table.columns)]
    if len(aims) != 1:
        raise ValueError(
            "Give one aim for the orders: "
            + parameter("service_level")
            + ", or "
            + parameter("fill_rate")
            + ", or "
            + parameter("holding_cost")
            + " together with "
            + parameter("shortage_cost")
            + "."
        )
    return aims[0]


def _path_count(n_paths: int | None, n_series: int, policies: Sequence[Policy]) -> int:
    if n_paths is None:
        highest = max(policy.highest_chance for policy in policies)
        wanted = max(_SERIES_PATHS / n_series, _TAIL_PATHS / max(1 - highest, 1e-9))
        n_paths = int(np.clip(wanted, _FEWEST_PATHS, _MOST_PATHS))
    if not 1 <= n_paths <= _PATHS_LIMIT:
        raise ValueError(f"n_paths must be from 1 to {_PATHS_LIMIT:,}, not {n_paths}.")
    return 1 << (int(n_paths) - 1).bit_length()
