"""Many paths of each series on its own, for work that needs no sums across series.

They have the distribution and the persistence of the coherent paths, without the shocks that series
share. They come from Sobol' points, which cover the possibilities far more evenly than random draws
do, so a quantile needs far fewer of them.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from skforecast_hier._typing import Floats, Ints
from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.forecasting._paths import standard_walk

#: Single precision holds points of this many bits, and their middles, exactly.
_BITS = 23
#: The copies of the points hold this many paths in all.
_POINTS = 2**17
#: Below this rate a Poisson quantile is found by adding up the chances, of at most this many
#: counts.
_SMALL_RATE, _MOST_SMALL_COUNT = 4, 20


class SeriesPaths:
    """Draws `n_paths`, a power of 2, from a distribution of steps by series."""

    def __init__(self, cells: Distribution, lasting_share: Floats, n_paths: int, seed: int) -> None:
        self.cells, self.lasting_share = cells, lasting_share
        # Each step has a dimension for its Poisson noise, its passing error and its lasting one.
        n_steps, n_series = cells.mean.shape
        points = qmc.Sobol(3 * n_steps, scramble=False, bits=_BITS).random(n_paths).T * 2**_BITS
        # Series take turns with copies whose digits are shifted, so that their errors cancel.
        n_copies = min(n_series, max(_POINTS // n_paths, 1))
        shifts = np.random.default_rng(seed).integers(2**_BITS, size=(3 * n_steps, n_copies, 1))
        uniform = (((points.astype(np.int64)[:, None] ^ shifts) + 0.5) / 2**_BITS).astype(
            np.float32
        )
        self.chances, normal = uniform[::3], ndtri(uniform)
        walk = standard_walk(normal[2::3].reshape(n_steps, -1)).astype(np.float32)
        self.scores, self.passing, self.lasting = (
            normal[::3],
            normal[1::3],
            walk.reshape(self.chances.shape),
        )

    def draw(self, series: Ints, n_steps: int) -> Floats:
        """Give the demand of shape (n_steps, n_series, n_paths)."""
        copy = series % self.chances.shape[1]
        share = self.lasting_share[series, None].astype(np.float32)
        z = (
            np.sqrt(1 - share) * self.passing[:n_steps, copy]
            + np.sqrt(share) * self.lasting[:n_steps, copy]
        )

        cells = self.cells.take((slice(n_steps), series, None))
        sampler = cells.sampler()
        width, scale = sampler.width.astype(np.float32), sampler.scale.astype(np.float32)
        demand = replace(sampler, width=width, scale=scale).rates(z)
        is_poisson = cells.is_poisson[0, :, 0]
        is_rounded = cells.is_whole[0, :, 0] & ~is_poisson
        for rates, chances, scores in zip(demand, self.chances, self.scores, strict=False):
            own = copy[is_poisson]
            rates[is_poisson] = poisson_quantiles(rates[is_poisson], chances[own], scores[own])
            rates[is_rounded] = np.floor(rates[is_rounded] + chances[copy[is_rounded]])
        return demand


def poisson_quantiles(rates: Floats, chance: Floats, w: Floats) -> Floats:
    """Invert the Poisson distribution, for a chance beside each of the `rates`.

    With w for the normal score of the chance, and s for the root of a rate that is not small, the
    count is the whole part of this expansion (Giles, 2016, "Algorithm 955")::

        s**2 + s w + 1/3 + w**2/6 - (w/36 + w**3/72) / s + (-8/405 + 7 w**2/810 + w**4/270) / s**2
    """
    square, large = w * w, np.maximum(rates, _SMALL_RATE)
    root = np.sqrt(large)
    counts = large + root * w + (2 + square) / 6 * (1 - w / (12 * root))
    counts = np.floor(counts + (square * (3 * square + 7) - 16) / (810 * large)).clip(0)

    is_small = rates < _SMALL_RATE
    rate, left = rates[is_small], chance[is_small]
    term, small = np.exp(-rate), np.zeros(len(rate), dtype=np.uint8)
    for count in range(1, _MOST_SMALL_COUNT):
        left -= term
        if not (is_more := left > 0).any():
            break
        small += is_more
        term *= rate / count
    counts[is_small] = small
    return np.asarray(counts)
