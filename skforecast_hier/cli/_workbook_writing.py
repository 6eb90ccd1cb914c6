"""A result as a workbook: its rows, and for a plan also a sheet with the periods across."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from skforecast_hier._panel import CUTOFF, END

#: What a sheet holds below its header, and what a cell holds.
SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767
_SHARES = "expected_service", "expected_fill_rate"
#: The widths of a column of numbers or dates, and the most for one of text, in characters.
_NUMBER_WIDTH, _MOST_WIDTH = 12, 50


def check_size(path: Path | None, n_rows: int) -> None:
    """Refuse more rows than a sheet can hold."""
    if path is not None and path.suffix.lower() == ".xlsx" and n_rows > SHEET_ROWS:
        raise ValueError(
            f"The result has {n_rows:,} rows, and a sheet holds {SHEET_ROWS:,}. Write .csv or "
            ".parquet instead."
        )


def write_workbook(frame: pl.DataFrame, path: Path, time: str, across: Sequence[str]) -> None:
    """Write a frame's rows, and then each of the columns `across` by node and period."""
    check_size(path, len(frame))
    for column in frame.select(pl.col(pl.String)):
        if (column.str.len_chars() > _CELL_LENGTH).any():
            raise ValueError(
                f"A name in {column.name!r} is too long for a cell, which holds {_CELL_LENGTH:,} "
                "characters. Shorten it, or write .csv or .parquet instead."
            )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "remove_timezone": True}) as workbook:
        _write_sheet(workbook, "Rows", frame, frame.columns, 0)
        for name in (name for name in across if name in frame.columns):
            if (wide := _periods_across(frame, time, name)) is not None:
                title = f"{'Revenue' if name == 'revenue' else 'Forecast'} by period"
                _write_sheet(workbook, title, *wide)


def _periods_across(
    frame: pl.DataFrame, time: str, value: str
) -> tuple[pl.DataFrame, list[Any], int] | None:
    """Give a row per node, its header and the number of its keys, unless periods overlap."""
    keys = frame.columns[: frame.columns.index(time)]
    periods = frame.select(time, pl.col(f"^{END}$")).unique().sort(time)[time]
    if periods.is_duplicated().any() or len(keys) + len(periods) > _SHEET_COLUMNS:
        return None
    keys = [name for name in keys if name != CUTOFF or frame[name].n_unique() > 1]
    numbered = frame.select(*keys, _value=value, _period=pl.col(time).rank("dense").cast(pl.String))
    wide = numbered.pivot("_period", index=keys, values="_value")
    return wide.select(*keys, *map(str, range(1, len(periods) + 1))), [*keys, *periods], len(keys)


def _write_sheet(
    workbook: Any, name: str, frame: pl.DataFrame, header: list[Any], n_keys: int
) -> None:
    """Write a sheet on which the header and the first `n_keys` columns stay in view."""
    sheet = workbook.add_worksheet(name)
    sheet.add_write_handler(str, type(sheet).write_string)
    for position, (column, title) in enumerate(zip(frame, header, strict=True)):
        longest: Any = column.str.len_chars().max() if column.dtype == pl.String else _NUMBER_WIDTH
        width = min(max(longest or 0, len(str(title)) + 2), _MOST_WIDTH) + 2
        sheet.set_column(
            position, position, width, workbook.add_format({"num_format": _number_format(column)})
        )
        style = {"bold": True, "bottom": 1, "num_format": _number_format(pl.Series([title]))}
        sheet.write(0, position, title, workbook.add_format(style))
    sheet.freeze_panes(1, n_keys)
    sheet.autofilter(0, 0, len(frame), frame.width - 1)
    for number, row in enumerate(frame.iter_rows(), 1):
        sheet.write_row(number, 0, row)


def _number_format(column: pl.Series) -> str:
    if column.dtype.is_temporal():
        return "yyyy-mm-dd" + " hh:mm" * (column.dtype != pl.Date)
    if not column.dtype.is_float():
        return "General"
    if column.name in _SHARES:
        return "0.0%"
    # Hundreds need no decimals, and a slow seller's forecast is nothing without them.
    return "#,##0" if (column % 1 == 0).all() else "[>=100]#,##0;[<=-100]-#,##0;0.00"
