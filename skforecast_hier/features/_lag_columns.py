"""The formulas of the lag features. Each function's columns are in units of sales."""

import numpy as np

from skforecast_hier._panel import Calendar, Panel, group, has_sale, ratio, running_sum, zero_filled
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.features._examples import Examples, Features
from skforecast_hier.features._trailing import SalesAsOf, Trailing, usual_lengths

#: A rate that others are divided by is at least this share of the series' lifetime mean.
LIFETIME_FLOOR = 0.1


def recent_rate(sales: SalesAsOf, calendar: Calendar) -> Floats:
    """Give each row's sales per period: ``max(0.8 recent + 0.2 year, 0.1 lifetime)``.

    The three are mean sales up to the origin. The year's mean steadies the recent one, and the
    floor keeps the rate of a series that has gone quiet above zero, so that it can divide.
    """
    length = usual_lengths(calendar)
    recent, year, ever = (
        sales.mean(sales.origin, n) for n in (length.recent, length.year, sales.n_periods)
    )
    year = np.where(np.isnan(year), ever, year)
    return zero_filled(
        np.fmax(0.8 * np.where(np.isnan(recent), year, recent) + 0.2 * year, LIFETIME_FLOOR * ever)
    )


def short_seasons(sales: SalesAsOf, calendar: Calendar, rows: Examples) -> Features:
    """The same hour or weekday: its latest value, and its means over 4 and 12 of them."""
    features: Features = {}
    clock = calendar.clock_periods(rows.period.max(initial=0) + 1)
    period, origin = (p if clock is None else clock[p.clip(0)] for p in (rows.period, rows.origin))

    def at(time: Ints) -> Floats:
        """Look the sales up by the local clock."""
        if clock is not None:
            time = np.where(time < 0, -1, np.searchsorted(np.maximum.accumulate(clock), time))
        return sales.value(time)

    for season in calendar.seasons[:-1]:
        newest = period - season * -((origin - period) // season)
        values = np.array([at(newest - back * season) for back in range(12)])
        sums, counts = zero_filled(values).cumsum(axis=0), (~np.isnan(values)).cumsum(axis=0)
        features |= {
            f"season{season}_mean{n}": ratio(sums[n - 1], counts[n - 1]) for n in (1, 4, 12)
        }
    return features


def past_years(sales: SalesAsOf, calendar: Calendar, rows: Examples, reach: int) -> Features:
    """The same period in past years: as it was, and carried to this year's level.

    Only the features that look back less than `reach` periods are given.
    """
    if not calendar.years_back(reach):
        return {}
    years = calendar.years_back(sales.n_periods)
    year, length = calendar.seasons[-1], usual_lengths(calendar)
    cycle = calendar.seasons[-2] if len(calendar.seasons) > 1 else 1
    width = cycle if cycle > 1 else 3

    def around(back: int, width: int) -> Floats:
        centre = rows.period - back
        means = sales.mean(np.minimum(centre + width // 2, rows.origin), width)
        return np.where(centre <= rows.origin, means, np.nan)

    features = {
        "last_year": sales.value(rows.period - year),
        "last_year_around": around(year, width),
        "last_year_next": sales.value(rows.period - year + cycle),
        "last_year_previous": sales.value(rows.period - year - cycle),
        "last_year_level": sales.mean(rows.origin - year, length.recent),
    }
    if 2 * year < reach:
        features["two_years_ago"] = sales.value(rows.period - 2 * year)
    then = [around(back, cycle) for back in years]
    for window in sorted({length.windows[1], length.recent, length.year}):
        same_period, rate = np.zeros((2, len(rows)))
        for back, value in zip(years, then, strict=True):
            mean = sales.mean(rows.origin - back, window)
            weight = years[back] * ~np.isnan(value + mean)
            same_period += weight * zero_filled(value)
            rate += weight * zero_filled(mean)
        features[f"seasonal_mean{window}"] = sales.mean(rows.origin, window) * ratio(
            same_period, rate
        )
    return features


def like_events(panel: Panel, rows: Examples, events: list[str]) -> Features:
    """Mean sales in past periods in which each event was on, or off, as it is in the row's."""
    features, length = {}, usual_lengths(panel.calendar)
    for name in events:
        covariate = panel.covariates[name]
        was_on = zero_filled(covariate.values[:, : panel.n_periods]) != 0
        is_on = zero_filled(covariate.at(rows.series, rows.period)) != 0
        kind, example = group([rows.series, is_on * 1], len(rows))
        series = rows.series[example]
        is_alike = np.broadcast_to(was_on, panel.sales.shape)[series] == is_on[example, None]
        alike = Trailing(np.where(is_alike, panel.sales[series], np.nan), kind.astype(np.intp))
        for window in (length.windows[1], 2 * length.recent, 2 * length.year):
            features[f"{name}_alike_mean{window}"] = alike.mean(rows.origin, window)
    return features


def activity(sales: SalesAsOf, calendar: Calendar) -> Features:
    """How often and how lately the series sold, and its age. These are not in units of sales."""
    length = usual_lengths(calendar)
    low, high = sales.edge(sales.origin - 2 * length.recent), sales.edge(sales.origin)
    sold = running_sum(has_sale(sales.values), np.int32)
    return {
        "selling_share": ratio(sold.take(high) - sold.take(low), sales.count(low, high)),
        "since_sale": np.where(
            sales.last_sale < 0, np.nan, sales.count(sales.edge(sales.last_sale), high)
        ),
        "age": np.minimum(sales.count(sales.start, high), length.year),
    }
