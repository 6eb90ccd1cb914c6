"""The hierarchy as an immutable value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel._columns import (
    Backend,
    Coded,
    as_list,
    as_table,
    is_frame,
    listing,
    new_frame,
)
from skforecast_hier._panel._grids import zero_filled
from skforecast_hier._panel._keys import Keys
from skforecast_hier._typing import Array, Floats, Frame, Ints, Mask
from skforecast_hier.hierarchy._aggregate import aggregate
from skforecast_hier.hierarchy._constraints import coherence_constraints
from skforecast_hier.hierarchy._levels import (
    Levels,
    build_levels,
    distinct_labels,
    tag_columns,
)
from skforecast_hier.hierarchy._matrix import implied_levels, read_matrix, tagged_levels


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """The nodes that a set of series rolls up into, through nested or crossed levels.

    Build one with :meth:`from_frame` or :meth:`from_matrix`. It is immutable, so cloning an
    estimator does not copy it.

    Attributes
    ----------
    labels : ndarray of shape (n_nodes,)
        One unique text per node: the aggregates, coarsest level first, and then the series.
    levels : dict
        The columns of each level, by name. The series are the last level.
    node_level : ndarray of shape (n_nodes,)
        Each node's position in `levels`.
    aggregation_matrix : sparse array of shape (n_aggregates, n_series)
        The aggregates' rows of the summing matrix.

    Examples
    --------
    >>> import pandas as pd
    >>> sales = pd.DataFrame(
    ...     {"unique_id": ["a", "b", "c"], "store": ["N", "N", "S"], "ds": 1, "y": [1, 2, 4]}
    ... )
    >>> hierarchy = Hierarchy.from_frame(sales, [[], ["store"]])
    >>> hierarchy.aggregate(sales)
        level unique_id store  ds    y
    0   total     total   NaN   1  7.0
    1   store   store=N     N   1  3.0
    2   store   store=S     S   1  4.0
    3  bottom         a     N   1  1.0
    4  bottom         b     N   1  2.0
    5  bottom         c     S   1  4.0
    """

    labels: Array
    levels: Mapping[str, tuple[str, ...]]
    node_level: Ints
    aggregation_matrix: sparse.csr_array
    _key_columns: Mapping[str, Coded] = field(default_factory=dict)
    _backend: Backend = None

    def __post_init__(self) -> None:
        self.labels.flags.writeable = self.node_level.flags.writeable = False

    @classmethod
    def from_frame(
        cls, frame: Frame, levels: Levels, *, id_col: str | Sequence[str] = "unique_id"
    ) -> Self:
        """Build the hierarchy of the series in a frame, from their tags.

        Parameters
        ----------
        frame : DataFrame
            One or more rows per series.
        levels : list of lists of str, or dict
            The columns that each aggregate level groups by, in any order; ``[]`` is the total.
            A dict names the levels. The series themselves are always a level.
        id_col : str or list of str, default="unique_id"
            The columns that identify a series.
        """
        table = as_table(frame, "frame")
        keys, _ = Keys.read(table, as_list(id_col), tag_columns(levels))
        return cls._from_keys(keys, levels, table.implementation)

    @classmethod
    def _from_keys(cls, keys: Keys, levels: Levels, backend: Backend) -> Self:
        built, bottom = build_levels(keys, levels)
        sizes = [len(level.example) for level in built]
        offsets = np.cumsum([0, *sizes], dtype=np.int32)
        ancestors = np.empty((len(keys), len(built)), dtype=np.int32)
        for number, level in enumerate(built):
            ancestors[:, number] = level.node + offsets[number]
        pointers = np.arange(len(keys) + 1, dtype=np.int32) * len(built)
        matrix = sparse.csc_array(
            (np.ones(ancestors.size), ancestors.ravel(), pointers), (offsets[-1], len(keys))
        )
        key_columns = {}
        for name, column in keys.columns.items():
            codes = [
                column.codes[level.example] if name in level.columns else np.full(size, -1)
                for level, size in zip(built, sizes, strict=True)
            ]
            key_columns[name] = Coded(np.concatenate([*codes, column.codes]), column.values)
        return cls(
            distinct_labels(built, keys.labels),
            {level.name: level.columns for level in built} | {bottom: keys.id_cols},
            np.repeat(np.arange(len(built) + 1), [*sizes, len(keys)]),
            matrix.tocsr(),
            key_columns,
            backend,
        )

    @classmethod
    def from_matrix(
        cls,
        S: Any,
        tags: Mapping[str, Sequence[str]] | None = None,
        *,
        labels: Sequence[str] | None = None,
    ) -> Self:
        """Take a summing matrix as it is, such as hierarchicalforecast's ``S_df`` and ``tags``.

        The aggregates keep their order, and the series follow in the order of the columns.

        Parameters
        ----------
        S : array, sparse matrix or DataFrame of shape (n_nodes, n_series)
            A frame has the labels in its first column or its index. As it names the series in
            its header, it may hold the aggregates' rows alone.
        tags : dict, optional
            The labels of each level, by name. By default, a level is a run of disjoint rows.
        labels : list of str, optional
            The label of each row. By default, its number.
        """
        matrix, names = read_matrix(S, labels)
        if tags is None:
            level, level_names = implied_levels(matrix)
        else:
            level, level_names = tagged_levels(tags, names, matrix.shape[0])
        levels = dict.fromkeys(level_names[:-1], ()) | {level_names[-1]: ("unique_id",)}
        backend = as_table(S).implementation if is_frame(S) else None
        return cls(names, levels, level, matrix, _backend=backend)

    @property
    def n_nodes(self) -> int:
        """The number of nodes, series included."""
        return len(self.labels)

    @property
    def n_series(self) -> int:
        """The number of bottom series."""
        return int(self.aggregation_matrix.shape[1])

    @property
    def n_aggregates(self) -> int:
        """The number of nodes above the series."""
        return self.n_nodes - self.n_series

    @property
    def summing_matrix(self) -> sparse.csr_array:
        """The sparse matrix of shape (n_nodes, n_series) that sums the series to every node."""
        identity = sparse.eye_array(self.n_series, format="csr")
        return sparse.vstack([self.aggregation_matrix, identity], format="csr")

    @property
    def nodes(self) -> Frame:
        """A row per node: its ``level``, its label as ``unique_id``, and its key columns."""
        return new_frame(self._node_columns(np.arange(self.n_nodes)), self._backend)

    def aggregate(
        self,
        frame: Frame,
        value_col: str | Sequence[str] | None = None,
        *,
        time_col: str = "ds",
        by: str | Sequence[str] | None = None,
        freq: str | int | None = None,
    ) -> Frame:
        """Sum a long frame of the series to every node.

        A node has a row for each period from its first one on; an absent row counts as zero.
        Empty values are left out of sums, and a sum of nothing but empty values is empty.

        Parameters
        ----------
        frame : DataFrame
            A row per series and period.
        value_col : str or list of str, optional
            The columns to sum: ``"y"`` by default, or every numeric column if there is no ``y``.
        time_col : str, default="ds"
            The column of dates or integer periods.
        by : str or list of str, optional
            Columns whose groups are summed apart. By default ``"cutoff"``, if it is there.
        freq : str or int, optional
            The length of a period. It is inferred by default.

        Returns
        -------
        DataFrame
            The columns of `nodes`, then `by`, `time_col` and the sums. Without `by`, the level and
            the keys are categorical, so that statsforecast takes the frame as it is.
        """
        return aggregate(self, as_table(frame, "frame"), value_col, time_col, by, freq)

    def sum_up(self, bottom: Floats) -> Floats:
        """Sum an array of shape (n_periods, n_series) to one of shape (n_periods, n_nodes).

        NaN is left out of sums, and a sum of nothing but NaN is NaN.
        """
        bottom = np.asarray(bottom, dtype=np.float64)
        empty = np.isnan(bottom)
        if not empty.any():
            return np.hstack([(self.aggregation_matrix @ bottom.T).T, bottom])
        sums = self.aggregation_matrix @ zero_filled(bottom).T
        sums[abs(self.aggregation_matrix) @ ~empty.T == 0] = np.nan
        return np.hstack([sums.T, bottom])

    def _node_columns(self, nodes: Ints) -> dict[str, Any]:
        """The columns that lead every long output."""
        if "level" in self._key_columns:
            raise ValueError("The key column 'level' clashes with the output's own. Rename it.")
        columns = {
            "level": Coded(self.node_level[nodes], np.array(list(self.levels), dtype=object)),
            "unique_id": Coded(nodes, self.labels),
        }
        keys = {name: c.take(nodes) for name, c in self._key_columns.items() if name not in columns}
        return columns | keys

    def _level_nodes(self, level: str | Sequence[str] | None) -> Ints:
        """The nodes of a level, given by its name or its columns. None is the total."""
        names = list(self.levels)
        wanted = set(as_list(level))
        if isinstance(level, str) and level in names:
            return np.flatnonzero(self.node_level == names.index(level))
        if wanted:
            for number, (name, columns) in enumerate(self.levels.items()):
                if wanted in (set(columns), {name}):
                    return np.flatnonzero(self.node_level == number)
        elif (totals := np.flatnonzero(self._sizes == self.n_series)).size:
            return totals[:1]
        raise ValueError(
            f"The hierarchy has no level {level or 'total'!r}. Add it to levels, or choose one "
            f"of {listing(names, 20)}."
        )

    def _subset(self, nodes: Mask) -> Self:
        """Keep some nodes. An aggregate then sums the series that are kept."""
        if nodes.all():
            return self
        aggregates, series = np.split(nodes, [self.n_aggregates])
        return replace(
            self,
            labels=self.labels[nodes],
            node_level=self.node_level[nodes],
            aggregation_matrix=self.aggregation_matrix[aggregates][:, series],
            _key_columns={name: column.take(nodes) for name, column in self._key_columns.items()},
        )

    @cached_property
    def _sizes(self) -> Ints:
        """The number of series under each node."""
        return np.append(np.diff(self.aggregation_matrix.indptr), np.ones(self.n_series, np.int32))

    @cached_property
    def _constraints(self) -> sparse.csr_array:
        return coherence_constraints(self.aggregation_matrix, self.node_level)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Hierarchy)
            and self.levels == other.levels
            and np.array_equal(self.labels, other.labels)
            and self.n_series == other.n_series
            and (self.aggregation_matrix != other.aggregation_matrix).nnz == 0
        )

    def __hash__(self) -> int:
        return hash((self.n_nodes, self.n_series, *self.levels))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        counts = np.bincount(self.node_level, minlength=len(self.levels))
        sizes = ", ".join(f"{name}: {n:,}" for name, n in zip(self.levels, counts, strict=True))
        return f"Hierarchy({sizes})"
