"""What the known effects gain on real sales, and what they cost.

python benchmarks/effects.py [promotions | holidays | time]
"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from common import TITLES, header, row, run_parts, seconds
from holidays import country_holidays
from panels import PANELS, folds

import skforecast_hier as sh

PROMOTED = {"frat": "feature", "pasta": "promo", "rossmann": "promo"}
#: Each panel's country, which day dates its weeks, and the number of origins to choose from.
CALENDARS = {
    "vegetables": ("CN", "start", 40),
    "recruit": ("JP", "start", 7),
    "walmart": ("US", "end", 8),
}


def fitted(fold, **options):
    forecaster = sh.HierarchicalForecaster(
        levels=fold.panel.levels,
        horizon=fold.panel.horizon,
        rules=sh.SalesRules(warn=False),
        **options,
    )
    return forecaster.fit(fold.train.drop(columns="y"), fold.train.y)


def promotions() -> None:
    """Score the last four origins with and without the effects, and raise all prices by a fifth."""
    header(
        "Panel",
        "Effects",
        "WRMSSE",
        "WAPE",
        "Bias where promoted",
        "Bias elsewhere",
        "Forecasts that rise with the price",
    )
    for name, flag in PROMOTED.items():
        origins = list(folds(PANELS[name]))
        for effects in (None, "auto"):
            scores, cells, rises = [], [], []
            for fold in origins:
                forecaster = fitted(fold, effects=effects)
                forecast = forecaster.predict(fold.future)
                scores.append(fold.score(forecast))
                cells.append(
                    fold.future.assign(forecast=forecast, y=fold.actual.ravel()).dropna(subset="y")
                )
                if "price" in fold.future:
                    dearer = forecaster.predict(fold.future.assign(price=1.2 * fold.future.price))
                    rises.append(np.mean(dearer > forecast + 1e-9))
            mean, sums = (
                pd.DataFrame(scores).mean(),
                pd.concat(cells).groupby(flag)[["forecast", "y"]].sum(),
            )
            biases = [f"{bias:+.1%}" for bias in (sums.forecast / sums.y - 1)[::-1]]
            row(
                TITLES[name],
                "On" if effects else "Off",
                mean.wrmsse,
                mean.wape,
                *biases,
                f"{np.mean(rises):.1%}" if rises else "",
            )


def holidays() -> None:
    """Score the periods within three days of a holiday, from every origin that has some ahead."""
    header(
        "Panel",
        "Calendar",
        "Origins",
        "WAPE of the series",
        "WAPE of the total",
        "WRMSSE of the whole horizon",
    )
    for name, (country, label, n_origins) in CALENDARS.items():
        origins = [
            (fold, near_holidays(fold, country, label)) for fold in folds(PANELS[name], n_origins)
        ]
        for calendar in (None, country):
            sums = []
            for fold, near in (origin for origin in origins if origin[1].any()):
                forecast = fitted(fold, holidays=calendar, label=label).predict(fold.future)
                error = np.nan_to_num(forecast.reshape(fold.actual.shape) - fold.actual)[:, near]
                sold, wrmsse = np.nansum(fold.actual[:, near]), fold.score(forecast)["wrmsse"]
                sums.append([np.abs(error).sum(), np.abs(error.sum(axis=0)).sum(), sold, wrmsse])
            series, total, sold, wrmsse = np.mean(sums, axis=0)
            row(TITLES[name], calendar or "None", len(sums), series / sold, total / sold, wrmsse)


def near_holidays(fold, country, label):
    dates = fold.dates[-fold.panel.horizon :]
    days = np.array(
        list(country_holidays(country, years=range(dates[0].year, dates[-1].year + 2))), "M8[D]"
    )
    since, length = (
        (dates.to_numpy("M8[D]")[:, None] - days).astype(int),
        (dates[1] - dates[0]).days,
    )
    since += (length - 1) * (label == "start")  # from the holiday to the period's last day
    return ((since >= -3) & (since < length + 3)).any(axis=1)


def time() -> None:
    """Fit frat with and without the effects, and then the effects alone on five covariates."""
    header("Work", "Seconds")
    (fold,) = folds(PANELS["frat"], 1)
    for name, effects in {"without": None, "with": "auto"}.items():
        row(
            f"A fit on Breakfast at the Frat, {name} the effects",
            seconds(partial(fitted, fold, effects=effects), 3, 30),
        )
    for n_items in (1000, 10_000):
        X = sh.make_retail_panel(n_items, 50, 156, backend="polars")
        X = X.with_columns(
            display=pl.col("promo") * (np.random.default_rng(0).random(len(X), np.float32) < 0.5),
            heat=15 + 10 * (pl.col("ds").dt.ordinal_day() / 58).sin().cast(pl.Float32),
        )
        y, levels = X.drop_in_place("y"), [["region"], ["store"], ["dept"], ["item"]]
        reading = seconds(partial(sh.check_sales, X, y, levels=levels), 1)
        whole = seconds(partial(sh.KnownEffects(levels=levels).fit, X, y), 1)
        row(
            f"The effects alone on {50 * n_items:,} series, after {reading:.0f} s of reading",
            whole - reading,
        )


if __name__ == "__main__":
    run_parts(promotions, holidays, time)
