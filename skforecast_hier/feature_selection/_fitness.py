"""The CODEC of many subsets of the same columns."""

import numpy as np
from scipy.stats import rankdata

from skforecast_hier._panel import blocks
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.feature_selection._codec import codec_terms, standardised
from skforecast_hier.feature_selection._linear import linear_bic

_SHAKE = 3e-3  # of a standard deviation: enough to survive float32, too little to matter


class Fitness:
    """Scores masks by brute force in float32, which beats a tree at these sizes.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
    y : ndarray of shape (n_rows,)
    side : ndarray of bool, or None
        If given, a row's neighbour must be on the other side.
    rng : RandomState
    """

    def __init__(self, values: Floats, y: Floats, side: Mask | None, rng: np.random.RandomState):
        order = rng.permutation(len(y))
        if side is not None:
            order = order[np.argsort(side[order], kind="stable")]
        self.split = None if side is None else int((~side).sum())
        self.columns = np.empty(values.shape[::-1], dtype=np.float32)
        self.varies = np.empty(values.shape[1], dtype=bool)
        self.alone = np.empty(values.shape[1])
        rank = rankdata(y[order])
        for block in blocks(len(self.columns), len(y)):
            part = standardised(values[:, block][order].astype(np.float64)).T
            ascending = np.argsort(part, axis=1, kind="stable")
            tied = (np.diff(np.take_along_axis(part, ascending, axis=1)) == 0).any(axis=1)
            self.varies[block] = part.any(axis=1)
            self.alone[block] = -np.abs(np.diff(rank[ascending])).mean(axis=1)
            part[tied] += _SHAKE * rng.uniform(-1, 1, (tied.sum(), len(y)))
            self.columns[block] = part
        self.y = y[order]
        self.terms_of = codec_terms(self.y)
        self.scores: dict[bytes, float] = {}

    def __call__(self, mask: Mask) -> float:
        """The CODEC of the columns in `mask`."""
        key = np.packbits(mask).tobytes()
        if key not in self.scores:
            self.scores[key] = float(self.terms(mask).mean())
        return self.scores[key]

    def best_within_noise(self, masks: Mask, tolerance: float) -> int:
        """Of the masks that sampling noise cannot tell from the best, find the simplest.

        CODEC ignores monotone changes of a column, and small gains near 1. So "simplest" is the
        least BIC of a linear model: the fewest columns, unless a further one clearly helps.
        """
        scores = np.array([self(mask) for mask in masks])
        best = self.terms(masks[scores.argmax()])
        criteria = [linear_bic(self.columns[mask], self.y) for mask in masks]
        for number in np.argsort(criteria, kind="stable"):
            shortfall = best - self.terms(masks[number])
            if shortfall.mean() <= tolerance * shortfall.std() / np.sqrt(len(best)):
                break
        return int(number)

    def terms(self, mask: Mask) -> Floats:
        """Each row's share of the CODEC, from which its sampling noise follows."""
        points = self.columns[mask & self.varies]
        if not len(points):
            return np.zeros(points.shape[1])
        half_norms = np.einsum("ki,ki->i", points, points) / 2
        if self.split is None:
            closeness = points.T @ points
            closeness -= half_norms
            np.fill_diagonal(closeness, -np.inf)
            return self.terms_of(closeness.argmax(axis=1))
        asking = np.vstack([points, np.ones_like(half_norms)])
        answering = np.vstack([points, -half_norms])
        first, second = slice(self.split), slice(self.split, None)
        across = _closest(asking[:, first], answering[:, second]) + self.split
        return self.terms_of(np.append(across, _closest(asking[:, second], answering[:, first])))


def _closest(asking: Floats, answering: Floats) -> Ints:
    parts = blocks(asking.shape[1], answering.shape[1], 100_000)  # each product stays in the cache
    return np.concatenate([(asking[:, part].T @ answering).argmax(axis=1) for part in parts])
