"""A time column as codes into its distinct stamps."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel._blocks import take_in_threads
from skforecast_hier._panel._columns import (
    Backend,
    Column,
    Table,
    as_text,
    factorize,
    new_column,
    require_columns,
)
from skforecast_hier._panel._reserved import PERIOD
from skforecast_hier._typing import Array, Ints
from skforecast_hier._wording import parameter, row_numbers

STAMP = np.dtype("datetime64[us]")
DAY = 86_400_000_000  # in microseconds, as all stamps are
_OFFSET = r"^\d{4}-\d\d-\d\d.\d\d:\d\d[:.\d]*(?:Z|[+-]\d\d:?\d\d)$"


class PandasZone(NamedTuple):
    """Stands for the dtype of a column whose zone only pandas knows, such as one of dateutil's."""

    time_zone: Any


@dataclass(frozen=True, eq=False)
class Times:
    """Each row's position in the sorted, distinct stamps of a time column.

    Stamps are integers, or ``datetime64[us]``: `wall` as the local clock shows them, and
    `instant` in UTC. The two differ only in a column with a time zone.
    """

    name: str
    codes: Ints
    wall: Array
    instant: Array
    dtype: Any
    backend: Backend

    @classmethod
    def read(cls, table: Table, name: str) -> Self:
        """Decode the column `name`, or the period that a feature transformer left in its place."""
        if name not in table.columns and PERIOD in table.columns:
            name = PERIOD
        require_columns(
            table, [name], "Name the column of dates with " + parameter("time_col") + "."
        )
        return cls.from_column(table[name])

    @classmethod
    def from_column(cls, column: Column) -> Self:
        """Decode dates, timestamps, ISO text or whole numbers."""
        codes, distinct = factorize(column)
        if codes.min() < 0:
            raise ValueError(
                f"The time column {column.name!r} is empty in "
                + row_numbers(codes.argmin())
                + ". Fill in the date, or drop the row."
            )
        dtype: Any = column.dtype
        if dtype == nw.Unknown and getattr(distinct.to_native().dtype, "tz", None):
            dtype = PandasZone(distinct.to_native().dtype.tz)
        if getattr(dtype, "time_zone", None):
            wall, instant = _wall_and_instant(distinct)
        elif distinct.dtype == nw.String and distinct.str.contains(_OFFSET).all():
            wall, instant = _stamps_with_offsets(distinct)
        else:
            wall = instant = _stamps(distinct)
        instant, first, rank = np.unique(instant, return_index=True, return_inverse=True)
        codes = (
            codes if (np.diff(rank) > 0).all() else take_in_threads(rank.astype(np.int32), codes)
        )
        return cls(column.name, codes, wall[first], instant, dtype, column.implementation)

    @property
    def dated(self) -> bool:
        """Whether these are dates, as opposed to integers."""
        return bool(self.wall.dtype == STAMP)


def _wall_and_instant(zoned: Column) -> tuple[Array, Array]:
    if zoned.dtype == nw.Unknown:
        clock = zoned.to_native().dt
        return clock.tz_localize(None).to_numpy(STAMP), clock.tz_convert(None).to_numpy(STAMP)
    utc = zoned.dt.convert_time_zone("UTC")
    return _stamps(zoned.dt.replace_time_zone(None)), _stamps(utc.dt.replace_time_zone(None))


def _stamps_with_offsets(text: Column) -> tuple[Array, Array]:
    """Read text such as ``2024-06-03 00:00:00+02:00``, as a zoned column is written to CSV."""
    stamps = [datetime.fromisoformat(value) for value in text]
    wall = np.array([stamp.replace(tzinfo=None) for stamp in stamps], dtype=STAMP)
    return wall, wall - np.array([stamp.utcoffset() for stamp in stamps], dtype="m8[us]")


def wall_times(instants: Array, dtype: Any, backend: Backend) -> Array:
    """Give what the clock of the zone of `dtype` shows at each instant."""
    return _wall_and_instant(write_stamps(instants, dtype, backend))[0]


def instants_of(wall: Array, dtype: Any, backend: Backend) -> Array:
    """Give the instant at which the zone's clock shows each time.

    Of a time that occurs twice, it is the first. A time that is skipped moves forward with the
    clock.
    """
    around = wall + np.array([[-DAY], [DAY]], "m8[us]")
    before, after = (wall - (wall_times(day, dtype, backend) - day) for day in around)
    is_after = (wall_times(before, dtype, backend) != wall) & (
        wall_times(after, dtype, backend) == wall
    )
    return np.where(is_after, after, before)


def _stamps(distinct: Column) -> Array:
    values = np.asarray(distinct.to_numpy())
    if values.dtype.kind == "f" and distinct.name == PERIOD:
        return np.round(values * 86_400).astype("datetime64[s]").astype(STAMP)
    if values.dtype.kind in "iuf" and (values % 1 == 0).all():
        return values.astype(np.int64)
    if values.dtype.kind == "M":
        return values.astype(STAMP)
    problem = (
        f"The time column {distinct.name!r} must hold dates, ISO dates as text (2024-12-31) or "
        f"whole numbers, but has values such as {str(values[0])!r}. Convert it first, for "
        "example with pandas.to_datetime, or for periods with .dt.to_timestamp()."
    )
    try:
        stamps = as_text(values).astype(STAMP)
    except ValueError as error:
        raise ValueError(problem) from error
    if not ((stamps >= np.datetime64("1000")) & (stamps <= np.datetime64("9999"))).all():
        raise ValueError(problem)
    return stamps


def write_stamps(stamps: Array, dtype: Any, backend: Backend) -> Column:
    """Make a time column of type `dtype`. If that has a zone, the stamps are instants."""
    column = new_column(stamps, backend)
    if zone := getattr(dtype, "time_zone", None):
        column = column.dt.replace_time_zone("UTC")
        if isinstance(dtype, PandasZone):
            is_pandas = column.implementation.is_pandas_like()
            return (
                nw.from_native(column.to_native().dt.tz_convert(zone), series_only=True)
                if is_pandas
                else column
            )
        column = column.dt.convert_time_zone(zone)
        return column if column.dtype == dtype else column.cast(dtype)
    is_date = dtype == nw.Date and not column.implementation.is_pandas_like()
    return column.cast(dtype) if is_date or dtype == nw.Datetime or dtype.is_integer() else column


def show_stamp(stamp: Any) -> str:
    """Spell a stamp for a message: a date alone if it is at midnight."""
    if isinstance(stamp, np.datetime64):
        return str(stamp.astype("datetime64[s]")).removesuffix("T00:00:00")
    return str(stamp)
