"""How long the forecaster's own errors last, as the holdout's sums over time show.

Each node's lasting share comes from smoothing errors, and the finished forecast may do better or
worse. So the shares are multiplied by the factor that gives the best quantiles of those sums.
"""

import numpy as np

from skforecast_hier._panel import ratio, zero_filled
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.metrics._scales import pinball
from skforecast_hier.models._noise import persistence

_FACTORS = 2 ** np.array([0, -0.5, 0.5, -1, 1, 1.5, -2, -3])  # of equal losses, the first wins
#: The quantiles on which the factors are scored.
_PROBABILITIES = 0.1, 0.25, 0.75, 0.9


def persistence_losses(
    cells: Distribution, actual: Floats, steps: Ints, lasting_share: Floats, horizon: int
) -> Floats:
    """Give the scaled pinball loss of each factor and node, over the holdout's origins."""
    is_seen, errors = ~np.isnan(actual), zero_filled(actual - cells.mean)
    variance, std = (
        zero_filled(cells.variance) * is_seen,
        np.sqrt(zero_filled(cells.excess)) * is_seen,
    )
    correlations = persistence(horizon) - np.eye(horizon)
    shares = np.minimum(_FACTORS[:, None] * lasting_share, 1)
    losses, never = np.zeros(shares.shape), np.zeros(1, dtype=bool)
    for rows in np.split(np.arange(len(steps)), np.flatnonzero(steps == 0)[1:]):
        covariance = (correlations[: len(rows), : len(rows)] @ std[rows] * std[rows]).sum(axis=0)
        total = variance[rows].sum(axis=0) + shares * covariance
        sums = Distribution(np.zeros(1), total, never, never, power=None)
        for p in _PROBABILITIES:
            gap = errors[rows].sum(axis=0) - sums.quantile(p)
            losses += ratio(pinball(gap, p), np.sqrt(total[0]), 0)
    return losses


def best_factor(losses: Floats, weights: Floats) -> float:
    """Go half the way to the best factor, in logarithms, as a holdout has few whole horizons."""
    return float(np.sqrt(_FACTORS[(losses @ weights).argmin()]))
