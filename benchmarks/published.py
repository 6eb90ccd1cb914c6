"""The default forecaster on tasks of fev-bench (Shchur et al., 2025), beside published results.

    python benchmarks/published.py [TASK ...]

Each task is rebuilt from the data folder. Seasonal naive's MASE must come out as published, which
shows that the data, the windows and the scale are the benchmark's. SQL is the scaled quantile loss
over nine deciles; MASE and WAPE are of the median. Only the bottom level is scored, and unobserved
cells are not. A forecaster gets the columns that the benchmark gives, and no others.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import pandas as pd
from common import DATA, geometric_mean, header, row

from skforecast_hier import HierarchicalForecaster

DECILES = np.arange(1, 10) / 10
#: Each task's best of 30 published models and its SQL, then Chronos-2's SQL and seasonal naive's
#: MASE.
PUBLISHED = {
    "hierarchical_sales_1D": ("Toto-1.0", 0.547, 0.5567, 0.9949),
    "hierarchical_sales_1W": ("Chronos-2", 0.6161, 0.6161, 1.1617),
    "rossmann_1D": ("TabPFN-TS", 0.2389, 0.2835, 0.7886),
    "rossmann_1W": ("TabPFN-TS", 0.2538, 0.3077, 0.796),
    "walmart": ("Chronos-2", 0.6478, 0.6478, 1.5241),
}
TITLES = {
    "hierarchical_sales_1D": "Pasta, daily",
    "hierarchical_sales_1W": "Pasta, weekly",
    "rossmann_1D": "Rossmann, daily",
    "rossmann_1W": "Rossmann, weekly",
    "walmart": "Walmart",
}


@dataclass(frozen=True)
class Task:
    load: Callable[[], pd.DataFrame]
    freq: str
    horizon: int
    windows: int
    season: int  # of the scale
    covariates: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Window:
    task: Task
    train: pd.DataFrame  # every period since a series began; y is empty where unobserved
    future: pd.DataFrame  # series x horizon rows, in the order of `actual.ravel()`
    history: np.ndarray
    actual: np.ndarray

    def score(self, quantiles: np.ndarray) -> dict[str, float]:
        """`quantiles` has the shape (series, horizon, 9)."""
        if not np.isfinite(quantiles).all():
            raise ValueError("the forecast has missing or infinite values")
        season, gap = self.task.season, self.actual[..., None] - quantiles
        with warnings.catch_warnings(action="ignore"):  # series too short or too flat for a scale
            scale = np.nanmean(
                np.abs(self.history[:, season:] - self.history[:, :-season]), axis=1
            )[:, None]
            pinball = 2 * np.maximum(DECILES * gap, (DECILES - 1) * gap).mean(axis=2) / scale
            absolute = np.abs(gap[..., 4]) / scale
        return {
            "sql": pinball[np.isfinite(pinball)].mean(),
            "mase": absolute[np.isfinite(absolute)].mean(),
            "wape": np.nansum(np.abs(gap[..., 4])) / np.nansum(np.abs(self.actual)),
        }


def read(name: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / f"{name}.parquet")


def weekly(frame: pd.DataFrame, freq: str, **how: str) -> pd.DataFrame:
    """Whole weeks only."""
    weeks = frame.groupby(["unique_id", pd.Grouper(key="ds", freq=freq)], observed=True).agg(
        {"y": "sum", **how}
    )
    weeks = weeks.reset_index()
    return weeks[weeks.ds.between(frame.ds.min() + pd.Timedelta(days=6), frame.ds.max())]


def walmart() -> pd.DataFrame:
    frame = read("walmart_weekly")
    span = frame.groupby("unique_id", observed=True).ds.agg(["min", "max"])
    kept = span.index[
        (span["max"] == frame.ds.max()) & (span["max"] - span["min"] >= pd.Timedelta(weeks=78))
    ]
    return frame[frame.unique_id.isin(kept)]  # 2,937 series; the benchmark has 2,936


STORE_FLAGS, STORE_TAGS = (
    ["open", "promo", "state_holiday", "school_holiday"],
    ["store_type", "assortment"],
)
TASKS = {
    "hierarchical_sales_1D": Task(lambda: read("pasta_daily"), "D", 28, 10, 7),
    "hierarchical_sales_1W": Task(lambda: weekly(read("pasta_daily"), "W-WED"), "W-WED", 13, 10, 1),
    "walmart": Task(
        walmart,
        "W-FRI",
        39,
        1,
        1,
        [
            "is_holiday",
            "temperature",
            "fuel_price",
            "cpi",
            "unemployment",
            *(f"markdown_{k}" for k in range(1, 6)),
        ],
        ["store_type", "store", "dept"],
    ),
    "rossmann_1D": Task(lambda: read("rossmann_daily"), "D", 48, 10, 7, STORE_FLAGS, STORE_TAGS),
    "rossmann_1W": Task(
        lambda: weekly(
            read("rossmann_daily"),
            "W-SUN",
            **dict.fromkeys(STORE_FLAGS, "sum"),
            **dict.fromkeys(STORE_TAGS, "first"),
        ),
        "W-SUN",
        13,
        8,
        1,
        STORE_FLAGS,
        STORE_TAGS,
    ),
}


def windows(task: Task) -> Iterator[Window]:
    frame = task.load().astype(dict.fromkeys(["unique_id", *task.tags], str))
    dates = pd.date_range(frame.ds.min(), frame.ds.max(), freq=task.freq)
    series = frame.groupby("unique_id").agg(
        first=("ds", "min"), **{tag: (tag, "first") for tag in task.tags}
    )
    grid = series.reset_index().merge(pd.DataFrame({"ds": dates}), how="cross")
    grid = grid.merge(frame[["unique_id", "ds", "y", *task.covariates]], how="left")
    grid = grid.astype(dict.fromkeys(["y", *task.covariates], float))
    sales, columns = (
        grid.y.to_numpy().reshape(len(series), -1),
        ["unique_id", "ds", *task.tags, *task.covariates],
    )
    for back in range(task.windows, 0, -1):
        start = len(dates) - back * task.horizon
        begun, end = grid["first"] < dates[start], start + task.horizon
        train = grid[begun & (grid.ds >= grid["first"]) & (grid.ds < dates[start])]
        future = grid[begun & grid.ds.between(dates[start], dates[end - 1])]
        rows = (series["first"] < dates[start]).to_numpy()
        yield Window(
            task,
            train[[*columns, "y"]],
            future[columns],
            sales[rows, :start],
            sales[rows, start:end],
        )


def seasonal_naive(window: Window) -> np.ndarray:
    season, history = (
        window.task.season,
        pd.DataFrame(window.history).ffill(axis=1).fillna(0).to_numpy(),
    )
    return history[:, np.arange(window.task.horizon) % season - season, None].repeat(
        len(DECILES), axis=2
    )


def product(window: Window) -> np.ndarray:
    levels = [[], *([tag] for tag in window.task.tags)]
    forecaster = HierarchicalForecaster(levels=levels, horizon=window.task.horizon)
    forecaster.fit(window.train.drop(columns="y"), window.train.y)
    plan = forecaster.forecast(window.future, quantiles=DECILES.tolist()).astype({"unique_id": str})
    rows = window.future[["unique_id", "ds"]].merge(plan, how="left")
    return (
        rows[[f"q{round(100 * q)}" for q in DECILES]].to_numpy().reshape(*window.actual.shape, -1)
    )


def evaluate(task: Task, forecaster: Callable[[Window], np.ndarray]) -> pd.Series:
    rows = []
    for window in windows(task):
        started = perf_counter()
        quantiles = forecaster(window)
        seconds = perf_counter() - started
        rows.append(window.score(quantiles) | {"seconds": seconds})
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header(
        "Task",
        "Our loss",
        "Best published model",
        "Ours over its",
        "Ours over Chronos-2's",
        "Seconds",
    )
    ratios = []
    for name in sys.argv[1:] or TASKS:
        best, best_loss, chronos_loss, naive_error = PUBLISHED[name]
        if abs(evaluate(TASKS[name], seasonal_naive).mase / naive_error - 1) > 0.002:
            raise ValueError(f"{name} is not the published task: seasonal naive's MASE differs.")
        ours = evaluate(TASKS[name], product)
        ratios.append(ours.sql / best_loss)
        over = f"{ratios[-1]:.3f}", f"{ours.sql / chronos_loss:.3f}"
        row(TITLES[name], ours.sql, best, *over, ours.seconds)
    print(f"\nAs a geometric mean, our loss is {geometric_mean(ratios):.3f} of each task's best.")
