"""A regular grid of periods, and the conversions between dates and period numbers."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from skforecast_hier._panel._blocks import take_in_threads
from skforecast_hier._panel._columns import Backend, Column, gather, new_column
from skforecast_hier._panel._dates import ONE_DAY, ONE_MONTH
from skforecast_hier._panel._times import (
    DAY,
    STAMP,
    Times,
    instants_of,
    show_stamp,
    wall_times,
    write_stamps,
)
from skforecast_hier._typing import Array, Ints, Mask

Unit: TypeAlias = Literal["integer", "microsecond", "day", "month"]
#: The mean length of a year in days.
YEAR = 365.2425
#: Each further year says less about this one's season, and the eleventh counts a third of the
#: first.
_YEARS, _YEARLY_DECAY = 11, 0.9


@dataclass(frozen=True)
class Calendar:
    """Periods of `step` units each, of which period 0 lies `start` units after the epoch.

    Days and months follow the local clock, so they ignore daylight saving. They begin `clock`
    microseconds after midnight, and months on their `day`, where 31 means the month's end. A
    week's date is its first day, or if it is `dated_by_end` its last.
    """

    unit: Unit
    step: int
    start: int
    dtype: Any
    backend: Backend
    day: int = 1
    clock: int = 0
    season_length: int | None = None
    dated_by_end: bool = False

    def __str__(self) -> str:
        if self.unit == "microsecond":
            return f"every {self.step / 60e6:g} minutes"
        return f"every {self.step}" + ("" if self.unit == "integer" else f" {self.unit}(s)")

    @property
    def dated(self) -> bool:
        """Whether periods are dates, as opposed to integers."""
        return self.unit != "integer"

    @property
    def zoned(self) -> bool:
        """Whether the dates have a time zone."""
        return bool(getattr(self.dtype, "time_zone", None))

    @property
    def days(self) -> float:
        """The length of a period in days, or NaN for integers."""
        lengths = {"integer": np.nan, "microsecond": 1 / DAY, "day": 1, "month": YEAR / 12}
        return self.step * lengths[self.unit]

    @property
    def year(self) -> int | None:
        """How many periods back "the same period last year" lies: 52 weeks, or 12 months."""
        if not self.dated or self.days > YEAR:
            return self.season_length
        return round((YEAR if self.unit == "month" else 364) / self.days)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The lengths in periods of the day, week and year, for those that span several."""
        if self.season_length or not self.dated:
            return (self.season_length,) if self.season_length else ()
        short = [round(days / self.days) for days in (1, 7) if self.days < days]
        return tuple(length for length in (*short, self.year or 1) if length > 1)

    def short_cycle(self, n_periods: int) -> int:
        """Give the length of a week, or else a day, that `n_periods` hold twice, or else 1."""
        return max((length for length in self.seasons[:-1] if 2 * length <= n_periods), default=1)

    def years_back(self, n_periods: int) -> dict[int, float]:
        """Give the distance to the same period in each year within `n_periods`, and its weight.

        The lag features and the seasonal index both average the other years with these. Distances
        of weeks and days are whole weeks, and take a 53rd now and then so as not to drift.
        """
        if not self.seasons:
            return {}
        weekly = self.dated and self.unit != "month" and not self.season_length and self.days <= 7
        weeks = [round(k * YEAR / 7) if weekly else 52 * k for k in range(1, _YEARS + 1)]
        backs = [round(n * self.seasons[-1] / 52) for n in weeks]
        return {back: _YEARLY_DECAY**age for age, back in enumerate(backs) if back < n_periods}

    def ticks(self, times: Times) -> Ints:
        """Count whole units from the epoch to each distinct stamp."""
        if self.unit in ("integer", "microsecond"):
            return times.instant.astype(np.int64)
        return times.wall.astype("M8[D]" if self.unit == "day" else "M8[M]").astype(np.int64)

    def locate(self, times: Times) -> tuple[Ints, Mask]:
        """Give the period of each distinct stamp, and whether the stamp is off the grid."""
        if times.dated != self.dated:
            raise ValueError(
                f"The time column {times.name!r} must hold "
                f"{'dates' if self.dated else 'integers'}, as it did in fit."
            )
        periods = (self.ticks(times) - self.start) // self.step
        given = times.instant if self.unit == "microsecond" else times.wall
        off_grid = self.stamps(periods) != given
        if (
            off_grid.any() and self.zoned and self.unit != "microsecond"
        ):  # the clock skipped midnight
            off_grid &= instants_of(self.stamps(periods), self.dtype, self.backend) != times.instant
        return periods, off_grid

    def period_of(self, date: Any, name: str) -> tuple[int, bool]:
        """Give the period of one date that a user has typed, and whether it is off the grid."""
        values = np.array([date], dtype=None if isinstance(date, np.generic) else object)
        periods, off_grid = self.locate(Times.from_column(new_column(values, None).alias(name)))
        return int(periods[0]), bool(off_grid[0])

    def stamps(self, periods: Any) -> Array:
        """Give the stamp of each period: in UTC below a day, and by the local clock otherwise."""
        ticks = self.start + self.step * np.asarray(periods, dtype=np.int64)
        if self.unit in ("integer", "microsecond"):
            return ticks.astype(STAMP) if self.dated else ticks
        if self.unit == "day":
            days = ticks.astype("M8[D]")
        else:
            first, following = ((ticks + i).astype("M8[M]").astype("M8[D]") for i in (0, 1))
            days = np.minimum(first + (self.day - 1) * ONE_DAY, following - ONE_DAY)
        return days.astype(STAMP) + np.timedelta64(self.clock, "us")

    def instants(self, periods: Ints) -> Array:
        """Give the stamp of each period, in UTC if the dates have a time zone."""
        if self.zoned and self.unit != "microsecond":
            return instants_of(self.stamps(periods), self.dtype, self.backend)
        return self.stamps(periods)

    def dates(self, periods: Ints) -> Array:
        """Give the stamp of each period by the local clock."""
        if self.unit == "microsecond" and self.zoned:
            return wall_times(self.stamps(periods), self.dtype, self.backend)
        return self.stamps(periods)

    def clock_periods(self, n_periods: int) -> Ints | None:
        """Number the periods by the local clock, or give None if that never changes.

        Where the clock goes forward a number is skipped, and where it goes back one repeats.
        """
        if self.unit != "microsecond" or not self.zoned:
            return None
        wall = self.dates(np.arange(n_periods)).astype(np.int64)
        numbers = np.round((wall - wall[0]) / self.step).astype(np.intp).clip(0)
        return None if np.array_equal(numbers, np.arange(n_periods)) else numbers

    def spans(self, periods: Ints) -> tuple[Array, Array]:
        """Give each period's first day, and the day after its last."""
        start = self.dates(periods).astype("M8[D]")
        if self.unit == "month":
            months = start.astype("M8[M]") - (self.step - 1) * (self.day == 31) * ONE_MONTH
            return months.astype("M8[D]"), (months + self.step * ONE_MONTH).astype("M8[D]")
        length = int(np.ceil(self.days))
        start = start - (length - 1) * self.dated_by_end * ONE_DAY
        return start, start + length * ONE_DAY

    def numbers(self, periods: Ints) -> Array:
        """Give each period as the reserved column holds it."""
        first = periods.min(initial=0)
        stamps = self.stamps(np.arange(first, periods.max(initial=0) + 1))
        numbers = stamps.astype(np.int64) / DAY if self.dated else stamps
        return take_in_threads(numbers, periods - first if first else periods)

    def write(self, periods: Ints, backend: Backend = None) -> Column:
        """Make a time column like the one that was read."""
        first = periods.min(initial=0)
        stamps = self.instants(np.arange(first, periods.max(initial=0) + 1))
        return gather(write_stamps(stamps, self.dtype, backend or self.backend), periods - first)

    def show(self, period: Any) -> str:
        """Spell a period for a message."""
        return show_stamp(self.dates(np.array([period]))[0])

    def shifted(self, periods: int) -> Self:
        """Move period 0 forward."""
        return replace(self, start=self.start + periods * self.step)
