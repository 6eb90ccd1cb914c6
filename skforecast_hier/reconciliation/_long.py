"""The post-processors on long frames, matched on labels and dates."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skforecast_hier._panel._columns import as_list, as_table, is_frame
from skforecast_hier._panel._grids import ratio, zero_filled
from skforecast_hier._panel._reserved import quantile_columns
from skforecast_hier._panel._spans import Spans
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import Layout, fold_columns
from skforecast_hier.reconciliation._aligner import TopDownAligner
from skforecast_hier.reconciliation._bounded import REMEDY
from skforecast_hier.reconciliation._folds import Past, base_forecasts, read_forecasts
from skforecast_hier.reconciliation._limits import node_limits
from skforecast_hier.reconciliation._reconciler import NEED_RESIDUALS, ReconcilerTransformer
from skforecast_hier.reconciliation._rounding import round_coherent
from skforecast_hier.reconciliation._span_folds import SpanFold
from skforecast_hier.reconciliation._span_limits import SpanLimits
from skforecast_hier.reconciliation._whole_units import WholeUnits


def reconcile(
    forecasts: Frame,
    hierarchy: Hierarchy,
    *,
    method: str = "wls_struct",
    residuals: Frame = None,
    value_col: str | Sequence[str] = "forecast",
    quantile_cols: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    time_col: str = "ds",
    nonnegative: bool | str = False,
    fixed: Sequence[str] | Frame = None,
    bounds: Mapping[str, Any] | Frame = None,
    whole_units: bool = False,
    freq: str | int | None = None,
    label: str = "start",
) -> Frame:
    """Reconcile a long frame of anyone's base forecasts.

    Parameters
    ----------
    forecasts : DataFrame
        A row per node and date, in any order, with the node's label as ``unique_id``. Every
        series needs a forecast; aggregates, or whole levels of them, may be left out. A row with
        a ``ds_end`` is the sum from its date to that day, and any node may have such rows. Series
        and time are then reconciled at once.
    hierarchy : Hierarchy
    method : str, default="wls_struct"
        As in :class:`ReconcilerTransformer`, as are `nonnegative`, `fixed` and `bounds`. The
        methods up to ``"wls_var"`` work across time. With them, `fixed` may also be a frame of the
        rows to keep, and `bounds` a frame of such rows with the columns ``lower`` and ``upper``.
    residuals : DataFrame, optional
        The columns ``unique_id``, `time_col`, and ``residual`` or one named after each of
        `value_col`. A fold uses only those dated before its first forecast. For a span, those
        with a ``ds_end`` and its length count, or else the single periods' in proportion. With the
        actuals as ``y`` beside them, ``"erm"`` corrects a bias too.
    value_col : str or list of str, default="forecast"
        The columns to reconcile, each on its own.
    quantile_cols : list of str, optional
        Columns that take the same factor as the first of `value_col`. By default, those that are
        named like ``q10``. Those named like ``model-lo-80`` always move with their model.
    by : str or list of str, optional
        Columns that tell folds apart: by default ``"cutoff"``, if it is there. Each fold is
        reconciled on the series that it has.
    time_col : str, default="ds"
    whole_units : bool, default=False
        Whether to finish with :func:`round_coherent`, within `fixed` and `bounds`.
    freq : str or int, optional
        The length of a row without a ``ds_end``, if others have one. It is inferred by default.
    label : {"start", "end"}, default="start"
        Whether the date of such a row is its week's first or last day.

    Returns
    -------
    DataFrame
        Every node, sorted by fold, node and date. Each of `value_col` holds the reconciled
        forecast, and ``base_<name>`` the one that came in. Other columns follow their rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from skforecast_hier import Hierarchy
    >>> hierarchy = Hierarchy.from_frame(pd.DataFrame({"unique_id": ["a", "b"]}), [[]])
    >>> base = pd.DataFrame({"unique_id": ["a", "b", "total"], "ds": 9, "forecast": [6, 2, 10]})
    >>> reconcile(base, hierarchy, method="wls_struct")
        level unique_id  ds  forecast  base_forecast
    0   total     total   9       9.0           10.0
    1  bottom         a   9       6.5            6.0
    2  bottom         b   9       2.5            2.0
    """
    layout = read_forecasts(forecasts, hierarchy, time_col, by)
    needed = residuals is not None and method in NEED_RESIDUALS
    past = Past.read(residuals, "residuals", layout) if needed else None
    reconciler = ReconcilerTransformer(hierarchy, method=method, nonnegative=nonnegative)
    reconciler._validate_params()
    folds: list[SpanFold] = []
    if (has_frames := is_frame(fixed) or is_frame(bounds)) or layout.has_end.any():
        folds = [SpanFold.read(hierarchy, layout, rows, freq, label) for rows in layout.folds]
    across_time = has_frames or any(fold.n_periods < len(fold.slots) for fold in folds)
    reconciler.set_params(fixed=fixed, bounds=bounds)

    names = as_list(value_col)
    columns: dict[str, Floats] = {}
    for name in names:
        # With several models, one column called residual cannot be that of them all.
        sources = ["residual", name] if len(names) == 1 else [name, "residual"]
        base = base_forecasts(layout, name, folds=[fold.slots[: fold.n_periods] for fold in folds])
        exact, result = np.empty_like(base), np.empty_like(base)
        for number, rows in enumerate(layout.folds):
            if across_time:
                slots = folds[number].slots
                exact[slots], result[slots] = folds[number].reconciled(
                    reconciler, base[slots], past, sources, whole_units
                )
            else:
                _fit(reconciler, base[rows], past, rows, sources)
                exact[rows] = reconciler.transform(base[rows])
                result[rows] = (
                    _rounded(reconciler, exact[rows], base[rows]) if whole_units else exact[rows]
                )
        columns |= {name: result, f"base_{name}": base}
        if moved := _quantile_columns(layout, name, names, quantile_cols):
            columns |= _moved_quantiles(layout, moved, base, exact, ratio(exact, base))
    return _write(layout, columns)


def _fit(
    reconciler: ReconcilerTransformer,
    base: Floats,
    past: Past | None,
    fold: slice,
    names: list[str],
) -> None:
    """Fit on a fold's past residuals, and for ERM on the forecasts that they belong to."""
    errors = None if past is None else past.before(fold, *names)
    if past is not None and reconciler.method == "erm" and "y" in past.layout.table.columns:
        actual = past.before(fold, "y")
        reconciler.fit(actual - errors, actual)
    else:
        reconciler.fit(base, residuals=errors)


