"""Forecasts for series without any sales, from their tags and from earlier launches.

The live series' forecasts are fitted as a product of one effect per tag, by iterative proportional
fitting (Deming and Stephan, 1940). That gives what an established series with a new one's tags
would sell, season included, without promotions and holidays. Its own planned ones multiply that,
by the factors that its groups have. It is then scaled, tag by tag, by how earlier launches in the
same group opened::

    (their opening sales + prior) / (what their tags suggest + prior)
"""

from dataclasses import replace

import numpy as np

from skforecast_hier._panel import Panel, first, ratio, take_series, zero_filled
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.effects._updating import of_launches
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.models import History
from skforecast_hier.sales._future import Future
from skforecast_hier.sales._partition import Launches

#: Proportional fitting is exact after one round on a full grid of tags, and close after three.
_ROUNDS = 3
#: The prior is worth this many typical launches, so that one flop does not mark a whole group.
_PRIOR_LAUNCHES = 3


def launch_signals(history: History) -> Ints:
    """Give the step at which an unsold series' covariate is first set, or else the horizon."""
    step, unsold = np.full(history.n_series, history.horizon), history.launch == history.n_periods
    for covariate in history.covariates.values():
        if not covariate.shared and covariate.categories is None:
            values = np.broadcast_to(covariate.values, (len(step), covariate.values.shape[1]))
            since = first(zero_filled(values[unsold]) != 0) - history.n_periods
            step[unsold] = np.minimum(
                step[unsold], np.where(since >= -1, since.clip(0), history.horizon)
            )
    return step


def launch_effects(partition: FittedPartition, history: History, launches: Launches) -> Floats:
    """Give new series' factors by step and series, given the known ones' `history` ahead."""
    keys, n_periods = launches.keys, history.n_periods
    unknown = np.full((len(keys), n_periods), np.nan, dtype=np.float32)
    blank = {
        name: replace(
            own, values=unknown if own.rest is None else np.full_like(unknown, own.rest), draws=None
        )
        for name, own in partition.panel.covariates.items()
        if not own.shared
    }
    panel = Panel(keys, history.calendar, unknown, blank, explained=history.explained)
    panel = partition.ahead(panel, launches.rows, history.horizon)
    # What depends on the date alone is as it is for the first known series.
    shared = {name: own.take(slice(1)) for name, own in history.covariates.items()}
    panel = replace(panel, covariates=shared | panel.covariates)
    effects = of_launches(partition.effects, panel, history.keys.merged(keys)[0])
    return effects.factors(panel, n_periods + history.horizon)[:, n_periods:].T


def launch_forecasts(
    fitted: FittedHierarchy, future: Future, forecast: Floats, signals: Ints
) -> Floats:
    """Forecast the unsold and the new series from the step at which each is due, and others as 0.

    `forecast` is net of the effects, as the result is. It and `signals` have a column for each
    known series, and the future may have further ones.
    """
    n_known, summary, n_periods = len(signals), fitted.series, fitted.assortment.n_periods
    rows = replace(future.rows, n_periods=len(forecast))
    start = np.append(signals, first(rows.present[n_known:]) if len(rows.keys) > n_known else [])
    start[future.successions.successor] = len(forecast)  # they inherit their forecast
    due = np.arange(len(forecast))[:, None] >= start
    if not due.any():
        return np.zeros(due.shape)
    due = due * np.nan_to_num(rows.grid(future.available).T, nan=1)
    known = np.append(np.arange(n_known), np.full(len(start) - n_known, -1))
    live = take_series(summary.launch < n_periods, known, False)
    # A series that sold in the table's first periods was probably there before them.
    launched = live & take_series(summary.launch > fitted.settings.horizon, known, False)
    opening = take_series(summary.opening, known, 0)
    groupings = sorted(rows.keys.groupings(), key=np.max)

    expected, scale = (
        fit_by_tags(take_series(summary.recent, known, 0), live, groupings),
        np.ones(len(known)),
    )
    prior = _PRIOR_LAUNCHES * (expected[launched].mean() if launched.any() else 0)
    for groups in groupings:
        sold, suggested = (
            np.bincount(groups, v * launched) for v in (zero_filled(opening), expected * scale)
        )
        scale *= ratio(sold.clip(0) + prior, suggested + prior, 1)[groups]
    return (
        due
        * scale
        * [fit_by_tags(step, live, groupings) for step in take_series(forecast, known, 0)]
    )


def fit_by_tags(values: Floats, live: Mask, groupings: list[Ints]) -> Floats:
    """Give every series the product of its groups' effects that matches the live series' sums."""
    fitted = np.ones(len(values))
    for groups in groupings * _ROUNDS:
        sold, expected = (np.bincount(groups, v * live) for v in (values.clip(0), fitted))
        fitted *= ratio(sold, expected, 1)[groups]
    return fitted
