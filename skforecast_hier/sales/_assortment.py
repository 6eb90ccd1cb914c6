"""All the series as one hierarchy, and the joining of what their partitions report."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    Calendar,
    Keys,
    Panel,
    counts_are_signed,
    group_sums,
    has_sale,
    positions,
    zero_filled,
)
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales._closures import foreseen
from skforecast_hier.sales._describing import sign_findings
from skforecast_hier.sales._execution import Partitions
from skforecast_hier.sales._findings import Finding, condensed
from skforecast_hier.sales._partition import SalesPartition
from skforecast_hier.sales._schema import Schema
from skforecast_hier.sales._totals import COMPARED_PERIODS, find_totals


class _Survey(NamedTuple):
    """What one partition reports of its series."""

    labels: Array
    has_sold: Mask
    recent: Floats  # the latest sales
    closed: Mask
    idle: Mask  # the periods that were closed, or had no sale
    sign_counts: Floats
    volume: float
    predecessors: dict[str, str]
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Assortment:
    """The series, their calendar, and the partitions that hold their sales.

    Attributes
    ----------
    row_counts : ndarray of shape (n_periods,)
        The number of rows that each period had.
    members : dict
        The positions of each partition's series among all series.
    closed : ndarray of shape (n_periods,)
        The periods in which the whole chain was shut.
    volume : float
        The usual sales of all series in a period.
    """

    schema: Schema
    keys: Keys
    calendar: Calendar
    row_counts: Ints
    hierarchy: Hierarchy
    partitions: Partitions
    members: dict[str, Ints]
    has_sold: Mask
    closed: Mask
    signed: bool
    volume: float
    predecessors: dict[str, str]
    findings: list[Finding]

    @classmethod
    def survey(
        cls,
        schema: Schema,
        keys: Keys,
        calendar: Calendar,
        row_counts: Ints,
        partitions: Partitions,
        findings: list[Finding],
    ) -> Self:
        """Ask each partition about its series, and add to the `findings` about the table itself."""
        surveys = list(dict(partitions.collect(_survey, lambda _: (schema,))).values())
        found = positions(np.concatenate([own.labels for own in surveys]), keys.labels)
        members, order = (
            np.split(found, np.cumsum([len(own.labels) for own in surveys])[:-1]),
            np.argsort(found),
        )
        hierarchy = Hierarchy.from_keys(keys, schema.levels, calendar.backend)
        counts = np.sum([own.sign_counts for own in surveys], axis=0)
        signed = (
            counts_are_signed(counts)
            if schema.rules.signed == "auto"
            else bool(schema.rules.signed)
        )
        findings = (
            findings + [f for own in surveys for f in own.findings] + sign_findings(counts, signed)
        )
        if schema.holidays is not None:
            findings += schema.holidays.findings(keys, calendar, len(row_counts))
        if schema.rules.totals:
            findings += find_totals(
                np.vstack([own.recent for own in surveys])[order], keys, hierarchy
            )
        return cls(
            schema=schema,
            keys=keys,
            calendar=calendar,
            row_counts=row_counts,
            hierarchy=hierarchy,
            partitions=partitions,
            members=dict(zip(partitions.parts, members, strict=True)),
            has_sold=np.concatenate([own.has_sold for own in surveys])[order],
            # A small partition cannot tell a closed period from one in which it merely sold
            # nothing.
            closed=np.any([own.closed for own in surveys], axis=0)
            & np.all([own.idle for own in surveys], axis=0),
            signed=signed,
            volume=sum(own.volume for own in surveys),
            predecessors={k: v for own in surveys for k, v in own.predecessors.items()},
            findings=condensed(findings),
        )

    @property
    def n_periods(self) -> int:
        """The number of periods up to the origin."""
        return len(self.row_counts)

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """The number of each series' partition, and its position in that one."""
        number, position = np.empty((2, len(self.keys)), dtype=np.intp)
        for i, series in enumerate(self.members.values()):
            number[series], position[series] = i, np.arange(len(series))
        return number, position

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
            if np.array_equal(self.members[key], np.arange(len(self.keys))):
                return list(arrays)  # the only partition's need no copy
            joined = joined or [np.zeros((*a.shape[:-1], len(self.keys)), a.dtype) for a in arrays]
            for number, values in enumerate(arrays):
                whole = joined[number].astype(np.result_type(joined[number], values), copy=False)
                whole[..., self.members[key]], joined[number] = values, whole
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

    def history(self, n_latest: int | None = None) -> Panel:
        """Gather the sales of all series as they were read, or those of the latest periods."""
        start = 0 if n_latest is None else max(self.n_periods - n_latest, 0)
        sales = np.empty((len(self.keys), self.n_periods - start))
        for key, values in self.partitions.collect(_sales_since, lambda _: (start,)):
            sales[self.members[key]] = values
        return Panel(self.keys, self.calendar.shifted(start), sales, {})

    def set_aside(self, n_latest: int) -> Mask:
        """Flag those cells of the latest periods whose sales were read, but count as unobserved."""
        flags = np.empty((len(self.keys), min(n_latest, self.n_periods)), dtype=bool)
        for key, own in self.partitions.collect(_set_aside, lambda _: (n_latest,)):
            flags[self.members[key]] = own
        return flags

    def aggregate_history(self) -> Floats:
        """Sum those sales to each aggregate, with NaN where none of its series was observed."""
        found = self.partitions.collect(_summed, lambda key: (self.aggregates_above(key)[1],))
        ((sold, n_observed),) = self.added_up(found)
        return np.where(n_observed > 0, sold, np.nan)

    def findings_since(self, older: "Assortment") -> list[Finding]:
        """Give the findings that an update has brought."""
        known = {finding[:3] for finding in older.findings}
        return [finding for finding in self.findings if finding[:3] not in known]

    def n_closed_next(self, most: int) -> int:
        """Count the periods just after the origin that are foreseen to be closed, up to `most`."""
        return int(np.append(foreseen(self.calendar, self.closed, most), False).argmin())

    def n_spare_steps(self) -> int:
        """Give the number of steps that the models must forecast beyond the horizon.

        If a table stops before closed days, the horizon counts from the last of them. That may also
        happen after an update, so the longest closure of the last two weeks is allowed for.
        """
        run = np.cumsum(~self.closed[-2 * min(self.calendar.seasons[-2:], default=1) :])
        return max(self.n_closed_next(self.n_periods), int(np.bincount(run).max()) - 1)


