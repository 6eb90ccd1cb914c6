"""The nodes of a hierarchy, and the operations on arrays that have a column for each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    Backend,
    Coded,
    Keys,
    as_list,
    as_table,
    as_text,
    factorize,
    listing,
    new_frame,
    positions,
    ratio,
    read_values,
    require_columns,
    zero_filled,
)
from skforecast_hier._typing import Array, Floats, Frame, Ints, Mask
from skforecast_hier.hierarchy._constraints import coherence_constraints


@dataclass(frozen=True, eq=False, repr=False)
class Nodes:
    """The data of a :class:`Hierarchy`, which adds the ways to build one and to sum frames."""

    labels: Array
    levels: Mapping[str, tuple[str, ...]]
    node_level: Ints
    aggregation_matrix: sparse.csr_array
    key_columns: Mapping[str, Coded] = field(default_factory=dict)
    backend: Backend = None

    def __post_init__(self) -> None:
        self.labels.flags.writeable = self.node_level.flags.writeable = False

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
        return new_frame(self.node_columns(np.arange(self.n_nodes)), self.backend)

    @property
    def is_series(self) -> Mask:
        """Which nodes are series, and not aggregates."""
        return np.arange(self.n_nodes) >= self.n_aggregates

    @cached_property
    def sizes(self) -> Ints:
        """The number of series under each node."""
        return np.append(np.diff(self.aggregation_matrix.indptr), np.ones(self.n_series, np.int32))

    @cached_property
    def constraint_matrix(self) -> sparse.csr_array:
        """A sparse C of shape (n_aggregates, n_nodes), with ``C y = 0`` exactly if y adds up."""
        return coherence_constraints(self.aggregation_matrix, self.node_level)

    def sum_up(self, bottom: Floats) -> Floats:
        """Sum an array of shape (n_periods, n_series) to one of shape (n_periods, n_nodes).

        NaN is left out of sums, and a sum of nothing but NaN is NaN.

        Parameters
        ----------
        bottom : ndarray of shape (n_periods, n_series)
            The series' values, in the order of the labels.
        """
        return np.hstack([self.sum_to_aggregates(bottom), bottom], dtype=np.float64)

    def sum_to_aggregates(self, bottom: Floats) -> Floats:
        """Give the aggregates' columns of :meth:`sum_up`.

        Parameters
        ----------
        bottom : ndarray of shape (n_periods, n_series)
            The series' values, in the order of the labels.
        """
        by_series = np.ascontiguousarray(np.transpose(bottom), dtype=np.float64)
        sums = self.aggregation_matrix @ by_series
        if np.isnan(sums).any():
            sums = self.aggregation_matrix @ zero_filled(by_series)
            sums[abs(self.aggregation_matrix) @ ~np.isnan(by_series) == 0] = np.nan
        return np.asarray(sums.T)

    def level_shares(self, volume: Floats) -> Floats:
        """Divide a value per node by the sum of its level, or give 0 where that sum is 0.

        Parameters
        ----------
        volume : ndarray of shape (n_nodes,)
            What each node has sold.
        """
        return ratio(volume, np.bincount(self.node_level, volume)[self.node_level], 0)

    def find_labels(self, labels: str | Iterable[str] | None, parameter: str = "labels") -> Ints:
        """Give the position of each label. An unknown one is an error that names `parameter`.

        Parameters
        ----------
        labels : str or list of str
            The labels to look for.
        parameter : str, default="labels"
            What an error calls the labels.
        """
        names = as_text(np.array(as_list(labels), dtype=object))
        nodes = positions(names, self.labels) if len(names) else np.empty(0, dtype=np.intp)
        if (nodes < 0).any():
            raise ValueError(
                f"{parameter} names {listing(names[nodes < 0])}, which is not a node of the "
                f"hierarchy. Its labels are {listing(self.labels)}."
            )
        return nodes

    def find_rows(self, frame: Frame) -> Ints:
        """Give the node of each row of a frame: by its label, or else by its id columns.

        Parameters
        ----------
        frame : DataFrame
            Rows with a ``unique_id``, or with the id columns.
        """
        table = as_table(frame, "frame")
        id_cols = ["unique_id"] if "unique_id" in table.columns else [*self.levels.values()][-1]
        require_columns(table, id_cols, "It must hold each row's label in the hierarchy.")
        codes, distinct = factorize(table[id_cols[0]])
        labels = Coded(codes, read_values(distinct)).names
        if len(id_cols) > 1 or codes.min() < 0:
            keys, codes = Keys.read(table, id_cols)
            labels = keys.labels
        nodes = positions(labels, self.labels)
        if (nodes < 0).any():
            raise ValueError(
                f"The column {listing(id_cols)} holds {listing(labels[nodes < 0])}, which is not "
                f"a node of the hierarchy. Its labels are {listing(self.labels)}. Drop those "
                "rows, or build the hierarchy from a frame that has their series."
            )
        return nodes[codes]

    def find_level(self, level: str | Sequence[str] | None) -> Ints:
        """Give the nodes of a level, from its name or its columns. None is the total.

        Parameters
        ----------
        level : str, list of str or None
            A level's name or its columns.
        """
        names = list(self.levels)
        wanted = set(as_list(level))
        if isinstance(level, str) and level in names:
            return np.flatnonzero(self.node_level == names.index(level))
        if wanted:
            for number, (name, columns) in enumerate(self.levels.items()):
                if wanted in (set(columns), {name}):
                    return np.flatnonzero(self.node_level == number)
        elif (totals := np.flatnonzero(self.sizes == self.n_series)).size:
            return totals[:1]
        raise ValueError(
            f"The hierarchy has no level {level or 'total'!r}. Add it to levels, or choose one "
            f"of {listing(names, 20)}."
        )

    def series_under(self, node: int) -> Ints:
        """Give the positions, among the series, of those that a node sums.

        Parameters
        ----------
        node : int
            The node's position in `labels`.
        """
        if node >= self.n_aggregates:
            return np.array([node - self.n_aggregates])
        return np.sort(self.aggregation_matrix[[node]].indices)

    def node_columns(self, nodes: Ints) -> dict[str, Any]:
        """Give the coded columns that lead a long output whose rows belong to `nodes`.

        Parameters
        ----------
        nodes : ndarray of int
            The position of each row's node.
        """
        if "level" in self.key_columns:
            raise ValueError("The key column 'level' clashes with the output's own. Rename it.")
        columns = {
            "level": Coded(self.node_level[nodes], np.array(list(self.levels), dtype=object)),
            "unique_id": Coded(nodes, self.labels),
        }
        keys = {name: c.take(nodes) for name, c in self.key_columns.items() if name not in columns}
        return columns | keys

    def subset(self, kept: Mask) -> Self:
        """Keep the nodes where `kept` is true. An aggregate then sums the series that are kept.

        Parameters
        ----------
        kept : ndarray of shape (n_nodes,)
            A flag for each node.
        """
        if kept.all():
            return self
        aggregates, series = np.split(kept, [self.n_aggregates])
        return replace(
            self,
            labels=self.labels[kept],
            node_level=self.node_level[kept],
            aggregation_matrix=self.aggregation_matrix[aggregates][:, series],
            key_columns={name: column.take(kept) for name, column in self.key_columns.items()},
        )
