"""What the user has declared: when a series could be sold, and which series it replaces."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from skforecast_hier._panel import (
    Coded,
    Column,
    Keys,
    Panel,
    Rows,
    Spelling,
    Table,
    group,
    is_number,
    join_keys,
    positions,
    require_columns,
    zero_filled,
)
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import argument, parameter
from skforecast_hier.sales._schema import Schema

#: Sales from less than this share of a period say too little to be scaled up to the whole.
_LEAST_SHARE = 0.25
#: A series that has been unavailable for this many days, or periods of integer time, stays so.
_DELISTED_DAYS, _DELISTED_PERIODS = 182, 26


@dataclass(frozen=True, eq=False)
class Declared:
    """What one partition's rows say besides their sales and covariates.

    Attributes
    ----------
    available : ndarray of shape (n_series, n_periods), or None
        The share of each period in which the series could be sold, or NaN where it is not said.
    predecessors : dict
        The label of each successor's predecessor, by its own.
    has_row : ndarray of shape (n_series, n_periods)
        The cells for which there was a row.
    """

    available: Floats | None = None
    predecessors: dict[str, str] = field(default_factory=dict)
    has_row: Mask = field(default_factory=lambda: np.empty((0, 0), dtype=bool))

    def restated(self, table: Table | None, rows: Rows, schema: Schema) -> Self:
        """Add what further rows declare."""
        available, predecessors = None, self.predecessors
        if schema.available_col:
            available = np.full(rows.shape, np.nan, dtype=np.float32)
            if self.available is not None:
                available[: len(self.available), : self.available.shape[1]] = self.available
            if table is not None:
                require_columns(
                    table,
                    [schema.available_col],
                    "It is named in " + parameter("available_col") + ".",
                )
                available[rows.series, rows.period] = read_availability(
                    table[schema.available_col], rows
                )
        if table is not None and schema.predecessor_col in table.columns:
            predecessors = predecessors | read_predecessors(
                table[schema.predecessor_col], rows, rows.keys
            )
        has_row = rows.present.copy()
        has_row[: len(self.has_row), : self.has_row.shape[1]] |= self.has_row
        return type(self)(available, predecessors, has_row)

    def retired(self, keys: Keys) -> Mask:
        """Flag the series that have a successor."""
        retired = np.zeros(len(keys), dtype=bool)
        retired[self.pairs(keys)[1]] = True
        return retired

    def delisted(self, panel: Panel) -> Mask:
        """Flag the series that have been declared unavailable for the last half year."""
        if self.available is None:
            return np.zeros(panel.n_series, dtype=bool)
        calendar = panel.calendar
        n_periods = round(_DELISTED_DAYS / calendar.days) if calendar.dated else _DELISTED_PERIODS
        since = self.available[:, -max(n_periods, 1) :]
        return (since == 0).any(axis=1) & ~(since > 0).any(axis=1)

    def applied(self, panel: Panel) -> Panel:
        """Give the demand that was declared: scaled to whole periods, and moved to successors."""
        if self.available is None and not self.predecessors:
            return panel
        sales = panel.sales.copy()
        if self.available is not None:
            share = np.nan_to_num(self.available, nan=1)
            sales /= np.where(share >= _LEAST_SHARE, share, np.nan)
        if not self.predecessors:
            return replace(panel, sales=sales)
        successors, predecessors = self.pairs(panel.keys)
        n_heirs = np.bincount(predecessors)[predecessors]
        grids = {k: c.values.copy() for k, c in panel.covariates.items() if len(c.values) > 1}
        depth = _depths(successors, predecessors, panel.keys)
        for now in (
            depth == number for number in np.unique(depth)
        ):  # the oldest pass theirs on first
            heir, source = successors[now], predecessors[now]
            before = np.arange(panel.n_periods) < panel.launch[heir, None]
            inherited = sales[source] / n_heirs[now, None]
            sales[heir] = np.where(before, inherited, sales[heir] + zero_filled(inherited))
            for name, values in grids.items():
                if not panel.covariates[name].is_attribute:
                    values[heir] = np.where(before, values[source], values[heir])
        sales[predecessors] = np.nan
        covariates = {
            k: replace(c, values=grids.get(k, c.values)) for k, c in panel.covariates.items()
        }
        return replace(panel, sales=sales, covariates=covariates)

    def pairs(self, keys: Keys) -> tuple[Ints, ...]:
        """Give the positions of the successors, and of their predecessors."""
        if not self.predecessors:
            return (np.empty(0, dtype=np.intp),) * 2
        names = self.predecessors.keys(), self.predecessors.values()
        return tuple(positions(np.array(list(own), dtype=object), keys.labels) for own in names)


def _depths(successors: Ints, predecessors: Ints, keys: Keys) -> Ints:
    """Count each successor's line of predecessors, which must end."""
    parent = np.full(len(keys) + 1, -1)
    parent[successors] = predecessors
    depth, ancestor = np.zeros(len(successors), dtype=np.intp), predecessors
    while (ancestor >= 0).any():
        if (circular := ancestor == successors).any():
            raise ValueError(
                f"The series {keys.labels[successors[circular.argmax()]]!r} is its own "
                "predecessor, by way of others. Name in "
                + argument("predecessor_col")
                + " only the older series of each pair."
            )
        depth, ancestor = depth + (ancestor >= 0), parent[ancestor]
    return depth


