"""Whether forecasts add up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skforecast_hier._panel import as_table, is_frame, zero_filled
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import Layout, fold_columns
from skforecast_hier.reconciliation._reconciler import ReconcilerTransformer
from skforecast_hier.reconciliation._span_folds import SpanFold


def is_coherent(
    forecasts: Any,
    hierarchy: Hierarchy,
    *,
    value_col: str = "forecast",
    by: str | Sequence[str] | None = None,
    time_col: str = "ds",
    rtol: float = 1e-8,
    label: str = "start",
) -> bool:
    """Tell whether every aggregate that has a value equals the sum of its series.

    A row with a ``ds_end`` must also equal the sum of the single periods in it.

    Parameters
    ----------
    forecasts : DataFrame or array-like
        A long frame as in :func:`reconcile`, or a column per node, in the order of the labels or
        named after them.
    hierarchy : Hierarchy
        The nodes, and how they add up.
    value_col : str, default="forecast"
        The column of a long frame that is to add up.
    by : str or list of str, optional
        The columns that tell folds apart. By default ``"cutoff"``, if it is there.
    time_col : str, default="ds"
        The column of dates or integer periods.
    rtol : float, default=1e-8
        The gap allowed, as a share of the sum of the series' absolute values.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day.

    Examples
    --------
    >>> from skforecast_hier import Hierarchy
    >>> hierarchy = Hierarchy.from_matrix([[1, 1], [1, 0], [0, 1]])
    >>> is_coherent([[8, 6, 2]], hierarchy), is_coherent([[10, 6, 2]], hierarchy)
    (True, False)
    """
    if is_frame(forecasts) and {time_col, "unique_id"} & set(forecasts.columns):
        table = as_table(forecasts, "forecasts")
        layout = Layout.read(hierarchy, table, time_col, fold_columns(table, by))
        values = layout.wide(value_col)
        series = zero_filled(values[:, hierarchy.n_aggregates :])
        for rows in layout.folds if layout.has_end.any() else []:
            fold = SpanFold.read(hierarchy, layout, rows, None, label)
            series[fold.slots] = fold.shares @ series[fold.slots[: fold.n_periods]]
    else:
        values = ReconcilerTransformer(hierarchy)._read_first(forecasts)
        series = zero_filled(values[:, hierarchy.n_aggregates :])
    allowed = rtol * (np.abs(series) @ abs(hierarchy.summing_matrix).T)
    return not (np.abs(values - hierarchy.sum_up(series)) > allowed).any()
