"""Small panels whose true mean is known."""

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

from skforecast_hier import HierarchicalForecaster

LEVELS = [[], ["store"], ["dept"]]


def panel(n_series=8, n_periods=80, rate=20.0, freq="W", start="2021-01-03", season=0.0):
    """Poisson sales. The series s0, s2 and so on are in store N, and the others in S."""
    series, period = np.divmod(np.arange(n_series * n_periods), n_periods)
    dates = period if freq is None else pd.date_range(start, periods=n_periods, freq=freq)[period]
    mean = rate * (1 + season * np.sin(2 * np.pi * period / 52))
    return pd.DataFrame({
        "unique_id": [f"s{i}" for i in series],
        "ds": dates,
        "store": np.array(["N", "S"])[series % 2],
        "dept": np.array(["x", "y", "z"])[series % 3],
        "y": np.random.default_rng(0).poisson(mean).astype(float),
    })  # fmt: skip


def cut(frame, horizon):
    past = frame.ds < np.sort(frame.ds.unique())[-horizon]
    return frame[past].copy(), frame[~past].copy()


def fitted(frame, horizon=4, **options):
    model = HierarchicalForecaster(**{"levels": LEVELS, "horizon": horizon} | options)
    return model.fit(frame.drop(columns="y"), frame.y)


class Spy(DummyRegressor):
    """Keeps what it was fitted on."""

    def fit(self, X, y, sample_weight=None):
        self.seen_ = X, y, sample_weight
        return super().fit(X, y, sample_weight)
