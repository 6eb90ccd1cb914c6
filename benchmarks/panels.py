"""The backtest protocol that every forecaster is scored under. It imports nothing of the product.

Four origins, one horizon apart, at the end of the data. A forecaster gets the rows up to the
origin, and the covariates of every series begun by then for the next `horizon` periods. It returns
bottom-level forecasts; the aggregates are their sums. An absent row counts as zero sales; a row
with an empty `y` is unobserved, and is not scored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA
from scipy import sparse

ORIGINS = 4


@dataclass(frozen=True)
class Panel:
    path: Path
    freq: str
    season: int
    horizon: int
    covariates: list[str]
    levels: list[list[str]]  # the aggregate levels; the bottom level is implied
    listed_if: str | None = None  # rows where this column is empty precede the launch
    closures: bool = False  # whether to cut closed Sundays and long closures into the data

    @property
    def tags(self) -> list[str]:
        return sorted({column for level in self.levels for column in level})

    def load(self) -> pd.DataFrame:
        frame = pd.read_parquet(self.path)
        if self.listed_if:
            frame = frame[frame[self.listed_if].notna()]
        frame = frame[["unique_id", "ds", "y", *self.tags, *self.covariates]]
        if self.closures:
            age, series = (frame.ds.max() - frame.ds).dt.days, frame.unique_id.cat.codes
            shut = (series % 3 == 0) & age.between(330, 510) | (series % 7 == 1) & age.between(
                130, 170
            )
            frame = frame[~shut & (frame.ds.dt.day_of_week < 6) | (age == 0)]
        text = dict.fromkeys(["unique_id", *self.tags], str)
        return frame.astype(text | dict.fromkeys(["y", *self.covariates], float))


PANELS = {
    "m5": Panel(
        DATA / "m5_ca1_tx2_weekly.parquet",
        "W-SAT",
        52,
        8,
        ["sell_price", "snap_days", "event_days"],
        [
            [],
            ["store_id"],
            ["cat_id"],
            ["dept_id"],
            ["store_id", "cat_id"],
            ["store_id", "dept_id"],
            ["item_id"],
        ],
        listed_if="sell_price",
    ),
    "walmart": Panel(
        DATA / "walmart_weekly.parquet",
        "W-FRI",
        52,
        8,
        ["is_holiday"],
        [[], ["store_type"], ["store"], ["dept"], ["store_type", "dept"]],
    ),
    "pasta": Panel(DATA / "pasta_daily.parquet", "D", 7, 14, ["promo"], [[], ["brand"]]),
    # Stallion's prices are 0 in months without a sale, so they would leak the target.
    "stallion": Panel(
        DATA / "stallion_monthly.parquet", "MS", 12, 6, [], [[], ["agency"], ["sku"]]
    ),
    "tourism": Panel(
        DATA / "tourism_monthly.parquet",
        "MS",
        12,
        12,
        [],
        [
            [],
            ["state"],
            ["zone"],
            ["region"],
            ["purpose"],
            ["state", "purpose"],
            ["zone", "purpose"],
        ],
    ),
    "frat": Panel(
        DATA / "frat_weekly.parquet",
        "W-WED",
        52,
        8,
        ["price", "base_price", "feature", "display", "tpr_only"],
        [
            [],
            ["state"],
            ["store"],
            ["category"],
            ["category", "manufacturer"],
            ["upc"],
            ["store", "category"],
        ],
    ),
    "rossmann": Panel(
        DATA / "rossmann_export_daily.parquet",
        "D",
        7,
        14,
        ["promo", "school_holiday"],
        [[], ["store_type"], ["assortment"]],
    ),
    "recruit": Panel(
        DATA / "recruit_daily.parquet",
        "D",
        7,
        28,
        ["holiday"],
        [[], ["prefecture"], ["area"], ["genre"], ["prefecture", "genre"]],
    ),
    "vegetables": Panel(DATA / "vegetables_daily.parquet", "D", 7, 14, [], [[], ["category"]]),
    "vn2": Panel(
        DATA / "vn2_weekly.parquet",
        "W-MON",
        52,
        8,
        [],
        [
            [],
            ["store_format"],
            ["store"],
            ["department_group"],
            ["department"],
            ["product_group"],
            ["product"],
        ],
    ),
    "online_retail": Panel(
        DATA / "online_retail_daily.parquet", "D", 7, 28, [], [[], ["market"], ["stock_code"]]
    ),
    "hospital": Panel(DATA / "hospital_monthly.parquet", "MS", 12, 12, [], [[], ["product"]]),
}
_M5_DAILY = ("D", 7, 28, ["sell_price", "snap"])
_M5_TWELVE = [
    [],
    ["state_id"],
    ["store_id"],
    ["cat_id"],
    ["dept_id"],
    ["item_id"],
    ["item_id", "state_id"],
]
_M5_TWELVE += [
    [place, kind] for place in ("state_id", "store_id") for kind in ("cat_id", "dept_id")
]
OTHERS = {
    "m5_ten_stores": Panel(DATA / "m5_tiny_10stores.parquet", *_M5_DAILY, _M5_TWELVE, "sell_price"),
    "labour": Panel(
        DATA / "labour_monthly.parquet",
        "MS",
        12,
        8,
        [],
        [[], ["state"], ["sex"], ["status"], ["state", "sex"]],
    ),
    "car_parts": Panel(DATA / "carparts_monthly.parquet", "MS", 12, 3, [], [[]]),
    "pasta_closures": replace(PANELS["pasta"], closures=True),
}
M5_DAILY = Panel(DATA / "m5_ca1_tx2_daily.parquet", *_M5_DAILY, PANELS["m5"].levels, "sell_price")


@dataclass(frozen=True)
class Fold:
    panel: Panel
    train: pd.DataFrame  # the rows as in the file, gaps and all
    future: pd.DataFrame  # series x horizon rows, in the order of `actual.ravel()`
    tags: pd.DataFrame  # indexed by series
    dates: pd.DatetimeIndex  # the history's periods, then the horizon's
    history: np.ndarray  # (series, periods), NaN before a series begins
    actual: np.ndarray  # (series, horizon), NaN where unobserved
    covariates: dict[str, np.ndarray]  # each (series, periods + horizon), filled over gaps
    summing: sparse.csr_matrix  # (nodes, series), the bottom level last
    level: np.ndarray  # (nodes,)

    def aggregate(self, values: np.ndarray) -> np.ndarray:
        begun = self.summing @ np.isfinite(values).astype(float) > 0
        return np.where(begun, self.summing @ np.nan_to_num(values), np.nan)

    def score(self, forecast: np.ndarray) -> dict[str, float]:
        """WRMSSE over levels, weighted by the last horizon's volume; bottom WAPE and bias."""
        if not np.isfinite(forecast).all():
            raise ValueError("the forecast has missing or infinite values")
        error = np.nan_to_num(forecast.reshape(self.actual.shape) - self.actual)
        history = self.aggregate(self.history)
        steps = np.diff(history, axis=1)
        scale = np.nansum(steps**2, axis=1) / np.maximum(np.isfinite(steps).sum(axis=1), 1)
        weight = np.nansum(history[:, -self.panel.horizon :], axis=1).clip(0) * (scale > 0)
        rmsse = np.sqrt(((self.summing @ error) ** 2).mean(axis=1) / np.where(scale > 0, scale, 1))
        by_level = np.bincount(self.level, rmsse * weight) / np.bincount(self.level, weight)
        return {
            "wrmsse": by_level.mean(),
            "wape": np.abs(error).sum() / np.nansum(np.abs(self.actual)),
            "bias": error.sum() / np.nansum(self.actual),
        }