def _rounded(reconciler: ReconcilerTransformer, exact: Floats, base: Floats) -> Floats:
    """Round within the reconciler's limits. Messages count the periods from 1."""
    hierarchy, fixed, bounds = reconciler.hierarchy_, reconciler.fixed, reconciler.bounds
    grids = node_limits(hierarchy, base, nonnegative=False, fixed=fixed, bounds=bounds)
    periods = Spans(np.arange(len(base)) + 1, np.arange(len(base)) + 2, dated=False)
    limits, series = SpanLimits.from_grids(periods, *grids), exact[:, hierarchy.n_aggregates :]
    return hierarchy.sum_up(WholeUnits(hierarchy, periods, limits, REMEDY).round(series))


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
        As in :func:`reconcile`, as are `hierarchy`, `value_col`, `quantile_cols`, `by`,
        `time_col` and `whole_units`. Only the series and the nodes of `level` are read.
    level : str or list of str, optional
        As in :class:`TopDownAligner`, as are `strength` and `clip`.
    history : DataFrame, optional
        The series' past sales, in the column ``y``. If given, groups are split by historical
        shares, and the series need no forecasts.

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
        moved = _quantile_columns(layout, name, names, quantile_cols)
        columns |= _moved_quantiles(layout, moved, base, result, factor)
        for fold in layout.folds if whole_units else []:
            result[fold] = round_coherent(result[fold], hierarchy)
        factor_col = "factor" if len(names) == 1 else f"factor_{name}"
        columns = {name: result, f"base_{name}": base, factor_col: factor} | columns
    return _write(layout, columns)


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
        A long frame as in :func:`reconcile`, as are `value_col`, `by` and `time_col`. Or a
        column per node, in the order of the labels or named after them.
    hierarchy : Hierarchy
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


def _quantile_columns(
    layout: Layout, name: str, names: list[str], listed: Sequence[str] | None
) -> list[str]:
    """Give the columns that move with the forecast `name`. Unnamed ones belong to the first."""
    columns = layout.table.columns
    interval = re.compile(rf"{re.escape(name)}-(lo|hi)-[\d.]+")  # as Nixtla's libraries name them
    own = [column for column in columns if interval.fullmatch(str(column))]
    unnamed = as_list(quantile_columns(columns) if listed is None else listed)
    return [column for column in unnamed * (name == names[0]) + own if column not in names]


def _moved_quantiles(
    layout: Layout, names: list[str], base: Floats, result: Floats, factor: Floats
) -> dict[str, Floats]:
    """Scale each quantile by its forecast's factor, or shift it where there is none."""
    moved = {}
    for name in names:
        given = layout.wide(name)
        moved[name] = np.where(factor >= 0, given * factor, given + result - base)
    return moved


def _write(layout: Layout, columns: dict[str, Floats]) -> Frame:
    empty = [np.isnan(values) for name, values in columns.items() if f"base_{name}" in columns]
    return layout.write(~np.all(empty, axis=0), columns)
