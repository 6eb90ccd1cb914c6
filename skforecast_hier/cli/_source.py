"""A file's cells under its header, whatever its format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from skforecast_hier._panel import listing

#: How far down a file its header may be.
HEADER_ROWS = 30


@dataclass(frozen=True)
class Source:
    """A file's cells, and what is needed to read them and to point at them."""

    path: Path
    frame: pl.DataFrame
    first_line: int = 1
    delimiter: str | None = None

    def has(self, wanted: Iterable[str]) -> list[str]:
        """Give those of the `wanted` columns that the file has, however it spells them."""
        return [name for name in wanted if count_expected(self.frame.columns, [name])]

    def others(self, known: Sequence[str]) -> list[str]:
        """Give the file's columns that are none of the `known` ones."""
        return [name for name in self.frame.columns if not count_expected(known, [name])]


def plain_name(name: object) -> str:
    """Ignore a header's case, and its spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


def count_expected(cells: Iterable[Any], expected: Sequence[str]) -> int:
    """How many of the expected columns a row names."""
    return len(set(map(plain_name, cells)) & set(map(plain_name, expected)))


def no_header(path: Path, expected: Sequence[str], first: Iterable[Any]) -> ValueError:
    """Make the error for a file in which no row names an expected column."""
    return ValueError(
        f"{path} has no header with the columns {listing(expected)}: it starts with "
        f"{listing(first, 12) or 'nothing'}. Name its columns with --id, --time and --target."
    )


def named(columns: Iterable[pl.Series], header: Sequence[Any]) -> pl.DataFrame:
    """Name the columns, and drop those without a name. A repeated name gets a trailing space."""
    found: dict[str, pl.Series] = {}
    for column, cell in zip(columns, header, strict=False):
        if name := str(cell or "").strip():
            while name in found:
                name += " "
            found[name] = column
    return pl.DataFrame(found)
