"""A workbook's sheet, with what its structure says: hidden sheets, merged cells and errors."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl
from python_calamine import CalamineSheet, SheetTypeEnum, SheetVisibleEnum, load_workbook

from skforecast_hier._panel import listing
from skforecast_hier.cli._numbers import without_mark
from skforecast_hier.cli._source import (
    HEADER_ROWS,
    Source,
    count_expected,
    named,
    no_header,
    plain_name,
)

#: The errors that a formula can end in, as the reader names them. #N/A stands for an empty cell.
_ERRORS = {
    "Ref": "#REF!",
    "Div0": "#DIV/0!",
    "Value": "#VALUE!",
    "Name": "#NAME?",
    "Num": "#NUM!",
    "Null": "#NULL!",
}


def read_workbook(
    path: Path, expected: Sequence[str], text: Sequence[str], sheet_name: str | None
) -> Source:
    """Read the one visible sheet that has the most of the `expected` columns, or the one named.

    Numbers in the columns `text` are names.
    """
    sheet, number = _find_table(path, expected, sheet_name)
    header, *rows = sheet.to_python(skip_empty_area=False)[number:]
    if any("" in row for row in rows):
        _show_errors(path, sheet.name, rows, number + 1)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        # A name or a date stands for each row that it spans. A number would be counted again.
        if top > number and left == right and plain_name(header[left]) in map(plain_name, expected):
            own = rows[top - number - 1 : bottom - number]
            if own and (
                plain_name(header[left]) in map(plain_name, text)
                or not isinstance(own[0][left], float)
            ):
                for row in own:
                    row[left] = own[0][left]
    is_text = [plain_name(cell) in map(plain_name, text) for cell in header]
    columns = map(_column, zip(*rows, strict=True), is_text)
    return Source(path, named(columns, [_spelled(cell, True) for cell in header]), number + 2)


def _find_table(path: Path, expected: Sequence[str], name: str | None) -> tuple[CalamineSheet, int]:
    """Give the sheet, and the position of its header."""
    workbook = load_workbook(path)
    if name is not None and name not in workbook.sheet_names:
        raise ValueError(
            f"{path} has no sheet {name!r}; it has {listing(workbook.sheet_names, 12)}."
        )
    names = (
        [name]
        if name
        else [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    )
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    tops = [sheet.to_python(skip_empty_area=False, nrows=HEADER_ROWS) for sheet in sheets]
    counts = [[count_expected(row, expected) for row in top] or [0] for top in tops]
    if not (most := max(map(max, counts), default=0)):
        raise no_header(
            path, expected, [cell for top in tops[:1] for row in top[:1] for cell in row if cell]
        )
    if len(best := [i for i, own in enumerate(counts) if max(own) == most]) > 1:
        raise ValueError(
            f"{path} has such a table on each of the sheets {listing(names[i] for i in best)}. Put "
            "their rows on one sheet, or choose that of the sales with --sheet."
        )
    return sheets[best[0]], counts[best[0]].index(most)


def _show_errors(path: Path, sheet_name: str, rows: list[list[Any]], first_row: int) -> None:
    """Write each error into its cell, which is empty so far, so that reading it fails by name."""
    sheet = fastexcel.read_excel(path).load_sheet(
        sheet_name, header_row=None, skip_rows=0, dtypes="string"
    )
    errors = sheet.to_arrow_with_errors()[1]
    for error in errors.errors if errors else []:
        row, column = error.position[0] - first_row, error.position[1] + len(rows[0]) - sheet.width
        for name, shown in _ERRORS.items():
            if row >= 0 and f"Error({name})" in error.detail:
                rows[row][column] = shown


def _column(cells: Sequence[Any], is_text: bool) -> pl.Series:
    """Give a column its cells' type, or spell them all if they have several."""
    cells = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float} and not is_text:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if kinds in ({str}, {bool}, {date}, {datetime}) and (kinds == {str} or not is_text):
        return pl.Series(cells)
    return pl.Series([_spelled(cell, is_text) for cell in cells], dtype=pl.String)


def _spelled(cell: Any, is_name: bool) -> str | None:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0") if is_name else without_mark(cell)
    return None if cell is None else str(cell)
