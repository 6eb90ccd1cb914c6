"""Series that are only the sum of others, as the total rows of a report are."""

from itertools import product

import numpy as np
from scipy import sparse

from skforecast_hier._panel import Keys, indicator, listing, observed_median, since_first_sale
from skforecast_hier._typing import Floats, Ints
from skforecast_hier._wording import rule
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales._findings import Finding, largest

#: Series are compared on this many of the latest periods.
COMPARED_PERIODS = 24
#: A total is within the first share of the sum in the second share of the periods. So it may be
#: rounded, include a little else, or have a few cells that do not add up.
_TOLERANCE, _AGREEING_SHARE = 0.03, 0.7
#: It follows the sum's ups and downs at least this many times more closely than the parts do.
_CLOSENESS = 10
#: With fewer distinct values than this, two slow sellers could agree by chance.
_FEWEST_VALUES = 5
#: A younger series must equal the sum exactly, with this many units from this many other series.
_FEWEST_UNITS, _FEWEST_PARTS = 100, 3


def find_totals(recent: Floats, keys: Keys, hierarchy: Hierarchy) -> list[Finding]:
    """Find the series whose `recent` sales are a group's sum, or the rest of their own's."""
    totals = _young_totals(recent, keys) | _established_totals(recent, keys, hierarchy)
    found = list(totals)

    def describe(i: int) -> tuple[str, None, None, str]:
        label = keys.labels[found[i]]
        message = (
            f"The series {label!r} is the sum of other series, among them "
            f"{listing(keys.labels[totals[found[i]]], 2)}, so the plan would count them "
            "twice. Drop its rows, or if it is a series of its own, pass "
            + rule("totals", False)
            + "."
        )
        return label, None, None, message

    return largest("total", np.abs(recent[found]).mean(axis=1), describe)


def _established_totals(recent: Floats, keys: Keys, hierarchy: Hierarchy) -> dict[int, Ints]:
    """Give the parts of each total.

    A group that holds its total sums to twice that, or to three times with subtotals too. Sorting
    the series by their upper quartile finds those nearest to each sum without comparing all pairs.
    """
    groups = sparse.vstack([*map(indicator, keys.groupings()), hierarchy.aggregation_matrix], "csr")
    groups = groups[groups @ recent.any(axis=1) >= 2]
    sums, rank = groups @ recent.astype(np.float64), 3 * recent.shape[1] // 4
    quartile, sum_quartile = (np.partition(values, rank)[:, rank] for values in (recent, sums))
    order = np.argsort(quartile)
    totals: dict[int, Ints] = {}
    for times, shift in product((1, 2, 3), (-2, -1, 0, 1)):
        nearest = np.searchsorted(quartile[order], sum_quartile / times) + shift
        series = order[nearest.clip(0, len(order) - 1)]
        for number in _agreeing(recent[series], sums / times):
            members, total = groups[[number]].indices, series[number]
            parts = members[(members != total) & recent[members].any(axis=1)]
            if (total in members) == (times > 1) and _is_more_than_chance(
                recent[total], recent[parts]
            ):
                totals.setdefault(int(total), parts)
    return totals


def _agreeing(sales: Floats, sums: Floats) -> Ints:
    """Give the rows that mostly equal their sums, and follow those sums' ups and downs."""
    active = (sales != 0) | (sums != 0)
    n_close = (active & (np.abs(sales - sums) <= _TOLERANCE * np.abs(sums))).sum(axis=1)
    rows = np.flatnonzero(
        n_close >= np.maximum(_AGREEING_SHARE * active.sum(axis=1), _FEWEST_VALUES)
    )
    sales, sums = sales[rows], np.where(active[rows], sums[rows], np.nan)
    variation = observed_median(np.abs(sums - observed_median(sums)[:, None]))
    return rows[_CLOSENESS * _departure(sales, sums) < variation]


def _departure(sales: Floats, sums: Floats) -> Floats:
    """Give each row's median distance from a multiple of its sums, where those are not 0."""
    sums = np.where(sums != 0, sums, np.nan)
    return observed_median(np.abs(sales - observed_median(sales / sums)[:, None] * sums))


def _is_more_than_chance(total: Floats, parts: Floats) -> bool:
    """Rule out slow sellers, copies of one series, and series that all have the same shape."""
    sums = parts.sum(axis=0, dtype=np.float64)[None]
    own = _departure(total[None], sums)[0] + 1e-6 * np.abs(total).max()
    is_closer = _CLOSENESS * own < _departure(parts, sums).sum()
    return len(parts) >= 2 and len(np.unique(total)) >= _FEWEST_VALUES and bool(is_closer)


def _young_totals(recent: Floats, keys: Keys) -> dict[int, Ints]:
    """Give the parts of each total that began lately, as when one report among many had it."""
    begun = since_first_sale(recent)
    young = np.flatnonzero(~begun[:, 0] & (recent.sum(axis=1) >= _FEWEST_UNITS))
    totals = {}
    for groups, times in product(keys.groupings() if len(young) else [], (2, 3)):
        members = indicator(groups)
        sums = (members @ recent.astype(np.float64))[groups[young]] * begun[young]
        for series in young[np.isclose(sums, times * recent[young], rtol=1e-6).all(axis=1)]:
            parts = np.setdiff1d(members[[groups[series]]].indices, series)
            if np.count_nonzero(recent[parts] @ begun[series]) >= _FEWEST_PARTS * (times - 1):
                totals[int(series)] = parts
    return totals
