"""From a file to a frame with its header: the cells of CSV are still text."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl
from bs4 import UnicodeDammit
from python_calamine import CalamineError

from skforecast_hier._panel import physical_memory
from skforecast_hier.cli._source import (
    HEADER_ROWS,
    Source,
    count_expected,
    named,
    no_header,
    plain_name,
)
from skforecast_hier.cli._workbooks import read_workbook

_DELIMITERS = ",;\t|"
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: Text takes about this many times its size in memory, until its cells are read.
_TEXT_COPIES = 6
_UNREADABLE = (
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
    CalamineError,
    csv.Error,
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
)


def read_file(
    path: Path,
    expected: Sequence[str],
    text: Sequence[str],
    sheet: str | None,
    encoding: str | None,
) -> Source:
    """Read a file, whose header is the first row that has most of the `expected` columns."""
    path.stat()
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            return Source(path, read_folder(path, parquet_files(path), text))
        if suffix in (".parquet", ".pq"):
            return Source(path, pl.read_parquet(path, glob=False))
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return read_workbook(path, expected, text, sheet)
        return _read_text(path, expected, encoding)
    except _UNREADABLE as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"{path} cannot be read ({reason}). Save it again as CSV, xlsx or Parquet."
        ) from error


def parquet_files(folder: Path) -> list[Path]:
    """List the Parquet files below a folder."""
    if not (files := sorted(folder.rglob("*.parquet"))):
        raise ValueError(f"{folder} is a folder without any .parquet file. Name a file instead.")
    return files


def read_folder(path: Path, files: list[Path], text: Sequence[str]) -> pl.DataFrame:
    """Read some files below a folder, with the columns that folders like store=007 name."""
    keys = {
        part.partition("=")[0] for part in files[0].relative_to(path).parent.parts if "=" in part
    }
    keys -= set(pl.scan_parquet(files[0], glob=False).collect_schema())
    as_text = {key: pl.String for key in keys if plain_name(key) in map(plain_name, text)}
    return pl.read_parquet(
        files, glob=False, hive_partitioning=bool(keys), hive_schema=as_text or None
    )


def _read_text(path: Path, expected: Sequence[str], encoding: str | None) -> Source:
    most = int(min(physical_memory() / _TEXT_COPIES, 2**62))
    data = bytearray()
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        while part := file.read(2**24):
            data += part
            if len(data) > most:
                raise MemoryError(
                    f"{path} has over {most / 1e9:.1f} GB of text, which is too much for this "
                    "machine's memory. Save it as Parquet."
                )
    encodings = [encoding] if encoding else ["utf-8", "windows-1252"]
    text = UnicodeDammit(bytes(data), user_encodings=encodings).unicode_markup or ""
    if "\0" in text[:1000]:
        raise ValueError(
            f"{path} is not text. Unpack it if it is an archive, or pass its --encoding."
        )
    head = re.split(r"\r\n|\n|\r", text[:1_000_000], maxsplit=HEADER_ROWS)
    rows = [
        (number, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
        for number, line in enumerate(head[:HEADER_ROWS])
        for mark in _DELIMITERS
    ]
    number, delimiter, header = max(
        rows,
        key=lambda row: (count_expected(row[2], expected), len(row[2]) > 1, -row[0], len(row[2])),
    )
    if not count_expected(header, expected):
        raise no_header(path, expected, header)
    # A header of our own has one more column, which catches the cells beyond the file's.
    end, spare = "\n" if "\n" in text else "\r", delimiter.join(map(str, range(len(header) + 1)))
    body = text.split(end, number + 1)[number + 1 :]
    frame = pl.read_csv(
        end.join([spare, *body]).encode(),
        separator=delimiter,
        eol_char=end,
        # Where no cell starts with a quote, one is a character like any other, as in TV 32".
        quote_char='"' if f'{delimiter}"' in text or f'{end}"' in text else None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    if (beyond := frame[:, -1].str.strip_chars().fill_null("") != "").any():
        raise ValueError(
            f"{path}, line {number + 2 + beyond.arg_true()[0]}: there are more cells than the "
            "header has "
            f"columns. Put quotes around values that contain {delimiter!r}."
        )
    return Source(path, named(frame[:, :-1], header), number + 2, delimiter)
