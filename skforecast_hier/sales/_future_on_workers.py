"""An ``X_future`` that is a Dask frame, whose rows go straight to the workers that need them."""

from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._extras import require_extra
from skforecast_hier._panel import Calendar, Keys, Rows, Table, as_table
from skforecast_hier._typing import Frame
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._execution import DaskPartitions
from skforecast_hier.sales._future import (
    COVARIATE_NEEDED,
    Future,
    availability_and_prices,
    find_successions,
    launch_findings,
    launches_by_partition,
    locate_series,
    read_future,
    uncovered_findings,
)
from skforecast_hier.sales._group_rows import is_group_row
from skforecast_hier.sales._mistyped import find_respellings
from skforecast_hier.sales._partition import FutureRows
from skforecast_hier.sales._schema import Schema
from skforecast_hier.sales._sources import WorkerRows, stacked


def read_future_on_workers(assortment: Assortment, X: Any, horizon: int, n_steps: int) -> Future:
    """Do as :func:`read_future`, but fetch only the rows of the series that have not sold yet.

    Rows for groups and new successors speak of several series at once, so a table with any of those
    is fetched whole.
    """
    schema, known, source = assortment.schema, assortment.keys, WorkerRows(X, assortment.schema)
    source.require(list(schema.covariates), COVARIATE_NEEDED)
    is_spread = isinstance(assortment.partitions, DaskPartitions) and {*schema.id_cols} <= {
        *X.columns
    }
    if not is_spread or is_group_row(source.series, assortment).any():
        return read_future(assortment, X.compute(), horizon, n_steps)
    spellings, findings = find_respellings(source.series, known, schema)
    source, calendar = (
        source.respelled(spellings),
        assortment.calendar.shifted(assortment.n_periods),
    )
    series = locate_series(source.series, assortment, calendar)
    successions = find_successions(source.series, series, assortment)
    if len(successions.start):
        return read_future(assortment, X.compute(), horizon, n_steps)
    dates = Rows.locate(source.dates, series.keys.only(), calendar, schema.time_col)
    dates.check_horizon(0, n_steps, start=0)
    series.check_some_known(len(known))
    findings += uncovered_findings(assortment, dates, horizon, source.weights)
    findings += launch_findings(series, len(known), successions)
    rows, table = _unsold_rows(source, series, assortment)
    available, prices = availability_and_prices(table, rows, schema)
    return Future(
        rows=replace(rows, n_periods=dates.shape[1]),
        asked=(np.empty(0, dtype=np.intp),) * 3,
        available=available,
        prices=prices,
        successions=successions,
        parts=_by_partition(source, series, assortment),
        findings=findings,
        launches=launches_by_partition(assortment, rows, table),
    )


def _unsold_rows(source: WorkerRows, series: Rows, assortment: Assortment) -> tuple[Rows, Table]:
    """Fetch the rows that launches are forecast from."""
    keys, schema = series.keys, assortment.schema
    has_sold = np.pad(assortment.has_sold, (0, len(keys) - len(assortment.keys)))
    if not (tasks := source.select(keys.labels, ["unsold", "sold"], has_sold * 1).get("unsold")):
        return Rows.empty(keys, series.calendar), nw.from_native(source.frame._meta)
    table = as_table(stacked(require_extra("dask", "dask").compute(*tasks)))
    rows = replace(Rows.locate(table, keys.only(), series.calendar, schema.time_col), keys=keys)
    rows.check_unique(schema.time_col)
    return rows, table


def _by_partition(source: WorkerRows, series: Rows, assortment: Assortment) -> dict[str, Any]:
    """Give the task that makes each partition's `FutureRows`."""
    names, known = list(assortment.members), assortment.keys
    n_new = len(series.keys) - len(known)
    owner = np.pad(assortment.places[0], (0, n_new), constant_values=len(names))
    tasks = source.select(series.keys.labels, [*names, "new series"], owner)
    return {
        key: require_extra("dask", "dask").delayed(call)(
            partial(_decode, known.only().take(own), series.calendar, assortment.schema), tasks[key]
        )
        for key, own in assortment.members.items()
        if key in tasks
    }


def _decode(keys: Keys, calendar: Calendar, schema: Schema, frames: list[Frame]) -> FutureRows:
    table = as_table(stacked(frames))
    rows = Rows.locate(table, keys, calendar, schema.time_col)
    rows.check_unique(schema.time_col)
    return FutureRows(table.to_native(), rows.series, rows.period, spread=True, hindsight=False)
