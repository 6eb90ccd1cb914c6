"""Findings that change no cell: what each covariate is, and which series have come and gone."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from skforecast_hier._panel import (
    LARGEST_COUNT,
    ONE_DAY,
    Calendar,
    Covariate,
    Keys,
    Panel,
    first,
    has_sale,
    in_series_blocks,
    latest,
    ratio,
    since_first,
)
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import argument, parameter, rule
from skforecast_hier.sales._findings import Finding, largest

_ABSENT = {
    "event": "an event, which is off where it is absent",
    "state": "a state, which is on where it is absent",
    "quantity": "a quantity, which keeps its usual value where it is absent",
    "price": "a price, which keeps its usual value where it is absent or 0",
    "category": "a category, which takes its ordinary value where it is absent",
}
#: A column follows the sales if it leaves under this share of the variance of their log changes.
_UNEXPLAINED_SHARE = 0.35
#: That is judged on this many series, and on no fewer changes than the second number.
_SAMPLED_SERIES, _FEWEST_CHANGES = 500, 30
#: A series has ended if its zeros are this unlikely, and this many sales were due during them.
_ENDED_CHANCE, _ENDED_SALES = 1e-3, 1.5
#: A series is new for this many days, or periods of integer time.
_NEW_DAYS, _NEW_PERIODS = 91, 13


def covariate_findings(
    panel: Panel, vouched: Iterable[str], check_hindsight: bool
) -> list[Finding]:
    """Give each covariate's kind, and refuse those that can only be known afterwards."""
    found = []
    for name, covariate in panel.covariates.items():
        message = f"The covariate {name!r} is " + (
            "the same throughout each series" if covariate.is_attribute else _ABSENT[covariate.kind]
        )
        if covariate.shared and not covariate.is_attribute:
            message += ". It is the same for every series on a date"
        if covariate.spelling.is_flag:
            message += ". It has {!r} for off and {!r} for on".format(*covariate.spelling.words)  # type: ignore[misc]
        if covariate.draws is not None:
            message += ". It is known only where something sold, and drawn at random elsewhere"
        message += ". To change that, pass " + rule("covariate_kinds", {name: "KIND"}) + "."
        found.append(Finding("covariate", None, None, None, message))
        if check_hindsight and name not in vouched and _follows_the_sales(covariate, panel):
            message = (
                f"The column {name!r} is nearly proportional to the sales within each "
                "series, as customers or revenue are, so it cannot be known in advance. "
                "Drop it from X, or if it really is known, list it in "
                + parameter("covariates")
                + "."
            )
            found.append(Finding("known_afterwards", None, None, None, message))
    return found


def _follows_the_sales(covariate: Covariate, panel: Panel) -> bool:
    """Compare changes from one sale to the next, so that a shared trend does not count."""
    if covariate.categories is not None or covariate.is_attribute:
        return False
    step = 1 + panel.n_series // _SAMPLED_SERIES
    series, period = np.nonzero(panel.sales[::step] > 0)
    values, sales = covariate.at(series * step, period), panel.sales[series * step, period]
    is_share_or_count = not (values > 1).any() or len(np.unique(values)) <= LARGEST_COUNT
    if is_share_or_count or np.mean(values > 0) < 0.95:
        return False
    series, values, sales = (array[values > 0] for array in (series, values, sales))
    own, theirs = (np.diff(np.log(array))[np.diff(series) == 0] for array in (sales, values))
    return len(own) >= _FEWEST_CHANGES and bool(
        np.var(own - theirs) < _UNEXPLAINED_SHARE * np.var(own)
    )


