"""From ``X_future`` to the cells that it speaks of."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import (
    Calendar,
    Coded,
    Rows,
    Table,
    as_table,
    first,
    gather,
    indicator,
    listing,
    new_frame,
    positions,
    ratio,
    require_columns,
    take_rows,
    to_floats,
)
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier._wording import argument, parameter
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._closures import foreseen
from skforecast_hier.sales._declared import read_availability, read_predecessors
from skforecast_hier.sales._execution import name_partitions, split_rows
from skforecast_hier.sales._findings import Finding, largest
from skforecast_hier.sales._group_rows import is_group_row, match_group_rows
from skforecast_hier.sales._mistyped import find_respellings, respelled
from skforecast_hier.sales._partition import FutureRows, Launches
from skforecast_hier.sales._schema import Schema

COVARIATE_NEEDED = (
    "It was a covariate in fit, so it is needed for the future too. If it is not known in advance, "
    "leave it out with " + parameter("covariates") + "."
)


class Successions(NamedTuple):
    """The series that replace others from some step on, with a value for each pair."""

    successor: Ints
    predecessor: Ints
    start: Ints

    def moved(self, forecast: Floats) -> Floats:
        """Give the change to a forecast of shape (n_steps, n_series) that hands the demand over."""
        change = np.zeros_like(forecast)
        has_begun = np.arange(len(forecast))[:, None] >= self.start
        if len(self.start):
            n_heirs = (has_begun @ indicator(self.predecessor).T)[:, self.predecessor]
            amounts = forecast[:, self.predecessor] * ratio(has_begun, n_heirs, 0)
            np.add.at(change.T, self.successor, amounts.T)
            np.subtract.at(change.T, self.predecessor, amounts.T)
        return change


@dataclass(frozen=True, eq=False)
class Future:
    """What is known of the periods to forecast, with period 0 just after the origin.

    Attributes
    ----------
    rows : Rows
        A row for each cell that is spoken of. Its keys have any new series after the known ones.
    asked : tuple of ndarray
        A row of the user's table, a series and a period, for each cell that such a row covers.
    available, prices : ndarray of shape (n_rows,)
        They are NaN where none is given.
    parts : dict
        The rows of each partition.
    launches : dict
        The new series of each partition that has any.
    """

    rows: Rows
    asked: tuple[Ints, Ints, Ints]
    available: Floats
    prices: Floats
    successions: Successions
    parts: dict[str, FutureRows]
    findings: list[Finding]
    launches: dict[str, Launches] = field(default_factory=dict)

    def at_regular(self) -> "Future":
        """Give the same future with events off and regular prices."""
        return replace(
            self,
            parts={key: rows.at_regular() for key, rows in self.parts.items()},
            launches={
                k: own._replace(rows=own.rows.at_regular()) for k, own in self.launches.items()
            },
        )


def read_future(
    assortment: Assortment, X: Frame, horizon: int, n_steps: int, hindsight: bool = False
) -> Future:
    """Decode the future's rows, which may span `n_steps`, and are expected for the `horizon`.

    With `hindsight` they come from a sales table, so their availability is not used.
    """
    schema, known = assortment.schema, assortment.keys
    rows, none = (
        Rows.empty(known, assortment.calendar.shifted(assortment.n_periods)),
        np.empty(0, np.intp),
    )
    if X is None:
        return Future(
            rows,
            (none,) * 3,
            none,
            none,
            Successions(none, none, none),
            {},
            uncovered_findings(assortment, rows, horizon),
        )
    table = as_table(X, "X_future")
    require_columns(table, schema.covariates, COVARIATE_NEEDED)
    spellings, findings = find_respellings(table, known, schema)
    table = respelled(table, spellings)
    is_group = is_group_row(table, assortment)
    own = np.flatnonzero(~is_group)
    if len(own):
        rows = locate_series(
            table if len(own) == len(table) else table[own], assortment, rows.calendar
        )
    rows.check_horizon(0, n_steps, start=0)
    rows.check_unique(schema.time_col)
    rows.check_some_known(len(known))
    successions = (
        find_successions(table[own], rows, assortment)
        if len(own)
        else Successions(none, none, none)
    )

    names = [
        name
        for name in (schema.covariates if hindsight else schema.value_cols)
        if name in table.columns
    ]
    values, asked = table.select(schema.time_col, *names), (own, rows.series, rows.period)
    if is_group.any():
        asked, rank = match_group_rows(table, is_group, rows, assortment, n_steps)
        rows, values = _merged(
            values, replace(rows, series=asked[1], period=asked[2]), asked[0], rank
        )
    available, prices = availability_and_prices(values, rows, schema)
    if not hindsight:
        findings += uncovered_findings(assortment, rows, horizon) + launch_findings(
            rows, len(known), successions
        )
    parts = _by_partition(assortment, rows, values, successions, not is_group.any(), hindsight)
    return Future(
        rows,
        asked,
        available,
        prices,
        successions,
        parts,
        findings,
        launches_by_partition(assortment, rows, values),
    )


def availability_and_prices(table: Table, rows: Rows, schema: Schema) -> tuple[Floats, Floats]:
    """Give each row's availability and its price, with NaN where the table has none."""
    available = prices = np.full(len(rows), np.nan)
    if schema.available_col in table.columns:
        available = read_availability(table[schema.available_col], rows)
    return available, prices if schema.price is None else to_floats(table[schema.price])


def locate_series(table: Table, assortment: Assortment, calendar: Calendar) -> Rows:
    """Find each row's series. Only new ones need tags, as the known ones keep theirs."""
    known, time_col = assortment.keys, assortment.schema.time_col
    rows = Rows.locate(table, known.only(), calendar, time_col)
    if len(new := np.flatnonzero(rows.series >= len(known))):
        known, _ = known.merged(known.read_alike(table[new], time_col)[0])
    return replace(rows, keys=known)


