"""From the user's X and y to partitions of the series on one calendar, at first and in updates."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._extras import require_extra
from skforecast_hier._panel import (
    Keys,
    Rows,
    Table,
    as_list,
    as_table,
    narrowed,
    positions,
    require_columns,
    take_rows,
    to_floats,
)
from skforecast_hier._typing import Floats, Frame, Ints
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
from skforecast_hier.sales._mistyped import respelled
from skforecast_hier.sales._partition import SalesPartition, read_grids, read_partition
from skforecast_hier.sales._schema import Schema
from skforecast_hier.sales._strays import real_length, stray_finding

_TARGET, _COUNT = "_target", "_count"


def read_sales(X: Frame, y: Any, schema: Schema) -> Assortment:
    """Decode a local or a Dask frame, and apply the rules to it."""
    if is_distributed(X):
        return _read_on_workers(X, y, schema)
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


def read_actuals(X: Frame, y: Any, schema: Schema) -> tuple[Frame, Any, Assortment]:
    """Read a local table that is to be scored against, and give it back without its stray rows."""
    table = as_table(X)
    whole = read_sales(X, y, schema)
    if whole.row_counts.sum() < len(table):
        table, _, y, _ = read_rows(table, y, schema)
    return table.to_native(), y, whole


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


def read_update(old: Assortment, table: Table, y: Any, horizon: int) -> Assortment:
    """Write new and restated rows over the partitions' histories."""
    schema = old.schema
    require_columns(table, schema.covariates, "It was a covariate in fit.")
    table, findings = (
        respelled(table, old.keys, schema.time_col) if schema.rules.match_ids else (table, [])
    )
    rows = Rows.locate(table, old.keys, old.calendar, schema.time_col, old.n_periods - 1)
    rows.check_within(
        0, 2 * old.n_periods, "the span that an update can cover", "Correct the date, or fit again."
    )
    rows.check_unique(schema.time_col)
    rows.check_some_known(len(old.keys))
    if schema.gaps == "zero":
        rows.check_no_skipped_load(old.n_periods, horizon)
    target, counts = rows.target(y), np.bincount(rows.period, minlength=old.n_periods)
    counts[: old.n_periods] = np.maximum(counts[: old.n_periods], old.row_counts)
    n_periods = max(real_length(counts), old.n_periods) if schema.rules.stray_dates else len(counts)
    # A few rows that are most of an update are no strays: one store's load may come by itself.
    if 0 < 2 * (n_strays := int(np.sum(rows.period >= n_periods))) < len(rows):
        findings.append(stray_finding(rows, n_periods, n_strays))
        table, target, counts = (
            table[np.flatnonzero(rows.period < n_periods)],
            target[rows.period < n_periods],
            counts[:n_periods],
        )
        rows = Rows.locate(table, old.keys, old.calendar, schema.time_col, old.n_periods - 1)

    pieces = split_rows(list(old.members), _owners(old, rows.keys)[rows.series])
    partitions = old.partitions.advance(
        SalesPartition.updated,
        lambda key: (
            take_rows(table, pieces.get(key)),
            target[pieces.get(key, [])],
            schema,
            len(counts),
        ),
    )
    findings += move_findings(rows.keys)
    return Assortment.survey(
        schema, rows.keys.in_order(), old.calendar, counts, partitions, findings
    )


def _owners(old: Assortment, keys: Keys) -> Ints:
    """Give each series' partition. A known one stays with its models, even if its tags move."""
    names, owner = name_partitions(keys, old.schema.partition_by)
    numbers = positions(np.array(names, dtype=object), np.array(list(old.members), dtype=object))
    new = owner[len(old.keys) :]
    if (numbers[new] < 0).any():
        raise ValueError(
            f"The partition {names[new[numbers[new].argmin()]]!r} is new, so no model was trained "
            "for it. Fit again."
        )
    return np.append(old.places[0], numbers[new])


def _read_on_workers(
    X: Any, y: Any, schema: Schema, findings: Sequence[Finding] = ()
) -> Assortment:
    """Find a Dask frame's series and dates, and gather each partition's rows on a worker."""
    dask, time_col = require_extra("dask", "dask"), schema.time_col
    if not schema.partition_by:
        raise ValueError(
            "A Dask DataFrame needs "
            + parameter("partition_by")
            + ", such as ['store'], whose groups each fit in a worker's memory. Or collect "
            "it with .compute()."
        )
    wanted = [
        *schema.id_cols,
        *schema.tags,
        time_col,
        *schema.value_cols,
        *as_list(schema.predecessor_col),
    ]
    require_columns(nw.from_native(X._meta), wanted, "It is named in the forecaster's parameters.")
    if not dask.is_dask_collection(y):
        raise TypeError("With a Dask DataFrame as X, y must be a column of the same frame.")
    frame = X[wanted].assign(**{_TARGET: y})
    blocks = frame.to_delayed()
    outlines = dask.compute(
        *(dask.delayed(_outline)(b, schema.id_cols + schema.tags, time_col) for b in blocks)
    )
    series, dates = (as_table(_stacked(frames)) for frames in zip(*outlines, strict=True))
    rows = Rows.read_outline(dates, schema.id_cols, time_col, schema.freq)
    counts = np.bincount(rows.period, to_floats(dates[_COUNT])).astype(np.intp)
    if (
        schema.rules.stray_dates
        and not findings
        and (n_periods := real_length(counts)) < len(counts)
    ):
        frame = frame[
            ~frame[time_col].isin(dates[time_col].to_native()[rows.period >= n_periods].tolist())
        ]
        return _read_on_workers(
            frame,
            frame[_TARGET],
            schema,
            [stray_finding(rows, n_periods, int(counts[n_periods:].sum()))],
        )

    keys, _ = Keys.read(series, schema.id_cols, schema.tags, time_col)
    names, owner = name_partitions(keys, schema.partition_by)
    pieces: dict[str, list[Any]] = {}
    for block, (own, _) in zip(blocks, outlines, strict=True):
        labels = Keys.read(as_table(own), schema.id_cols)[0].labels if len(own) else keys.labels[:0]
        for key, chosen in split_rows(names, owner[positions(labels, keys.labels)]).items():
            pieces.setdefault(key, []).append(dask.delayed(_select)(block, schema.id_cols, chosen))
    calendar = schema.calendar(rows.calendar)
    parts = DaskPartitions({key: dask.delayed(_with_target)(pieces[key]) for key in sorted(pieces)})
    parts = parts.advance(read_partition, lambda _: (schema, calendar, len(counts)))
    return Assortment.survey(
        schema, keys, calendar, counts, parts, [*findings, *move_findings(keys)]
    )


def _outline(block: Frame, key_cols: list[str], time_col: str) -> tuple[Frame, Frame]:
    """Give the latest row of each series and its tags, and a row and a count for each date."""
    block = block[[*key_cols, time_col]]
    dates = block.drop_duplicates(time_col)
    counts = block[time_col].value_counts().reindex(dates[time_col]).to_numpy()
    return block.sort_values(time_col).drop_duplicates(key_cols, keep="last"), dates.assign(
        **{_COUNT: counts}
    )


def _select(block: Frame, id_cols: list[str], series: Ints) -> Frame:
    """Take the rows of some series, given by their positions among the block's own."""
    return block[np.isin(Keys.read(as_table(block), id_cols)[1], series)]


def _stacked(frames: Any) -> Frame:
    return require_extra("pandas", "dask").concat([f for f in frames if len(f)], ignore_index=True)


def _with_target(frames: list[Frame]) -> tuple[Frame, Any]:
    frame = _stacked(frames)
    return frame, frame.pop(_TARGET).rename("y")
