"""A scorer on every level of the hierarchy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skforecast_hier._panel import Panel, Rows, as_table
from skforecast_hier._params import one_of, validate_params
from skforecast_hier._typing import Frame
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._levels import Levels, tag_columns
from skforecast_hier.metrics._evaluate import evaluate
from skforecast_hier.metrics._outcome import Outcome
from skforecast_hier.metrics._past import SalesSoFar


@validate_params({"metric": [one_of({"wrmsse", "rmsse", "mase", "wape", "wape_plus_bias"})]})
def hierarchical_scorer(metric: str = "wrmsse", *, levels: Levels | None = None) -> Any:
    """Make a scorer for ``scoring=`` that averages an error over all levels, negated.

    It scores a :class:`HierarchicalForecaster`, or a Pipeline with a :class:`LagFeatures` step,
    on the periods after those that it was fitted on. The scales come from that fit. The
    training rows themselves have no forecast, so a train score is NaN.

    Parameters
    ----------
    metric : {"wrmsse", "rmsse", "mase", "wape", "wape_plus_bias"}, default="wrmsse"
        As in :func:`evaluate`.
    levels : list of lists of str, or dict, optional
        The levels to score. By default the forecaster's, and for a Pipeline the total.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(10, 2, 60)
    >>> X, y, past = sales.drop(columns="y"), sales["y"], sales["ds"] < "2023-01-30"
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4).fit(X[past], y[past])
    >>> -1 < hierarchical_scorer()(forecaster, X[~past], y[~past]) < 0
    True
    """
    return _HierarchicalScorer(metric, levels)


@dataclass(frozen=True)
class _HierarchicalScorer:
    metric: str
    levels: Levels | None

    def __call__(self, estimator: Any, X: Frame, y: Any) -> float:
        keeper = _history_keeper(estimator)
        history = keeper.history_
        is_forecaster = hasattr(keeper, "hierarchy_")
        if _are_training_rows(history, X, y, keeper.time_col):
            return np.nan
        outcome = Outcome.read(
            SalesSoFar.of_panel(history),
            X,
            y,
            keeper.time_col,
            *((keeper.gaps, keeper.available_col) if is_forecaster else ("missing",)),
        )
        levels = self.levels if self.levels is not None else getattr(keeper, "levels", [[]])
        if absent := [name for name in tag_columns(levels) if name not in history.keys.columns]:
            raise ValueError(
                f"The column {absent[0]!r} in levels is not a tag of the series that were fitted: "
                f"those are {history.keys.tags}. It must be text, and the same within each series."
            )
        hierarchy = Hierarchy.from_keys(history.keys, levels, outcome.backend)
        if keeper is estimator and is_forecaster:  # it also forecasts the rows that an export omits
            series = keeper.forecast_result(outcome.X, hindsight=True).series_forecast
        else:
            series = np.full(outcome.actual.shape, np.nan)
            series[outcome.rows.period, outcome.rows.series] = estimator.predict(outcome.X)
        frame = outcome.beside(hierarchy, {"forecast": hierarchy.sum_up(series)}, keeper.horizon)
        scores = as_table(evaluate(frame))
        if self.metric == "wape_plus_bias":
            return -float(np.nanmean((scores["wape"] + scores["bias"].abs()).to_numpy()))
        return -float(np.nanmean(scores[self.metric].to_numpy()))


def _are_training_rows(history: Panel, X: Frame, y: Any, time_col: str) -> bool:
    if not np.isclose(
        np.nansum(np.asarray(y, dtype=np.float64)),
        np.nansum(history.sales, dtype=np.float64),
        1e-12,
    ):
        return False
    rows = Rows.locate(as_table(X), history.keys.only(), history.calendar, time_col)
    return rows.shape[1] == history.n_periods


def _history_keeper(estimator: Any) -> Any:
    """Find the fitted part that remembers the sales up to the origin."""
    parts = [estimator]
    while parts:
        part = parts.pop()
        if hasattr(type(part), "history_"):
            return part
        if isinstance(part, Pipeline):
            parts += [step for _, step in part.steps]
        else:
            wrapped = ("estimator_", "best_estimator_", "regressor_", "transformer_")
            parts += [getattr(part, name) for name in wrapped if hasattr(part, name)]
    raise TypeError(
        "hierarchical_scorer needs a fitted HierarchicalForecaster, or a Pipeline with a "
        f"LagFeatures step. For {type(estimator).__name__}, use demand_scorer."
    )
