"""An estimator behaves the same however it is wrapped, and whatever its class is called."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import PoissonRegressor, Ridge, TweedieRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import skforecast_hier as sh
from skforecast_hier._wrapping import loss_power, takes_nan, wants_period
from tests.forecasting.panels import fitted, panel

FRAME = panel(n_periods=70, season=0.3).assign(y=lambda f: f.y * (1 + f.index // 70))
WRAPPERS = {
    "pipeline": make_pipeline,
    "nested": lambda e: Pipeline([("skip", "passthrough"), ("inner", make_pipeline(e))]),
    "target": lambda e: TransformedTargetRegressor(make_pipeline(e)),
    "vote": lambda e: VotingRegressor([("only", e)]),
}


class Renamed(PoissonRegressor):
    pass


class Filler(SimpleImputer):
    pass


def plan(frame, estimator, **options):
    return fitted(frame, estimator=estimator, blend={"level": 1}, **options).forecast(None, [0.9])


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize(
    "estimator",
    [
        sh.DemandRegressor(),
        sh.EarlyStoppingRegressor(patience=5),
        LGBMRegressor(objective="poisson", n_estimators=20, verbose=-1),
        Ridge(),
    ],
    ids=lambda e: type(e).__name__,
)
def test_a_wrapped_regressor_forecasts_as_the_bare_one(estimator, wrap):
    assert_allclose(plan(FRAME, wrap(estimator)).q90, plan(FRAME, estimator).q90, rtol=1e-9)


@pytest.mark.parametrize("offset", [0, -20], ids=["demand", "signed"])
def test_also_where_the_holdout_is_fitted_roughly(offset):
    frame = panel(90, 70).assign(y=lambda f: f.y + offset)
    bare, wrapped = (
        plan(frame, e) for e in (sh.DemandRegressor(), make_pipeline(sh.DemandRegressor()))
    )
    assert_array_equal(wrapped.q90, bare.q90)


def test_a_postprocessor_in_a_pipeline_is_that_postprocessor():
    capped = sh.ReconcilerTransformer(method="wls_volume", bounds={"total": (None, 500)})
    bare, wrapped = (plan(FRAME, Ridge(), postprocessor=p) for p in (capped, make_pipeline(capped)))
    assert_allclose(bare.forecast[:4], 500)
    assert_array_equal(wrapped.q90, bare.q90)


@pytest.mark.parametrize(
    "estimator",
    [
        BaggingRegressor(sh.DemandRegressor(n_estimators=30), n_estimators=2),
        AdaBoostRegressor(sh.DemandRegressor(n_estimators=30), n_estimators=2),
        make_pipeline(StandardScaler(), sh.DemandRegressor()).set_output(transform="pandas"),
    ],
    ids=["bagging", "boosting", "scaled"],
)
def test_wrappers_that_change_the_columns(estimator):
    expected = plan(FRAME, sh.DemandRegressor()).forecast[:4]
    assert_allclose(plan(FRAME, estimator).forecast[:4], expected, rtol=0.15)


@pytest.mark.parametrize(
    ("estimator", "power"),
    [
        (Ridge(), 0),
        (Renamed(), 1),
        (TweedieRegressor(power=1.7), 1.7),
        (LGBMRegressor(objective="tweedie", tweedie_variance_power=1.2), 1.2),
        (sh.DemandRegressor(lightgbm_params={"objective": "l1"}), 1),
        (sh.HEFSRegressor(first_estimator=Ridge()), 1),
        (sh.TweedieSampleWeighter(sh.EarlyStoppingRegressor()), 1.3),
    ],
    ids=repr,
)
def test_the_loss_is_read_from_what_an_estimator_declares(estimator, power):
    assert loss_power(estimator) == loss_power(TransformedTargetRegressor(estimator)) == power


def test_missing_values_and_the_period_reach_only_those_that_can_take_them():
    assert takes_nan(make_pipeline(make_pipeline(Filler()), Ridge()))
    assert not takes_nan(make_pipeline(StandardScaler(), Ridge()))
    assert wants_period(make_pipeline(sh.MOLSSelector(), sh.TweedieSampleWeighter()))
    assert not wants_period(sh.TweedieSampleWeighter(Ridge()))
    assert not wants_period(make_pipeline(StandardScaler(), sh.HEFSRegressor()))


@pytest.mark.parametrize("cls", [sh.EarlyStoppingRegressor, sh.TweedieSampleWeighter, sh.LagModel])
def test_a_default_estimator_can_be_tuned(cls):
    assert clone(cls().set_params(estimator__num_leaves=5)).estimator.num_leaves == 5


def test_the_default_forecasters_estimator_can_be_tuned():
    default = sh.HierarchicalForecaster(levels=[[]], horizon=4)
    X, y = FRAME[["unique_id", "ds"]], FRAME.y
    small = clone(default).set_params(estimator__num_leaves=2).fit(X, y)
    assert small.estimator_.params_["num_leaves"] == 2
    same = clone(default).set_params(estimator__num_leaves=None).fit(X, y)
    assert np.array_equal(same.forecast().forecast, default.fit(X, y).forecast().forecast)
