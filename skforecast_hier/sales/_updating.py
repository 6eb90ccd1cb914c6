"""Writing new and restated rows over the history."""

from typing import Any

import numpy as np

from skforecast_hier._panel import Keys, Rows, positions
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._describing import move_findings
from skforecast_hier.sales._execution import DaskPartitions, name_partitions
from skforecast_hier.sales._mistyped import find_respellings
from skforecast_hier.sales._partition import SalesPartition
from skforecast_hier.sales._sources import LocalRows, WorkerRows, rows_of
from skforecast_hier.sales._strays import real_length, stray_finding

#: With this many rows in each period, a period without any was skipped, and not merely quiet.
_BUSY_ROWS = 5
#: A load may be this many days late without any period counting as skipped.
_LATE_DAYS = 7


def read_update(old: Assortment, X: Frame, y: Any, horizon: int) -> Assortment:
    """Give each partition its new rows, and judge its history again."""
    schema, source = old.schema, rows_of(X, y, old.schema)
    if not isinstance(old.partitions, DaskPartitions):
        source = source.gathered()
    source.require(list(schema.covariates), "It was a covariate in fit.")
    spellings, findings = find_respellings(source.series, old.keys, schema)
    source = source.respelled(spellings)
    series, dates = _locate(source, old)
    dates.check_within(
        0, 2 * old.n_periods, "the span that an update can cover", "Correct the date, or fit again."
    )
    if series is dates:  # or else each worker looks for duplicates among its own rows
        series.check_unique(schema.time_col)
    series.check_some_known(len(old.keys))
    given = np.bincount(dates.period, source.weights, old.n_periods).astype(np.intp)
    if schema.gaps == "zero":
        _refuse_skipped_load(old, given[old.n_periods :], horizon)
    counts = np.maximum(given, np.pad(old.row_counts, (0, len(given) - old.n_periods)))
    n_periods = max(real_length(counts), old.n_periods) if schema.rules.stray_dates else len(counts)
    # A few rows that are most of an update are no strays: one store's load may come by itself.
    if 0 < 2 * (n_strays := int(given[n_periods:].sum())) < given.sum():
        findings.append(stray_finding(dates, n_periods, n_strays))
        source, counts = source.take(np.flatnonzero(dates.period < n_periods)), counts[:n_periods]
        series, _ = _locate(source, old)
    pieces = source.pieces(series, list(old.members), _owners(old, series.keys))
    partitions = old.partitions.advance(
        SalesPartition.updated, lambda key: (pieces.get(key), schema, len(counts))
    )
    findings += move_findings(series.keys)
    return Assortment.survey(
        schema, series.keys.in_order(), old.calendar, counts, partitions, findings
    )


def _locate(source: LocalRows | WorkerRows, old: Assortment) -> tuple[Rows, Rows]:
    """Decode the source's table of series, and that of dates."""
    time_col = old.schema.time_col
    series = Rows.locate(source.series, old.keys, old.calendar, time_col, old.n_periods - 1)
    if isinstance(source, WorkerRows):
        return series, Rows.locate(source.dates, series.keys.only(), old.calendar, time_col)
    return series, series


def _refuse_skipped_load(old: Assortment, counts: Ints, horizon: int) -> None:
    """Refuse new periods' `counts` of rows that start late, unless sales are that rare."""
    calendar, skipped = old.calendar, int(counts.astype(bool).argmax()) if len(counts) else 0
    is_busy = counts.sum() >= _BUSY_ROWS * (len(counts) - skipped)
    if skipped and not skipped * calendar.days < _LATE_DAYS and (skipped > horizon or is_busy):
        raise ValueError(
            f"No series has a row from {calendar.show(old.n_periods)} to "
            f"{calendar.show(old.n_periods + skipped - 1)}, which would be read as no sales at "
            "all. Add those periods' sales first. If there were none or they are lost, add rows "
            "whose sales are 0 or empty."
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
