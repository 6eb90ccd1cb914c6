"""Long tables from grids of true means, so that every effect is known."""

import numpy as np
import pandas as pd

import skforecast_hier as sh
from tests.forecasting.panels import cut

WEEKS = pd.date_range("2021-01-04", periods=124, freq="W-MON")


def table(mean, dates=WEEKS, n_series=12, seed=0, **covariates):
    """Poisson sales, and their `mean`. Series i is in store i % 3, and is item i // 3."""
    shape = n_series, len(dates)
    series, mean = np.arange(n_series).repeat(len(dates)), np.broadcast_to(mean, shape).ravel()
    return pd.DataFrame({
        "unique_id": [f"s{i:03}" for i in series],
        "ds": np.tile(dates, n_series),
        "store": np.array(["A", "B", "C"])[series % 3],
        "item": series // 3,
        "y": np.random.default_rng(seed).poisson(mean).astype(float),
        "mean": mean,
        **{name: np.broadcast_to(values, shape).ravel() for name, values in covariates.items()},
    })  # fmt: skip


def flags(share=0.15, shape=(12, 124), seed=1):
    return (np.random.default_rng(seed).random(shape) < share) * 1.0


def columns(frame):
    return frame.drop(columns=["y", "mean"])


def known_effects(frame, **options):
    return sh.KnownEffects(levels=[["store"], ["item"]], **options).fit(columns(frame), frame.y)


def responses(model):
    return model.effects_.pivot(index="unique_id", columns="covariate", values="effect")


def forecaster(frame, horizon=4, **options):
    """Fit on all but the last `horizon` periods, and give those too."""
    past, future = cut(frame, horizon)
    model = sh.HierarchicalForecaster(levels=[[], ["store"], ["item"]], horizon=horizon, **options)
    return model.fit(columns(past), past.y), future


def totals(frame, horizon=4, **options):
    """Give the total's forecast and its true mean, by date."""
    model, future = forecaster(frame, horizon, **options)
    sums = future.assign(forecast=model.predict(columns(future))).groupby("ds")
    return sums.forecast.sum(), sums["mean"].sum()
