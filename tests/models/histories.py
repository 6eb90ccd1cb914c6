"""Histories made straight from arrays."""

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier import History
from skforecast_hier._panel import Calendar, Coded, Keys

CALENDARS = {"D": ("day", 1, 18_995), "W": ("day", 7, 18_995), "MS": ("month", 1, 600)}


def history_of(sales, freq="W", season=None, outage=None, horizon=4, groups=None):
    n_series, n_periods = sales.shape
    tags = {} if groups is None else {"group": Coded(groups, np.unique(groups))}
    return History(
        keys=Keys(np.array([f"s{i}" for i in range(n_series)], dtype=object), tags, ()),
        calendar=Calendar(*CALENDARS[freq], nw.Datetime("us"), "pandas"),
        sales=sales,
        raw_sales=sales,
        covariates={},
        outage=np.zeros(sales.shape, bool) if outage is None else outage,
        effect=np.ones((n_series, n_periods + horizon)),
        season=np.ones((n_series, n_periods + horizon)) if season is None else season,
        horizon=horizon,
        signed=False,
        seed=0,
    )


def random_history(rng, n_series=3, n_periods=40):
    """Trending counts with a season, late launches, gaps and an outage that has ended."""
    season = rng.lognormal(0, 0.4, (n_series, n_periods + 4))
    trend = np.linspace(1, rng.uniform(0.5, 2, n_series), n_periods).T
    sales = 1.0 + rng.poisson(10 * trend * season[:, :n_periods])
    sales[rng.random(sales.shape) < 0.1] = np.nan
    sales[1, : rng.integers(1, 10)] = np.nan
    outage = np.zeros(sales.shape, bool)
    outage[0, 20:26], sales[0, 20:26], sales[0, [19, 26]] = True, 0, 9
    return history_of(sales, season=season, outage=outage)
