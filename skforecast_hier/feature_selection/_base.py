"""What the selectors share: they keep the reserved columns, and hand frames on as frames."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skforecast_hier._panel import as_table, is_frame, is_reserved
from skforecast_hier._panel._tables import TableReader
from skforecast_hier._typing import Floats, Ints, Mask


class Selector(SelectorMixin, BaseEstimator):
    """Base class of selectors that judge columns on a sample of the rows."""

    support_: Mask
    _period_uses = ("ignores",)

    def _sample(self, X: Any, most: int | None, rng: Any) -> tuple[Floats, Ints, Ints]:
        """Give some rows' values in the learned columns, those rows, and those columns."""
        reader = TableReader.fit(self, X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        rows = np.arange(n_rows)
        if most is not None and n_rows > most:
            rows = np.sort(rng.choice(n_rows, most, replace=False))
        return reader.read(self, X, rows), rows, reader.learned

    def _reserved(self) -> Mask:
        names = getattr(self, "feature_names_in_", None)
        return np.zeros(self.n_features_in_, dtype=bool) if names is None else is_reserved(names)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """Keep the selected columns. A frame stays a frame, so that its names reach the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        if not (is_frame(X) and hasattr(self, "feature_names_in_")):
            return super().transform(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return as_table(X)[list(self.get_feature_names_out())].to_native()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
