"""Scores by level, step ahead and selling class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skforecast_hier._panel._columns import (
    Coded,
    Table,
    as_list,
    as_table,
    gather,
    new_frame,
    require_columns,
    to_floats,
)
from skforecast_hier._panel._grids import ratio
from skforecast_hier._panel._keys import group
from skforecast_hier._panel._reserved import CUTOFF, quantile_columns
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._sales import since_first_sale
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.metrics._scales import CLASSES, SCALES, class_codes, past_scales


def evaluate(
    forecasts: Frame,
    *,
    by: str | Sequence[str] | None = "level",
    models: str | Sequence[str] = "forecast",
    baseline: str | None = None,
    history: Frame = None,
    time_col: str = "ds",
) -> Frame:
    """Score forecasts against the actuals beside them.

    ``wape`` and ``bias`` pool the volume of all rows. ``mase`` and ``rmsse`` divide a node's error
    by its one-step naive error before the origin, and average over nodes. ``wrmsse`` weighs each
    node by its volume in the horizon before the origin, and averages over origins.

    Columns like ``q10`` are the quantiles of the first model. They give the ``coverage`` of the
    widest interval, weighted as ``wrmsse`` is; the mean ``pinball`` loss; and ``scaled_crps``,
    which is twice the pinball loss over the volume.

    Parameters
    ----------
    forecasts : DataFrame
        The result of :func:`backtest`, or any frame with ``unique_id``, the actuals as ``y`` and
        the forecasts. Rows with an empty ``y`` are not scored.
    by : str or list of str or None, default="level"
        Columns to group by, such as ``"step"`` or ``"cutoff"``, and ``"selling_class"`` for
        :func:`selling_classes` within each level. Without ``"level"``, scores are means over
        levels.
    models : str or list of str, default="forecast"
        The columns to score. A backtest also has ``"base_forecast"`` and ``"seasonal_naive"``.
    baseline : str, optional
        A column whose scores are subtracted from each model's.
    history : DataFrame, optional
        The nodes' past sales, as from :meth:`Hierarchy.aggregate`. The scaled errors and the
        selling classes need it, unless `forecasts` comes from :func:`backtest`.
    time_col : str, default="ds"

    Returns
    -------
    DataFrame
        A row per group and model.

    Examples
    --------
    >>> import pandas as pd
    >>> past = pd.DataFrame({"unique_id": "tea", "ds": [1, 2, 3], "y": [8, 10, 8]})
    >>> ahead = pd.DataFrame({"unique_id": "tea", "ds": [4, 5], "y": [10, 10], "forecast": [9, 9]})
    >>> evaluate(ahead, by=None, history=past)
          model  wape  bias  mase  rmsse  wrmsse
    0  forecast   0.1  -0.1   0.5    0.5     0.5
    """
    table, by, models = as_table(forecasts, "forecasts"), as_list(by), as_list(models)
    require_columns(table, ["unique_id", "y"], "It must hold each row's node and its actual.")
    require_columns(table, models + as_list(baseline), "Name the forecasts with models=.")
    by = [name for name in by if name != "level" or name in table.columns]
    require_columns(table, set(by) - {"selling_class"}, "Choose another grouping with by=.")
    level, fold, node = (_codes(table, name) for name in ("level", CUTOFF, "unique_id"))
    if history is not None:
        scales = _scales_from(as_table(history, "history"), table, fold, time_col)
    else:
        scales = {name: to_floats(table[name]) for name in SCALES if name in table.columns}

    keys = {name: _codes(table, name) for name in by}
    if "selling_class" in by and "selling_class" not in table.columns:
        if not scales:
            raise ValueError("Selling classes come from past sales. Pass history=.")
        unit, example = group([fold, node], len(table))
        peers, _ = group([fold[example], level[example]], len(example))
        keys["selling_class"] = class_codes(scales["past_volume"][example], peers)[unit]
    result, example = group(list(keys.values()), len(table))
    actual = to_floats(table["y"])
    scorer = _Scorer.build(actual, scales, result, level, fold, node)
    scores = [scorer.point(_forecast(table, name, actual)) for name in models]
    if baseline is not None:
        reference = scorer.point(_forecast(table, baseline, actual))
        scores = [{name: score[name] - reference[name] for name in score} for score in scores]
    if quantiles := quantile_columns(table.columns):
        scores[0] |= scorer.intervals({p: to_floats(table[name]) for name, p in quantiles.items()})

    rows = np.repeat(example, len(models))
    columns: dict[str, Any] = {
        name: gather(table[name], rows) if name in table.columns else Coded(codes[rows], CLASSES)
        for name, codes in keys.items()
    }
    columns["model"] = np.tile(np.array(models, dtype=object), len(example))
    for name, first in scores[0].items():
        columns[name] = np.column_stack([s.get(name, first * np.nan) for s in scores]).ravel()
    return new_frame(columns, table.implementation)


def _codes(table: Table, name: str) -> Ints:
    """Number a column's values in sorted order; levels keep the order in which they come."""
    if name not in table.columns:
        return np.zeros(len(table), dtype=np.intp)
    codes = Coded.read(table[name]).codes + 1
    if name == "level":
        first = np.zeros(codes.max() + 1, dtype=np.intp)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return np.argsort(np.argsort(first))[codes]
    return codes


