"""How wide each node's distribution is.

Beyond any Poisson noise, the variance of a cell is::

    factor ** 2 * (noise * forecast ** 1.5 + what uncertain effects add)

The noise is from the node's own smoothing errors, and moves in a line from the first step to the
last. An aggregate's includes the shocks that its series share. The factor is what scored best on
the holdout. A young node gets more. Nodes that hold the very same series share one distribution.

References
----------
Gneiting (2011), "Quantiles as optimal point forecasts", for the pinball loss.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.forecasting._persistence import best_factor, persistence_losses
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.metrics._scales import pinball
from skforecast_hier.models._noise import VARIANCE_POWER, Noise

#: The factors that are tried, in steps of 16%.
_FACTORS = 2 ** (np.arange(-6, 8) / 4.7)
#: The power of the `Distribution`. The cube root of a gamma variable is nearly normal (Wilson and
#: Hilferty, 1931), and on real panels that skew beats one that is chosen on the holdout.
_POWER = 1 / 3
#: They are scored on these quantiles.
_PROBABILITIES = 0.1, 0.5, 0.9, 0.975
#: Steady, moderate, noisy and intermittent cells each get a factor, by coefficient of variation.
_CV_CLASSES = [0.2, 0.5, 1.0]
#: A node's own noise and its level's count the same when it has sold in this many periods.
_PRIOR_SALES = 12
#: The same for the share of its noise that lasts, in horizons, each of which is one observation.
_PRIOR_HORIZONS = 12
#: A node of this age has twice the variance. Its own errors soon show what is uncertain.
_YOUNG_AGE = 5
#: Counts with under this share of the Poisson variance do not come from independent shoppers.
_LEAST_DISPERSION = 0.5
#: A factor of 1 counts as much as this many rows of the holdout.
_PRIOR_ROWS = 12
#: A row of series counts as this many, because their errors are less alike than the aggregates'.
_SERIES_ROW_WORTH = 4
#: This many cells fix one factor well enough.
_SAMPLED_CELLS = 3_000


class NodeNoise(NamedTuple):
    """What each node's own past says of its distribution.

    Attributes
    ----------
    first, last : ndarray of shape (n_nodes,)
        As in `Noise`, but without any Poisson noise.
    lasting_share : ndarray of shape (n_nodes,)
    youth : ndarray of shape (n_nodes,)
        The share by which the variance grows, because the node's rate is still uncertain.
    is_whole, is_poisson : ndarray of shape (n_nodes,)
        As in `Distribution`.
    """

    first: Floats
    last: Floats
    lasting_share: Floats
    youth: Floats
    is_whole: Mask
    is_poisson: Mask

    @classmethod
    def steadied(cls, noise: Noise, age: Ints, is_whole: Mask, level: Ints, horizon: int) -> Self:
        """Steady each node's noise with its level's."""
        is_known = np.isfinite(noise).all(axis=0)
        first, last, lasting, poisson = np.where(is_known, noise, 0)
        # The Poisson noise is the rate to the power of -1/2, and a slow seller sells at that rate.
        n_sales = is_known * age / np.maximum(is_whole * poisson**2, 1)
        trust = n_sales / (n_sales + _PRIOR_SALES)
        is_poisson = is_whole & (1 + trust * (ratio(first, poisson, 1) - 1) > _LEAST_DISPERSION)

        excess = (np.array([first, last]) - is_poisson * poisson).clip(0)
        share = ratio(lasting, excess.mean(axis=0), 0).clip(0, 1)
        usual_share = np.zeros(len(age))
        for number in np.unique(level):
            own, known = level == number, (level == number) & is_known
            usual = np.median(excess[:, known], axis=1, keepdims=True) if known.any() else 1
            excess[:, own] = trust[own] * excess[:, own] + (1 - trust[own]) * usual
            usual_share[own] = np.average(share[own], weights=trust[own] + 1e-9)
        trust *= age / (age + _PRIOR_HORIZONS * horizon)
        share = trust * share + (1 - trust) * usual_share
        youth = (2 * _YOUNG_AGE / (age + _YOUNG_AGE)) ** 2
        return cls(excess[0], excess.max(axis=0), share, youth, is_whole, is_poisson)


class Checked(NamedTuple):
    """The holdout's coherent forecasts of each node, and how they turned out."""

    forecast: Floats
    actual: Floats
    steps: Ints
    added: Floats  # the variance that effects add