def available_shares(column: Column) -> Floats:
    """Read availability as numbers. An empty value says nothing, unless the others are ticks."""
    is_ticked = not is_number(column) and {v.strip().lower() for v in Coded.read(column).names} == {
        "x"
    }
    return np.nan_to_num(Spelling().read(column), nan=0 if is_ticked else np.nan)


def read_availability(column: Column, rows: Rows) -> Floats:
    """Read a flag in any spelling, or a share of the period, with NaN where it is empty."""
    share = available_shares(column)
    if (wrong := (share < 0) | (share > 1)).any():
        raise ValueError(
            f"The column {column.name!r} is {share[wrong.argmax()]:g} for "
            f"{rows.describe(wrong.argmax())}, but "
            + argument("available_col")
            + " must be a flag or a share of the period from 0 to 1. Divide a percentage by "
            "100, and turn a stock into whether there was any."
        )
    return share


def read_predecessors(column: Column, rows: Rows, known: Keys) -> dict[str, str]:
    """Give the label of the `known` series that each series names, if it names another.

    With several id columns, a value of one of them names the series that differs only in that one,
    such as the old item in the same store.
    """
    coded = Coded.read(column)
    named = np.flatnonzero(coded.codes >= 0)
    named = (
        named[group([rows.series[named], coded.codes[named]], len(named))[1]]
        if len(named)
        else named
    )
    series, names = rows.series[named], coded.take(named).text()
    found = positions(names, known.labels)
    ids = [rows.keys.columns[name].take(series) for name in known.id_cols]
    for number in range(len(ids) if len(ids) > 1 and len(named) else 0):
        swapped = [coded.take(named) if k == number else own for k, own in enumerate(ids)]
        found = np.where(
            found < 0, positions(join_keys(swapped, [""] * len(ids)), known.labels), found
        )
    if (found < 0).any():
        raise ValueError(
            f"The column {column.name!r} gives {names[found.argmin()]!r} as the predecessor of "
            f"{rows.keys.labels[series[found.argmin()]]!r}, but no such series has rows in the "
            "history, or in the same partition. Correct the id, add that series' rows, or leave "
            "the value empty."
        )
    successors, predecessors = rows.keys.labels[series], known.labels[found]
    successors, predecessors = (
        successors[successors != predecessors],
        predecessors[successors != predecessors],
    )
    pairs = dict(zip(successors, predecessors, strict=True))
    if twice := [s for s, p in zip(successors, predecessors, strict=True) if pairs[s] != p]:
        raise ValueError(
            f"The column {column.name!r} gives the series {twice[0]!r} two predecessors. Name one."
        )
    return pairs
