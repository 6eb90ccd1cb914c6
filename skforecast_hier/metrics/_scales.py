"""What a node's past says about how to scale and weigh its errors."""

from typing import Any

import numpy as np

from skforecast_hier._panel import blocks, observed_mean, ratio
from skforecast_hier._typing import Array, Floats, Ints

SCALES = ("past_volume", "naive_mae", "naive_mse")
CLASSES = np.array(["A", "B", "C", "none"], dtype=object)
#: Even the steadiest seller is hardly ever forecast within less than this share of its sales.
_LEVEL_NOISE = 0.1


def past_scales(history: Floats, horizon: int) -> dict[str, Floats]:
    """Give each row's volume in the last `horizon` periods, and its one-step naive errors."""
    errors = np.empty((2, len(history)))
    for block in blocks(*history.shape):
        changes = np.diff(history[block].astype(np.float64), axis=1)
        errors[:, block] = observed_mean(np.abs(changes)), observed_mean(changes**2)
    volume = np.abs(np.nansum(history[:, -horizon:], axis=1, dtype=np.float64))
    return dict(zip(SCALES, [volume, *errors], strict=True))


def scales_of_sums(scales: dict[str, Floats], n_periods: Floats) -> dict[str, Floats]:
    """Give the scales of sums over `n_periods`, whose errors then count as means."""
    powers = {"past_volume": 0, "naive_mae": 1, "naive_mse": 2}
    return {name: values * n_periods ** powers[name] for name, values in scales.items()}


def pinball(gap: Floats, probability: float) -> Floats:
    """Give the loss of a quantile that the actual exceeds by `gap`."""
    return np.maximum(probability * gap, (probability - 1) * gap)


def chance_variance(forecast: Floats, actual: Floats, naive_mse: Floats) -> Floats:
    """Give the variance by which a node's sales differ from a good forecast by chance.

    It puts the misses of large and small sellers on one scale. With m the mean of the forecast and
    the actual, it is the larger of::

        naive_mse / 2          the node's own past noise, as a change holds that of two periods
        m + (0.1 * m) ** 2     Poisson's, which small sellers have, and the level's, which all have
    """
    size = (np.abs(forecast) + np.abs(actual)) / 2
    return np.fmax(naive_mse / 2, size + (_LEVEL_NOISE * size) ** 2)


def selling_classes(volume: Any) -> Array:
    """Bin series by past volume: A make the first 80% of it, B the next 15%, and C the rest.

    Series that sold nothing are ``"none"``.

    Parameters
    ----------
    volume : array-like of shape (n_series,)
        What each series has sold.

    Examples
    --------
    >>> selling_classes([3, 85, 0, 12]).tolist()
    ['C', 'A', 'none', 'B']
    """
    volume = np.asarray(volume, dtype=np.float64)
    return CLASSES[class_codes(volume, np.zeros(len(volume), dtype=np.intp))]


def class_codes(volume: Floats, groups: Ints) -> Ints:
    """Give each series' position in `CLASSES`, among the series of its group."""
    volume = np.nan_to_num(volume).clip(0)
    order = np.lexsort((-volume, groups))
    totals, owner = np.bincount(groups, volume), groups[order]
    ahead = np.empty(len(volume))
    ahead[order] = np.cumsum(volume[order]) - volume[order] - (np.cumsum(totals) - totals)[owner]
    return np.where(volume > 0, np.digitize(ratio(ahead, totals[groups], 0), [0.8, 0.95]), 3)
