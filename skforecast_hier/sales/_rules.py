"""Every automatic rule, in one object."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, clone

from skforecast_hier._panel import KINDS, listing
from skforecast_hier._params import Constraints, check_params, interval, one_of


class SalesRules(BaseEstimator):
    """The guesses that are made about a sales table, each of which can be tuned or switched off.

    :class:`HierarchicalForecaster`, :func:`check_sales` and :func:`complete_panel` take it as
    ``rules=``. Whatever a rule does is reported as a finding.

    Parameters
    ----------
    closures : bool, default=True
        Whether days on which next to nothing sells are closed, and foreseen where they recur.
    gates : bool, default=True
        Whether a covariate's state in which nothing ever sells, such as ``open`` being 0, is
        closed.
    outage_chance : float or None, default=1e-6
        A run of zeros that has ended is unobserved if it was less likely than this.
    spike_ratio : float or None, default=3
        A value is unobserved if it is over this many times its series' other peaks, unless
        something explains it. Lumpy and young series are allowed more.
    incomplete_periods : bool, default=True
        Whether a last period that is far too low, or that some series lack, is unobserved.
    stray_dates : bool, default=True
        Whether a few rows that are dated after all the others are left out.
    signed : bool or "auto", default="auto"
        Whether negative values are part of the quantity, or else returns that are floored at zero.
    totals : bool, default=True
        Whether a series that is the sum of others is refused.
    known_afterwards : bool, default=True
        Whether a column that is nearly proportional to the sales is refused, unless it is declared.
    match_ids : bool, default=True
        Whether a new id is taken for the known one that it equals without its outer spaces, its
        case and its leading zeros.
    draw_covariates : bool, default=True
        Whether, in an export without zeros, the absent rows' covariates are drawn at random. If
        not, their events are off and their prices carried forward, which gives their sales away.
    covariate_kinds : dict, optional
        The kind of some covariates, by name. An ``"event"`` is 0 where it is absent, and a
        ``"state"`` is 1. A ``"quantity"`` keeps its latest value, and so does a ``"price"``, for
        which 0 also means absent. A ``"category"`` has no order.
    warn : bool, default=True
        Whether findings that change the plan materially give a :class:`SalesDataWarning`.

    Examples
    --------
    >>> SalesRules(spike_ratio=None, covariate_kinds={"stock": "quantity"})
    SalesRules(covariate_kinds={'stock': 'quantity'}, spike_ratio=None)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "closures": ["boolean"],
        "gates": ["boolean"],
        "outage_chance": [interval(Real, 0, 1, closed="neither"), None],
        "spike_ratio": [interval(Real, 1, None, closed="left"), None],
        "incomplete_periods": ["boolean"],
        "stray_dates": ["boolean"],
        "signed": ["boolean", one_of({"auto"})],
        "totals": ["boolean"],
        "known_afterwards": ["boolean"],
        "match_ids": ["boolean"],
        "draw_covariates": ["boolean"],
        "covariate_kinds": [Mapping, None],
        "warn": ["boolean"],
    }

    def __init__(
        self,
        *,
        closures: bool = True,
        gates: bool = True,
        outage_chance: float | None = 1e-6,
        spike_ratio: float | None = 3,
        incomplete_periods: bool = True,
        stray_dates: bool = True,
        signed: bool | str = "auto",
        totals: bool = True,
        known_afterwards: bool = True,
        match_ids: bool = True,
        draw_covariates: bool = True,
        covariate_kinds: Mapping[str, str] | None = None,
        warn: bool = True,
    ) -> None:
        self.closures = closures
        self.gates = gates
        self.outage_chance = outage_chance
        self.spike_ratio = spike_ratio
        self.incomplete_periods = incomplete_periods
        self.stray_dates = stray_dates
        self.signed = signed
        self.totals = totals
        self.known_afterwards = known_afterwards
        self.match_ids = match_ids
        self.draw_covariates = draw_covariates
        self.covariate_kinds = covariate_kinds
        self.warn = warn


def checked_rules(rules: SalesRules | None, **changes: Any) -> SalesRules:
    """Give a validated copy of the user's rules, or the default ones, with any `changes`."""
    rules = (SalesRules() if rules is None else clone(rules)).set_params(**changes)
    check_params(rules)
    return rules


def declared_kinds(
    rules: SalesRules, covariates: Sequence[str], price_col: str | None
) -> dict[str, str | None]:
    """Give each covariate's declared kind, or None where it is to be guessed."""
    given = dict(rules.covariate_kinds or {})
    for name, kind in given.items():
        if name not in covariates or kind not in KINDS:
            raise ValueError(
                f"covariate_kinds maps {name!r} to {kind!r}, but must map a covariate "
                f"({listing(covariates)}) to one of {listing(KINDS)}."
            )
    return {name: given.get(name, "price" if name == price_col else None) for name in covariates}
