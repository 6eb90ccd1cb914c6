"""What an effect is measured against, and how noisy that comparison is."""

import numpy as np

from skforecast_hier._panel import Panel, centred_mean, group_sums, ratio, stacked_indicators
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.effects._strata import Comparison, Strata
from skforecast_hier.effects._terms import TermSet
from skforecast_hier.effects._truncation import given_a_sale

#: A year of at most this many periods is too short for nearby periods to share one season.
SHORT_YEAR = 26
#: The trend around a holiday is a mean over this many weeks, about twice the reach of its windows.
_TREND_CYCLES = 7
#: A period is odd if its shock is this many times the median's, which is 2.7 standard deviations.
_ODD_SHOCK = 4


class Contrast:
    """A panel's sales in strata of nearby periods, or of the same period in each year.

    A drift in the level averages out over many promotions, but not over a few dates or years. So
    for dated terms, and across years, the sales are taken relative to their trend. That is a
    centred mean: across years, over a quarter or over the whole of a short year.

    Attributes
    ----------
    only_sales : bool
        Whether the cells without a sale are left out, as their prices are not known.
    dispersion : ndarray of shape (n_series,)
        Each series' variance over its mean.
    crowding : list of ndarray or None
        For dated terms and each grouping, each group's variance over the sum of its series', less
        1.
    shock : ndarray
        The whole panel's standardised residual in each place of each stratum.
    """

    def __init__(self, panel: Panel, across_years: bool, is_dated: bool) -> None:
        self.panel, self.is_dated, calendar = panel, is_dated, panel.calendar
        self.strata = (Strata.across_years if across_years else Strata.nearby)(
            calendar, panel.n_periods
        )
        self.width = (
            min(_TREND_CYCLES * calendar.short_cycle(panel.n_periods), panel.n_periods) * is_dated
        )
        if across_years:
            year = calendar.seasons[-1]
            self.width = year if year <= SHORT_YEAR else year // 4
        self.log_trend = np.zeros((panel.n_series, panel.n_periods * bool(self.width)), np.float32)
        drawn = [own.kind for own in panel.covariates.values() if own.draws is not None]
        self.only_sales = "price" in drawn and not is_dated
        self.dispersion, self.shock = np.ones(panel.n_series), np.empty(0)
        self.crowding: list[Floats] | None = None

    def compare(
        self, strata: Strata, series: slice, log_factor: Floats, hidden: Mask | None = None
    ) -> Comparison:
        """Compare some series' sales in some of the strata, given the effects of all series."""
        sales, exposure, slope = self.panel.sales[series], log_factor[series], None
        if self.only_sales:
            exposure, slope = given_a_sale(sales, exposure)
        exposure = exposure + self.log_trend[series] if self.width else exposure
        return Comparison(strata, sales, exposure, hidden, slope)

    def measure_block(self, series: slice, log_factor: Floats) -> Comparison:
        """Estimate the trend and the noise that the effects leave in some series."""
        if self.width:
            trend = centred_mean(self.panel.sales[series], self.width, np.exp(log_factor[series]))
            self.log_trend[series] = np.log(np.where(trend > 0, trend, np.nan))
        comparison = self.compare(self.strata, series, log_factor)
        self.dispersion[series] = comparison.dispersion()
        return comparison

    def measure(self, log_factor: Floats, groupings: list[Ints]) -> None:
        """Do that for all series, and estimate the shocks that they share, as dated terms need."""

        def standardised(series: slice) -> Floats:
            comparison = self.measure_block(series, log_factor)
            both = np.stack([comparison.residual, comparison.variance], axis=1)
            return both.reshape(len(both), 2, -1) / self.dispersion[series, None, None].astype(
                np.float32
            )

        members, splits = stacked_indicators(groupings)
        sums = np.split(group_sums(members, standardised, self.panel.n_periods), splits)
        self.crowding = _crowding(sums)
        self.shock = ratio(sums[0][0, 0], np.sqrt(sums[0][0, 1]), 0)

    def strata_of(self, terms: TermSet) -> Strata:
        """Give the strata that say anything about some terms.

        Terms that must move rest on a few periods, so one odd period must not decide them. The one
        in which the whole panel strays most is left out, for as long as the effects do not explain
        it.
        """
        if not terms.is_dated:
            return self.strata
        strata = self.strata.touching(terms.active_periods(self.panel))
        periods, size = self.strata.periods.ravel(), np.abs(self.shock)
        worst = np.argmax(size * np.isin(periods, strata.periods))
        if terms.must_move and size[worst] > _ODD_SHOCK * np.median(size[periods >= 0]):
            return strata._replace(
                periods=np.where(strata.periods == periods[worst], -1, strata.periods)
            )
        return strata


def _crowding(by_grouping: list[Floats]) -> list[Floats]:
    """Give `Contrast.crowding`, from each group's summed residuals and their variances.

    The shocks of the whole panel, which comes first, are left out of the other groups'.
    """
    found: list[Floats] = []
    shock = np.zeros(1)
    for own in by_grouping:
        residual, variance = own[:, 0] - own[:, 1] * shock, own[:, 1]
        found.append((ratio((residual**2).sum(axis=1), variance.sum(axis=1), 1) - 1).clip(0))
        shock = shock if len(found) > 1 else ratio(residual, variance, 0)
    return found
