"""The terms of a table's covariates: events, categories, quantities, prices and siblings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from skforecast_hier._panel import (
    REGULAR_PERIODS,
    Covariate,
    Panel,
    blocks,
    group_sums,
    indicator,
    observed_mean,
    observed_median,
    ratio,
    zero_filled,
)
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.effects._prices import TYPICAL_CUT, Cuts, fading_mean, periods_in, price_cuts
from skforecast_hier.effects._terms import Columns, Term, TermSet

SIBLING_TERM = "siblings' promotions"
#: The user says that a covariate matters, so a priori it may well move sales by half.
_DECLARED_SPREAD = 0.5
#: A value counts as at most this many typical ones, so that a wild one cannot explode.
_MOST_TYPICAL = 4
#: Only this many of a column's most common categories get a term.
_MOST_CATEGORIES = 8
#: A promotion's after-effect halves in four days, as shoppers use up what they stocked.
_AFTER_DAYS = 4
#: Other prices together undo at most this share of a series' response to its own.
_MOST_UNDONE = 0.8
#: A column is another price of the same goods if its logarithm has this correlation with the
#: price's.
_PRICE_CORRELATION = 0.8
#: A quantity that varies by less than this share of its size is constant but for rounding.
_ROUNDING = 1e-5
#: Prices are compared in about this many cells.
_SAMPLED_CELLS = 200_000


class Scaled(NamedTuple):
    """A covariate as ``(value - usual) / typical``, or a flag for one of its categories."""

    column: str
    usual: Floats  # (n_series or 1, 1)
    typical: float
    category: int | None = None
    is_event: bool = True
    is_shared: bool = False  # whether it depends on the date alone
    is_quantity: bool = False  # whether it has no value at which it is off

    @property
    def is_promotion(self) -> bool:
        """Whether it is an event of single series."""
        return self.is_event and not self.is_shared

    def values(self, panel: Panel, series: slice, n_periods: int) -> Floats:
        """Give the values of some series, or one row if all share it."""
        values = panel.covariates[self.column].take(series).values[:, :n_periods]
        if self.category is not None:
            return (values == self.category).astype(np.float32)
        usual = self.usual[series] if len(self.usual) > 1 else self.usual
        scaled = zero_filled((values - usual) / np.float32(self.typical))
        return scaled.clip(-_MOST_TYPICAL, _MOST_TYPICAL)


class Siblings(NamedTuple):
    """Each series' group of substitutes, and its share of that group's sales."""

    groups: Ints
    share: Floats

    @classmethod
    def of(cls, groups: Ints, volume: Floats) -> Self:
        """Share each group out by `volume`."""
        return cls(groups, ratio(volume, np.bincount(groups, volume)[groups], 0).astype(np.float32))


@dataclass(frozen=True, eq=False)
class CovariateTerms(TermSet):
    """The terms of all the covariates.

    Attributes
    ----------
    scaled : dict of Scaled
        Everything but the prices, by the name of its term.
    prices : list of str
        The series' own price, if it has one, and then other prices of the same goods.
    regular : ndarray of shape (n_series, 1)
        The logarithm of the own price's recent median.
    dips : bool
        Whether earlier promotions and cuts have terms.
    """

    scaled: dict[str, Scaled]
    prices: list[str]
    regular: Floats
    dips: bool
    siblings: Siblings | None = None

    @classmethod
    def learn(cls, panel: Panel, price: str | None, dips: bool) -> Self:
        """Find the terms that a panel's covariates have, and their scales."""
        sample = slice(None, None, 1 + panel.sales.size // _SAMPLED_CELLS)
        prices, regular = [], np.empty((0, 1))
        if price is not None:
            own = panel.covariates[price]
            prices = [price] + [
                name
                for name, other in panel.covariates.items()
                if name != price and _is_price_like(other.take(sample), own.take(sample))
            ]
            regular = _regular_log_price(own)
        scaled = {
            term: values
            for name, covariate in sorted(panel.covariates.items())
            if name not in prices and not covariate.is_attribute
            for term, values in _scaled(name, covariate, panel)
        }
        return cls(scaled, prices, regular, dips)

    def extended(self, panel: Panel, n_known: int) -> Self:
        """Keep the first `n_known` series, and cover a panel's others, which have no siblings."""
        new = panel.take(slice(n_known, None))

        def with_new(known: Floats, theirs: Floats) -> Floats:
            pieces = (
                np.broadcast_to(known[:n_known], (n_known, 1)),
                np.broadcast_to(theirs, (new.n_series, 1)),
            )
            return np.vstack(pieces, dtype=known.dtype)

        scaled, regular, siblings = dict(self.scaled), self.regular, self.siblings
        for name, own in self.scaled.items():
            if own.is_quantity and not own.is_shared:
                usual = observed_mean(new.covariates[own.column].values, default=0)[:, None]
                scaled[name] = own._replace(usual=with_new(own.usual, usual))
        if self.prices and not panel.covariates[self.prices[0]].shared:
            regular = with_new(regular, _regular_log_price(new.covariates[self.prices[0]]))
        if siblings is not None:
            apart = np.full(new.n_series, siblings.groups.max() + 1)
            siblings = Siblings(
                np.append(siblings.groups[:n_known], apart),
                np.pad(siblings.share[:n_known], (0, new.n_series)),
            )
        return replace(self, scaled=scaled, regular=regular, siblings=siblings)

    @cached_property
    def has_promotions(self) -> bool:
        """Whether any covariate is an event of single series."""
        return any(values.is_promotion for values in self.scaled.values())

    @cached_property
    def _lingering(self) -> list[str]:
        """The events that may leave a dip: those of single series, or else the chain's."""
        events = [name for name, own in self.scaled.items() if own.is_event and self.dips]
        return [name for name in events if self.scaled[name].is_promotion] or events

    @cached_property
    def terms(self) -> list[Term]:  # type: ignore[override]
        """The terms, in the order of the columns."""
        terms = [
            Term(name, 0, _DECLARED_SPREAD, 1 / own.typical) for name, own in self.scaled.items()
        ]
        per_log = -1 / TYPICAL_CUT
        if self.prices:
            terms += [
                Term(self.prices[0], 1, spread, per_log) for spread in (_DECLARED_SPREAD, 0.1)
            ]
            terms += [Term(name, per_unit=per_log) for name in self.prices[1:]]
            terms += [Term("earlier price cuts", -1)] * self.dips
        if self._lingering:
            name = f"earlier {self._lingering[0] if len(self._lingering) == 1 else 'promotions'}"
            terms += [Term(name, -1), Term(name)]  # after the event, and while it lasts
        if self.siblings is not None:
            terms += [Term(SIBLING_TERM, -1)] * (self.has_promotions + bool(self.prices))
        return terms

    def columns(self, panel: Panel, n_periods: int) -> Columns:
        """Prepare the columns, which for siblings takes the sums over their groups."""
        totals = None
        if self.siblings is not None:
            groups, share = self.siblings
            totals = group_sums(
                indicator(groups) * share, lambda own: self.pulls(panel, own, n_periods), n_periods
            ).astype(np.float32)
        return lambda series: self._columns(panel, series, n_periods, totals)

    def pulls(self, panel: Panel, series: slice, n_periods: int) -> Floats:
        """Stack what draws shoppers from a series' siblings: its promotions and its price cut."""
        promotions = [
            own.values(panel, series, n_periods) for own in self.scaled.values() if own.is_promotion
        ]
        cuts = [self._cuts(name, panel, series, n_periods) for name in self.prices[:1]]
        return _stacked(_pulls(promotions, cuts), series)

    def with_siblings(self, siblings: Siblings) -> Self:
        """Add the siblings' terms, after all the others."""
        return replace(self, siblings=siblings)

    def bounded(self, coefficients: Floats) -> Floats:
        """Keep sales from rising when every price does: the own, earlier, other and siblings'."""
        if not self.prices:
            return coefficients
        own = len(self.scaled)
        cross = [
            *range(own + 2, own + 1 + len(self.prices) + self.dips),
            *([-1] if self.siblings else []),
        ]
        gains = coefficients[:, cross].clip(None, 0)
        allowed = _MOST_UNDONE * coefficients[:, own : own + 2].sum(axis=1)
        excess = 1 - ratio(allowed, -gains.sum(axis=1), 1).clip(None, 1)
        bounded = coefficients.copy()
        bounded[:, cross] -= gains * excess[:, None]
        return bounded

    def _cuts(self, name: str, panel: Panel, series: slice, n_periods: int) -> Cuts:
        return price_cuts(panel.covariates[name].take(series).values[:, :n_periods], panel)

    def _columns(self, panel: Panel, series: slice, n_periods: int, totals: Any) -> Floats:
        scaled = {name: own.values(panel, series, n_periods) for name, own in self.scaled.items()}
        cuts = [self._cuts(name, panel, series, n_periods) for name in self.prices]
        pulls = _pulls(
            [x for name, x in scaled.items() if self.scaled[name].is_promotion], cuts[:1]
        )
        columns, half_life = [*scaled.values()], max(periods_in(_AFTER_DAYS, panel.calendar), 0.5)
        if cuts:
            cut, slope, reference = cuts[0]
            regular = self.regular[series] if len(self.regular) > 1 else self.regular
            # Other prices fade where the own cut levels off, so that they cannot outweigh it.
            logs = [cut, zero_filled(regular - reference) + cut, *(slope * c.cut for c in cuts[1:])]
            columns += [values / np.float32(TYPICAL_CUT) for values in logs]
            columns += [slope * fading_mean(pulls[-1], half_life)] if self.dips else []
        if self._lingering:
            is_on = _pulls([scaled[name] for name in self._lingering], [])[0].clip(None, 1)
            lately = fading_mean(is_on, half_life)
            columns += [lately * (1 - is_on), lately * is_on]
        if self.siblings is not None:
            groups, share = (values[series] for values in self.siblings)
            columns += [totals[groups, i] - share[:, None] * own for i, own in enumerate(pulls)]
            if cuts:
                columns[-1] *= slope
        return _stacked(columns, series)


def _regular_log_price(price: Covariate) -> Floats:
    return np.log(observed_median(price.values[:, -REGULAR_PERIODS:]))[:, None]


def _pulls(promotions: list[Floats], cuts: list[Cuts]) -> list[Floats]:
    events = [np.sum([values.clip(0) for values in promotions], axis=0)] if promotions else []
    return events + [own.cut.clip(0) / np.float32(TYPICAL_CUT) for own in cuts]


def _stacked(columns: list[Floats], series: slice) -> Floats:
    shape = series.stop - series.start, columns[0].shape[1]
    return np.stack(
        [np.broadcast_to(values, shape) for values in columns], axis=1, dtype=np.float32
    )


def _scaled(name: str, covariate: Covariate, panel: Panel) -> Iterator[tuple[str, Scaled]]:
    """Yield the terms of a covariate that is no price, if it varies where sales were observed."""
    values, usual = covariate.values[:, : panel.n_periods], np.zeros((1, 1), np.float32)
    if covariate.categories is not None:
        counts = np.bincount(values[(values >= 0) & (values != covariate.rest)].astype(np.intp))
        commonest = np.argsort(-counts, kind="stable")[
            : min(np.count_nonzero(counts), _MOST_CATEGORIES)
        ]
        for code in commonest:
            yield (
                f"{name}={covariate.categories[code]}",
                Scaled(name, usual, 1, code, is_shared=len(values) == 1),
            )
        return
    if covariate.rest is None:
        usual = observed_mean(values, default=0)[:, None].astype(np.float32)
    elif covariate.kind == "state":
        usual += 1
    values, usual_by_series = (np.broadcast_to(own, panel.sales.shape) for own in (values, usual))

    def moments(series: slice) -> tuple[Any, ...]:
        changes = zero_filled(values[series] - usual_by_series[series])
        changes = changes[~np.isnan(panel.sales[series])]
        extremes = changes.min(initial=np.inf), changes.max(initial=-np.inf)
        return *extremes, np.sum(changes**2, dtype=np.float64), np.count_nonzero(changes)

    least, most, squares, counts = np.transpose(in_threads(moments, blocks(*panel.sales.shape)))
    if most.max() - least.min() > _ROUNDING * np.abs(usual).max():
        typical = float(np.sqrt(squares.sum() / counts.sum()))
        kinds = covariate.kind == "event", len(covariate.values) == 1, covariate.rest is None
        yield name, Scaled(name, usual, typical, None, *kinds)


def _is_price_like(other: Covariate, price: Covariate) -> bool:
    """Whether a column is another price of the same goods, such as a list price or a rival's."""
    if (
        other.rest is not None
        or other.categories is not None
        or not np.fmin.reduce(other.values, axis=None) > 0
    ):
        return False
    logs = np.log(np.stack(np.broadcast_arrays(other.values, price.values)).reshape(2, -1))
    logs = logs[:, ~np.isnan(logs).any(axis=0)].astype(np.float64)
    logs -= observed_mean(logs, default=0)[:, None]
    return bool(logs[0] @ logs[1] > _PRICE_CORRELATION * np.linalg.norm(logs, axis=1).prod())
