"""When nothing can sell: closed days, how they recur, and flags such as "open"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from skforecast_hier._panel import Calendar, Panel, date_parts, has_sale, ratio
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import rule
from skforecast_hier.sales._findings import Finding
from skforecast_hier.sales._rules import SalesRules

#: A period is closed if at most this share of the usual number of series sell in it,
_CLOSED_SHARE = 0.02
#: not counting those that trade on such days, which may make up this share.
_QUIET_SHARE = 0.25
#: Among fewer usual sellers than this, a period without a sale may be chance.
_FEWEST_SELLERS = 3
#: A series trades on quiet days if it sells on them this often, relative to other days.
_TRADING_SHARE = 0.3
#: A quiet day's evidence of that halves in this many days, so three Sundays show a new habit.
_HABIT_DAYS = 28
#: A closure up to the first length may be a weekend, and one up to the second a yearly shutdown.
_SHORT_DAYS, _LONG_DAYS = 5, 31
#: A date or a feast is foreseen if it was closed last time and at least once before, and in over
#: this share of the last three years.
_RECURRING_SHARE, _RECURRING_DAYS = 0.6, 1100
#: A state is a gate if its silence is less likely than the first, and it has at most the second
#: share of the sales that were to be expected in it.
_GATE_CHANCE, _GATE_SHARE = 1e-6, 0.01
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


class Gate(NamedTuple):
    """A covariate, and whether it is being on or being off that shuts a series."""

    name: str
    shut_when_on: bool
    explains_closed_days: bool = False

    def shut(self, panel: Panel, periods: slice) -> Mask:
        """Flag the cells that it shuts. An empty value shuts nothing."""
        values = panel.covariates[self.name].values[:, periods]
        return has_sale(values) if self.shut_when_on else values == 0


@dataclass(frozen=True, eq=False)
class Closures:
    """What the history of a panel shows about when it does not sell.

    Attributes
    ----------
    closed : ndarray of shape (2, n_periods)
        The periods that were closed for most series, and for those that trade on quiet days.
    trades : ndarray of shape (n_series,)
        Which series are the latter, such as the one store that opens on Sundays.
    gates : list of Gate
    """

    closed: Mask
    trades: Mask
    gates: list[Gate]

    @classmethod
    def find(cls, panel: Panel, rules: SalesRules) -> Self:
        """Look for closed periods and gates."""
        found = cls(np.zeros((2, panel.n_periods), bool), np.zeros(panel.n_series, bool), [])
        if rules.closures and panel.calendar.days <= 1:
            found = cls(*_closed_periods(panel), [])
        for gate in _gates(panel) if rules.gates else []:
            shut = np.broadcast_to(gate.shut(panel, slice(panel.n_periods)), panel.sales.shape)
            found.gates.append(gate._replace(explains_closed_days=found.agree_with(shut, panel)))
        return found

    def agree_with(self, shut: Mask, panel: Panel) -> bool:
        """Whether a column that says which cells were `shut` said so of most closed ones."""
        cells = np.ix_(~self.trades, self.closed[0])
        observed = ~np.isnan(panel.sales[cells])
        return bool(2 * np.count_nonzero(shut[cells] & observed) >= np.count_nonzero(observed))

    def were_shut(self, panel: Panel) -> Mask:
        """Flag the cells of the history that were shut, in a shape that broadcasts to it."""
        return self._by_series(self.closed) | self.gated(panel, slice(panel.n_periods))

    def will_be_shut(
        self, panel: Panel, n_ahead: int, given: Mapping[str, Mask], opened: Any
    ) -> Mask:
        """Foresee the cells after the history that will be shut.

        A habit gives way in the cells that are declared `opened`, and where a gate that explained
        the closed days is `given` a value.
        """
        habit = self._by_series(
            np.array([foreseen(panel.calendar, c, n_ahead) for c in self.closed])
        )
        for gate in self.gates:
            opened = opened | (given.get(gate.name, False) & gate.explains_closed_days)
        ahead = slice(panel.n_periods, panel.n_periods + n_ahead)
        return habit & ~np.asarray(opened) | self.gated(panel, ahead)

    def findings(self, panel: Panel) -> list[Finding]:
        """Report the gates, the closed periods and the series that trade in them."""
        found = [
            Finding(
                "gate",
                None,
                None,
                None,
                f"Next to nothing sells while {gate.name!r} is "
                f"{'on' if gate.shut_when_on else 'off or 0'}, so those periods are closed "
                "and are forecast as 0. To learn them like any others, pass "
                + rule("gates", False)
                + ".",
            )
            for gate in self.gates
        ]
        if len(periods := np.flatnonzero(self.closed[0])):
            calendar, week = panel.calendar, round(7 / panel.calendar.days)
            days = date_parts.day_of_week(calendar.dates(panel.n_periods + np.arange(week)))
            is_open = np.bincount(days, ~_weekly_habit(calendar, self.closed[0], week)[0], 7)
            weekdays = [f"{name}s" for name, n in zip(_WEEKDAYS, is_open, strict=True) if not n]
            message = (
                f"Next to nothing sold in {len(periods):,} periods, which count as closed. They "
                "are forecast as 0 where they "
                f"recur{', as on ' + ' and '.join(weekdays) if weekdays else ''}. "
            )
            if self.trades.any():
                message += (
                    f"The {self.trades.sum():,} series that trade in them, such as "
                    f"{panel.keys.labels[self.trades.argmax()]!r}, are judged apart. "
                )
            found.append(
                Finding(
                    "closed",
                    None,
                    periods[0],
                    periods[-1],
                    message + ("To learn them as zeros, pass " + rule("closures", False) + "."),
                    len(periods),
                )
            )
        return found

    def _by_series(self, closed: Mask) -> Mask:
        return closed[self.trades * 1] if self.trades.any() else closed[:1]

    def gated(self, panel: Panel, periods: slice) -> Mask:
        """Flag the cells that a gate shuts, in a shape that broadcasts to them."""
        gated = np.zeros((1, 1), dtype=bool)
        for gate in self.gates:
            gated = gated | gate.shut(panel, periods)
        return gated


def _closed_periods(panel: Panel) -> tuple[Mask, Mask]:
    """Give `Closures.closed` and `Closures.trades`."""
    sold, observed = has_sale(panel.sales), ~np.isnan(panel.sales)

    def relative_share(series: Any) -> tuple[Floats, Floats]:
        share = ratio(sold[series].sum(axis=0), n_observed := observed[series].sum(axis=0), 0)
        usual = np.median(share[share > 0]) if share.any() else 1
        return share / usual, usual * n_observed

    share, n_usual = relative_share(slice(None))
    quiet = (share <= _QUIET_SHARE) & (n_usual >= _FEWEST_SELLERS)
    trades = _traders(sold, observed, quiet, panel) if quiet.any() else np.zeros(len(sold), bool)
    closed = [quiet & (relative_share(s)[0] <= _CLOSED_SHARE) for s in (~trades, trades)]
    closed[1] &= closed[0] & trades.any()
    return np.array([_without_long_runs(own, panel.calendar) for own in closed]), trades


def _traders(sold: Mask, observed: Mask, quiet: Mask, panel: Panel) -> Mask:
    """Find the series that sell in quiet periods. One that sells too seldom follows its groups."""
    periods = np.flatnonzero(quiet & sold.any(axis=0))
    if not len(periods):
        return np.zeros(len(sold), dtype=bool)
    periods = np.flatnonzero(quiet)
    weight = 0.5 ** ((periods[-1] - periods) * panel.calendar.days / _HABIT_DAYS)
    rate = ratio(sold[:, ~quiet].sum(axis=1), observed[:, ~quiet].sum(axis=1), 1)
    lately, due = sold[:, periods] @ weight, rate * (observed[:, periods] @ weight)
    n_sold = sold[:, periods].sum(axis=1)
    trades = (n_sold >= 2) & (lately >= _TRADING_SHARE * due)
    for groups in panel.keys.groupings()[1:]:
        sums = [np.bincount(groups, values) for values in (lately, due, n_sold)]
        is_open = (sums[2] >= _FEWEST_SELLERS) & (sums[0] >= 2 * _TRADING_SHARE * sums[1])
        trades |= is_open[groups] & (due < _FEWEST_SELLERS)
    return trades


def _run_days(closed: Mask, calendar: Calendar) -> Floats:
    """Give the length in days of the closure that each period is in."""
    run = np.cumsum(~closed)
    return np.bincount(run, closed)[run] * calendar.days * closed


def _without_long_runs(closed: Mask, calendar: Calendar) -> Mask:
    """Leave out off-seasons, and a silence at the end that is too long and was not foreseen."""
    closed = closed & (_run_days(closed, calendar) <= _LONG_DAYS)
    start = len(closed) - int(np.append(closed[::-1], False).argmin())
    is_long = (len(closed) - start) * calendar.days > _SHORT_DAYS
    if (
        is_long
        and foreseen(calendar, closed[:start], len(closed) - start).mean() < _RECURRING_SHARE
    ):
        closed[start:] = False
    return closed


def foreseen(calendar: Calendar, closed: Mask, n_ahead: int) -> Mask:
    """Foresee closed weekdays and hours, then dates, moving feasts and n-th weekdays of a month.

    A closure that one of these explains is no evidence for the next, so a shut Sunday says nothing
    of its date, and a shutdown between two dates says nothing of the fourth Saturday.
    """
    if not closed.any():
        return np.zeros(n_ahead, dtype=bool)
    result, explained = _weekly_habit(calendar, closed, n_ahead)
    dates = calendar.dates(np.arange(len(closed) + n_ahead))
    month, easter = date_parts.month(dates), date_parts.days_from_easter(dates)
    counts = ~explained & (np.arange(len(closed), 0, -1) * calendar.days <= _RECURRING_DAYS)
    rules: list[tuple[Ints, Any]] = [
        (100 * month + date_parts.day_of_month(dates), True),
        (easter, np.isin(easter, date_parts.MOVING_FEASTS)),
        (100 * month + 10 * date_parts.week_of_month(dates) + date_parts.day_of_week(dates), True),
    ]
    for day, may_recur in rules:
        key = np.unique(24 * day + date_parts.hour(dates), return_inverse=True)[1]
        seen, shut = (
            np.bincount(key[: len(closed)], w, key.max() + 1)[key]
            for w in (counts, counts & closed)
        )
        last_time = np.zeros(key.max() + 1, dtype=bool)
        last_time[key[: len(closed)][counts]] = closed[counts]
        recurs = may_recur & (shut >= 2) & (shut > _RECURRING_SHARE * seen) & last_time[key]
        result |= recurs[len(closed) :]
        counts &= ~recurs[: len(closed)]
    return result


def _weekly_habit(calendar: Calendar, closed: Mask, n_ahead: int) -> tuple[Mask, Mask]:
    """Foresee the weekdays and hours that are closed, and flag the past closures that they explain.

    Three closures in a row make a habit, as two may be Christmas and New Year. Two openings in a
    row end it. One more closure revives it, if it held for most of the last half year.
    """
    dates = calendar.dates(np.arange(len(closed) + n_ahead))
    key = np.unique(
        24 * date_parts.day_of_week(dates) + date_parts.hour(dates), return_inverse=True
    )[1]
    past = np.flatnonzero(_run_days(closed, calendar) <= _SHORT_DAYS)
    habit, explained = np.zeros(key.max() + 1, dtype=bool), np.zeros(len(closed), dtype=bool)
    for number in np.unique(key[past[closed[past]]]):
        periods = past[key[past] == number]
        shut = closed[periods]
        three = np.convolve(shut, np.ones(3))[2:] >= max(min(len(shut), 3), 2)
        explained[periods] = shut & (np.convolve(three, np.ones(3))[: len(shut)] > 0)
        is_usual = shut[-26:].mean() > _RECURRING_SHARE and explained[periods].any()
        habit[number] = explained[periods[-2:]].any() or (shut[-1] and is_usual)
    return habit[key[len(closed) :]], explained


def _gates(panel: Panel) -> list[Gate]:
    """Find the covariates with a state, on or off, in which next to nothing ever sold."""
    sold, observed = has_sale(panel.sales), ~np.isnan(panel.sales)
    n_sold, n_observed, gates = sold.sum(axis=1), observed.sum(axis=1), []
    numeric = [name for name, covariate in panel.covariates.items() if covariate.categories is None]
    for gate in (Gate(name, on) for name in numeric for on in (True, False)):
        shut = gate.shut(panel, slice(panel.n_periods))
        cells, sales = (np.count_nonzero(shut & mask, axis=1) for mask in (observed, sold))
        rate = (n_sold - sales) / (n_observed - cells + 1)
        is_unlikely = cells @ np.log1p(-rate) < np.log(_GATE_CHANCE)
        if is_unlikely and sales.sum() <= _GATE_SHARE * (rate @ cells):
            gates.append(gate)
    return gates
