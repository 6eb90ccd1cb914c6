"""Whether an update says enough to learn the effects again, and how they carry over if not."""

from dataclasses import replace

import numpy as np

from skforecast_hier._panel import Covariate, Keys, Panel, differ, indicator, is_on, ratio
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.effects._covariates import CovariateTerms
from skforecast_hier.effects._effects import Effects, FittedSet
from skforecast_hier.effects._pooling import Pooled
from skforecast_hier.sales._holidays import Holidays

#: A share s of further evidence moves an estimate by the root of s in standard errors. Up to this
#: share, that is under a quarter of one, and not worth learning the effects again.
MOST_UNLEARNED = 0.05


def fresh_share(old: Panel, new: Panel, holidays: Holidays | None) -> float:
    """Give the largest share of the evidence on any effect that is new or has been restated.

    The evidence is the observed cells, and for a covariate those in which it is on or changes. A
    holiday has so few days that each one counts in full, and so does a new category.
    """
    if holidays is not None and holidays.periods(new)[:, old.n_periods :].any():
        return 1
    is_observed, is_fresh = ~np.isnan(new.sales), _differs(old.sales, new.sales)
    shares = [_share(is_observed, is_fresh)]
    for name, covariate in new.covariates.items():
        if not np.array_equal(covariate.spelling.words, old.covariates[name].spelling.words):  # type: ignore[arg-type]
            return 1
        is_new = is_fresh | _differs(old.covariates[name].values, covariate.values)
        shares.append(_share(is_observed & _is_active(covariate), is_new))
    return max(shares)


def _differs(old: Floats, new: Floats) -> Mask:
    """Flag the cells of a grid that an older, smaller one lacks or has otherwise."""
    differs, known = np.ones(new.shape, dtype=bool), new[: len(old), : old.shape[1]]
    differs[: len(old), : old.shape[1]] = differ(known, old)
    return differs


def _is_active(covariate: Covariate) -> Mask:
    values = covariate.values
    if covariate.rest is None:
        return np.abs(np.diff(values, axis=1, prepend=values[:, :1])) > 0
    return is_on(values, covariate.rest)


def _share(is_evidence: Mask, is_fresh: Mask) -> float:
    return float(ratio(np.count_nonzero(is_evidence & is_fresh), np.count_nonzero(is_evidence), 0))


def carried_over(effects: Effects, panel: Panel, n_known: int) -> Effects:
    """Extend effects to the series after the first `n_known`, which respond as their groups."""
    return effects if panel.n_series == n_known else _extended(effects, panel, panel.keys, n_known)


def of_launches(effects: Effects, launches: Panel, keys: Keys) -> Effects:
    """Give the effects of series without a history, which follow the known ones in `keys`."""
    return _extended(effects, launches, keys, 0)


def _extended(effects: Effects, panel: Panel, keys: Keys, n_kept: int) -> Effects:
    """Keep the first `n_kept` series' effects, and add those of the new series in `keys`."""
    sets = []
    for terms, (coefficients, variances, shared, own), credit in effects.sets:
        terms = terms.extended(panel, n_kept) if isinstance(terms, CovariateTerms) else terms
        new = _like_their_groups(coefficients, keys)
        new[new * [term.sign for term in terms.terms] < 0] = 0
        coefficients = np.vstack([coefficients[:n_kept], terms.bounded(new)])
        doubt = np.broadcast_to(own.max(axis=0), new.shape)  # as unsure as any
        pooled = Pooled(coefficients, variances, shared, np.vstack([own[:n_kept], doubt]))
        sets.append(FittedSet(terms, pooled, credit))
    return replace(effects, sets=sets)


def _like_their_groups(known: Floats, keys: Keys) -> Floats:
    """Give a row for each further series: the sum of its groups' deviations, coarsest first."""
    explained = np.zeros((len(keys), known.shape[1]), dtype=known.dtype)
    for groups in sorted(keys.groupings(), key=np.max):
        members = indicator(groups)[:, : len(known)]
        left = members @ (known - explained[: len(known)])
        explained += ratio(left, members.sum(axis=1)[:, None], 0)[groups]
    return explained[len(known) :]
