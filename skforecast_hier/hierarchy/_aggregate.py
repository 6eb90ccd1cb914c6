"""Sum a long frame of the series to every node."""

from collections.abc import Sequence

import numpy as np

from skforecast_hier._panel._columns import (
    Table,
    as_list,
    listing,
    new_frame,
    require_columns,
    to_floats,
)
from skforecast_hier._panel._frequency import infer_calendar
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.hierarchy._layout import Layout, fold_columns
from skforecast_hier.hierarchy._nodes import Nodes


def aggregate(
    hierarchy: Nodes,
    table: Table,
    value_col: str | Sequence[str] | None,
    time_col: str,
    by: str | Sequence[str] | None,
    freq: str | int | None,
) -> Frame:
    """Implement :meth:`Hierarchy.aggregate`."""
    by = fold_columns(table, by)
    names = as_list(value_col) or _default_values(table, {time_col, *by, *hierarchy.key_columns})
    require_columns(table, names or ["y"], "Name the columns to sum with value_col=.")
    if by:
        return _sum_folds(Layout.read(hierarchy, table, time_col, by), names)

    rows = series_rows(hierarchy, table, time_col, freq)
    begun = np.maximum.accumulate(rows.present, axis=1)
    kept = np.vstack([abs(hierarchy.aggregation_matrix) @ begun > 0, begun])
    node, period = np.nonzero(kept)
    columns = {  # forecasting libraries take further columns only as numbers or categories
        name: column if name == "unique_id" else column.categorical(table.implementation)
        for name, column in hierarchy.node_columns(node).items()
    }
    columns[time_col] = rows.calendar.write(period)
    for name in names:
        grid = rows.grid(rows.finite(to_floats(table[name]), name), 0.0)
        if np.isnan(grid).any():
            grid[~begun] = np.nan
        columns[name] = hierarchy.sum_up(grid.T).T[kept]
    return new_frame(columns, table.implementation)


def series_rows(hierarchy: Nodes, table: Table, time_col: str, freq: str | int | None) -> Rows:
    """Decode a long table of the hierarchy's series."""
    series = _as_series(hierarchy, hierarchy.find_rows(table))
    keys = Keys(hierarchy.labels[hierarchy.n_aggregates :], {}, [*hierarchy.levels.values()][-1])
    times = Times.read(table, time_col)
    rows = Rows.place(keys, series, infer_calendar(times, series, freq), times)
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


def _default_values(table: Table, keys: set[str]) -> list[str]:
    if "y" in table.columns:
        return ["y"]
    keys = keys | {"unique_id"}
    return [name for name, dtype in table.schema.items() if dtype.is_numeric() and name not in keys]


def _as_series(hierarchy: Nodes, nodes: Ints) -> Ints:
    if (above := nodes < hierarchy.n_aggregates).any():
        raise ValueError(
            f"The frame already has the aggregate {listing(hierarchy.labels[nodes[above][:1]])}. "
            "Pass the rows of the bottom series alone."
        )
    return nodes - hierarchy.n_aggregates
