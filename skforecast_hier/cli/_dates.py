"""Dates as people write them."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl

from skforecast_hier._panel._columns import as_table
from skforecast_hier._panel._frequency import infer_calendar
from skforecast_hier._panel._times import Times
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
    if cells.str.contains(r"^\d{6}$").all():
        column, cells = (text.str.replace(r"^(\d{4})", "${1}-") for text in (column, cells))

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


def _regularity(dates: pl.Series, like: pl.Series | None) -> float:
    """The share of its calendar's periods that the dates fill, or 0 if some are off it."""
    if like is not None and like.dtype.is_temporal():
        dates = pl.concat([like.unique().cast(dates.dtype), dates])
    times = Times.read(as_table(dates.to_frame("ds")), "ds")
    periods, off_grid = infer_calendar(times, None).locate(times)
    return 0.0 if off_grid.any() else len(periods) / float(np.ptp(periods) + 1)
