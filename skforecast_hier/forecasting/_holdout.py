"""The trailing periods that give honest errors, and the weights that those errors earn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skforecast_hier._blending import convex_weights
from skforecast_hier._panel import observed_mean, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.hierarchy import Hierarchy

#: Forecasts from further origins are made only while they are this few, which is fewer than the
#: rows that a lag model trains on. A large panel has evidence enough from one or two origins.
_CELLS = 60_000
#: What it costs to move all the weight off the prior, as a share of the holdout's loss. A holdout
#: is a few periods that all series share, so it must not decide alone.
_CAUTION = 0.5
#: A model with this many times the best one's loss gets no weight. On real panels, sound models
#: are mostly within twice the best loss, and a forecast of zeros has over three times it.
_USELESS_LOSS = 3


@dataclass(frozen=True, eq=False)
class Holdout:
    """Origins whose forecasts can be checked against the history, with a row for each step.

    Attributes
    ----------
    start : int
        The first period that the models which forecast them do not learn from.
    origins : ndarray of shape (n_origins,)
    inside : ndarray of shape (n_origins, horizon)
        Which steps from each origin lie within the history.
    row_origins, steps : ndarray of shape (n_rows,)
        The origin of each of those, and its step from 0.
    """

    start: int
    origins: Ints
    inside: Mask
    row_origins: Ints
    steps: Ints

    @classmethod
    def plan(cls, n_series: int, n_periods: int, horizon: int) -> Self:
        """Hold out two horizons or 8 periods, as far as the history and the budget allow.

        That is at most a third of the history. It gives at least three rows, which ``mint_shrink``
        needs, from at most five origins, or eight if each gives only one row.
        """
        affordable = max(
            _CELLS // (n_series * horizon), -(-3 // horizon), 2 if n_series < 20_000 else 1
        )
        length = min(max(2 * horizon, 8), affordable * horizon, max(n_periods // 3, 1))
        spread = max(length - horizon, 0)
        offsets = np.unique(
            np.linspace(0, spread, min(affordable, 5 if horizon > 1 else 8)).round()
        )
        origins = n_periods - length - 1 + offsets.astype(np.intp)
        inside = origins[:, None] + np.arange(1, horizon + 1) < n_periods
        number, step = np.nonzero(inside)
        return cls(n_periods - length, origins, inside, origins[number], step)


def holdout_weights(errors: Floats, prior: Floats, hierarchy: Hierarchy, volume: Floats) -> Floats:
    """Weigh rival forecasts by their errors on the holdout.

    The weights w are not negative, sum to 1, and minimise::

        sum(importance[node] * mean((w @ errors) ** 2) / typical[node]) + 0.5 * |w - prior| ** 2

    The first term is a quadratic stand-in for the WRMSSE of the M5 competition. Each level is as
    important as any other, and its nodes share that by volume. A node's typical squared error is
    the mean of the candidates'.

    Parameters
    ----------
    errors : ndarray of shape (n_candidates, n_rows, n_nodes)
        NaN where unobserved.
    prior : ndarray of shape (n_candidates,)
    hierarchy : Hierarchy
    volume : ndarray of shape (n_nodes,)
    """
    away = np.eye(len(prior)) - prior / prior.sum()  # from the prior to each candidate alone
    return convex_weights(_error_products(errors, hierarchy, volume) + _CAUTION * away @ away.T)


def screened_weights(errors: Floats, prior: Floats, hierarchy: Hierarchy, volume: Floats) -> Floats:
    """Give :func:`holdout_weights` for candidates of which some may be useless.

    Those would keep some of their prior, or earn weight by cancelling the others' bias in these few
    periods. So each weight is multiplied by ``clip(3 - r, 0, 1)``, where r is a candidate's loss
    over the best candidate's: at all levels, or at the series alone if that is worse.
    """
    volumes = volume, volume * hierarchy.is_series
    loss = np.array([_error_products(errors, hierarchy, v).diagonal() for v in volumes]) + 1e-12
    credit = (_USELESS_LOSS - (loss / loss[:, [loss[0].argmin()]]).max(axis=0)).clip(0, 1)
    credit[credit > 0] *= holdout_weights(errors[credit > 0], prior[credit > 0], hierarchy, volume)
    return credit / credit.sum()


def _error_products(errors: Floats, hierarchy: Hierarchy, volume: Floats) -> Floats:
    """Give the matrix G for which ``w' G w`` is the first term of the loss."""
    typical = zero_filled(observed_mean((errors**2).mean(axis=0), axis=0))
    importance = hierarchy.level_shares(volume * (typical > 0))
    weight = ratio(importance, typical * (~np.isnan(errors[0])).sum(axis=0) * importance.sum(), 0)
    scaled = (zero_filled(errors) * np.sqrt(weight)).reshape(len(errors), -1)
    return np.einsum("ik,jk->ij", scaled, scaled)