@dataclass(frozen=True, eq=False)
class Spread:
    """What the holdout says of the distributions.

    Attributes
    ----------
    power : float or None
        As in `Distribution`.
    factors : ndarray of shape (2, n_classes)
        For aggregates and for series, by their coefficient of variation.
    persistence : tuple of float
        For aggregates and for series, the factor on the share of the noise that lasts.
    """

    horizon: int
    power: float | None
    factors: Floats
    persistence: tuple[float, ...] = (1, 1)

    @classmethod
    def fit(
        cls,
        hierarchy: Hierarchy,
        noise: NodeNoise,
        volume: Floats,
        checked: Checked,
        horizon: int,
        signed: bool,
    ) -> Self:
        """Choose the factors by the pinball loss on the holdout."""
        spread = cls(horizon, None if signed else _POWER, np.ones((2, len(_CV_CLASSES) + 1)))
        raw, kind = spread._raw(hierarchy, noise, checked.forecast, checked.steps, checked.added)
        weight = ratio(hierarchy.level_shares(volume), np.sqrt(raw.variance), 0)
        factors = np.ones(spread.factors.size)
        for number in range(len(factors)):
            found = np.flatnonzero((kind == number) & ~np.isnan(checked.actual) & (weight > 0))
            cells = np.divmod(found[:: 1 + len(found) // _SAMPLED_CELLS], hierarchy.n_nodes)
            losses = _factor_losses(raw.take(cells), checked.actual[cells]) @ weight[cells]
            # Among factors that give the same counts, the one nearest to 1 wins.
            best = _FACTORS[(losses * (1 + 1e-4 * np.abs(np.log(_FACTORS)))).argmin()]
            # Errors of one period are shared, so the evidence is as long as the holdout.
            worth = 1 if number <= len(_CV_CLASSES) else _SERIES_ROW_WORTH
            evidence = worth * len(np.unique(cells[0]))
            factors[number] = best ** (evidence / (evidence + _PRIOR_ROWS))
        scaled = replace(raw, excess=raw.excess * factors[kind] ** 2)
        losses = persistence_losses(
            scaled, checked.actual, checked.steps, noise.lasting_share, horizon
        )
        kinds = ~hierarchy.is_series, hierarchy.is_series
        lasting = (best_factor(losses, hierarchy.level_shares(volume) * own) for own in kinds)
        return cls(horizon, spread.power, factors.reshape(2, -1), tuple(lasting))

    def lasting_share(self, hierarchy: Hierarchy, noise: NodeNoise) -> Floats:
        """Give the share of each node's variance, beyond any Poisson noise, that lasts."""
        shares = noise.lasting_share * np.take(self.persistence, hierarchy.is_series)
        return np.minimum(shares, 1)[_finest_twins(hierarchy)]

    def distribution(
        self, hierarchy: Hierarchy, noise: NodeNoise, forecast: Floats, added: Floats
    ) -> Distribution:
        """Give that of each step and node, given the variance that effects add."""
        raw, kind = self._raw(hierarchy, noise, forecast, np.arange(len(forecast)), added)
        scaled = replace(raw, excess=raw.excess * self.factors.flat[kind] ** 2)
        excess, twin = scaled.excess + noise.youth * scaled.variance, _finest_twins(hierarchy)
        return Distribution(
            forecast, excess[:, twin], noise.is_whole[twin], noise.is_poisson[twin], self.power
        )

    def _raw(
        self, hierarchy: Hierarchy, noise: NodeNoise, forecast: Floats, steps: Ints, added: Floats
    ) -> tuple[Distribution, Ints]:
        progress, is_demand = steps[:, None] / max(self.horizon - 1, 1), self.power is not None
        excess = (1 - progress) * noise.first + progress * noise.last
        if is_demand:
            excess = excess * forecast**VARIANCE_POWER + added
        raw = Distribution(forecast, excess, noise.is_whole, noise.is_poisson, self.power)
        kind = np.digitize(ratio(np.sqrt(raw.variance), forecast, 0), _CV_CLASSES) * is_demand
        kind[:, hierarchy.n_aggregates :] += len(_CV_CLASSES) + 1
        return raw, kind


def _finest_twins(hierarchy: Hierarchy) -> Ints:
    """Give for each node the last one that holds the same series, which is mostly itself.

    Each series gets a random 64-bit number, and the sum of those identifies a set of series.
    """
    members = hierarchy.summing_matrix
    numbers = np.random.default_rng(0).integers(2**64, size=hierarchy.n_series, dtype=np.uint64)
    sums = np.add.reduceat(numbers[members.indices], members.indptr[:-1])
    _, from_end, which = np.unique(sums[::-1], return_index=True, return_inverse=True)
    return (hierarchy.n_nodes - 1 - from_end)[which[::-1]]


def _factor_losses(cells: Distribution, actual: Floats) -> Floats:
    """Give the loss of each factor on each cell, summed over the probabilities."""
    excess = _FACTORS[:, None] ** 2 * cells.excess
    tried = replace(cells, mean=np.broadcast_to(cells.mean, excess.shape), excess=excess)
    gaps = {p: actual - tried.quantile(p) for p in _PROBABILITIES}
    return np.sum([pinball(gap, p) for p, gap in gaps.items()], axis=0)
