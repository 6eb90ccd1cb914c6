"""Step 3: the aggregates as a panel of their own, and how their own forecasts are mixed in."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    EVENT_SHARE,
    Coded,
    Covariate,
    Keys,
    Panel,
    group_sums,
    observed_mean,
    observed_median,
    ratio,
    zero_filled,
)
from skforecast_hier._typing import Floats
from skforecast_hier.features._trailing import usual_lengths
from skforecast_hier.forecasting._holdout import holdout_weights
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.models import History
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._declared import Declared
from skforecast_hier.sales._partition import SalesPartition
from skforecast_hier.sales._rules import checked_rules

#: New series begin to count as an opening if they grow a node by the first factor in one period,
#: and count in full at the second.
_OPENING_GROWTH = 1.1, 1.3


def aggregate_sales(assortment: Assortment, rules: Mapping[str, str]) -> SalesPartition:
    """Build the aggregates' history, net of their series' effects, with the covariates in `rules`.

    Some series are always out of stock, and a forecast of sales should expect that. Only what is
    hidden beyond a node's usual share, as in a closure, is made up for, and all that was declared
    unavailable::

        seen = min((1 - hidden share) / (1 - median undeclared share), 1)
        sales = sold / seen

    Where half or less is seen, the node counts as unobserved. The sales before a large opening are
    scaled up to the size after it.
    """
    sold, begun, hidden, undeclared, *sums = assortment.added_up(
        assortment.partitions.collect(
            _sums, lambda key: (assortment.aggregates_above(key)[1], rules)
        )
    )
    share = ratio(hidden, begun)
    usual = observed_median(np.where(share < 1 - 1e-9, ratio(undeclared, begun), np.nan))[:, None]
    seen = ratio(1 - share, 1 - usual).clip(None, 1)
    sold *= _later_openings(begun)
    covariates = {
        name: Covariate(
            values, rest=0.0 if np.mean(values == 0) > EVENT_SHARE else None, shared=True
        )
        for name, values in aggregate_covariates(sums, rules).items()
    }
    hierarchy, nodes = assortment.hierarchy, slice(assortment.hierarchy.n_aggregates)
    level = Coded(hierarchy.node_level[nodes], np.array(list(hierarchy.levels), dtype=object))
    keys = Keys(hierarchy.labels[nodes], {"node_level": level}, ())
    panel = Panel(
        keys, assortment.calendar, np.where(seen > 0.5, ratio(sold, seen), np.nan), covariates
    )
    # The series have been judged for these already.
    judged = checked_rules(assortment.schema.rules, spike_ratio=None, incomplete_periods=False)
    return SalesPartition.judged(panel, Declared(), judged)


def _later_openings(begun: Floats) -> Floats:
    """Give the factor by which large openings after each period have grown each node.

    `begun` is the size of the series that had begun. A step from new stores is no trend and no
    season, whereas the usual flow of new items mostly replaces old ones.
    """
    growth = ratio(begun[:, 1:], begun[:, :-1], 1)
    steps = np.log(growth.clip(1)) * np.interp(growth, _OPENING_GROWTH, [0, 1])
    return np.exp(np.pad(steps[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1)]))


def _sums(
    partition: FittedPartition, matrix: sparse.csr_array, rules: Mapping[str, str]
) -> list[Floats]:
    """Sum the sales, the size of the series that had begun and of those hidden, and covariates."""
    history = partition.history()
    available = partition.declared.available

    def terms(series: slice) -> Floats:
        own = history.take(series)
        size = observed_mean(np.abs(own.sales), default=0)[:, None].astype(own.sales.dtype)
        begun = np.arange(own.n_periods) >= own.launch[:, None]
        hidden = begun & (np.isnan(own.sales) | own.outage)
        undeclared = hidden if available is None else hidden & ~(available[series] < 1)
        return np.stack([zero_filled(own.sales), size * begun, size * hidden, size * undeclared], 1)

    sums = group_sums(matrix, terms, history.n_periods).swapaxes(0, 1)
    return [*sums, *covariate_sums(history, matrix, rules, slice(None))]


def covariate_sums(
    history: History, matrix: sparse.csr_array, rules: Mapping[str, str], periods: slice
) -> list[Floats]:
    """For each covariate, stack its weighted sum and the sum of its weights. Text has none."""
    last_year = history.sales[:, -usual_lengths(history.calendar).year :]
    by_size = matrix * observed_mean(np.abs(last_year), default=0) if rules else matrix
    sums = []
    for name, rule in rules.items():
        covariate, weights = (
            history.covariates[name],
            by_size if rule == "weighted_mean" else matrix,
        )
        values = covariate.values[:, periods] * (1 if covariate.categories is None else np.nan)
        weights = weights.sum(axis=1)[:, None] if len(values) == 1 else weights
        sums.append(np.array([weights @ zero_filled(values), weights @ ~np.isnan(values)]))
    return sums


def aggregate_covariates(sums: list[Floats], rules: Mapping[str, str]) -> dict[str, Floats]:
    """Finish each covariate's sums by its rule."""
    return {
        name: (total if rule == "sum" else ratio(total, weight)).astype(np.float32)
        for (name, rule), (total, weight) in zip(rules.items(), sums, strict=True)
    }


def mix_own_forecasts(summed: Floats, own: Floats, share: float) -> Floats:
    """Move each aggregate from the sum of its series by `share` towards its `own` forecast.

    `summed` has a column for every node, and `own` for every aggregate, with NaN for none.
    """
    mixed = summed.copy()
    mixed[:, : own.shape[1]] += share * zero_filled(own - summed[:, : own.shape[1]])
    return mixed


def own_forecast_share(
    summed: Floats, own: Floats, actual: Floats, hierarchy: Hierarchy, volume: Floats
) -> float:
    """Find the share for :func:`mix_own_forecasts` on the holdout, starting from a half."""
    errors = np.array([summed, mix_own_forecasts(summed, own, 1)]) - actual
    return float(holdout_weights(errors, np.ones(2), hierarchy, volume * ~hierarchy.is_series)[1])
