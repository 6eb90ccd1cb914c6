"""Errors as shares of the volume, in the form of scikit-learn's metrics."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import make_scorer, mean_tweedie_deviance
from sklearn.utils.validation import check_consistent_length

from skforecast_hier._panel import ratio
from skforecast_hier._params import one_of, validate_params
from skforecast_hier.metrics._outcome import observed_rows


def wape(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the weighted absolute percentage error: ``Σ |forecast - y| / Σ |y|``.

    Rows whose actual is NaN are not scored. Without any volume, the result is NaN.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The actual sales. A row with NaN is not scored.
    y_pred : array-like of shape (n_samples,)
        The forecasts.
    sample_weight : array-like of shape (n_samples,), optional
        How much each row counts. By default all count the same.

    Examples
    --------
    >>> wape([99, 1], [99, 6])  # not the mean of 0% and 500%
    0.05
    """
    return _share(np.abs, y_true, y_pred, sample_weight)


def bias(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute ``Σ (forecast - y) / Σ |y|``, which is positive when forecasts are too high.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The actual sales. A row with NaN is not scored.
    y_pred : array-like of shape (n_samples,)
        The forecasts.
    sample_weight : array-like of shape (n_samples,), optional
        How much each row counts. By default all count the same.

    Examples
    --------
    >>> bias([60, 40], [50, 45])
    -0.05
    """
    return _share(np.positive, y_true, y_pred, sample_weight)


def _share(function: Any, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    check_consistent_length(y_true, y_pred, sample_weight)
    actual, forecast = (np.asarray(values, dtype=np.float64).ravel() for values in (y_true, y_pred))
    weights = 1.0 if sample_weight is None else np.asarray(sample_weight)
    seen = ~np.isnan(actual)
    errors = np.sum(weights * function(forecast - actual), where=seen)
    return float(ratio(errors, np.sum(weights * np.abs(actual), where=seen)))


def _wape_plus_bias(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    options = {"sample_weight": sample_weight}
    return wape(y_true, y_pred, **options) + abs(bias(y_true, y_pred, **options))


def _tweedie_deviance(
    y_true: Any, y_pred: Any, *, power: float, sample_weight: Any = None
) -> float:
    actual = np.asarray(y_true, dtype=np.float64).clip(0)
    forecast = np.maximum(y_pred, 1e-4 * (actual.mean() or 1))
    return float(mean_tweedie_deviance(actual, forecast, sample_weight=sample_weight, power=power))


@validate_params({"metric": [one_of({"wape", "wape_plus_bias", "tweedie_deviance"})]})
def demand_scorer(metric: str = "wape_plus_bias", *, power: float = 1.5) -> Any:
    """Make a scorer of the rows alone, for ``scoring=``. It is negated, so higher is better.

    Parameters
    ----------
    metric : {"wape_plus_bias", "wape", "tweedie_deviance"}, default="wape_plus_bias"
        WAPE alone rewards forecasting slow sellers too low; adding the absolute bias does not.
        For the deviance, returns count as zeros, and forecasts as at least 1/10,000 of the mean.
    power : float, default=1.5
        The power of the Tweedie deviance.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = [[0]] * 4, [0, 0, 0, 8]
    >>> demand_scorer()(DummyRegressor(strategy="median").fit(X, y), X, y)
    -2.0
    """
    if metric == "tweedie_deviance":
        return _RowScorer(_tweedie_deviance, power=power)
    return _RowScorer(wape if metric == "wape" else _wape_plus_bias)


class _RowScorer:
    """A scorer of scikit-learn's, which keeps from a forecaster what the test rows give away."""

    def __init__(self, error: Any, **options: Any) -> None:
        self._error = partial(error, **options)
        self._scorer = make_scorer(error, greater_is_better=False, **options)

    def __call__(self, estimator: Any, X: Any, y: Any, **params: Any) -> float:
        forecaster = getattr(estimator, "best_estimator_", estimator)
        if not hasattr(forecaster, "forecast_result"):
            return float(self._scorer(estimator, X, y, **params))
        actual, forecast, observed = observed_rows(forecaster, X, y)
        return -self._error(
            actual,
            forecast,
            **{k: np.asarray(v)[observed] for k, v in params.items() if v is not None},
        )

    def __getattr__(self, name: str) -> Any:
        """Leave metadata routing to scikit-learn's scorer."""
        if name == "_scorer":  # it is being unpickled
            raise AttributeError(name)
        return getattr(self._scorer, name)
