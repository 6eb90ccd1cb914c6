"""Scores by level, step ahead and selling class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skforecast_hier._panel import (
    CUTOFF,
    Coded,
    Rows,
    Spans,
    Table,
    as_list,
    as_table,
    gather,
    group,
    new_frame,
    positions,
    quantile_columns,
    ratio,
    require_columns,
    since_first_sale,
    to_floats,
)
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.hierarchy._longer_periods import LongerPeriods
from skforecast_hier.metrics._scales import (
    CLASSES,
    SCALES,
    class_codes,
    past_scales,
    pinball,
    scales_of_sums,
)


def evaluate(
    forecasts: Frame,
    *,
    by: str | Sequence[str] | None = "level",
    models: str | Sequence[str] = "forecast",
    baseline: str | None = None,
    history: Frame = None,
    time_col: str = "ds",
    period: Any = None,
    label: str = "start",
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
        A column whose scores are subtracted from each model's, so that a negative error is a gain.
        The scores of quantiles stay as they are.
    history : DataFrame, optional
        The nodes' past sales, as from :meth:`Hierarchy.aggregate`. The scaled errors and the
        selling classes need it, unless `forecasts` comes from :func:`backtest`.
    time_col : str, default="ds"
        The column of dates or integer periods.
    period : str, int or DataFrame, optional
        Longer periods, as in :meth:`HierarchicalForecaster.forecast`. Each origin's rows are summed
        over them first, and ``step`` then counts them. Quantiles cannot be summed, so to score
        those, give `period` to :func:`backtest` instead. Either way, the naive error that scales a
        sum is multiplied by the number of periods in it.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day, for `period`.

    Returns
    -------
    DataFrame
        A row per group and model.

    See Also
    --------
    backtest : Gives the frame to score.
    ErrorDisplay : Plots a score by level.

    References
    ----------
    Hyndman and Koehler (2006), "Another look at measures of forecast accuracy", for MASE.
    Makridakis, Spiliotis and Assimakopoulos (2022), "M5 accuracy competition", for WRMSSE.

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
    scales = {name: to_floats(table[name]) for name in SCALES if name in table.columns}
    if history is not None:
        scales = _scales_from(as_table(history, "history"), table, time_col, label)
    if period is not None:
        longer = LongerPeriods(period, time_col, None, label)
        table, scales = _in_periods(table, scales, models + as_list(baseline), by, longer)
    require_columns(table, set(by) - {"selling_class"}, "Choose another grouping with by=.")
    level, fold, node = (_codes(table, name) for name in ("level", CUTOFF, "unique_id"))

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


def _scales_from(history: Table, table: Table, time_col: str, label: str) -> dict[str, Floats]:
    """Give each row its node's scales, from the history before its fold's first date."""
    require_columns(history, ["y"], "It must hold the past sales.")
    past, fold = Rows.read(history, ["unique_id"], time_col), _codes(table, CUTOFF)
    calendar = replace(past.calendar, dated_by_end=label == "end")
    known = Spans.of_periods(calendar, np.arange(past.shape[1]))
    spans, usual = Spans.read(table, time_col, calendar, "forecasts"), known.length.mean()
    nodes = Coded.read(table["unique_id"])
    series = positions(nodes.names, past.keys.labels)[nodes.codes]
    sales = past.grid(past.target(history["y"]), 0.0)
    sales[~since_first_sale(sales)] = np.nan
    scales = {name: np.full(len(table), np.nan) for name in SCALES}
    for number in np.unique(fold):
        chosen, own = np.flatnonzero((fold == number) & (series >= 0)), spans.take(fold == number)
        horizon = max(round((own.stop.max() - own.start.min()) / usual), 1)
        for name, values in past_scales(sales[:, known.stop <= own.start.min()], horizon).items():
            scales[name][chosen] = values[series[chosen]]
    lengths = spans.length / usual
    return scales_of_sums(scales, lengths.round() if calendar.unit == "month" else lengths)


def _in_periods(
    table: Table, scales: dict[str, Floats], models: list[str], by: list[str], longer: LongerPeriods
) -> tuple[Table, dict[str, Floats]]:
    """Sum the actuals and the forecasts of the rows that are scored over longer periods."""
    actual = to_floats(table["y"])
    unscored = np.where(np.isnan(actual), np.nan, 0)
    values = {name: _forecast(table, name, actual) + unscored for name in ["y", *models]}
    values |= {name: own + unscored for name, own in scales.items()} | {"_count": 1 + unscored}
    keys = {"level", CUTOFF, "unique_id", *by} & set(table.columns) - {"step", longer.time_col}
    table = longer.sum_rows(table, values, _codes(table, CUTOFF), sorted(keys))
    count = to_floats(table["_count"])
    return table, scales_of_sums({name: to_floats(table[name]) / count for name in scales}, count)


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Rows nest in units (a node and a fold), in folds, in cells (a level), in results."""

    actual: Floats
    scales: dict[str, Floats]  # by row
    volume: Floats | None  # by unit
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
        volume = _mean(scales["past_volume"], unit) if "past_volume" in scales else None
        return cls(
            actual, scales, volume, unit, fold_of_unit, cell_of_fold, result[rows[first_fold]]
        )

    def point(self, forecast: Floats) -> dict[str, Floats]:
        error = forecast - self.actual
        scores = {"wape": self._pooled(np.abs(error)), "bias": self._pooled(error)}
        if len(self.scales) == len(SCALES):
            mase = _mean(ratio(np.abs(error), self.scales["naive_mae"]), self.unit)
            rmsse = np.sqrt(_mean(ratio(error**2, self.scales["naive_mse"]), self.unit))
            scores |= {
                "mase": self._averaged(mase),
                "rmsse": self._averaged(rmsse),
                "wrmsse": self._averaged(rmsse, self.volume),
            }
        return scores

    def intervals(self, quantiles: dict[float, Floats]) -> dict[str, Floats]:
        gaps = {p: self.actual - values for p, values in quantiles.items()}
        loss = np.mean([pinball(gap, p) for p, gap in gaps.items()], axis=0)
        scores = {}
        if len(gaps) > 1:
            inside = np.where(
                np.isnan(loss), np.nan, (gaps[min(gaps)] >= 0) & (gaps[max(gaps)] <= 0)
            )
            scores["coverage"] = self._averaged(_mean(inside, self.unit), self.volume)
        scores["pinball"] = self._averaged(_mean(loss, self.unit))
        return scores | {"scaled_crps": 2 * self._pooled(loss)}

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
