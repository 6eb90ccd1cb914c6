"""A retailer's three studies of LightGBM on weekly sales, repeated on M5 and Walmart.

    python benchmarks/studies.py [m5 | walmart | tuned_pipeline | power]

Each variant is a Pipeline that is trained on a random sample of whole series, over the last three
years, and forecasts their last 8 weeks. Cells are WAPE (bias), in percent.
"""

import numpy as np
import pandas as pd
from common import TITLES, header, row, run_parts, seconds
from panels import PANELS
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skforecast_hier as sh

HORIZON, N_SERIES = 8, 700


def variants(price):
    def full():
        return make_pipeline(
            sh.LagFeatures(HORIZON), sh.CalendarFeatures(), *[sh.PriceFeatures(price)] * bool(price)
        )

    def trees(**options):
        return sh.DemandRegressor(n_estimators=200, **{"power": 1.5} | options)

    def stopped(**scheme):
        booster = sh.DemandRegressor(power=1.5, n_estimators=600)
        return sh.EarlyStoppingRegressor(
            booster, cv=sh.LastYearTimeSeriesSplit(HORIZON, **scheme), patience=30
        )

    on_all_features = {
        "Baseline: 200 rounds, power 1.5": trees(),
        "Stop: last year, exclusive": stopped(),
        "Stop: last year": stopped(exclusive=False),
        "Stop: random, exclusive": stopped(window="all"),
        "Stop: random": stopped(window="all", exclusive=False),
        "Power 1.1": trees(power=1.1),
        "Power 1.8": trees(power=1.8),
        "Power estimated": trees(power="estimate"),
        "Log weights, expected": sh.TweedieSampleWeighter(trees()),
        "Log weights, observed": sh.TweedieSampleWeighter(trees(), basis="observed"),
        "Step weights, observed": sh.TweedieSampleWeighter(
            trees(), weighting="step", basis="observed"
        ),
        "Near duplicates dropped": make_pipeline(sh.NearDuplicateSelector(), trees()),
    }
    models = {name: make_pipeline(full(), model) for name, model in on_all_features.items()}
    return models | {
        "Short feature set": make_pipeline(sh.make_short_features(HORIZON, price), trees())
    }


def sampled(name, horizon, weeks=10_000):
    sales = PANELS[name].load()
    series = np.random.default_rng(0).permutation(np.sort(sales.unique_id.unique()))[:N_SERIES]
    recent = sales.ds > sales.ds.max() - pd.Timedelta(weeks=weeks)
    origin = sales.ds.drop_duplicates().sort_values().iloc[-horizon - 1]
    return sh.complete_panel(sales[sales.unique_id.isin(series) & recent], cutoff=origin)


def tuned_pipeline():
    """Lags, MOLS and weighted HEFS, tuned on one earlier origin, against seasonal naive."""
    header("Panel", "WAPE", "Bias", "Seasonal naive's WAPE")
    for name, panel in list(PANELS.items())[:5]:
        sales, cv = sampled(name, panel.horizon), sh.PanelTimeSeriesSplit(1, horizon=panel.horizon)
        train, test = (sales.iloc[rows] for rows in next(cv.split(sales)))
        regressor = sh.TweedieSampleWeighter(sh.HEFSRegressor())
        model = make_pipeline(sh.LagFeatures(panel.horizon), sh.MOLSSelector(), regressor)
        grid = {"tweediesampleweighter__estimator__beta": [0.33, 1.0]}
        search = GridSearchCV(model, grid, cv=cv, scoring=sh.demand_scorer())
        forecast = search.fit(train.drop(columns="y"), train.y).predict(test)
        wide = sales.pivot(index="ds", columns="unique_id", values="y").asfreq(panel.freq)
        past = wide[: -panel.horizon].ffill().fillna(0)
        repeated = past.iloc[np.arange(panel.horizon) % panel.season - panel.season]
        naive = sh.wape(wide[-panel.horizon :], repeated)
        row(TITLES[name], sh.wape(test.y, forecast), f"{sh.bias(test.y, forecast):+.1%}", naive)


def study(name, price):
    sales = sampled(name, HORIZON, weeks=156)
    train, test = (
        sales.iloc[rows] for rows in next(sh.PanelTimeSeriesSplit(1, horizon=HORIZON).split(sales))
    )
    header(TITLES[name], "Rounds", "Power", "All", "Class A", "Class B", "Class C")
    for label, model in variants(price).items():
        results = test.assign(forecast=model.fit(train.drop(columns="y"), train.y).predict(test))
        scores = pd.concat(
            [sh.evaluate(results, by=by, history=train)[:3] for by in (None, "selling_class")]
        )
        booster = (
            model[-1][-1]
            if label.startswith("Near")
            else getattr(model[-1], "estimator_", model[-1])
        )
        cells = [f"{100 * s.wape:.1f} ({100 * s.bias:+.1f})" for s in scores.itertuples()]
        row(label, booster.best_iteration_, booster.power_, *cells)


def m5():
    study("m5", "sell_price")


def walmart():
    study("walmart", None)


def power():
    rng = np.random.default_rng(0)
    mean = rng.lognormal(0, 1, 10_000_000)
    y = rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))
    time = seconds(lambda: sh.estimate_tweedie_power(y, mean), 1)
    print(f"\nEstimating the Tweedie power from ten million rows takes {time:.1f} seconds.")


if __name__ == "__main__":
    run_parts(m5, walmart, tuned_pipeline, power)
