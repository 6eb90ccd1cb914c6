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
    level = level[:n_aggregates]
    sizes = np.bincount(level)
    rank = np.argsort(np.argsort(sizes, kind="stable"))
    probe = np.random.default_rng(0).integers(2**30, size=(n_series, 2)).astype(np.float64)
    sums = aggregation @ probe
    # A node can only be a child of the aggregates that hold one of its series, such as its first.
    links = aggregation.tocsc()[:, aggregation.indices[aggregation.indptr[:-1]]]
    parent, child = links.indices, np.repeat(np.arange(n_aggregates), np.diff(links.indptr))
    n_tried, rank = min(len(sizes), _LEVELS_TRIED), rank[level].astype(np.int32)
    tried = rank - (len(sizes) - n_tried)  # it is negative for the levels that are too coarse
    links_tried = np.flatnonzero((rank[parent] < rank[child]) & (tried[child] >= 0))
    parent, child, weight = parent[links_tried], child[links_tried], links.data[links_tried]
    pair = parent.astype(np.intp) * n_tried + tried[child]
    adds_up = np.ones((n_aggregates, n_tried + 1), dtype=bool)  # the last stands for the series
    for own in sums.T:
        found = np.bincount(pair, weight * own[child], n_aggregates * n_tried)
        adds_up[:, :-1] &= found.reshape(n_aggregates, n_tried) == own[:, None]
    chosen = adds_up.argmax(axis=1)
    kept, pending = chosen[parent] == tried[child], chosen == n_tried
    direct = aggregation[pending].tocoo()
    own = np.arange(n_aggregates)
    rows = np.concatenate([own, parent[kept], own[pending][direct.row]], dtype=np.int32)
    columns = np.concatenate([own, child[kept], n_aggregates + direct.col], dtype=np.int32)
    values = -np.concatenate([-np.ones(n_aggregates), weight[kept], direct.data])
    return sparse.csr_array((values, (rows, columns)), (n_aggregates, n_aggregates + n_series))
