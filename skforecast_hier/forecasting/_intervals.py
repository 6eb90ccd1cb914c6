"""The distribution of each node's sales around its forecast.

Sales follow a gamma distribution with a mass at zero, close to a Tweedie of power 1.5, or a normal
one if they are signed. The spread starts from each node's own out-of-sample smoothing errors by
step ahead, and is then scaled to what scored best on the holdout. An aggregate's own errors
include the shocks that its series share.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincinv, ndtri

from skforecast_hier._panel._grids import ratio
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.forecasting._smoothing import NOISE_POWER
from skforecast_hier.hierarchy import Hierarchy

_LOG_CV = np.linspace(np.log(1e-4), np.log(30), 400)
_FACTORS = np.geomspace(0.4, 3, 25)
_CV_CLASSES = [0.2, 0.5, 1.0]
_PRIOR_PERIODS = 6
_PRIOR_ROWS = 12
_SAMPLED_CELLS = 20_000


def relative_quantile(probability: Floats | float, cv: Floats) -> Floats:
    """The quantile of the distribution with mean 1 and the coefficient of variation `cv`."""
    sells = -np.expm1(-2 / cv**2)
    shape = 1 / ((1 + cv**2) * sells - 1)
    among_sales = ((probability - (1 - sells)) / sells).clip(0)
    return np.asarray(gammaincinv(shape, among_sales) / (shape * sells))


def quantile(probability: float, mean: Floats, spread: Floats, signed: bool) -> Floats:
    """A quantile for each mean and standard deviation, from a table over their ratio."""
    if signed:
        return np.asarray(mean + ndtri(probability) * spread)
    position = (np.log(ratio(spread, mean, 1).clip(1e-9)) - _LOG_CV[0]) / (_LOG_CV[1] - _LOG_CV[0])
    table = relative_quantile(probability, np.exp(_LOG_CV))
    return mean * np.interp(position, np.arange(len(table)), table)


def node_noise(noise: Floats, age: Floats, level: Ints) -> Floats:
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
        holdout: tuple[Floats, Floats, Ints],
        horizon: int,
        signed: bool,
    ) -> Self:
        """Choose the factors by the pinball loss of the holdout's forecasts, actuals and steps."""
        forecast, actual, steps = holdout
        spread = cls(horizon, signed, np.ones((2, len(_CV_CLASSES) + 1)))
        raw, kind = spread._raw(hierarchy, noise, forecast, steps)
        share = ratio(volume, np.bincount(hierarchy.node_level, volume)[hierarchy.node_level], 0)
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
                    1 if number < len(_CV_CLASSES) + 1 else 4
                )
                spread.factors.flat[number] = best ** (evidence / (evidence + _PRIOR_ROWS))
        return spread

    def of(self, hierarchy: Hierarchy, noise: Floats, forecast: Floats) -> Floats:
        """The standard deviation of each step and node."""
        raw, kind = self._raw(hierarchy, noise, forecast, np.arange(len(forecast)))
        return raw * self.factors.flat[kind]

    def quantiles(
        self, probabilities: Sequence[float], forecast: Floats, spread: Floats
    ) -> list[Floats]:
        """The quantiles of each step and node."""
        return [quantile(p, forecast, spread, self.signed) for p in probabilities]

    def _raw(
        self, hierarchy: Hierarchy, noise: Floats, forecast: Floats, steps: Ints
    ) -> tuple[Floats, Ints]:
        progress = steps[:, None] / max(self.horizon - 1, 1)
        raw = np.sqrt(np.pi / 2 * ((1 - progress) * noise[0] ** 2 + progress * noise[1] ** 2))
        if not self.signed:
            raw *= forecast**NOISE_POWER
        kind = np.digitize(ratio(raw, forecast, 0), _CV_CLASSES) * (not self.signed)
        kind[:, hierarchy.n_aggregates :] += len(_CV_CLASSES) + 1
        return raw, kind


def _best_factor(
    mean: Floats, spread: Floats, actual: Floats, weight: Floats, signed: bool
) -> float:
    def loss(factor: float) -> float:
        gaps = {p: actual - quantile(p, mean, factor * spread, signed) for p in (0.1, 0.9)}
        return float(
            sum(np.maximum(p * gap, (p - 1) * gap) @ (weight / spread) for p, gap in gaps.items())
        )

    return float(min(_FACTORS, key=loss))
