"""The base class of the regressors that wrap another."""

from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin
from sklearn.utils import Tags

from skforecast_hier._composition import DefaultEstimatorMixin
from skforecast_hier._wrapping import Hints, takes_nan
from skforecast_hier.regression._demand import DemandRegressor


class Wrapper(DefaultEstimatorMixin, MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Fits one `estimator`, by default a :class:`DemandRegressor`, and takes what it takes."""

    estimator_: Any

    def _default_estimator(self) -> Any:
        return DemandRegressor()

    def _inner_input(self, X: Any) -> Any:
        """Give what `estimator_` sees of `X`."""
        return X

    def _adapt(self, hints: Hints) -> None:
        """Spell the default out, so that it can be adapted in its turn."""
        self.estimator = self._new_estimator()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.estimator is None or takes_nan(self.estimator)
        return tags
