"""Alignment on long frames, matched on labels and dates."""

from collections.abc import Sequence

import numpy as np

from skforecast_hier._panel import as_list, ratio
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._aligner import TopDownAligner
from skforecast_hier.reconciliation._columns import moved_quantiles, moving_columns, write_forecasts
from skforecast_hier.reconciliation._folds import Past, base_forecasts, read_forecasts
from skforecast_hier.reconciliation._rounding import round_coherent


def align(
    forecasts: Frame,
    hierarchy: Hierarchy,
    *,
    level: str | Sequence[str] | None = None,
    strength: float = 1.0,
    clip: tuple[float, float] | None = (0.5, 2.0),
    history: Frame = None,
    value_col: str | Sequence[str] = "forecast",
    quantile_cols: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    time_col: str = "ds",
    whole_units: bool = False,
) -> Frame:
    """Align a long frame of anyone's forecasts with those of one level.

    Parameters
    ----------
    forecasts : DataFrame
        As in :func:`reconcile`. Only the series and the nodes of `level` are read.
    hierarchy : Hierarchy
        The nodes, and how they add up.
    level : str or list of str, optional
        The name or the columns of the level to align with. By default, the total.
    strength : float, default=1.0
        From 0, which changes nothing, to 1, which meets the forecasts of `level`.
    clip : pair of float or None, default=(0.5, 2.0)
        The least and the most that a series may be multiplied by.
    history : DataFrame, optional
        The series' past sales, in the column ``y``. If given, groups are split by historical
        shares, and the series need no forecasts.
    value_col : str or list of str, default="forecast"
        The columns of forecasts, each of which is treated on its own.
    quantile_cols : list of str, optional
        Columns that move with the first forecast. By default, those named like ``q10``.
    by : str or list of str, optional
        The columns that tell folds apart. By default ``"cutoff"``, if it is there.
    time_col : str, default="ds"
        The column of dates or integer periods.
    whole_units : bool, default=False
        Whether to round to whole units that still add up.

    Returns
    -------
    DataFrame
        As from :func:`reconcile`, and each result over its base forecast as ``factor``, or as
        ``factor_<name>`` if there are several.

    Examples
    --------
    >>> import pandas as pd
    >>> from skforecast_hier import Hierarchy
    >>> hierarchy = Hierarchy.from_frame(pd.DataFrame({"unique_id": ["a", "b"]}), [[]])
    >>> base = pd.DataFrame({"unique_id": ["a", "b", "total"], "ds": 9, "forecast": [6, 2, 10]})
    >>> align(base, hierarchy)
        level unique_id  ds  forecast  base_forecast  factor
    0   total     total   9      10.0           10.0    1.00
    1  bottom         a   9       7.5            6.0    1.25
    2  bottom         b   9       2.5            2.0    1.25
    """
    layout = read_forecasts(forecasts, hierarchy, time_col, by)
    past = None if history is None else Past.read(history, "history", layout)
    shares = "forecast" if past is None else "historical"
    aligner = TopDownAligner(hierarchy, level=level, strength=strength, clip=clip, shares=shares)
    names = as_list(value_col)
    columns: dict[str, Floats] = {}
    for name in names:
        base = base_forecasts(layout, name, series_needed=past is None)
        result, factor = np.empty_like(base), np.empty_like(base)
        for fold in layout.folds:
            actual = past and past.sales_before(fold)
            aligner.fit(base[fold] if actual is None else actual, actual)
            series, factor[fold, hierarchy.n_aggregates :] = aligner._align(base[fold])
            result[fold] = hierarchy.sum_up(series)
        above = np.s_[:, : hierarchy.n_aggregates]
        factor[above] = ratio(result[above], base[above])
        moved = moving_columns(layout, name, names, quantile_cols)
        columns |= moved_quantiles(layout, moved, base, result, factor)
        for fold in layout.folds if whole_units else []:
            result[fold] = round_coherent(result[fold], hierarchy)
        factor_col = "factor" if len(names) == 1 else f"factor_{name}"
        columns = {name: result, f"base_{name}": base, factor_col: factor} | columns
    return write_forecasts(layout, columns)
