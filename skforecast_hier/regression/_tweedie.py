"""The Tweedie power, by maximum likelihood.

For 1 < p < 2, a Tweedie variable is a Poisson sum of gamma variables. With ``α = (2 - p) / (p -
1)`` its log density is ``(y μ^(1-p) / (1-p) - μ^(2-p) / (2-p)) / φ``, plus for y > 0 the term
``log W(α, 0; y^α / (φ^(1+α) (p-1)^α (2-p))) - log y``, where W is Wright's Bessel function. See
Dunn and Smyth (2005). Each part depends on y alone or on μ alone, so both are binned once, and
the search costs the same for any number of rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_wright_bessel
from sklearn.utils.validation import check_array

from skforecast_hier._panel import is_signed
from skforecast_hier._typing import Floats

#: The powers that are tried. Nearer to 1 or 2, the density cannot be computed reliably.
POWERS = np.linspace(1.05, 1.95, 19)
#: With this many bins, the binning moves the estimate far less than its sampling error.
_BINS = 1000


def estimate_tweedie_power(y: Any, mean: Any = None) -> float:
    """Estimate the power p in ``variance = φ mean^p`` by maximum likelihood, zeros included.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Sales. Occasional returns count as zeros.
    mean : array-like of shape (n_samples,), optional
        Each row's expected sales, from a model or its series' mean. By default all rows share
        one mean, and differences between series then raise the estimate.

    Returns
    -------
    float
        From 1.05 to 1.95. Small whole counts give values near the lower end.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.gamma(rng.poisson(2, 20_000))  # exponential purchases, so the power is 1.5
    >>> round(estimate_tweedie_power(y), 1)
    1.5
    """
    profile = _profile(y, mean)
    best = POWERS[np.argmax([profile(power) for power in POWERS])]
    bounds = np.clip([best - 0.05, best + 0.05], POWERS[0], POWERS[-1])
    return float(minimize_scalar(lambda p: -profile(p), bounds=bounds, options={"xatol": 1e-3}).x)


def tweedie_profile(y: Any, mean: Any = None, *, powers: Any = None) -> tuple[Floats, Floats]:
    """Compute the log-likelihood of each Tweedie power, at its best dispersion.

    Parameters
    ----------
    y, mean : array-like of shape (n_samples,)
        As in :func:`estimate_tweedie_power`.
    powers : array-like, optional
        Values from 1.05 to 1.95. By default, that range in steps of 0.05.

    Returns
    -------
    powers, log_likelihood : ndarray
        The second is the mean per row.

    Examples
    --------
    >>> powers, likelihood = tweedie_profile([0, 0, 1.3, 0.4, 5.2, 2.2], powers=[1.3, 1.9])
    >>> bool(likelihood[0] > likelihood[1])
    True
    """
    powers = POWERS.copy() if powers is None else np.asarray(powers, dtype=np.float64)
    if powers.min() < POWERS[0] or powers.max() > POWERS[-1]:
        raise ValueError(f"powers must lie between {POWERS[0]} and {POWERS[-1]}.")
    profile = _profile(y, mean)
    return powers, np.array([profile(power) for power in powers])


def _profile(y: Any, mean: Any) -> Callable[[float], float]:
    y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y").ravel()
    if is_signed(y) or not (y > 0).any():
        raise ValueError(
            "A Tweedie power needs sales: y must be mostly non-negative, and not all zero."
        )
    y = y.clip(0)
    unit = y.mean()
    mean = np.atleast_1d(unit if mean is None else mean)
    mean = check_array(mean, ensure_2d=False, dtype=np.float64, input_name="mean").ravel()
    if len(mean) not in (1, len(y)):
        raise ValueError(f"mean has {len(mean)} values, but y has {len(y)}.")
    log_mean = np.broadcast_to(np.log(np.maximum(mean / unit, 1e-6)), y.shape)
    sold = y > 0
    log_y, sales = _binned(np.log(y[sold] / unit))
    log_mu, rows = _binned(log_mean)
    log_mu_sold, volume = _binned(log_mean[sold], y[sold] / unit)

    def profile(p: float) -> float:
        alpha = (2 - p) / (p - 1)
        cumulant = rows @ np.exp((2 - p) * log_mu) / (2 - p)
        kernel = volume @ np.exp((1 - p) * log_mu_sold) / (1 - p) - cumulant

        def loss(log_phi: float) -> float:
            log_x = alpha * (log_y - np.log(p - 1)) - (1 + alpha) * log_phi - np.log(2 - p)
            wright = log_wright_bessel(alpha, 0, np.exp(log_x.clip(-700, 700)))
            total = kernel / np.exp(log_phi) + sales @ (wright - log_y - np.log(unit))
            return float(-total / len(y)) if np.isfinite(total) else 1e300

        # The mean deviance is close to the best dispersion, which brackets the search.
        saturated = sales @ np.exp((2 - p) * log_y) / ((1 - p) * (2 - p))
        guess = np.log(max(2 * (saturated - kernel) / len(y), 1e-4))
        best = minimize_scalar(loss, bounds=(guess - 2, guess + 5), options={"xatol": 1e-3})
        return float(-best.fun)

    return profile


def _binned(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The mean and the total weight of the values in each narrow bin."""
    bins = ((values - values.min()) * (_BINS / (np.ptp(values) or 1))).astype(np.intp)
    totals = np.bincount(bins, weights)
    sums = np.bincount(bins, values if weights is None else values * weights)
    return sums[totals > 0] / totals[totals > 0], totals[totals > 0]
