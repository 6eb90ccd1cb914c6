"""The distribution of each node's sales around its forecast.

Sales follow a gamma distribution with a mass at zero, close to a Tweedie of power 1.5, or a normal
one if they are signed. The standard deviation is::

    factor * sqrt(pi / 2 * (noise * forecast ** 0.75) ** 2 + what uncertain effects add)

The noise is the node's own mean absolute smoothing error, whose square moves in a line from the
first step to the last, and ``sqrt(pi / 2)`` turns that into a normal standard deviation. The factor
is what scored best on the holdout. An aggregate's noise includes the shocks that its series share.

References
----------
Jørgensen (1987), "Exponential dispersion models", for the Tweedie's mass at zero. Gneiting (2011),
"Quantiles as optimal point forecasts", for the pinball loss.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import gammaincinv, ndtri

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.models._smoothing import NOISE_POWER

#: Quantiles are read from a table over the coefficient of variation, in steps of 3%.
_LOG_CV = np.linspace(np.log(1e-4), np.log(30), 400)
#: The factors that are tried, in steps of 9%.
_FACTORS = np.geomspace(0.4, 3, 25)
#: Steady, moderate, noisy and intermittent cells each get a factor, by coefficient of variation.
_CV_CLASSES = [0.2, 0.5, 1.0]
#: A node's own noise and its level's count the same when the node is this many periods old.
_PRIOR_PERIODS = 6
#: A factor of 1 counts as much as this many rows of the holdout.
_PRIOR_ROWS = 12
#: A row of series counts as this many, because their errors are less alike than the aggregates'.
_SERIES_ROW_WORTH = 4
#: This many cells fix one factor well enough.
_SAMPLED_CELLS = 20_000


def relative_quantile(probability: Floats | float, cv: Floats) -> Floats:
    """The quantile of the distribution with mean 1 and the coefficient of variation `cv`.

    Its chance of a sale is the Tweedie's, ``1 - exp(-2 / cv²)``. The gamma's shape then follows
    from the variance.
    """
    sells = -np.expm1(-2 / cv**2)
    shape = 1 / ((1 + cv**2) * sells - 1)
    among_sales = ((probability - (1 - sells)) / sells).clip(0)
    return np.asarray(gammaincinv(shape, among_sales) / (shape * sells))


@lru_cache
def _quantile_table(probability: float) -> Floats:
    return relative_quantile(probability, np.exp(_LOG_CV))


def quantile(probability: float, mean: Floats, std: Floats, signed: bool) -> Floats:
    """A quantile for each mean and standard deviation, from a table over their ratio."""
    if signed:
        return np.asarray(mean + ndtri(probability) * std)
    position = (np.log(ratio(std, mean, 1).clip(1e-9)) - _LOG_CV[0]) / (_LOG_CV[1] - _LOG_CV[0])
    return mean * np.interp(position, np.arange(len(_LOG_CV)), _quantile_table(probability))


def steadied_noise(noise: Floats, age: Floats, level: Ints) -> Floats:
    """Steady each node's errors with its level's, and widen them while it is young."""
    result = np.empty_like(noise)
    for number in np.unique(level):
        own, periods = noise[:, level == number], age[level == number]
        known = np.isfinite(own).all(axis=0)
        if not known.any():
            own, known = np.ones_like(own), np.ones(len(periods), dtype=bool)
        usual = np.median(own[:, known], axis=1, keepdims=True)
        trust = known * periods / (periods + _PRIOR_PERIODS)
        steadied = trust * np.where(known, own, 0) + (1 - trust) * usual
        result[:, level == number] = steadied * np.sqrt(1 + _PRIOR_PERIODS / (periods + 1))
    return np.maximum.accumulate(result, axis=0)


@dataclass(frozen=True, eq=False)
class Spread:
    """The factors on the nodes' own noise, by kind of node.

    Attributes
    ----------
    factors : ndarray of shape (2, n_classes)
        For aggregates and for series, by their coefficient of variation.
    """

    horizon: int
    signed: bool
    factors: Floats

    @classmethod
    def fit(
        cls,
        hierarchy: Hierarchy,
        noise: Floats,
        volume: Floats,
        holdout: tuple[Floats, Floats, Ints, Floats],
        horizon: int,
        signed: bool,
    ) -> Self:
        """Choose the factors by the pinball loss on the holdout.

        That is given as its forecasts, actuals and steps, and the variance that effects add.
        """
        forecast, actual, steps, added = holdout
        spread = cls(horizon, signed, np.ones((2, len(_CV_CLASSES) + 1)))
        raw, kind = spread._raw(hierarchy, noise, forecast, steps, added)
        share = hierarchy.level_shares(volume)
        for number in range(spread.factors.size):
            cells = np.flatnonzero((kind == number) & ~np.isnan(actual) & (raw > 0) & (share > 0))
            cells = cells[:: 1 + len(cells) // _SAMPLED_CELLS]
            if len(cells):
                row, node = np.divmod(cells, hierarchy.n_nodes)
                best = _best_factor(
                    forecast[row, node], raw[row, node], actual[row, node], share[node], signed
                )
                # Errors of one period are shared, so the evidence is as long as the holdout.
                evidence = min(len(np.unique(row)), len(cells)) * (
                    1 if number < len(_CV_CLASSES) + 1 else _SERIES_ROW_WORTH
                )
                spread.factors.flat[number] = best ** (evidence / (evidence + _PRIOR_ROWS))
        return spread

    def std(self, hierarchy: Hierarchy, noise: Floats, forecast: Floats, added: Floats) -> Floats:
        """The standard deviation of each step and node, given the variance that effects add."""
        raw, kind = self._raw(hierarchy, noise, forecast, np.arange(len(forecast)), added)
        return raw * self.factors.flat[kind]

    def _raw(
        self, hierarchy: Hierarchy, noise: Floats, forecast: Floats, steps: Ints, added: Floats
    ) -> tuple[Floats, Ints]:
        progress = steps[:, None] / max(self.horizon - 1, 1)
        raw = np.sqrt(np.pi / 2 * ((1 - progress) * noise[0] ** 2 + progress * noise[1] ** 2))
        if not self.signed:
            raw = np.sqrt((raw * forecast**NOISE_POWER) ** 2 + added)
        kind = np.digitize(ratio(raw, forecast, 0), _CV_CLASSES) * (not self.signed)
        kind[:, hierarchy.n_aggregates :] += len(_CV_CLASSES) + 1
        return raw, kind


def _best_factor(mean: Floats, std: Floats, actual: Floats, weight: Floats, signed: bool) -> float:
    def loss(factor: float) -> float:
        gaps = {p: actual - quantile(p, mean, factor * std, signed) for p in (0.1, 0.9)}
        return float(
            sum(np.maximum(p * gap, (p - 1) * gap) @ (weight / std) for p, gap in gaps.items())
        )

    return float(min(_FACTORS, key=loss))
