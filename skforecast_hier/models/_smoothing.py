"""Exponential smoothing of the seasonally adjusted sales, for all series at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from skforecast_hier._panel import (
    blocks,
    discounted_sums,
    ratio,
    since_first,
    window_sums,
    zero_filled,
)
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.features._trailing import usual_lengths
from skforecast_hier.models._base import SEASON_TERM, BaseModel
from skforecast_hier.models._history import History
from skforecast_hier.models._rates import half_lives, steadied_rates, usual_exposure

#: A memory whose squared error is 12% above the best one's gets half the best one's weight.
_SHARPNESS = 6
#: The share of the slope that is kept where a line explains nothing, as trends seldom last.
_DAMPING = 0.15
#: The latest misses fade with the middle half-life, and are summed over this many of those.
_LATEST_HALF_LIVES = 6
#: Plain square roots would favour a rate of 0 for slow sellers. So this much is added under the
#: root, times the series' variance over its mean (Anscombe, 1948).
_ROOT_OFFSET = 3 / 8


class SmoothingModel(BaseModel):
    """Seasonal exponential smoothing with a damped trend. It reads no covariates.

    Notes
    -----
    The forecast h periods after the origin is::

        season[h] * (sum(weight[k] * rate[k]) + slope * (h - 1/2 + age))

    ``rate[k]`` is the discounted sum of sales over the discounted sum of the seasonal index, for
    five half-lives k. Each series weighs them by ``(error[k] * latest[k]) ** -6``. The error
    is the sum of squared misses of a whole horizon's sales from every earlier origin. ``latest``
    sums the squared misses of the square roots one step ahead, fading with the middle half-life, so
    that a collapse or a launch soon moves the weight to the short memories. ``age`` is the mean age
    of the sales in the weighted rates, ``sum(weight[k] * k) / ln 2``.

    The slope is that of a weighted least-squares line through the adjusted sales, with a ridge of
    a quarter of a year so that a short history has next to none. It is multiplied by
    ``0.15 + 0.85 R²``. In the errors and in the line, a period's weight halves every two years.

    References
    ----------
    Gardner and McKenzie (1985), "Forecasting trends in time series", for damping. Kolassa (2011),
    "Combining exponential smoothing forecasts using Akaike weights", for weighing the memories.

    Examples
    --------
    >>> import pandas as pd
    >>> from skforecast_hier import HierarchicalForecaster
    >>> X = pd.DataFrame({"unique_id": "tea", "ds": range(20)})
    >>> forecaster = HierarchicalForecaster(levels=[], horizon=2, models=[("s", SmoothingModel())])
    >>> forecaster.fit(X, [5] * 20).forecast()["forecast"].round(6).tolist()
    [5.0, 5.0]
    """

    def predict(self, history: History) -> Floats:
        """Forecast from the end of the history.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        return self.predict_from(history, [history.n_periods - 1])[0]

    def predict_from(self, history: History, origins: Sequence[int]) -> Floats:
        """Forecast from each origin, with one pass of smoothing for all of them.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        origins : list of int
            The periods to forecast from, counted from 0.
        """

        def of_block(series: slice) -> Floats:
            smoother = Smoother(history.take(series))
            return np.array([smoother.forecast(origin) for origin in origins])

        return np.concatenate(in_threads(of_block, blocks(*history.sales.shape)), axis=2)

    def explain(
        self, history: History, series: Ints, steps: Ints, start: Floats, forecast: Floats
    ) -> dict[str, Floats]:
        """Credit the seasonal index with its change from the recent periods to the cell's.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        series : ndarray of shape (n_cells,)
            The position of each cell's series.
        steps : ndarray of shape (n_cells,)
            Each cell's step ahead, counted from 0.
        start : ndarray of shape (n_cells,)
            The recent sales per period of each cell's series.
        forecast : ndarray of shape (n_cells,)
            This model's forecast of each cell.
        """
        seasonal = (
            start
            * history.season[series, history.n_periods + steps]
            / history.recent_season(series)
        )
        return {SEASON_TERM: seasonal - start, "exponential smoothing": forecast - seasonal}


def smoothed_sales(history: History) -> Floats:
    """Give the sales that smoothing expected in each period from the one before, or else 0."""
    smoother = Smoother(history)
    expected = (smoother.rate * smoother.begun)[:, :-1] * smoother.exposure[:, 1:]
    return np.pad(expected, [(0, 0), (1, 0)])


