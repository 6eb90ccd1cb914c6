"""Covariates that only happened to move with the season or the trend.

Effects are learned from nearby periods. A markdown that was only ever on before Christmas then gets
the credit for Christmas, and a drifting price index for whatever else drifted. So each effect is
checked on a second comparison, of the last year's periods with those a year earlier. The sales are
regressed there on the logarithm of each covariate's factor. A real effect has a slope near 1, and a
coincidence one near 0. Each effect keeps the share::

    clip((slope + 2 * standard error - 0.4) / (0.9 - 0.4), 0, 1)

A series' growth is allowed for in the slope of an event. It is not in that of a quantity, whose
drift must not imply a growth that did not happen. Dips and siblings' losses are too small to show
across years, so they keep the least share of the events that cause them.
"""

import numpy as np

from skforecast_hier._panel import Panel, blocks, indicator, ratio
from skforecast_hier._typing import Floats
from skforecast_hier.effects._covariates import CovariateTerms
from skforecast_hier.effects._strata import Comparison, Strata
from skforecast_hier.effects._terms import Columns

#: An effect is dropped under the first slope, where it adds more error than it removes, and is
#: whole over the second. Real promotions have slopes of 0.95 and more.
_SLOPES = 0.4, 0.9
#: The slopes are a few numbers, which this many blocks of this many cells fix well enough.
_SAMPLED_BLOCKS, _BLOCK_CELLS = 20, 20_000
#: With fewer years, only quantities are checked, and against the first half of the history.
_LEAST_YEARS = 1.25


def credible_shares(
    panel: Panel, terms: CovariateTerms, coefficients: Floats, log_factor: Floats, price: str | None
) -> Floats:
    """Give the share of each term's effect that holds up. That of a declared `price` is 1."""
    calendar, n_periods = panel.calendar, panel.n_periods
    has_years = bool(calendar.years_back(int(n_periods / _LEAST_YEARS)))
    cycle = calendar.short_cycle(n_periods)
    lag = calendar.seasons[-1] if has_years else n_periods // 2 // cycle * cycle
    names, name_of = np.unique([term.name for term in terms.terms], return_inverse=True)
    events = [name for name, own in terms.scaled.items() if not own.is_quantity]
    is_quantity = np.isin(names, list({*terms.prices, *terms.scaled} - {*events}))
    is_checked = (is_quantity | has_years) & (names != price)
    if not (lag and is_checked.any()):
        return np.ones(len(name_of), np.float32)

    columns, members = terms.columns(panel, n_periods), indicator(name_of).toarray()
    systems = _regressions(
        panel,
        lambda series: members * coefficients[series, None] @ columns(series),
        log_factor,
        Strata.pairs(n_periods, lag),
    )
    slopes = np.where(is_quantity, *map(_most_slope, systems))
    shares = np.where(is_checked, np.interp(slopes, _SLOPES, [0, 1]), 1)
    shares[~is_quantity & ~np.isin(names, events)] = shares[np.isin(names, events)].min(initial=1)
    return shares[name_of].astype(np.float32)


def _regressions(panel: Panel, columns: Columns, log_factor: Floats, strata: Strata) -> Floats:
    """Give the information on the slopes of k columns, with their score as a last column.

    The first result is plain, and the second allows for each series' growth.
    """
    parts = list(blocks(panel.n_series, panel.n_periods, _BLOCK_CELLS))
    time, found = np.linspace(0, 1, panel.n_periods), []
    for series in parts[:: 1 + len(parts) // _SAMPLED_BLOCKS]:
        k = (logs := columns(series)).shape[1]
        logs = np.hstack([logs, np.broadcast_to(time, logs[:, :1].shape)])
        comparison = Comparison(strata, panel.sales[series], log_factor[series])
        information, score = comparison.evidence(strata.gather(logs), comparison.dispersion())
        system = np.dstack([information[..., :k], score])
        plain, on_growth = system[:, :k].sum(axis=0), information[:, :k, k]
        found.append([plain, plain - ratio(on_growth, information[:, k, k:], 0).T @ system[:, k]])
    return np.asarray(np.sum(found, axis=0))


def _most_slope(system: Floats) -> Floats:
    """Give each slope plus two standard errors, by a Newton step from a prior of 1 ± 1."""
    covariance = np.linalg.inv(system[:, :-1] + np.eye(len(system)))
    return np.asarray(1 + covariance @ system[:, -1] + 2 * np.sqrt(covariance.diagonal()))
