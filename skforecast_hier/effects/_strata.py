"""The likelihood of the effects, from comparing each period with its like nearby.

A *stratum* is a few periods in which a series is taken to have one level: some weeks in a row, or
for days the same weekday of those weeks. Given a stratum's total sales, the level drops out::

    expected[t] = total * exp(x[t] @ b) / sum(exp(x[u] @ b) for u in the stratum)

That is the conditional Poisson model. It gives the same b as a Poisson regression with an intercept
for each stratum, without having to estimate those.

References
----------
Armstrong, Gasparrini and Tobias (2014), "Conditional Poisson models: a flexible alternative to
conditional logistic case cross-over analysis".
"""

from typing import NamedTuple, Self

import numpy as np

from skforecast_hier._panel import Calendar, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.effects._pooling import Evidence

#: A stratum has this many periods. Fewer leave little to compare with, and more let a trend in.
_LENGTH = 8
#: A stratum's weight halves in this many years, as shoppers' responses drift.
_HALF_LIFE = 1
#: Shoppers do not buy the same amount in this many periods by chance.
_STANDING_PERIODS = 2 * _LENGTH


class Strata(NamedTuple):
    """Periods in strata, which are counted back from the origin.

    Attributes
    ----------
    periods : ndarray of shape (length, n_strata)
        Negative where the oldest strata reach back before the history.
    weight : ndarray of shape (n_strata,)
    """

    periods: Ints
    weight: Floats

    @classmethod
    def across_years(cls, calendar: Calendar, n_periods: int) -> Self:
        """Put each period with the same one of the other years."""
        last_year = np.arange(n_periods - calendar.seasons[-1], n_periods)
        periods = last_year - np.array([0, *calendar.years_back(n_periods)])[::-1, None]
        return cls(periods, np.ones(len(last_year), dtype=np.float32))

    @classmethod
    def pairs(cls, n_periods: int, lag: int) -> Self:
        """Pair each of the last `lag` periods with the one that many before it."""
        periods = np.arange(n_periods - 2 * lag, n_periods).reshape(2, lag)
        return cls(periods, np.ones(lag, dtype=np.float32))

    @classmethod
    def nearby(cls, calendar: Calendar, n_periods: int) -> Self:
        """Put each period with those around it, on the same weekday and at the same hour."""
        cycle = calendar.short_cycle(n_periods)
        span = _LENGTH * cycle
        weeks = np.arange(n_periods % -span, n_periods).reshape(-1, _LENGTH, cycle)
        periods = weeks.transpose(1, 0, 2).reshape(_LENGTH, -1)
        age = (n_periods - 1 - periods[-1]) / (calendar.year or n_periods)
        return cls(periods, (0.5 ** (age / _HALF_LIFE)).astype(np.float32))

    def touching(self, is_active: Mask) -> Self:
        """Keep the strata that have an active period. They are few, so all years count alike."""
        kept = (is_active[self.periods.clip(0)] & (self.periods >= 0)).any(axis=0)
        return type(self)(self.periods[:, kept], np.ones_like(self.weight[kept]))

    def latest(self, n_periods: int) -> Self:
        """Keep the strata of about the latest `n_periods`, and all that end with the last one."""
        start = min(self.periods[-1, -1] - n_periods, self.periods[-2:, -1].min())
        kept = self.periods[-1] > start
        return type(self)(self.periods[:, kept], self.weight[kept])

    def gather(self, values: Floats) -> Floats:
        """Turn a last axis of periods into two, of the place in a stratum and of the strata."""
        return values.take(self.periods.clip(0), axis=-1)


class Comparison:
    """Some series' sales in each stratum, beside what the effects so far make of its total.

    Attributes
    ----------
    share, expected, residual : ndarray of shape (n_series, length, n_strata)
        They are 0 where the sales are unobserved.
    slope : ndarray or None
        How far the logarithm of each cell's mean moves with that of its factor, if not one for one.
    """

    def __init__(
        self,
        strata: Strata,
        sales: Floats,
        log_exposure: Floats,
        hidden: Mask | None = None,
        slope: Floats | None = None,
    ) -> None:
        self.strata, self._sales = strata, sales
        sold = strata.gather(sales).astype(np.float32)
        exposure = strata.gather(log_exposure)
        unobserved = np.isnan(sold + exposure) | (strata.periods < 0)
        if hidden is not None:
            unobserved |= hidden
        exposure = np.exp(exposure.clip(-60, 60), dtype=np.float32)
        sold[unobserved] = exposure[unobserved] = 0
        self.slope = None if slope is None else zero_filled(strata.gather(slope)).astype(np.float32)
        self.share = exposure / exposure.sum(axis=1, keepdims=True).clip(1e-30)
        self.expected = self.share * sold.sum(axis=1, keepdims=True)
        self.residual = sold - self.expected

    @property
    def variance(self) -> Floats:
        """The variance that the residuals would have for Poisson counts."""
        return self.expected * (1 - self.share)

    def dispersion(self) -> Floats:
        """Give each series' variance over its mean, by Pearson's estimate. It is 1 for Poisson.

        It is infinite, which gives a series no say, where there is no noise to measure. Sales that
        never vary would otherwise pass for exact proof that nothing has an effect.
        """
        squares = (self.residual**2).sum(axis=1) @ self.strata.weight
        poisson = self.variance.sum(axis=1) @ self.strata.weight
        least = 1e-6 * self.expected.max(axis=(1, 2))
        is_measured = (poisson > least) & _varies(self._sales)
        return np.where(is_measured, np.maximum(ratio(squares, poisson, 0), least), np.inf)

    def evidence(self, values: Floats, dispersion: Floats) -> Evidence:
        """Give each series' information matrix and score, for the gathered `values` of k terms.

        With c for the values less their mean in the stratum, weighted by `share`::

            information = sum(weight * expected * outer(c, c)) / dispersion
            score = sum(weight * residual * c) / dispersion
        """
        n_series = len(self.share)
        values = values if self.slope is None else values * self.slope[:, None]
        centred = values - np.einsum("nkls,nls->nks", values, self.share)[:, :, None]
        centred = centred.reshape(n_series, values.shape[1], -1)
        weight = self.strata.weight / dispersion[:, None, None].astype(np.float32)
        score = centred @ (weight * self.residual).reshape(n_series, -1, 1)
        centred *= np.sqrt(weight * self.expected).reshape(n_series, 1, -1)
        # In single precision, a series without noise gets negative information where terms overlap.
        centred = centred.astype(np.float64)
        return Evidence(centred @ centred.mT, score[..., 0])


def standing_orders(sales: Floats) -> Ints:
    """Find the series that have long sold the same amount in every period, whatever was on."""
    steady = np.flatnonzero(~_varies(sales))
    return steady[(~np.isnan(sales[steady])).sum(axis=1) >= _STANDING_PERIODS]


def _varies(sales: Floats) -> Mask:
    most = np.fmax.reduce(sales, axis=1, initial=np.nan)
    return np.asarray(most > np.fmin.reduce(sales, axis=1, initial=np.nan))
