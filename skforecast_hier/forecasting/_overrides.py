"""From a planner's overrides to limits on the plan."""

from dataclasses import replace

import numpy as np

from skforecast_hier._errors import warn
from skforecast_hier._panel import END, STAMP, Calendar, Spans, as_table, name_rows, to_floats
from skforecast_hier._typing import Frame
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._span_limits import SpanLimits
from skforecast_hier.sales import SalesDataWarning


def read_overrides(
    frame: Frame, hierarchy: Hierarchy, calendar: Calendar, steps: Spans, n_past: int, time_col: str
) -> SpanLimits:
    """Read and check the overrides of some `steps`, which follow `n_past` periods of history."""
    table = as_table(frame, "overrides")
    if END not in table.columns and f"{time_col}_end" in table.columns:
        table = table.rename({f"{time_col}_end": END})
    if not {"forecast", "revenue"} & set(table.columns):
        raise ValueError("overrides needs the column 'forecast' or 'revenue', to hold its values.")
    units, money = (
        to_floats(table[name]) if name in table.columns else np.full(len(table), np.nan)
        for name in ("forecast", "revenue")
    )
    values = np.where(np.isnan(units), money, units)
    new = SpanLimits.read(table, "overrides", hierarchy, calendar, time_col)
    new = replace(new, lower=values, upper=values, is_money=np.isnan(units))
    has_value = ~np.isnan(values)
    new, has_both = new.take(has_value), ~np.isnan(units + money)[has_value]
    first = Spans.of_periods(calendar, np.array([-n_past])).start
    horizon = f"the horizon, which runs {steps.show()}"
    problems = {
        "Give each row a 'forecast' or a 'revenue', and not both.": has_both,
        "The value is infinite. Correct it.": np.isinf(new.lower),
        "Duplicate rows for one node and span. Keep one.": new.repeated(),
        f"The span reaches outside {horizon}. Shorten it, or fit with a longer horizon.": (
            new.spans.stop > steps.stop[-1]
        ),
        f"The span is over before {horizon}. Drop the row.": new.spans.stop <= steps.start[0],
        "The span starts before the history, so its sales so far are unknown. Shorten it.": (
            new.spans.start < first
        ),
    }
    for problem, is_wrong in problems.items():
        new.refuse(is_wrong, "overrides", hierarchy, problem)
    _warn_of_week_dates(new, calendar)
    return new


def _warn_of_week_dates(limits: SpanLimits, calendar: Calendar) -> None:
    """Warn of spans from one week's date to another's, which cover one day of one of them."""
    spans = limits.spans
    if calendar.unit != "day" or calendar.step == 1:
        return
    edges = np.array([spans.start, spans.stop]).astype(STAMP)
    days = edges.astype("M8[D]").astype(np.int64) - [[0], [1]]
    is_odd = ((days - calendar.start) % calendar.step == 0).all(axis=0)
    if (is_odd := is_odd & (edges != edges.astype("M8[M]")).any(axis=0)).any():
        message = (
            name_rows(limits.row[is_odd], "overrides") + f" ({spans.show(is_odd.argmax())}) "
            f"covers one day of its {'first' if calendar.dated_by_end else 'last'} period, as "
            "a span is counted in days. For whole periods, give their first and their last day."
        )
        warn(message, SalesDataWarning)
