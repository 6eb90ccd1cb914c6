import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skforecast_hier as sh
from tests.forecasting.panels import LEVELS, Spy, cut, fitted, panel
from tests.helpers import as_pandas

SALES = sh.make_retail_panel(16, 3, 84)
PAST, FUTURE = cut(SALES, 4)
FUTURE = FUTURE[FUTURE.unique_id.isin(PAST.unique_id)]
RETAIL = {"levels": [[], ["store"], ["dept"], ["item"], ["region"]], "horizon": 4}


def error_against_the_truth(**options):
    """The WAPE against the known means of series of many sizes, which a promotion doubles."""
    rng = np.random.default_rng(0)
    frame = panel(24).assign(promo=rng.random(24 * 80) < 0.4)
    mean = (20 + 5 * (frame.index // 80)) * (1 + frame.promo)
    past, future = cut(frame.assign(y=rng.poisson(mean)), 4)
    return sh.wape(mean[future.index], fitted(past, **options).predict(future))


@pytest.fixture(scope="module")
def model():
    return fitted(PAST, **RETAIL)


def test_the_plan_adds_up_and_agrees_with_predict(model):
    plan = model.forecast(FUTURE)
    assert len(plan) == 4 * model.hierarchy_.n_nodes
    assert sh.is_coherent(plan, model.hierarchy_)
    assert not sh.is_coherent(plan, model.hierarchy_, value_col="base_forecast")
    assert plan.forecast.min() >= 0
    rows = FUTURE.astype({"unique_id": str}).merge(plan, on=["unique_id", "ds"])
    assert_array_equal(model.predict(FUTURE), rows.forecast)
    assert model.cutoff_ == PAST.ds.max()
    assert sum(model.postprocessor_weights_.values()) == pytest.approx(1)
    assert sum(model.blend_.values()) == pytest.approx(1)


def test_a_series_forecast_depends_on_the_others_covariates_but_not_on_who_is_asked_for():
    frame = panel().assign(promo=np.random.default_rng(1).random(640) < 0.3)
    past, future = cut(frame.assign(y=frame.y * (1 + frame.promo)), 4)
    model = fitted(past, postprocessor=sh.TopDownAligner(clip=None))
    asked = future.unique_id < "s4"
    half = model.predict(future[asked])
    assert_array_equal(half, model.predict(future.assign(promo=future.promo & asked))[asked])
    assert not np.allclose(half, model.predict(future.assign(promo=future.promo | ~asked))[asked])


def test_the_future_target_has_no_influence(model):
    assert_array_equal(model.predict(FUTURE.assign(y=1e6)), model.predict(FUTURE.drop(columns="y")))


def test_custom_column_names_and_a_composite_id(to_frame):
    frame = panel().rename(columns={"ds": "week"}).assign(item=lambda f: f.index // 160)
    X = to_frame(frame[["store", "item", "week"]])
    model = sh.HierarchicalForecaster(
        levels=[[], ["item"]], horizon=2, id_col=["store", "item"], time_col="week"
    )
    plan = model.fit(X, frame.y).forecast()
    assert type(plan) is type(X)
    assert list(plan.columns) == [
        "level",
        "unique_id",
        "store",
        "item",
        "cutoff",
        "week",
        "forecast",
        "base_forecast",
    ]
    assert as_pandas(plan).unique_id.iloc[-1] == "S/3"


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        make_pipeline(StandardScaler(), KNeighborsRegressor(50)),
        LGBMRegressor(objective="tweedie", verbosity=-1, n_estimators=30),
        HistGradientBoostingRegressor(loss="poisson", max_iter=30),
        sh.EarlyStoppingRegressor(patience=5),
        make_pipeline(
            sh.MOLSSelector(n_generations=2, max_samples=500),
            sh.TweedieSampleWeighter(sh.HEFSRegressor(cv=2)),
        ),
    ],
    ids=["ridge", "neighbours", "lightgbm", "histogram", "stopped", "mols and hefs"],
)
def test_any_regressor_or_pipeline(estimator):
    assert error_against_the_truth(estimator=estimator, blend={"level": 1}, effects=None) < 0.15


def test_the_default_forecast_is_near_the_truth_and_needs_its_effects_or_its_regressor():
    assert error_against_the_truth() < 0.12
    assert error_against_the_truth(effects=None) < 0.12
    assert error_against_the_truth(estimator=DummyRegressor()) < 0.12
    assert error_against_the_truth(estimator=DummyRegressor(), effects=None) > 0.25


def test_the_estimator_gets_the_target_over_the_level_and_weights_for_its_loss():
    frame = panel().assign(y=lambda f: np.where(f.store == "N", 4.0, 400.0))
    X, y, weights = fitted(frame, estimator=Spy()).estimator_.seen_
    assert_allclose(y, 1, rtol=1e-6)
    assert_allclose(X.lag1, 1)
    assert "_period" not in X
    north = (X.store == 0).to_numpy()
    assert weights[~north].sum() / weights[north].sum() == pytest.approx(100**2, rel=0.1)
    assert set(fitted(frame, estimator=Spy(), scale=False).estimator_.seen_[1]) == {4, 400}


def test_features_can_be_replaced():
    features = [sh.make_short_features(4, "price"), sh.HolidayFeatures("US")]
    X, _, _ = fitted(PAST, **RETAIL, estimator=Spy(), features=features).estimator_.seen_
    assert {"mean26", "price_type", "to_holiday", "promo", "store"} < set(X.columns)
    assert "lag2" not in X


def test_covariates_lists_what_is_known_in_advance():
    model = fitted(
        PAST.assign(customers=PAST.y + 1), **RETAIL, estimator=Spy(), covariates=["promo"]
    )
    assert not {"customers", "price"} & set(model.estimator_.seen_[0].columns)
    assert len(model.predict(FUTURE[["unique_id", "ds", "promo"]])) == len(FUTURE)


@pytest.mark.parametrize(("rule", "expected"), [("weighted_mean", 2.5), ("mean", 2), ("sum", 16)])
def test_covariates_at_aggregate_nodes(rule, expected):
    frame = panel().assign(y=lambda f: np.where(f.store == "N", 10.0, 30.0))
    options = {
        "aggregate_estimator": Spy(),
        "covariate_aggregation": {"price": rule},
        "levels": [[]],
    }
    model = fitted(frame.assign(price=frame.y / 10 + 0.0001), **options)
    X, _, _ = model.aggregate_models_["level"].estimators_[0].seen_
    assert_allclose(X.price, expected, rtol=1e-3)
    assert_allclose(model.forecast().forecast[:4], 160, rtol=1e-3)


def test_one_model_per_partition_and_step():
    options = RETAIL | {
        "partition_by": "store",
        "per_step": True,
        "estimator": Spy(),
        "blend": {"level": 1},
    }
    estimators = fitted(PAST, **options).estimators_
    assert list(estimators) == [(f"store=S{n}", "level") for n in (1, 2, 3)]
    for copies in estimators.values():
        assert [set(spy.seen_[0]._step) for spy in copies] == [{1}, {2}, {3}, {4}]


@pytest.mark.parametrize("partition_by", [None, "store"])
def test_n_jobs_changes_nothing(partition_by):
    plans = [
        fitted(PAST, **RETAIL, partition_by=partition_by, n_jobs=n).forecast(FUTURE, [0.9])
        for n in (1, 2)
    ]
    assert_frame_equal(*plans)


@pytest.mark.parametrize("method", ["bottom_up", "ols", "wls_struct", "wls_var", "mint_shrink"])
def test_a_given_reconciler_gets_the_hierarchy_the_residuals_and_the_floor(method):
    model = fitted(
        PAST, **RETAIL, estimator=Ridge(), postprocessor=sh.ReconcilerTransformer(method=method)
    )
    plan = model.forecast(FUTURE)
    base = plan.base_forecast.to_numpy().reshape(-1, 4).T
    reference = sh.ReconcilerTransformer(model.hierarchy_, method=method, nonnegative=True)
    assert_allclose(
        plan.forecast,
        reference.fit(base, residuals=model.residuals_).transform(base).T.ravel(),
        atol=1e-6,
    )


def test_forecasts_made_elsewhere_and_overrides():
    model = fitted(panel(), postprocessor=sh.TopDownAligner())
    plan = model.forecast()
    budget = plan.query("unique_id == 'total'").assign(forecast=200.0)
    assert_allclose(model.forecast(aggregate_forecasts=budget).forecast[:4], 200)
    one = plan.query("unique_id == 'store=N'")[:1]
    held = model.forecast(overrides=one.assign(forecast=1.5 * one.forecast))
    factor = (held.forecast / plan.forecast)[plan.level == "bottom"]
    touched = (plan.store == "N") & (plan.ds == plan.ds.min())
    assert_allclose(factor, np.where(touched[factor.index], 1.5, 1), rtol=0.03)
    assert held.forecast[one.index[0]] == pytest.approx(1.5 * one.forecast.iloc[0])
    whole = model.forecast(overrides=budget, whole_units=True)
    assert (whole.forecast % 1 == 0).all()
    assert_array_equal(whole.forecast[:4], 200)
    assert sh.is_coherent(whole, model.hierarchy_)


def test_grid_search_tunes_nested_parameters_and_swaps_the_postprocessor():
    forecaster = sh.HierarchicalForecaster(sh.DemandRegressor(), **RETAIL, blend={"level": 1})
    grid = {
        "estimator__n_estimators": [1, 60],
        "postprocessor": [sh.ReconcilerTransformer(), sh.TopDownAligner(level=["store"])],
    }
    cv, scoring = sh.PanelTimeSeriesSplit(2, horizon=4), sh.hierarchical_scorer()
    search = GridSearchCV(forecaster, grid, cv=cv, scoring=scoring, n_jobs=2, error_score="raise")
    search.fit(SALES.drop(columns="y"), SALES.y)
    assert search.best_params_["estimator__n_estimators"] == 60
    assert len(set(search.cv_results_["mean_test_score"])) == 4


def test_a_pickle_gives_the_same_in_a_new_process(model, tmp_path):
    (tmp_path / "in").write_bytes(pickle.dumps((model, FUTURE)))
    code = (
        "import pickle; m, X = pickle.load(open('in', 'rb')); m.forecast(X, [0.1]).to_pickle('out')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_frame_equal(pd.read_pickle(tmp_path / "out"), model.forecast(FUTURE, [0.1]))


@pytest.mark.skipif(
    not hasattr(sh.HierarchicalForecaster, "set_callbacks"), reason="needs scikit-learn 1.9"
)
def test_progress_is_shown(capsys):
    model = sh.HierarchicalForecaster(levels=LEVELS, horizon=2).set_callbacks(
        sklearn.callback.ProgressBar()
    )
    model.fit(panel().drop(columns="y"), panel().y)
    assert "100%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (panel(n_periods=6), {}, "Too little history: 'ds' spans 6 periods.*'s0'.*at least 7"),
        (panel().assign(units=panel().y), {}, "'units' of X is the target itself"),
        (panel().drop(columns="dept"), {}, "'dept' is missing"),
        (pd.concat([panel(), panel()[:1]]), {}, "Duplicate rows: the series 's0'"),
        (panel().assign(store=lambda f: f.ds.dt.month), {}, "'s0' has two values of 'store'"),
        (panel().assign(delivered=panel().ds), {}, "'delivered' holds dates"),
        (panel(), {"covariates": ["price"]}, "'price' is missing"),
        (panel(), {"covariates": ["store"]}, "a key or a tag"),
        (panel(), {"blend": {"trees": 1}}, "blend must give"),
        (panel(), {"covariate_aggregation": {"price": "sum"}}, "must map a covariate"),
        (panel(), {"features": sh.PriceFeatures()}, "needs 'price' among the numeric covariates"),
        (
            panel(),
            {"partition_by": "store", "estimator": Ridge(alpha=-1)},
            "partition 'store=N' failed",
        ),
    ],
)
def test_bad_history(frame, options, message):
    with pytest.raises(ValueError, match=message):
        fitted(frame, **options)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: f.drop(columns="promo"), "'promo' is missing.*covariate in fit"),
        (
            lambda f: f.assign(ds=f.ds + pd.Timedelta(weeks=1)),
            "horizon=4 can see, which runs from 2023-07-17 to 2023-08-07",
        ),
        (lambda f: f.assign(ds=f.ds - pd.Timedelta(weeks=1)), "at 2023-07-10 is outside"),
        (lambda f: f.assign(ds=f.ds + pd.Timedelta(days=1)), "irregular"),
        (lambda f: pd.concat([f, f[:1]]), "Duplicate rows"),
        (lambda f: f.assign(price=np.inf), "'price' is infinite for the series 'I01_S1'"),
        (lambda f: f.assign(unique_id=f.unique_id.str.replace("_", "-")), "Spell them as in fit"),
        (lambda f: f.assign(ds=1), "must hold dates"),
    ],
)
def test_bad_future(model, edit, message):
    with pytest.raises(ValueError, match=message):
        model.predict(edit(FUTURE))


def test_frames_that_cannot_be_read_say_how_to_convert_them():
    sales, model = panel(), sh.HierarchicalForecaster(levels=[[]], horizon=2)
    X = sales[["unique_id", "ds"]]
    for frame, message in [
        (pa.Table.from_pandas(X), "to_pandas"),
        (X.assign(ds=X.ds.dt.to_period("W")), "to_timestamp"),
        (X.assign(flag=1).rename(columns={"flag": 0}), "'0' is not named by text"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.fit(frame, sales.y)
