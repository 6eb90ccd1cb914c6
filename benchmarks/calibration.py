"""How often the default forecaster's intervals hold, for single periods and for sums over time.

    python benchmarks/calibration.py [PANEL ...]

Each level counts the same, and its nodes by their volume in the horizon before the origin. A count
that ties with some quantiles is spread evenly over their probabilities, which is the expected value
of the randomised probability integral transform (Czado, Gneiting and Held, 2009).
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import TITLES, header, row
from panels import PANELS, Fold, folds

from skforecast_hier import HierarchicalForecaster

#: The middles of 100 equal slices of probability.
PROBABILITIES = (np.arange(100) + 0.5) / 100
N_PATHS = 200


def share_below(draws: np.ndarray, actual: np.ndarray, probability: float) -> np.ndarray:
    """The chance that the actual's rank among the last axis's draws is under a probability."""
    low, high = (test(draws, actual[..., None]).mean(axis=-1) for test in (np.less, np.less_equal))
    # A rank is only known to lie between two draws.
    half = 0.5 / draws.shape[-1]
    low, high = (low - half).clip(0), (high + half).clip(None, 1)
    return ((probability - low) / (high - low)).clip(0, 1)


def coverage(fold: Fold) -> dict[tuple[str, str], float]:
    horizon = fold.panel.horizon
    forecaster = HierarchicalForecaster(levels=fold.panel.levels, horizon=horizon)
    result = forecaster.fit(fold.train.drop(columns="y"), fold.train.y).forecast_result(fold.future)
    hierarchy = result.hierarchy
    order = fold.tags.index.get_indexer(hierarchy.labels[hierarchy.is_series])
    actual = fold.actual[order].T
    is_seen = hierarchy.sum_up(np.isnan(actual) * 1.0) < hierarchy.sum_up(np.ones(actual.shape))
    actual = hierarchy.sum_up(np.where(np.isnan(actual), result.series_forecast, actual))
    volume = np.nansum(fold.history[order, -horizon:], axis=1).clip(0)
    weight = hierarchy.level_shares(hierarchy.sum_up(volume[None])[0])

    columns = result.columns(PROBABILITIES)
    quantiles = np.stack([v for name, v in columns.items() if name.startswith("q")], axis=-1)
    paths = result.sample_paths(N_PATHS).filter(like="path_").to_numpy()
    sums = paths.reshape(-1, horizon, N_PATHS).sum(axis=1)
    periods = {p: share_below(quantiles, actual, p) for p in (0.1, 0.9, 0.95, 0.99)}
    low, high = (share_below(sums, actual.sum(axis=0), p) for p in (0.1, 0.9))
    measures = {
        "80% interval": (periods[0.9] - periods[0.1], is_seen),
        "80% interval of sums": (high - low, is_seen.all(axis=0)),
        "95% quantile": (periods[0.95], is_seen),
        "99% quantile": (periods[0.99], is_seen),
    }
    kinds = {"series": hierarchy.is_series, "aggregates": ~hierarchy.is_series}
    return {
        (name, kind): np.average(held, weights=weight * nodes * seen)
        for name, (held, seen) in measures.items()
        for kind, nodes in kinds.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for number, name in enumerate(sys.argv[1:] or PANELS):
        means = pd.DataFrame([coverage(fold) for fold in folds(PANELS[name])]).mean()
        if not number:
            header("Panel", *(f"{measure}, {kind}" for measure, kind in means.index))
        row(TITLES[name], *(f"{share:.3f}" for share in means))
