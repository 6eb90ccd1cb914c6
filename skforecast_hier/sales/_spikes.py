"""Single values that are far too large to be sales, such as typing errors.

A series' *peak* is its third largest absolute value, so that two wrong cells cannot raise it. A
value is suspect if it exceeds::

    (peak + 2 units) * max(spike_ratio * sqrt(peak / mean sale) * (1 + 10 / n sales), tail)

So a lumpy or a young series is allowed more. The tail is what one in a thousand of the panel's
series would reach over its peak: the cube of what one in ten does, as for a Pareto distribution.
A suspect is still kept if it recurs, if other series share it, or if a covariate explains it.
"""

import numpy as np

from skforecast_hier._panel import Panel, blocks, indicator, is_on, ratio, zero_filled
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints
from skforecast_hier._wording import rule
from skforecast_hier.sales._findings import Finding, largest

#: With fewer sales than this, a series' peak is its second largest value.
_FEW_SALES = 10
#: A first promotion, a first price cut or a second high period in a row multiplies the limit by
#: this.
_NEW_LIFT = 10
#: A price cut explains a peak if it is this far below the price at the series' other peaks.
_PRICE_CUT = 0.9
#: A peak recurs if another year has one within this many days, which is the range of Easter.
_RECURRENCE_DAYS = 35


def find_spikes(panel: Panel, spike_ratio: float) -> tuple[tuple[Ints, Ints], list[Finding]]:
    """Give the series and the period of each spike."""
    parts = in_threads(lambda block: _largest(panel.sales[block]), blocks(*panel.sales.shape))
    highest, peak, mean_sale, n_sales = np.hstack(parts)
    peak = np.where(n_sales > 1, peak, peak.max())  # a lone sale is held against the other series
    over_peak = (highest / np.where(peak > 0, peak, np.inf))[n_sales >= _FEW_SALES]
    tail = np.quantile(over_peak, 0.9, method="lower") ** 3 if len(over_peak) >= _FEW_SALES else 1
    factor = spike_ratio * np.sqrt(ratio(peak, mean_sale, 1)) * (1 + ratio(_FEW_SALES, n_sales, 0))
    limit = (peak + 2 * _unit(panel.sales)) * np.maximum(factor, tail)

    suspects = np.flatnonzero((highest > limit) & (peak > 0))
    row, period = np.nonzero(np.abs(panel.sales[suspects]) > limit[suspects, None])
    series = suspects[row]
    value = np.abs(panel.sales[series, period])
    if len(series):
        lift = np.maximum(
            _shared_lift(panel, series, period, peak), _covariate_lift(panel, series, period, peak)
        )
        calendar = panel.calendar
        beside = spike_ratio * _largest_near(panel, series, period, [1, *calendar.seasons[:-1]])
        reach = round(_RECURRENCE_DAYS / calendar.days) if calendar.dated else 1
        years = [
            back + k
            for back in calendar.years_back(panel.n_periods)
            for k in range(-reach, reach + 1)
        ]
        allowed = np.max(
            [
                limit[series] * lift,
                np.minimum(
                    beside, limit[series] * _NEW_LIFT
                ),  # an error is often typed twice running
                spike_ratio * _largest_near(panel, series, period, years),
            ],
            axis=0,
        )
        series, period, value = (array[value > allowed] for array in (series, period, value))

    def describe(i: int) -> tuple[str, int, int, str]:
        label = panel.keys.labels[series[i]]
        return (
            label,
            period[i],
            period[i],
            (
                f"The series {label!r} has {panel.sales[series[i], period[i]]:,.6g} at "
                f"{panel.calendar.show(period[i])}, {value[i] / peak[series[i]]:,.0f} "
                "times its other peaks, and nothing explains it. That value is "
                "unobserved. Correct it, flag its cause in a covariate, or pass "
                + rule("spike_ratio", None)
                + " to keep it."
            ),
        )

    # One day's spike weighs on a forecast as much as a seventh of one week's does.
    return (series, period), largest("spike", value * np.fmin(panel.calendar.days / 7, 1), describe)


def _largest(sales: Floats) -> Floats:
    """Give each series' largest value, its peak, its mean sale below the peak, and their number."""
    size = np.pad(zero_filled(np.abs(sales)), [(0, 0), (2, 0)])
    n_sales, top = np.count_nonzero(size, axis=1), np.sort(np.partition(size, -3)[:, -3:])
    is_few = n_sales < _FEW_SALES
    others = size.sum(axis=1) - top[:, 2] - top[:, 1] * ~is_few
    mean_sale = ratio(others.clip(0), (n_sales - 2 + is_few).clip(0), 0)
    return np.array([top[:, 2], np.where(is_few, top[:, 1], top[:, 0]), mean_sale, n_sales])


def _unit(sales: Floats) -> float:
    """Give the least step between two values: one piece, whatever the sales are counted in."""
    sample = sales[:: 1 + sales.size // 50_000]
    steps = np.diff(np.unique(sample[~np.isnan(sample)]))
    return float(steps.min()) if len(steps) else 0


def _largest_near(panel: Panel, series: Ints, period: Ints, distances: list[int]) -> Floats:
    """Give the largest value of each cell's sign at those distances before and after it."""
    others = period[:, None] + np.array([0, *distances, *(-distance for distance in distances)])
    is_inside = (others >= 0) & (others < panel.n_periods) & (others != period[:, None])
    values = (
        panel.sales[series[:, None], others * is_inside]
        * np.sign(panel.sales[series, period])[:, None]
    )
    return (zero_filled(values) * is_inside).max(axis=1)


def _shared_lift(panel: Panel, series: Ints, period: Ints, peak: Floats) -> Floats:
    """Give how far the other series of any of a cell's groups exceeded their peaks in its period.

    It is a geometric mean, so that one more wrong cell in the group cannot raise it much.
    The suspects of one period are a group too, if there are at least three and far more than usual.
    """
    periods, column = np.unique(period, return_inverse=True)
    excess = np.log(ratio(zero_filled(panel.sales[:, periods]), peak[:, None], 1).clip(1))
    own, lift = excess[series, column], np.zeros(len(series))
    for groups in panel.keys.groupings():
        sums = (indicator(groups) @ (excess * peak[:, None]))[groups[series], column]
        others = (np.bincount(groups, peak)[groups[series]] - peak[series]).round(9)
        lift = np.maximum(lift, ratio(sums - own * peak[series], others, 0))
    counts = np.bincount(column)[column]
    is_crowd = counts >= 3 + 5 * len(series) / panel.n_periods
    crowd = ratio(np.bincount(column, own)[column] - own, counts - 1, 0) * is_crowd
    return np.where(panel.sales[series, period] > 0, np.exp(np.maximum(lift, crowd)), 1)


def _covariate_lift(panel: Panel, series: Ints, period: Ints, peak: Floats) -> Floats:
    """Allow for an event, or a price cut, that the series did not have when it reached its peak."""
    at_peak = np.abs(zero_filled(np.abs(panel.sales[series])) - peak[series, None]).argmin(axis=1)
    explained = np.zeros(len(series), dtype=bool)
    for covariate in panel.covariates.values():
        now, then = (covariate.at(series, when) for when in (period, at_peak))
        if covariate.rest is not None:
            explained |= is_on(now, covariate.rest) & (now != then)
        elif covariate.kind == "price":
            explained |= now <= _PRICE_CUT * then
    return np.where(explained, _NEW_LIFT, 1)
