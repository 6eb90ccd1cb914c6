"""Stopping sets from the forecast period one year earlier."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from skforecast_hier._params import COUNT, Constraints, check_params, interval, one_of
from skforecast_hier._typing import Ints
from skforecast_hier.model_selection._periods import row_periods


class NoLastYearError(ValueError):
    """The data does not reach back to the forecast period one year earlier."""


class LastYearTimeSeriesSplit(BaseCrossValidator, BaseEstimator):
    """One split, whose test set is a sample of the forecast period one year earlier.

    Use it to stop training, as in :class:`EarlyStoppingRegressor`, and never to estimate
    accuracy: the training set has the periods around the sample, so its score is optimistic.

    A year is 52 weeks (364 days) for weeks and shorter periods, so weekdays match, and neither
    week 53 nor 29 February needs a partner. For months and quarters it is the calendar year.
    Dates come from `time_col`, the reserved period column or ``groups``, in that order. Without
    any, each row is a period.

    Parameters
    ----------
    horizon : int
        The length of the forecast period, which follows the last row.
    window : {"last_year", "all", "latest"}, default="last_year"
        Where to sample: the forecast period one year earlier, every row, or the last `horizon`
        periods.
    exclusive : bool, default=True
        Whether the sample is removed from the training set.
    fraction : float, optional
        The share of the window's rows to sample. By default half of last year's, a tenth of all
        rows, or all of the latest.
    season_length : int, optional
        The number of periods in a year. Needed where time is not given as dates.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"ds": pd.date_range("2023-01", "2024-09", freq="MS")})
    >>> train, stop = next(LastYearTimeSeriesSplit(horizon=3, fraction=1.0).split(X))
    >>> X.ds[stop].dt.strftime("%Y-%m").tolist()
    ['2023-10', '2023-11', '2023-12']
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    _parameter_constraints: ClassVar[Constraints] = {
        "horizon": [COUNT],
        "window": [one_of({"last_year", "all", "latest"})],
        "exclusive": ["boolean"],
        "fraction": [interval(Real, 0, 1, closed="right"), None],
        "season_length": [COUNT, None],
        "time_col": [str],
        "freq": [str, COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        horizon: int,
        *,
        window: str = "last_year",
        exclusive: bool = True,
        fraction: float | None = None,
        season_length: int | None = None,
        time_col: str = "ds",
        freq: str | int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.horizon = horizon
        self.window = window
        self.exclusive = exclusive
        self.fraction = fraction
        self.season_length = season_length
        self.time_col = time_col
        self.freq = freq
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the training rows and of the stopping rows, once.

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
        period, calendar = row_periods(X, groups, self.time_col, self.freq)
        n_periods = period.max() + 1
        start, stop = 0, n_periods
        if self.window == "latest":
            start = n_periods - self.horizon
        elif self.window == "last_year":
            year = self.season_length or (calendar and calendar.year)
            if not year:
                raise NoLastYearError(
                    "The length of a year is unknown, as time is not given as dates. Pass "
                    "season_length=, or window='latest'."
                )
            start, stop = n_periods - year, n_periods - year + self.horizon
        window = np.flatnonzero((period >= start) & (period < stop))
        if self.window == "last_year" and (start < 0 or not len(window)):
            raise NoLastYearError(
                f"The history has {n_periods} periods, and less than a year before the forecast "
                "period or no rows in it a year ago. Pass more, or use window='latest'."
            )
        fraction = self.fraction or {"last_year": 0.5, "all": 0.1, "latest": 1}[self.window]
        size = max(round(fraction * len(window)), 1)
        sample = np.sort(check_random_state(self.random_state).choice(window, size, replace=False))
        train = np.delete(np.arange(len(period)), sample if self.exclusive else [])
        if not len(train):
            raise ValueError(
                "The stopping set leaves no row to train on. Lower horizon or fraction."
            )
        yield train, sample

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Give the number of splits, which is 1.

        Parameters
        ----------
        X : array-like, optional
            It is not used.
        y : array-like, optional
            It is not used.
        groups : array-like, optional
            It is not used.
        """
        return 1
