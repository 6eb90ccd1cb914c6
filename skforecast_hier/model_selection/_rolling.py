"""Rolling forecast origins."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

from skforecast_hier._params import COUNT, Constraints, check_params
from skforecast_hier._typing import Ints
from skforecast_hier._wording import argument, parameter
from skforecast_hier.model_selection._periods import row_periods


class PanelTimeSeriesSplit(BaseCrossValidator, BaseEstimator):
    """Rolling origins that all series share, cut on dates and not on rows.

    Each split trains on the rows up to its origin, and tests on the next `horizon` periods. The
    last one ends with the data. Dates come from `time_col`, the reserved period column or
    ``groups``, in that order. Without any, each row is a period.

    Parameters
    ----------
    n_splits : int, default=3
        The number of origins.
    horizon : int
        The number of periods in each test set.
    step : int, optional
        The number of periods between origins. By default, `horizon`.
    max_train_periods : int, optional
        Train on no more than this many periods.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"unique_id": list("aaaabb"), "ds": [1, 2, 3, 4, 3, 4]})
    >>> for train, test in PanelTimeSeriesSplit(2, horizon=1).split(X):
    ...     print(train, test)
    [0 1] [2 4]
    [0 1 2 4] [3 5]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    _parameter_constraints: ClassVar[Constraints] = {
        "n_splits": [COUNT],
        "horizon": [COUNT],
        "step": [COUNT, None],
        "max_train_periods": [COUNT, None],
        "time_col": [str],
        "freq": [str, COUNT, None],
    }

    def __init__(
        self,
        n_splits: int = 3,
        *,
        horizon: int,
        step: int | None = None,
        max_train_periods: int | None = None,
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.horizon = horizon
        self.step = step
        self.max_train_periods = max_train_periods
        self.time_col = time_col
        self.freq = freq

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of each split's training and test rows, earliest origin first.

        Parameters
        ----------
        X : DataFrame or array-like
            The rows to split.
        y : array-like, optional
            It is not used.
        groups : array-like of shape (n_samples,), optional
            Each row's date, if `X` has none.
        """
        check_params(self)
        period, _ = row_periods(X, groups, self.time_col, self.freq)
        n_periods, step = period.max() + 1, self.step or self.horizon
        first = n_periods - self.horizon - step * (self.n_splits - 1)
        if first < 1:
            raise ValueError(
                f"{self.n_splits} splits with "
                + parameter("horizon", self.horizon)
                + f" need more than {n_periods - first} periods, but {self.time_col!r} spans "
                f"{n_periods}. Lower " + argument("n_splits") + ", horizon or step."
            )
        for start in range(first, n_periods - self.horizon + 1, step):
            earliest = start - (self.max_train_periods or start)
            train = np.flatnonzero((period >= earliest) & (period < start))
            yield train, np.flatnonzero((period >= start) & (period < start + self.horizon))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Give the number of splits.

        Parameters
        ----------
        X : array-like, optional
            It is not used.
        y : array-like, optional
            It is not used.
        groups : array-like, optional
            It is not used.
        """
        return self.n_splits
