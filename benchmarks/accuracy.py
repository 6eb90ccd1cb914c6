"""The default forecaster against each panel's most accurate peer, in one run.

    python benchmarks/accuracy.py [main] [others] [daily] [--all-peers] [--skip N]

Needs the environment of ``requirements-forecasting.txt``. ``--all-peers`` tries every peer and
takes the best after the fact, which is how those in BEST were chosen. ``--skip`` scores the origins
that many horizons earlier: develop on those.
"""

import argparse
import multiprocessing
import pickle
import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from common import geometric_mean, header, peak_gb, row, seconds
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

    header(
        "Panel",
        "WRMSSE",
        "Peer",
        "Its WRMSSE",
        "Ratio",
        "Over seasonal naive",
        "WAPE",
        "Its WAPE",
        "Bias",
        "Seconds",
        "Its seconds",
    )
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
        errors = (own.wrmsse, peer, best.wrmsse, ratio, own.wrmsse / naive.wrmsse)
        row(name, *errors, own.wape, best.wape, f"{own.bias:+.1%}", own.seconds, best.seconds)
    ratios = pd.DataFrame(ratios)
    print(
        f"\nGeometric means: WRMSSE ratio {geometric_mean(ratios.wrmsse):.3f}, speed-up "
        f"{1 / geometric_mean(ratios.seconds):.2f}"
    )


def daily_run(name: str, path: Path) -> list[float]:
    """Both sides start from the same long frame, in a process of their own."""
    warnings.simplefilter("ignore")
    train, future = pd.read_pickle(path)
    started = perf_counter()
    if name == "ours":
        model = HierarchicalForecaster(levels=M5_DAILY.levels, horizon=M5_DAILY.horizon)
        forecast = model.fit(train.drop(columns="y"), train.y).predict(future)
    else:
        from peers import recursive_model

        started, static = perf_counter(), [tag for tag in M5_DAILY.tags if tag != "item_id"]
        model = recursive_model(M5_DAILY, "tweedie", None, long_memory=name.endswith("long"))
        model.fit(train.drop(columns="item_id"), static_features=static, dropna=False)
        forecast = model.predict(
            M5_DAILY.horizon, X_df=future.drop(columns=M5_DAILY.tags)
        ).f.to_numpy()
    return [forecast, perf_counter() - started, peak_gb()]


def daily(options: argparse.Namespace) -> None:
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    fold = next(folds(M5_DAILY, 1, options.skip))
    train = fold.train.astype(dict.fromkeys(["unique_id", *M5_DAILY.tags], "category"))
    header("Daily M5", "WRMSSE", "WAPE", "Seconds", "Peak memory, GB")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "frames")).write_bytes(
            pickle.dumps((train, fold.future.astype(train.dtypes.drop("y"))))
        )
        for name in ("ours", "mlforecast_tweedie"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                forecast, *costs = pool.apply(daily_run, (name, path))
            row(name, *list(fold.score(forecast).values())[:2], *costs)

    lags, windows, frame = [1, 2, 3, 7, 14, 28], [7, 28, 91, 364], train[["unique_id", "ds", "y"]]
    peer = MLForecast(
        [], "D", lags, {1: [RollingMean(w, min_samples=1) for w in windows]}, num_threads=2
    )
    own = LagFeatures(1, lags=lags, windows=windows, extras=[])
    times = (
        seconds(lambda: own.fit_transform(frame.drop(columns="y"), frame.y)),
        seconds(lambda: peer.preprocess(frame, dropna=False)),
    )
    header("Rows", "`LagFeatures`, s", "mlforecast's `preprocess`, s", "Speed-up")
    row(f"{len(frame):,}", *times, times[1] / times[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["main", "others", "daily"])
    parser.add_argument("--all-peers", action="store_true")
    parser.add_argument("--skip", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        if part in ("main", "others"):
            compare(PANELS if part == "main" else OTHERS, options)
        else:
            daily(options)
