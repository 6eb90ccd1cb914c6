"""The sparsest statement of what it means to add up."""

import numpy as np
from scipy import sparse

from skforecast_hier._typing import Ints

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
    level = level[:n_aggregates]
    sizes = np.bincount(level)
    rank = np.argsort(np.argsort(sizes, kind="stable"))
    probe = np.random.default_rng(0).integers(2**30, size=(n_series, 2)).astype(np.float64)
    sums = aggregation @ probe
    by_series = aggregation.tocsc()
    example = aggregation.indices[aggregation.indptr[:-1]]

    pending = np.ones(n_aggregates, dtype=bool)
    parents, children, weights = [], [], []
    for finer in np.argsort(rank)[1:][-_LEVELS_TRIED:]:
        nodes = np.flatnonzero(level == finer)
        links = by_series[:, example[nodes]]
        found = pending & (rank[level] < rank[finer]) & (links @ sums[nodes] == sums).all(axis=1)
        links = links.tocoo()
        kept = found[links.row]
        parents.append(links.row[kept])
        children.append(nodes[links.col[kept]])
        weights.append(links.data[kept])
        pending &= ~found
    direct = aggregation[pending].tocoo()
    own = np.arange(n_aggregates)
    rows = np.concatenate([own, *parents, own[pending][direct.row]], dtype=np.int32)
    columns = np.concatenate([own, *children, n_aggregates + direct.col], dtype=np.int32)
    values = -np.concatenate([-np.ones(n_aggregates), *weights, direct.data])
    return sparse.csr_array((values, (rows, columns)), (n_aggregates, n_aggregates + n_series))
