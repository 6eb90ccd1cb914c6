"""Our parts inside scikit-learn's meta-estimators."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skforecast_hier as sh
from tests.forecasting.panels import cut

SALES = sh.complete_panel(sh.make_retail_panel(8, 2, 70))
X, Y = SALES.drop(columns="y"), SALES.y
CV = sh.PanelTimeSeriesSplit(2, horizon=4)


def test_the_designed_pipeline_is_tuned_and_beats_the_last_value():
    selector, regressor = sh.MOLSSelector(n_generations=3), sh.HEFSRegressor(cv=2)
    model = make_pipeline(sh.LagFeatures(horizon=4), selector, sh.TweedieSampleWeighter(regressor))
    grid = {"tweediesampleweighter__estimator__beta": [0.3, 1.0]}
    past, future = cut(SALES, 4)
    search = GridSearchCV(model, grid, cv=CV, scoring=sh.hierarchical_scorer(), error_score="raise")
    search.fit(past.drop(columns="y"), past.y)
    assert "_period" in search.best_estimator_[-1].feature_names_in_
    last = future.unique_id.map(past.groupby("unique_id", observed=True).y.last()).astype(float)
    assert sh.wape(future.y, search.predict(future)) < sh.wape(future.y, last)


def test_the_period_is_recognised_behind_a_column_transformers_prefix():
    columns = make_column_transformer(
        (sh.LagFeatures(4), ["unique_id", "ds"]), (StandardScaler(), ["price"])
    )
    model = make_pipeline(columns, sh.EarlyStoppingRegressor(patience=5)).set_output(
        transform="pandas"
    )
    stopping = X.ds[model.fit(X, Y)[-1].stopping_rows_]
    assert (X.ds.max() - stopping).dt.days.between(48 * 7, 51 * 7).all()


def test_a_transformed_target():
    regressor = TransformedTargetRegressor(
        sh.DemandRegressor(), func=lambda y: y / 9, inverse_func=lambda y: y * 9
    )
    wrapped, plain = (
        make_pipeline(sh.LagFeatures(4), last).fit(X, Y)
        for last in (regressor, sh.DemandRegressor())
    )
    assert_allclose(wrapped.predict(X), plain.predict(X), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:One or more of the train scores are non-finite")
def test_halving_search_over_training_rows():
    forecaster = sh.HierarchicalForecaster(
        sh.DemandRegressor(), levels=[[]], horizon=4, blend={"level": 1}
    )
    options = {
        "resource": "max_train_rows",
        "min_resources": 500,
        "max_resources": 2000,
        "factor": 2,
    }
    search = HalvingGridSearchCV(
        forecaster,
        {"estimator__n_estimators": [1, 2, 60]},
        cv=CV,
        scoring=sh.hierarchical_scorer(),
        **options,
    )
    assert search.fit(X, Y).n_resources_ == [500, 1000]
    results = getattr(search, "all_cv_results_", search.cv_results_)  # since scikit-learn 1.10
    assert len(set(results["mean_test_score"])) == 5


@pytest.mark.parametrize(
    "cls",
    [sh.DemandRegressor, sh.TweedieSampleWeighter, sh.EarlyStoppingRegressor, sh.HEFSRegressor],
)
def test_metadata_routing_on_and_off_agree(cls):
    weights, scoring = 1.0 + np.arange(len(Y)) % 3, lambda model, X, y: model.predict(X).mean()

    def scores(regressor, params):
        model = make_pipeline(sh.LagFeatures(4, extras=[]), regressor)
        return cross_validate(model, X, Y, cv=CV, scoring=scoring, params=params)["test_score"]

    off = scores(cls(), {f"{cls.__name__.lower()}__sample_weight": weights})
    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(
            scores(cls().set_fit_request(sample_weight=True), {"sample_weight": weights}), off
        )
    assert (off != scores(cls(), {})).all()


def test_the_forecaster_needs_no_requests_under_routing_or_a_global_output():
    estimator = make_pipeline(StandardScaler(), sh.DemandRegressor())
    forecaster = sh.HierarchicalForecaster(estimator, levels=[[], ["store"]], horizon=4)
    expected = forecaster.fit(X, Y).forecast().forecast
    with sklearn.config_context(enable_metadata_routing=True, transform_output="pandas"):
        assert_allclose(forecaster.fit(X, Y).forecast().forecast, expected, rtol=0.05)


@pytest.mark.parametrize("cv", [None, 3, KFold(2)], ids=repr)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_folds_cut_on_rows_are_refused_before_any_fit(cv, n_jobs, monkeypatch):
    monkeypatch.setattr(sh.HierarchicalForecaster, "fit", lambda *_: pytest.fail("it was fitted"))
    forecaster = sh.HierarchicalForecaster(levels=[[]], horizon=4)
    options = {"cv": cv, "n_jobs": n_jobs}
    for run in [
        GridSearchCV(forecaster, {"scale": [True, False]}, **options).fit,
        HalvingGridSearchCV(make_pipeline(forecaster), {}, **options).fit,
        lambda X, y: cross_validate(forecaster, X, y, **options),
    ]:
        with pytest.raises(ValueError, match=r"Pass cv=PanelTimeSeriesSplit\(horizon=4\)"):
            run(X, Y)
