"""A seasonal index for every cell of a panel, borrowed from the series' groups as far as it helps.

A cell's yearly index comes from the other years alone, so the index of a training row knows as
little of that row as the index of a future one does. That also lets a regression find out how
much to trust each source: the series' own past, its groups' and the total's.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls
from scipy.signal import lfilter

from skforecast_hier._panel import _dates
from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._grids import (
    blocks,
    first,
    observed_mean,
    ratio,
    running_sum,
    zero_filled,
)
from skforecast_hier._panel._keys import indicator
from skforecast_hier._panel._panel import Panel
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints, Mask

FLOOR = 0.03
_YEARS, _YEARLY_DECAY = 11, 0.8
_NOISE_CLASSES = 4
_DRIFT_WEEKS = 5
_SAMPLED_CELLS = 400_000
#: How far a series may scale the pooled index, move towards its own, and follow each of the
#: `moving_days`, before it shows cause.
_PRIOR_SPREAD = np.array([0.115, 0.058, 0.3, 0.3, 0.3])


def seasonal_index(panel: Panel, n_ahead: int) -> Floats:
    """Give the index of each series over its history and `n_ahead` further periods."""
    calendar, (n_series, n_periods) = panel.calendar, panel.sales.shape
    cycles = [length for length in calendar.seasons[:-1] if 2 * length <= n_periods]
    cycle = max(cycles, default=1)
    index = np.ones((n_series, n_periods + n_ahead), dtype=np.float32)
    sales = np.where(False if panel.outage is None else panel.outage, np.nan, panel.sales)
    if cycle > 1:
        index[:] = short_index(sales, cycle)[:, np.arange(index.shape[1]) % cycle]
        index *= profile_drift(sales / index[:, :n_periods], cycle, n_ahead)
        sales /= index[:, :n_periods]
    if calendar.years_back(n_periods, 1):
        yearly = _YearlyIndex(sales, panel, n_ahead, cycle)

        def apply(block: slice) -> None:
            index[block] *= yearly.of(block)

        in_threads(apply, blocks(*index.shape))
    return index


def has_other_year(panel: Panel) -> Mask:
    """Which periods of the history have a yearly index."""
    periods, back = np.arange(panel.n_periods), panel.calendar.years_back(panel.n_periods, 1)
    return (periods >= back[0]) | (periods < panel.n_periods - back[0]) if back else periods < 0


def centred_mean(sales: Floats, width: int) -> Floats:
    """The mean over a whole season around each observed cell; at the ends, the nearest one."""
    observed, n_periods = ~np.isnan(sales), sales.shape[1]
    launch = first(observed)[:, None]
    low = np.maximum(np.arange(n_periods) - width // 2, launch).clip(0, max(n_periods - width, 0))
    low += np.arange(len(sales))[:, None] * (n_periods + 1)
    high = low + min(width, n_periods)
    sums, counts = running_sum(zero_filled(sales)), running_sum(observed, np.int32)
    means = ratio(sums.take(high) - sums.take(low), counts.take(high) - counts.take(low))
    return np.where(observed & (launch <= n_periods - width), means, np.nan)


def short_index(sales: Floats, cycle: int) -> Floats:
    """Each series' profile over the week, shrunk to the panel's by its own noise."""
    recent = np.arange(sales.shape[1])[-150 * cycle :]
    weight = 0.5 ** ((recent[-1] - recent) / (52 * cycle))
    by_phase = indicator(recent % cycle).T.toarray() * weight[:, None]
    sold, expected, noise = np.empty((3, len(sales), cycle))
    for block in blocks(len(sales), len(recent)):
        part = sales[block, recent[0] :]
        trend = centred_mean(part, cycle)
        part, trend = np.where(np.isnan(trend), 0, part), zero_filled(trend)
        sold[block], expected[block] = part @ by_phase, trend @ by_phase
        errors = part - trend * ratio(sold[block], expected[block], 1)[:, recent % cycle]
        noise[block] = errors**2 * weight @ by_phase
    pooled = ratio(sold.sum(axis=0), expected.sum(axis=0), 1)
    own = ratio(sold, expected, pooled) - pooled
    trust = 1 - ratio(ratio(noise, expected**2, 0).sum(axis=1), (own**2).sum(axis=1), 1)
    return (pooled + trust.clip(0, 1)[:, None] * own).clip(FLOOR)


def profile_drift(sales: Floats, cycle: int, n_ahead: int) -> Floats:
    """How the whole panel's profile over the week has lately differed from its usual one."""
    n_periods, observed = sales.shape[1], ~np.isnan(sales)
    sizes = observed_mean(sales, default=0)
    total = ratio(np.nansum(sales, axis=0), np.einsum("s,st->t", sizes, observed))
    excess = zero_filled(ratio(total, centred_mean(total[None], cycle)[0]) - 1).clip(-0.5, 0.5)
    weeks = np.pad(excess, (-n_periods % cycle + cycle, 0)).reshape(-1, cycle)
    decay = 0.5 ** (1 / _DRIFT_WEEKS)
    drift = lfilter([1 - decay], [1, -decay], weeks, axis=0).ravel()
    return 1 + np.append(drift[-n_periods - cycle : -cycle], np.resize(drift[-cycle:], n_ahead))


