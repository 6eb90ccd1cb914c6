"""Values and window means at given cells of a grid, by running sums."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skforecast_hier._panel import Calendar, has_sale, latest, running_sum, zero_filled
from skforecast_hier._typing import Array, Floats, Ints, Mask


class Lengths(NamedTuple):
    """The lengths, in periods, that suit a calendar."""

    windows: tuple[int, ...]
    recent: int  # long enough to average the noise and the short seasons away
    year: int


def usual_lengths(calendar: Calendar) -> Lengths:
    """Choose the default windows."""
    seasons = calendar.seasons
    season = seasons[0] if seasons else 12
    if len(seasons) > 1:  # whole days or weeks
        return Lengths(
            (season, 2 * season, 4 * season, 13 * season, 52 * season), 8 * season, 52 * season
        )
    if season > 24:
        return Lengths((2, 4, 8, season // 4, season // 2, season), season // 4, season)
    year = season * -(-12 // season) if calendar.dated and season > 4 else max(season, 4)
    return Lengths(tuple(sorted({2, 3, max(year // 2, 2), year, 2 * year})), year, year)


class Trailing:
    """Looks back along the series of some rows. Periods outside the grid are unobserved.

    Parameters
    ----------
    values : ndarray of shape (n_series, n_periods)
    series : ndarray of shape (n_rows,)
    """

    def __init__(self, values: Floats, series: Ints) -> None:
        self.values = values
        self.n_periods = values.shape[1]
        self.start = series * (self.n_periods + 1)
        self._end: Ints | None = None

    def value(self, period: Ints) -> Floats:
        """Each row's value in `period`."""
        return self._padded.take(self.start + period.clip(-1, self.n_periods))

    def mean(self, end: Ints, width: int) -> Floats:
        """Each row's mean of the observed values in the `width` periods up to `end`.

        That may lie before the grid, but not after it.
        """
        if end is not self._end:  # most windows end at the origin
            self._end, self._high = end, self.edge(end)
            self._totals = self._sums.take(self._high), self._observed(self._high)
        low = np.maximum(self._high - width, self.start)
        with np.errstate(invalid="ignore"):  # NaN where nothing was observed
            return (self._totals[0] - self._sums.take(low)) / (
                self._totals[1] - self._observed(low)
            )

    def edge(self, period: Ints) -> Ints:
        """Where the running sums through `period` lie."""
        return self.start + (period + 1).clip(0, self.n_periods)

    def count(self, low: Ints, high: Ints) -> Ints:
        """The number of observed values between two edges."""
        return self._observed(high) - self._observed(low)

    def _observed(self, edge: Ints) -> Ints:
        return self._counts.take(edge)

    @cached_property
    def _believed(self) -> Array:
        """The values, with NaN for any that do not count as observed."""
        return self.values

    @cached_property
    def _padded(self) -> Array:
        """The values, with a NaN between each series and the next."""
        return np.pad(self._believed, [(0, 0), (0, 1)], constant_values=np.nan)

    @cached_property
    def _sums(self) -> Array:
        return running_sum(zero_filled(self.values))

    @cached_property
    def _counts(self) -> Array:
        return running_sum(~np.isnan(self._believed), np.int32)


class SalesAsOf(Trailing):
    """Sales as they looked at each row's origin.

    An outage that had ended by then is unobserved. One that had not could not be told from a
    delisting, so its zeros count.
    """

    def __init__(self, sales: Floats, outage: Mask | None, series: Ints, origin: Ints) -> None:
        super().__init__(sales, series)
        self.outage = outage if outage is not None and outage.any() else None
        self.origin = origin

    @cached_property
    def last_sale(self) -> Ints:
        """The period of each row's latest sale up to its origin, or -1."""
        found = np.pad(latest(has_sale(self.values)), [(0, 0), (1, 0)], constant_values=-1)
        return found.take(self._origin_edge)

    def lag(self, number: int) -> Floats:
        """Each row's sales `number` periods back, where 1 is its origin."""
        after = np.maximum(self._origin_edge - (number - 1), self.start)
        values = self._padded.take(after - 1)
        if len(rows := self._in_outage):
            values[rows] = self._with_outage(values[rows], self.origin[rows] + 1 - number)
        return values

    def value(self, period: Ints) -> Floats:
        """Each row's sales in `period`, which is NaN if that follows its origin."""
        values = super().value(period)
        if len(rows := self._in_outage):
            values[rows] = self._with_outage(values[rows], period[rows])
        values[period > self.origin] = np.nan
        return values

    def _with_outage(self, values: Floats, period: Ints) -> Floats:
        """Put the zeros back into a value for each of the rows that are `_in_outage`."""
        start = self.start[self._in_outage]
        before, through = (start + (period + k).clip(0, self.n_periods) for k in (0, 1))
        return np.where(self._unended(through) > self._unended(before), 0, values)

    def _observed(self, edge: Ints) -> Ints:
        observed = super()._observed(edge)
        if len(rows := self._in_outage):
            observed[rows] += self._unended(edge[rows])
        return observed

    def _unended(self, edge: Ints) -> Ints:
        """Count the outage's cells from the last sale to an edge, for the rows `_in_outage`."""
        resumed = self._resumed[self._in_outage]
        return (self._outages.take(edge) - self._outages.take(resumed)).clip(0)

    @cached_property
    def _in_outage(self) -> Ints:
        """The few rows whose origin lies in an outage."""
        if self.outage is None:
            return np.empty(0, dtype=np.intp)
        lost = self._outages
        return np.flatnonzero(lost.take(self._origin_edge) > lost.take(self._resumed))

    @cached_property
    def _believed(self) -> Array:
        return self.values if self.outage is None else np.where(self.outage, np.nan, self.values)

    @cached_property
    def _origin_edge(self) -> Ints:
        return self.edge(self.origin)

    @cached_property
    def _resumed(self) -> Ints:
        return self.edge(self.last_sale)

    @cached_property
    def _outages(self) -> Array:
        return running_sum(self.outage, np.int32)  # type: ignore[arg-type]
