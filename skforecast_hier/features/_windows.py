"""Windows of a multivariate series."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from skforecast_hier._panel import (
    as_table,
    check_target_absent,
    column_names,
    is_frame,
    matrix_frame,
    with_index_of,
)
from skforecast_hier._params import COUNT, Constraints, validated
from skforecast_hier._typing import Array, Floats

_VALUES: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class WindowFeatures(TransformerMixin, BaseEstimator):
    """Flatten the latest values of every channel of one series into a row.

    Each row of the output is the window that ends at the same row of the input, oldest values
    first. ``<channel>_lag1`` is that row's own value: the first lag of the next period, which is
    the one to predict. Values before the first row are NaN.

    Parameters
    ----------
    width : int, default=1
        The number of periods in a window.

    Examples
    --------
    >>> import pandas as pd
    >>> series = pd.DataFrame({"load": [1, 2, 3, 4, 5], "heat": [10, 20, 30, 40, 50]})
    >>> table, target = WindowFeatures(2).fit(series).tabulate(series, series["heat"])
    >>> table.assign(target=target)
       load_lag2  heat_lag2  load_lag1  heat_lag1  target
    0        1.0       10.0        2.0       20.0    30.0
    1        3.0       30.0        4.0       40.0    50.0
    """

    _parameter_constraints: ClassVar[Constraints] = {"width": [COUNT]}

    def __init__(self, width: int = 1) -> None:
        self.width = width

    @validated
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the channels of `X`, of shape (n_periods, n_channels).

        In a Pipeline, `y` must hold the values of the next period. It is an error if it is one of
        the columns of a frame as it stands.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_channels)
            The series, with a row for each period in order.
        y : array-like of shape (n_periods,), optional
            The next period's value of the target.
        """
        validate_data(self, X, **_VALUES)
        if y is not None and (names := column_names(X)) is not None:
            check_target_absent(as_table(X), list(names), np.asarray(y, dtype=np.float64).ravel())
        return self

    def transform(self, X: Any) -> Any:
        """Give the window that ends at each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_channels)
            The series, with a row for each period in order.
        """
        table = self._table(X, slice(None))
        return with_index_of(table, X) if is_frame(table) else table

    def tabulate(self, X: Any, y: Any, *, stride: int | None = None) -> tuple[Any, Floats]:
        """Give whole windows, and the value of `y` that follows each, as the MOLS paper does.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_channels)
            The series, with a row for each period in order.
        y : array-like of shape (n_periods,)
            The target, unshifted. It may be one of the channels.
        stride : int, optional
            The number of periods between windows. By default `width`, so that none overlap.
        """
        check_consistent_length(X, y)
        stride = stride or self.width
        target = np.asarray(y, dtype=np.float64)[self.width :: stride]
        return self._table(X, slice(self.width - 1, -1, stride)), target

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name each column after its channel and its lag.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the columns that came in. By default, those seen in `fit`.
        """
        channels = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = [f"{name}_lag{lag}" for lag in range(self.width, 0, -1) for name in channels]
        return np.array(names, dtype=object)

    def _table(self, X: Any, rows: slice) -> Any:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, **_VALUES)
        padded = np.pad(values, [(self.width - 1, 0), (0, 0)], constant_values=np.nan)
        windows = sliding_window_view(padded, (self.width, values.shape[1]))[rows]
        table = windows.copy().reshape(-1, self.width * values.shape[1])
        if column_names(X) is None:
            return table
        return matrix_frame(table, list(self.get_feature_names_out()), as_table(X).implementation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
