"""Numbers as people write them."""

from collections.abc import Sequence
from decimal import Decimal

import polars as pl

EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"]


class CellError(ValueError):
    """A cell that cannot be read. The caller knows its file and its line."""

    def __init__(self, value: str, problem: str) -> None:
        super().__init__(problem)
        self.value = value


def without_mark(value: float) -> str:
    """Spell a number so that it reads the same with either decimal mark, as 1234e-3 does."""
    sign, digits, exponent = Decimal(repr(value)).normalize().as_tuple()
    if not isinstance(exponent, int):
        return repr(value)
    return (
        str(int(value)) if exponent >= 0 else f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    )


def as_text(column: pl.Series) -> pl.Series:
    """Spell a column that is to be read together with columns of text."""
    if not column.dtype.is_float():
        return column.cast(pl.String)
    values = column.drop_nulls().unique()
    return column.replace_strict(values, list(map(without_mark, values)), return_dtype=pl.String)


def readings(cells: pl.Series) -> dict[str, pl.Series]:
    """Read the cells with each decimal mark; one that does not fit becomes null."""
    text = (
        cells.str.replace_all(r"[\s'’€$£¥%]|^\+|EUR|USD|GBP|CHF", "")
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    found, unit = {}, 1 + 99 * cells.str.contains("%", literal=True).cast(pl.Float64)
    for mark, thousands in (".,", ",."):
        whole = rf"(\d*|[1-9]\d{{0,2}}(\{thousands}\d{{2,3}})*\{thousands}\d{{3}})".replace(
            "\\,", ","
        )
        fits = text.str.contains(rf"^-?{whole}([{mark}]\d*)?([eE][-+]?\d+)?$")
        plain = text.str.replace_all(thousands, "", literal=True).str.replace(
            mark, ".", literal=True
        )
        found[mark] = plain.cast(pl.Float64, strict=False).set(~fits.fill_null(False), None) / unit
    return found


def distinct(column: pl.Series) -> pl.Series:
    """The different cells that are not empty."""
    cells = column.drop_nulls().unique(maintain_order=True)
    return cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(EMPTY))


def looks_numeric(column: pl.Series) -> bool:
    """Whether most of the different cells are numbers."""
    cells = distinct(column)[:1000]
    return any(values.null_count() <= len(cells) / 2 for values in readings(cells).values())


def decimal_mark(columns: Sequence[pl.Series], delimiter: str | None) -> str | None:
    """The mark that the cells show, as a file has only one. None if they could have either."""
    misfits = {".": 0, ",": 0}
    for column in columns:
        for mark, values in readings(distinct(column[:100_000])[:5000]).items():
            misfits[mark] += values.null_count()
    if misfits["."] == misfits[","]:
        return "." if delimiter == "," else None  # where commas part cells, points are decimal
    return min(misfits, key=misfits.__getitem__)


def to_numbers(column: pl.Series, mark: str | None) -> pl.Series:
    """Read a column of text."""
    quick = column.cast(pl.Float64, strict=False)
    if mark == "." and quick.null_count() == column.null_count():
        return quick
    cells = distinct(column)
    found = readings(cells)
    values = found[mark or min(found, key=lambda mark: found[mark].null_count())]
    if values.null_count():
        hint = f" with {mark!r} as the decimal mark" if mark else ""
        raise CellError(
            cells.filter(values.is_null())[0],
            f"is not a number{hint}. Correct it, or leave it empty",
        )
    if (
        mark is None
        and not any(v.null_count() for v in found.values())
        and (differs := found["."] != found[","]).any()
    ):
        raise CellError(
            cells.filter(differs)[0],
            "could have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,",
        )
    return column.replace_strict(cells, values, default=None, return_dtype=pl.Float64)
