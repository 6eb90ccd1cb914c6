"""Coherent sample paths."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

from skforecast_hier._panel._grids import ratio
from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy

_PERSISTENCE = 0.5  # of a shared shock, from one step to the next


def sample_paths(
    hierarchy: Hierarchy, forecast: Floats, spread: Floats, signed: bool, rng: np.random.Generator
) -> Iterator[Floats]:
    """Draw the series' sales again and again, with the forecast as their mean.

    Independent series would sum to aggregates that are far too certain. So, coarsest level first,
    each aggregate gets a shock that its series share, as large as its spread still lacks.
    """
    mean, own = (values[:, hierarchy.n_aggregates :] for values in (forecast, spread))
    size = own if signed else mean  # what a shock of 1 moves each series by
    levels = hierarchy.node_level[: hierarchy.n_aggregates]
    shocks: list[tuple[sparse.csr_array, Floats]] = []
    shared = np.zeros_like(mean)
    for level in np.unique(levels):
        members = hierarchy.aggregation_matrix[levels == level]
        lacking = (
            spread[:, : len(levels)][:, levels == level] ** 2
            - (own**2 - shared * size**2).clip(0) @ members.T
        )
        for above, variance in shocks:
            for step, row in enumerate(lacking):
                row -= ((members * size[step]) @ above.T).power(2) @ variance[step]
        variance = ratio(lacking.clip(0), (size @ members.T) ** 2, 0)
        shocks.append((members, variance))
        shared += variance @ members
    alone = np.maximum(own**2 - shared * size**2, 0.1 * own**2)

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
        else:  # a Poisson number of exponential purchases: the Tweedie distribution of power 1.5
            purchase = np.maximum(ratio(alone, 2 * mean, 1), 1e-12 * mean + 1e-300)
            yield rng.gamma(rng.poisson(mean * np.exp(common) / purchase)) * purchase
