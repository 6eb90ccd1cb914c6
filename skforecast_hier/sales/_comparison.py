"""The earlier periods that a table's last one is held against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skforecast_hier._panel import Panel, in_series_blocks, observed_mean
from skforecast_hier._typing import Floats, Ints

#: The usual state of a series is judged on this many comparable periods: a year of weeks.
PAST_PERIODS = 52
#: A weekday or an hour is compared only with its like once it has occurred this often.
_FEWEST_CYCLES = 12


@dataclass(frozen=True, eq=False)
class Comparison:
    """The periods of the last one's weekday and hour, or all of them if periods are longer.

    Attributes
    ----------
    cycle : int
        The distance between those periods.
    periods : ndarray
    sales : ndarray of shape (n_series, len(periods))
        Without outages and returns. The last column is the period to judge.
    size : ndarray of shape (n_series,)
        Each series' usual sales in such a period.
    years : list of int
        How many columns back each earlier year lies.
    year_ago : list of int
        The column of a year ago, and those beside it where a year is no whole number of periods.
    """

    panel: Panel
    cycle: int
    periods: Ints
    sales: Floats
    size: Floats
    years: list[int]
    year_ago: list[int]

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """Select the comparable periods."""
        calendar, short = panel.calendar, panel.calendar.seasons[:-1]
        repeated = [length for length in short if panel.n_periods > _FEWEST_CYCLES * length]
        cycle = max(repeated, default=min(short, default=1))
        periods = np.arange(panel.n_periods)[::-cycle][::-1]
        sales = in_series_blocks(lambda own: own.take(periods, axis=1).clip(0), panel.sales)
        if panel.outage is not None:
            sales[panel.outage[:, periods]] = np.nan
        size = observed_mean(sales[:, -PAST_PERIODS:-1], default=0)
        years = [back // cycle for back in calendar.years_back(panel.n_periods)]
        shifts = (-1, 0, 1) if calendar.dated and calendar.unit != "month" else (0,)
        backs = [back + shift for back in years[:1] for shift in shifts]
        year_ago = [len(periods) - 1 - back for back in backs if 0 < back < len(periods)]
        return cls(panel, cycle, periods, sales, size, years, year_ago)
