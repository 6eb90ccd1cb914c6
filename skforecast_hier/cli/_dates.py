"""Dates as people write them."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from skforecast_hier._panel import Times, as_table, infer_calendar
from skforecast_hier.cli._numbers import CellError

# Cells are matched after every run of separators has become one space.
_CLEAR = ["%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%Y M%m"]
_CLEAR += [
    form.replace("?", month)
    for month in ("%b", "%B")
    for form in (
        "%d ? %Y",
        "%d ? %y",
        "? %d %Y",
        "? %Y",
        "? %y",
        "%Y ? %d",
        "%Y ?",
        "%A ? %d %Y",
        "%A %d ? %Y",
        "%d?%Y",
    )
]
_ORDERED = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
#: Whole numbers in this range are a spreadsheet's dates, from 1990 to 2049.
_SERIALS, _SERIAL_OF_1970 = (32_874, 54_788), 25_569
_CLOCKS = ["", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p"]


def parse(cells: list[str], order: str) -> Iterator[datetime | None]:
    """Read each cell, with days or months first where the cell itself does not say."""
    forms = [form + clock for clock in _CLOCKS for form in _ORDERED[order] + _CLEAR]
    spaced = pl.Series(cells, dtype=pl.String).str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()
    latest = forms[0]
    for cell, text in zip(cells, spaced, strict=True):
        found = _iso(cell.strip())
        for form in [] if found else [latest, *forms]:
            with suppress(ValueError):
                found, latest = datetime.strptime(text, form), form
                break
        yield found


def only_order(column: pl.Series) -> str | None:
    """Give the order of day and month, if only one of them can read all the dates."""
    cells = [cell for cell in column.drop_nulls().unique() if cell.strip()]
    orders = [order for order in _ORDERED if all(parse(cells, order))]
    return orders[0] if len(orders) == 1 else None


def _iso(cell: str) -> datetime | None:
    year, quarter, number = cell.upper().replace("-", "").replace(" ", "").partition("Q")
    with suppress(ValueError):
        if quarter:
            return datetime(int(year), 3 * int(number) - 2, 1)
        return datetime.fromisoformat(cell).replace(tzinfo=None)
    return None


def to_times(column: pl.Series, order: str | None, like: pl.Series | None = None) -> pl.Series:
    """Read a column of text as dates, or as whole numbers that count periods.

    Day or month first is settled by which reading gives the more regular calendar, together with
    the dates `like` of the sales if these are another file's.
    """
    cells = column.drop_nulls().unique(maintain_order=True)
    counts = cells.str.strip_chars().cast(pl.Int64, strict=False)
    if counts.null_count() <= len(cells) / 2 and not counts.is_between(190_001, 29_991_231).any():
        if counts.null_count():
            raise CellError(
                cells.filter(counts.is_null())[0], "is not a whole number like the other periods"
            )
        if counts.is_between(*_SERIALS).all():
            counts = (counts - _SERIAL_OF_1970).cast(pl.Date)
        return column.replace_strict(cells, counts, default=None)
    if (
        cells.str.contains(r"\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)$").all()
        and (zoned := _zoned(cells, like)) is not None
    ):
        return column.replace_strict(cells, zoned, default=None)
    if cells.str.contains(r"^\d{6}$").all():
        return column.replace_strict(cells, _months_or_weeks(cells, like), default=None)

    found = {
        name: pl.Series(list(parse(cells.to_list(), name)), dtype=pl.Datetime("us"))
        for name in ([order] if order else _ORDERED)
    }
    fewest = min(found.values(), key=pl.Series.null_count)
    if fewest.null_count():
        raise CellError(
            cells.filter(fewest.is_null())[0],
            "is not a date like the others. Write it as 2024-12-31, or delete the row",
        )
    whole = sorted(
        (dates for dates in found.values() if not dates.null_count()),
        key=lambda dates: -_regularity(dates, like),
    )
    if (
        len(whole) > 1
        and (differs := whole[0] != whole[1]).any()
        and _regularity(whole[1], like) >= 0.8 * _regularity(whole[0], like)
    ):
        raise CellError(
            cells.filter(differs)[0],
            "could have the day or the month first. Pass --date-order dmy or --date-order mdy",
        )
    return column.replace_strict(cells, whole[0], default=None)


def _months_or_weeks(cells: pl.Series, like: pl.Series | None) -> pl.Series:
    """Read 202113 as an ISO week's Monday, and 202112 as a month unless the sales are weekly."""
    months = (cells + "01").str.to_datetime("%Y%m%d", strict=False)
    weeks = (cells + "1").str.to_datetime("%G%V%u", strict=False)
    if not (whole := [dates for dates in (months, weeks) if not dates.null_count()]):
        raise CellError(cells.filter(weeks.is_null())[0], "is no month or ISO week. Correct it")
    return max(whole, key=lambda dates: _regularity(dates, like))


def _zoned(cells: pl.Series, like: pl.Series | None) -> pl.Series | None:
    """Read times with offsets as instants, in the sales' zone or else one that has those offsets.

    It gives None where the clock alone says all: with one offset, or one time a day.
    """
    try:
        stamps = [datetime.fromisoformat(cell.strip()) for cell in cells]
    except ValueError:
        return None
    if (zone := getattr(getattr(like, "dtype", None), "time_zone", None)) is None:
        by_day = {(stamp.date(), stamp.utcoffset()): stamp for stamp in stamps}
        n_offsets, n_days = (len(set(parts)) for parts in list(zip(*by_day, strict=True))[::-1])
        if like is not None or n_offsets == 1 or n_days == len(stamps):
            return None
        zones = (
            name
            for name in sorted(available_timezones(), key=lambda name: (len(name), name))
            if all(
                s.astimezone(ZoneInfo(name)).utcoffset() == s.utcoffset() for s in by_day.values()
            )
        )
        zone = next(zones, "UTC")
    return pl.Series([stamp.astimezone(UTC) for stamp in stamps]).dt.convert_time_zone(zone)


def _regularity(dates: pl.Series, like: pl.Series | None) -> float:
    """The share of its calendar's periods that the dates fill, or 0 if some are off it."""
    if like is not None and like.dtype.is_temporal():
        known = (
            like.unique().dt.replace_time_zone(None) if like.dtype == pl.Datetime else like.unique()
        )
        dates = pl.concat([known.cast(dates.dtype), dates])
    times = Times.read(as_table(dates.to_frame("ds")), "ds")
    periods, off_grid = infer_calendar(times, None).locate(times)
    return 0.0 if off_grid.any() else len(periods) / float(np.ptp(periods) + 1)
