"""Limits on the sums of nodes over spans of time: overrides, budgets, bounds and fixed rows."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel import Calendar, Spans, Table, group, name_rows
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import row_numbers
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import ConflictError, conflict


class CellLimits(NamedTuple):
    """``lower <= matrix @ cells <= upper``, for the flattened cells of periods by series.

    `shares` is the matrix without its prices. `conflict` makes the error for some of its rows.
    """

    matrix: sparse.csr_array
    shares: sparse.csr_array
    lower: Floats
    upper: Floats
    conflict: Callable[[Ints], ConflictError]


@dataclass(frozen=True, eq=False)
class SpanLimits:
    """A lower and an upper limit on each of some nodes' sums over a span.

    Attributes
    ----------
    row : ndarray
        The row of the user's frame that a limit comes from, or -1.
    is_money : ndarray
        Whether it limits the revenue, and not the units.
    so_far : ndarray
        What was sold in the span before the first period that can still change.
    """

    node: Ints
    spans: Spans
    lower: Floats
    upper: Floats
    row: Ints
    is_money: Mask
    so_far: Floats

    @classmethod
    def of(cls, node: Ints, spans: Spans, lower: Floats, upper: Floats) -> Self:
        """Make limits in units."""
        none = np.zeros(len(node))
        return cls(node, spans, lower, upper, np.full(len(node), -1), none > 0, none)

    @classmethod
    def none(cls, dated: bool) -> Self:
        """Make no limits at all."""
        empty = np.empty(0, dtype=np.int64)
        return cls.of(empty, Spans(empty, empty, dated), 1.0 * empty, 1.0 * empty)

    @classmethod
    def from_grids(cls, spans: Spans, lower: Floats, upper: Floats) -> Self:
        """Take the finite ones among limits of shape (n_spans, n_nodes)."""
        span, node = np.nonzero(np.isfinite(lower) | np.isfinite(upper))
        return cls.of(node, spans.take(span), lower[span, node], upper[span, node])

    @classmethod
    def read(
        cls, table: Table, name: str, hierarchy: Hierarchy, calendar: Calendar | None, time_col: str
    ) -> Self:
        """Read the node and the span of each row of the frame `name`, as yet without limits."""
        spans, free = Spans.read(table, time_col, calendar, name), np.full(len(table), np.inf)
        limits = cls.of(hierarchy.find_rows(table), spans, -free, free)
        return replace(limits, row=np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.node)

    def take(self, rows: Any) -> Self:
        """Select limits."""
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS}
        return replace(self, spans=self.spans.take(rows), **arrays)

    def joined(self, other: Self) -> Self:
        """Append other limits."""
        arrays: Any = {
            name: np.append(getattr(self, name), getattr(other, name)) for name in _ARRAYS
        }
        return replace(self, spans=self.spans.joined(other.spans), **arrays)

    def refuse(self, is_wrong: Mask, name: str, hierarchy: Hierarchy, problem: str) -> None:
        """Raise an error that names the rows which are wrong, if there are any."""
        if is_wrong.any():
            first = self.describe(is_wrong.argmax(), hierarchy)
            raise ValueError(name_rows(self.row[is_wrong], name) + f" ({first}). " + problem)

    def repeated(self) -> Mask:
        """Flag the limits that share their node, span and kind with another."""
        keys = [self.node, self.spans.distinct()[0], self.is_money.astype(np.intp)]
        number, _ = group(keys, len(self))
        return np.asarray(np.bincount(number, minlength=1)[number] > 1)

    def describe(self, number: Any, hierarchy: Hierarchy) -> str:
        """Name a limit's node and span, for a message."""
        kind = "the revenue of " if self.is_money[number] else ""
        return f"{kind}{hierarchy.labels[self.node[number]]} {self.spans.show(number)}"

    def conflict(self, numbers: Ints, hierarchy: Hierarchy, remedy: str) -> ConflictError:
        """Make the error for some limits that cannot hold together."""

        def name(i: int) -> str:
            row = row_numbers(self.row[i]) + ": " if self.row[i] >= 0 else ""
            sold = f", with {self.so_far[i]:g} sold so far," if self.so_far[i] else ""
            return row + self.describe(i, hierarchy) + sold

        numbers = numbers[np.argsort(self.row[numbers] < 0, kind="stable")]  # the rows come first
        lower, upper = self.lower[numbers], self.upper[numbers]
        return ConflictError(conflict(map(name, numbers), lower, upper, remedy))

    def on_cells(
        self, hierarchy: Hierarchy, periods: Spans, remedy: str, prices: Floats | None = None
    ) -> CellLimits:
        """Write the limits as sums of the series' periods, at `prices` where they are in money."""
        in_time = self.spans.shares(periods)
        members = hierarchy.summing_matrix[self.node.repeat(np.diff(in_time.indptr))]
        sizes = np.diff(members.indptr)
        cells = members.indices + in_time.indices.repeat(sizes) * hierarchy.n_series
        pattern = cells, members.indptr[in_time.indptr]
        shape = len(self), len(periods) * hierarchy.n_series
        matrix = shares = sparse.csr_array(
            (members.data * in_time.data.repeat(sizes), *pattern), shape
        )
        if prices is not None:
            factors = np.where(self.is_money.repeat(np.diff(shares.indptr)), prices.flat[cells], 1)
            matrix = sparse.csr_array((shares.data * factors, *pattern), shape)
        lower, upper = self.lower - self.so_far, self.upper - self.so_far
        return CellLimits(
            matrix, shares, lower, upper, lambda rows: self.conflict(rows, hierarchy, remedy)
        )

    def clip(self, values: Floats, spans: Spans) -> Floats:
        """Put an array of spans by nodes within the limits that are on those very spans."""
        if not len(self):
            return values
        values, span = values.copy(), spans.find(self.spans)
        cells = span[span >= 0], self.node[span >= 0]
        np.maximum.at(values, cells, self.lower[span >= 0])
        np.minimum.at(values, cells, self.upper[span >= 0])
        return values


_ARRAYS = [field.name for field in fields(SpanLimits) if field.name != "spans"]
