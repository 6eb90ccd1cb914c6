"""Fitting the effects, by Newton steps on each set of terms in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skforecast_hier._panel import Panel, for_blocks
from skforecast_hier._typing import Floats
from skforecast_hier.effects._coincidences import credible_shares
from skforecast_hier.effects._contrast import SHORT_YEAR, Contrast
from skforecast_hier.effects._covariates import CovariateTerms
from skforecast_hier.effects._effects import Effects, FittedSet
from skforecast_hier.effects._holidays import easter_terms, holiday_terms
from skforecast_hier.effects._pooling import Evidence, first_variances, pool, within_signs
from skforecast_hier.effects._prices import likely_price
from skforecast_hier.effects._siblings import declared_siblings, find_siblings
from skforecast_hier.effects._strata import standing_orders
from skforecast_hier.effects._terms import Columns, TermSet
from skforecast_hier.sales._holidays import Holidays

#: Newton's method needs this many steps for a tenfold lift, and fewer for smaller ones.
_MOST_STEPS = 6
#: A set has settled when a step moves its coefficients by less than this, in the root mean square.
#: What is left after a Newton step is about the square of that. The tolerance doubles between these
#: numbers of cells, as a step on a huge panel is too slow to spend on the last percent.
_TOLERANCES, _TOLERANCE_CELLS = (0.06, 0.12), (5e6, 5e7)
#: Siblings and Easter are looked for after this many steps, when the rest is nearly known.
_STEPS_BEFORE_CANDIDATES = 2
#: Covariates that move together hide each other's coincidences, so they are checked again.
_MOST_CHECKS = 3
#: A cell with a term of this many typical values, such as a mistyped price, is not learned from.
_WILD = 6
#: Far from the optimum, a full step on an exponential overshoots. So none exceeds 1 over this.
_DAMPING = 0.6
#: Differences between groups count as far as they exceed chance by this many standard errors.
_CAUTION = 1.0
#: Nobody said that a candidate matters, so it needs more. For one group this is a score of 3.3.
_CANDIDATE_CAUTION = 7.0


class EffectSpec(NamedTuple):
    """Which effects to look for. See :class:`KnownEffects`."""

    price: str | None
    holidays: Holidays | None
    siblings: str | list[str] | None
    dips: bool
    easter: bool


def fit_effects(panel: Panel, spec: EffectSpec) -> tuple[Effects, Floats]:
    """Learn the effects from sales that are not negative, and are NaN where unobserved.

    Also gives the logarithm of the factor that they have in each cell.
    """
    fit = _Backfitting(panel)
    covariates = CovariateTerms.learn(panel, spec.price or likely_price(panel), spec.dips)
    has_pulls = bool(covariates.prices) or covariates.has_promotions
    if has_pulls and isinstance(spec.siblings, list):
        covariates = covariates.with_siblings(declared_siblings(panel, spec.siblings))
    if covariates.terms:
        fit.add(fit.start(covariates))
    for terms in [] if spec.holidays is None else holiday_terms(panel, spec.holidays):
        fit.add(fit.start(terms))
    for _ in range(_STEPS_BEFORE_CANDIDATES):
        fit.sweep()

    if has_pulls and spec.siblings == "auto":
        siblings = find_siblings(panel, covariates, fit.contrast(covariates), fit.log_factor)
        if siblings is not None:
            fit.widen(0, covariates.with_siblings(siblings))
    if spec.easter and (easter := easter_terms(panel)) is not None and fit.shows(easter):
        fit.add(fit.start(easter))
    for _ in range(_MOST_STEPS - _STEPS_BEFORE_CANDIDATES):
        fit.sweep()
    dropped = fit.discount_coincidences(spec.price)
    explained = {*covariates.prices, "days_from_easter", *dropped}
    fit.drop_empty_sets()
    return Effects(fit.sets, frozenset(explained)), fit.log_factor


def refit_effects(effects: Effects, panel: Panel, log_factor: Floats) -> Effects:
    """Adjust effects to the same series' earlier history, which one Newton step nearly does.

    `log_factor` is what :func:`fit_effects` gave with them.
    """
    fit = _Backfitting(panel)
    fit.log_factor[:] = log_factor[:, : panel.n_periods]
    for fitted in effects.sets:
        fit.add(fitted)
    fit.sweep(damping=0)
    pairs = zip(fit.sets, effects.sets, strict=True)
    return replace(effects, sets=[refitted.discounted(whole.credit) for refitted, whole in pairs])


class _Backfitting:
    """The sets of terms so far, and the logarithm of the factor that they give each cell."""

    def __init__(self, panel: Panel) -> None:
        self.panel, seasons = panel, panel.calendar.seasons
        self.has_short_years = len(seasons) == 1 and seasons[0] <= min(
            SHORT_YEAR, panel.n_periods / 2
        )
        self.tolerance = np.interp(panel.sales.size, _TOLERANCE_CELLS, _TOLERANCES)
        self.contrasts: dict[tuple[bool, bool], Contrast] = {}
        self.groupings = sorted(panel.keys.groupings(), key=np.max)
        self.standing_orders = standing_orders(panel.sales)
        self._log_factor = np.zeros(panel.sales.shape, dtype=np.float32)
        self._unapplied: list[tuple[Columns, Floats]] = []
        self._measured: set[Contrast] = set()
        self.sets: list[FittedSet] = []
        self.columns: list[Columns] = []
        self.unsettled: set[int] = set()

    @property
    def log_factor(self) -> Floats:
        """The grid, to which changes of the coefficients are only applied once it is needed."""

        def add(series: slice) -> None:
            for columns, change in self._unapplied:
                self._log_factor[series] += FittedSet.combine(columns(series), change[series])

        if self._unapplied:
            for_blocks(add, *self.panel.sales.shape)
            self._unapplied = []
        return self._log_factor

    def start(self, terms: TermSet) -> FittedSet:
        """Give a set without any effect yet."""
        return FittedSet.start(
            terms, self.panel.n_series, first_variances(len(self.groupings), len(terms.terms))
        )

    def shows(self, terms: TermSet) -> bool:
        """Whether the sales clearly respond to some dated terms."""
        contrast, variances = self.contrast(terms), self.start(terms).pooled.variances
        self._measure(contrast)
        evidence = self._evidence(terms, terms.columns(self.panel, self.panel.n_periods))
        least = np.zeros(len(terms.terms))
        return bool(
            pool(
                evidence, self.groupings, variances, least, _CANDIDATE_CAUTION, contrast.crowding
            ).variances.any()
        )

    def add(self, fitted: FittedSet) -> None:
        """Take a further set, whose effect so far is none or is part of `log_factor`."""
        self.unsettled.add(len(self.sets))
        self.sets.append(fitted)
        self.columns.append(fitted.terms.columns(self.panel, self.panel.n_periods))

    def widen(self, number: int, terms: TermSet) -> None:
        """Give a set further terms, which follow those that it has."""
        self.sets[number] = self.sets[number].widened(self.start(terms))
        self.columns[number] = terms.columns(self.panel, self.panel.n_periods)
        self.unsettled.add(number)

    def contrast(self, terms: TermSet) -> Contrast:
        """Give what a set's terms are measured against."""
        kind = terms.must_move or self.has_short_years, terms.is_dated
        if kind not in self.contrasts:
            self.contrasts[kind] = Contrast(self.panel, *kind)
        return self.contrasts[kind]

    def sweep(self, damping: float = _DAMPING) -> None:
        """Measure the noise, and make one Newton step on each set that has not settled."""
        for contrast in dict.fromkeys(
            self.contrast(self.sets[n].terms) for n in sorted(self.unsettled)
        ):
            self._measure(contrast)
            # Sets with one contrast may overlap, as holidays do, so they settle together.
            numbers = [
                n for n in sorted(self.unsettled) if self.contrast(self.sets[n].terms) is contrast
            ]
            has_settled = max(self._step(number, damping) for number in numbers) < self.tolerance
            self.unsettled -= {n for n in numbers if has_settled or not self.sets[n].is_kept}

    def discount_coincidences(self, price: str | None) -> list[str]:
        """Shrink the covariates' effects as far as they do not hold up, and name those dropped."""
        if not self.sets or not isinstance(terms := self.sets[0].terms, CovariateTerms):
            return []
        for _ in range(_MOST_CHECKS):
            before = self.sets[0].pooled.coefficients
            shares = credible_shares(self.panel, terms, before, self.log_factor, price)
            if (shares == 1).all():
                break
            self.sets[0] = self.sets[0].discounted(shares)
            self._apply(self.columns[0], self.sets[0].pooled.coefficients - before)
        credit = np.broadcast_to(self.sets[0].credit, len(terms.terms))
        return [name for name, share in zip(terms.scaled, credit, strict=False) if not share]

    def drop_empty_sets(self) -> None:
        """Remove the sets that have no room for an effect, with anything that is left of it."""
        for fitted, columns in zip(self.sets, self.columns, strict=True):
            if not fitted.is_kept:
                self._apply(columns, -fitted.pooled.coefficients)
        self.sets = [fitted for fitted in self.sets if fitted.is_kept]

    def _measure(self, contrast: Contrast) -> None:
        """Measure a dated contrast's noise. Another's is measured along with its evidence."""
        if contrast.is_dated and contrast not in self._measured:
            contrast.measure(self.log_factor, self.groupings)
            self._measured.add(contrast)

    def _step(self, number: int, damping: float) -> float:
        """Make one Newton step on a set, and give its size."""
        fitted, columns = self.sets[number], self.columns[number]
        terms, before = fitted.terms, fitted.pooled.coefficients
        evidence = self._evidence(terms, columns).about(-before)
        least, signs = np.array([(term.least_spread**2, term.sign) for term in terms.terms]).T
        crowding = self.contrast(terms).crowding
        pooled = pool(
            evidence,
            self.groupings,
            fitted.pooled.variances,
            least,
            _CAUTION,
            crowding,
            terms.must_move,
        )
        change = within_signs(pooled.coefficients, evidence.information, signs) - before
        change /= np.hypot(1, damping * np.abs(change).max(axis=1, keepdims=True))
        after = terms.bounded(before + change).astype(np.float32)
        after[self.standing_orders] = 0  # they do not respond as their groups do
        self.sets[number] = FittedSet(terms, pooled._replace(coefficients=after))
        self._apply(columns, after - before)
        return float(np.sqrt(np.mean(np.abs(after - before).max(axis=1) ** 2)))

    def _evidence(self, terms: TermSet, columns: Columns) -> Evidence:
        """Give each series' evidence about a change in the coefficients of a set."""
        panel, k, contrast = self.panel, len(terms.terms), self.contrast(terms)
        strata, log_factor = contrast.strata_of(terms), self.log_factor
        found = Evidence(np.zeros((panel.n_series, k, k)), np.zeros((panel.n_series, k)))

        def fill(series: slice) -> None:
            values = strata.gather(columns(series))
            if terms.is_dated:
                comparison = contrast.compare(strata, series, log_factor)
            else:
                comparison = contrast.measure_block(series, log_factor)
                if max(values.max(), -values.min()) > _WILD:
                    is_wild = np.abs(values).max(axis=1) > _WILD
                    comparison = contrast.compare(strata, series, log_factor, is_wild)
            own = comparison.evidence(values, contrast.dispersion[series])
            found.information[series], found.score[series] = own

        if strata.periods.size:
            for_blocks(fill, panel.n_series, strata.periods.size * 2)
        return found

    def _apply(self, columns: Columns, change: Floats) -> None:
        if change.any():
            self._unapplied.append((columns, change))
            self._measured.clear()
