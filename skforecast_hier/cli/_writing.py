"""Write results whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import XlsxFileError

from skforecast_hier.cli._options import Options

SHEET_ROWS, _CELL_LENGTH = 1_048_575, 32_767
_FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")


def check_outputs(options: Options) -> None:
    """Refuse, before any work, the outputs that could not or must not be written."""
    taken = [path.resolve() for path in options.inputs]
    for option, path, suffixes in (
        ("--out", options.out, _FORMATS),
        ("--report", options.report, (".html", ".htm")),
    ):
        if path is None:
            continue
        target = path.resolve()
        if any(
            target.is_relative_to(other)
            or (target.exists() and other.exists() and target.samefile(other))
            for other in taken
        ):
            raise ValueError(f"{option} {path} would write over an input. Choose another name.")
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise ValueError(
                f"{option} {path} must be a file whose name ends in {' or '.join(suffixes)}."
            )
        if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise ValueError(
                f"{option} {path} cannot be written, as its folder is missing or read-only."
            )


def check_size(path: Path | None, n_rows: int) -> None:
    """Refuse more rows than a sheet can hold."""
    if path is not None and path.suffix.lower() == ".xlsx" and n_rows > SHEET_ROWS:
        raise ValueError(
            f"The result has {n_rows:,} rows, and a sheet holds {SHEET_ROWS:,}. Write .csv or "
            ".parquet instead."
        )


def write_all(results: Mapping[Path | None, pl.DataFrame | str]) -> None:
    """Write each frame or page beside its place, and move them all in only once all are whole."""
    with ExitStack() as stack:
        moves = []
        for path, result in results.items():
            if path is not None:
                folder = stack.enter_context(
                    TemporaryDirectory(prefix=".", dir=path.resolve().parent)
                )
                try:
                    _write(result, draft := Path(folder, path.name))
                except (OSError, pl.exceptions.PolarsError, XlsxFileError) as error:
                    raise OSError(f"{path} cannot be written ({error}). Check the disk.") from error
                if path.exists():
                    shutil.copymode(path, draft)
                moves.append((draft, path.resolve()))
        for draft, path in moves:
            draft.replace(path)


def _write(result: pl.DataFrame | str, path: Path) -> None:
    if isinstance(result, str):
        path.write_text(result, encoding="utf-8")
        return
    writers: dict[str, Callable[[pl.DataFrame, Path], None]] = {
        ".parquet": pl.DataFrame.write_parquet,
        ".xlsx": _write_sheet,
    }
    writers.get(path.suffix.lower(), _write_text)(result.fill_nan(None), path)


def _write_text(frame: pl.DataFrame, path: Path) -> None:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    formula, text = r"^([=@\t\r]|[+-].*[^\d.])", frame.select(pl.col(pl.String))
    frame = frame.with_columns(column.str.replace(formula, "'${1}") for column in text)
    frame.columns = pl.Series(frame.columns).str.replace(formula, "'${1}").to_list()
    is_zoned = any(getattr(dtype, "time_zone", None) for dtype in frame.dtypes)
    accents = any(
        column.str.contains(r"[^\x00-\x7F]").any() for column in text
    )  # Excel needs a mark for them
    frame.write_csv(
        path,
        separator="\t" if path.suffix.lower() == ".tsv" else ",",
        include_bom=accents,
        datetime_format="%Y-%m-%d %H:%M:%S%.f" + "%:z" * is_zoned,
    )


def _write_sheet(frame: pl.DataFrame, path: Path) -> None:
    check_size(path, len(frame))
    for column in frame.select(pl.col(pl.String)):
        if (column.str.len_chars() > _CELL_LENGTH).any():
            raise ValueError(
                f"A name in {column.name!r} is too long for a cell, which holds {_CELL_LENGTH:,} "
                "characters. Shorten it, or write .csv or .parquet instead."
            )
    options = {"constant_memory": True, "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)
        for position, column in enumerate(frame):
            shown = {
                pl.Date: "yyyy-mm-dd",
                pl.Datetime: "yyyy-mm-dd hh:mm",
                pl.Float64: "#,##0.00",
            }.get(type(column.dtype))  # type: ignore[arg-type]
            longest = column.str.len_chars().max() if column.dtype == pl.String else 14
            width = min(max(longest or 0, len(column.name) + 2), 50) + 2  # type: ignore[type-var,operator]
            sheet.set_column(
                position, position, width, workbook.add_format({"num_format": shown or "General"})
            )
        sheet.write_row(0, 0, frame.columns, workbook.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), frame.width - 1)
        for number, row in enumerate(frame.iter_rows(), 1):
            sheet.write_row(number, 0, row)
