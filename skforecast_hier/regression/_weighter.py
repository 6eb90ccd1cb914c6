"""Sample weights that favour high sellers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from skforecast_hier._panel import is_frame, is_signed
from skforecast_hier._panel._tables import read_target, read_weights
from skforecast_hier._params import REGRESSOR, Constraints, one_of, validated
from skforecast_hier._typing import Floats
from skforecast_hier._wrapping import fit_keyword, fit_with, period_uses
from skforecast_hier.regression._base import Wrapper
from skforecast_hier.regression._demand import expected_sales


class TweedieSampleWeighter(Wrapper):
    """Fit a regressor with more weight on the rows that sell more.

    A weight that depends on a row's own sales raises the forecasts, most of all for slow
    sellers. So by default it depends on the row's expected sales, from a cross-fitted pilot model
    of `X`.

    Parameters
    ----------
    estimator : regressor or Pipeline, optional
        Its last step must take ``sample_weight``. By default, a :class:`DemandRegressor`.
    weighting : {"log1p", "step"} or callable, default="log1p"
        The weight of sales s: ``log(1 + s)``; 1 plus the number of `thresholds` that s exceeds;
        or a function of the array of s.
    basis : {"expected", "observed"}, default="expected"
        Whether s is the pilot's forecast, or the row's own target as in the retail study.
    thresholds : list of float, optional
        For ``"step"``. By default, the 80th and 95th percentiles of s.
    random_state : int, RandomState or None, default=0
        Seeds the pilot.

    Attributes
    ----------
    estimator_ : regressor
    sample_weight_ : ndarray of shape (n_samples,)
        What `estimator_` was fitted with, the user's own weights multiplied in.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.zeros((2000, 1)), np.random.default_rng(0).poisson(2, 2000)
    >>> for basis in ("expected", "observed"):
    ...     print(TweedieSampleWeighter(basis=basis).fit(X, y).predict(X[:1]).round(1))
    [2.]
    [2.7]
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [REGRESSOR, None],
        "weighting": [one_of({"log1p", "step"}), callable],
        "basis": [one_of({"expected", "observed"})],
        "thresholds": ["array-like", None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        weighting: str | Callable[[Floats], Floats] = "log1p",
        basis: str = "expected",
        thresholds: Sequence[float] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.weighting = weighting
        self.basis = basis
        self.thresholds = thresholds
        self.random_state = random_state

    @validated
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Compute the weights, multiply `sample_weight` in, and fit the estimator.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. By default all count the same.
        """
        estimator = self._new_estimator()
        if not fit_keyword(estimator, "sample_weight"):
            raise TypeError(f"{estimator!r} takes no sample_weight. Wrap a regressor that does.")
        validate_data(self, X, skip_check_array=is_frame(X), ensure_all_finite="allow-nan")
        target = read_target(self, X, y)
        own = read_weights(sample_weight, len(target))
        sales = (
            target
            if self.basis == "observed"
            else expected_sales(X, target, own, self.random_state)
        )
        sales, weights = np.abs(sales) if is_signed(target * own) else sales.clip(0), own.copy()
        weights[own > 0] *= self._weigh(sales[own > 0])
        self.sample_weight_ = read_weights(weights if weights.any() else own, len(target))
        self.estimator_ = fit_with(estimator, X, target, sample_weight=self.sample_weight_)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict with the fitted estimator.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict(X))

    @property
    def _period_uses(self) -> set[str]:
        """The pilot's folds need the period, but the estimator sees it too."""
        return {"needs"} | period_uses(self._new_estimator())

    def _weigh(self, sales: Floats) -> Floats:
        if callable(self.weighting):
            return np.asarray(self.weighting(sales), dtype=np.float64)
        if self.weighting == "log1p":
            return np.log1p(sales)
        steps = np.quantile(sales, [0.8, 0.95]) if self.thresholds is None else self.thresholds
        return 1.0 + np.searchsorted(np.sort(steps), sales)
