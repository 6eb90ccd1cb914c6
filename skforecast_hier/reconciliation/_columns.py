"""The columns of a long result: its quantiles, which move with their forecast, and its rows."""

import re
from collections.abc import Sequence

import numpy as np

from skforecast_hier._panel import as_list, quantile_columns
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.hierarchy._layout import Layout


def moving_columns(
    layout: Layout, name: str, names: list[str], listed: Sequence[str] | None
) -> list[str]:
    """Give the columns that move with the forecast `name`. Unnamed ones belong to the first."""
    columns = layout.table.columns
    interval = re.compile(rf"{re.escape(name)}-(lo|hi)-[\d.]+")  # as Nixtla's libraries name them
    own = [column for column in columns if interval.fullmatch(str(column))]
    unnamed = as_list(quantile_columns(columns) if listed is None else listed)
    return [column for column in unnamed * (name == names[0]) + own if column not in names]


def moved_quantiles(
    layout: Layout, names: list[str], base: Floats, result: Floats, factor: Floats
) -> dict[str, Floats]:
    """Scale each quantile by its forecast's factor, or shift it where there is none."""
    moved = {}
    for name in names:
        given = layout.wide(name)
        moved[name] = np.where(factor >= 0, given * factor, given + result - base)
    return moved


def write_forecasts(layout: Layout, columns: dict[str, Floats]) -> Frame:
    """Write the rows that have any forecast."""
    empty = [np.isnan(values) for name, values in columns.items() if f"base_{name}" in columns]
    return layout.write(~np.all(empty, axis=0), columns)
