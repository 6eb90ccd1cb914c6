"""Exponentially smoothed rates of sale, which the smoother and the seasonal lag model share.

A rate is the seasonally adjusted sales per period. With the seasonal index s as each period's
exposure, and ``d = 0.5 ** (1 / half_life)``, the rate at period t is::

    rate[t] = sum(d ** (t - u) * sales[u]) / sum(d ** (t - u) * s[u])

where both sums run over the observed periods u up to t. That is the discounted maximum likelihood
estimate of a Poisson rate, so gaps and off-seasons need no special case. Without a season or gaps
it is simple exponential smoothing.

References
----------
Harvey and Fernandes (1989), "Time series models for count or qualitative observations".
"""

import numpy as np

from skforecast_hier._panel import Calendar, discounted_sums_at, ratio, zero_filled
from skforecast_hier._typing import Floats
from skforecast_hier.features._examples import Examples
from skforecast_hier.features._trailing import SalesAsOf, usual_lengths
from skforecast_hier.models._history import History

#: A memory with less than this share of its usual exposure borrows from the next longer one.
_ENOUGH_EXPOSURE = 0.5


def half_lives(calendar: Calendar) -> Floats:
    """Give five memories in periods, evenly spaced on a log scale.

    The shortest is half a month, 0.8 of a week or 1.8 days: shorter periods are noisier, so it
    grows with about the root of their number in a year. The longest is 27 months, 37 weeks or 218
    days: most of a year, and at least two dozen periods, so that it averages the noise away.
    """
    year = usual_lengths(calendar).year
    return np.geomspace(0.5 * max(year / 20, 1) ** 0.45, max(0.6 * year, 24 + year / 4), 5)


def steadied_rates(sold: Floats, exposure: Floats, memories: Floats, usual: Floats) -> Floats:
    """Divide discounted sales by discounted exposure, for each half-life along the first axis.

    After an off-season or a closure, a short memory holds next to no evidence. What it lacks of
    enough exposure is made up at the rate of the next longer memory. The result overwrites `sold`.
    """
    sold[-1] = ratio(sold[-1], exposure[-1], 0)
    for k in reversed(range(len(memories) - 1)):
        fading = 1 - 0.5 ** (1 / float(memories[k]))
        enough = np.maximum(exposure[k], _ENOUGH_EXPOSURE * usual / fading)
        sold[k] += (enough - exposure[k]) * sold[k + 1]
        sold[k] /= enough
    return sold


def usual_exposure(season: Floats) -> Floats:
    """Give the index of a typical unit sold: about 1, but far more with a short season."""
    return (season**2).sum(axis=1, dtype=np.float64) / season.sum(axis=1, dtype=np.float64)


def rates_at_origins(history: History, sales: SalesAsOf, examples: Examples) -> Floats:
    """Give the rates of shape (n_half_lives, n_examples), as they looked at each one's origin.

    An outage has no exposure if it had ended by the origin. Otherwise its zeros count.
    """
    season = history.season[:, : history.n_periods]
    grids = [
        own.astype(float) for own in (zero_filled(history.sales), season * ~np.isnan(history.sales))
    ]
    series, origin, resumed = examples.series, examples.origin, sales.last_sale.clip(0)
    memories = half_lives(history.calendar)
    sums = np.array([discounted_sums_at(grid, memories, series, origin.clip(0)) for grid in grids])
    struck = history.outage.sum(axis=1) > 0  # few series are, so only they are summed again
    lost, own = grids[1][struck] * history.outage[struck], struck[series]
    at_resumption = discounted_sums_at(
        lost, memories, np.cumsum(struck)[series[own]] - 1, resumed[own]
    )
    sums[1][:, own] -= at_resumption * 0.5 ** ((origin - resumed)[own] / memories[:, None])
    return steadied_rates(sums[0], sums[1], memories, usual_exposure(season)[series])