def _forecast(table: Table, name: str, actual: Floats) -> Floats:
    values = to_floats(table[name])
    if (absent := ~np.isfinite(values) & ~np.isnan(actual)).any():
        row = int(absent.argmax())
        raise ValueError(
            f"The column {name!r} has no finite forecast for {table['unique_id'][row]!r} in row "
            f"{row}. Fill it in, or drop the row for every model."
        )
    return values


def _scales_from(history: Table, table: Table, fold: Ints, time_col: str) -> dict[str, Floats]:
    """Give each row its node's scales, from the history before its fold's first date."""
    require_columns(history, ["y"], "It must hold the past sales.")
    past = Rows.read(history, ["unique_id"], time_col)
    rows = Rows.locate(table, past.keys, past.calendar, time_col)
    series = rows.series
    sales = past.grid(past.target(history["y"]), 0.0)
    sales[~since_first_sale(sales)] = np.nan
    scales = {name: np.full(len(table), np.nan) for name in SCALES}
    for number in np.unique(fold):
        chosen = np.flatnonzero((fold == number) & (series < len(sales)))
        periods = rows.period[fold == number]
        for name, values in past_scales(
            sales[:, : max(periods.min(), 0)], np.ptp(periods) + 1
        ).items():
            scales[name][chosen] = values[series[chosen]]
    return scales


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Rows nest in units (a node and a fold), in folds, in cells (a level), in results."""

    actual: Floats
    scales: dict[str, Floats]  # by unit
    unit: Ints
    fold_of_unit: Ints
    cell_of_fold: Ints
    result_of_cell: Ints

    @classmethod
    def build(
        cls,
        actual: Floats,
        scales: dict[str, Floats],
        result: Ints,
        level: Ints,
        fold: Ints,
        node: Ints,
    ) -> "_Scorer":
        unit, row = group([result, level, fold, node], len(actual))
        fold_of_unit, first_unit = group([result[row], level[row], fold[row]], len(row))
        rows = row[first_unit]
        cell_of_fold, first_fold = group([result[rows], level[rows]], len(rows))
        by_unit = {name: values[row] for name, values in scales.items()}
        return cls(actual, by_unit, unit, fold_of_unit, cell_of_fold, result[rows[first_fold]])

    def point(self, forecast: Floats) -> dict[str, Floats]:
        error = forecast - self.actual
        scores = {"wape": self._pooled(np.abs(error)), "bias": self._pooled(error)}
        if len(self.scales) == len(SCALES):
            mase = ratio(_mean(np.abs(error), self.unit), self.scales["naive_mae"])
            rmsse = np.sqrt(ratio(_mean(error**2, self.unit), self.scales["naive_mse"]))
            scores |= {
                "mase": self._averaged(mase),
                "rmsse": self._averaged(rmsse),
                "wrmsse": self._averaged(rmsse, self.scales["past_volume"]),
            }
        return scores

    def intervals(self, quantiles: dict[float, Floats]) -> dict[str, Floats]:
        gaps = {p: self.actual - values for p, values in quantiles.items()}
        pinball = np.mean([np.maximum(p * gap, (p - 1) * gap) for p, gap in gaps.items()], axis=0)
        scores = {}
        if len(gaps) > 1:
            inside = np.where(
                np.isnan(pinball), np.nan, (gaps[min(gaps)] >= 0) & (gaps[max(gaps)] <= 0)
            )
            scores["coverage"] = self._averaged(
                _mean(inside, self.unit), self.scales.get("past_volume")
            )
        scores["pinball"] = self._averaged(_mean(pinball, self.unit))
        return scores | {"scaled_crps": 2 * self._pooled(pinball)}

    def _pooled(self, errors: Floats) -> Floats:
        cell = self.cell_of_fold[self.fold_of_unit][self.unit]
        share = ratio(_mean(errors, cell), _mean(np.abs(self.actual), cell))
        return _mean(share, self.result_of_cell)

    def _averaged(self, by_unit: Floats, weights: Floats | None = None) -> Floats:
        by_fold = _mean(by_unit, self.fold_of_unit, weights)
        return _mean(_mean(by_fold, self.cell_of_fold), self.result_of_cell)


def _mean(values: Floats, groups: Ints, weights: Floats | None = None) -> Floats:
    """Average the values that are not NaN, by group."""
    seen = ~np.isnan(values)
    weights = seen if weights is None else seen * np.nan_to_num(weights)
    return ratio(
        np.bincount(groups, np.where(seen, values, 0) * weights), np.bincount(groups, weights)
    )
