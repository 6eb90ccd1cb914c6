"""The yearly index of a history that is about one year long.

No period has recurred yet, so nothing can test what repeats. Two things still can be known. A
pattern that many series share is no noise. And a season ends the year where it began it, whereas
growth does not. So each series takes the mean of its groups' patterns, and each pattern is::

    sum(sales) / sum(mean sales) / growth - 1

A pattern is split into its mean over about a month and the rest. Each part is multiplied by the
share of its variance that is not the series' own noise. The rest is used only where it repeats: in
the history it would tell a regressor each period's own shock.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from skforecast_hier._panel import indicator, observed_mean, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.models._yearly import month_width

#: The share of a shared pattern that is expected to repeat. The rest was that year's own.
_REPEATING = 0.6
#: A dozen months of pure noise seldom vary by this many times what is expected of them.
_NOISE_MARGIN = 2


def first_year_excess(sales: Floats, groupings: list[Ints], year: int, n_ahead: int) -> Floats:
    """Give the index less 1, in each period of the `sales` and in `n_ahead` more.

    Series that began after the first month only borrow from the others.
    """
    periods, width = np.arange(sales.shape[1] + n_ahead), month_width(year)
    sales, place = sales[:, :year], periods % year
    is_repeat = (periods >= year) & (place < sales.shape[1])
    place = place.clip(None, sales.shape[1] - 1)  # the unseen part of the year stays as the last
    is_known = ~np.isnan(sales) & ~np.isnan(sales[:, :width]).all(axis=1, keepdims=True)
    expected = is_known * observed_mean(sales, default=0)[:, None]
    sold, excess = is_known * zero_filled(sales), np.zeros((len(sales), len(place)), np.float32)
    for groups in groupings:
        members = indicator(groups)
        size = members @ expected
        pattern = ratio(members @ sold, size, 1)
        noise = _noise(sold - pattern[groups] * expected, expected, groups)
        pattern = pattern / _growth(pattern, width) - 1
        slow = uniform_filter1d(pattern, width, mode="nearest")
        fast = pattern - slow
        noise = np.fmin(noise, fast.var(axis=1))
        kept = _signal(slow, noise / width)[:, place] + _signal(fast, noise)[:, place] * is_repeat
        excess += kept[groups]
    return _REPEATING * excess / len(groupings)


def _signal(part: Floats, noise: Floats) -> Floats:
    """Keep what stands out from the noise."""
    return part * (1 - ratio(_NOISE_MARGIN * noise, part.var(axis=1), 1)).clip(0)[:, None]


def _noise(residuals: Floats, expected: Floats, groups: Ints) -> Floats:
    """Give the variance that its series' own noise adds to each group's pattern.

    It is NaN for a single series, whose noise cannot be told from its pattern.
    """
    means = expected.mean(axis=1)
    own = (np.diff(residuals, axis=1) ** 2).mean(axis=1) / 2
    unshared = np.bincount(groups, means) ** 2 - np.bincount(groups, means**2)
    return ratio(np.bincount(groups, own), unshared.clip(0))


def _growth(pattern: Floats, width: int) -> Floats:
    """Give a line of mean 1 for each pattern's growth.

    Two slopes are tried: that of the whole year, and that which gives the line the same ratio of
    its end to its start as the pattern has. A season can tilt either, but seldom both, so the
    smaller counts, and none if they disagree.
    """
    n_periods = pattern.shape[1]
    time = np.arange(n_periods) - (n_periods - 1) / 2
    start, end = (
        np.polynomial.polynomial.polyfit(time[own] - edge, pattern[:, own].T, 1)[0]
        for own, edge in [(slice(width), -n_periods / 2), (slice(-width, None), n_periods / 2)]
    )
    start, end = start.clip(0), end.clip(0)
    between_ends = ratio(2 * (end - start), end + start, 0) / n_periods
    slope = np.median([pattern @ time / (time @ time), between_ends, 0 * end], axis=0)
    return (1 + slope[:, None] * time).clip(0.1)
