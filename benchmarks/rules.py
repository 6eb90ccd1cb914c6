"""What the rules for reading a table cost, how often they warn falsely, and what declaring gains.

python benchmarks/rules.py [time | alarms | availability]
"""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from common import DATA, header, row, run_parts, seconds
from panels import Panel, folds

import skforecast_hier as sh

LEVELS = [[], ["region"], ["store"], ["dept"], ["item"]]
SWITCHES = "closures gates incomplete_periods stray_dates totals known_afterwards match_ids"
NO_RULES = sh.SalesRules(
    **dict.fromkeys([*SWITCHES.split(), "draw_covariates", "signed"], False),
    outage_chance=None,
    spike_ratio=None,
)
VN2_TAGS = ["store_format", "store", "department_group", "department", "product_group", "product"]
VN2 = Panel(
    DATA / "vn2_weekly.parquet", "W-MON", 52, 8, ["in_stock"], [[], *([tag] for tag in VN2_TAGS)]
)


def time() -> None:
    """Fit 50,000 series of 156 weeks with all the rules, and with none."""
    header("Table", "Seconds to fit", "Seconds without any rule", "The rules add")
    for name, drop_zeros in {"With its zeros": False, "An export without zeros": True}.items():
        X = sh.make_retail_panel(1000, 50, 156, drop_zeros=drop_zeros)
        y = X.pop("y")
        fits = [
            sh.HierarchicalForecaster(levels=LEVELS, horizon=8, rules=r).fit
            for r in (None, NO_RULES)
        ]
        runs = [[seconds(lambda fit=fit, X=X, y=y: fit(X, y), 1) for fit in fits] for _ in range(2)]
        with_rules, without = np.min(runs, axis=0)
        row(name, with_rules, without, f"{with_rules / without - 1:.1%}")


def poisson_tables():
    for mean, n_series, n_periods, freq, seed in product(
        [0.3, 2, 20, 1000], [4, 12, 90], [30, 120], ["D", "W", "MS"], range(4)
    ):
        series, period = np.divmod(np.arange(n_series * n_periods), n_periods)
        sales = np.random.default_rng([seed, n_series, n_periods, len(freq)]).poisson(
            mean, len(series)
        )
        dates = pd.date_range("2015-01-01", periods=n_periods, freq=freq)[period]
        table = pd.DataFrame({"unique_id": series, "store": series % 3, "ds": dates, "y": sales})
        yield table[(sales > 0) | (seed % 2 == 0)], {"levels": [[], ["store"]], "freq": freq}


def generated_chains():
    for freq, seed in product(["D", "W", "MS"], range(40)):
        yield (
            sh.make_retail_panel(freq=freq, drop_zeros=seed % 2, random_state=seed),
            {"levels": LEVELS},
        )


def alarms() -> None:
    """Count the clean tables on which `fit` warns. Half are exports without zeros."""
    header("Clean tables", "Number", "With a warning")
    quick = {"horizon": 1, "models": [("smoothing", sh.SmoothingModel())], "postprocessor": None}
    for name, tables in {
        "Poisson counts": poisson_tables(),
        "Generated chains": generated_chains(),
    }.items():
        warned = []
        for table, options in tables:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", sh.SalesDataWarning)
                sh.HierarchicalForecaster(**quick, **options).fit(table.drop(columns="y"), table.y)
            warned.append(len(caught) > 0)
        row(name, len(warned), sum(warned))


def availability() -> None:
    """Score vn2's weeks in stock from 14 origins with three seeds, with `in_stock` and without."""
    header("Stock-outs", "WRMSSE", "WAPE", "Bias", "WRMSSE of the last four origins")
    origins = list(folds(VN2, 14))
    for name, column in {"Guessed": None, "Declared": "in_stock"}.items():
        scores = []
        for seed, fold in product(range(3), origins):
            options = {
                "available_col": column,
                "covariates": [],
                "rules": sh.SalesRules(warn=False),
            }
            forecaster = sh.HierarchicalForecaster(
                levels=VN2.levels, horizon=8, random_state=seed, **options
            )
            forecaster.fit(fold.train.drop(columns="y"), fold.train.y)
            in_stock = fold.covariates["in_stock"][:, -8:] > 0
            scored = replace(fold, actual=np.where(in_stock, fold.actual, np.nan))
            scores.append(scored.score(forecaster.predict(fold.future.drop(columns="in_stock"))))
        table = pd.DataFrame(scores)
        latest = table.wrmsse[table.index % len(origins) >= len(origins) - 4]
        row(
            name, table.wrmsse.mean(), table.wape.mean(), f"{table.bias.mean():+.1%}", latest.mean()
        )


if __name__ == "__main__":
    run_parts(time, alarms, availability)
