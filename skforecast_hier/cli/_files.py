"""From a file to a frame with its header: the cells of CSV are still text."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import fastexcel
import polars as pl

from skforecast_hier._panel._columns import listing

#: How far down a file its header may be.
HEADER_ROWS = 30
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Source:
    """A file's cells, and what is needed to read them and to point at them."""

    path: Path
    frame: pl.DataFrame
    first_line: int = 1
    delimiter: str | None = None


def plain_name(name: object) -> str:
    """Ignore a header's case, and its spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


def read_file(
    path: Path, expected: Sequence[str], text: Sequence[str], sheet: str | None
) -> Source:
    """Read a file, whose header is the first row that has one of the `expected` columns."""
    path.stat()
    suffix = path.suffix.lower()
    try:
        if path.is_dir() or suffix in (".parquet", ".pq"):
            return Source(
                path,
                pl.read_parquet(
                    path / "**/*.parquet" if path.is_dir() else path,
                    glob=path.is_dir(),
                    hive_partitioning=path.is_dir(),
                ),
            )
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _read_workbook(path, expected, text, sheet)
        return _read_text(path, expected)
    except (pl.exceptions.PolarsError, fastexcel.FastExcelError, csv.Error) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"{path} cannot be read ({reason}). Save it again as CSV, xlsx or Parquet."
        ) from error


def _is_header(cells: Iterable[Any], expected: Sequence[str]) -> int:
    """How many of the expected columns a row names."""
    return len(set(map(plain_name, cells)) & set(map(plain_name, expected)))


def _no_header(path: Path, expected: Sequence[str], first: Iterable[Any]) -> ValueError:
    return ValueError(
        f"{path} has no header with the columns {listing(expected)}: it starts with "
        f"{listing(first, 12) or 'nothing'}. Name its columns with --id, --time and --target."
    )


def _read_text(path: Path, expected: Sequence[str]) -> Source:
    decoded = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None:
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    text = str(decoded)
    head = re.split(r"\r\n|\n|\r", text[:1_000_000], maxsplit=HEADER_ROWS)
    rows = [
        (number, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
        for number, line in enumerate(head[:HEADER_ROWS])
        for mark in _DELIMITERS
    ]
    number, delimiter, header = max(
        rows, key=lambda row: (_is_header(row[2], expected), len(row[2]) > 1, -row[0], len(row[2]))
    )
    if not _is_header(header, expected):
        raise _no_header(path, expected, header)
    # A header of our own has one more column, which catches the cells beyond the file's.
    end, spare = "\n" if "\n" in text else "\r", delimiter.join(map(str, range(len(header) + 1)))
    body = text.split(end, number + 1)[number + 1 :]
    frame = pl.read_csv(
        end.join([spare, *body]).encode(),
        separator=delimiter,
        eol_char=end,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    if (beyond := frame[:, -1].str.strip_chars().fill_null("") != "").any():
        raise ValueError(
            f"{path}, line {number + 2 + beyond.arg_true()[0]}: there are more cells than the "
            "header has "
            f"columns. Put quotes around values that contain {delimiter!r}."
        )
    return Source(path, _named(frame[:, :-1], header), number + 2, delimiter)


def _read_workbook(
    path: Path, expected: Sequence[str], text: Sequence[str], sheet: str | None
) -> Source:
    workbook, top = fastexcel.read_excel(path), []
    as_text = set(map(plain_name, text))
    for name in [sheet] if sheet else workbook.sheet_names:
        table = workbook.load_sheet(
            name, header_row=None, skip_rows=0, n_rows=HEADER_ROWS, dtypes="string"
        )
        top = table.to_polars().rows()
        if top and _is_header(
            header := max(top, key=lambda row: _is_header(row, expected)), expected
        ):
            number = top.index(header)
            keys: Any = {
                position: "string"
                for position, cell in enumerate(header)
                if plain_name(cell) in as_text
            }
            table = workbook.load_sheet(
                name, header_row=None, skip_rows=number + 1, dtypes=keys, schema_sample_rows=None
            )
            return Source(path, _named(table.to_polars(), header), number + 2)
    raise _no_header(path, expected, [cell for cell in top[0] if cell] if top else [])


def _named(frame: pl.DataFrame, header: Sequence[Any]) -> pl.DataFrame:
    """Name the columns, and drop those without a name. A repeated name gets a trailing space."""
    columns: dict[str, pl.Series] = {}
    for column, cell in zip(frame, header, strict=False):
        if name := str(cell or "").strip():
            while name in columns:
                name += " "
            columns[name] = column
    return pl.DataFrame(columns)
