"""The default reading of a sales table, as a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel._closures import Closures
from skforecast_hier._panel._columns import (
    Coded,
    Column,
    as_list,
    as_table,
    gather,
    new_column,
    new_frame,
    require_columns,
)
from skforecast_hier._panel._covariates import Covariate
from skforecast_hier._panel._grids import latest
from skforecast_hier._panel._keys import find_tags, group
from skforecast_hier._panel._panel import Panel, other_columns, sales_grid
from skforecast_hier._panel._reserved import SKIPPED
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._sales import has_sale, since_first_sale
from skforecast_hier._params import PANEL_COLUMNS, StrOptions, validate_params
from skforecast_hier._typing import Floats, Frame, Mask


@validate_params(
    {**PANEL_COLUMNS, "target_col": [str], "gaps": [StrOptions({"zero", "missing"})]},
    prefer_skip_nested_validation=True,
)
def complete_panel(
    frame: Frame,
    *,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    freq: str | int | None = None,
    gaps: str = "zero",
) -> Frame:
    """Add the zero rows that an export omits, and drop the rows that are not to be trained on.

    A transformer cannot add rows to ``y``, so call this before fitting a Pipeline.
    :class:`HierarchicalForecaster` applies the same rules by itself.

    Dropped are the zeros before a series' first sale, rows with an empty target, and closures
    and stock-outs. On added rows, tags are copied, a column that depends on the date alone
    takes its date's value, events are off, and prices are carried forward.

    Parameters
    ----------
    frame : DataFrame
        A row per series and period, with the target.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    target_col : str, default="y"
        The column of sales.
    freq : str or int, optional
        The length of a period, such as ``"W"``. It is inferred by default.
    gaps : {"zero", "missing"}, default="zero"
        Whether a period without a row had no sales, or is unobserved.

    Returns
    -------
    DataFrame
        Sorted by series and period. If periods inside a series were dropped, the column
        ``_skipped`` counts them, which tells :class:`LagFeatures` that those gaps are meant.

    Examples
    --------
    >>> import pandas as pd
    >>> export = pd.DataFrame({"unique_id": "tea", "ds": [1, 2, 3, 5], "y": [0, 4, 2, 3]})
    >>> complete_panel(export)
      unique_id  ds  y
    0       tea   2  4
    1       tea   3  2
    2       tea   4  0
    3       tea   5  3
    """
    table = as_table(frame, "frame")
    require_columns(table, [target_col], "Name the column of sales with target_col=.")
    rows = Rows.read(table, as_list(id_col), time_col, freq=freq)
    target = rows.target(table[target_col])
    sales = sales_grid(table, rows, target, gaps)
    sales[~since_first_sale(sales)] = np.nan
    keys = find_tags(table, other_columns(table, time_col, target_col), rows.keys, rows.series)
    closures = Closures.find(Panel(keys, rows.calendar, sales, {}), brief=False)
    kept = ~np.isnan(sales) & ~closures.outage

    series, period = np.nonzero(kept)
    example = group([rows.series], len(rows))[1]
    columns: dict[str, Any] = {}
    for name in table.columns:
        if name == time_col:
            columns[name] = rows.calendar.write(period)
        elif name == target_col:
            columns[name] = _like(table[name], sales[kept])
        elif name in keys.columns:
            columns[name] = table[name][example[series]]
        elif name != SKIPPED:
            columns[name] = _filled(table[name], replace(rows, keys=keys), has_sale(target), kept)
    previous = np.pad(latest(kept), [(0, 0), (1, 0)], constant_values=-1)[series, period]
    if (skipped := np.where(previous < 0, 0, period - previous - 1)).any():
        columns[SKIPPED] = skipped
    return new_frame(columns, table.implementation)


def _filled(column: Column, rows: Rows, sold: Mask, kept: Mask) -> Column:
    covariate = Covariate.read(column, rows, sold, np.float64)
    values = np.broadcast_to(covariate.values, kept.shape)[kept]
    if covariate.categories is None:
        return _like(column, values)
    example = np.full(len(covariate.categories) + 1, -1)  # a row with each text, of its own dtype
    example[Coded.read(column).codes] = np.arange(len(column))
    return gather(column, example[np.nan_to_num(values, nan=-1).astype(np.intp)])


def _like(column: Column, values: Floats) -> Column:
    """Make a column of numbers, of the type of `column` where that can hold them."""
    result = new_column(values, column.implementation)
    whole = column.dtype.is_integer() or column.dtype == nw.Boolean
    if column.dtype.is_float() or (whole and not np.isnan(values).any()):
        result = result.cast(column.dtype)
    return result.fill_nan(None) if result.dtype.is_float() else result
