"""All the series as one hierarchy, and the joining of what their partitions report."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    Calendar,
    Keys,
    Rows,
    has_sale,
    is_signed,
    positions,
    recurring_closures,
    volumes,
)
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.forecasting._execution import Partitions
from skforecast_hier.forecasting._partition import Partition
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._levels import Levels


@dataclass(frozen=True, eq=False)
class Assortment:
    """The series, their calendar, and the partitions that hold their sales.

    Attributes
    ----------
    members : dict
        The positions of each partition's series among all series.
    closed : ndarray of shape (n_periods,)
        The periods in which the whole chain was shut.
    """

    keys: Keys
    calendar: Calendar
    n_periods: int
    hierarchy: Hierarchy
    partitions: Partitions
    members: dict[str, Ints]
    closed: Mask
    signed: bool

    @classmethod
    def survey(cls, rows: Rows, partitions: Partitions, levels: Levels) -> Self:
        """Ask each partition about its series. `rows` give the keys and the span of all of them."""
        labels, volume, closed, idle = zip(*dict(partitions.collect(_survey)).values(), strict=True)
        found = positions(np.concatenate(labels), rows.keys.labels)
        members = np.split(found, np.cumsum([len(own) for own in labels])[:-1])
        return cls(
            keys=rows.keys,
            calendar=rows.calendar,
            n_periods=rows.shape[1],
            hierarchy=Hierarchy.from_keys(rows.keys, levels, rows.calendar.backend),
            partitions=partitions,
            members=dict(zip(partitions.parts, members, strict=True)),
            # A small partition cannot tell a closed period from one in which it merely sold
            # nothing.
            closed=np.any(closed, axis=0) & np.all(idle, axis=0),
            signed=is_signed(np.array(volume)),
        )

    @cached_property
    def _by_series(self) -> sparse.csc_array:
        return self.hierarchy.aggregation_matrix.tocsc()

    def aggregates_above(self, key: str) -> tuple[Ints, sparse.csr_array]:
        """Give the aggregates above a partition's series, and the matrix that sums to them."""
        matrix = self._by_series[:, self.members[key]].tocsr()
        nodes = np.flatnonzero(np.diff(matrix.indptr))
        return nodes, matrix[nodes]

    def side_by_side(self, results: Iterable[tuple[str, Iterable[Array]]]) -> list[Array]:
        """Join the arrays from each partition, whose last axis is its series."""
        joined: list[Array] = []
        for key, arrays in results:
            joined = joined or [np.zeros((*a.shape[:-1], len(self.keys)), a.dtype) for a in arrays]
            for whole, values in zip(joined, arrays, strict=True):
                whole[..., self.members[key]] = values
        return joined

    def added_up(self, results: Iterable[tuple[str, Iterable[Floats]]]) -> list[Floats]:
        """Add the sums from each partition, whose last axes are its aggregates and the periods."""
        sums: list[Floats] = []
        for key, arrays in results:
            nodes, n_nodes = self.aggregates_above(key)[0], self.hierarchy.n_aggregates
            sums = sums or [np.zeros((*a.shape[:-2], n_nodes, a.shape[-1])) for a in arrays]
            for whole, values in zip(sums, arrays, strict=True):
                whole[..., nodes, :] += values
        return sums

    def n_closed_next(self, most: int) -> int:
        """Count the periods just after the origin that are foreseen to be closed, up to `most`."""
        return int(np.append(recurring_closures(self.calendar, self.closed, most), False).argmin())

    def n_spare_steps(self) -> int:
        """Give the number of steps that the models must forecast beyond the horizon.

        If a table stops before closed days, the horizon counts from the last of them. That may also
        happen after an update, so the longest closure of the last two weeks is allowed for.
        """
        run = np.cumsum(~self.closed[-2 * min(self.calendar.seasons[-2:], default=1) :])
        return max(self.n_closed_next(self.n_periods), int(np.bincount(run).max()) - 1)


def _survey(partition: Partition) -> tuple[Any, ...]:
    """Give the labels, the negative and positive volume, and the closed and the idle periods."""
    panel, closed = partition.panel, partition.closures.closed
    return (
        panel.keys.labels,
        volumes(panel.sales),
        closed,
        closed | ~has_sale(panel.sales).any(axis=0),
    )
