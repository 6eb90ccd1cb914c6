"""The conditional dependence coefficient of Azadkia and Chatterjee (2021)."""

from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_consistent_length

from skforecast_hier._panel import observed_mean, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints


def codec(X: Any, y: Any, *, given: Any = None, random_state: Any = 0) -> float:
    """Measure how far `y` is a function of `X`, from 0 for independence to 1.

    With ``R_i`` the number of ``y_j <= y_i``, ``L_i`` the number of ``y_j >= y_i``, and ``M(i)``
    the nearest neighbour of row i in the standardised columns, it is
    ``Σ (n min(R_i, R_M(i)) - L_i²) / Σ L_i (n - L_i)``. In a sample it can be slightly negative.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features) or (n_samples,)
        A missing value counts as its column's mean. Constant columns carry no information.
    y : array-like of shape (n_samples,)
        The values that may depend on `X`.
    given : array-like of shape (n_samples, n_given) or (n_samples,), optional
        Measure only what `X` adds to these columns.
    random_state : int, RandomState or None, default=0
        Breaks ties between neighbours.

    Returns
    -------
    float
        0 if there is nothing to explain, or nothing to explain it with: a constant `y`, one that
        `given` determines, or an `X` that is all constant.

    Examples
    --------
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> round(codec(x, x**2), 1), round(abs(codec(noise, x**2)), 1)
    (1.0, 0.0)
    """
    check_consistent_length(X, y, given)
    y = check_array(y, ensure_2d=False, ensure_min_samples=2, input_name="y").ravel()
    rng, points, rank = check_random_state(random_state), _points(X), rankdata(y, "max")
    if not points.any():
        return 0.0
    if given is None or not (known := _points(given)).any():
        return float(codec_terms(y)(_nearest(points, rng)).mean())
    before = np.minimum(rank, rank[_nearest(known, rng)])
    after = np.minimum(rank, rank[_nearest(np.hstack([known, points]), rng)])
    return float(ratio((after - before).sum(), (rank - before).sum(), 0))


def codec_terms(y: Floats) -> Any:
    """Give the function from each row's neighbour to terms whose mean is the CODEC."""
    n = len(y)
    below, above = (rankdata(values, "max").astype(np.float64) for values in (y, -y))
    scale = ratio(1, np.mean(above * (n - above)), 0)
    return lambda neighbour: (n * np.minimum(below, below[neighbour]) - above**2) * scale


def standardised(values: Floats) -> Floats:
    """Centre and scale each column, with 0 for missing values and constant columns."""
    constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    centred = zero_filled(values - observed_mean(values, axis=0))
    centred *= np.where(constant, 0, ratio(1, centred.std(axis=0), 0))
    return centred


def _points(X: Any) -> Floats:
    values = check_array(X, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan")
    return standardised(values.reshape(len(values), -1))


def _nearest(points: Floats, rng: np.random.RandomState) -> Ints:
    """Find each row's nearest other row. A shuffle and a trace of noise decide ties."""
    order = rng.permutation(len(points))
    shaken = points[order] + rng.uniform(-1e-11, 1e-11, points.shape)
    neighbour = np.empty(len(points), dtype=np.intp)
    found = NearestNeighbors(n_neighbors=1).fit(shaken).kneighbors(return_distance=False)
    neighbour[order] = order[found[:, 0]]
    return neighbour
