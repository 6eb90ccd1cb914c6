"""The default reading of a sales table, as a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import (
    SKIPPED,
    Column,
    Covariate,
    Panel,
    as_table,
    find_tags,
    gather,
    group,
    has_sale,
    is_number,
    latest,
    new_column,
    new_frame,
    other_columns,
    require_columns,
)
from skforecast_hier._params import PANEL_COLUMNS, one_of, validate_params
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.sales._declared import Declared
from skforecast_hier.sales._findings import condensed, warn_if_material
from skforecast_hier.sales._partition import Verdict
from skforecast_hier.sales._reading import read_rows
from skforecast_hier.sales._rules import SalesRules
from skforecast_hier.sales._schema import Schema


@validate_params(
    {
        **PANEL_COLUMNS,
        "target_col": [str],
        "gaps": [one_of({"zero", "missing"})],
        "rules": [SalesRules, None],
        "price_col": [str, None],
    }
)
def complete_panel(
    frame: Frame,
    *,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    freq: str | int | None = None,
    gaps: str = "zero",
    rules: SalesRules | None = None,
    price_col: str | None = "price",
    cutoff: Any = None,
) -> Frame:
    """Add the zero rows that an export omits, and drop the rows that are not to be trained on.

    A transformer cannot add rows to ``y``, so call this before fitting a Pipeline.
    :class:`HierarchicalForecaster` applies the same rules by itself.

    Dropped are the zeros before a series' first sale, rows with an empty target, and what `rules`
    do not believe: outages, spikes, an incomplete last period and stray dates. Closed days stay,
    as zeros. On added rows, tags are copied, and covariates are filled as the forecaster fills
    them.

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
    rules : SalesRules, optional
        The rules for closures, outages, spikes and so on. By default all are on.
    price_col : str, default="price"
        The price, if the frame has that column. A price of 0 counts as absent.
    cutoff : date or int, optional
        The last period that the rules may look at. Later rows get their zeros, and none is dropped
        for what it sold. Pass the first origin of a cross-validation, so that its test rows are
        scored as they happened.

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
    params = {
        "id_col": id_col,
        "time_col": time_col,
        "freq": freq,
        "gaps": gaps,
        "rules": rules,
        "price_col": price_col,
    }
    schema = Schema.resolve(params, other_columns(table, target_col))
    table, rows, target, findings = read_rows(table, table[target_col], schema)
    keys = find_tags(table, list(schema.covariates), rows.keys, rows.series)
    kinds = {name: kind for name, kind in schema.covariates.items() if name not in keys.columns}
    rows = replace(rows, keys=keys)
    panel = Panel.read(table, rows, target, kinds, gaps, schema.rules.draw_covariates, np.float64)

    n_judged = panel.n_periods if cutoff is None else _n_periods_until(cutoff, panel)
    verdict = Verdict.reach(panel.until(n_judged), Declared(), schema.rules)
    kept = ~np.isnan(panel.sales)
    kept[:, :n_judged] &= ~verdict.outage
    kept[verdict.spikes] = kept[verdict.unloaded] = False
    if schema.rules.warn:
        warn_if_material(condensed(findings + verdict.findings), verdict.volume, "check_sales")

    series, period = np.nonzero(kept)
    example = group([rows.series], len(rows))[1]
    columns: dict[str, Any] = {}
    for name in table.columns:
        if name == time_col:
            columns[name] = rows.calendar.write(period)
        elif name == target_col:
            columns[name] = _like(table[name], panel.sales[kept])
        elif name in keys.columns:
            columns[name] = table[name][example[series]]
        elif name != SKIPPED:
            covariate = panel.covariates.get(name) or Covariate.read(
                table[name], rows, has_sale(target), np.float64
            )
            columns[name] = _filled(table[name], covariate, covariate.at(series, period))
    previous = np.pad(latest(kept), [(0, 0), (1, 0)], constant_values=-1)[series, period]
    if (skipped := np.where(previous < 0, 0, period - previous - 1)).any():
        columns[SKIPPED] = skipped
    return new_frame(columns, table.implementation)


def _n_periods_until(cutoff: Any, panel: Panel) -> int:
    period = panel.calendar.period_of(cutoff, "cutoff")[0]
    if period < 0:
        raise ValueError(f"cutoff={cutoff!r} is before the first period, {panel.calendar.show(0)}.")
    return min(period + 1, panel.n_periods)


def _filled(column: Column, covariate: Covariate, values: Floats) -> Column:
    """Make a column like `column`, from the numbers that a covariate reads it as."""
    if is_number(column) and covariate.categories is None:
        return _like(column, covariate.spelling.write(values))  # type: ignore[arg-type]
    # Each value is taken from a row that has it, and so keeps its spelling and its type.
    given, example = np.unique(covariate.spelling.read(column), return_index=True)
    found = np.searchsorted(given, values).clip(None, len(given) - 1)
    return gather(column, np.where(given[found] == values, example[found], -1))


def _like(column: Column, values: Floats) -> Column:
    """Make a column of numbers, of the type of `column` where that can hold them."""
    result = new_column(values, column.implementation)
    whole = column.dtype.is_integer() or column.dtype == nw.Boolean
    if column.dtype.is_float() or (whole and not np.isnan(values).any()):
        result = result.cast(column.dtype)
    return result.fill_nan(None) if result.dtype.is_float() else result
