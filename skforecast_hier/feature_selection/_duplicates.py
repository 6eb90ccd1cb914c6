"""Drop features that repeat others."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.utils import check_random_state

from skforecast_hier._panel._tables import read_target
from skforecast_hier._params import COUNT, FRACTION, Constraints, validated
from skforecast_hier._typing import Floats
from skforecast_hier.feature_selection._base import Selector
from skforecast_hier.feature_selection._codec import standardised


class NearDuplicateSelector(Selector):
    """Of each pair of columns that are too alike, drop one.

    Columns are taken in turn, and kept unless their rank correlation with one that is already
    kept exceeds `threshold`. They come in the order of their correlation with `y`, or in their
    own order without it. The reserved columns are always kept.

    Parameters
    ----------
    threshold : float, default=0.7
        The largest absolute Spearman correlation between two columns that are kept.
    max_samples : int or None, default=20000
        Correlations are measured on at most this many random rows.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
    duplicate_of_ : ndarray of shape (n_features,)
        The position of the kept column that stands for each column.

    Examples
    --------
    >>> import numpy as np
    >>> a, b = np.random.default_rng(0).random((2, 100))
    >>> NearDuplicateSelector().fit(np.c_[a, b, -np.exp(a)]).duplicate_of_
    array([0, 1, 0])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "threshold": [FRACTION],
        "max_samples": [COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self, threshold: float = 0.7, *, max_samples: int | None = 20_000, random_state: Any = 0
    ) -> None:
        self.threshold = threshold
        self.max_samples = max_samples
        self.random_state = random_state

    @validated
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the duplicates in `X`, preferring the columns that follow `y`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        y : array-like of shape (n_samples,), optional
            The target. Of two columns that are alike, the one that follows it more closely is kept.
        """
        rng = check_random_state(self.random_state)
        values, rows, columns = self._sample(X, self.max_samples, rng)
        ranks = unit_ranks(values)
        merit = np.zeros(len(columns))
        if y is not None:
            merit = np.abs(unit_ranks(read_target(self, X, y)[rows, None]).T @ ranks)[0]
        self.duplicate_of_ = np.arange(self.n_features_in_)
        undecided = ~self._reserved()[columns]
        for column in np.argsort(-merit.round(12), kind="stable"):
            if undecided[column]:
                undecided[column] = False
                alike = undecided & (np.abs(ranks[:, column] @ ranks) > self.threshold)
                self.duplicate_of_[columns[alike]] = columns[column]
                undecided &= ~alike
        self.support_ = self.duplicate_of_ == np.arange(self.n_features_in_)
        return self


def unit_ranks(values: Floats) -> Floats:
    """Scale each column's ranks so that their dot products are Spearman's correlations."""
    return standardised(rankdata(values, axis=0, nan_policy="omit")) / np.sqrt(len(values))