def moving_days(calendar: Calendar, n_periods: int) -> Floats:
    """The share of each period that is the week up to Easter, the week after, and a weekend."""
    if not calendar.dated or calendar.season_length:
        return np.empty((0, n_periods))
    start, stop = calendar.spans(np.arange(n_periods), dated_by_end=False)
    days = np.arange(start[0], stop[-1])
    easter = _dates.days_from_easter(days)
    kinds = [(easter >= -6) & (easter <= 0), (easter > 0) & (easter <= 7)]
    kinds += [_dates.day_of_week(days) >= 4] * (calendar.unit == "month")
    counts, edges = running_sum(np.array(kinds)), (np.array([start, stop]) - start[0]).astype(int)
    return (counts[:, edges[1]] - counts[:, edges[0]]) / (edges[1] - edges[0])


class _YearlyIndex:
    """The sources of the yearly index, and their weights. It overwrites `sales`."""

    def __init__(self, sales: Floats, panel: Panel, n_ahead: int, cycle: int) -> None:
        self.sales, self.cycle, self.year = sales, cycle, panel.calendar.seasons[-1]
        self.n_periods, self.length = sales.shape[1], sales.shape[1] + n_ahead
        self.backs = panel.calendar.years_back(self.length, _YEARS)
        self.wide = max(2 * (self.year // 26) + 1, 3)
        self.trend = np.empty(sales.shape)
        for block in blocks(*sales.shape):
            self.trend[block] = zero_filled(centred_mean(sales[block], self.year))
        sales[~(self.trend > 0)] = 0

        self.pooled: list[tuple[Ints, Floats]] = []
        for number, groups in enumerate(panel.keys.groupings()):
            members = indicator(groups)
            totals = self._other_years(members @ sales), self._other_years(members @ self.trend)
            widths = [1, self.wide] if number == 0 else sorted({1, cycle})
            self.pooled += [(groups, _excess(*totals, width)) for width in widths]
        feasts = moving_days(panel.calendar, self.length)
        years = self._other_years(np.ones((1, self.n_periods)))
        self.feasts = feasts - ratio(self._other_years(feasts[:, : self.n_periods]), years, feasts)
        self._weigh_sources(np.arange(len(sales))[:: 1 + sales.size // _SAMPLED_CELLS])

    def _other_years(self, values: Floats) -> Floats:
        sums = np.zeros((len(values), self.length))
        for age, back in enumerate(self.backs):
            weighted = _YEARLY_DECAY**age * values
            sums[:, back : back + self.n_periods] += weighted[:, : self.length - back]
            sums[:, : max(self.n_periods - back, 0)] += weighted[:, back:]
        return sums

    def _evidence(self, series: Ints | slice) -> tuple[Floats, Floats, Floats, Floats]:
        """Each source's index less 1, what it should predict, the weights and the noise."""
        trend = self.trend[series]
        sold = self.sales[series]
        own = self._other_years(sold), self._other_years(trend)
        alone = [_excess(*own, width) for width in (self.cycle, self.wide)]
        sources = np.stack(alone + [excess[groups[series]] for groups, excess in self.pooled])
        target = ratio(sold, trend, 1) - 1
        weight = trend * 0.5 ** (np.arange(self.n_periods, 0, -1) / (5 * self.year))
        jumps = np.diff(target - sources[2:, :, : self.n_periods].mean(axis=0), axis=1)
        return (
            sources,
            target,
            weight,
            ratio((weight[:, 1:] * jumps**2).sum(1), weight.sum(1), np.inf),
        )

    def _weigh_sources(self, sample: Ints) -> None:
        """Regress on the sources, apart for steady and for noisy series."""
        sources, target, weight, noise = self._evidence(sample)
        order = np.argsort(noise, kind="stable")
        mass = np.cumsum(np.sqrt(self.trend[sample].mean(axis=1))[order])
        cuts = np.searchsorted(mass, mass[-1] * np.arange(1, _NOISE_CLASSES) / _NOISE_CLASSES)
        self.limits = noise[order][cuts] * (1 + 1e-6)
        self.shares = np.zeros((_NOISE_CLASSES, len(sources)))
        for number, shares in enumerate(self.shares):
            chosen = np.searchsorted(self.limits, noise) == number
            design = sources[:, chosen, : self.n_periods].reshape(len(sources), -1)
            weighted = design * weight[chosen].ravel()
            gram = weighted @ design.T
            if gram.trace() > 0:
                root = np.linalg.cholesky(gram + 1e-4 * gram.trace() * np.eye(len(gram)))
                shares[:] = nnls(root.T, np.linalg.solve(root, weighted @ target[chosen].ravel()))[
                    0
                ]

    def of(self, block: slice) -> Floats:
        """The pooled index, which each series then adjusts by a small ridge regression."""
        sources, target, weight, noise = self._evidence(block)
        pooled = np.einsum("sk,kst->st", self.shares[np.searchsorted(self.limits, noise)], sources)
        moves = np.stack(
            [pooled, sources[0] - pooled, *(self.feasts[:, None] * (1 + pooled))], axis=1
        )
        errors, past = target - pooled[:, : self.n_periods], moves[..., : self.n_periods]
        weight = ratio(weight, weight.max(axis=1, keepdims=True), 0)
        weighted, unexplained = past * weight[:, None], errors
        gram, prior = weighted @ past.mT, np.diag(self.cycle / _PRIOR_SPREAD[: moves.shape[1]] ** 2)
        for _ in range(3):  # the better the fit, the less noise there is to shrink for
            variance = ratio((weight * unexplained**2).sum(axis=1), weight.sum(axis=1), 1) + 1e-9
            steps = np.linalg.solve(
                gram + variance[:, None, None] * prior, weighted @ errors[..., None]
            )
            unexplained = errors - (steps * past).sum(axis=1)
        return (1 + pooled + (steps * moves).sum(axis=1)).clip(FLOOR)


def _excess(sold: Floats, expected: Floats, width: int) -> Floats:
    """Sales over their trend, less 1, pooled over `width` periods."""
    if width > 1:
        least = 1e-9 * expected.max(axis=1, keepdims=True)
        sold, expected = (uniform_filter1d(v, width, mode="constant") for v in (sold, expected))
        expected[expected < least] = 0
    return ratio(sold, expected, 1).clip(0, 20) - 1