def _sales_since(partition: SalesPartition, start: int) -> Floats:
    return partition.panel.sales[:, start:]


def _set_aside(partition: SalesPartition, n_latest: int) -> Mask:
    return partition.set_aside()[:, -n_latest:]


def _summed(partition: SalesPartition, matrix: sparse.csr_array) -> list[Floats]:
    sales = partition.panel.sales

    def terms(series: slice) -> Floats:
        return np.stack([zero_filled(sales[series]), ~np.isnan(sales[series])], axis=1)

    return [group_sums(matrix, terms, sales.shape[1]).swapaxes(0, 1)]


def _survey(partition: SalesPartition, schema: Schema) -> _Survey:
    panel, verdict = partition.panel, partition.verdict
    sold, closed = has_sale(panel.sales), verdict.closures.closed[0]
    has_sold = np.asarray(sold.any(axis=1))
    has_sold[partition.declared.pairs(panel.keys)[0]] = True  # a successor has inherited sales
    return _Survey(
        labels=panel.keys.labels,
        has_sold=has_sold,
        recent=zero_filled(panel.sales[:, -COMPARED_PERIODS:]).astype(np.float32),
        closed=closed,
        idle=closed | ~sold.any(axis=0),
        sign_counts=verdict.sign_counts,
        volume=verdict.volume,
        predecessors=partition.declared.predecessors,
        findings=partition.findings(schema),
    )
