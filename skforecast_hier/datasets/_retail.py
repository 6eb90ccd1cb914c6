"""A generated sales table with the features and the faults of a real one."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import (
    YEAR,
    Calendar,
    Coded,
    blocks,
    date_parts,
    gather,
    new_frame,
    parse_frequency,
)
from skforecast_hier._params import COUNT, one_of, validate_params
from skforecast_hier._typing import Array, Floats, Frame, Ints, Mask

_START = np.datetime64("2022-01-03")  # a Monday
#: Each day's demand over the week's mean, from Monday.
_WEEKDAYS = np.array([0.85, 0.8, 0.85, 0.95, 1.2, 1.45, 0.9])
#: The shape of the hierarchy, in which even a small chain has several nodes on each level.
_ITEMS_PER_DEPT, _MOST_DEPTS, _STORES_PER_REGION = 8, 40, 3


@validate_params(
    {
        "n_items": [COUNT],
        "n_stores": [COUNT],
        "n_periods": [COUNT],
        "freq": [one_of({"D", "W", "MS"})],
        "backend": [one_of({"pandas", "polars"}), None],
    }
)
def make_retail_panel(
    n_items: int = 40,
    n_stores: int = 6,
    n_periods: int = 156,
    *,
    freq: str = "W",
    drop_zeros: bool = False,
    backend: str | None = None,
    random_state: int | None = 0,
) -> Frame:
    """Generate the sales of items in stores.

    Demand has yearly seasons by department, weekdays, trends, shocks that all series share,
    holidays, prices and promotions. Many items are intermittent. About a tenth launch late and a
    twentieth are delisted; these have no rows outside their life. One store in six closes for a
    while, and one sale in a thousand is a return.

    Parameters
    ----------
    n_items, n_stores : int, default=40 and 6
        There is a series for each pair.
    n_periods : int, default=156
        The length of the history.
    freq : {"D", "W", "MS"}, default="W"
        Whether the periods are days, weeks or months.
    drop_zeros : bool, default=False
        Whether to leave out the rows without sales, as exports do.
    backend : {"pandas", "polars"}, optional
        By default pandas, if it is installed.
    random_state : int or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Returns
    -------
    DataFrame
        ``unique_id``, ``ds`` and ``y``; the tags ``item``, ``dept``, ``store`` and ``region``;
        and the covariates ``price``, ``promo`` and ``holiday``. Text columns are categorical.

    Examples
    --------
    >>> sales = make_retail_panel(n_items=10, n_stores=2, n_periods=52)
    >>> sales["unique_id"].nunique(), sales["ds"].nunique()
    (20, 52)
    """
    rng = np.random.default_rng(random_state)
    unit, step = parse_frequency(freq)
    start = _START.astype("M8[M]" if unit == "month" else "M8[D]").astype(int)
    calendar = Calendar(unit, step, int(start), nw.Datetime("us"), backend)
    chain = _Chain.draw(n_items, n_stores, calendar.stamps(np.arange(n_periods + 1)), rng)

    parts = []
    for block in blocks(n_items, n_stores * n_periods, 2_000_000):
        sales, price, promo, listed = chain.sell(np.arange(n_items)[block], rng)
        kept = listed & (sales != 0) if drop_zeros else np.broadcast_to(listed, sales.shape)
        item, store, period = (codes.astype(np.int32) for codes in np.nonzero(kept))
        values = (np.broadcast_to(grid, sales.shape)[kept] for grid in (sales, price, promo))
        parts.append(((item + block.start) * n_stores + store, period, *values))
    series, period, sales, price, promo = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()

    item, store = np.divmod(np.arange(n_items * n_stores, dtype=np.int32), n_stores)
    tags = {
        "item": _named("I", item),
        "dept": _named("D", chain.dept[item]),
        "store": _named("S", store),
        "region": _named("R", store // _STORES_PER_REGION),
    }
    ids = Coded(np.arange(len(item)), tags["item"].text() + "_" + tags["store"].text())

    def categorical(column: Coded) -> Any:
        return gather(column.categorical(backend), series)

    columns = {"unique_id": categorical(ids), "ds": calendar.write(period), "y": sales}
    columns |= {name: categorical(tag) for name, tag in tags.items()}
    columns |= {"price": price, "promo": promo, "holiday": chain.holiday[period]}
    return new_frame(columns, backend)


def _named(prefix: str, codes: Ints) -> Coded:
    numbers = np.strings.zfill(np.arange(1, codes.max() + 2).astype(str), len(str(codes.max() + 1)))
    return Coded(codes, prefix + numbers.astype(object))


@dataclass(frozen=True)
class _Chain:
    """What the items share: departments' seasons, stores' sizes and closures, and holidays."""

    dept: Ints
    season: Floats  # (n_depts, n_periods), in units of a week's demand
    store: Floats  # (n_stores, n_periods)
    holiday: Array
    years: Floats

    @classmethod
    def draw(cls, n_items: int, n_stores: int, edges: Array, rng: np.random.Generator) -> "_Chain":
        days = np.arange(edges[0], edges[-1], dtype="M8[D]")
        starts = (edges[:-1].astype("M8[D]") - days[0]).astype(int)
        years, n_periods = np.arange(len(days)) / YEAR, len(starts)
        n_depts = int(np.clip(n_items // _ITEMS_PER_DEPT, 1, _MOST_DEPTS))
        christmas = (date_parts.month(days) == 12) & np.isin(
            date_parts.day_of_month(days), [22, 23, 24]
        )
        festive = christmas | np.isin(date_parts.days_from_easter(days), [-3, -2, -1])
        size, peak, lift = rng.uniform([0.05, 0, 0], [0.5, 1, 2], (n_depts, 3)).T[..., None]
        daily = np.exp(size * np.cos(2 * np.pi * (years - peak))) * (1 + lift * festive)
        daily *= _WEEKDAYS[date_parts.day_of_week(days)] / 7
        season = np.add.reduceat(daily, starts, axis=1) * rng.lognormal(0, 0.03, n_periods)

        store = rng.lognormal(0, 0.4, (n_stores, 1)) * rng.lognormal(0, 0.03, (n_stores, n_periods))
        shut = np.arange(n_periods) - rng.uniform(0.2, 0.6, (n_stores, 1)) * n_periods
        store[(np.arange(n_stores)[:, None] % 6 == 5) & (shut >= 0) & (shut < 0.06 * n_periods)] = 0
        holiday = np.maximum.reduceat(festive, starts).astype(np.int8)
        return cls(np.arange(n_items) % n_depts, season, store, holiday, years[starts])

    def sell(self, items: Ints, rng: np.random.Generator) -> tuple[Array, Array, Array, Mask]:
        """Give sales, prices, promotions and listings, each by item, store and period."""
        n_periods = len(self.years)
        by_item, in_time = (len(items), 1, 1), (len(items), 1, n_periods)
        promo = rng.random(in_time) < rng.uniform(0, 0.2, by_item)
        discount = 1 - promo * rng.uniform(0.1, 0.3, in_time)
        price = rng.lognormal(1.2, 0.6, by_item) * 1.03 ** np.floor(self.years) * discount
        wander = np.cumsum(
            rng.normal(0, 0.15, in_time) * np.sqrt(np.diff(self.years, prepend=0)), 2
        )
        rate = np.exp(rng.normal(1.5, 1.4, by_item) + wander) * discount ** -rng.uniform(
            1, 3, by_item
        )
        rate = rate * self.season[self.dept[items], None] * self.store
        rate *= rng.lognormal(0, 0.3, (len(items), len(self.store), 1))
        sales = rng.poisson(rate * rng.gamma(20, 1 / 20, rate.shape)).astype(np.int32)
        sales[(rng.random(sales.shape, np.float32) < 1e-3) & (sales > 0)] = -1

        fate, moment = rng.random(by_item), rng.uniform(0.2, 0.95, by_item) * n_periods
        after = np.arange(n_periods) >= moment.astype(int)
        listed = np.where(fate < 0.1, after, (fate < 0.95) | ~after) | (items[:, None, None] == 0)
        return sales, price.round(2).astype(np.float32), promo.astype(np.int8), listed
