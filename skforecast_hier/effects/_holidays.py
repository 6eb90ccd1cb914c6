"""The terms of holidays: a set for each name, one for days off in general, and Easter's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skforecast_hier._panel import ONE_DAY, Calendar, Panel, date_parts, latest, ratio, running_sum
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.effects._terms import Columns, Term, TermSet
from skforecast_hier.sales._holidays import Holidays

EASTER, DAY_OFF = "Easter", "day off"
#: The first and the last day of each window, counted from the holiday's nearest day. Days get finer
#: ones than weeks and months, which could not tell those apart.
_DAILY_WINDOWS = (0, 0), (-1, -1), (1, 1), (-2, -2), (2, 3), (-4, -3), (4, 7), (-7, -5), (-14, -8)
_LONGER_WINDOWS = (0, 0), (-7, -1), (1, 7), (-14, -8)
#: The days around the periods that are looked at, which is more than any window reaches.
_MARGIN = 15 * ONE_DAY
#: The least prior spread of a named holiday's own days, and of days off in general.
_OWN_DAY_SPREAD, _DAY_OFF_SPREAD = 0.1, 0.05
#: A period of more days than this is a month or longer, in which a fixed holiday is just a season.
_MOST_WEEK_DAYS = 27


@dataclass(frozen=True, eq=False)
class _DatedTerms(TermSet):
    """Terms that depend on the date, and on which of a few calendars a series follows."""

    name: str
    calendar: Calendar
    holidays: Holidays | None

    is_dated = True

    def _days(self, panel: Panel, days: Array) -> tuple[Ints, Mask]:
        """Give each series' calendar, and flags of shape (n_calendars, n_terms, n_days)."""
        raise NotImplementedError

    def _table(self, panel: Panel, n_periods: int) -> tuple[Ints, Floats]:
        """Count each term's days in each period, as a share of the most that one period holds."""
        start, stop = panel.calendar.spans(np.arange(n_periods))
        days = np.arange(start[0] - _MARGIN, stop[-1] + _MARGIN)
        number, flags = self._days(panel, days)
        sums = running_sum(flags.reshape(-1, len(days)), np.float32)
        counts = sums[:, (stop - days[0]).astype(int)] - sums[:, (start - days[0]).astype(int)]
        most = np.minimum(self._lengths, np.ceil(self.calendar.days), dtype=np.float32)
        return number, counts.reshape(*flags.shape[:2], -1) / most[:, None]

    @property
    def _lengths(self) -> list[int]:
        return [1] * len(self.terms)

    def columns(self, panel: Panel, n_periods: int) -> Columns:
        """Prepare the columns, which are one row if all series have the same holidays."""
        number, table = self._table(panel, n_periods)
        return lambda series: table if len(table) == 1 else table[number[series]]

    def active_periods(self, panel: Panel) -> Mask:
        """Flag the periods of the history in which any term is on for any series."""
        return np.asarray(self._table(panel, panel.n_periods)[1].any(axis=(0, 1)))


