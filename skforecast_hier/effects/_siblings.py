"""Finding out which series take sales from each other."""

from itertools import combinations

import numpy as np

from skforecast_hier._panel import Panel, blocks, group, indicator, listing, observed_mean, ratio
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.effects._contrast import Contrast
from skforecast_hier.effects._covariates import CovariateTerms, Siblings

#: The best grouping counts if its series lose to each other by this many standard errors.
_LEAST_EVIDENCE = 3
#: They must also lose this share when all the others are promoted, as a large panel shows anything.
_LEAST_LOSS = 0.03
#: Groupings are compared on the latest strata that hold this many cells.
_COMPARED_CELLS = 500_000


def declared_siblings(panel: Panel, tags: list[str]) -> Siblings:
    """Group the series that have the same `tags`."""
    if absent := [tag for tag in tags if tag not in panel.keys.columns]:
        raise ValueError(f"siblings names {listing(absent)}, which is not one of the tags.")
    groups, _ = group([panel.keys.columns[tag].codes for tag in tags], panel.n_series)
    return Siblings.of(groups, _volume(panel))


def find_siblings(
    panel: Panel, terms: CovariateTerms, contrast: Contrast, log_factor: Floats
) -> Siblings | None:
    """Choose the grouping in which sales fall most clearly while the others are promoted.

    The candidates are the whole panel, each tag and each pair of tags. Each gets a score test on
    what the series' own effects, in `log_factor`, leave unexplained.
    """
    strata = contrast.strata.latest(_COMPARED_CELLS // panel.n_series)
    pulls = np.concatenate(
        [strata.gather(terms.pulls(panel, s, panel.n_periods)) for s in blocks(*panel.sales.shape)]
    )
    comparison, volume = contrast.compare(strata, slice(None), log_factor), _volume(panel)

    def evidence(siblings: Siblings) -> float:
        own = (pulls * siblings.share[:, None, None, None]).reshape(len(pulls), -1)
        others = (indicator(siblings.groups) @ own)[siblings.groups] - own
        found = comparison.evidence(others.reshape(pulls.shape), contrast.dispersion)
        loss, information = -found.score.sum(axis=0), found.diagonal.sum(axis=0)
        return float(
            (ratio(loss, np.sqrt(information), 0) * (loss > _LEAST_LOSS * information)).max()
        )

    candidates = [Siblings.of(groups, volume) for groups in _groupings(panel)]
    scores = [evidence(siblings) for siblings in candidates]
    return candidates[np.argmax(scores)] if max(scores, default=0) > _LEAST_EVIDENCE else None


def _groupings(panel: Panel) -> list[Ints]:
    """Give the distinct groupings that put any two series together."""
    single = panel.keys.groupings()
    pairs = [group(pair, panel.n_series)[0] for pair in combinations(single[1:], 2)]
    distinct = {
        group([groups], panel.n_series)[1][groups].tobytes(): groups for groups in single + pairs
    }
    return [groups for groups in distinct.values() if groups.max() < panel.n_series - 1]


def _volume(panel: Panel) -> Floats:
    return observed_mean(panel.sales[:, -(panel.calendar.year or 52) :], default=0)
