"""Frame columns to NumPy arrays, and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import islice, repeat
from typing import Any, Self, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from skforecast_hier._panel._blocks import take_in_threads
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Array, Floats, Frame, Ints

Table: TypeAlias = nw.DataFrame[Any]
Column: TypeAlias = nw.Series[Any]
#: The library whose frames go out.
Backend: TypeAlias = Any
#: A message quotes no more characters of a value than this.
_LONGEST_SHOWN = 200


def is_frame(data: object) -> bool:
    """Whether `data` is an eager frame of any library."""
    if is_pandas_dataframe(data):  # wrapping it would look at the name of every column
        return True
    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame)  # type: ignore[call-overload]


def column_names(data: Any) -> Array | None:
    """The names of a frame's columns if they are all text, as scikit-learn requires."""
    if is_frame(data) and all(isinstance(name, str) for name in data.columns):
        return np.asarray(data.columns, dtype=object)
    return None


def as_table(frame: Frame, name: str = "X") -> Table:
    """Wrap a pandas or polars frame that has rows."""
    table = nw.from_native(frame, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise TypeError(
            f"{name} must be a pandas or polars DataFrame with a row per series and period, "
            f"not {type(frame).__name__}. Collect a lazy frame first."
        )
    if table.implementation.is_pyarrow():
        raise TypeError(
            f"{name} is a pyarrow Table. Convert it with .to_pandas() or polars.from_arrow()."
        )
    if len(table) == 0:
        raise ValueError(f"{name} has no rows.")
    return table


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """Read a parameter that takes no column name, one, or several."""
    return [names] if isinstance(names, str) else list(names if names is not None else [])


def listing(values: Iterable[Any], most: int = 5) -> str:
    """Quote the first few values, for an error message."""
    texts = map(str, islice(values, most + 1))
    shown = [repr(text[:_LONGEST_SHOWN] + "..." * (len(text) > _LONGEST_SHOWN)) for text in texts]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def require_columns(table: Table, names: Iterable[str], remedy: str) -> None:
    """Raise an error that names the absent columns and the way out."""
    if absent := [name for name in names if name not in table.columns]:
        raise ValueError(
            f"The column {listing(absent)} is missing; the frame has "
            f"{listing(table.columns, 12)}. " + remedy
        )


def is_number(column: Column) -> bool:
    """Whether the column holds numbers or flags, as opposed to text or dates."""
    return bool(column.dtype.is_numeric() or column.dtype == nw.Boolean)


def to_floats(column: Column) -> Floats:
    """Read a column as float64, with NaN for its empty values."""
    if is_number(column):
        return np.asarray(column.cast(nw.Float64).to_numpy(), dtype=np.float64)
    coded = Coded.read(column)
    try:
        return np.append(coded.names.astype(np.float64), np.nan)[coded.codes]
    except ValueError as error:
        raise ValueError(
            f"The column {column.name!r} must hold numbers: convert it first ({error})."
        ) from error


def to_compact_floats(column: Column) -> Floats:
    """Read a column as `to_floats` does, but in single precision if its type fits in that."""
    if column.dtype in (nw.Float32, nw.Boolean, nw.Int8, nw.UInt8, nw.Int16, nw.UInt16):
        return np.asarray(column.cast(nw.Float32).to_numpy(), dtype=np.float32)
    return to_floats(column)


def factorize(column: Column) -> tuple[Ints, Column]:
    """Number a column's distinct values in any order, with -1 for the empty ones."""
    # Tables mostly come sorted, and comparing text with its neighbour is cheaper than hashing it.
    if column.dtype == nw.String and len(column) > 5000 and len(_run_starts(column[:500])) < 125:
        starts = _run_starts(column)
        codes, distinct = _factorize(gather(column, starts))
        return np.repeat(codes, np.diff(starts, append=len(column))), distinct
    return _factorize(column)


def _run_starts(column: Column) -> Ints:
    same = nw.maybe_reset_index(column[1:]) == nw.maybe_reset_index(column[:-1])
    return np.flatnonzero(np.append(True, ~same.fill_null(False).to_numpy().astype(bool)))


def _factorize(column: Column) -> tuple[Ints, Column]:
    if column.dtype in (nw.Categorical, nw.Enum):
        return _factorize_categories(column)
    if column.implementation.is_pandas_like():  # narwhals would go through a much slower merge
        codes, distinct = column.to_native().factorize()
        return codes, nw.from_native(distinct.to_series(name=column.name), series_only=True)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    distinct = column.drop_nulls().unique()
    if not len(distinct):
        return np.full(len(column), -1), distinct.cast(nw.String)
    plain, known = (c.cast(nw.Int64) if c.dtype == nw.Datetime else c for c in (column, distinct))
    codes = plain.replace_strict(known.to_list(), range(len(known)), return_dtype=nw.Int32)
    return codes.fill_null(-1).to_numpy(), distinct


def _factorize_categories(column: Column) -> tuple[Ints, Column]:
    """Renumber a categorical column's own codes, without the categories that no row has."""
    native, is_pandas = column.to_native(), column.implementation.is_pandas_like()
    own = native.cat.codes if is_pandas else native.to_physical().cast(int).fill_null(-1)
    codes = own.to_numpy()
    run_starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1])[: len(codes)])
    example = np.full(int(codes.max(initial=0)) + 2, -1)  # the last place is the empty value's
    example[codes[run_starts]] = run_starts
    used = np.flatnonzero(example[:-1] >= 0)
    if len(used) < len(example) - 1:
        number = np.full(len(example), -1, dtype=np.int32)
        number[used] = np.arange(len(used))
        codes = number[codes]
    distinct = gather(column, example[used]).alias(column.name)
    return codes, distinct if is_pandas else distinct.cast(nw.String)


