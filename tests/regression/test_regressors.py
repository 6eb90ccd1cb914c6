"""What all our regressors promise, and what is particular to DemandRegressor."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skforecast_hier import (
    DemandRegressor,
    EarlyStoppingRegressor,
    HEFSRegressor,
    HEFSRegressorK3,
    TweedieSampleWeighter,
)

REGRESSORS = [
    DemandRegressor(),
    HEFSRegressor(),
    HEFSRegressorK3(),
    TweedieSampleWeighter(),
    EarlyStoppingRegressor(),
]
every_regressor = pytest.mark.parametrize("model", REGRESSORS, ids=repr)


def table(n=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"store": rng.choice(list("abc"), n), 'price ["€"]': rng.uniform(1, 2, n)})
    y = rng.poisson(X.store.map({"a": 2, "b": 40, "c": 10}) / X.iloc[:, 1]).astype(float)
    return X.assign(lag=np.where(rng.random(n) < 0.3, np.nan, rng.random(n))), y


@every_regressor
def test_categories_keep_their_meaning(model, to_frame):
    X, y = table()
    model = clone(model).fit(to_frame(X.astype({"store": "category"})), y)
    assert model.score(to_frame(X), y) > 0.8
    reordered = X.assign(store=pd.Categorical(X.store, list("cba")))
    assert_array_equal(model.predict(to_frame(reordered)), model.predict(to_frame(X)))
    assert np.isfinite(model.predict(to_frame(X.assign(store="new")))).all()


@every_regressor
def test_the_period_is_not_learned(model):
    X, y = table()
    X = X.iloc[np.argsort(y)].assign(_period=np.arange(len(y)) // 6)
    model = clone(model).fit(X, np.sort(y))
    assert_array_equal(model.predict(X), model.predict(X.assign(_period=0)))


@every_regressor
@pytest.mark.parametrize("y", [[0, 0, 0, 0], [5, 5], [0, 0, 9], [-1, 8, 9, 7], [-4, -5, -6]])
def test_tiny_and_odd_targets(model, y):
    X = np.arange(2.0 * len(y)).reshape(-1, 2)
    forecast = clone(model).fit(X, y).predict(X)
    assert (forecast >= min(y) - 1e-9).all()
    assert (forecast <= max(y) + 1e-9).all()


@every_regressor
def test_rows_without_weight_are_ignored(model):
    X, y = table()
    weights = np.arange(len(y)) % 3 > 0
    model = clone(model).fit(X, np.where(weights, y, 500), sample_weight=weights)
    assert model.score(X, y) > 0.75


def test_demand_is_lightgbm_on_the_target_over_its_mean():
    rng = np.random.default_rng(0)
    X = rng.random((500, 3))
    y = rng.poisson(9 * X[:, 0])
    model = DemandRegressor(num_leaves=4, power=1.6, lightgbm_params={"max_depth": 2}).fit(X, y)
    assert model.params_.items() >= {"num_leaves": 4, "max_depth": 2, "metric": "tweedie"}.items()
    params = dict(model.params_)
    rounds = params.pop("n_estimators")
    reference = lightgbm.train(params, lightgbm.Dataset(X, y / y.mean()), rounds)
    assert_allclose(model.predict(X), y.mean() * reference.predict(X), rtol=1e-6)
    assert_allclose(clone(model).fit(X, y * 1e-6).predict(X), model.predict(X) * 1e-6)


def test_returns_are_floored_but_a_signed_target_is_not():
    X, y = table()
    with_return = DemandRegressor().fit(X, np.where(y == 0, -1, y))
    assert_array_equal(with_return.predict(X), DemandRegressor().fit(X, y).predict(X))
    signed = DemandRegressor().fit(X, y - 12)
    assert signed.power_ == 0
    assert signed.predict(X).min() < -8


def test_parameters_grow_with_the_data():
    sizes = [DemandRegressor().fit(*table(n)).params_["num_leaves"] for n in (100, 40_000)]
    assert sizes[0] < sizes[1]
