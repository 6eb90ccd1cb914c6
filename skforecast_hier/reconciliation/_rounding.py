"""Whole units that still add up: controlled rounding, as a network flow."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from skforecast_hier._panel._grids import zero_filled
from skforecast_hier._panel._keys import group
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.hierarchy import Hierarchy

_WHOLE = 1e-7  # a value this close to an integer is one


def round_coherent(forecasts: Any, hierarchy: Hierarchy) -> Floats:
    """Round coherent forecasts to whole units, so that they still add up.

    Rounding each series alone would lose every slow seller, and the totals with them. Here each
    series goes to the integer just below or above it, preferring the nearer, and so do the total
    and every node in two chains of nested levels, such as regions with stores and categories
    with departments. Whole values, and whole bounds on those nodes, are kept. For a third
    crossing no such rounding need exist, and its nodes may move by a few units.

    Parameters
    ----------
    forecasts : array-like of shape (n_periods, n_nodes)
        In the order of the labels. For long frames, see ``whole_units`` in :func:`reconcile`.
    hierarchy : Hierarchy

    Returns
    -------
    ndarray of shape (n_periods, n_nodes)

    Examples
    --------
    >>> from skforecast_hier import Hierarchy
    >>> hierarchy = Hierarchy.from_matrix([[1, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    >>> round_coherent([[1.0, 0.2, 0.45, 0.35]], hierarchy)
    array([[1., 0., 1., 0.]])
    """
    values = np.asarray(forecasts, dtype=np.float64)
    if values.ndim != 2 or values.shape[1] != hierarchy.n_nodes:
        raise ValueError(
            f"forecasts has shape {values.shape}, but needs a row per period and a column for "
            f"each of the {hierarchy.n_nodes} nodes."
        )
    series = values[:, hierarchy.n_aggregates :]
    tail, head, sums = _network(hierarchy)
    rounded = np.array([_round(period, tail, head, sums) for period in zero_filled(series)])
    return hierarchy.sum_up(np.where(np.isnan(series), np.nan, rounded))


def _chains(hierarchy: Hierarchy) -> list[list[Ints]]:
    """Sort the levels into two chains, each a list of ever finer groupings of the series."""
    n_series = hierarchy.n_series
    chains: list[list[Ints]] = [[np.zeros(n_series, dtype=np.intp)] for _ in range(2)]
    levels = hierarchy.node_level[: hierarchy.n_aggregates]
    groupings = []
    for level in np.unique(levels):
        members = hierarchy.aggregation_matrix[levels == level].tocoo()
        node = np.zeros(n_series, dtype=np.intp)
        node[members.col] = members.row + 1
        groupings.append(group([node], n_series)[0])
    for grouping in sorted(groupings, key=np.max):
        for chain in chains:
            if group([grouping, chain[-1]], n_series)[0].max() == grouping.max():
                chain.append(grouping)
                break
    return chains


def _network(hierarchy: Hierarchy) -> tuple[Ints, Ints, sparse.csr_array]:
    """Build a circulation: down one chain, across the series, up the other, and back.

    Returns each arc's two ends, and a matrix that sums the series to its flow. Each series ends
    in a vertex of its own, so that no two arcs are parallel. The series' arcs come first.
    """
    down, up = _chains(hierarchy)
    series = np.arange(hierarchy.n_series)
    cycle = [down[-1], series, *up[::-1], *down[:-1]]
    offsets = np.cumsum([0, *(stage.max() + 1 for stage in cycle)])
    tails, heads, sums = [], [], []
    for number, stage in enumerate(cycle):
        following = (number + 1) % len(cycle)
        arc, example = group([stage, cycle[following]], len(series))
        tails.append(offsets[number] + stage[example])
        heads.append(offsets[following] + cycle[following][example])
        sums.append(sparse.csr_array((np.ones(len(series)), (arc, series))))
    first = np.empty(len(series), dtype=np.intp)  # puts the first stage's arcs in series order
    first[sums[0].indices] = series
    tails[0], heads[0], sums[0] = tails[0][first], heads[0][first], sums[0][first]
    return np.concatenate(tails), np.concatenate(heads), sparse.vstack(sums, format="csr")


def _round(series: Floats, tail: Ints, head: Ints, sums: sparse.csr_array) -> Floats:
    """Round every arc to the nearest unit, then restore the balance by re-rounding some."""
    exact = sums @ series
    flow = np.round(exact)
    regret = 0.5 - np.abs(exact - flow)
    n_vertices = int(head.max()) + 1
    source, sink, vertices = n_vertices, n_vertices + 1, np.arange(n_vertices)
    for allowed in (0.05, 0.15, 0.3, 0.5):
        surplus = np.bincount(head, flow, n_vertices) - np.bincount(tail, flow, n_vertices)
        if not surplus.any():
            break
        arcs = np.flatnonzero((regret <= allowed) & (np.abs(exact - flow) > _WHOLE))
        rise = flow[arcs] < exact[arcs]
        start, end = np.where(rise, [tail[arcs], head[arcs]], [head[arcs], tail[arcs]])
        edges = (
            np.concatenate([start, np.where(surplus > 0, source, vertices)], dtype=np.int32),
            np.concatenate([end, np.where(surplus > 0, vertices, sink)], dtype=np.int32),
        )
        capacity = np.concatenate([np.ones(len(arcs)), np.abs(surplus)]).astype(np.int32)
        graph = sparse.csr_array((capacity, edges), (sink + 1, sink + 1))
        if len(arcs):
            flow[arcs] += np.where(rise, 1, -1) * maximum_flow(graph, source, sink).flow[start, end]
    return flow[: len(series)] + 0.0
