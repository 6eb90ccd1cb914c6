"""When nothing can sell: closed days that recur, and flags such as "open"."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import _dates
from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._grids import ratio, zero_filled
from skforecast_hier._panel._outages import OUTAGE_CHANCE, outages
from skforecast_hier._panel._panel import Panel
from skforecast_hier._panel._sales import has_sale
from skforecast_hier._typing import Floats, Ints, Mask

#: A period without any sale is closed if at least this many series usually sell in it.
CLOSED_SELLERS = 3
#: A longer closure is an outage or an off-season.
CLOSED_DAYS = 5
#: One closure on these days, as 100 * month + day or as days from Easter, shows a habit.
_FIXED_FEASTS, _MOVING_FEASTS = (101, 501, 1225, 1226), (-2, 0, 1, 39, 50, 60)


@dataclass(frozen=True, eq=False)
class Closures:
    """What the history of a panel shows about when it does not sell.

    Attributes
    ----------
    closed : ndarray of shape (n_periods,)
        The periods in which everything was shut.
    gates : list of (str, bool)
        The covariates with a state, on or off, in which nothing ever sold.
    """

    closed: Mask
    gates: list[tuple[str, bool]]
    outage: Mask

    @classmethod
    def find(cls, panel: Panel, brief: bool = True) -> Self:
        """Look for closed periods, gates and outages: if `brief`, those of one period too."""
        found = cls(closed_periods(panel.sales, panel.calendar), _gates(panel), np.empty(0))
        return replace(
            found, outage=outages(found.when_open(panel), panel.keys, panel.calendar, brief)
        )

    def shut(self, panel: Panel, start: int, stop: int) -> Mask:
        """Foresee, from the periods before `start`, which cells up to `stop` will be shut."""
        recurring = recurring_closures(panel.calendar, self.closed[:start], stop - start)
        return recurring | self._gated(panel, slice(start, stop))

    def when_open(self, panel: Panel) -> Floats:
        """Give a copy of the sales in which the cells that were shut are unobserved."""
        return np.where(
            self.closed | self._gated(panel, slice(panel.n_periods)), np.nan, panel.sales
        )

    def _gated(self, panel: Panel, periods: slice) -> Mask:
        gated = np.zeros((1, 1), dtype=bool)
        for name, state in self.gates:
            gated = gated | ((zero_filled(panel.covariates[name].values[:, periods]) != 0) == state)
        return gated


def closed_periods(sales: Floats, calendar: Calendar) -> Mask:
    """Find the nights, Sundays and holidays on which next to no series sold."""
    if not calendar.days <= 1:
        return np.zeros(sales.shape[1], dtype=bool)
    sellers = has_sale(sales).sum(axis=0)
    observed = (~np.isnan(sales)).sum(axis=0)
    share = ratio(sellers, observed, 0)
    usual = np.median(share[sellers > 0]) if sellers.any() else 0
    closed = (share <= 0.02 * usual) & (usual * observed >= CLOSED_SELLERS)
    run = np.cumsum(~closed)
    return closed & (np.bincount(run, closed)[run] * calendar.days <= CLOSED_DAYS)


def _gates(panel: Panel) -> list[tuple[str, bool]]:
    sold, observed = has_sale(panel.sales), ~np.isnan(panel.sales)
    n_sold, n_observed, gates = sold.sum(axis=1), observed.sum(axis=1), []
    for name, covariate in panel.covariates.items():
        if covariate.categories is None:
            is_on = (covariate.values != 0) & ~np.isnan(covariate.values)
            on = (observed & is_on).sum(axis=1), (sold & is_on).sum(axis=1)
            for state, (cells, sales) in {
                True: on,
                False: (n_observed - on[0], n_sold - on[1]),
            }.items():
                rate = (n_sold - sales) / (n_observed - cells + 1)
                unlikely = cells @ np.log1p(-rate) < np.log(OUTAGE_CHANCE)
                if unlikely and sales.sum() <= 0.01 * (rate @ cells):
                    gates.append((name, state))
    return gates


def recurring_closures(calendar: Calendar, closed: Mask, n_ahead: int) -> Mask:
    """Foresee closed weekdays and hours, dates, n-th weekdays of a month, and moving feasts."""
    foreseen = np.zeros(n_ahead, dtype=bool)
    if not closed.any():
        return foreseen
    dates = calendar.dates(np.arange(len(closed) + n_ahead))
    weekday = _dates.day_of_week(dates)
    month = _dates.month(dates)
    easter = _dates.days_from_easter(dates)
    date = 100 * month + _dates.day_of_month(dates)
    rules: list[
        tuple[Ints, int, Any]
    ] = [  # what recurs, over how many days to look back, and how often it must have been shut
        (weekday, 56, 2),
        (date, 1100, np.where(np.isin(date, _FIXED_FEASTS), 1, 2)),
        (100 * month + 10 * _dates.week_of_month(dates) + weekday, 1100, 2),
        (easter, 1100, np.where(np.isin(easter, _MOVING_FEASTS), 1, np.inf)),
    ]
    for key, days, least in rules:
        key = np.unique(24 * key + _dates.hour(dates), return_inverse=True)[1]
        past = slice(max(len(closed) - round(days / calendar.days), 0), len(closed))
        seen, shut = (np.bincount(key[past], w, key.max() + 1)[key] for w in (None, closed[past]))
        foreseen |= ((shut > 0.7 * seen) & (shut >= least))[len(closed) :]
    return foreseen
