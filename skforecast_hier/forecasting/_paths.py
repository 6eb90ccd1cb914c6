"""Coherent sample paths.

Independent series would sum to aggregates that are far too certain. So each aggregate has a shock
that its series share. A series is drawn from its `Distribution`, with the variance that those
shocks leave it, around its forecast times their product. A shock is lognormal with mean 1, or is
added if the sales are signed.

Independent steps would likewise give sums over time that are far too certain. So every variance has
a part that passes after one step, and a part that lasts as a random walk does.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats
from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.models._noise import walk_times

#: A series keeps this share of its variance to itself, however much its aggregates explain.
_LEAST_OWN_SHARE = 0.1
#: An aggregate that is nearly one series has no shock, as under this share of one would reach it.
_LEAST_REACH = 0.2
#: The levels' shocks are adjusted to each other this many times, after which they hardly move.
_SWEEPS = 8


def path_drawer(
    hierarchy: Hierarchy, nodes: Distribution, lasting_share: Floats
) -> Callable[[np.random.Generator], Floats]:
    """Give a function that draws the series' sales, with the forecast as their mean."""
    members, is_signed = hierarchy.aggregation_matrix, nodes.power is None
    series = nodes.take((slice(None), slice(hierarchy.n_aggregates, None)))
    size = np.sqrt(series.excess) if is_signed else series.mean  # what a shock of 1 moves it by
    lasting = nodes.excess * lasting_share
    shocks = _shock_variances(hierarchy, size, np.array([nodes.variance - lasting, lasting]))
    shared = np.array([variance @ members for variance in shocks])
    lasting = lasting[:, hierarchy.n_aggregates :]
    own = np.array([series.excess - lasting, lasting])
    own = np.maximum(own - shared * size**2, _LEAST_OWN_SHARE * own)
    if not is_signed:  # the variances of factors compound
        own, shocks = own / (1 + shared.sum(axis=0)), np.log1p(shocks)
    sampler = replace(series, excess=own.sum(axis=0)).sampler()
    own_std, shock_std = np.sqrt(ratio(own, own.sum(axis=0), 0)), np.sqrt(shocks)
    offset = 0 if is_signed else shocks.sum(axis=0) / 2

    def draw(rng: np.random.Generator) -> Floats:
        common = (_normal_errors(shock_std, rng) - offset) @ members
        shock = common * size if is_signed else np.exp(common)
        return sampler.draw(_normal_errors(own_std, rng), shock, rng)

    return draw


def _normal_errors(std: Floats, rng: np.random.Generator) -> Floats:
    """Draw steps by nodes, given a stack of the standard deviations that pass and that last."""
    passing, moves = rng.standard_normal(std.shape)
    return np.asarray(std[0] * passing + std[1] * standard_walk(moves))


def standard_walk(moves: Floats) -> Floats:
    """Turn independent standard normal rows into a random walk whose rows have variance 1."""
    times = walk_times(len(moves))[:, None]
    return np.cumsum(moves * np.sqrt(np.diff(times, axis=0, prepend=0)), axis=0) / np.sqrt(times)


def _shock_variances(hierarchy: Hierarchy, size: Floats, variance: Floats) -> Floats:
    """Find the shocks that give each aggregate its `variance`, whose last axis is the nodes.

    With s for the series' shares of an aggregate, a shock of variance v to some of them adds::

        v * (sum(s) ** 2 - sum(s ** 2))

    to the aggregate's relative variance, as the series' own variances shrink by as much. These
    equations are solved for ``v ≥ 0``, one level at a time.
    """
    members, n_aggregates = hierarchy.aggregation_matrix, hierarchy.n_aggregates
    shares = members * size.sum(axis=0) * ratio(1, members @ size.sum(axis=0), 0)[:, None]
    adds = ((shares @ members.T).power(2) - shares.power(2) @ members.T).tocsr()
    lacking = [part[:, :n_aggregates] - part[:, n_aggregates:] @ members.T for part in variance]
    wanted = ratio(lacking, (size @ members.T) ** 2, 0).reshape(2 * len(size), n_aggregates).T
    shocks, level = np.zeros_like(wanted), hierarchy.node_level[:n_aggregates]
    gain = ratio(adds.diagonal() > _LEAST_REACH, adds.diagonal(), 0)[:, None]
    rows = [(own, adds[own]) for own in (level == number for number in np.unique(level))]
    for own, equations in rows * _SWEEPS:
        shocks[own] = (shocks[own] + (wanted[own] - equations @ shocks) * gain[own]).clip(0)
    return shocks.T.reshape(2, len(size), n_aggregates)
