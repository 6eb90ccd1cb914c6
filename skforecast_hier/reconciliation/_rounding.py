"""Whole units that still add up: controlled rounding, as a network flow."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from skforecast_hier._panel import group, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import ConflictError
from skforecast_hier.reconciliation._repair import LIMIT, NODE, SUM_OVER_TIME, TARGET, Rules, repair
from skforecast_hier.reconciliation._span_limits import CellLimits

_WHOLE = 1e-7  # a value this close to an integer is one
#: Arcs are rounded against their preference in this order of how strong that is, in units.
_REGRETS = 0.05, 0.15, 0.3, 0.5, 0.8, 1.2, np.inf
#: A few targets are met to this share of a unit, if they can be. More are left at the nearest unit.
_NEAR_ENOUGH, _FEW_TARGETS = 0.01, 20


def round_coherent(forecasts: Any, hierarchy: Hierarchy) -> Floats:
    """Round coherent forecasts to whole units, so that they still add up.

    Rounding each series alone would lose every slow seller, and the totals with them. Here each
    series goes to the integer just below or above it, and so do the total
    and every node in two chains of nested levels, such as regions with stores and categories
    with departments. Whole values, and whole bounds on those nodes, are kept. For a third
    crossing no such rounding need exist, and its nodes may move by a few units.

    What a period gains or loses is carried into the next, so that a series' sum over all the
    periods moves by under two units wherever that is possible.

    Parameters
    ----------
    forecasts : array-like of shape (n_periods, n_nodes)
        In the order of the labels. For long frames, see ``whole_units`` in :func:`reconcile`.
    hierarchy : Hierarchy
        The nodes, and how they add up.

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
    return hierarchy.sum_up(round_series(values[:, hierarchy.n_aggregates :], hierarchy))


def round_series(
    series: Floats,
    hierarchy: Hierarchy,
    limits: CellLimits | None = None,
    is_open: Mask | None = None,
) -> Floats:
    """Round an array of periods by series, within any `limits`, which only open cells move for."""
    exact = _snapped(zero_filled(series))
    tail, head, sums = _network(hierarchy)
    rounded, carried = np.empty_like(exact), np.zeros(len(tail))
    for number, period in enumerate(exact):
        arcs = _snapped(sums @ period)
        flow = _round(arcs, carried, tail, head)
        rounded[number], carried = flow[: hierarchy.n_series], carried + arcs - flow

    if limits is not None or np.abs(carried[: hierarchy.n_series]).max() >= 2:
        is_open = ~np.isnan(series) if is_open is None else is_open
        rounded = _repaired(rounded, exact, is_open, sums[hierarchy.n_series :], limits)
    return np.where(np.isnan(series), np.nan, rounded + 0.0)


def _snapped(values: Floats) -> Floats:
    return np.where(np.abs(values - values.round()) < _WHOLE, values.round(), values)


def _repaired(
    rounded: Floats,
    exact: Floats,
    is_open: Mask,
    nodes: sparse.csr_array,
    limits: CellLimits | None,
) -> Floats:
    """Meet the limits and the sums over time, and keep what holds for `nodes` in each period."""
    n_periods, n_series = exact.shape
    over_time = sparse.hstack([sparse.eye_array(n_series)] * n_periods, format="csr")
    rules = [] if limits is None else [_limit_rules(limits)]
    rules.append(_near(over_time, exact.ravel(), 2, SUM_OVER_TIME))
    if not any((own.gaps(rounded.ravel()) > _WHOLE).any() for own in rules):
        return rounded
    # The network has several arcs for a node with one child, and arcs that are single series.
    signature = nodes @ np.random.default_rng(0).random(n_series)
    nodes = nodes[np.unique(signature, return_index=True)[1]]
    by_period = sparse.block_diag([nodes[np.diff(nodes.indptr) > 1]] * n_periods, format="csr")
    rules.append(_near(by_period, exact.ravel(), 1, NODE))
    matrices, *arrays = zip(*rules, strict=True)
    together = Rules(sparse.vstack(matrices, format="csr"), *map(np.concatenate, arrays))
    cells = repair(rounded.ravel(), exact.ravel(), is_open.ravel(), together)
    if limits and (is_broken := (rules[0].gaps(cells) > _WHOLE) & (rules[0].cost == LIMIT)).any():
        error = limits.conflict(np.flatnonzero(is_broken))
        raise ConflictError(f"No whole units were found that meet every limit. {error}")
    return cells.reshape(exact.shape)


def _near(matrix: sparse.csr_array, exact: Floats, units: int, cost: float) -> Rules:
    """Ask each sum to move by less than some units."""
    sums = _snapped(matrix @ exact)
    lower, upper = np.floor(sums) - units + 1, np.ceil(sums) + units - 1
    return Rules(matrix, lower, upper, np.full(len(sums), cost))


def _limit_rules(limits: CellLimits) -> Rules:
    """Give whole limits for sums of whole units. Other values that are held become targets.

    Those are budgets in money, spans that cut a period, and fractions. Each row is divided by its
    mean entry, so that it counts in units.
    """
    matrix, lower, upper = limits.matrix, limits.lower.copy(), limits.upper.copy()
    row = np.repeat(np.arange(len(lower)), np.diff(matrix.indptr))
    is_whole = np.bincount(row, matrix.data % 1, len(lower)) == 0
    is_whole &= abs(matrix - limits.shares).sum(axis=1) == 0
    is_target = (lower == upper) & ~(
        is_whole & (np.abs(lower.clip(-1e18, 1e18) % 1 - 0.5) > 0.5 - _WHOLE)
    )
    is_whole &= ~is_target
    lower[is_whole], upper[is_whole] = (
        np.ceil(lower - _WHOLE)[is_whole],
        np.floor(upper + _WHOLE)[is_whole],
    )
    if (is_empty := lower > upper).any():
        error = limits.conflict(np.flatnonzero(is_empty))
        raise ConflictError(f"No whole number lies within these limits. {error}")
    scale = np.where(is_target, ratio(np.diff(matrix.indptr), abs(matrix).sum(axis=1), 1), 1)
    allowance = is_target * (_NEAR_ENOUGH if is_target.sum() <= _FEW_TARGETS else 0.5)
    return Rules(
        sparse.csr_array(matrix * scale[:, None]),
        lower * scale - allowance,
        upper * scale + allowance,
        np.where(is_target, TARGET, LIMIT),
    )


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


def _round(exact: Floats, carried: Floats, tail: Ints, head: Ints) -> Floats:
    """Round every arc as it prefers, then restore the balance by re-rounding those that mind least.

    An arc prefers the neighbour that is nearer to its value plus what it has `carried` so far.
    """
    lean = exact + carried - np.floor(exact) - 0.5
    flow, regret = np.where(lean > 0, np.ceil(exact), np.floor(exact)), np.abs(lean)
    n_vertices = int(head.max()) + 1
    source, sink, vertices = n_vertices, n_vertices + 1, np.arange(n_vertices)
    for allowed in _REGRETS:
        surplus = np.bincount(head, flow, n_vertices) - np.bincount(tail, flow, n_vertices)
        if not surplus.any():
            break
        arcs = np.flatnonzero((regret <= allowed) & (exact != flow))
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
    return flow
