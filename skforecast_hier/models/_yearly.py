"""The seasonal index within a year, borrowed from each series' groups as far as that helps.

The trend is a series' centred mean over a year. A *source* is an estimate of ``sales / trend - 1``
from the same period of the other years: for the series itself, for each of its groups and for the
total. A group has a second source from the nearest years alone, as its season may change. A cell's
own year is left out, so the index of a training row knows as little of that row as the index of a
future one does. That also lets two regressions find out what to trust::

    pooled = sum(share[k] * source[k])
    index = 1 + pooled + a * pooled + b * (own - pooled) + (1 + pooled) * c * weekend

The shares are non-negative least squares, common to the series of one class of noise. The
coefficients a, b and c are a ridge regression for each series. The *weekend* is the share of a
month that falls on weekends, less its mean in the other years.

References
----------
Withycombe (1989), "Forecasting with combined seasonal indices", and Chen and Boylan (2007), "Use of
individual and group seasonal indices in subaggregate demand forecasting".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skforecast_hier._blending import nonnegative_weights
from skforecast_hier._panel import (
    LEAST_INDEX,
    Calendar,
    Panel,
    centred_mean,
    group_sums,
    ratio,
    stacked_indicators,
    window_sums,
    zero_filled,
)
from skforecast_hier._typing import Floats, Ints

#: Steady series can trust their own past, and noisy ones cannot, so each class has its own shares.
_NOISE_CLASSES = 8
#: The shares are a dozen numbers, which this many cells fix well enough.
_SAMPLED_CELLS = 400_000
#: Sources overlap, and this ridge spreads the weight over those that are nearly the same.
_SOURCE_RIDGE = 5e-3
#: A few periods that have recurred must not blow a faint season up, so the shares sum to at most
#: this.
_MOST_SHARES = 1.2
#: The prior standard deviations of a, b and c. A series' season is seldom a third stronger
#: than the pooled one, and its own past has had its share already. Weekends may matter much more.
_PRIOR_SPREAD = np.array([0.15, 0.12, 0.3])
#: A source is at most this many times the trend, as a near-zero trend would make it explode.
_MOST_SOURCE = 20


class _Evidence(NamedTuple):
    """What some series' history says about their season."""

    sources: Floats  # (n_sources, n_series, n_periods + n_ahead), the series' own first
    target: Floats  # sales / trend - 1
    weight: Floats  # the trend, as for Poisson counts, halving every five years
    noise: Floats  # the mean squared jump in what the groups leave unexplained