def find_successions(table: Table, rows: Rows, assortment: Assortment) -> Successions:
    """Find the successors that the history did not know of, and the step of their first row."""
    column, pairs = assortment.schema.predecessor_col, {}
    if column in table.columns:
        pairs = read_predecessors(table[column], rows, assortment.keys)
        pairs = {new: old for new, old in pairs.items() if assortment.predecessors.get(new) != old}
    if not pairs:
        return Successions(*np.empty((3, 0), dtype=np.intp))
    successor, predecessor = (
        positions(np.array(list(v), dtype=object), rows.keys.labels)
        for v in (pairs, pairs.values())
    )
    return Successions(successor, predecessor, first(rows.present[successor]))


def _merged(values: Table, claims: Rows, source: Ints, rank: Ints) -> tuple[Rows, Table]:
    """Make one row of each cell. In each column, the row of lowest `rank` that has a value wins."""
    cells, cell = np.unique(claims.cells(), return_inverse=True)
    order, columns = np.argsort(-rank, kind="stable"), {}
    for name in values.columns:
        has_value = order[Coded.read(values[name]).codes[source[order]] >= 0]
        winner = np.full(len(cells), -1)
        winner[cell[has_value]] = source[has_value]  # the last one written stays
        columns[name] = gather(values[name], winner)
    series, period = np.divmod(cells, claims.shape[1])
    return replace(claims, series=series, period=period), nw.from_native(
        new_frame(columns, values.implementation)
    )


def _by_partition(
    assortment: Assortment,
    rows: Rows,
    values: Table,
    successions: Successions,
    spread: bool,
    hindsight: bool,
) -> dict[str, FutureRows]:
    """Give each partition its series' rows. A new successor's stand in for its predecessor's."""
    n_known, series = len(assortment.keys), rows.series
    kept = np.flatnonzero(series < n_known)
    if (is_new := successions.successor >= n_known).any():
        source, end = np.arange(len(rows.keys)), np.full(len(rows.keys), rows.shape[1])
        source[successions.successor[is_new]] = successions.predecessor[is_new]
        np.minimum.at(end, successions.predecessor[is_new], successions.start[is_new])
        kept, series = (
            np.flatnonzero((source[series] < n_known) & (rows.period < end[series])),
            source[series],
        )
        kept = np.sort(
            kept[np.unique(series[kept] * rows.shape[1] + rows.period[kept], return_index=True)[1]]
        )
    number, position = assortment.places
    pieces = split_rows(list(assortment.members), number[series[kept]])
    return {
        key: FutureRows(
            take_rows(values, kept[own]),
            position[series[kept[own]]],
            rows.period[kept[own]],
            spread,
            hindsight,
        )
        for key, own in pieces.items()
    }


def launches_by_partition(assortment: Assortment, rows: Rows, values: Table) -> dict[str, Launches]:
    """Give each partition its new series' rows. The first takes those of new partitions."""
    if not len(new := np.flatnonzero(rows.series >= len(assortment.keys))):
        return {}
    names, owner = name_partitions(rows.keys, assortment.schema.partition_by)
    known, launches = np.array(list(assortment.members), dtype=object), {}
    number = positions(np.array(names, dtype=object), known).clip(0)[owner[rows.series[new]]]
    for key, own in split_rows(known.tolist(), number).items():
        series, position = np.unique(rows.series[new[own]], return_inverse=True)
        theirs = FutureRows(
            take_rows(values, new[own]), position, rows.period[new[own]], False, False
        )
        launches[key] = Launches(rows.keys.take(series), series, theirs)
    return launches


def uncovered_findings(
    assortment: Assortment, rows: Rows, horizon: int, weights: Floats | None = None
) -> list[Finding]:
    """Report the open periods without any row. It is material if a full table stops short.

    With `weights`, each row stands for that many.
    """
    counts = np.bincount(rows.period, weights, horizon)[:horizon]
    periods = np.flatnonzero(
        (counts == 0) & ~foreseen(assortment.calendar, assortment.closed, horizon)
    )
    if not (len(periods) and assortment.schema.covariates):
        return []
    stops_short = (
        len(rows)
        and periods[0] > rows.period.max() > 0
        and 2 * counts[counts > 0].min(initial=counts.sum()) >= assortment.row_counts[-1]
    )
    message = (
        argument("X_future") + f" has no row for {len(periods)} of the {horizon} periods, from "
        f"{rows.calendar.show(periods[0])}. In those, events are off and prices are at "
        f"their usual level. Pass their {listing(assortment.schema.covariates)} if you "
        "know them."
    )
    if not len(rows):
        message = (
            "No events or prices are planned, so events are off and prices are at their usual "
            f"level. If you know {listing(assortment.schema.covariates)}, give them in "
            + argument("X_future")
            + "."
        )
    start, end = assortment.n_periods + periods[[0, -1]]
    return [Finding("uncovered_period", None, start, end, message, float(bool(stops_short)))]


def launch_findings(rows: Rows, n_known: int, successions: Successions) -> list[Finding]:
    new = np.setdiff1d(np.arange(n_known, len(rows.keys)), successions.successor)

    def describe(i: int) -> tuple[str, None, None, str]:
        label = rows.keys.labels[new[i]]
        return (
            label,
            None,
            None,
            (
                f"The series {label!r} first appears in "
                + argument("X_future")
                + ", so it is forecast from its tags and added to the plan. If it replaces "
                "another, name that one in " + parameter("predecessor_col") + "."
            ),
        )

    return largest("launch", np.zeros(len(new)), describe)
