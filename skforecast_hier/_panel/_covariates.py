"""Covariates on the grid, and the rules that fill the cells for which no value is given."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._columns import Coded, Column, is_number, positions, to_floats
from skforecast_hier._panel._grids import blocks, carry_forward, observed_median
from skforecast_hier._panel._rows import Rows
from skforecast_hier._typing import Array, Floats, Ints, Mask

#: A covariate that is zero or empty on this share of the sales marks events, such as promotions.
EVENT_SHARE = 0.05
#: The regular value of a price is its median over this many of the latest periods.
REGULAR_PERIODS = 13
_OFF = frozenset({"none", "no", "n", "off", "false", "0", "regular", "normal"})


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


@dataclass(frozen=True, eq=False)
class Covariate:
    """A value for every cell of the grid.

    Attributes
    ----------
    values : ndarray of shape (n_series, n_periods) or (1, n_periods)
        A single row if it depends on the date alone.
    categories : ndarray or None
        For text, what the codes in `values` stand for.
    rest : float or None
        For events, the value when none is on. None for a quantity that persists, like a price.
    zero_is_empty : bool
        Whether 0 only stands for "no sale, so no value".
    shared : bool
        Whether it depended on the date alone in the history.
    """

    values: Floats
    categories: Array | None = None
    rest: float | None = None
    zero_is_empty: bool = False
    shared: bool = False

    @classmethod
    def read(cls, column: Column, rows: Rows, sold: Mask, dtype: Any = np.float32) -> Self:
        """Learn a column's kind from the rows that `sold`, and fill its grid."""
        categories = read_categories(column)
        given = rows.finite(read_numbers(column, categories), column.name).astype(dtype)
        if _is_attribute(given, rows):
            kind = cls(np.empty((1, 0)), categories)
        else:
            kind = cls._kind(given[sold] if sold.any() else given, categories)
        values = kind._spread(given, rows, shared=len(rows) > rows.shape[1])
        if len(values) > 1 and len(rows) < values.size:
            _copy_from_siblings(values, rows)
        values = kind._filled(values)
        return replace(kind, values=values, shared=len(values) < len(rows.keys))

    @classmethod
    def _kind(cls, given: Floats, categories: Array | None) -> Self:
        none = np.empty((1, 0))
        empty = np.isnan(given)
        if categories is not None:
            usual = np.bincount(np.where(empty, 0, given + 1).astype(np.intp)).argmax()
            if named := [code for code, text in enumerate(categories) if text.casefold() in _OFF]:
                return cls(none, categories, float(named[0]))
            events = empty.mean() >= EVENT_SHARE
            return cls(none, categories, np.nan if events else usual - 1.0)
        zeros = np.mean(given == 0)
        counts = bool((empty | (given == np.round(given)) & (np.abs(given) <= 31)).all())
        is_flag = counts and not (np.abs(given) > 1).any()
        if zeros >= EVENT_SHARE:
            return cls(none, rest=0.0)
        if empty.mean() >= EVENT_SHARE:
            return cls(none, rest=np.nan)
        if is_flag:  # nearly always on, like "open"
            return cls(none, rest=1.0)
        return cls(none, zero_is_empty=zeros == 0 and not counts)

    def _spread(self, given: Floats, rows: Rows, shared: bool) -> Floats:
        """Grid the given values: as one row if `shared` and they do depend on the date alone."""
        if self.zero_is_empty:
            given = np.where(given == 0, np.nan, given)
        if shared:
            by_date = np.full(rows.shape[1], np.nan, dtype=given.dtype)
            by_date[rows.period] = given
            if np.array_equal(by_date[rows.period], given, equal_nan=True):
                return by_date[None]
        return rows.grid(given)

    def _filled(self, values: Floats) -> Floats:
        if self.rest is not None:
            values[np.isnan(values)] = self.rest
            return values
        for block in blocks(*values.shape):
            if np.isnan(values[block]).any():
                values[block] = carry_forward(values[block])
        return values

    def ahead(self, column: Column | None, rows: Rows | None, horizon: int) -> Self:
        """Append `horizon` periods, from rows that count periods from the first of them.

        Where no value is given, events are off and other quantities take their regular value,
        so that no promotion or holiday is carried forward.
        """
        past = self if rows is None else self.extended(len(rows.keys))
        if self.rest is None:
            usual = observed_median(past.values[:, -REGULAR_PERIODS:])
        else:
            usual = np.full(len(past.values), self.rest, dtype=past.values.dtype)
        values = np.repeat(usual[:, None], horizon, axis=1)
        if column is not None and rows is not None and len(rows):
            given = rows.finite(read_numbers(column, self.categories), column.name)
            grid = self._spread(given.astype(values.dtype), rows, self.shared)
            values = np.broadcast_to(values, (len(grid), horizon)).copy()
            np.copyto(values[:, : grid.shape[1]], grid, where=~np.isnan(grid))
        history = np.broadcast_to(past.values, (len(values), past.values.shape[1]))
        return replace(self, values=np.hstack([history, values]))

    def restated(self, column: Column | None, rows: Rows) -> Self:
        """Write further rows of history over the grid, which grows to their shape."""
        given = (
            np.empty(0)
            if column is None
            else rows.finite(read_numbers(column, self.categories), column.name)
        )
        past = self.extended(len(rows.keys)).values
        values = np.full(rows.shape, np.nan, dtype=past.dtype)
        values[:, : past.shape[1]] = past
        values[rows.series, rows.period] = np.where(
            self.zero_is_empty & (given == 0), np.nan, given
        )
        if self.shared:
            by_date = np.fmax.reduce(values)
            values = by_date[None] if ((values == by_date) | np.isnan(values)).all() else values
        return replace(self, values=self._filled(values), shared=self.shared and len(values) == 1)

    def at(self, series: Ints, period: Ints) -> Floats:
        """Look cells up."""
        return self.values[0, period] if len(self.values) == 1 else self.values[series, period]

    def column(self, series: Ints, period: Ints) -> Floats | Coded:
        """Look cells up for a frame, with text as text."""
        values = self.at(series, period)
        if self.categories is None:
            return values
        return Coded(np.nan_to_num(values, nan=-1).astype(np.intp), self.categories)

    def extended(self, n_series: int) -> Self:
        """Add series that have no values."""
        if self.shared or n_series == len(self.values):
            return self
        padding = [(0, n_series - len(self.values)), (0, 0)]
        fill = np.nan if self.rest is None else self.rest
        return replace(self, values=np.pad(self.values, padding, constant_values=fill))

    def take(self, series: Any) -> Self:
        """Select series."""
        return self if len(self.values) == 1 else replace(self, values=self.values[series])


def _is_attribute(given: Floats, rows: Rows) -> bool:
    """Whether a column differs between series, but never within one, like a brand."""
    own = np.full(len(rows.keys), np.nan, dtype=given.dtype)
    own[rows.series] = given
    return len(np.unique(own)) > 1 and np.array_equal(own[rows.series], given, equal_nan=True)


def _copy_from_siblings(values: Floats, rows: Rows) -> None:
    """Fill absent rows in place, if a tag's series share values, like an item's promotions."""
    if not (absent := np.maximum.accumulate(rows.present, axis=1) & ~rows.present).any():
        return
    given = values.reshape(-1)[rows.cells]
    for groups in sorted(rows.keys.groupings()[1:], key=np.max):
        shared = np.full((groups.max() + 1, values.shape[1]), np.nan, dtype=values.dtype)
        cells = groups[rows.series], rows.period
        shared[cells] = given
        repeated = len(given) > 1.2 * np.count_nonzero(~np.isnan(shared))
        if repeated and np.array_equal(shared[cells], given, equal_nan=True):
            np.copyto(values, shared[groups], where=absent)
            return