def summing_matrix(
    tags: pd.DataFrame, levels: list[list[str]]
) -> tuple[sparse.csr_matrix, np.ndarray]:
    series = np.arange(len(tags))
    codes = [tags.groupby(level).ngroup().to_numpy() if level else series * 0 for level in levels]
    blocks = [sparse.csr_matrix((np.ones(len(tags)), (code, series))) for code in [*codes, series]]
    return sparse.vstack(blocks).tocsr(), np.repeat(
        np.arange(len(blocks)), [b.shape[0] for b in blocks]
    )


def fill_gaps(covariate: pd.DataFrame) -> np.ndarray:
    """A calendar column takes its date's value, a flag is off, and the rest is carried forward."""
    if covariate.nunique().max() == 1:
        covariate = covariate.fillna(covariate.max())
    is_flag = (covariate.isin([0, 1]) | covariate.isna()).all(axis=None)
    return (covariate.fillna(0) if is_flag else covariate.ffill(axis=1)).to_numpy()


def folds(panel: Panel, origins: int = ORIGINS, skip: int = 0) -> Iterator[Fold]:
    frame = panel.load()
    dates = pd.date_range(frame.ds.min(), frame.ds.max(), freq=panel.freq)
    tags = frame.drop_duplicates("unique_id").set_index("unique_id").sort_index()[panel.tags]
    cells = frame.assign(unobserved=frame.y.isna().astype(float))

    def wide(column: str) -> pd.DataFrame:
        return cells.pivot(index="unique_id", columns="ds", values=column).reindex(
            index=tags.index, columns=dates
        )

    sales = wide("y")
    sales = sales.fillna(0).where(sales.notna().cummax(axis=1) & wide("unobserved").ne(1))
    actual, sales = sales.to_numpy(), sales.ffill(axis=1).to_numpy()
    covariates = {column: fill_gaps(wide(column)) for column in panel.covariates}
    for back in range(origins + skip, skip, -1):
        start = len(dates) - back * panel.horizon
        end = start + panel.horizon
        begun = np.isfinite(sales[:, start - 1])
        known = {column: values[begun, :end] for column, values in covariates.items()}
        future = (
            tags[begun].reset_index().merge(pd.DataFrame({"ds": dates[start:end]}), how="cross")
        )
        future = future.assign(
            **{column: values[:, start:].ravel() for column, values in known.items()}
        )
        train = frame[frame.ds < dates[start]].reset_index(drop=True)
        yield Fold(
            panel,
            train,
            future[train.columns.drop("y")],
            tags[begun],
            dates[:end],
            sales[begun, :start],
            actual[begun, start:end],
            known,
            *summing_matrix(tags[begun], panel.levels),
        )