def as_text(values: Array) -> Array:
    """Spell values as text, so that 1, 1.0 and "1" are the same key."""
    if values.dtype.kind == "f" and (values % 1 == 0).all():
        values = values.astype(np.int64)
    return np.fromiter(map(str, values.tolist()), dtype=object, count=len(values))


def read_values(column: Column) -> Array:
    """Read a column without empty values: numbers and dates as they are, the rest as text."""
    values = np.asarray(column.to_numpy())
    if column.dtype == nw.String and not _holds_objects(column):
        return values.astype(object, copy=False)
    return as_text(values) if values.dtype.kind in "OUST" else values


def _holds_objects(column: Column) -> bool:
    """Whether this is a pandas column of Python objects, which narwhals only samples for text."""
    return str(column.to_native().dtype) == "object"


def positions(values: Array, known: Array) -> Ints:
    """Find each of `values` in `known`, with -1 for those that are not there."""
    found = np.arange(len(known) - len(values), len(known)).clip(-1)
    tail = slice(max(len(values) - len(known), 0), None)
    found[tail][values[tail] != known[found[tail]]] = -1
    # Most come in the order of `known` and need no hashing; the rest are most likely elsewhere.
    unmatched = np.ones(len(known), dtype=bool)
    unmatched[found[found >= 0]] = False
    for places in (np.flatnonzero(unmatched), np.flatnonzero(~unmatched)):
        if (sought := found < 0).any():
            index = dict(zip(known[places].tolist(), places.tolist(), strict=True))
            found[sought] = list(map(index.get, values[sought].tolist(), repeat(-1)))
    return found


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as positions in its sorted distinct values, with -1 where it is empty."""

    codes: Ints
    values: Array

    @classmethod
    def read(cls, column: Column) -> Self:
        """Encode a column, the same way whatever its row order, dtype or library."""
        codes, distinct = factorize(column)
        values = read_values(distinct)
        order = np.argsort(values, kind="stable")
        if values.dtype == object:
            order = order[values[order] != ""]
        values = values[order]
        is_new = np.append(True, values[1:] != values[:-1])[: len(values)]  # 1 and "1" are one
        rank = np.full(len(distinct) + 1, -1, dtype=np.int32)
        rank[order] = np.cumsum(is_new) - 1
        return cls(take_in_threads(rank, codes), values[is_new])

    @cached_property
    def names(self) -> Array:
        """The distinct values, as text."""
        return self.values if self.values.dtype == object else as_text(self.values)

    def text(self) -> Array:
        """Each row's value as text, or "" where it is empty."""
        return np.append(self.names, "")[self.codes]

    def take(self, rows: Any) -> Self:
        """Select rows."""
        return type(self)(self.codes[rows], self.values)

    def spread(self, rows: Ints) -> Self:
        """Select rows by their positions, of which there may be as many as a long table has."""
        return type(self)(take_in_threads(self.codes, rows), self.values)

    def extended(self, other: "Coded") -> Self:
        """Recode `other` with this column's codes; values that are new get further ones."""
        found = positions(other.names, self.names)
        new = found < 0
        found[new] = len(self.values) + np.arange(new.sum())
        if not new.any():
            values = self.values
        elif self.values.dtype.kind == other.values.dtype.kind:
            values = np.concatenate([self.values, other.values[new]])
        else:
            values = np.concatenate([self.names, other.names[new]])
        return type(self)(take_in_threads(np.append(found, -1), other.codes), values)

    @classmethod
    def end_to_end(cls, pieces: Sequence["Coded"]) -> "Coded":
        """Join the pieces of a column, each of which has codes of its own."""
        whole, codes = max(pieces, key=lambda piece: len(piece.values)), []
        for piece in pieces:
            whole = whole.extended(piece)
            codes.append(whole.codes)
        return cls(np.concatenate(codes), whole.values)

    def write(self, backend: Backend) -> Column:
        """Decode to a column of the library `backend`."""
        return gather(new_column(self.values, backend), self.codes)

    def categorical(self, backend: Backend) -> Column:
        """Decode to a categorical column, unless these are numbers, which polars keeps as such."""
        values = new_column(self.values, backend)
        if values.dtype == nw.String or values.implementation.is_pandas_like():
            values = values.cast(nw.Categorical)
        return gather(values, self.codes)


