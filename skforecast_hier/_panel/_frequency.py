"""Infer the calendar that a time column lies on."""

import re
from dataclasses import replace

import numpy as np

from skforecast_hier._panel._blocks import take_in_threads, tally
from skforecast_hier._panel._calendar import Calendar, Unit
from skforecast_hier._panel._dates import day_of_month, days_in_month
from skforecast_hier._panel._times import DAY, Times
from skforecast_hier._typing import Array, Ints
from skforecast_hier._wording import parameter

_FREQUENCIES: dict[str, tuple[Unit, int]] = {
    "s": ("microsecond", 1_000_000),
    "min|T|m": ("microsecond", 60_000_000),
    "[hH]": ("microsecond", 3_600_000_000),
    "[dD]": ("day", 1),
    "[wW]": ("day", 7),
    "mo|M[SE]?": ("month", 1),
    "q|Q[SE]?": ("month", 3),
    "y|[YA][SE]?": ("month", 12),
    "i": ("integer", 1),
}
#: The fullest this many series show how far apart the periods are.
_SERIES_SAMPLED = 50


def infer_calendar(times: Times, series: Ints | None, freq: str | int | None = None) -> Calendar:
    """Find the grid that most rows lie on, with period 0 at the first of them.

    The caller checks for rows that are off it, and can name their series.
    """
    rows = tally(times.codes, len(times.wall))
    unit, step = _infer_step(times, series, rows) if freq is None else parse_frequency(freq)
    if (unit != "integer") != times.dated:
        raise ValueError(
            parameter("freq", freq) + f" does not suit the type of the column {times.name!r}."
        )
    calendar = Calendar(unit, step, 0, times.dtype, times.backend)
    if unit in ("day", "month"):
        calendar = replace(calendar, clock=_mode(times.wall.astype(np.int64) % DAY, rows))
    if unit == "month":
        calendar = replace(calendar, day=_anchor_day(times.wall, rows)[0])
    ticks = calendar.ticks(times)
    phase = _mode(ticks % step, rows)
    return replace(calendar, start=int(ticks[ticks % step == phase][0]))


def parse_frequency(freq: str | int) -> tuple[Unit, int]:
    """Read a frequency as pandas or polars spell it. Its anchor comes from the data."""
    if not isinstance(freq, str):
        return "integer", int(freq)
    for pattern, (unit, step) in _FREQUENCIES.items():
        if match := re.fullmatch(rf"([1-9]\d*)?(?:{pattern})(?:-[A-Z]{{3}})?", freq):
            return unit, step * int(match[1] or 1)
    raise ValueError(
        parameter("freq", freq)
        + " is not understood. Use an integer, or a name such as '15min', 'h', 'D', 'W', "
        "'4W', 'MS', 'QS' or 'YS'. For business days use 'D': closed days are found."
    )


def _infer_step(times: Times, series: Ints | None, rows: Ints) -> tuple[Unit, int]:
    if not times.dated:
        _refuse_packed_dates(times)
        return "integer", _usual_gap(times.wall, times, series)
    gap = _usual_gap(times.instant.astype(np.int64), times, series) if len(rows) > 1 else DAY
    if gap < DAY * 23 / 24:
        return "microsecond", gap
    if gap >= 27 * DAY and _anchor_day(times.wall, rows)[1] > 0.5:
        return "month", _usual_gap(times.wall.astype("M8[M]").astype(np.int64), times, series)
    return "day", round(gap / DAY)


def _usual_gap(ticks: Ints, times: Times, series: Ints | None) -> int:
    """The shortest gap that is common between successive rows of the fullest series.

    Looking within series tells weeks with two different anchors from days.
    """
    gaps = np.diff(ticks)
    if series is not None:
        sizes = tally(series, int(series.max()) + 1)
        sampled = np.zeros(len(sizes), dtype=bool)
        sampled[np.argsort(-sizes, kind="stable")[:_SERIES_SAMPLED]] = True
        chosen = np.flatnonzero(take_in_threads(sampled, series))
        owner, tick = series[chosen], ticks[times.codes[chosen]]
        order = np.lexsort((tick, owner))
        within = np.diff(tick[order])[np.diff(owner[order]) == 0]
        gaps = within if within.any() else gaps
    if not gaps.any():
        return 1
    lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
    return int(lengths[counts >= 0.25 * counts.max()][0])


def _anchor_day(dates: Array, rows: Ints) -> tuple[int, float]:
    """The day of the month that most rows are dated on, and their share."""
    candidates = np.arange(31, 0, -1)
    hits = np.minimum(candidates[:, None], days_in_month(dates)) == day_of_month(dates)
    share = hits @ rows / rows.sum()
    return int(candidates[share.argmax()]), float(share.max())


def _mode(values: Ints, weights: Ints) -> int:
    distinct, codes = np.unique(values, return_inverse=True)
    return int(distinct[np.bincount(codes, weights).argmax()])


def _refuse_packed_dates(times: Times) -> None:
    """Refuse 202452, 202501: read as a count, each new year would be a long run of zeros."""
    values = times.wall
    packed = (values > 190_000) & (values < 210_000) | (values > 19e6) & (values < 21e6)
    if (packed & (values % 100 >= 1) & (values % 100 <= 53)).all() and np.ptp(values // 100):
        raise ValueError(
            f"The time column {times.name!r} holds dates packed into integers, such as "
            f"{values[0]}. Convert them to dates, or pass "
            + parameter("freq", 1)
            + " if they really count periods."
        )
