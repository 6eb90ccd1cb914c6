"""From the user's X and y to partitions of the series on one calendar."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from skforecast_hier._panel import (
    Keys,
    Rows,
    Table,
    as_list,
    as_table,
    narrowed,
    take_rows,
)
from skforecast_hier._typing import Floats, Frame
from skforecast_hier._wording import parameter
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._describing import move_findings
from skforecast_hier.sales._execution import (
    WHOLE,
    DaskPartitions,
    Partitions,
    is_distributed,
    name_partitions,
    split_rows,
)
from skforecast_hier.sales._findings import Finding
from skforecast_hier.sales._partition import SalesPartition, read_grids, read_partition
from skforecast_hier.sales._schema import Schema
from skforecast_hier.sales._sources import WorkerRows
from skforecast_hier.sales._strays import real_length, stray_finding


def read_sales(X: Frame, y: Any, schema: Schema) -> Assortment:
    """Decode a local or a Dask frame, and apply the rules to it."""
    if is_distributed(X):
        return _read_on_workers(WorkerRows.of(X, y, schema), schema)
    table, rows, target, findings = read_rows(as_table(X), y, schema)
    keys, calendar, counts = rows.keys, rows.calendar, rows.period_counts
    if schema.partition_by:
        partitions = _read_each_partition(table, rows, target, schema)
    else:
        grids = read_grids(table, rows, target, schema)
        del table, rows, target  # they take as much memory as the rules are about to need
        partitions = Partitions({WHOLE: SalesPartition.judged(*grids, schema.rules)}, schema.n_jobs)
    return Assortment.survey(
        schema, keys, calendar, counts, partitions, findings + move_findings(keys)
    )


def _read_each_partition(table: Table, rows: Rows, target: Floats, schema: Schema) -> Partitions:
    names, owner = name_partitions(rows.keys, schema.partition_by)
    pieces = split_rows(names, owner[rows.series])

    def arguments(key: str) -> tuple[Any, ...]:
        source = take_rows(table, pieces[key]), target[pieces[key]]
        return source, schema, rows.calendar, rows.shape[1]

    return Partitions(dict.fromkeys(pieces), schema.n_jobs).advance(_read_in_place_of, arguments)


def _read_in_place_of(_: None, *arguments: Any) -> SalesPartition:
    """Read a partition whose rows are only cut from the table when its turn has come."""
    return read_partition(*arguments)


def unloaded_cells(assortment: Assortment) -> Rows:
    """Gather the cells at the end of the history that are taken to be incomplete."""
    found = assortment.partitions.collect(attrgetter("verdict.unloaded"))
    series, period = np.hstack([[assortment.members[key][own], when] for key, (own, when) in found])
    return Rows(assortment.keys.only(), assortment.calendar, series, period)


def read_rows(table: Table, y: Any, schema: Schema) -> tuple[Table, Rows, Floats, list[Finding]]:
    """Decode a local table and its target, without any stray rows."""
    rows = Rows.read(table, schema.id_cols, schema.time_col, schema.tags, schema.freq)
    target, findings = narrowed(rows.target(y)), []
    if schema.rules.stray_dates and (n_periods := real_length(rows.period_counts)) < rows.shape[1]:
        kept = np.flatnonzero(rows.period < n_periods)
        findings.append(stray_finding(rows, n_periods, len(rows) - len(kept)))
        table, target = table[kept], target[kept]
        rows = Rows.read(table, schema.id_cols, schema.time_col, schema.tags, schema.freq)
    calendar = schema.calendar(rows.calendar)
    return table, replace(rows, calendar=calendar), target, findings


def _read_on_workers(source: WorkerRows, schema: Schema) -> Assortment:
    """Find a Dask frame's series and dates, and gather each partition's rows on a worker."""
    if not schema.partition_by:
        raise ValueError(
            "A Dask DataFrame needs "
            + parameter("partition_by")
            + ", such as ['store'], whose groups each fit in a worker's memory. Or collect "
            "it with .compute()."
        )
    named = [*schema.tags, *schema.value_cols, *as_list(schema.predecessor_col)]
    source.require(named, "It is named in the forecaster's parameters.")
    dates = Rows.read_outline(source.dates, schema.id_cols, schema.time_col, schema.freq)
    counts, findings = np.bincount(dates.period, source.weights).astype(np.intp), []
    if schema.rules.stray_dates and (n_periods := real_length(counts)) < len(counts):
        findings.append(stray_finding(dates, n_periods, int(counts[n_periods:].sum())))
        source, counts = source.take(np.flatnonzero(dates.period < n_periods)), counts[:n_periods]
    keys, _ = Keys.read(source.series, schema.id_cols, schema.tags, schema.time_col)
    calendar = schema.calendar(dates.calendar)
    pieces = source.pieces(Rows.empty(keys, calendar), *name_partitions(keys, schema.partition_by))
    parts = DaskPartitions(pieces).advance(
        read_partition, lambda _: (schema, calendar, len(counts))
    )
    return Assortment.survey(schema, keys, calendar, counts, parts, findings + move_findings(keys))