def month_width(year: int) -> int:
    """Give an odd number of periods that is about a month, and at least 3."""
    return max(2 * (year // 26) + 1, 3)


def weekend_share(calendar: Calendar, n_periods: int) -> Floats:
    """Give a row of each month's share of Fridays to Sundays. Other periods have no row."""
    if calendar.unit != "month" or calendar.season_length:
        return np.empty((0, n_periods))
    start, stop = calendar.spans(np.arange(n_periods))
    return (np.busday_count(start, stop, "Fri Sat Sun") / (stop - start).astype(int))[None]


class YearlyIndex:
    """The sources of the yearly index, and their weights.

    `sales` are net of the weekly profile, and `cycle` is the length of a week in periods, or 1.
    """

    def __init__(self, sales: Floats, panel: Panel, n_ahead: int, cycle: int) -> None:
        self.sales, self.cycle, self.year = sales, cycle, panel.calendar.seasons[-1]
        self.n_periods, self.length = sales.shape[1], sales.shape[1] + n_ahead
        self.backs = panel.calendar.years_back(self.length)
        self.wide = month_width(self.year)  # for smooth seasons
        groupings = panel.keys.groupings()
        members, splits = stacked_indicators(groupings)
        sums = group_sums(members, lambda own: np.stack(self._with_trend(own), 1), self.n_periods)
        self.pooled = [
            (groups, excess.astype(np.float32))
            for groups, own in zip(groupings, np.split(sums, splits), strict=True)
            for excess in self._group_sources(own[:, 0], own[:, 1], is_total=not groups.any())
        ]
        weekends = weekend_share(panel.calendar, self.length)
        years = self._other_years(np.ones((1, self.n_periods)))
        self.weekends = weekends - ratio(
            self._other_years(weekends[:, : self.n_periods]), years, weekends
        )
        self._weigh_sources(np.arange(len(sales))[:: 1 + sales.size // _SAMPLED_CELLS])

    def _with_trend(self, series: Ints | slice) -> tuple[Floats, Floats]:
        """Give some series' sales and their trend, with 0 in both where there is no trend."""
        sales = self.sales[series]
        trend = zero_filled(centred_mean(sales, self.year))
        return np.where(trend > 0, sales, 0), trend

    def _group_sources(self, sold: Floats, trend: Floats, is_total: bool) -> list[Floats]:
        all_years, nearest = ([self._other_years(v, n) for v in (sold, trend)] for n in (None, 1))
        widths = [1, self.wide] if is_total else sorted({1, self.cycle})
        return [*(_excess(all_years, width) for width in widths), _excess(nearest, self.cycle)]

    def _other_years(self, values: Floats, reach: int | None = None) -> Floats:
        """Sum each cell's values up to `reach` years before and after. The nearest count most."""
        sums = np.zeros((len(values), self.length), values.dtype)
        for back, weight in list(self.backs.items())[:reach]:
            weighted = weight * values
            sums[:, back : back + self.n_periods] += weighted[:, : self.length - back]
            sums[:, : max(self.n_periods - back, 0)] += weighted[:, back:]
        return sums

    def _evidence(self, series: Ints | slice) -> _Evidence:
        sold, trend = (own.astype(np.float32, copy=False) for own in self._with_trend(series))
        own = self._other_years(sold), self._other_years(trend)
        own_sources = [_excess(own, width) for width in (self.cycle, self.wide)]
        sources = np.empty((2 + len(self.pooled), len(sold), self.length), np.float32)
        sources[:2] = own_sources
        for source, (groups, excess) in zip(sources[2:], self.pooled, strict=True):
            excess.take(groups[series], axis=0, out=source, mode="clip")  # this mode has no buffer
        target = ratio(sold, trend, 1) - 1
        weight = trend * 0.5 ** (
            np.arange(self.n_periods, 0, -1, dtype=np.float32) / (5 * self.year)
        )
        jumps = np.diff(target - sources[2:, :, : self.n_periods].mean(axis=0), axis=1)
        return _Evidence(
            sources,
            target,
            weight,
            ratio((weight[:, 1:] * jumps**2).sum(1), weight.sum(1), np.inf),
        )

    def _weigh_sources(self, sample: Ints) -> None:
        """Regress on the sources, apart for steady and for noisy series."""
        sources, target, weight, noise = (own.astype(np.float64) for own in self._evidence(sample))
        order = np.argsort(noise, kind="stable")
        mass = np.cumsum(np.sqrt(self._with_trend(sample)[1].mean(axis=1, dtype=float))[order])
        cuts = np.searchsorted(mass, mass[-1] * np.arange(1, _NOISE_CLASSES) / _NOISE_CLASSES)
        self.limits = noise[order][cuts] * (1 + 1e-6)  # so that rounding moves no series across
        self.shares = np.zeros((_NOISE_CLASSES, len(sources)))
        for number, shares in enumerate(self.shares):
            chosen = np.searchsorted(self.limits, noise) == number
            design = sources[:, chosen, : self.n_periods].reshape(len(sources), -1)
            weighted = design * weight[chosen].ravel()
            moments = weighted @ target[chosen].ravel()
            shares[:] = nonnegative_weights(weighted @ design.T, moments, _SOURCE_RIDGE)
            shares /= max(shares.sum() / _MOST_SHARES, 1)

    def index(self, block: slice) -> Floats:
        """The pooled index, which each series then adjusts by a small ridge regression."""
        sources, target, weight, noise = self._evidence(block)
        shares = self.shares[np.searchsorted(self.limits, noise), None].astype(np.float32)
        pooled = (shares @ sources.swapaxes(0, 1))[:, 0]
        moves = np.stack(
            [pooled, sources[0] - pooled, *(self.weekends[:, None] * (1 + pooled))],
            axis=1,
            dtype=np.float32,
        )
        errors, past = target - pooled[:, : self.n_periods], moves[..., : self.n_periods]
        weight = ratio(weight, weight.max(axis=1, keepdims=True), 0)
        weighted, unexplained = past * weight[:, None], errors
        gram, prior = weighted @ past.mT, np.diag(self.cycle / _PRIOR_SPREAD[: moves.shape[1]] ** 2)
        moments = weighted @ errors[..., None]
        for _ in range(3):  # the better the fit, the less noise there is to shrink for
            variance = ratio((weight * unexplained**2).sum(axis=1), weight.sum(axis=1), 1) + 1e-9
            steps = np.linalg.solve(gram + variance[:, None, None] * prior, moments).astype(
                np.float32
            )
            unexplained = errors - (steps.mT @ past)[:, 0]
        return (1 + pooled + (steps.mT @ moves)[:, 0]).clip(LEAST_INDEX)


def _excess(sums: Sequence[Floats], width: int) -> Floats:
    """Give sales over their trend, less 1, from the sums of both over `width` periods."""
    sold, expected = sums
    if width > 1:
        padding = [(0, 0), (width // 2, (width - 1) // 2)]
        sold, expected = (window_sums(np.pad(own, padding), width) for own in (sold, expected))
    return ratio(sold, expected, 1).clip(0, _MOST_SOURCE) - 1
