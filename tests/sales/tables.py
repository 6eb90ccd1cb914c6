"""Tables whose truth is known: by default 12 series of 100 a week in three stores."""

import numpy as np
import pandas as pd

import skforecast_hier as sh

LEVELS = [[], ["store"]]
STARTS = {"W-MON": "2021-01-04", "D": "2022-01-03", "MS": "2015-01-01"}


def counts(mean=100, n_series=12, n_periods=120, seed=0):
    return np.random.default_rng(seed).poisson(np.broadcast_to(mean, (n_series, n_periods))) * 1.0


def table(sales, dates="W-MON", **columns):
    n_periods = sales.shape[1]
    if isinstance(dates, str):
        dates = pd.date_range(STARTS[dates], periods=n_periods, freq=dates)
    series, period = np.divmod(np.arange(sales.size), n_periods)
    keys = {"unique_id": [f"s{i:02}" for i in series], "store": [f"S{i % 3}" for i in series]}
    values = {name: np.broadcast_to(grid, sales.shape).ravel() for name, grid in columns.items()}
    return pd.DataFrame(keys | {"ds": dates[period], "y": sales.ravel()} | values)


def fit(frame, horizon=4, **options):
    """Fit without warnings, which have tests of their own."""
    options = {"levels": LEVELS, "rules": sh.SalesRules(warn=False)} | options
    return sh.HierarchicalForecaster(horizon=horizon, **options).fit(
        frame.drop(columns="y"), frame.y
    )


def check(frame, **options):
    return sh.check_sales(frame.drop(columns="y"), frame.y, **{"levels": LEVELS} | options)


def found(frame, kind, **options):
    return check(frame, **options).query("kind == @kind").unique_id.tolist()


def node(plan, label="total", column="forecast"):
    return plan.loc[plan.unique_id == label, column].to_numpy()
