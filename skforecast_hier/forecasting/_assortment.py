"""All the series as one hierarchy, and the joining of what their partitions report."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel._columns import positions
from skforecast_hier._panel._sales import is_signed
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.forecasting._closures import recurring_closures
from skforecast_hier.forecasting._part import (
    survey,
)
from skforecast_hier.forecasting._reading import History
from skforecast_hier.forecasting._schema import Schema
from skforecast_hier.hierarchy import Hierarchy


@dataclass(frozen=True, eq=False)
class Assortment:
    """The hierarchy of a history, and where each partition's series lie in it."""

    history: History
    hierarchy: Hierarchy
    index: dict[str, Ints]
    closed: Mask
    signed: bool

    @classmethod
    def of(cls, history: History, schema: Schema) -> Self:
        """Ask each partition for its series, its volumes and its closed periods."""
        keys, volumes, periods = zip(
            *dict(history.partitions.collect(survey)).values(), strict=True
        )
        sizes = np.cumsum([len(labels) for labels in keys])[:-1]
        found = np.split(positions(np.concatenate(keys), history.keys.labels), sizes)
        hierarchy = Hierarchy.from_keys(history.keys, schema.levels, history.calendar.backend)
        index = dict(zip(history.partitions.parts, found, strict=True))
        closed, idle = np.swapaxes(periods, 0, 1)  # a small partition cannot tell the two apart
        shut = closed.any(axis=0) & idle.all(axis=0)
        return cls(history, hierarchy, index, shut, is_signed(np.array(volumes)))

    @cached_property
    def _by_series(self) -> sparse.csc_array:
        return self.hierarchy.aggregation_matrix.tocsc()

    def above(self, key: str) -> tuple[Ints, sparse.csr_array]:
        """The aggregates that a partition's series are under, and the matrix that sums to them."""
        matrix = self._by_series[:, self.index[key]].tocsr()
        nodes = np.flatnonzero(np.diff(matrix.indptr))
        return nodes, matrix[nodes]

    def side_by_side(self, results: Iterable[tuple[str, dict[str, Array]]]) -> dict[str, Array]:
        """Join the partitions' arrays, whose last axis is their series."""
        joined: dict[str, Array] = {}
        for key, arrays in results:
            for name, values in arrays.items():
                if name not in joined:
                    joined[name] = np.zeros(
                        (*values.shape[:-1], self.hierarchy.n_series), values.dtype
                    )
                joined[name][..., self.index[key]] = values
        return joined

    def added_up(self, results: Iterable[tuple[str, dict[str, Floats]]]) -> dict[str, Floats]:
        """Add the partitions' sums, whose last axes are their aggregates and the periods."""
        sums: dict[str, Floats] = {}
        for key, arrays in results:
            nodes, _ = self.above(key)
            for name, values in arrays.items():
                if name not in sums:
                    sums[name] = np.zeros(
                        (*values.shape[:-2], self.hierarchy.n_aggregates, values.shape[-1])
                    )
                sums[name][..., nodes, :] += values
        return sums

    def closed_next(self, n_ahead: int) -> int:
        """How many of the periods just after the last row are foreseen to be closed."""
        return int(
            np.append(
                recurring_closures(self.history.calendar, self.closed, n_ahead), False
            ).argmin()
        )
