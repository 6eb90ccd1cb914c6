"""Groups whose sales in the last period are far below what was to be expected.

A group's *change* is the logarithm of its sales over the median of the five periods before. The
expected change is a least-squares regression on the previous change, on the change in the same
period of earlier years, and on the changes of the covariates. The *fall* is the last residual.
"""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from skforecast_hier._panel import (
    group_sums,
    indicator,
    is_on,
    observed_mean,
    observed_median,
    ratio,
    zero_filled,
)
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.sales._comparison import PAST_PERIODS, Comparison

#: A period is held against the median of this many before it, which one odd period cannot move.
_BASELINE_PERIODS = 5
#: A fall can be judged once this many earlier changes show how large they usually are.
_FEWEST_CHANGES = 8
#: Sales under this share of their baseline are low.
LOW_SHARE = 0.85
#: The total has fallen if it is under this share of what was expected, and this many standard
#: deviations below it. There are many groups, so one of them must fall further.
_TOTAL_FALL, _GROUP_FALL = (LOW_SHARE, 4), (0.7, 6)
#: A group with fewer sellers than this is too noisy to judge.
_FEWEST_SELLERS = 3
#: Among all the groups of its tag, a change as low may have occurred in this share of the periods.
#: Items fall steeply all the time, as when a promotion ends, and stores do not.
_FALSE_ALARMS = 0.03


def fallen_shares(comparison: Comparison, groups: Ints) -> Floats:
    """Give each group's last sales over what was expected if they have fallen, and else 1."""
    members, shares = indicator(groups), np.ones(groups.max() + 1)
    if len(comparison.periods) <= _BASELINE_PERIODS + _FEWEST_CHANGES:
        return shares
    share, n_deviations = _GROUP_FALL if groups.any() else _TOTAL_FALL
    change = _changes(comparison.sales, members, comparison.size)
    season = _in_earlier_years(change, comparison.years)
    is_suspect = change[:, -1] - season[:, -1].clip(0) < np.log(share)
    if groups.any():
        sellers = members @ (comparison.sales[:, -1 - _BASELINE_PERIODS : -1] > 0).mean(axis=1)
        earlier = np.sort(change[sellers >= _FEWEST_SELLERS, :-1], axis=None)
        is_rare = np.searchsorted(earlier, change[:, -1]) <= _FALSE_ALARMS * change.shape[1]
        is_suspect &= is_rare & (sellers >= _FEWEST_SELLERS)
    if not len(cases := np.flatnonzero(is_suspect)):
        return shares

    change, causes = change[cases], _covariate_changes(comparison, members[cases])
    before = np.pad(change[:, :-1], [(0, 0), (1, 0)])
    residual, spread = _regress(change, [before, season[cases], *causes])
    fall = residual[:, -1]
    # A fall that the previous period or last year had too counts only as far as it goes beyond.
    lasting = np.minimum(residual[:, -2], change[:, -2])
    fall = np.where(change[:, -2] < np.log(share), fall - lasting, fall)
    last_year = np.fmin.reduce(change[:, comparison.year_ago], axis=1, initial=0)
    beyond = np.maximum(fall, change[:, -1] - last_year)
    fall = np.where(last_year < np.log(LOW_SHARE), beyond, fall)

    has_fallen = fall < np.minimum(np.log(share), -n_deviations * spread)
    for cause in map(np.abs, causes):  # one that has never moved like this may explain anything
        has_fallen &= cause[:, -1] <= 2 * cause[:, :-1].max(axis=1) + 1e-6
    shares[cases[has_fallen]] = np.exp(fall[has_fallen])
    return np.where(was_falling(comparison, groups), 1, shares) if has_fallen.any() else shares


def was_falling(comparison: Comparison, groups: Ints) -> Mask:
    """Flag the groups whose previous open day or hour was low too, in sales or in sellers.

    It must be among their lowest tenth. Longer periods have no weekday, so there the previous one
    is among the comparable periods already.
    """
    panel, cycle, is_low = comparison.panel, comparison.cycle, np.zeros(groups.max() + 1, bool)
    was_open = np.asarray(~np.isnan(panel.sales[:, -cycle:-1]).all(axis=0))
    if not was_open.any():
        return is_low
    previous = panel.n_periods - 2 - was_open[::-1].argmax()
    sales = panel.sales[:, previous::-cycle][:, ::-1].clip(0)
    for values in (sales, np.sign(sales)):
        size = observed_mean(values[:, -PAST_PERIODS:], default=0)
        change = _changes(values, indicator(groups), size)
        is_low |= change[:, -1] <= np.minimum(_lowest(change, 10), np.log(LOW_SHARE))
    return is_low


