"""Covariates on the grid, and the rules that fill the cells for which no value is given."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._columns import Coded, Column, is_number, positions, to_floats
from skforecast_hier._panel._grids import blocks, carry_forward, observed_median
from skforecast_hier._panel._rows import Rows
from skforecast_hier._typing import Array, Floats, Mask

#: A covariate that is zero or empty on this share of the sales marks events, such as promotions.
EVENT_SHARE = 0.05
#: The regular value of a price is its median over this many of the latest periods.
REGULAR_PERIODS = 13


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
    """

    values: Floats
    categories: Array | None = None
    rest: float | None = None
    zero_is_empty: bool = False

    @classmethod
    def read(cls, column: Column, rows: Rows, sold: Mask, dtype: Any = np.float32) -> Self:
        """Learn a column's kind from the rows that `sold`, and fill its grid."""
        categories = read_categories(column)
        given = rows.finite(read_numbers(column, categories), column.name).astype(dtype)
        kind = cls._kind(given[sold] if sold.any() else given, categories)
        return replace(kind, values=kind._filled(given, rows))

    @classmethod
    def _kind(cls, given: Floats, categories: Array | None) -> Self:
        none = np.empty((1, 0))
        empty = np.isnan(given)
        if categories is not None:
            usual = np.bincount(np.where(empty, 0, given + 1).astype(np.intp)).argmax()
            events = empty.mean() >= EVENT_SHARE
            return cls(none, categories, np.nan if events else usual - 1.0)
        zeros = np.mean(given == 0)
        counts = bool((empty | (given == np.round(given)) & (np.abs(given) <= 31)).all())
        is_flag = counts and not (np.abs(given) > 1).any()
        if zeros >= EVENT_SHARE or (is_flag and zeros > 0):
            return cls(none, rest=0.0)
        if empty.mean() >= EVENT_SHARE:
            return cls(none, rest=np.nan)
        return cls(none, zero_is_empty=zeros == 0 and not counts)

    @property
    def shared(self) -> bool:
        """Whether every series has the same values."""
        return len(self.values) == 1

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

    def _filled(self, given: Floats, rows: Rows) -> Floats:
        values = self._spread(given, rows, shared=len(rows) > rows.shape[1])
        if self.rest is not None:
            values[np.isnan(values)] = self.rest
            return values
        for block in blocks(*values.shape):
            if np.isnan(values[block]).any():
                values[block] = carry_forward(values[block])
        return values

    def ahead(self, column: Column | None, rows: Rows | None, horizon: int) -> Floats:
        """Grid the next `horizon` periods, from rows that count periods from the first of them.

        Where no value is given, events are off and other quantities take their regular value,
        so that no promotion or holiday is carried forward.
        """
        if self.rest is None:
            usual = observed_median(self.values[:, -REGULAR_PERIODS:])
        else:
            usual = np.full(len(self.values), self.rest, dtype=self.values.dtype)
        values = np.repeat(usual[:, None], horizon, axis=1)
        if column is None or rows is None:
            return values
        given = rows.finite(read_numbers(column, self.categories), column.name)
        grid = self._spread(given.astype(values.dtype), rows, self.shared)
        values = take_series(values, len(grid), self.rest, self.shared)
        np.copyto(values[:, : grid.shape[1]], grid, where=~np.isnan(grid))
        return values

    def take(self, series: Any) -> Self:
        """Select series."""
        return self if self.shared else replace(self, values=self.values[series])

    def followed_by(self, values: Floats) -> Self:
        """Append periods."""
        n_series = max(len(values), len(self.values))
        parts = [np.broadcast_to(v, (n_series, v.shape[1])) for v in (self.values, values)]
        return replace(self, values=np.hstack(parts))


def take_series(values: Floats, n_series: int, rest: float | None, shared: bool) -> Floats:
    """Give a grid `n_series` rows: copies of a shared row, or empty rows for new series."""
    if shared:
        return np.repeat(values, n_series, axis=0)
    fill = np.nan if rest is None else rest
    return np.pad(values, [(0, n_series - len(values)), (0, 0)], constant_values=fill)
