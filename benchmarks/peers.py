"""What a user would run instead, under the protocol of panels.py."""

import numpy as np
import pandas as pd
from hierarchicalforecast.methods import MinTrace, MinTraceSparse
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean
from mlforecast.target_transforms import LocalStandardScaler
from panels import Fold, Panel
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, Naive


def long(dates: pd.DatetimeIndex, n_series: int, **columns: np.ndarray) -> pd.DataFrame:
    keys = {"unique_id": np.repeat(np.arange(n_series), len(dates)), "ds": np.tile(dates, n_series)}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def features(season: int, long_memory: bool) -> dict:
    lags = {1, 2, 3, 4, season - 1, season, season + 1}
    means = {1: [RollingMean(window, min_samples=1) for window in (4, 13, season)]}
    dates = ["month", *{52: ["week"], 7: ["dayofweek"]}.get(season, [])]
    if long_memory:
        lags |= {14, 21, 28, 364} if season == 7 else {2 * season}
        means[1] += [
            RollingMean(window, min_samples=1)
            for window in ((28, 91) if season == 7 else (2 * season,))
        ]
        means[season] = [SeasonalRollingMean(season, window, min_samples=1) for window in (4, 8)]
        dates += ["day", "dayofyear"] * (season != 12)
    return {"lags": sorted(lags), "lag_transforms": means, "date_features": dates}


def training_frame(fold: Fold, history, covariates, static) -> pd.DataFrame:
    n, start = history.shape
    past = {name: values[:, :start] for name, values in covariates.items()}
    train = long(fold.dates[:start], n, y=history, **past).dropna(subset="y")
    return train.assign(
        **{name: pd.Categorical(v[train.unique_id.to_numpy()]) for name, v in static.items()}
    )


def recursive_model(panel: Panel, objective, transforms, long_memory) -> MLForecast:
    trees = LGBMRegressor(
        objective=objective,
        n_estimators=300,
        learning_rate=0.05,
        num_leaves=63,
        colsample_bytree=0.8,
        verbosity=-1,
        random_state=0,
    )
    return MLForecast(
        {"f": trees},
        freq=panel.freq,
        **features(panel.season, long_memory),
        target_transforms=transforms,
        num_threads=2,
    )


def recursive_lightgbm(
    fold: Fold, history, covariates, static, objective, transforms, long_memory
) -> np.ndarray:
    n, start = history.shape
    model = recursive_model(fold.panel, objective, transforms, long_memory)
    model.fit(
        training_frame(fold, history, covariates, static),
        static_features=list(static),
        dropna=False,
    )
    future = long(
        fold.dates[start:], n, **{name: values[:, start:] for name, values in covariates.items()}
    )
    forecast = model.predict(fold.panel.horizon, X_df=future if covariates else None)
    return np.nan_to_num(forecast.f.to_numpy().reshape(n, -1))


def seasonal_naive(fold: Fold) -> np.ndarray:
    repeated = fold.history[
        :, np.arange(fold.panel.horizon) % fold.panel.season - fold.panel.season
    ]
    return np.where(np.isnan(repeated), fold.history[:, -1:], repeated).clip(0)


def mlforecast_tweedie(fold: Fold, long_memory: bool = False) -> np.ndarray:
    static = {name: tag.to_numpy() for name, tag in fold.tags.items() if tag.nunique() < 200}
    return recursive_lightgbm(
        fold, fold.history.clip(0), fold.covariates, static, "tweedie", None, long_memory
    )


def mlforecast_reconciled(fold: Fold, long_memory: bool = False) -> np.ndarray:
    history = fold.aggregate(fold.history)
    history += 1e-6 * np.random.default_rng(0).random(
        history.shape
    )  # the scaler divides by the spread
    means = {
        name: fold.aggregate(v) / fold.aggregate(v * 0 + 1) for name, v in fold.covariates.items()
    }
    base = recursive_lightgbm(
        fold, history, means, {"level": fold.level}, "l2", [LocalStandardScaler()], long_memory
    )
    reconciled = MinTraceSparse("wls_struct").fit_predict(S=fold.summing, y_hat=base)["mean"]
    return reconciled[-len(fold.tags) :].clip(0)


def mlforecast_tweedie_long(fold: Fold) -> np.ndarray:
    return mlforecast_tweedie(fold, long_memory=True)


def mlforecast_reconciled_long(fold: Fold) -> np.ndarray:
    return mlforecast_reconciled(fold, long_memory=True)


def ets_mint(fold: Fold) -> np.ndarray:
    history = fold.aggregate(fold.history)[:, -400:]
    dates = fold.dates[: -fold.panel.horizon][-400:]
    model = StatsForecast(
        [AutoETS(season_length=fold.panel.season)],
        fold.panel.freq,
        n_jobs=2,
        fallback_model=Naive(),
    )
    train = long(dates, len(history), y=history).dropna()
    base = (
        model.forecast(df=train, h=fold.panel.horizon, fitted=True)
        .AutoETS.to_numpy()
        .reshape(len(history), -1)
    )
    fitted = (
        model.forecast_fitted_values()
        .pivot(index="unique_id", columns="ds", values="AutoETS")
        .to_numpy()
    )
    reconciled = MinTrace("mint_shrink").fit_predict(
        S=fold.summing.toarray(), y_hat=base, y_insample=history, y_hat_insample=fitted
    )["mean"]
    return reconciled[-len(fold.tags) :].clip(0)


PEERS = {
    peer.__name__: peer
    for peer in (
        mlforecast_tweedie,
        mlforecast_tweedie_long,
        mlforecast_reconciled,
        mlforecast_reconciled_long,
        ets_mint,
    )
}