def new_column(values: Array, backend: Backend) -> Column:
    """Make a column of the library `backend`."""
    items = values.tolist() if values.dtype == object else values
    return nw.new_series("", items, backend=backend or default_backend())


def default_backend() -> Backend:
    """The library to use when no frame came in."""
    return "pandas" if find_spec("pandas") else "polars"


def gather(column: Column, rows: Ints) -> Column:
    """Take `rows` of a column, with an empty value for each -1."""
    if len(column) == 0:
        return new_column(np.full(len(rows), np.nan), column.implementation)
    has_empty = bool(rows.min(initial=0) < 0)
    if column.implementation.is_pandas_like():  # narwhals would gather the index too
        if has_empty and (column.dtype.is_integer() or column.dtype == nw.Boolean):
            column = nw.maybe_convert_dtypes(column)  # NumPy's integers cannot be empty
        native = column.to_native()
        taken = type(native)(native.array.take(rows, allow_fill=has_empty), copy=False)
        return nw.from_native(taken, series_only=True)
    if not has_empty:
        return column[rows]
    return column[np.append(np.arange(len(column)), 0)].shift(1)[rows + 1]


def new_frame(columns: Mapping[str, Any], backend: Backend = None, keep_nan: bool = False) -> Frame:
    """Assemble arrays, coded columns and columns into a frame of the library `backend`.

    An array's NaN becomes the library's empty value, which in polars is null. Features are about to
    be arrays again, so they `keep_nan`.
    """
    library = nw.Implementation.from_backend(backend := backend or default_backend())
    keep_nan |= library.is_pandas_like()

    def native(values: Any) -> Any:
        if isinstance(values, Coded):
            values = values.write(backend)
        elif not isinstance(values, nw.Series):
            values = new_column(np.asarray(values), backend)
            if values.dtype.is_float() and not keep_nan:
                values = values.fill_nan(None)
        return nw.maybe_reset_index(values).to_native()

    has_text = any(isinstance(v, Coded) and len(v.codes) > 50_000 for v in columns.values())
    natives = in_threads(native, columns.values(), parallel=has_text)
    named = dict(zip(columns, natives, strict=True))
    if library.is_pandas():  # narwhals would copy
        return library.to_native_namespace().DataFrame(named, copy=False)
    return nw.from_dict(named, backend=backend).to_native()


def matrix_frame(values: Floats, names: Sequence[str], backend: Backend) -> Frame:
    """Name the columns of a matrix."""
    return nw.from_numpy(
        values, schema=list(names), backend=backend or default_backend()
    ).to_native()


def with_index_of(frame: Frame, source: Frame) -> Frame:
    """Give `frame` the pandas index of `source`, if it has one."""
    index = nw.maybe_get_index(nw.from_native(source))
    if index is not None:
        frame.index = index
    return frame


def take_rows(table: Table, rows: Ints | None) -> Frame:
    """Take distinct rows of a table, in its order, as a frame. None stands for no rows."""
    if rows is None:
        return None
    return (table if len(rows) == len(table) else table[rows]).to_native()


def select_rows(values: Any, rows: Ints) -> Any:
    """Take rows by position from a frame, a column, an array, a sparse matrix or a list."""
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    return (values if hasattr(values, "shape") else np.asarray(values))[rows]


def read_numbers(column: Column, categories: Array | None) -> Floats:
    """Read a column as numbers: text as its position in `categories`, and NaN if not there."""
    if categories is None:
        return to_floats(column)
    coded = Coded.read(column)
    found = np.append(positions(coded.names, categories), -1)
    return np.where(found < 0, np.nan, found)[coded.codes]


def read_categories(column: Column) -> Array | None:
    """The sorted distinct values of a column of text, or None for a column of numbers."""
    if is_number(column):
        return None
    return Coded.read(column).names
