"""The seasonal index within a short cycle, such as the week of daily or hourly sales.

It is the classical ratio to a moving average (Hyndman and Athanasopoulos, 2021, *Forecasting:
Principles and Practice*, section 3.4), shrunk from each series to the panel as by James and Stein.
"""

import numpy as np

from skforecast_hier._panel._blocks import blocks
from skforecast_hier._panel._grids import (
    discounted_sums,
    first,
    observed_mean,
    ratio,
    window_sums,
    zero_filled,
)
from skforecast_hier._panel._keys import indicator
from skforecast_hier._typing import Floats

#: The least index. Sales are divided by it, and one sale out of season must not look like a boom.
LEAST_INDEX = 0.03
#: A week's weight in the profile halves in a year, so weeks past the last 150 add little.
_PROFILE_HALF_LIFE, _PROFILE_WEEKS = 52, 150
#: The half-life of the drift in weeks: short enough to follow a summer's change of habits.
_DRIFT_HALF_LIFE = 4
#: The most that one period counts as above or below its week, so that a holiday is no drift.
_MOST_DRIFT = 0.5


def centred_mean(sales: Floats, width: int, exposure: Floats | None = None) -> Floats:
    """The mean over a whole season around each observed cell; at the ends, the nearest one.

    With an `exposure` for each cell, it is the mean per unit of that.
    """
    observed, last = ~np.isnan(sales), sales.shape[1] - width
    if last < 0:
        return np.full_like(sales, np.nan)
    exposure = observed.astype(sales.dtype) if exposure is None else observed * exposure
    means = ratio(window_sums(zero_filled(sales), width), window_sums(exposure, width))
    launch, start = first(observed), np.arange(sales.shape[1]) - width // 2
    centred = means.take(start.clip(0, last), axis=1)
    late = np.flatnonzero(launch > 0)
    opening = np.where(launch[late] > last, np.nan, means[late, launch[late].clip(None, last)])
    is_early = start.clip(None, last) < launch[late, None]
    centred[late] = np.where(is_early, opening[:, None], centred[late])
    centred[~observed] = np.nan
    return centred


def cycle_profile(sales: Floats, cycle: int) -> Floats:
    """Give each series' index for each of the `cycle` periods of a week, or of any short cycle.

    A series' own index is ``sum(sales) / sum(trend)`` over the periods of one phase, where the
    trend is the centred mean of a week. The panel's has the same sums over all series, and is
    shrunk to 1 in the same way. The result is::

        panel + (own - panel) * max(1 - sum(variance of own) / sum((own - panel) ** 2), 0)

    The variance is from the squared errors around the panel's profile. Those around a slow seller's
    own would be 0 on every weekday on which it happens not to have sold.
    """
    recent = np.arange(sales.shape[1])[-_PROFILE_WEEKS * cycle :]
    weight = 0.5 ** ((recent[-1] - recent) / (_PROFILE_HALF_LIFE * cycle))
    by_phase = indicator(recent % cycle).T.toarray() * weight[:, None]
    sold, expected, squares = np.empty((3, len(sales), cycle))
    products = np.empty((2, len(sales), cycle))
    for block in blocks(len(sales), len(recent)):
        part = sales[block, recent[0] :]
        trend = centred_mean(part, cycle)
        part, trend = np.where(np.isnan(trend), 0, part), zero_filled(trend)
        sold[block], expected[block] = part @ by_phase, trend @ by_phase
        squares[block] = part**2 * weight @ by_phase
        products[:, block] = np.array([part, trend]) * trend * weight @ by_phase
    pooled = ratio(sold.sum(axis=0), expected.sum(axis=0), 1)
    noise = squares - 2 * pooled * products[0] + pooled**2 * products[1]
    pooled = _shrunk(sold.sum(axis=0), expected.sum(axis=0), noise.sum(axis=0), 1)
    return _shrunk(sold, expected, noise, pooled).clip(LEAST_INDEX)


def _shrunk(sold: Floats, expected: Floats, noise: Floats, prior: Floats | float) -> Floats:
    """Shrink the profiles ``sold / expected`` to a prior, given the variance of `sold`."""
    own = ratio(sold, expected, prior) - prior
    chance = ratio(ratio(noise, expected**2, 0).sum(axis=-1), (own**2).sum(axis=-1), 1)
    return prior + (1 - chance).clip(0, 1)[..., None] * own


def profile_drift(sales: Floats, cycle: int, n_ahead: int) -> Floats:
    """Give a factor per period for how the panel's weekly profile has lately changed.

    `sales` are already divided by the usual profile. The factor is 1 plus the exponentially
    smoothed excess of the panel's total over its week's mean, in the same phase of the earlier
    weeks. It counts in full if at least half of it came true, by least squares, so noise does not.
    """
    n_periods, observed = sales.shape[1], ~np.isnan(sales)
    sizes = observed_mean(sales, default=0)
    total = ratio(np.nansum(sales, axis=0), np.einsum("s,st->t", sizes, observed))
    excess = zero_filled(ratio(total, centred_mean(total[None], cycle)[0]) - 1).clip(
        -_MOST_DRIFT, _MOST_DRIFT
    )
    weeks = np.pad(excess, (-n_periods % cycle + cycle, 0)).reshape(-1, cycle)
    decay = 0.5 ** (1 / _DRIFT_HALF_LIFE)
    drift = (1 - decay) * discounted_sums(weeks.T, _DRIFT_HALF_LIFE)[0].T
    drift = (drift - drift.mean(axis=1, keepdims=True)).ravel()
    past = drift[-n_periods - cycle : -cycle]
    trust = ratio(2 * past @ excess, past @ past, 0).clip(0, 1)
    return 1 + trust * np.append(past, np.resize(drift[-cycle:], n_ahead))
