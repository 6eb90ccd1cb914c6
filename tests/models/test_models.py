"""Base models as the forecaster takes them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import skforecast_hier as sh
from tests.forecasting.panels import LEVELS, cut, fitted, panel
from tests.helpers import as_pandas

FRAME = panel(12).assign(y=np.random.default_rng(0).poisson(20 + np.arange(960) // 80 * 20) * 1.0)
PAST, FUTURE = cut(FRAME, 4)
SMOOTHING = ("smoothing", sh.SmoothingModel())


class Mean(sh.BaseModel):
    def __init__(self, factor=1.0):
        self.factor = factor

    def fit(self, history):
        self.n_periods_ = history.n_periods
        return self

    def predict(self, history):
        return np.tile(self.factor * np.nanmean(history.sales, axis=1), (history.horizon, 1))


def mean(history, future):
    return future.unique_id.map(history.groupby("unique_id").y.mean())


def only(func, frame=PAST, **options):
    return fitted(frame, models=[("mine", sh.FunctionModel(func))], postprocessor=None, **options)


def test_the_default_models_are_what_none_stands_for():
    options = {"estimator": Ridge(), "per_step": True}
    given, default = fitted(PAST, models=sh.default_models(**options)), fitted(PAST, **options)
    assert_frame_equal(given.forecast(None, [0.9]), default.forecast(None, [0.9]))


def test_names_mean_nothing_to_the_forecaster():
    models = [model for _, model in sh.default_models(Ridge())]
    swapped = fitted(PAST, models=list(zip(["smoothing", "x", "level"], models, strict=True)))
    assert_frame_equal(
        swapped.forecast(None, [0.9]), fitted(PAST, estimator=Ridge()).forecast(None, [0.9])
    )


@pytest.mark.parametrize("partition_by", [None, "store"])
def test_a_further_model_is_one_class(partition_by):
    model = fitted(PAST, models=[("mean", Mean())], postprocessor=None, partition_by=partition_by)
    assert_allclose(model.predict(FUTURE), mean(PAST, FUTURE))
    new = pd.concat([FUTURE, FUTURE[:4].assign(unique_id="a new one")])
    plan = model.update(new.drop(columns="y"), new.y).forecast().query("level == 'bottom'")
    assert_allclose(plan.forecast, mean(pd.concat([PAST, new]), plan))
    assert model.named_models_["mean"].n_periods_ == 76
    account = sh.explain_forecast(model, "s3", detail=True).set_index("term").amount
    assert account[["recent level", "model mean"]].sum() == pytest.approx(
        FRAME.y[FRAME.unique_id == "s3"].mean()
    )


def test_models_are_tuned_by_name():
    forecaster = sh.HierarchicalForecaster(
        levels=LEVELS, horizon=4, models=[("mean", Mean()), SMOOTHING]
    )
    assert forecaster.get_params()["mean__factor"] == 1
    grid = {"mean__factor": [0.5, 1.0, 2.0], "smoothing": ["drop"]}
    search = GridSearchCV(
        forecaster, grid, cv=sh.PanelTimeSeriesSplit(1, horizon=4), scoring=sh.hierarchical_scorer()
    )
    search.fit(FRAME.drop(columns="y"), FRAME.y)
    assert search.best_params_["mean__factor"] == 1
    assert search.best_estimator_.blend_ == {"mean": 1}
    assert forecaster.models[1] == SMOOTHING


def test_the_default_models_are_tuned_by_name_too():
    forecaster = sh.HierarchicalForecaster(levels=[[]], horizon=4)
    forecaster = clone(forecaster.set_params(level__estimator__num_leaves=3))
    assert forecaster.get_params()["level__estimator__num_leaves"] == 3
    assert forecaster.get_params()["season__estimator"] is None


def test_a_fixed_blend_is_the_weighted_mean():
    models = [("one", Mean()), ("three", Mean(3)), ("unused", sh.FunctionModel(lambda *_: 1 / 0))]
    model = fitted(PAST, models=models, blend={"one": 3, "three": 1}, postprocessor=None)
    assert_allclose(model.predict(FUTURE), 1.5 * mean(PAST, FUTURE))


@pytest.mark.parametrize(
    "useless",
    [
        lambda past, future: np.zeros(len(future)),
        lambda past, future: np.full(len(future), past.y.mean()),
        lambda past, future: 1000 * mean(past, future),
        lambda past, future: (
            np.random.default_rng(0).uniform(0, 2, len(future)) * mean(past, future)
        ),
    ],
    ids=["zeros", "constant", "thousandfold", "noise"],
)
def test_a_useless_model_gets_no_weight(useless):
    models = [("mean", Mean(1.01)), SMOOTHING]  # zeros could cancel its bias
    with_it = fitted(PAST, models=[*models, ("useless", sh.FunctionModel(useless))])
    assert with_it.blend_["useless"] < 0.01
    assert_allclose(with_it.predict(FUTURE), fitted(PAST, models=models).predict(FUTURE))


def test_a_model_that_knows_the_truth_gets_the_weight():
    oracle = sh.FunctionModel(lambda _, future: future.merge(FRAME, on=["unique_id", "ds"]).y)
    assert fitted(PAST, models=[SMOOTHING, ("oracle", oracle)]).blend_["oracle"] > 0.99


def test_what_the_function_is_given(to_frame):
    frame = FRAME.assign(
        price=FRAME.index % 5 + 1.0, deal=np.where(FRAME.index % 7, "none", "flyer")
    )
    frame.loc[[3, 4], "y"] = [-2, np.nan]
    frame.loc[80:99, "y"], frame.loc[190:210, "y"], frame.loc[240:319, "y"] = 0, 0, 0
    past, future = cut(frame, 4)
    calls = []

    def record(history, ahead):
        calls.append((history, ahead))
        return np.ones(len(ahead))

    forecaster = sh.HierarchicalForecaster(
        levels=LEVELS, horizon=4, models=[("f", sh.FunctionModel(record))]
    )
    forecaster.fit(to_frame(past.drop(columns="y")), past.y).forecast(to_frame(future))
    assert type(calls[-1][0]) is type(to_frame(past))
    for history, ahead in calls:  # the holdout's calls see nothing after their origins
        assert as_pandas(history).ds.max() + pd.Timedelta(weeks=1) == as_pandas(ahead).ds.min()
        assert "y" not in ahead.columns
    past.loc[190:210, "y"] = np.nan  # an outage; s1 launches late, and s3 never sells
    for given, expected in zip(
        calls[-1], [past.drop(range(80, 100)), future.drop(columns="y")], strict=True
    ):
        expected = expected.query("unique_id != 's3'").sort_values(
            ["unique_id", "ds"], ignore_index=True
        )
        assert_frame_equal(as_pandas(given), expected, check_like=True, check_dtype=False)


def test_a_returned_frame_is_matched_on_its_keys():
    def shuffled(history, future):
        return (
            future[["ds", "unique_id"]]
            .assign(ETS=mean(history, future))
            .sample(frac=1, random_state=0)
        )

    assert_array_equal(only(shuffled).predict(FUTURE), only(mean).predict(FUTURE))


def test_a_short_history_still_gives_the_function_a_whole_horizon():
    model = only(
        lambda _, future: np.tile(np.arange(6), future.unique_id.nunique()),
        panel(n_periods=10).assign(price=2.5),
        horizon=6,
    )
    assert model.forecast().forecast[-6:].tolist() == list(range(6))


def test_an_explanation_does_not_forecast_again():
    calls = []
    result = only(lambda *frames: calls.append(1) or mean(*frames)).forecast_result(FUTURE)
    calls.clear()
    assert "model mine" in sh.explain_forecast(result, "store=N", detail=True).term.tolist()
    assert sh.forecast_drivers(result, detail=True).term.tolist() == ["model mine"]
    assert not calls
    assert_allclose(result.model_forecasts["mine"], result.series_forecast)


@pytest.mark.parametrize(
    ("func", "error", "message"),
    [
        (lambda *_: {}["price"], RuntimeError, "KeyError.'price'"),
        (lambda *_: int("x"), ValueError, "invalid literal"),
        (lambda *_: None, ValueError, "each of the 48 rows.*NoneType"),
        (lambda _, future: np.ones(47), ValueError, r"12 series by 4 periods.*\(47,\)"),
        (lambda _, future: future, ValueError, "one column of forecasts"),
        (
            lambda _, f: np.where(f.unique_id == "s7", np.nan, 1),
            ValueError,
            "'s7' at 2022-.* is nan",
        ),
        (lambda _, f: f[["unique_id", "ds"]].replace("s7", "x").assign(v=1), ValueError, "'s7' at"),
    ],
)
def test_a_failing_model_is_named(func, error, message):
    with pytest.raises(error, match=f"The model 'mine' failed: .*{message}"):
        only(func)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"models": [SMOOTHING], "per_step": True}, ValueError, "per_step= configures the default"),
        ({"models": [SMOOTHING], "estimator": Ridge()}, ValueError, "default_models.estimator="),
        ({"models": [Mean()]}, TypeError, "list of .name, model. pairs"),
        ({"models": [("ridge", Ridge())]}, TypeError, "'ridge' is not a base model.*LagModel"),
        ({"models": [SMOOTHING, SMOOTHING]}, ValueError, "name 'smoothing' cannot be used"),
        ({"models": [("horizon", Mean())]}, ValueError, "name 'horizon' cannot be used"),
        ({"models": [("mean", "drop")]}, ValueError, "no model that is not dropped"),
        ({"models": [SMOOTHING], "blend": {"level": 1}}, ValueError, "some of 'smoothing'"),
        ({"models": [("base", sh.BaseModel())]}, RuntimeError, "'base' failed.*predict"),
    ],
)
def test_bad_models(options, error, message):
    with pytest.raises(error, match=message):
        fitted(PAST, **options)
