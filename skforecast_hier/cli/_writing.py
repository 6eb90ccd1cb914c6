"""Write results whole or not at all, and never over an input."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter.exceptions import XlsxFileError

from skforecast_hier._replacing import replacing
from skforecast_hier.cli._console import say, working
from skforecast_hier.cli._options import SAVED_SUFFIX, Options
from skforecast_hier.cli._workbook_writing import write_workbook

_FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")


def check_outputs(options: Options) -> None:
    """Refuse, before any work, the outputs that could not or must not be written."""
    taken = [path.resolve() for path in options.inputs]
    for option, path, suffixes in (
        ("--out", options.out, _FORMATS),
        ("--exceptions", options.exceptions, _FORMATS),
        ("--history", options.history, _FORMATS),
        ("--report", options.report, (".html", ".htm")),
        ("--save", options.save, (SAVED_SUFFIX,)),
    ):
        if path is None:
            continue
        target = path.resolve()
        is_saved_again = option == "--save" and target.suffix == SAVED_SUFFIX and target in taken
        if not is_saved_again and any(
            target.is_relative_to(other)
            or (target.exists() and other.exists() and target.samefile(other))
            for other in taken
        ):
            raise ValueError(
                f"{option} {path} would write over an input or another result. Choose another name."
            )
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise ValueError(
                f"{option} {path} must be a file whose name ends in {' or '.join(suffixes)}."
            )
        if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise ValueError(
                f"{option} {path} cannot be written, as its folder is missing or read-only."
            )
        taken.append(target)


def finish(
    options: Options,
    result: pl.DataFrame,
    page: str = "",
    *,
    across: Sequence[str] = (),
    exceptions: pl.DataFrame | None = None,
    forecaster: Any = None,
) -> None:
    """Write all that the options ask for, and say so. A workbook has the columns `across` wide."""
    with working("Writing"):
        write_all(
            {
                options.out: partial(_write_table, result, options.time, across),
                options.exceptions: partial(_write_table, exceptions, options.time, ()),
                options.report: lambda path: path.write_text(page, encoding="utf-8"),
                options.save: lambda path: forecaster.save(path),
            }
        )
    if options.out:
        say(f"Wrote {len(result):,} rows to {options.out}")
    else:
        say(f"Add --out FILE to save all {len(result):,} rows.")
    others = {
        "exceptions": options.exceptions,
        "report": options.report,
        "forecaster": options.save,
    }
    for name, path in others.items():
        if path:
            say(f"Wrote the {name} to {path}")


def write_all(writers: Mapping[Path | None, Callable[[Path], object]]) -> None:
    """Write each file beside its place, and move them all in only once all are whole."""
    with ExitStack() as stack:
        for path, write in writers.items():
            if path is not None:
                try:
                    write(stack.enter_context(replacing(path)))
                except (OSError, pl.exceptions.PolarsError, XlsxFileError) as error:
                    raise OSError(f"{path} cannot be written ({error}). Check the disk.") from error


def _write_table(frame: Any, time: str, across: Sequence[str], path: Path) -> None:
    frame, suffix = frame.fill_nan(None), path.suffix.lower()
    if suffix == ".xlsx":
        write_workbook(frame, path, time, across)
    elif suffix == ".parquet":
        frame.write_parquet(path)
    else:
        _write_text(frame, path)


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
