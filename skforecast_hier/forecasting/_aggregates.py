"""The aggregates as a panel of their own, from sums that each partition adds its share to."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import Coded
from skforecast_hier._panel._covariates import Covariate
from skforecast_hier._panel._grids import observed_mean, observed_median, ratio, zero_filled
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._panel import Panel
from skforecast_hier._typing import Floats
from skforecast_hier.features._trailing import spans
from skforecast_hier.forecasting._schema import Schema
from skforecast_hier.hierarchy import Hierarchy


def _sizes(panel: Panel) -> Floats:
    return observed_mean(np.abs(panel.sales[:, -spans(panel.calendar).year :]), default=0)


def sales_sums(panel: Panel, matrix: sparse.csr_array) -> dict[str, Floats]:
    """Sum the sales, the size of the series that had begun, and that of those not observed."""
    begun = np.arange(panel.n_periods) >= panel.launch[:, None]
    hidden = begun & (np.isnan(panel.sales) | panel.outage)
    sized = matrix * observed_mean(np.abs(panel.sales), default=0)
    return {
        "sold": matrix @ zero_filled(panel.sales),
        "begun": sized @ begun,
        "hidden": sized @ hidden,
    }


def covariate_sums(
    panel: Panel, matrix: sparse.csr_array, schema: Schema, periods: slice
) -> dict[str, Floats]:
    """Sum each numeric covariate and its weights, stacked."""
    sums = {}
    by_volume = matrix * _sizes(panel) if schema.covariates else matrix
    for name, covariate in panel.covariates.items():
        if name in schema.covariates and covariate.categories is None:
            weights = (
                by_volume
                if schema.aggregation.get(name, "weighted_mean") == "weighted_mean"
                else matrix
            )
            values = covariate.values[:, periods]
            weights = weights.sum(axis=1)[:, None] if len(values) == 1 else weights
            sums[f"covariate {name}"] = np.array(
                [weights @ zero_filled(values), weights @ ~np.isnan(values)]
            )
    return sums


def aggregate_covariates(sums: Mapping[str, Floats], schema: Schema) -> dict[str, Floats]:
    """Finish each covariate's sums by its rule."""
    values = {}
    for name in schema.covariates:
        if f"covariate {name}" in sums:
            total, weight = sums[f"covariate {name}"]
            values[name] = (
                total if schema.aggregation.get(name) == "sum" else ratio(total, weight)
            ).astype(np.float32)
    return values


def aggregate_panel(
    sums: Mapping[str, Floats], hierarchy: Hierarchy, calendar: Calendar, schema: Schema
) -> Panel:
    """Build the aggregates' history.

    Some series are always out of stock, and a forecast of sales should expect that. Only what is
    hidden beyond a node's usual share, as in a closure, is made up for; past half, the node
    counts as unobserved.
    """
    share = ratio(sums["hidden"], sums["begun"])
    usual = observed_median(np.where(share < 1 - 1e-9, share, np.nan))[:, None]
    seen = ratio(1 - share, 1 - usual).clip(None, 1)
    sales = np.where(seen > 0.5, ratio(sums["sold"], seen), np.nan)
    covariates = {
        name: Covariate(values, rest=0.0 if np.mean(values == 0) > 0.05 else None, shared=True)
        for name, values in aggregate_covariates(sums, schema).items()
    }
    nodes = slice(hierarchy.n_aggregates)
    level = Coded(hierarchy.node_level[nodes], np.array(list(hierarchy.levels), dtype=object))
    return Panel(
        Keys(hierarchy.labels[nodes], {"node_level": level}, ()), calendar, sales, covariates
    )
