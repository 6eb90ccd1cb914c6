"""Sum a long frame of the series to every node."""

from collections.abc import Sequence

import numpy as np

from skforecast_hier._panel import (
    COMPLETE,
    END,
    Coded,
    Keys,
    Periods,
    Rows,
    Table,
    Times,
    as_list,
    as_table,
    group,
    labelled_calendar,
    listing,
    new_frame,
    require_columns,
    since_first,
    to_floats,
)
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.hierarchy._layout import Layout, fold_columns
from skforecast_hier.hierarchy._longer_periods import LongerPeriods
from skforecast_hier.hierarchy._nodes import Nodes


def aggregate(
    hierarchy: Nodes,
    table: Table,
    value_col: str | Sequence[str] | None,
    by: str | Sequence[str] | None,
    longer: LongerPeriods,
) -> Frame:
    """Implement :meth:`Hierarchy.aggregate`."""
    time_col = longer.time_col
    by = fold_columns(table, by)
    names = as_list(value_col) or _default_values(table, {time_col, *by, *hierarchy.key_columns})
    require_columns(table, names or ["y"], "Name the columns to sum with value_col=.")
    if by or END in table.columns:
        sums = _sum_folds(Layout.read(hierarchy, table, time_col, by), names)
        return sums if longer.period is None else _in_periods(as_table(sums), names, by, longer)

    rows, periods = series_rows(hierarchy, table, time_col, longer.freq, longer.label), None
    begun = since_first(rows.present)
    kept = np.vstack([abs(hierarchy.aggregation_matrix) @ begun > 0, begun])
    if longer.period is not None:
        periods = Periods.cut(longer.period, rows.calendar, rows.shape[1], time_col=time_col)
        kept = kept @ periods.shares.T > 0
    node, period = np.nonzero(kept)
    columns = {  # forecasting libraries take further columns only as numbers or categories
        name: column if name == "unique_id" else column.categorical(table.implementation)
        for name, column in hierarchy.node_columns(node).items()
    }
    if periods is None:
        columns[time_col] = rows.calendar.write(period)
    else:
        columns |= periods.columns(period, time_col, table.implementation)
    for name in names:
        grid = rows.grid(rows.finite(to_floats(table[name]), name), 0.0)
        if np.isnan(grid).any():
            grid[~begun] = np.nan
        columns[name] = hierarchy.sum_up(grid.T if periods is None else periods.sum(grid.T)).T[kept]
    return new_frame(columns, table.implementation)


def series_rows(
    hierarchy: Nodes, table: Table, time_col: str, freq: str | int | None, label: str = "start"
) -> Rows:
    """Decode a long table of the hierarchy's series."""
    series = _as_series(hierarchy, hierarchy.find_rows(table))
    keys = Keys(hierarchy.labels[hierarchy.n_aggregates :], {}, [*hierarchy.levels.values()][-1])
    times = Times.read(table, time_col)
    rows = Rows.place(keys, series, labelled_calendar(times, series, freq, label), times)
    rows.check_span(time_col)
    rows.check_unique(time_col)
    return rows


def _sum_folds(layout: Layout, names: list[str]) -> Frame:
    """Sum each fold on its own dates and series."""
    hierarchy = layout.hierarchy
    _as_series(hierarchy, layout.node)
    series = slice(hierarchy.n_aggregates, None)
    kept = ~np.isnan(hierarchy.sum_up(np.where(layout.source[:, series] < 0, np.nan, 0)))
    sums = {name: hierarchy.sum_up(layout.wide(name)[:, series]) for name in names}
    return layout.write(kept, sums, carry=False)


def _in_periods(sums: Table, names: list[str], by: list[str], longer: LongerPeriods) -> Frame:
    fold, _ = group([Coded.read(sums[name]).codes + 1 for name in by], len(sums))
    others = [name for name in sums.columns if name not in (*names, longer.time_col)]
    values = {name: to_floats(sums[name]) for name in names}
    carried = [name for name in others if name != "unique_id"]
    summed = longer.sum_rows(sums, values, fold, ["unique_id"], carried)
    return summed.select(*others, longer.time_col, END, COMPLETE, *names).to_native()


def _default_values(table: Table, keys: set[str]) -> list[str]:
    if "y" in table.columns:
        return ["y"]
    keys = keys | {"unique_id", END}
    return [name for name, dtype in table.schema.items() if dtype.is_numeric() and name not in keys]


def _as_series(hierarchy: Nodes, nodes: Ints) -> Ints:
    if (above := nodes < hierarchy.n_aggregates).any():
        raise ValueError(
            f"The frame already has the aggregate {listing(hierarchy.labels[nodes[above][:1]])}. "
            "Pass the rows of the bottom series alone."
        )
    return nodes - hierarchy.n_aggregates