class HolidayTerms(_DatedTerms):
    """One named holiday: its own days, and windows of the days before and after.

    A holiday of several days in a row is one holiday. A day off in its place is not one of them.
    """

    @cached_property
    def _windows(self) -> tuple[tuple[int, int], ...]:
        return _DAILY_WINDOWS if self.calendar.days <= 1 else _LONGER_WINDOWS

    @property
    def _lengths(self) -> list[int]:
        return [last - first + 1 for first, last in self._windows]

    @cached_property
    def terms(self) -> list[Term]:  # type: ignore[override]
        """The holiday's own days, and then the windows, nearest first."""
        own = Term(self.name, least_spread=_OWN_DAY_SPREAD * (self.holidays is not None))
        return [own] + [Term(self.name)] * (len(self._windows) - 1)

    @property
    def must_move(self) -> bool:  # type: ignore[override]
        """Whether the holiday cannot otherwise be told from the season."""
        return self.holidays is None or self.calendar.days > _MOST_WEEK_DAYS

    def on_its_periods(self, panel: Panel) -> Floats:
        """Give each series' mean values in the past periods that had the holiday itself."""
        number, table = self._table(panel, panel.n_periods)
        is_own = table[:, :1] > 0
        return ratio((table * is_own).sum(axis=2), is_own.sum(axis=2), 0)[number]

    def workday_share(self, panel: Panel) -> Floats:
        """Give, for each series, how often the holiday's days in the history were days off too."""
        start, stop = panel.calendar.spans(np.array([0, panel.n_periods - 1]))
        number, flags = self._days(panel, days := np.arange(start[0], stop[-1]))
        return ratio(flags[:, 0] @ _is_workday(days).astype(float), flags[:, 0].sum(axis=1), 0)[
            number
        ]

    def _days(self, panel: Panel, days: Array) -> tuple[Ints, Mask]:
        if self.holidays is None:
            number, is_on = (
                np.zeros(panel.n_series, np.intp),
                date_parts.days_from_easter(days)[None] == 0,
            )
        else:
            number, is_on = self.holidays.flags(panel.keys, days, self.name)
        day, far = np.arange(len(days)), len(days)
        since, until = (
            np.where(last < 0, far, day - last) for last in (latest(is_on), latest(is_on[:, ::-1]))
        )
        distance = np.where(since <= until[:, ::-1], since, -until[:, ::-1])
        return number, np.stack(
            [(distance >= a) & (distance <= b) for a, b in self._windows], axis=1
        )


class DayOffTerms(_DatedTerms):
    """Any holiday that frees a working day, and for daily sales the day before it.

    All holidays share these, so one that the history never had borrows from the others. A holiday
    on a weekend has them on the day on which it is observed, and so only once.
    """

    @cached_property
    def terms(self) -> list[Term]:  # type: ignore[override]
        """The day off, and its eve."""
        return [Term(self.name, least_spread=_DAY_OFF_SPREAD)] * (1 + (self.calendar.days <= 1))

    def _days(self, panel: Panel, days: Array) -> tuple[Ints, Mask]:
        assert self.holidays is not None
        number, is_holiday = self.holidays.flags(panel.keys, days)
        is_off = is_holiday & _is_workday(days)
        return number, np.stack([is_off, np.roll(is_off, -1, axis=1)], axis=1)[:, : len(self.terms)]


def _is_workday(days: Array) -> Mask:
    return date_parts.day_of_week(days) < 5


def holiday_terms(panel: Panel, holidays: Holidays) -> list[TermSet]:
    """Give the sets of days off, and of each holiday in a panel's history."""
    calendar = panel.calendar
    start, stop = calendar.spans(np.array([0, panel.n_periods - 1]))
    named = [
        HolidayTerms(name, calendar, holidays)
        for name in holidays.names(panel.keys, start[0], stop[-1])
    ]
    if calendar.days <= _MOST_WEEK_DAYS:
        return [DayOffTerms(DAY_OFF, calendar, holidays), *named]
    # Months cannot tell apart the feasts that move with Easter, so its own set stands for them.
    days = np.arange(start[0], stop[-1])
    is_apart = ~np.isin(date_parts.days_from_easter(days), date_parts.MOVING_FEASTS)
    apart = [
        own for own in named if holidays.flags(panel.keys, days, own.name)[1][:, is_apart].any()
    ]
    return [*apart] if calendar.years_back(panel.n_periods) else []


def easter_terms(panel: Panel) -> TermSet | None:
    """Give Easter's set, if the history has years to compare.

    Months show it only in the years in which the week before it began in March. One such year
    cannot be told from a month that happened to be good.
    """
    calendar = panel.calendar
    if not calendar.dated or calendar.season_length or not calendar.years_back(panel.n_periods):
        return None
    if calendar.unit == "month":
        starts, _ = calendar.spans(np.arange(panel.n_periods))
        aprils = starts[date_parts.month(starts) == 4]
        if (date_parts.days_from_easter(aprils) > -7).sum() < 2:
            return None
    return HolidayTerms(EASTER, calendar, None)
