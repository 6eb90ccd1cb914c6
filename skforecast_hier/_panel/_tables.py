"""Feature tables as regressors and selectors take them: arrays, or frames with text and time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from skforecast_hier._panel._columns import (
    as_list,
    as_table,
    is_frame,
    listing,
    read_categories,
    read_numbers,
    to_floats,
)
from skforecast_hier._panel._reserved import PERIOD, is_reserved
from skforecast_hier._typing import Array, Floats, Ints, Mask

_FLOATS = [np.float64, np.float32]


@dataclass(frozen=True, eq=False)
class TableReader:
    """Reads every table as it read the first: text keeps its codes, and new text is missing.

    Attributes
    ----------
    categories : dict
        The distinct values of each column of text, by position.
    is_period : ndarray of bool
        Which column is the reserved period.
    codes : dict
        The distinct values of each column of numbers that is a category. They are numbered from 0,
        because LightGBM takes no large, negative or fractional code.
    """

    categories: dict[int, Array]
    is_period: Mask
    codes: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def fit(cls, estimator: Any, X: Any, categorical_features: Any = None) -> Self:
        """Learn the columns of `X`, and record their names and number on `estimator`."""
        if is_frame(X):
            validate_data(estimator, X, skip_check_array=True)
            table = as_table(X)
            found = {i: read_categories(table[:, i]) for i in range(table.shape[1])}
            categories = {i: values for i, values in found.items() if values is not None}
            reader = cls(categories, is_reserved(table.columns, PERIOD))
        else:
            X = validate_data(estimator, X, dtype=_FLOATS, ensure_all_finite="allow-nan")
            reader = cls({}, np.zeros(estimator.n_features_in_, dtype=bool))
        listed = named_columns(estimator, categorical_features, "categorical_features")
        for i in set(np.flatnonzero(listed & ~reader.is_period).tolist()) - set(reader.categories):
            values = to_floats(as_table(X)[:, i]) if is_frame(X) else X[:, i]
            reader.codes[i] = np.unique(values[~np.isnan(values)])
        return reader

    @property
    def learned(self) -> Ints:
        """The positions of the columns that a model may learn from."""
        return np.flatnonzero(~self.is_period)

    @property
    def categorical(self) -> Mask:
        """Which of the learned columns are categories."""
        return np.isin(self.learned, [*self.categories, *self.codes])

    def read(self, estimator: Any, X: Any, rows: Ints | None = None) -> Floats:
        """Give the learned columns as a matrix, having checked them against `fit`'s."""
        values = self._numbers(estimator, X, rows)
        values = values.copy(order="K") if self.codes and not is_frame(X) else values
        for position, i in enumerate(self.learned.tolist()):
            if (known := self.codes.get(i)) is not None:
                found = np.searchsorted(known, values[:, position])
                is_known = np.append(known, np.nan)[found] == values[:, position]
                values[:, position] = np.where(is_known, found, np.nan)
        return values

    def _numbers(self, estimator: Any, X: Any, rows: Ints | None) -> Floats:
        if self.categories and not is_frame(X):
            names = getattr(estimator, "feature_names_in_", np.arange(len(self.is_period)))
            raise ValueError(
                f"The column {listing(names[list(self.categories)])} held categories in fit, "
                "which an array does not keep. Pass a DataFrame with the same columns."
            )
        if is_frame(X) and (
            self.categories or self.codes or self.is_period.any() or rows is not None
        ):
            validate_data(estimator, X, reset=False, skip_check_array=True)
            table = as_table(X) if rows is None else as_table(X)[rows]
            columns = list(table.iter_columns())
            narrow = all(columns[i].dtype == nw.Float32 for i in self.learned)
            shape = (len(table), len(self.learned))
            values = np.empty(shape, np.float32 if narrow else np.float64, order="F")
            for position, i in enumerate(self.learned):
                values[:, position] = read_numbers(columns[i], self.categories.get(int(i)))
            return check_array(values, dtype=_FLOATS, ensure_all_finite="allow-nan", input_name="X")
        values = validate_data(
            estimator, X, reset=False, dtype=_FLOATS, ensure_all_finite="allow-nan"
        )
        values = values if rows is None else values[rows]
        return values[:, self.learned] if self.is_period.any() else values


def named_columns(estimator: Any, wanted: Any, parameter: str) -> Mask:
    """Flag the columns seen in `fit` that a parameter lists, by name or by position."""
    index: dict[Any, int] = {i: i for i in range(estimator.n_features_in_)}
    index |= {name: i for i, name in enumerate(getattr(estimator, "feature_names_in_", []))}
    if unknown := [column for column in as_list(wanted) if column not in index]:
        raise ValueError(f"{parameter} names {listing(unknown)}, which is not a column of X.")
    return np.isin(np.arange(estimator.n_features_in_), [index[c] for c in as_list(wanted)])


@dataclass(frozen=True)
class CodeColumns:
    """Finds those of `names` that are columns of a table and hold whole numbers, as codes do."""

    names: Sequence[str]

    def __call__(self, X: Any) -> list[str]:
        present = [name for name in self.names if is_frame(X) and name in X.columns]
        return [name for name in present if not np.any(to_floats(as_table(X)[name]) % 1 > 0)]


def time_order(X: Any) -> Ints:
    """Number each row's period from 0: by the reserved column, or else by row order."""
    if is_frame(X) and (found := is_reserved(X.columns, PERIOD)).any():
        return np.unique(to_floats(as_table(X)[:, int(found.argmax())]), return_inverse=True)[1]
    return np.arange(X.shape[0] if hasattr(X, "shape") else len(np.asarray(X)))


def time_blocks(order: Ints, n_blocks: int) -> Ints:
    """Cut the rows into runs of whole periods, of about the same size."""
    if order.max() == 0:
        order = np.arange(len(order))
    sizes = np.bincount(order)
    middle = (np.cumsum(sizes) - sizes / 2) / len(order)
    return np.unique((middle * n_blocks).astype(np.intp), return_inverse=True)[1][order]


def read_target(estimator: Any, X: Any, y: Any) -> Floats:
    """Check that `y` has a finite number for each row of `X`."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    target = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    target = column_or_1d(target, warn=True)
    check_consistent_length(X, target)
    return target


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Check that there is a weight for each row; by default, 1."""
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and not every weight may be zero.")
    return weights
