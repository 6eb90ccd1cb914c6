"""Series that have no sales in the last period, against all odds."""

import numpy as np
from scipy.special import bdtrc

from skforecast_hier._panel import first, has_sale, indicator, ratio, window_sums
from skforecast_hier._typing import Ints, Mask
from skforecast_hier.sales._comparison import PAST_PERIODS, Comparison

#: A group's silence is a missing load if it is less likely than this.
_SILENCE_CHANCE = 1e-4
#: A group that was silent in over this share of its past is simply shut now and then.
_USUAL_SILENCE = 0.05
#: A seller is steady if it sold in this many periods in a row.
_STEADY_PERIODS = 8
#: Silent steady sellers are a crowd if they are over this share of all, and less likely than this.
_CROWD_SHARE, _CROWD_CHANCE = 0.05, 5e-4


def silent_runs(comparison: Comparison, groups: Ints, longest: int) -> Ints:
    """Give the number of periods, up to `longest`, for which each group has been silent, or 0.

    The chance of a group's silence is the product of its series' shares of zeros. A group that was
    silent a year ago is entering its off-season.
    """
    sales, members = comparison.sales, indicator(groups)
    past = sales[:, -1 - PAST_PERIODS : -1]
    zero_rate = ((past == 0).sum(axis=1) + 0.5) / ((~np.isnan(past)).sum(axis=1) + 1)
    is_unlikely = members @ (np.log(zero_rate) * (sales[:, -1] == 0)) < np.log(_SILENCE_CHANCE)
    is_unlikely &= members @ (sales[:, -1] > 0) == 0
    run = np.zeros(len(is_unlikely), dtype=np.intp)
    if is_unlikely.any():
        members = members[is_unlikely]
        series = np.unique(members.indices)
        theirs = sales[series]
        silent = (members[:, series] @ (theirs > 0) == 0) & (members[:, series] @ (theirs == 0) > 0)
        is_usual = silent[:, -1 - PAST_PERIODS : -1].mean(axis=1) > _USUAL_SILENCE
        is_usual |= silent[:, comparison.year_ago].any(axis=1)
        latest_first = has_sale(comparison.panel.sales[:, : -longest - 2 : -1])
        run[is_unlikely] = first(members @ latest_first > 0) * ~is_usual
    return np.where(run <= longest, run, 0)


def silent_crowd(comparison: Comparison) -> Mask:
    """Flag the steady sellers without a sale, if their share is twice what it has lately been."""
    sales, last = comparison.sales, len(comparison.periods) - 1
    if last < 2 * _STEADY_PERIODS - 1:
        return np.zeros(len(sales), dtype=bool)
    columns = np.array([*range(last + 1 - PAST_PERIODS, last), *comparison.year_ago, last])
    columns = columns[columns >= _STEADY_PERIODS]
    n_sold = window_sums((sales > 0).view(np.int8), _STEADY_PERIODS)
    steady = n_sold[:, columns - _STEADY_PERIODS] == _STEADY_PERIODS
    steady &= ~np.isnan(sales[:, columns])
    silent = steady & (sales[:, columns] == 0)

    n_silent, n_steady = silent.sum(axis=0), steady.sum(axis=0)
    share = ratio(n_silent, n_steady, 0)
    usual = (n_silent[:-1].sum() + 1) / (n_steady[:-1].sum() + 2)
    is_large = n_silent[-1] >= 2 and share[-1] > max(2 * share[:-1].max(), _CROWD_SHARE)
    is_crowd = is_large and bdtrc(n_silent[-1] - 1, n_steady[-1], usual) < _CROWD_CHANCE
    return silent[:, -1] & is_crowd
