"""What the regressors assume of LightGBM, and of the tables that reach it."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import skforecast_hier as sh
from skforecast_hier.regression._lightgbm import ALIASES
from tests.forecasting.panels import panel

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((1200, 3)), columns=list("abc"))
Y = RNG.poisson(20 * X.a + 1).astype(float)


@pytest.mark.parametrize("name", ALIASES)
def test_the_aliases_are_lightgbms_own(name):
    known = lightgbm.basic._ConfigAliases._get_all_param_aliases().values()
    assert {name, *ALIASES[name].split()} in map(set, known)


@pytest.mark.parametrize(
    ("alias", "name", "value"),
    [("eta", "learning_rate", 0.5), ("max_leaf", "num_leaves", 2), ("nrounds", "n_estimators", 3)],
)
def test_an_alias_sets_its_parameter(alias, name, value):
    models = sh.DemandRegressor(lightgbm_params={alias: value}), sh.DemandRegressor(**{name: value})
    assert_array_equal(*(model.fit(X, Y).predict(X) for model in models))
    with pytest.raises(ValueError, match="two names for one parameter"):
        sh.DemandRegressor(lightgbm_params={alias: value, name: value}).fit(X, Y)


@pytest.mark.parametrize("kind", ["flag", "third code", "amount"])
def test_a_rare_value_is_learned(kind):
    rng, n_rows = np.random.default_rng(1), 200_000
    column = rng.integers(2, size=n_rows) * float(kind == "third code")
    column[:60] = 2 + rng.random(60) * (kind == "amount")
    sales = rng.poisson(np.where(column >= 2, 20, 2))
    for seed in range(4):
        model = sh.DemandRegressor(n_estimators=25, learning_rate=0.4, random_state=seed)
        assert model.fit(column[:, None], sales).predict(column[:60, None]).mean() > 12


@pytest.mark.parametrize("codes", [4e12 + np.arange(4), [-2, -1, 0, 1], [0.1, 0.2, 0.3, 0.4]])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_any_numbers_can_be_categories(codes, convert):
    item, means = np.arange(2000) % 4, np.array([1, 30, 5, 60])
    table = convert(np.take(codes, item)[:, None].astype(float))
    model = sh.DemandRegressor(categorical_features=[0]).fit(table, means[item])
    assert_allclose(model.predict(table[:4]), means, rtol=0.1)
    assert_array_equal(np.ravel(table)[:4], codes)
    assert np.isfinite(model.predict(table[:1] + 99)).all()


@pytest.mark.parametrize("cls", [sh.DemandRegressor, sh.HEFSRegressor])
def test_an_array_cannot_stand_for_categories(cls):
    shops = pd.DataFrame({"shop": pd.Categorical([30, 10, 20] * 50), "x": 0.0})
    with pytest.raises(ValueError, match="'shop' held categories in fit"):
        cls().fit(shops, np.tile([3, 1, 2], 50)).predict(shops.to_numpy())


@pytest.mark.parametrize(
    "model",
    [
        sh.TweedieSampleWeighter(),
        sh.TweedieSampleWeighter(weighting="step", basis="observed"),
        sh.DemandRegressor(power="estimate"),
    ],
    ids=repr,
)
def test_rows_without_weight_change_nothing(model):
    weights = np.arange(len(Y)) % 5 > 0
    spoiled = np.where(weights, Y, 1000 * (X.b - 0.7))
    assert_array_equal(*(model.fit(X, y, weights).predict(X) for y in (Y, spoiled)))


@pytest.mark.parametrize(
    "model",
    [
        sh.DemandRegressor(lightgbm_params={"loss": "l1"}),
        sh.DemandRegressor(power=0, lightgbm_params={"objective": "poisson"}),
        sh.DemandRegressor(power=0, lightgbm_params={"reg_sqrt": True}),
        lightgbm.LGBMRegressor(reg_sqrt=True, verbose=-1, n_jobs=1),
    ],
    ids=repr,
)
def test_contributions_follow_the_objective(model):
    terms = sh.feature_contributions(model.fit(X, Y), X[:20])
    assert_allclose(terms.sum(axis=1), model.predict(X[:20]))
    assert terms.baseline[0] == pytest.approx(Y.mean(), rel=0.25)


@pytest.mark.parametrize(
    "make",
    [
        lambda metric: lightgbm.LGBMRegressor(metric=metric, verbose=-1, n_jobs=1),
        lambda metric: sh.DemandRegressor(power=0, lightgbm_params={"metric": metric}),
    ],
)
@pytest.mark.skipif(lightgbm.__version__.startswith("4.6"), reason="r2 came with LightGBM 4.7")
def test_a_metric_that_rises_stops_where_its_loss_does(make):
    rounds = [sh.EarlyStoppingRegressor(make(m)).fit(X, Y).best_iteration_ for m in ("r2", "l2")]
    assert rounds[0] == rounds[1] > 10


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()], ids=repr)
def test_scaled_reserved_columns_still_give_the_latest_horizon(scaler):
    frame, stopped = panel(), sh.EarlyStoppingRegressor(patience=3)
    model = make_pipeline(sh.LagFeatures(4), scaler, stopped).set_output(transform="pandas")
    model.fit(frame.drop(columns="y"), frame.y)
    assert set(frame.ds[stopped.stopping_rows_]) == set(frame.ds[-4:])


def test_hefs_takes_splits_that_test_each_row_once():
    by_number, by_splitter = (sh.HEFSRegressor(cv=cv).fit(X, Y).predict(X) for cv in (3, KFold(3)))
    assert_allclose(by_splitter, by_number)
    with pytest.raises(ValueError, match="each row exactly once"):
        sh.HEFSRegressor(cv=TimeSeriesSplit(3)).fit(X, Y)
