"""Shrinking each series' coefficients to its groups', and those to the panel's.

A series' coefficients are a sum of normal terms: one for the panel, one for each of its groups and
one of its own. Its sales give them the log-likelihood ``score @ b - b @ information @ b / 2``.

The terms are estimated in turn, from the coarsest grouping to the finest, each from what those
before it have left. While a group's is estimated, its series' own terms are integrated out, so that
one large series cannot speak for all the others. Each grouping's variances are learned too, by a
step of Fisher scoring. They come out as 0 where the groups differ no more than chance would make
them.

References
----------
Harville (1977), "Maximum likelihood approaches to variance component estimation and to related
problems". Blattberg and George (1991), "Shrinkage estimation of price and promotional
elasticities".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skforecast_hier._blending import nonnegative_weights
from skforecast_hier._panel import blocks, indicator, ratio
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints

#: Before they are learned, the panel's term has a standard deviation of 1 and the others of 0.15.
_FIRST_VARIANCES = 1.0, 0.15**2
#: No standard deviation is taken to be over 2, which is a factor of seven.
_MOST_VARIANCE = 4.0
#: Terms that the data cannot tell apart share their variance evenly, through this ridge.
_RIDGE = 1e-3
#: Coordinate descent meets the signs exactly after any round, and is near the optimum after these.
_SIGN_ROUNDS = 6
#: A group stands out if its squared score exceeds the largest that chance gives by this much.
_CLEAR_MARGIN = 2


class Evidence(NamedTuple):
    """A quadratic log-likelihood for each series or group, about coefficients of 0."""

    information: Floats  # (n, k, k)
    score: Floats  # (n, k)

    def about(self, coefficients: Floats) -> "Evidence":
        """Move the origin to other coefficients."""
        return Evidence(
            self.information, self.score - np.einsum("nij,nj->ni", self.information, coefficients)
        )

    def summed(self, groups: Ints) -> "Evidence":
        """Add the rows up by group."""
        members, k = indicator(groups), self.score.shape[1]
        information = members @ self.information.reshape(len(groups), -1)
        return Evidence(information.reshape(-1, k, k), members @ self.score)

    def blurred(self, variance: Floats) -> "Evidence":
        """Integrate out a normal term in each row, which multiplies both by ``inv(I + H V)``.

        `variance` times the new score is that term's posterior mean.
        """
        if not variance.any():
            return self
        n, k = self.score.shape
        variance, solved = np.broadcast_to(variance, (n, k)), np.empty((n, k, k + 1))

        def solve(rows: slice) -> None:
            system = np.eye(k) + self.information[rows] * variance[rows, None]
            solved[rows] = np.linalg.solve(
                system, np.dstack([self.information[rows], self.score[rows]])
            )

        in_threads(solve, blocks(n, k * k))
        return Evidence(solved[..., :k], solved[..., k])

    @property
    def diagonal(self) -> Floats:
        """The information on each coefficient if the others were known."""
        return np.einsum("nkk->nk", self.information)


class Pooled(NamedTuple):
    """What :func:`pool` finds.

    Attributes
    ----------
    coefficients : ndarray of shape (n_series, k)
    variances : ndarray of shape (n_groupings + 1, k)
        The prior variances of each grouping's terms, and last those of the series' own.
    shared_doubt, own_doubt : ndarray of shape (k,) and (n_series, k)
        The posterior variances of the panel's term, and of all the others together.
    """

    coefficients: Floats
    variances: Floats
    shared_doubt: Floats
    own_doubt: Floats


def first_variances(n_groupings: int, n_terms: int) -> Floats:
    """Give the variances to start from."""
    return np.repeat(_FIRST_VARIANCES, [1, n_groupings])[:, None] * np.ones(n_terms)


def pool(
    evidence: Evidence,
    groupings: Sequence[Ints],
    variances: Floats,
    least: Floats,
    caution: float,
    crowding: Sequence[Floats] | None = None,
    has_outliers: bool = False,
) -> Pooled:
    """Estimate every series' coefficients, and update the variances.

    Parameters
    ----------
    evidence : Evidence
        Each series' own.
    groupings : list of ndarray
        Each series' group, from the whole panel to the finest grouping.
    variances : ndarray of shape (n_groupings + 1, k)
        The estimates so far.
    least : ndarray of shape (k,)
        The least variance of the panel's term.
    caution : float
        As in :func:`learn_variances`.
    crowding : list of ndarray, optional
        By how many times its series' own noise each group's noise is larger, because they share
        shocks. What such a shock may have caused is set aside, and is no part of any coefficient.
    has_outliers : bool, default=False
        Whether a few groups may respond far more than the others.
    """
    apart = evidence.blurred(variances[-1])
    explained, kept, own_doubt = np.zeros((3, *evidence.score.shape))
    learned, doubts = [], []
    for number, groups in enumerate(groupings):
        left, shock = apart.about(explained).summed(groups), np.zeros(1)
        if crowding is not None:
            shock = ratio(crowding[number][:, None], indicator(groups) @ evidence.diagonal, 0)
            shock = shock.clip(None, _MOST_VARIANCE)
        variance = learn_variances(
            left.blurred(variances[number] + shock), variances[number], caution
        )
        learned.append(variance := np.maximum(variance, least * (number == 0)))
        blurred = left.blurred(variance + shock)
        if has_outliers and number > 0 and (extra := _standing_out(blurred)).any():
            blurred = left.blurred((variance := variance + extra) + shock)
        score = blurred.score
        explained += ((variance + shock) * score)[groups]
        kept += (variance * score)[groups]
        doubt = variance / (1 + variance * left.diagonal / (1 + shock * left.diagonal))
        doubts.append(doubt[0])
        own_doubt += doubt[groups] * (number > 0)
    variance = learn_variances(apart.about(explained), variances[-1], caution)
    kept += variance * evidence.about(explained).blurred(variance).score
    own_doubt += variance / (1 + variance * evidence.diagonal)
    return Pooled(kept, np.array([*learned, variance]), doubts[0], own_doubt)


def learn_variances(evidence: Evidence, guess: Floats, caution: float) -> Floats:
    """Estimate the variance v of each coefficient among some groups.

    `evidence` is blurred by the `guess`. For one group's score s and information H::

        E[s[j] ** 2] = chance[j] + sum(H[j, k] ** 2 * v[k])

    where ``chance = diag(H) - H ** 2 @ guess``. The sums of these over the groups are solved for
    ``v ≥ 0``, after adding `caution` standard errors to the chance.
    """
    fisher = np.einsum("gij,gij->ij", evidence.information, evidence.information)
    total = evidence.diagonal.sum(axis=0)
    n_groups = ratio(total**2, fisher.diagonal(), 1).clip(1)  # fewer if a few hold all the evidence
    chance = (total - fisher @ guess).clip(0) * (1 + caution * np.sqrt(2 / n_groups))
    excess = (evidence.score**2).sum(axis=0) - chance
    scale = np.sqrt(fisher.diagonal()) + 1e-3
    scaled = nonnegative_weights(
        fisher / np.outer(scale, scale), excess / scale, _RIDGE / len(scale)
    )
    return (scaled / scale).clip(None, _MOST_VARIANCE)


def _standing_out(evidence: Evidence) -> Floats:
    """Give a wider prior to the few groups whose response is far beyond the others', as for sweets.

    The largest of m normal values has a square of about ``2 log(m)``, so that much is chance.
    """
    chance = 2 * np.log(evidence.score.size) + _CLEAR_MARGIN
    return ratio(
        ratio(evidence.score**2, evidence.diagonal, 0) - chance, evidence.diagonal, 0
    ).clip(0, _MOST_VARIANCE)


def within_signs(coefficients: Floats, information: Floats, signs: Floats) -> Floats:
    """Move to the nearest coefficients with the right signs, so that like terms make up for it.

    Distance is measured by a series' own information plus the mean series'.
    """
    wrong, result = np.flatnonzero((coefficients * signs < 0).any(axis=1)), coefficients.copy()
    usual = information.mean(axis=0) + 1e-6 * np.eye(len(signs))

    def descend(block: slice) -> None:
        rows = wrong[block]
        # With the series along the last axis, each step is on contiguous arrays.
        metric = np.ascontiguousarray((information[rows] + usual).transpose(1, 2, 0))
        start = np.ascontiguousarray(coefficients[rows].T)
        change = np.zeros_like(start)
        for j in list(range(len(signs))) * _SIGN_ROUNDS:
            best = change[j] - np.einsum("kn,kn->n", metric[j], change) / metric[j, j]
            change[j] = np.where((start[j] + best) * signs[j] < 0, -start[j], best)
        result[rows] += change.T

    in_threads(descend, blocks(len(wrong), len(signs) * 4))
    return result
