"""The cost of MOLS and HEFS, MOLS against other selectors, and both inside the forecaster.

    python benchmarks/selection.py [speed | selectors | bounds | forecaster]

``speed`` needs the environment of ``requirements-forecasting.txt``. For accuracy on the papers'
kind of tables, see tables.py.
"""

import random
import tracemalloc

import numpy as np
from accuracy import scored
from common import TITLES, header, row, run_parts, seconds
from lightgbm import LGBMRegressor
from panels import PANELS, folds
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from tables import holdout_mae, mols_sources, ridge

from skforecast_hier import DemandRegressor, HEFSRegressor, HierarchicalForecaster, MOLSSelector


def deap_search(X, y):
    """The paper's search, as a user would build it."""
    from deap import algorithms, base, creator, tools

    X, below, above, n = scale(X), rankdata(y, "max"), rankdata(-y, "max"), len(y)

    def objectives(genes):
        if not any(genes):
            return -1, len(genes)
        nearest = NearestNeighbors(n_neighbors=1).fit(X[:, np.array(genes)]).kneighbors()[1][:, 0]
        return (n * np.minimum(below, below[nearest]) - above**2).sum() / (
            above * (n - above)
        ).sum(), sum(genes)

    random.seed(0)
    creator.create("Fitness", base.Fitness, weights=(1, -1))
    creator.create("Mask", list, fitness=creator.Fitness)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", objectives)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.2)
    toolbox.register("select", tools.selNSGA2)
    population = [creator.Mask(random.random() < 0.5 for _ in X.T) for _ in range(50)]
    algorithms.eaMuPlusLambda(population, toolbox, 50, 50, 0.5, 0.5, 20, verbose=False)


def speed():
    header(
        "Table",
        "Seconds with DEAP",
        "Ours, as published",
        "Ours, by default",
        "Speed-up by default",
    )
    for name, table in mols_sources().items():
        times = [
            seconds(lambda f=f, t=table: f(*t), budget=1)
            for f in (deap_search, MOLSSelector.from_paper().fit, MOLSSelector().fit)
        ]
        row(TITLES[name], *times, times[0] / times[2])


def selectors():
    network = MLPRegressor(
        hidden_layer_sizes=(100,),
        learning_rate_init=0.003,
        early_stopping=True,
        n_iter_no_change=10,
        max_iter=500,
    )
    mlp = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), network), transformer=StandardScaler()
    )
    header("Table", "Selector", "Columns", "Seconds", "Error of a ridge", "Error of a network")
    for name, (X, y) in mols_sources().items():
        train, reference = slice(int(0.75 * len(y))), holdout_mae(ridge(), X, y)
        k = MOLSSelector().fit(X[train], y[train]).get_support().sum()
        choices = {
            "None": SelectKBest(f_regression, k="all"),
            "MOLS as published": MOLSSelector.from_paper(),
            "MOLS by default": MOLSSelector(),
            "The best single columns": SelectKBest(f_regression, k=k),
            "Forward selection": SequentialFeatureSelector(
                LinearRegression(), n_features_to_select=k, cv=TimeSeriesSplit(3)
            ),
        }
        for label, selector in choices.items():
            time = seconds(lambda s=selector, t=(X[train], y[train]): s.fit(*t), repeats=1)
            kept = selector.transform(X)
            networks = [
                clone(mlp).set_params(regressor__mlpregressor__random_state=seed)
                for seed in range(3)
            ]
            errors = (
                holdout_mae(ridge(), kept, y),
                np.mean([holdout_mae(n, kept, y) for n in networks]),
            )
            row(TITLES[name], label, kept.shape[1], time, *(error / reference for error in errors))


def bounds():
    rng = np.random.default_rng(0)
    header("Estimator", "Rows by columns", "Seconds", "Memory over the input, GB")
    regressors = {
        "LightGBM": LGBMRegressor(verbosity=-1),
        "HEFS, finding its groups": HEFSRegressor(),
        "HEFS, given its groups": HEFSRegressor((10, 20)),
    }
    for shape, models in {
        (1_000_000, 100): {"MOLS": MOLSSelector()},
        (730, 20_688): {"MOLS": MOLSSelector()},
        (1_000_000, 30): regressors,
    }.items():
        X = rng.normal(size=shape)
        y = X[:, 0] + np.abs(X[:, 1]) * X[:, 2] + np.sin(X[:, 12]) + rng.normal(size=len(X))
        for title, model in models.items():
            tracemalloc.start()
            time = seconds(lambda m=model, t=(X, y): m.fit(*t), repeats=1)
            row(
                title,
                f"{shape[0]:,} by {shape[1]:,}",
                time,
                tracemalloc.get_traced_memory()[1] / 1e9,
            )
            tracemalloc.stop()


def forecaster():
    estimators = {
        "Boosted trees": DemandRegressor(),
        "MOLS, then boosted trees": make_pipeline(MOLSSelector(), DemandRegressor()),
        "HEFS": HEFSRegressor(),
    }
    header("Panel", "Estimator", "WRMSSE", "WAPE", "Bias")
    for name in ("walmart", "m5"):
        panel_folds = list(folds(PANELS[name], 2))
        for label, estimator in estimators.items():

            def forecast(fold, estimator=estimator):
                model = HierarchicalForecaster(
                    estimator,
                    levels=fold.panel.levels,
                    horizon=fold.panel.horizon,
                    blend={"level": 1},
                )
                return model.fit(fold.train.drop(columns="y"), fold.train.y).predict(fold.future)

            result = scored(forecast, panel_folds)
            row(TITLES[name], label, result.wrmsse, result.wape, f"{result.bias:+.1%}")


if __name__ == "__main__":
    run_parts(speed, selectors, bounds, forecaster)
