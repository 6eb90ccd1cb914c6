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
#: Below this rate a Poisson quantile is found by adding up the chances, of at most this many
#: counts.
_SMALL_RATE, _MOST_SMALL_COUNT = 4, 20


class SeriesPaths:
    """Draws `n_paths`, a power of 2, from a distribution of steps by series."""

    def __init__(self, cells: Distribution, lasting_share: Floats, n_paths: int, seed: int) -> None:
        self.cells, self.lasting_share, self.seed = cells, lasting_share, seed
        # Each step has a dimension for its Poisson noise, its passing error and its lasting one.
        points = qmc.Sobol(3 * len(cells.mean), scramble=False, bits=_BITS).random(n_paths)
        self.points = (points.T * 2**_BITS).astype(np.uint32)

    def draw(self, series: Ints, n_steps: int) -> Floats:
        """Give the demand of shape (n_steps, n_series, n_paths)."""
        # Each call shifts the points' digits, so that the series do not all share their error.
        rng = np.random.default_rng([self.seed, series[0]])
        shift = rng.integers(2**_BITS, size=(len(self.points), 1), dtype=np.uint32)
        uniform = ((self.points ^ shift)[: 3 * n_steps] + 0.5).astype(np.float32) / 2**_BITS
        passing, lasting = ndtri(uniform[1::3]), standard_walk(ndtri(uniform[2::3]))
        share = self.lasting_share[series, None].astype(np.float32)
        z = np.sqrt(1 - share) * passing[:, None] + np.sqrt(share) * lasting[:, None].astype(
            np.float32
        )

        cells = self.cells.take((slice(n_steps), series, None))
        sampler = cells.sampler()
        width, scale = sampler.width.astype(np.float32), sampler.scale.astype(np.float32)
        demand = replace(sampler, width=width, scale=scale).rates(z)
        is_poisson = cells.is_poisson[0, :, 0]
        is_rounded = cells.is_whole[0, :, 0] & ~is_poisson
        for rates, chance in zip(demand, uniform[::3], strict=True):
            rates[is_poisson] = poisson_quantiles(rates[is_poisson], chance)
            rates[is_rounded] = np.floor(rates[is_rounded] + chance)
        return demand


def poisson_quantiles(rates: Floats, chance: Floats) -> Floats:
    """Invert the Poisson distribution, for a chance in each column of the `rates`.

    With w for the normal score of the chance, and s for the root of a rate that is not small, the
    count is the whole part of this expansion (Giles, 2016, "Algorithm 955")::

        s**2 + s w + 1/3 + w**2/6 - (w/36 + w**3/72) / s + (-8/405 + 7 w**2/810 + w**4/270) / s**2
    """
    w, large = ndtri(chance), np.maximum(rates, _SMALL_RATE)
    root = np.sqrt(large)
    counts = large + root * w + (1 / 3 + w**2 / 6) - (w / 36 + w**3 / 72) / root
    counts = np.floor(counts + (-8 / 405 + 7 * w**2 / 810 + w**4 / 270) / large).clip(0)

    is_small = rates < _SMALL_RATE
    rate, left = rates[is_small], np.broadcast_to(chance, rates.shape)[is_small]
    term, small = np.exp(-rate), np.zeros(len(rate), dtype=np.uint8)
    for count in range(1, _MOST_SMALL_COUNT):
        left -= term
        if not (is_more := left > 0).any():
            break
        small += is_more
        term *= rate / count
    counts[is_small] = small
    return np.asarray(counts)
