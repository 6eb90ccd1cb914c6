"""What every post-processor shares: wide input with a column per node, and a score."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from skforecast_hier._panel import (
    as_table,
    column_names,
    is_frame,
    listing,
    observed_mean,
    positions,
)
from skforecast_hier._typing import Array, Floats, Ints
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._wide import frame_like, unframed

_VALUES: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class PostProcessor(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Base class of the estimators that turn base forecasts into coherent ones.

    Subclasses implement `_adjust` on arrays whose columns are in the order of the labels.
    """

    hierarchy: Hierarchy | None
    hierarchy_: Hierarchy

    def _adjust(self, base: Floats) -> Floats:
        """Return the coherent forecasts of every node."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """Make base forecasts add up.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_nodes)
            An aggregate with NaN has no forecast of its own. A series with NaN is not part of
            that period's assortment, and stays NaN.

        Returns
        -------
        ndarray or DataFrame of shape (n_periods, n_nodes)
            The coherent forecasts, with the columns that `X` had in `fit`. If those were
            only some of the nodes, every node is returned, in the order of the labels.
        """
        check_is_fitted(self)
        values, names = unframed(X)
        forecast = self._adjust(self._read_unframed(X, values, names))[:, self._nodes_out]
        if not (is_frame(X) and hasattr(self, "feature_names_in_")):
            return forecast
        has_same_columns = self._has_names_of_fit(names) and forecast.shape == values.shape
        return frame_like(X, forecast, None if has_same_columns else self.get_feature_names_out())

    def predict(self, X: Any) -> Any:
        """Do as :meth:`transform`, so that a Pipeline can end in this step.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_nodes)
            Base forecasts.
        """
        return self.transform(X)

    def score(self, X: Any, y: Any) -> float:
        """Give the share of the actuals' variance that the coherent forecasts explain.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_nodes)
            Base forecasts.
        y : array-like or DataFrame
            Actuals, as in `fit`. NaN is not scored.

        Returns
        -------
        float
            R², with the squared errors of all nodes pooled. Higher is better.
        """
        check_is_fitted(self)
        forecast = self._adjust(self._read(X))
        actual = self._read_actuals(y, len(forecast))
        spread = np.nansum((actual - observed_mean(actual, axis=0)) ** 2)
        return float(1 - np.nansum((forecast - actual) ** 2) / (spread or 1.0))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of the output: the nodes' labels.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the columns that came in. By default, those seen in `fit`.
        """
        names = super().get_feature_names_out(input_features)
        if self.hierarchy is None or (
            input_features is not None and len(names) == self.hierarchy_.n_nodes
        ):
            return names
        return self.hierarchy_.labels[self._nodes_out].copy()

    @property
    def _nodes_out(self) -> Ints | slice:
        return self._nodes_in if self.n_features_in_ == self.hierarchy_.n_nodes else slice(None)

    def _read_first(self, X: Any) -> Floats:
        """Read the base forecasts in `fit`, and settle the hierarchy."""
        values, names = unframed(X)
        values = validate_data(self, values, **_VALUES)
        if names is not None:
            self.feature_names_in_ = names
        names = getattr(self, "feature_names_in_", None)
        self.hierarchy_ = self.hierarchy or _total_of_others(values.shape[1], names)
        self._nodes_in = self._match(values, names, "X")
        return self._in_label_order(values, self._nodes_in)

    def _has_names_of_fit(self, names: Array | None) -> bool:
        return names is not None and np.array_equal(names, getattr(self, "feature_names_in_", []))

    def _read(self, X: Any) -> Floats:
        return self._read_unframed(X, *unframed(X))

    def _read_unframed(self, X: Any, values: Any, names: Array | None) -> Floats:
        if self._has_names_of_fit(names):
            return self._in_label_order(
                check_array(values, input_name="X", **_VALUES), self._nodes_in
            )
        names = getattr(self, "feature_names_in_", None)
        if self.hierarchy and names is not None and is_frame(X) and set(X.columns) == set(names):
            X = as_table(X)[list(names)].to_native()
        return self._in_label_order(validate_data(self, X, reset=False, **_VALUES), self._nodes_in)

    def _read_nodes(self, values: Any, name: str) -> Floats:
        """Read a further array or frame that has a column per node."""
        numbers, names = unframed(values)
        names = column_names(values) if names is None else names
        array = check_array(numbers, input_name=name, **_VALUES)
        if self.hierarchy is None and not hasattr(self, "feature_names_in_"):
            names = None
        return self._in_label_order(array, self._match(array, names, name))

    def _read_actuals(self, y: Any, n_periods: int) -> Floats:
        """Read actuals of every node, of the series alone, or (in one dimension) of the first."""
        hierarchy = self.hierarchy_
        if y is None:
            raise ValueError(f"{self!r} requires y to be passed, but the target y is None.")
        values = check_array(unframed(y)[0], ensure_2d=False, input_name="y", **_VALUES)
        if len(values) != n_periods:
            raise ValueError(f"y has {len(values)} rows, but X has {n_periods}.")
        if values.ndim == 1:
            return self._in_label_order(values[:, None], np.array([0]))
        if values.shape[1] == hierarchy.n_series < hierarchy.n_nodes and column_names(y) is None:
            return hierarchy.sum_up(values)
        actual = self._read_nodes(y, "y")
        summed = hierarchy.sum_up(actual[:, hierarchy.n_aggregates :])
        if self.hierarchy is None:
            _check_total(actual)
        return np.where(np.isnan(actual).all(axis=0), summed, actual)

    def _match(self, values: Floats, names: Array | None, name: str) -> Ints | slice:
        """Find the node of each column: by name if there are names, and else by position."""
        labels = self.hierarchy_.labels
        if names is None:
            if values.shape[1] != len(labels):
                raise ValueError(
                    f"{name} has {values.shape[1]} columns, but the hierarchy has {len(labels)} "
                    "nodes. Pass a column per node in the order of hierarchy.labels, with NaN "
                    "for those without values, or a frame whose columns are labels."
                )
            return slice(None)
        if np.array_equal(names, labels):
            return slice(None)
        nodes = positions(names, labels)
        if (nodes < 0).any():
            raise ValueError(
                f"The column {listing(names[nodes < 0])} of {name} is not a node of the "
                f"hierarchy, whose labels are {listing(labels)}. Rename or drop it."
            )
        if (is_repeated := np.bincount(nodes)[nodes] > 1).any():
            raise ValueError(
                f"{name} has the column {names[is_repeated.argmax()]!r} twice. Drop one."
            )
        return nodes

    def _in_label_order(self, values: Floats, nodes: Ints | slice) -> Floats:
        if isinstance(nodes, slice):
            return values
        ordered = np.full((len(values), self.hierarchy_.n_nodes), np.nan)
        ordered[:, nodes] = values
        return ordered

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _total_of_others(n_nodes: int, names: Array | None) -> Hierarchy:
    if n_nodes < 2:
        raise ValueError("X has 1 feature(s), but a total and its parts need at least 2 columns.")
    summing = sparse.vstack([np.ones((1, n_nodes - 1)), sparse.eye_array(n_nodes - 1)])
    return Hierarchy.from_matrix(summing, labels=None if names is None else list(names))


def _check_total(actual: Floats) -> None:
    gap = np.abs(actual[:, 0] - actual[:, 1:].sum(axis=1))
    if (wrong := gap > 1e-4 * np.abs(actual).sum(axis=1)).any():
        raise ValueError(
            "With hierarchy=None the first column is the total of the others, but in row "
            f"{wrong.argmax()} of y it is not. Pass the Hierarchy that the columns belong to."
        )
