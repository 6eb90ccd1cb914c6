"""How far each series has strayed from exponential smoothing, which the intervals start from."""

from typing import NamedTuple

import numpy as np

from skforecast_hier._panel import blocks, ratio, window_sums
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats
from skforecast_hier.models._history import History
from skforecast_hier.models._smoothing import Smoother

#: Variances grow with this power of the forecast, between Poisson's 1 and proportion's 2.
VARIANCE_POWER = 1.5
#: A period counts half if its effect has this logarithm, as lifts vary on their own.
_ORDINARY_EFFECT = 0.2
#: An error's weight halves in this many years.
_HALF_LIFE = 0.7


class Noise(NamedTuple):
    """Variances over ``expected ** VARIANCE_POWER``, or plain ones if the sales are signed.

    Attributes
    ----------
    first, last : ndarray
        Of the errors at the first and the last step.
    lasting : ndarray
        The part of their mean that persists from step to step, as :func:`persistence` says.
    poisson : ndarray
        What Poisson counts would have.
    """

    first: Floats
    last: Floats
    lasting: Floats
    poisson: Floats


def walk_times(n_steps: int) -> Floats:
    """Give the age of a random walk at each step. The error of a level is as if it began early."""
    return np.arange(1, n_steps + 1) + n_steps / 2


def persistence(n_steps: int) -> Floats:
    """Give the correlations between steps of an error that lasts, as a random walk's does."""
    times = walk_times(n_steps)
    return np.asarray(np.sqrt(np.minimum.outer(times, times) / np.maximum.outer(times, times)))


def smoothing_noise(history: History) -> Floats:
    """Stack each series' `Noise`, which is NaN where it has no errors yet."""
    parts = blocks(*history.sales.shape)
    return np.hstack(in_threads(lambda series: np.array(_noise(history.take(series))), parts))


def _noise(history: History) -> Noise:
    """Measure the errors of single steps, and of the sum over n steps.

    The mean covariance of two of those steps is ``passing / n + lasting * mean(persistence)``.
    """
    smoother, n_periods = Smoother(history), history.n_periods
    recency = 0.5 ** (
        np.arange(n_periods, 0, -1, dtype=smoother.sold.dtype) / (_HALF_LIFE * smoother.year)
    )
    effect, is_seen = history.effect[:, :n_periods], smoother.exposure > 0
    weight = is_seen * recency / (1 + (np.log(effect) / _ORDINARY_EFFECT) ** 2)

    def relative(variance: Floats, size: Floats, weight: Floats) -> Floats:
        return ratio(np.vecdot(weight, variance), np.vecdot(weight, size)).astype(np.float64)

    def size_of(expected: Floats) -> Floats:
        return np.ones_like(expected) if history.signed else expected.clip(0) ** VARIANCE_POWER

    n, found = min(history.horizon, max(n_periods // 2, 1)), []
    for step in n, 1:
        expected = smoother.rate[:, :-step] * smoother.exposure[:, step:]
        weighed = size_of(expected), weight[:, step:] * smoother.begun[:, :-step]
        found.append(relative((smoother.sold[:, step:] - expected) ** 2, *weighed))
    (last, first), poisson = found, relative(expected.clip(0) / effect[:, 1:], *weighed)

    grids = smoother.sold, smoother.exposure, is_seen.astype(smoother.sold.dtype)
    sold, exposure, n_seen = (window_sums(own[:, 1:], n) for own in grids)
    expected = smoother.rate[:, :-n] * exposure
    size = n_seen**2 * size_of(ratio(expected, n_seen, 0))
    weight = (n_seen > 0) * smoother.begun[:, :-n] * recency[n:]
    passing = (first + last) / 2 * relative(ratio(size, n_seen, 0), size, weight)
    together = relative((sold - expected) ** 2, size, weight)
    lasting = ratio(together - passing, persistence(n).mean() - 1 / n, 0)
    return Noise(first, last, lasting, poisson)
