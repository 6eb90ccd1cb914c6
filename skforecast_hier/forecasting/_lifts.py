"""How much less certain sales are while an effect is on.

The logarithm of a cell's factor f is uncertain for two reasons. Its coefficients are estimates,
with a posterior variance. And no two promotions work alike, which adds::

    (volatility * log(f)) ** 2

The first has a part that all series share. All the rest is correlated between series.
"""

import numpy as np

from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.models import History
from skforecast_hier.models._noise import VARIANCE_POWER
from skforecast_hier.models._smoothing import smoothed_sales

#: The volatilities that are tried.
_VOLATILITIES = np.linspace(0, 0.8, 17)
#: The volatility is one number, which this many cells fix well enough.
_SAMPLED_CELLS = 100_000
#: An error counts as at most this many standard deviations, so that a few relaunches do not decide.
_MOST_ERROR = 2.5
#: The correlation of the surprises of series that are promoted together. It is more among one
#: item's stores and less among items, and with this the aggregates' intervals cover as they should.
_CORRELATION = 0.2


def lift_volatility(history: History, noise: Floats) -> float:
    """Find the least volatility for which the past errors in events were no larger than expected.

    `noise` is each series' one step ahead, from :func:`smoothing_noise`.
    """
    sample = slice(None, None, 1 + history.sales.size // _SAMPLED_CELLS)
    history = history.take(sample)
    if (history.effect == 1).all():
        return 0
    expected = smoothed_sales(history) * history.effect
    ordinary = noise[sample, None] * expected.clip(0) ** VARIANCE_POWER
    cells = (expected > 0) & (ordinary > 0) & (history.effect != 1)
    error = np.abs(history.sales * history.effect - expected)[cells]
    ordinary, lifted = ordinary[cells], (expected * np.log(history.effect))[cells] ** 2
    weight = lifted / (lifted + ordinary / 0.3**2)  # how much a cell can tell of a usual volatility
    for volatility in _VOLATILITIES:
        if (
            weight @ np.minimum(error / np.sqrt(ordinary + volatility**2 * lifted), _MOST_ERROR)
            <= np.sqrt(2 / np.pi) * weight.sum()
        ):
            break
    return float(volatility)


def effect_variance(
    hierarchy: Hierarchy, forecast: Floats, shared: Floats | float, own: Floats
) -> Floats:
    """Give the variance that the effects add to each node's sales.

    `forecast` has a column for each series, and so have the two variances of the logarithm.
    """
    together, apart = (
        hierarchy.sum_up(forecast * np.sqrt(variance)) ** 2 for variance in (shared, own)
    )
    return (
        together + _CORRELATION * apart + (1 - _CORRELATION) * hierarchy.sum_up(forecast**2 * own)
    )
