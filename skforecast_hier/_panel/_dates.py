"""Parts of ``datetime64`` dates."""

import numpy as np

from skforecast_hier._typing import Array, Ints

ONE_DAY, ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
#: The days from Easter Sunday of Good Friday, Easter, Ascension, Whitsun and Corpus Christi.
MOVING_FEASTS = (-3, -2, -1, 0, 1, 39, 49, 50, 60)


def _elapsed(dates: Array, unit: str, since: str) -> Ints:
    """Count whole `unit`s from the start of the enclosing `since`."""
    return (dates.astype(f"M8[{unit}]") - dates.astype(f"M8[{since}]")).astype(np.int64)


def hour(dates: Array) -> Array:
    """The time of day, in hours."""
    return _elapsed(dates, "m", "D") / 60


def day_of_week(dates: Array) -> Ints:
    """0 on Monday to 6 on Sunday."""
    return (dates.astype("M8[D]").astype(np.int64) + 3) % 7


def day_of_month(dates: Array) -> Ints:
    """1 to 31."""
    return _elapsed(dates, "D", "M") + 1


def day_of_year(dates: Array) -> Ints:
    """1 to 366."""
    return _elapsed(dates, "D", "Y") + 1


def week_of_month(dates: Array) -> Ints:
    """1 on the first seven days, to 5."""
    return (day_of_month(dates) + 6) // 7


def month(dates: Array) -> Ints:
    """1 to 12."""
    return _elapsed(dates, "M", "Y") + 1


def year(dates: Array) -> Ints:
    """The calendar year."""
    return dates.astype("M8[Y]").astype(np.int64) + 1970


def days_in_month(dates: Array) -> Ints:
    """28 to 31."""
    months = dates.astype("M8[M]")
    return ((months + ONE_MONTH).astype("M8[D]") - months.astype("M8[D]")).astype(np.int64)


def _thursday(dates: Array) -> Array:
    return dates.astype("M8[D]") + (3 - day_of_week(dates)) * ONE_DAY


def iso_week(dates: Array) -> Ints:
    """1 to 53. An ISO week belongs to the year of its Thursday."""
    return (day_of_year(_thursday(dates)) + 6) // 7


def iso_year(dates: Array) -> Ints:
    """The year that goes with the ISO week."""
    return year(_thursday(dates))


def days_from_easter(dates: Array) -> Ints:
    """Days since that year's Western Easter Sunday, by Gauss's rule; negative before it."""
    years = year(dates)
    cycle, century = years % 19, years // 100
    moon = (19 * cycle + 15 + (3 * century + 3) // 4 - (8 * century + 13) // 25) % 30
    moon -= (moon + cycle // 11) // 29
    march = (dates.astype("M8[Y]").astype("M8[M]") + 2 * ONE_MONTH).astype("M8[D]")
    full_moon = march + (20 + moon) * ONE_DAY
    easter = full_moon + (7 - (day_of_week(full_moon) + 1) % 7) * ONE_DAY
    return (dates.astype("M8[D]") - easter).astype(np.int64)