def _changes(sales: Floats, members: sparse.csr_array, size: Floats) -> Floats:
    """Give each group's change in each period.

    Its sales are first divided by the size of the series that were observed, so that those which
    were not, or are new, move nothing.
    """

    def terms(series: slice) -> Floats:
        own = sales[series]
        return np.stack([zero_filled(own), ~np.isnan(own) * size[series, None]], axis=1)

    sold, sizes = group_sums(members * (size > 0), terms, sales.shape[1]).swapaxes(0, 1)
    return _over_baseline(np.log(np.where(sold > 0, ratio(sold, sizes), np.nan)))


def _over_baseline(values: Floats) -> Floats:
    """Subtract from each period the median of the few before it."""
    padded = np.pad(values, [(0, 0), (_BASELINE_PERIODS, 0)], constant_values=np.nan)[:, :-1]
    windows = np.lib.stride_tricks.sliding_window_view(padded, _BASELINE_PERIODS, axis=1)
    return values - observed_median(windows.reshape(-1, _BASELINE_PERIODS)).reshape(values.shape)


def _in_earlier_years(change: Floats, years: list[int]) -> Floats:
    """Give the mean change in the same period of the earlier years, or 0."""
    earlier = np.full((max(len(years), 1), *change.shape), np.nan)
    for values, back in zip(earlier, years, strict=False):
        values[:, back:] = change[:, : max(change.shape[1] - back, 0)]
    return observed_mean(earlier, axis=0, default=0)


def _covariate_changes(comparison: Comparison, members: sparse.csr_array) -> list[Floats]:
    """Give the change in each group's share of an event, or in its quantity over the usual one."""
    series, changes = np.unique(members.indices), []
    weights = (members * comparison.size).tocsr()[:, series]
    for covariate in comparison.panel.covariates.values():
        values = covariate.take(series).values[:, comparison.periods]
        if covariate.rest is not None:
            values = is_on(values, covariate.rest) * 1.0
        else:
            usual = observed_mean(np.abs(values), default=0)[:, None]
            values = np.nan_to_num(ratio(values, usual), nan=1)
        sums = weights @ np.broadcast_to(values, (len(series), values.shape[1]))
        changes.append(zero_filled(_over_baseline(ratio(sums, weights.sum(axis=1)[:, None]))))
    return changes


def _regress(change: Floats, causes: list[Floats]) -> tuple[Floats, Floats]:
    """Fit each group on all periods but the last, and give the residuals and their spread.

    The spread is a normal standard deviation from the median or from the lowest twentieth,
    whichever is larger. It is widened for a short history, and is infinite for a very short one.
    """
    design = zero_filled(np.stack([np.ones_like(change), *causes], axis=2))
    seen = ~np.isnan(change[:, :-1])
    past, n_seen = design[:, :-1] * seen[..., None], seen.sum(axis=1)
    slopes = np.linalg.pinv(past.mT @ past, 1e-9) @ (past.mT @ zero_filled(change[:, :-1, None]))
    residual = change - (design @ slopes)[..., 0]
    from_median = observed_median(np.abs(residual[:, :-1])) / ndtri(0.75)
    from_tail = _lowest(residual[:, :-1], 20) / ndtri(1 / 20)
    spread = np.maximum(from_median, from_tail) * (1 + ratio(2 * design.shape[2], n_seen))
    return residual, np.where(n_seen >= _FEWEST_CHANGES, spread, np.inf)


def _lowest(values: Floats, one_in: int) -> Floats:
    """Give the value that one in so many of each row's observed values lie below."""
    rank = (~np.isnan(values)).sum(axis=1) // one_in
    return np.sort(values, axis=1)[np.arange(len(values)), rank]
