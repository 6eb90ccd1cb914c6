"""How a price enters the effects.

Shoppers respond more to a change of price than to its level (Kalyanaram and Winer, 1995, "Empirical
generalizations from reference price research"). So a price p has two terms::

    cut = log(reference / p)
    cheapness = log(regular price at the origin / p)

The reference is an exponential mean of the earlier prices. Neither coefficient may be negative, so
a higher price never sells more. Each is a constant elasticity, until the cut is so deep that it
levels off.
"""

from typing import NamedTuple

import numpy as np

from skforecast_hier._panel import (
    REGULAR_PERIODS,
    Calendar,
    Panel,
    carry_forward,
    discounted_sums,
    observed_median,
    ratio,
    zero_filled,
)
from skforecast_hier._typing import Floats
from skforecast_hier.effects._strata import Comparison, Strata

#: Logarithms of prices are divided by this, so that a typical promotion's cut is about 1.
TYPICAL_CUT = 0.25
#: The reference moves halfway to a new price in half a year.
_REFERENCE_DAYS = 182
#: A cut counts in full down to 40% off, and however deep it is, at most as 60% off would.
_FULL_CUT, _MOST_CUT = 0.5, 0.9
#: Which column is the price shows in this many cells.
_SAMPLED_CELLS = 500_000


class Cuts(NamedTuple):
    """Some series' prices against their references, as logarithms of shape (n_series, n_periods).

    Attributes
    ----------
    cut : ndarray
        It is negative for a rise, and 0 where there is no price.
    slope : ndarray
        How much of a further cut would count, which is 1 until the cut levels off.
    reference : ndarray
    """

    cut: Floats
    slope: Floats
    reference: Floats


def price_cuts(prices: Floats, panel: Panel) -> Cuts:
    """Compare each price with its reference, which starts at the median of the first few.

    `prices` may run past the history of their `panel`. Before a series' first price, that one
    stands.
    """
    logs = np.log(prices, dtype=np.float32)
    is_late = np.isnan(logs[:, 0])
    logs[is_late] = carry_forward(logs[is_late, ::-1])[:, ::-1]
    start = observed_median(logs[:, : min(REGULAR_PERIODS, panel.n_periods)])[:, None]
    reference = start + fading_mean(
        _median_of_three(logs - start), periods_in(_REFERENCE_DAYS, panel.calendar)
    )
    cut, slope, room = zero_filled(reference - logs), np.ones_like(logs), _MOST_CUT - _FULL_CUT
    is_deep = cut > _FULL_CUT
    beyond = np.tanh((cut[is_deep] - _FULL_CUT) / room)
    cut[is_deep], slope[is_deep] = _FULL_CUT + room * beyond, 1 - beyond**2
    return Cuts(cut, slope, reference)


def likely_price(panel: Panel) -> str | None:
    """Choose, among the columns that look like prices, the one whose cuts most clearly sell."""
    sample = panel.take(slice(None, None, 1 + panel.sales.size // _SAMPLED_CELLS))
    scores: dict[str | None, float] = {None: 0}
    for name, covariate in sorted(sample.covariates.items()):
        if covariate.kind == "price" and not covariate.shared and not covariate.is_attribute:
            strata, sales = Strata.nearby(panel.calendar, panel.n_periods), sample.sales
            comparison = Comparison(strata, sales, np.zeros_like(sales))
            cut = strata.gather(price_cuts(covariate.values, panel).cut[:, None])
            found = comparison.evidence(cut, comparison.dispersion())
            scores[name] = float(ratio(found.score.sum(), np.sqrt(found.information.sum()), 0))
    return max(scores, key=scores.__getitem__)


def fading_mean(values: Floats, half_life: float) -> Floats:
    """Give the exponential mean of the values before each period, starting from 0."""
    means = np.zeros(values.shape, np.float32)
    means[:, 1:] = discounted_sums(values[:, :-1], half_life)[0]
    means *= 1 - 0.5 ** (1 / half_life)
    return means


def periods_in(days: float, calendar: Calendar) -> float:
    """Count the periods in some days. Integer time is taken for weeks."""
    return days / (calendar.days if calendar.dated else 7)


def _median_of_three(values: Floats) -> Floats:
    """Take the median of each value and the two before it, so that a mistyped one is forgotten."""
    padded = np.pad(values, [(0, 0), (2, 0)])
    a, b = padded[:, :-2], padded[:, 1:-1]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), values))
