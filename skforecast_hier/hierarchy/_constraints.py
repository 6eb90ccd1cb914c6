"""The sparsest statement of what it means to add up."""

import numpy as np
from scipy import sparse

from skforecast_hier._typing import Ints

#: Children are looked for in this many of the finest levels, which bounds the memory.
_LEVELS_TRIED = 32


def coherence_constraints(aggregation: sparse.csr_array, level: Ints) -> sparse.csr_array:
    """Build C, a row per aggregate, such that ``C y = 0`` exactly when `y` is coherent.

    The textbook ``C = [I | -S_a]`` equates each aggregate with the sum of its series. Equating it
    with the sum of its children in the next finer level says the same with far fewer entries,
    and leaves ``C W C'`` almost free of fill.

    A level's nodes are children of an aggregate if they sum random integers to the same value.
    The sums are exact, so a coincidence has a chance of one in 2**30 for each of two draws.
    """
    n_aggregates, n_series = aggregation.shape
    fineness = _fineness(level[:n_aggregates])
    shape = n_aggregates, fineness.max(initial=0) + 1
    # A node can only be a child of the aggregates that hold one of its series, such as its first.
    links = aggregation[:, aggregation.indices[aggregation.indptr[:-1]]]
    link_level = fineness.take(links.indices)

    adds_up = np.arange(shape[1]) > fineness[:, None]  # only finer levels can be children
    for draw in np.random.default_rng(0).integers(2**30, size=(2, n_series)):
        sums = aggregation @ draw.astype(np.float64)
        parts = links.data * sums.take(links.indices)
        by_level = sparse.csr_array((parts, link_level, links.indptr), shape).toarray()
        adds_up &= by_level == sums[:, None]

    has_children = adds_up.any(axis=1)
    chosen = np.where(has_children, adds_up.argmax(axis=1), -1).astype(np.int32)
    links.data *= link_level == chosen.repeat(np.diff(links.indptr))
    on_aggregates = sparse.eye_array(n_aggregates, format="csr") - links
    on_series = sparse.diags_array(has_children - 1.0, format="csr") @ aggregation
    constraints = sparse.hstack([on_aggregates, on_series], format="csr")
    constraints.sort_indices()  # or SciPy might do so later, while threads share the matrix
    return constraints


def _fineness(level: Ints) -> Ints:
    """Rank each node's level by its number of nodes. The levels too coarse to try all get 0."""
    rank = np.argsort(np.argsort(np.bincount(level), kind="stable"))
    n_too_coarse = max(len(rank) - 1 - _LEVELS_TRIED, 0)
    return (rank - n_too_coarse).clip(0).astype(np.int32)[level]
