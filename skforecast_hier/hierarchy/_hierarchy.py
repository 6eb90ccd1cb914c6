"""The hierarchy as an immutable value."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    Backend,
    Coded,
    Keys,
    as_list,
    as_table,
    is_frame,
)
from skforecast_hier._typing import Frame
from skforecast_hier.hierarchy._aggregate import aggregate
from skforecast_hier.hierarchy._levels import (
    Levels,
    build_levels,
    distinct_labels,
    tag_columns,
)
from skforecast_hier.hierarchy._longer_periods import LongerPeriods
from skforecast_hier.hierarchy._matrix import implied_levels, read_matrix, tagged_levels
from skforecast_hier.hierarchy._nodes import Nodes


class Hierarchy(Nodes):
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
    key_columns : dict
        Each node's id and tags, as integer codes.
    backend : str or None
        The frame library of `nodes`.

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

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        levels: Levels,
        *,
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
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
        time_col : str, default="ds"
            If the frame has this column, a series whose tags change takes its latest ones.
        """
        table = as_table(frame, "frame")
        keys, _ = Keys.read(
            table,
            as_list(id_col),
            tag_columns(levels),
            time_col if time_col in table.columns else None,
        )
        return cls.from_keys(keys, levels, table.implementation)

    @classmethod
    def from_keys(cls, keys: Keys, levels: Levels, backend: Backend = None) -> Self:
        """Build the hierarchy of series that are already decoded, such as a history's ``keys``.

        Parameters
        ----------
        keys : Keys
            The series' ids and tags.
        levels : list of lists of str, or dict
            The columns that each aggregate level groups by, where ``[]`` is the total.
        backend : str, optional
            The library of the frames that the hierarchy gives.
        """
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
        return cls(names, levels, level, matrix, backend=backend)

    def aggregate(
        self,
        frame: Frame,
        value_col: str | Sequence[str] | None = None,
        *,
        time_col: str = "ds",
        by: str | Sequence[str] | None = None,
        freq: str | int | None = None,
        period: Any = None,
        label: str = "start",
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
        period : str, int or DataFrame, optional
            Longer periods to sum over, as in :meth:`HierarchicalForecaster.forecast`. The result
            then has ``ds_end``, and ``complete`` is False where the frame covers only a part.
        label : {"start", "end"}, default="start"
            Whether a week's date is its first or its last day.

        Returns
        -------
        DataFrame
            The columns of `nodes`, then `by`, `time_col` and the sums. Without `by`, the level and
            the keys are categorical, so that statsforecast takes the frame as it is.
        """
        longer = LongerPeriods(period, time_col, freq, label)
        return aggregate(self, as_table(frame, "frame"), value_col, by, longer)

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