def life_findings(panel: Panel, retired: Mask, delisted: Mask) -> list[Finding]:
    """Report the series that are new, have ended or never sold, but for those `retired` by name."""
    labels, n_periods, days = panel.keys.labels, panel.n_periods, panel.calendar.days
    sold, observed = has_sale(panel.sales), ~np.isnan(panel.sales)
    launch, last = first(sold), n_periods - 1 - first(sold[:, ::-1])
    n_sold, n_zeros = (
        sold.sum(axis=1),
        (observed & (np.arange(n_periods) > last[:, None])).sum(axis=1),
    )
    n_alive = observed.sum(axis=1) - n_zeros
    size = ratio(
        in_series_blocks(lambda own: np.nansum(np.abs(own), axis=1), panel.sales), n_alive, 0
    )
    zero_rate = (n_alive - n_sold + 1) / (n_alive + 2)
    has_ended = (n_zeros * np.log(zero_rate) < np.log(_ENDED_CHANCE)) & (
        n_zeros * (1 - zero_rate) >= _ENDED_SALES
    )
    runs = np.arange(n_periods) - latest(sold[has_ended] | ~since_first(sold[has_ended]))
    longest_before = (runs * (np.arange(n_periods) < last[has_ended, None])).max(axis=1, initial=0)
    has_ended[has_ended] = runs[:, -1] > longest_before  # a night or an off-season has had its like
    has_just_ended = has_ended & (n_periods - 1 - last <= np.fmax(2, 7 / days))
    recent = _NEW_DAYS / days if panel.calendar.dated else _NEW_PERIODS
    is_new = (n_sold > 0) & (launch >= max(n_periods - recent, n_periods / 2))
    remedy = (
        "Its zeros count as real, so its forecast falls as they go on. If it is delisted, was out "
        "of stock or has a successor, say so with "
        + parameter("available_col")
        + " or "
        + parameter("predecessor_col")
        + "."
    )
    cases = {
        "stopped_series": (has_just_ended, last + 1, "has just stopped selling. " + remedy),
        "ended_series": (
            has_ended & ~has_just_ended & ~delisted,
            last + 1,
            "has stopped selling. " + remedy,
        ),
        "delisted_series": (
            delisted & (n_sold > 0),
            last + 1,
            (
                "has been unavailable for half a year, so it is forecast as 0. If it comes "
                "back, declare it available in " + argument("X_future") + "."
            ),
        ),
        "new_series": (
            is_new,
            launch,
            (
                "is new, so it is forecast from little history. If it replaces another, name "
                "that one in " + parameter("predecessor_col") + "."
            ),
        ),
        "unsold_series": (
            (n_sold == 0) & ~retired,
            None,
            "has no sales to learn from. It is forecast as 0 until one of its covariates is "
            "first set.",
        ),
    }

    def describe(series: Ints, start: Ints | None, what: str, i: int) -> Any:
        span = (None, None) if start is None else (start[series[i]], n_periods - 1)
        return labels[series[i]], *span, f"The series {labels[series[i]]!r} " + what

    return [
        finding
        for kind, (chosen, start, what) in cases.items()
        for finding in largest(
            kind, size[chosen], partial(describe, np.flatnonzero(chosen), start, what)
        )
    ]


def sign_findings(counts: Floats, signed: bool) -> list[Finding]:
    """Say how negative values are read, from their `sign_counts`."""
    returned, sold, n_returned, _ = counts
    if not n_returned:
        return []
    seen = (
        f"{n_returned:,.0f} values are negative, with {100 * returned / (returned + sold):.2g}% "
        "of the absolute volume."
    )
    done = (
        "So the sales are signed, and have no floor and no season."
        if signed
        else "They count as returns, and are floored at 0 for training."
    )
    message = f"{seen} {done} To change that, pass " + rule("signed", not signed) + "."
    return [Finding("signed" if signed else "returns", None, None, None, message)]


def move_findings(keys: Keys) -> list[Finding]:
    """Report the series whose tags have changed."""

    def describe(move: Any, i: int) -> tuple[str, None, None, str]:
        label, now = (
            keys.labels[move.series[i]],
            keys.columns[move.tag].take(move.series[[i]]).text()[0],
        )
        return (
            label,
            None,
            None,
            (
                f"The series {label!r} has moved from {move.tag} {move.before[i]!r} to "
                f"{now!r}, and its whole history counts there. If these are two series, "
                f"add {move.tag!r} to " + argument("id_col") + "."
            ),
        )

    return [
        f
        for move in keys.moves
        for f in largest("moved_series", np.zeros(len(move.series)), partial(describe, move))
    ]


def week_reading(calendar: Calendar, period: int) -> str:
    """Say which days a week's date is taken to stand for, or nothing for other periods."""
    if calendar.unit != "day" or calendar.step == 1:
        return ""
    (start,), (stop,) = calendar.spans(np.array([period]))
    return (
        f"The period {calendar.show(period)} is taken to run from {start} to "
        f"{stop - ONE_DAY}. If not, pass "
        + parameter("label", "start" if calendar.dated_by_end else "end")
        + "."
    )


def week_findings(calendar: Calendar) -> list[Finding]:
    """Report that reading, for a plan that splits weeks by their days."""
    message = week_reading(calendar, 0)
    return [Finding("label", None, None, None, message)] if message else []
