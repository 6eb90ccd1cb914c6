"""Reconciliation on long frames, matched on labels and dates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skforecast_hier._panel import Spans, as_list, is_frame, ratio
from skforecast_hier._typing import Floats, Frame
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import REMEDY
from skforecast_hier.reconciliation._columns import moved_quantiles, moving_columns, write_forecasts
from skforecast_hier.reconciliation._folds import Past, base_forecasts, read_forecasts
from skforecast_hier.reconciliation._limits import node_limits
from skforecast_hier.reconciliation._methods import (
    METHODS,
    NEED_RESIDUALS,
    FittedMethod,
    Limits,
    node_volume,
)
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
        The nodes, and how they add up.
    method : str, default="wls_struct"
        As in :class:`ReconcilerTransformer`. The methods up to ``"wls_var"`` work across time.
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
        The column of dates or integer periods.
    nonnegative : bool or "clip", default=False
        Whether no series may be negative, as in :class:`ReconcilerTransformer`.
    fixed : list of str, or DataFrame, optional
        The labels of the nodes that keep their forecast, or a frame of the rows that do.
    bounds : dict or DataFrame, optional
        A pair ``(lower, upper)`` for some labels, or a frame of rows with the columns ``lower`` and
        ``upper``. A frame, here or as `fixed`, needs a method up to ``"wls_var"``.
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

    See Also
    --------
    ReconcilerTransformer : Does the same in a Pipeline.
    naive_residuals : Gives residuals for forecasts that come without any.
    align : Scales the series to one level instead.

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
    if method not in METHODS:
        raise ValueError(
            parameter("method", method) + f" is unknown. Use one of {', '.join(METHODS)}."
        )
    if nonnegative not in (True, False, "clip"):
        raise ValueError(f"nonnegative must be True, False or 'clip', not {nonnegative!r}.")
    if not (bounds is None or isinstance(bounds, Mapping) or is_frame(bounds)):
        raise TypeError(f"bounds must map labels to pairs, or be a frame. Got {bounds!r}.")
    layout = read_forecasts(forecasts, hierarchy, time_col, by)
    needed = residuals is not None and method in NEED_RESIDUALS
    past = Past.read(residuals, "residuals", layout) if needed else None
    limits = Limits(nonnegative, fixed, bounds)
    folds: list[SpanFold] = []
    if (has_frames := is_frame(fixed) or is_frame(bounds)) or layout.has_end.any():
        folds = [SpanFold.read(hierarchy, layout, rows, freq, label) for rows in layout.folds]
    across_time = has_frames or any(fold.n_periods < len(fold.slots) for fold in folds)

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
                    method, limits, base[slots], past, sources, whole_units
                )
            else:
                fitted = _fitted(hierarchy, method, base[rows], past, rows, sources)
                exact[rows] = result[rows] = fitted.reconcile(base[rows], limits)
                if whole_units:
                    result[rows] = _rounded(hierarchy, limits, exact[rows], base[rows])
        columns |= {name: result, f"base_{name}": base}
        if moved := moving_columns(layout, name, names, quantile_cols):
            columns |= moved_quantiles(layout, moved, base, exact, ratio(exact, base))
    return write_forecasts(layout, columns)


def _fitted(
    hierarchy: Hierarchy,
    method: str,
    base: Floats,
    past: Past | None,
    fold: slice,
    names: list[str],
) -> FittedMethod:
    """Fit on a fold's past residuals, and for ERM on the forecasts that they belong to."""
    if past is None:
        return FittedMethod.fit(
            hierarchy, method, node_volume(hierarchy, base) if method == "wls_volume" else None
        )
    errors, past_base = past.before(fold, *names), None
    if method == "erm" and "y" in past.layout.table.columns:
        past_base = past.before(fold, "y") - errors
    return FittedMethod.fit(hierarchy, method, None, errors, past_base)


def _rounded(hierarchy: Hierarchy, given: Limits, exact: Floats, base: Floats) -> Floats:
    """Round within the limits. Messages count the periods from 1."""
    grids = node_limits(hierarchy, base, nonnegative=False, fixed=given.fixed, bounds=given.bounds)
    periods = Spans(np.arange(len(base)) + 1, np.arange(len(base)) + 2, dated=False)
    limits, series = SpanLimits.from_grids(periods, *grids), exact[:, hierarchy.n_aggregates :]
    return hierarchy.sum_up(WholeUnits(hierarchy, periods, limits, REMEDY).round(series))
