"""The nodes that a planner should look at, most surprising first.

A node's score is its miss or its revision, summed over some periods, in standard deviations of
chance::

    score = |sum(difference)| / sqrt(sum(chance_variance))
"""

from typing import Any, NamedTuple

import numpy as np

from skforecast_hier._panel import (
    Backend,
    Coded,
    Periods,
    new_frame,
    positions,
    ratio,
    take_series,
    zero_filled,
)
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.metrics._scales import chance_variance
from skforecast_hier.tracking._actuals import Actuals
from skforecast_hier.tracking._plans import Plans

#: Chance gives a lower score to all but about one node in a hundred.
_LEAST_SCORE = 3
#: Misses are summed over up to this many of the latest periods: a month, if they are weeks.
_LATEST_SPANS = 4
_MESSAGES = {
    "sold_more": "It sold {1}, against a forecast of {0}.",
    "sold_less": "It sold only {1}, against a forecast of {0}.",
    "no_sales": "It sold nothing, against a forecast of {0}. Check its stock and its listing.",
    "unplanned": "It sold {1}, and is in no plan.",
    "revised": "The latest plan has {1}, where the one before had {0}.",
}


class _Cases(NamedTuple):
    """What was `expected` of some nodes from their `first` to their `last` span, and `found`."""

    kind: Array
    label: Array
    first: Ints
    last: Ints
    expected: Floats
    found: Floats
    score: Floats


def exceptions(
    plans: Plans, actuals: Actuals, columns: dict[str, Floats], periods: Periods, backend: Backend
) -> Frame:
    """Rank the nodes, given the `columns` of the tracked rows."""
    naive_mse = columns.get("naive_mse", np.full(len(plans.span), np.nan))
    latest = np.unique(plans.span[~np.isnan(columns["y"])])[-_LATEST_SPANS:]
    found = [_revisions(plans, columns, naive_mse)]
    if len(latest):
        found += [_misses(plans, columns, naive_mse, latest), _unplanned(plans, actuals, latest)]
    cases = _Cases(*map(np.concatenate, zip(*found, strict=True)))
    order = np.argsort(-cases.score, kind="stable")[: np.count_nonzero(cases.score >= _LEAST_SCORE)]
    cases = _Cases(*(values[order] for values in cases))

    def text(values: Any) -> Coded:
        return Coded(np.arange(1, len(order) + 1), np.array(["", *values], dtype=object))

    frame: dict[str, Any] = {"kind": text(cases.kind)}
    if (level := plans.keys.get("level")) is not None:
        row = np.empty(len(plans.nodes.names), dtype=np.intp)
        row[plans.nodes.codes] = np.arange(len(plans.span))
        any_series = actuals.series_rows.argmax()  # it has the level of those that are in no plan
        frame["level"] = level.take(
            take_series(row, positions(cases.label, plans.nodes.names), any_series)
        )
    messages = (
        _MESSAGES[kind].format(*map(_amount, pair))
        for kind, *pair in zip(cases.kind, cases.expected, cases.found, strict=True)
    )
    frame |= {
        "unique_id": text(cases.label),
        "start": periods.columns(cases.first, "start", backend)["start"],
        "end": periods.columns(cases.last, "start", backend)["ds_end"],
        "expected": cases.expected,
        "found": cases.found,
        "score": cases.score,
        "message": text(messages),
    }
    return new_frame(frame, backend)


def _misses(plans: Plans, columns: dict[str, Floats], naive_mse: Floats, latest: Ints) -> _Cases:
    """Compare the sales of the `latest` spans with the last forecast that was made of each."""
    rows = np.flatnonzero(np.isin(plans.span, latest) & ~np.isnan(columns["y"]))
    rows = rows[np.argsort(plans.origin[rows], kind="stable")]  # so later plans overwrite earlier
    forecast, actual = columns["forecast"][rows], columns["y"][rows]
    grids = np.zeros((3, len(latest), len(plans.nodes.names)))
    grids[:, np.searchsorted(latest, plans.span[rows]), plans.nodes.codes[rows]] = (
        forecast,
        actual,
        chance_variance(forecast, actual, naive_mse[rows]),
    )
    cases = _worst_run(plans.nodes.names, latest, grids)
    kind = np.select(
        [cases.found == 0, cases.found < cases.expected], ["no_sales", "sold_less"], "sold_more"
    )
    return cases._replace(kind=kind.astype(object))


def _unplanned(plans: Plans, actuals: Actuals, latest: Ints) -> _Cases:
    """Find the series that first sold after the first origin, and that no plan has."""
    history = actuals.history
    is_new = history.launch > plans.origin.min()
    is_new &= positions(history.keys.labels, plans.nodes.names) < 0
    is_new &= actuals.series_rows.any()  # or the plans have no series at all
    sold = zero_filled(actuals.sold[latest][:, is_new])
    grids = np.array([0 * sold, sold, chance_variance(0 * sold, sold, np.nan * sold)])
    return _worst_run(history.keys.labels[is_new], latest, grids)


def _worst_run(labels: Array, spans: Ints, grids: Floats) -> _Cases:
    """Give each node's run of latest spans with the highest score, as if it were unplanned.

    `grids` stacks the forecasts, the actuals and their variances by span and node.
    """
    expected, found, variance = np.cumsum(grids[:, ::-1], axis=1)
    scores = ratio(np.abs(found - expected), np.sqrt(variance), 0)
    best = scores.argmax(axis=0), np.arange(len(labels))
    kind, last = np.full(len(labels), "unplanned", dtype=object), np.full(len(labels), spans[-1])
    return _Cases(
        kind, labels, spans[::-1][best[0]], last, expected[best], found[best], scores[best]
    )


def _revisions(plans: Plans, columns: dict[str, Floats], naive_mse: Floats) -> _Cases:
    """Compare the latest plan with the one before, over the spans that both have."""
    rows = (plans.origin == plans.origin.max()) & ~np.isnan(columns["revision"])
    before = columns["previous_forecast"][rows]
    after = before + columns["revision"][rows]
    nodes, node = np.unique(plans.nodes.codes[rows], return_inverse=True)
    terms = before, after, chance_variance(before, after, naive_mse[rows])
    expected, found, variance = (np.bincount(node, values) for values in terms)
    first, last = np.full(len(nodes), len(plans.spans)), np.zeros(len(nodes), dtype=np.intp)
    np.minimum.at(first, node, plans.span[rows])
    np.maximum.at(last, node, plans.span[rows])
    score = ratio(np.abs(found - expected), np.sqrt(variance), 0)
    kind = np.full(len(nodes), "revised", dtype=object)
    return _Cases(kind, plans.nodes.names[nodes], first, last, expected, found, score)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"