class Smoother:
    """The rates of a block of series at every period, and what follows from them."""

    def __init__(self, history: History) -> None:
        self.history, self.memories = history, half_lives(history.calendar)
        self.year = usual_lengths(history.calendar).year
        self.sold = zero_filled(history.sales)
        unobserved = np.isnan(history.sales) | history.outage
        season = history.season[:, : history.n_periods].astype(self.sold.dtype, copy=False)
        self.exposure = season * ~unobserved
        sold, exposure = (discounted_sums(own, self.memories) for own in (self.sold, self.exposure))
        usual = usual_exposure(history.season)[:, None].astype(sold.dtype)
        self.rates = steadied_rates(sold, exposure, self.memories, usual)
        self.begun = since_first(self.exposure > 0)

    def forecast(self, origin: int) -> Floats:
        """Give the forecast of shape (horizon, n_series)."""
        weights, horizon = self.memory_weights(origin), self.history.horizon
        lead = np.arange(0.5, horizon)[:, None] + self.memories @ weights / np.log(2)
        rate = (weights * self.rates[..., origin]).sum(axis=0) + self.damped_slope(origin) * lead
        return rate * self.history.season[:, origin + 1 : origin + 1 + horizon].T

    def recency(self, origin: int) -> Floats:
        """Weigh the periods up to the origin, with a half-life of two years."""
        return 0.5 ** (np.arange(origin, -1, -1, dtype=self.sold.dtype) / (2 * self.year))

    def memory_weights(self, origin: int) -> Floats:
        """Weigh each series' memories by how well they foresaw a horizon's sales until `origin`."""
        past, horizon = slice(origin + 1), self.history.horizon
        sold, exposure = (
            window_sums(np.pad(own[:, 1 : origin + 1], [(0, 0), (0, horizon)]), horizon)
            * self.begun[:, past]
            for own in (self.sold, self.exposure)
        )
        recency = self.recency(origin)
        errors = np.array(
            [(sold - rate[:, past] * exposure) ** 2 @ recency for rate in self.rates], np.float64
        )
        errors *= self.latest_misses(origin)
        weights = ratio(errors.min(axis=0), errors, 1) ** _SHARPNESS
        return weights / weights.sum(axis=0)

    def latest_misses(self, origin: int) -> Floats:
        """Sum each memory's latest squared errors one step ahead, on the scale of square roots."""
        half_life = np.median(self.memories)
        start = max(origin + 1 - int(_LATEST_HALF_LIVES * half_life), 1)
        periods, before = slice(start, origin + 1), slice(start - 1, origin)
        expected = self.rates[..., before] * self.exposure[:, periods]
        past = self.sold[:, : origin + 1]
        dispersion = ratio((np.diff(past) ** 2).sum(axis=1) / 2, np.abs(past).sum(axis=1), 0)
        offset = _ROOT_OFFSET * dispersion[:, None]
        sold, expected = (
            np.sign(v) * (np.sqrt(np.abs(v) + offset) - np.sqrt(offset))
            for v in (self.sold[:, periods], expected)
        )
        recency = 0.5 ** (np.arange(origin - start, -1, -1) / half_life)
        return (sold - expected) ** 2 * self.begun[:, before] @ recency.astype(sold.dtype)

    def damped_slope(self, origin: int) -> Floats:
        """Give the change in each series' rate per period."""
        sold, exposure = self.sold[:, : origin + 1], self.exposure[:, : origin + 1]
        past, weight = np.arange(origin + 1, dtype=sold.dtype), exposure * self.recency(origin)
        time = past - ratio(weight @ past, weight.sum(axis=1), 0)[:, None]
        spread = (weight * (time**2 + (self.year / 4) ** 2)).sum(axis=1)
        slope = ratio((sold * time) @ self.recency(origin), spread, 0)
        adjusted = ratio(sold, exposure, 0)
        adjusted -= ratio((weight * adjusted).sum(axis=1), weight.sum(axis=1), 0)[:, None]
        explained = ratio(slope**2 * spread, (weight * adjusted**2).sum(axis=1), 0)
        return slope * (_DAMPING + (1 - _DAMPING) * explained)

    @cached_property
    def rate(self) -> Floats:
        """Each series' rate at every period, with the memories that suit it now."""
        weights = self.memory_weights(self.history.n_periods - 1).astype(self.rates.dtype)
        return np.einsum("ks,kst->st", weights, self.rates)
