"""Series that are only the sum of others, as the total rows of a report are."""

import numpy as np
from scipy import sparse

from skforecast_hier._panel import Keys, indicator, listing
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales._findings import Finding, largest

#: Series are compared on this many of the latest periods.
COMPARED_PERIODS = 24
#: A total may differ from the sum by this share of the sum's own variation, as after rounding.
_TOLERANCE = 0.02
#: With fewer distinct values than this, two slow sellers could agree by chance.
_FEWEST_VALUES = 5


def find_totals(recent: Floats, keys: Keys, hierarchy: Hierarchy) -> list[Finding]:
    """Find the series that equal a group's sum, or the sum of the others in their own group.

    A group that holds its total sums to twice that, or to three times with subtotals too. Sorting
    by a weighted sum of the `recent` sales finds the nearest series without comparing all pairs.
    """
    groups = sparse.vstack([*map(indicator, keys.groupings()), hierarchy.aggregation_matrix], "csr")
    groups = groups[groups @ recent.any(axis=1) >= 2]
    mark = recent @ np.linspace(1, 2, recent.shape[1])
    order, sums = np.argsort(mark), groups @ recent.astype(np.float64)
    totals: dict[int, Ints] = {}
    for times in (1, 2, 3):
        wanted = sums / times
        variation = np.linalg.norm(wanted - wanted.mean(axis=1, keepdims=True), axis=1)
        nearest = np.searchsorted(mark[order], groups @ mark / times)
        for shift in (-2, -1, 0, 1):
            series = order[(nearest + shift).clip(0, len(order) - 1)]
            is_equal = np.linalg.norm(recent[series] - wanted, axis=1) < _TOLERANCE * variation
            is_equal &= (
                (groups[np.arange(len(series)), series] > 0) == (times > 1)
                if len(series)
                else False
            )
            for number in np.flatnonzero(is_equal):
                parts = np.setdiff1d(groups[[number]].indices, series[number])
                if _is_more_than_chance(recent[series[number]], recent[parts], max(times - 1, 1)):
                    totals.setdefault(int(series[number]), parts)
    found = list(totals)

    def describe(i: int) -> tuple[str, None, None, str]:
        label = keys.labels[found[i]]
        return (
            label,
            None,
            None,
            (
                f"The series {label!r} is the sum of other series, among them "
                f"{listing(keys.labels[totals[found[i]]], 2)}, so the plan would count them "
                "twice. Drop its rows, or if it is a series of its own, pass "
                "rules=SalesRules(totals=False)."
            ),
        )

    return largest("total", np.abs(recent[found]).mean(axis=1), describe)


def _is_more_than_chance(total: Floats, parts: Floats, times: int) -> bool:
    """Rule out slow sellers, copies of one series, and series that are all in proportion."""
    parts = parts[parts.any(axis=1)]
    gap, variation = (
        np.median(np.abs(total - v)) for v in (parts.sum(axis=0) / times, np.median(total))
    )
    if gap > _TOLERANCE * variation + 1e-6 * np.abs(total).max():  # they only share a few peaks
        return False
    in_proportion = np.outer(parts @ total / (total @ total), total)
    differ = np.linalg.norm(parts - in_proportion) > 1e-4 * np.linalg.norm(parts)
    return len(parts) >= 2 and len(np.unique(total)) >= _FEWEST_VALUES and bool(differ)
