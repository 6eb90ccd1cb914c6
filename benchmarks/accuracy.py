"""The default forecaster against each panel's most accurate peer, in one run.

    python benchmarks/accuracy.py [main] [others] [daily] [lags] [--all-peers] [--skip N]

Needs the environment of ``requirements-forecasting.txt``. ``--all-peers`` tries every peer and
takes the best after the fact, which is how those in BEST were chosen. ``--skip`` scores the origins
that many horizons earlier: develop on those.
"""

import argparse
import pickle
import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from common import TITLES, geometric_mean, header, in_own_process, peak_gb, row, seconds
from panels import M5_DAILY, OTHERS, PANELS, Fold, folds

from skforecast_hier import HierarchicalForecaster, LagFeatures

#: Each panel's most accurate peer, where that is not mlforecast_tweedie_long.
BEST = {
    "walmart": "mlforecast_tweedie",
    "tourism": "ets_mint",
    "hospital": "ets_mint",
    "rossmann": "mlforecast_reconciled_long",
    "recruit": "mlforecast_reconciled_long",
}
PEER_TITLES = {
    "mlforecast_tweedie": "mlforecast",
    "mlforecast_tweedie_long": "mlforecast, long lags",
    "mlforecast_reconciled": "mlforecast, reconciled",
    "mlforecast_reconciled_long": "mlforecast, long lags, reconciled",
    "ets_mint": "ETS with MinT",
}


def ours(fold: Fold) -> np.ndarray:
    forecaster = HierarchicalForecaster(levels=fold.panel.levels, horizon=fold.panel.horizon)
    return forecaster.fit(fold.train.drop(columns="y"), fold.train.y).predict(fold.future)


def scored(forecaster, panel_folds: list[Fold]) -> pd.Series:
    """Mean scores, and mean seconds to fit and predict."""
    rows = []
    for fold in panel_folds:
        started = perf_counter()
        forecast = np.asarray(forecaster(fold), dtype=float)
        rows.append({"seconds": perf_counter() - started} | fold.score(forecast))
    return pd.DataFrame(rows).mean()


def compare(panels: dict, options: argparse.Namespace) -> None:
    from peers import PEERS, seasonal_naive

    errors = "Our WRMSSE", "Best peer", "Its WRMSSE", "Ours over its", "Ours over seasonal naive's"
    header("Panel", *errors, "Our WAPE", "Its WAPE", "Our bias", "Our seconds", "Its seconds")
    ratios = []
    for name, panel in panels.items():
        chosen = [BEST.get(name, "mlforecast_tweedie_long")]
        if options.all_peers:
            chosen = [peer for peer in PEERS if peer != "ets_mint" or panel.season <= 12]
        panel_folds = list(folds(panel, skip=options.skip))
        peer, best = min(
            ((p, scored(PEERS[p], panel_folds)) for p in chosen), key=lambda pair: pair[1].wrmsse
        )
        own, naive = scored(ours, panel_folds), scored(seasonal_naive, panel_folds)
        ratios.append(own / best)
        ratio = f"{ratios[-1].wrmsse:.3f}"
        errors = (own.wrmsse, PEER_TITLES[peer], best.wrmsse, ratio, own.wrmsse / naive.wrmsse)
        row(
            TITLES[name],
            *errors,
            own.wape,
            best.wape,
            f"{own.bias:+.1%}",
            own.seconds,
            best.seconds,
        )
    ratios = pd.DataFrame(ratios)
    print(
        f"\nAs geometric means, our WRMSSE is {geometric_mean(ratios.wrmsse):.3f} of the best "
        f"peer's, and we are {1 / geometric_mean(ratios.seconds):.1f} times as fast.\nWe are more "
        f"accurate on {(ratios.wrmsse < 1).sum()} of the {len(ratios)} panels, and at least twice "
        f"as fast on {(ratios.seconds <= 0.5).sum()}."
    )


def daily_run(name: str, path: Path) -> list[float]:
    """Both sides start from the same long frame, in a process of their own."""
    warnings.simplefilter("ignore")
    train, future = pd.read_pickle(path)
    started = perf_counter()
    if name == "skforecast-hier":
        model = HierarchicalForecaster(levels=M5_DAILY.levels, horizon=M5_DAILY.horizon)
        forecast = model.fit(train.drop(columns="y"), train.y).predict(future)
    else:
        from peers import recursive_model

        started, static = perf_counter(), [tag for tag in M5_DAILY.tags if tag != "item_id"]
        model = recursive_model(M5_DAILY, "tweedie", None, long_memory=False)
        model.fit(train.drop(columns="item_id"), static_features=static, dropna=False)
        forecast = model.predict(
            M5_DAILY.horizon, X_df=future.drop(columns=M5_DAILY.tags)
        ).f.to_numpy()
    return [forecast, perf_counter() - started, peak_gb()]


def daily_fold(options: argparse.Namespace) -> tuple[Fold, pd.DataFrame]:
    fold = next(folds(M5_DAILY, 1, options.skip))
    return fold, fold.train.astype(dict.fromkeys(["unique_id", *M5_DAILY.tags], "category"))


def daily(options: argparse.Namespace) -> None:
    fold, train = daily_fold(options)
    header("Forecaster", "WRMSSE", "WAPE", "Seconds", "Peak memory, GB")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "frames")).write_bytes(
            pickle.dumps((train, fold.future.astype(train.dtypes.drop("y"))))
        )
        for name in ("skforecast-hier", "mlforecast"):
            forecast, *costs = in_own_process(daily_run, name, path)
            row(name, *list(fold.score(forecast).values())[:2], *costs)


def lag_features(options: argparse.Namespace) -> None:
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    frame = daily_fold(options)[1][["unique_id", "ds", "y"]]
    lags, windows = [1, 2, 3, 7, 14, 28], [7, 28, 91, 364]
    peer = MLForecast(
        [], "D", lags, {1: [RollingMean(w, min_samples=1) for w in windows]}, num_threads=2
    )
    own = LagFeatures(1, lags=lags, windows=windows, extras=[])
    times = (
        seconds(lambda: own.fit_transform(frame.drop(columns="y"), frame.y)),
        seconds(lambda: peer.preprocess(frame, dropna=False)),
    )
    header("Rows", "Our seconds", "mlforecast's seconds", "Speed-up")
    row(f"{len(frame):,}", *times, times[1] / times[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["main", "others", "daily", "lags"])
    parser.add_argument("--all-peers", action="store_true")
    parser.add_argument("--skip", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        if part in ("main", "others"):
            compare(PANELS if part == "main" else OTHERS, options)
        else:
            {"daily": daily, "lags": lag_features}[part](options)
