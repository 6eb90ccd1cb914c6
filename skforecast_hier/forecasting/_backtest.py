"""Forecasts from rolling origins, beside what happened."""

import sys
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skforecast_hier._panel import Periods, as_table, quantile_name
from skforecast_hier._params import COUNT, validate_params
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.forecasting._forecaster import HierarchicalForecaster
from skforecast_hier.forecasting._result import ForecastResult, read_probabilities
from skforecast_hier.forecasting._rolling import Rolling, read_for_scoring
from skforecast_hier.metrics._outcome import Outcome
from skforecast_hier.model_selection import PanelTimeSeriesSplit
from skforecast_hier.sales._findings import (
    Finding,
    condensed,
    findings_frame,
)
from skforecast_hier.sales._sources import WorkerRows


@validate_params(
    {
        "forecaster": [HierarchicalForecaster],
        "cv": [COUNT, "cv_object"],
        "refit": ["boolean", COUNT],
        "n_jobs": [Integral, None],
        "progress": ["boolean", callable],
        "return_findings": ["boolean"],
    }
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
        The table, as in :meth:`HierarchicalForecaster.fit`. Of a Dask DataFrame, only the rows that
        are scored reach this process.
    y : array-like of shape (n_rows,)
        The sales.
    cv : int or splitter, default=3
        A :class:`PanelTimeSeriesSplit`, or the number of origins, one horizon apart.
    quantiles : list of float, optional
        Probabilities, each of which gives a column such as ``q10``.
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

    See Also
    --------
    evaluate : Turns the result into scores.
    track : Scores the plans that were really made.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, evaluate, make_retail_panel
    >>> sales = make_retail_panel(n_items=16, n_stores=2, n_periods=80)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4)
    >>> results = backtest(forecaster, sales.drop(columns="y"), sales["y"], cv=2)
    >>> evaluate(results)["level"].tolist()
    ['total', 'store', 'bottom']
    """
    rolling, whole = read_for_scoring(forecaster, X, y, "backtest(..., return_findings=True)")
    report = _print_progress if progress is True else progress or None
    frame, left_out = score_origins(rolling, cv, quantiles, period, refit, n_jobs, report)
    if return_findings:
        return frame, findings_frame(whole.findings + left_out, whole.calendar)
    return frame


def score_origins(
    rolling: Rolling,
    cv: Any,
    quantiles: Sequence[float] | None,
    period: Any,
    refit: int = 1,
    n_jobs: int | None = None,
    report: Callable[[int, int], None] | None = None,
) -> tuple[Frame, list[Finding]]:
    """Do a :func:`backtest` of a table that has been read, and say what it left out."""
    if cv is None or isinstance(cv, Integral):
        names = {
            name: getattr(rolling.forecaster, name) for name in ("horizon", "time_col", "freq")
        }
        cv = PanelTimeSeriesSplit(int(cv or 3), **names)
    if isinstance(rolling.rows, WorkerRows):
        if not hasattr(cv, "split"):
            raise TypeError(
                "A Dask DataFrame has no row numbers. Pass a number or a splitter as cv."
            )
        n_jobs = 1  # each fit is spread over all the workers already
    folds = list(cv.split(*rolling.rows.for_splitting) if hasattr(cv, "split") else cv)
    size = int(refit) or len(folds)
    runs = (folds[start : start + size] for start in range(0, len(folds), size))
    origins: list[tuple[Frame, list[Finding]]] = []
    jobs = (delayed(_run)(rolling, run, quantiles, period) for run in runs)
    for results in Parallel(n_jobs, return_as="generator")(jobs):
        origins += results
        if report:
            report(len(origins), len(folds))
    frame = nw.maybe_reset_index(nw.concat(as_table(own) for own, _ in origins)).to_native()
    return frame, condensed(finding for _, found in origins for finding in found)


def _run(
    rolling: Rolling, folds: list[tuple[Ints, Ints]], quantiles: Sequence[float] | None, period: Any
) -> list[tuple[Frame, list[Finding]]]:
    return [
        (
            _beside(outcome, result, quantiles, period, rolling.forecaster.horizon),
            outcome.left_out(rolling.unloaded.calendar),
        )
        for outcome, result in rolling.forecasts(folds)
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
