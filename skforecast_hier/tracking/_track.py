"""Past plans beside what happened."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skforecast_hier._panel import (
    BEFORE_OVERRIDES,
    COMPLETE,
    CUTOFF,
    Calendar,
    Periods,
    Rows,
    Spans,
    as_list,
    as_table,
    group,
    new_frame,
    quantile_columns,
    require_columns,
)
from skforecast_hier._params import PANEL_COLUMNS, one_of, validate_params
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy._levels import tag_columns
from skforecast_hier.metrics._scales import SCALES, scales_of_sums
from skforecast_hier.tracking._actuals import Actuals
from skforecast_hier.tracking._exceptions import exceptions
from skforecast_hier.tracking._plans import Plans, check_plan, plan_levels, shared_frequency


@validate_params(
    {
        **PANEL_COLUMNS,
        "target_col": [str],
        "available_col": [str, None],
        "gaps": [one_of({"zero", "missing"})],
        "label": [one_of({"start", "end"})],
        "return_exceptions": ["boolean"],
    }
)
def track(
    plans: Frame | Sequence[Frame],
    sales: Frame,
    *,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    available_col: str | None = None,
    gaps: str = "zero",
    freq: str | int | None = None,
    label: str = "start",
    return_exceptions: bool = False,
) -> Any:
    """Put past plans beside what was sold, and beside each other.

    Parameters
    ----------
    plans : DataFrame or list of DataFrame
        Plans as :meth:`HierarchicalForecaster.forecast` gives them, for single or longer periods.
        One without ``cutoff`` is taken to be made just before its first period.
    sales : DataFrame
        A row per series and period. Tags that it lacks come from the plans. With the history from
        before the plans, errors are also scaled, and exceptions are ranked by each node's own
        noise.
    id_col : str or list of str, default="unique_id"
        What identifies a series in `sales`.
    time_col : str, default="ds"
        The column of dates or integer periods.
    target_col : str, default="y"
        The sales. An empty value is not scored.
    available_col : str, optional
        A flag or a share of the period. A series is scored only where it was fully available. What
        is not scored is left out of the aggregates' actuals and forecasts alike.
    gaps : {"zero", "missing"}, default="zero"
        Whether a series without a row sold nothing, or is not scored.
    freq : str or int, optional
        The length of a period of the sales. By default, that of the plans.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day.
    return_exceptions : bool, default=False
        Whether to return the exceptions too.

    Returns
    -------
    tracked : DataFrame
        The plans' rows, ready for :func:`evaluate`, with these further columns:

        - ``step``, and the actual ``y``, which is empty until the sales cover the whole period. An
          aggregate's includes any series that the plan did not have.
        - ``previous_forecast``, from the latest earlier plan, and the ``revision`` since.
        - ``override_gain``, if any plan had overrides: the absolute error without them, less that
          with them.
        - Those of :func:`backtest` that need the history, if `sales` has it.
    exceptions : DataFrame
        The nodes that are further from their forecast in up to four of the latest periods, or from
        their previous plan, than chance explains. The ``kind`` is ``sold_more``, ``sold_less``,
        ``no_sales``, ``unplanned`` or ``revised``. From ``start`` to ``end``, ``expected`` and
        ``found`` differ by ``score`` standard deviations. It is at least 3, and the highest is
        first.

    See Also
    --------
    backtest : Scores the forecasts that would have been made, and not those that were.

    Examples
    --------
    >>> import pandas as pd
    >>> plan = pd.DataFrame({"unique_id": ["tea", "jam"], "ds": 2, "forecast": [9, 30]})
    >>> sales = pd.DataFrame({"unique_id": ["tea"], "ds": [2], "y": [10]})
    >>> tracked, exceptions = track(plan, sales, return_exceptions=True)
    >>> tracked[["unique_id", "forecast", "y"]]
      unique_id  forecast     y
    0       tea       9.0  10.0
    1       jam      30.0   0.0
    >>> exceptions[["kind", "unique_id"]]
           kind unique_id
    0  no_sales       jam
    """
    given = plans if isinstance(plans, list | tuple) else [plans]
    tables, table = [as_table(plan, "plans") for plan in given], as_table(sales, "sales")
    if not tables:
        raise ValueError("plans is empty. Pass a plan, or a list of them.")
    for plan in tables:
        check_plan(plan, time_col)
    require_columns(table, [target_col], "Name the sales with " + parameter("target_col") + ".")
    require_columns(
        table, as_list(available_col), "It is named in " + parameter("available_col") + "."
    )
    levels, id_cols = plan_levels(tables, table.columns), as_list(id_col)
    tags = tag_columns(levels)
    rows = Rows.read(
        table,
        id_cols,
        time_col,
        [name for name in tags if name in table.columns],
        freq or shared_frequency(tables, table, time_col),
    )
    rows = replace(rows, calendar=(calendar := replace(rows.calendar, dated_by_end=label == "end")))
    found = Plans.read(tables, calendar, time_col, ["level", "unique_id", *id_cols, *tags])
    actuals = Actuals.read(
        table, rows, rows.target(table[target_col]), found, levels, gaps, available_col
    )

    period, step = _steps(found, calendar)
    values = _compared(found, actuals, step)
    backend, periods = tables[0].implementation, Periods.of_spans(found.spans, calendar, 1, 0)
    columns: dict[str, Any] = found.keys | {CUTOFF: calendar.write(found.origin, backend)}
    if found.has_ends:
        columns |= periods.columns(found.span, time_col, backend) | {COMPLETE: found.is_complete}
    else:
        columns[time_col] = calendar.write(period, backend)
    tracked = new_frame(columns | {"step": step} | values, backend)
    return (
        (tracked, exceptions(found, actuals, values, periods, backend))
        if return_exceptions
        else tracked
    )


def _steps(plans: Plans, calendar: Calendar) -> tuple[Ints, Ints]:
    """Give the period in which each row starts, and how many of its plan's periods ahead it is."""
    first = plans.origin.min()
    shortest = Spans.of_periods(calendar, np.arange(first, first + 13)).length.min()
    start = Spans.of_periods(calendar, np.array([first])).start[0]
    # The clock may go back, so there is a period to spare.
    candidates = np.arange(first, first + (plans.spans.start.max() - start) // shortest + 2)
    starts = Spans.of_periods(calendar, candidates).start
    period = (first + np.searchsorted(starts, plans.spans.start))[plans.span]
    if not plans.has_ends:
        return period, period - plans.origin
    step = np.empty(len(period), dtype=np.intp)
    plan, _ = group([plans.number, plans.origin - first], len(period))
    for number in np.unique(plan):
        own = plan == number
        step[own] = 1 + np.unique(plans.span[own], return_inverse=True)[1]
    return period, step


def _compared(plans: Plans, actuals: Actuals, step: Ints) -> dict[str, Floats]:
    """Give the actuals, the plans' numbers, and what follows from both."""
    values, previous = {"y": actuals.by_row(plans)}, plans.previous_forecast()
    values |= {name: own for name, own in plans.values.items() if name != "y"}
    values |= {"previous_forecast": previous, "revision": values["forecast"] - previous}
    lost = actuals.left_out(plans, values["forecast"])
    for name in quantile_columns(values):
        values[name] = np.maximum(values[name] - lost, np.minimum(values[name], 0))
    for name in {"forecast", "base_forecast", BEFORE_OVERRIDES} & set(values):
        values[name] = values[name] - actuals.left_out(plans, values[name])
    if BEFORE_OVERRIDES in values:
        before, after = (
            np.abs(values[name] - values["y"]) for name in (BEFORE_OVERRIDES, "forecast")
        )
        values["override_gain"] = before - after
    if yardsticks := actuals.yardsticks(plans, step):
        scales = {name: yardsticks[name] for name in SCALES}
        values |= yardsticks | scales_of_sums(scales, actuals.n_periods[plans.span])
    return values
