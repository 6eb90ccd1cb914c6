import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from skforecast_hier import (
    DemandRegressor,
    EarlyStoppingRegressor,
    LagFeatures,
    LastYearTimeSeriesSplit,
    PanelTimeSeriesSplit,
    complete_panel,
    make_retail_panel,
)

BOOSTERS = [
    LGBMRegressor(n_estimators=400, verbosity=-1, n_jobs=1),
    HistGradientBoostingRegressor(max_iter=400),
]


def sales(n_periods):
    frame = complete_panel(make_retail_panel(8, 2, n_periods))
    return frame.drop(columns="y"), frame.y


@pytest.mark.parametrize("booster", BOOSTERS, ids=["lightgbm", "histogram"])
def test_the_model_is_the_one_at_the_curves_minimum(booster):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 2)), columns=["a", "b"])
    y = X.a + rng.normal(0, 0.3, 600)
    cv = LastYearTimeSeriesSplit(100, season_length=300)
    model = EarlyStoppingRegressor(booster, cv=cv, patience=7).fit(X, y)
    stop = next(cv.split(X))[1]
    assert len(model.validation_curve_) == model.best_iteration_ + 7
    error = mean_squared_error(y[stop], model.predict(X.iloc[stop]))
    assert error == pytest.approx(model.validation_curve_.min())


@pytest.mark.parametrize(
    "booster", [DemandRegressor(), *BOOSTERS], ids=["demand", "lightgbm", "histogram"]
)
def test_a_pipeline_builds_its_lags_before_the_split(booster):
    X, y = sales(80)
    inside = EarlyStoppingRegressor(make_pipeline(LagFeatures(horizon=4), booster), patience=5)
    outside = make_pipeline(LagFeatures(horizon=4), EarlyStoppingRegressor(booster, patience=5))
    assert_allclose(inside.fit(X, y).predict(X), outside.fit(X, y).predict(X))


def test_the_stopping_set_moves_with_each_outer_fold():
    X, y = sales(80)
    model = make_pipeline(LagFeatures(horizon=4), EarlyStoppingRegressor(patience=5))
    cv = PanelTimeSeriesSplit(horizon=4)
    fitted = cross_validate(model, X, y, cv=cv, return_estimator=True)["estimator"]
    for (train, test), fold in zip(cv.split(X), fitted, strict=True):
        stopping = X.ds.iloc[train[fold[-1].stopping_rows_]] + pd.Timedelta(weeks=52)
        assert set(stopping) == set(X.ds.iloc[test])


def test_under_a_year_it_stops_on_the_latest_window_and_then_learns_from_it():
    X, y = sales(40)
    model = make_pipeline(LagFeatures(horizon=4), EarlyStoppingRegressor(patience=5)).fit(X, y)
    assert set(X.ds[model[-1].stopping_rows_]) == set(sorted(X.ds.unique())[-4:])
    again = DemandRegressor(n_estimators=model[-1].best_iteration_).fit(model[0].transform(X), y)
    assert_allclose(model.predict(X), again.predict(model[0].transform(X)))


def test_other_regressors_are_refused():
    with pytest.raises(TypeError, match="cannot be stopped early"):
        EarlyStoppingRegressor(Ridge()).fit(np.eye(9), np.arange(9))
