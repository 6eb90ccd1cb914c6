"""Coherent sample paths.

Independent series would sum to aggregates that are far too certain. So each aggregate has a shock
that its series share, and a series' sales in a path are::

    Tweedie(mean=forecast * product(shocks above it), variance=what the shocks leave of its own)

A shock is lognormal with mean 1. Coarsest level first, its variance is what the aggregate's own
still lacks, after its series' noise and the shocks above it. Signed sales get normal noise and
shocks, which are added. The Tweedie of power 1.5 is drawn as a Poisson number of exponential
purchases (Jørgensen, 1987, "Exponential dispersion models").
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy

#: A shock's correlation from one step to the next: halfway between passing and lasting.
_PERSISTENCE = 0.5
#: A series keeps this share of its variance to itself, however much its aggregates explain.
_LEAST_OWN_SHARE = 0.1


def draw_paths(
    hierarchy: Hierarchy, forecast: Floats, std: Floats, signed: bool, rng: np.random.Generator
) -> Iterator[Floats]:
    """Draw the series' sales again and again, with the forecast as their mean."""
    mean, own = (values[:, hierarchy.n_aggregates :] for values in (forecast, std))
    size = own if signed else mean  # what a shock of 1 moves each series by
    levels = hierarchy.node_level[: hierarchy.n_aggregates]
    shocks: list[tuple[sparse.csr_array, Floats]] = []
    shared = np.zeros_like(mean)
    for level in np.unique(levels):
        members = hierarchy.aggregation_matrix[levels == level]
        lacking = (
            std[:, : len(levels)][:, levels == level] ** 2
            - (own**2 - shared * size**2).clip(0) @ members.T
        )
        for above, variance in shocks:
            for step, row in enumerate(lacking):
                row -= ((members * size[step]) @ above.T).power(2) @ variance[step]
        variance = ratio(lacking.clip(0), (size @ members.T) ** 2, 0)
        shocks.append((members, variance))
        shared += variance @ members
    alone = np.maximum(own**2 - shared * size**2, _LEAST_OWN_SHARE * own**2)

    while True:
        common = np.zeros_like(mean)
        for members, variance in shocks:
            draws = rng.standard_normal(variance.shape)
            draws[1:] *= np.sqrt(1 - _PERSISTENCE**2)
            draws = lfilter([1], [1, -_PERSISTENCE], draws, axis=0)
            log_variance = np.log1p(variance)
            common += (
                draws * np.sqrt(variance)
                if signed
                else draws * np.sqrt(log_variance) - log_variance / 2
            ) @ members
        if signed:
            yield mean + common * size + np.sqrt(alone) * rng.standard_normal(mean.shape)
        else:  # the floor on a purchase keeps their number within what a Poisson draw takes
            purchase = np.maximum(ratio(alone, 2 * mean, 1), 1e-12 * mean + 1e-300)
            yield rng.gamma(rng.poisson(mean * np.exp(common) / purchase)) * purchase
