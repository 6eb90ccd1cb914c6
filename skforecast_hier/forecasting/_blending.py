"""Weights for rival forecasts, from their errors on the holdout."""

import numpy as np
from scipy.optimize import nnls

from skforecast_hier._panel._grids import observed_mean, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints

#: What it costs to move all the weight off the prior, as a share of the holdout's loss.
CAUTION = 0.25


def error_products(errors: Floats, volume: Floats, level: Ints) -> Floats:
    """Give the matrix G for which ``w' G w`` is the relative loss of the blend w.

    The loss is a quadratic stand-in for the WRMSSE. Each level counts the same, and each node by
    its volume, relative to the error of the candidates' mean.

    Parameters
    ----------
    errors : ndarray of shape (n_candidates, n_rows, n_nodes)
        NaN where unobserved.
    volume, level : ndarray of shape (n_nodes,)
    """
    typical = zero_filled(observed_mean((errors**2).mean(axis=0), axis=0))
    volume = volume * (typical > 0)
    share = ratio(volume, np.bincount(level, volume)[level], 0)
    weight = ratio(share, typical * (~np.isnan(errors[0])).sum(axis=0), 0) / (share.sum() or 1)
    scaled = (zero_filled(errors) * np.sqrt(weight)).reshape(len(errors), -1)
    return np.einsum("ik,jk->ij", scaled, scaled)


def blend_weights(products: Floats, prior: Floats, caution: float = CAUTION) -> Floats:
    """Minimise ``w' G w + caution |w - prior|²`` over weights that are positive and sum to 1."""
    prior = prior / prior.sum()
    away = np.eye(len(prior)) - prior  # row k is how far candidate k alone lies from the prior
    root = np.linalg.cholesky(products + caution * away @ away.T + 1e-9 * np.eye(len(prior))).T
    weights = nnls(np.vstack([root, np.ones(len(prior))]), np.eye(len(prior) + 1)[-1])[0]
    return weights / weights.sum()
