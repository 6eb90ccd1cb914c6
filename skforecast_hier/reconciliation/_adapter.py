"""A regressor as a Pipeline step."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel import (
    as_table,
    column_names,
    is_frame,
    matrix_frame,
    select_rows,
    with_index_of,
)
from skforecast_hier._params import REGRESSOR, Constraints, validated
from skforecast_hier._typing import Array, Floats


class ForecastTransformer(MetaEstimatorMixin, TransformerMixin, BaseEstimator):
    """Put a multi-output regressor in a Pipeline, so that a post-processor can follow it.

    Parameters
    ----------
    estimator : regressor
        It predicts a column per node.
    cv : int or splitter, optional
        If given, `fit_transform` returns out-of-fold forecasts, and NaN for rows that are in no
        test fold. The next step then learns from honest residuals, not in-sample ones.

    Attributes
    ----------
    estimator_ : regressor
        Fitted on all rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.pipeline import make_pipeline
    >>> from skforecast_hier import ReconcilerTransformer
    >>> X = np.arange(20.0)[:, None]
    >>> y = np.hstack([3 * X, X, 2 * X])
    >>> model = make_pipeline(ForecastTransformer(Ridge(), cv=4), ReconcilerTransformer())
    >>> model.fit(X, y).predict([[20.0]]).round(1)
    array([[60., 20., 40.]])
    """

    _parameter_constraints: ClassVar[Constraints] = {"estimator": [REGRESSOR], "cv": ["cv_object"]}

    def __init__(self, estimator: Any, *, cv: Any = None) -> None:
        self.estimator = estimator
        self.cv = cv

    @validated
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the regressor to `y`, of shape (n_periods, n_nodes).

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        y : array-like or DataFrame of shape (n_periods, n_nodes)
            The actuals of every node.
        """
        self.estimator_ = clone(self.estimator).fit(X, y)
        self._labels = column_names(y)
        self._backend = as_table(y).implementation if self._labels is not None else None
        self._n_outputs = np.asarray(y).reshape(len(np.asarray(y)), -1).shape[1]
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def transform(self, X: Any) -> Any:
        """Forecast: a frame with the columns of `y` if that was one, and else an array.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        check_is_fitted(self)
        return self._named(self._predict(self.estimator_, X), X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and forecast the training rows: out of fold if there is a `cv`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        y : array-like or DataFrame of shape (n_periods, n_nodes), optional
            The actuals of every node.
        """
        self.fit(X, y)
        if self.cv is None:
            return self.transform(X)
        X, y = indexable(X, y)
        forecasts = np.full((len(y), self._n_outputs), np.nan)
        for train, test in check_cv(self.cv).split(X, y):
            model = clone(self.estimator).fit(select_rows(X, train), select_rows(y, train))
            forecasts[test] = self._predict(model, select_rows(X, test))
        return self._named(forecasts, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the forecasts after the columns of `y`, or number them.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the columns that came in. By default, those seen in `fit`.
        """
        check_is_fitted(self)
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError("input_features should have length equal to n_features_in_.")
            if not np.array_equal(
                input_features, getattr(self, "feature_names_in_", input_features)
            ):
                raise ValueError("input_features is not equal to feature_names_in_.")
        if self._labels is not None:
            return self._labels.copy()
        return np.array([f"forecast{i}" for i in range(self._n_outputs)], dtype=object)

    def _predict(self, model: Any, X: Any) -> Floats:
        return np.asarray(model.predict(X)).reshape(-1, self._n_outputs)

    def _named(self, forecasts: Floats, X: Any) -> Any:
        if self._labels is None:
            return forecasts
        frame = matrix_frame(forecasts, list(self._labels), self._backend)
        same_library = is_frame(X) and as_table(X).implementation == self._backend
        return with_index_of(frame, X) if same_library else frame

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        return tags
