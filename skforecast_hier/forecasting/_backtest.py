"""Forecasts from rolling origins, beside what happened."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from skforecast_hier._panel import Periods, Rows, as_table, quantile_name
from skforecast_hier._params import COUNT, validate_params
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.forecasting._forecaster import HierarchicalForecaster
from skforecast_hier.forecasting._result import ForecastResult, read_probabilities
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.metrics._outcome import Outcome
from skforecast_hier.model_selection import PanelTimeSeriesSplit
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._findings import (
    Finding,
    condensed,
    findings_frame,
    refuse,
    warn_if_material,
)
from skforecast_hier.sales._reading import read_actuals, read_sales, unloaded_cells
from skforecast_hier.sales._rules import checked_rules


@validate_params(
    {
        "forecaster": [HierarchicalForecaster],
        "cv": [COUNT, "cv_object"],
        "refit": ["boolean", COUNT],
        "n_jobs": [Integral, None],
        "progress": ["boolean", callable],
        "return_findings": ["boolean"],
    },
    prefer_skip_nested_validation=False,
)
def backtest(
    forecaster: HierarchicalForecaster,
    X: Frame,
    y: Any,
    *,
    cv: Any = 3,
    quantiles: Sequence[float] | None = None,
    period: Any = None,
    refit: bool | int = True,
    n_jobs: int | None = None,
    progress: bool | Callable[[int, int], None] = False,
    return_findings: bool = False,
) -> Any:
    """Forecast every node from several past origins, for :func:`evaluate`.

    Each forecast knows the sales up to its origin, and the covariates of the periods after it.
    Series that first appear after an origin are left out of it. Where a series' ``y`` is empty, it
    was not fully available or the table's last period is incomplete, it is left out of the
    aggregates' actuals and forecasts alike.

    Parameters
    ----------
    forecaster : HierarchicalForecaster
        It is cloned, and stays as it is.
    X : DataFrame
    y : array-like of shape (n_rows,)
    cv : int or splitter, default=3
        A :class:`PanelTimeSeriesSplit`, or the number of origins, one horizon apart.
    quantiles : list of float, optional
    period : str, int or DataFrame, optional
        Longer periods to score, as in :meth:`HierarchicalForecaster.forecast`. In one that has
        begun, the actuals so far are part of both ``y`` and the forecasts.
    refit : bool or int, default=True
        Whether to train at every origin, at the first only, or at every n-th. In between, the
        origin is moved with ``update``.
    n_jobs : int, optional
        How many fits to run at once.
    progress : bool or callable, default=False
        Whether to print a line as origins finish, or a function of their number and the total.
    return_findings : bool, default=False
        Whether to return a second frame, with the findings of :func:`check_sales` on the whole
        table and what was left out of each origin.

    Returns
    -------
    DataFrame
        The columns of ``forecast``; the ``cutoff``, the ``step`` ahead and the actual ``y``; the
        ``seasonal_naive`` forecast; and each node's ``past_volume``, ``naive_mae`` and
        ``naive_mse``, which weigh and scale its errors.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, evaluate, make_retail_panel
    >>> sales = make_retail_panel(n_items=16, n_stores=2, n_periods=80)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4)
    >>> results = backtest(forecaster, sales.drop(columns="y"), sales["y"], cv=2)
    >>> evaluate(results)["level"].tolist()
    ['total', 'store', 'bottom']
    """
    if cv is None or isinstance(cv, Integral):
        cv = PanelTimeSeriesSplit(
            int(cv or 3),
            horizon=forecaster.horizon,
            time_col=forecaster.time_col,
            freq=forecaster.freq,
        )
    forecaster, X, y, whole = read_whole_table(
        forecaster, X, y, "backtest(..., return_findings=True)"
    )
    folds = list(cv.split(X, y) if hasattr(cv, "split") else cv)
    size = int(refit) or len(folds)
    runs = (folds[start : start + size] for start in range(0, len(folds), size))
    report = _print_progress if progress is True else progress
    origins: list[tuple[Frame, list[Finding]]] = []
    unloaded = unloaded_cells(whole)
    jobs = (
        delayed(_run)(clone(forecaster), X, y, run, quantiles, period, unloaded) for run in runs
    )
    for results in Parallel(n_jobs, return_as="generator")(jobs):
        origins += results
        if report:
            report(len(origins), len(folds))
    frame = nw.maybe_reset_index(nw.concat(as_table(own) for own, _ in origins)).to_native()
    findings = whole.findings + condensed(finding for _, found in origins for finding in found)
    return (frame, findings_frame(findings, whole.calendar)) if return_findings else frame


def read_table_as(forecaster: HierarchicalForecaster, X: Frame, y: Any) -> Assortment:
    """Read a table as a forecaster would, without fitting or refusing anything."""
    return read_sales(X, y, Settings.resolve(forecaster.get_params(deep=False), X.columns).schema)


def read_whole_table(
    forecaster: HierarchicalForecaster, X: Frame, y: Any, where: str
) -> tuple[HierarchicalForecaster, Frame, Any, Assortment]:
    """Read a table that is to be scored against, and warn once in place of the forecaster's copy.

    The whole table shows which of its last rows are no actuals. No forecast learns anything of
    that.
    """
    schema = Settings.resolve(forecaster.get_params(deep=False), as_table(X).columns).schema
    X, y, whole = read_actuals(X, y, schema)
    refuse(whole.findings)
    if schema.rules.warn:
        warn_if_material(whole.findings, whole.volume, where, 5)
    return clone(forecaster).set_params(rules=checked_rules(schema.rules, warn=False)), X, y, whole


def rolling_forecasts(
    forecaster: HierarchicalForecaster,
    X: Frame,
    y: Any,
    folds: Iterable[tuple[Ints, Ints]],
    unloaded: Rows,
) -> Iterator[tuple[Outcome, ForecastResult]]:
    """Fit at the first of the origins, update for the others, and give what happened after each."""

    def rows(positions: Ints) -> tuple[Frame, Any]:
        return as_table(X)[positions].to_native(), _safe_indexing(y, positions)

    seen = None
    for train, test in folds:
        if seen is None:
            forecaster.fit(*rows(train))
        else:
            forecaster.update(*rows(train[~np.isin(train, seen)]))
        seen = train
        columns: Any = forecaster.time_col, forecaster.gaps, forecaster.available_col
        outcome = Outcome.read(forecaster.history_, *rows(test), *columns).without(unloaded)
        yield outcome, forecaster.forecast_result(outcome.X, hindsight=True)


def _run(
    forecaster: HierarchicalForecaster,
    X: Frame,
    y: Any,
    folds: list[tuple[Ints, Ints]],
    quantiles: Sequence[float] | None,
    period: Any,
    unloaded: Rows,
) -> list[tuple[Frame, list[Finding]]]:
    return [
        (
            _beside(outcome, result, quantiles, period, forecaster.horizon),
            outcome.left_out(unloaded.calendar),
        )
        for outcome, result in rolling_forecasts(forecaster, X, y, folds, unloaded)
    ]


def _beside(
    outcome: Outcome,
    result: ForecastResult,
    quantiles: Sequence[float] | None,
    period: Any,
    horizon: int,
) -> Frame:
    """Write one origin's forecasts beside the actuals."""
    if period is None:
        return outcome.beside(result.hierarchy, result.columns(quantiles), horizon)
    n_steps, n_past = len(outcome.actual), outcome.history.n_periods
    periods = Periods.cut(period, result.rows.calendar, n_steps, n_past, result.time_col)
    columns = {}
    if probabilities := read_probabilities(quantiles):
        is_scored = ~np.isnan(outcome.actual)
        (found,) = result.simulation.quantiles(probabilities, periods, [None], None, is_scored)
        columns = dict(zip(map(quantile_name, probabilities), found, strict=True))
    return outcome.beside(result.hierarchy, result.columns(), horizon, periods, columns)


def _print_progress(done: int, total: int) -> None:
    print(f"Backtested {done} of {total} origins", file=sys.stderr)
