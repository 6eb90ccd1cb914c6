"""NSGA-II (Deb and others, 2002) over masks of columns: its ranking, and its operators."""

import numpy as np

from skforecast_hier._typing import Floats, Ints, Mask


def pareto_ranks(costs: Floats) -> Ints:
    """Number each row's front, from 0 for those that no other row dominates."""
    no_worse = np.asarray((costs[:, None] <= costs[None]).all(axis=2))
    dominates = no_worse & ~no_worse.T
    ranks = np.zeros(len(costs), dtype=np.intp)
    left = np.ones(len(costs), dtype=bool)
    while (left := left & dominates[left].any(axis=0)).any():
        ranks += left
    return ranks


def crowding_distances(costs: Floats) -> Floats:
    """The room around each row of one front, which is infinite at its ends."""
    room = np.zeros(len(costs))
    for cost in costs.T:
        order = np.argsort(cost, kind="stable")
        room[order[1:-1]] += (cost[order[2:]] - cost[order[:-2]]) / (np.ptp(cost) or 1)
        room[order[[0, -1]]] = np.inf
    return room


def survivors(costs: Floats, size: int) -> Ints:
    """Choose `size` rows: by front, and within the last front by room."""
    ranks, room = pareto_ranks(costs), np.zeros(len(costs))
    last = ranks == np.sort(ranks)[:size][-1]
    room[last] = crowding_distances(costs[last])
    return np.lexsort((-room, ranks))[:size]


def sparse_masks(merit: Floats, size: int, rng: np.random.RandomState) -> Mask:
    """Draw masks of log-uniform sizes; every other one holds the columns that are best alone."""
    masks = np.zeros((size, len(merit)), dtype=bool)
    best = np.argsort(-merit, kind="stable")
    for number, mask in enumerate(masks):
        count = int(np.exp(rng.uniform(0, np.log(min(len(merit), 32) + 1))))
        if number % 2:
            mask[rng.choice(len(merit), count, replace=False)] = True
        elif number < 8:
            mask[best[: number // 2 + 1]] = True
        else:
            mask[rng.choice(best[: 3 * count], count, replace=False)] = True
    return masks


def two_point_crossover(first: Mask, second: Mask, rng: np.random.RandomState) -> Mask:
    """Replace a random stretch of `first` by that of `second`."""
    start, stop = np.sort(rng.choice(len(first) + 1, 2, replace=False))
    return np.concatenate([first[:start], second[start:stop], first[stop:]])


def one_step(mask: Mask, merit: Floats, rng: np.random.RandomState) -> Mask:
    """Add, drop or swap one column. Columns that are good alone are the likelier to be added."""
    mask, move = mask.copy(), rng.randint(3)
    inside, outside = np.flatnonzero(mask), np.flatnonzero(~mask)
    if move != 0 and len(inside):
        mask[rng.choice(inside)] = False
    if move != 1 and len(outside):
        place = int((len(outside) + 1) ** rng.rand()) - 1
        mask[outside[np.argpartition(-merit[outside], place)[place]]] = True
    return mask
