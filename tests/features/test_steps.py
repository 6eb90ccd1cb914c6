"""What ``features=`` takes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import skforecast_hier as sh
from tests.forecasting.panels import Spy, cut, fitted, panel


class Lag(sh.PanelFeatures):
    def __init__(self, back=0):
        self.back = back

    def transform_panel(self, panel, examples):
        sales = panel.sales[examples.series, (examples.origin - self.back).clip(0)]
        return {"mine": sales / examples.scale}


def add_pay_day(frame, day=25):
    return frame.assign(pay_day=frame["ds"].dt.day == day)


def seen(frame, features, **options):
    return fitted(frame, estimator=Spy(), features=features, **options).estimator_.seen_[0]


@pytest.mark.parametrize("scale", [True, False])
def test_a_subclass_sees_the_sales_and_keeps_its_parameters(scale):
    X = seen(panel(), [sh.LagFeatures(4), Lag(back=2)], scale=scale).dropna(subset="lag3")
    assert_array_equal(X.mine[X.age > 3], X.lag3[X.age > 3])


def test_any_transformer_of_long_frames_teaches_the_model():
    frame = panel(n_series=24, n_periods=300, freq="D", start="2023-01-01")
    frame = frame.assign(y=frame.y * np.where(frame.ds.dt.day == 26, 3, 1))
    past, future = cut(frame, 4)
    transformer = FunctionTransformer(add_pay_day, kw_args={"day": 26})
    model = fitted(past, features=transformer, blend={"level": 1})
    assert "pay_day" in model.estimator_.feature_names_in_
    means = pd.Series(model.predict(future), future.index).groupby(future.ds).mean()
    assert_allclose(means, [20, 20, 60, 20], rtol=0.25)


def test_arrays_and_unions_and_unchanged_columns(to_frame):
    frame = panel().assign(cost=lambda f: f.index % 3 + 1.0)
    one_hot = make_column_transformer((OneHotEncoder(), ["dept"]))
    features = make_union(sh.LagFeatures(4), one_hot, FunctionTransformer(), "drop")
    model = sh.HierarchicalForecaster(Spy(), levels=[["dept"]], horizon=4, features=features)
    model.set_params(effects=None)  # so that the regressor sees a column that looks like a price
    X = model.fit(to_frame(frame.drop(columns=["y", "store"])), frame.y).estimator_.seen_[0]
    assert_array_equal(X["columntransformer1"], X["dept"] == 1)
    assert [name for name in X.columns if "cost" in name] == ["cost"]


def test_the_season_length_of_lag_features_is_honoured():
    frame = panel(freq=None).assign(y=lambda f: 1.0 + f.ds % 5)
    model = fitted(frame, estimator=Spy(), features=sh.LagFeatures(4, season_length=5), scale=False)
    X, y, _ = model.estimator_.seen_
    assert np.mean(X.last_year == y) > 0.9


def test_holidays_by_a_column_of_countries():
    frame = panel(n_periods=200, freq="D").assign(
        country=lambda f: f.store.map({"N": "US", "S": "DE"})
    )
    X = seen(
        frame, [sh.HolidayFeatures(country_col="country"), sh.CalendarFeatures(["day_of_year"])]
    )
    assert X[X.day_of_year == 185].groupby("store").holidays.mean().tolist() == [1, 0]  # 4 July


def test_holiday_names_ignore_the_locale(monkeypatch):
    days, names = pd.DataFrame({"ds": pd.date_range("2024-12-23", periods=4)}), []
    for language in ("en_US", "de", "uk"):
        monkeypatch.setenv("LANGUAGE", language)
        names.append(sh.HolidayFeatures("DE").fit(days).names_.tolist())
    assert names[0] == names[1] == names[2]
    assert "Christmas Day" in names[0]


@pytest.mark.parametrize(
    ("features", "error", "message"),
    [
        (StandardScaler(), ValueError, "transformer 'StandardScaler..' failed"),
        (FunctionTransformer(lambda f: f[:3]), ValueError, "returned 3 rows"),
        (make_pipeline(sh.LagFeatures(4), StandardScaler()), TypeError, "as estimator"),
        ("lags", TypeError, "takes transformers"),
    ],
)
def test_bad_features(features, error, message):
    with pytest.raises(error, match=message):
        fitted(panel(), features=features)
