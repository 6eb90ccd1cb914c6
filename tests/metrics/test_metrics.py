import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from skforecast_hier import demand_scorer, evaluate, selling_classes
from tests.forecasting.panels import panel
from tests.helpers import as_pandas, seeds


def results(seed=0):
    """Two folds of three steps, for six series in two levels, and their history."""
    rng = np.random.default_rng(seed)
    history = panel(6, 16, freq=None).assign(
        y=rng.gamma(2, 1, 96) * np.repeat(4.0 ** np.arange(6), 16)
    )
    rows = history[history.ds >= 10].rename(columns={"store": "level"})
    rows = rows.assign(
        cutoff=np.where(rows.ds < 13, 9, 12), forecast=rows.y * rng.uniform(0.5, 2, 36)
    )
    return rows.assign(
        step=rows.ds - rows.cutoff, q10=0.7 * rows.forecast, q90=1.1 * rows.forecast
    ), history


def by_hand(rows, history):
    units = []
    for (cutoff, name), unit in rows.groupby(["cutoff", "unique_id"]):
        past = history.y[(history.unique_id == name) & (history.ds <= cutoff)]
        error = unit.forecast - unit.y
        units.append({
            "cutoff": cutoff,
            "weight": past[-3:].sum(),
            "mase": error.abs().mean() / past.diff().abs().mean(),
            "rmsse": np.sqrt((error**2).mean() / (past.diff() ** 2).mean()),
            "inside": unit.y.between(unit.q10, unit.q90).mean(),
        })  # fmt: skip
    units = pd.DataFrame(units)

    def weighted(name):
        return np.mean(
            [np.average(fold[name], weights=fold.weight) for _, fold in units.groupby("cutoff")]
        )

    pinball = np.mean([mean_pinball_loss(rows.y, rows[f"q{p}"], alpha=p / 100) for p in (10, 90)])
    return {
        "wape": (rows.forecast - rows.y).abs().sum() / rows.y.sum(),
        "bias": rows.forecast.sum() / rows.y.sum() - 1,
        "mase": units.mase.mean(),
        "rmsse": units.rmsse.mean(),
        "wrmsse": weighted("rmsse"),
        "coverage": weighted("inside"),
        "pinball": pinball,
        "scaled_crps": 2 * pinball / rows.y.mean(),
    }


@given(seeds)
def test_scores_equal_their_definitions(seed):
    rows, history = results(seed)
    for by in (["level"], ["level", "step"]):
        expected = pd.DataFrame([by_hand(group, history) for _, group in rows.groupby(by)])
        assert_allclose(evaluate(rows, by=by, history=history)[expected.columns], expected)
    by_level = evaluate(rows, history=history)[expected.columns]
    assert_allclose(
        evaluate(rows, by=None, history=history)[expected.columns].iloc[0], by_level.mean()
    )


def test_a_large_and_a_tiny_series_pool_their_volume(to_frame):
    rows = pd.DataFrame(
        {"unique_id": ["large", "tiny", "unseen"], "y": [999, 1, np.nan], "forecast": [989, 6, 50]}
    )
    scores = evaluate(to_frame(rows))
    assert type(scores) is type(to_frame(rows))
    assert as_pandas(scores).to_dict("records") == [
        {"model": "forecast", "wape": pytest.approx(0.015), "bias": pytest.approx(-0.005)}
    ]


def test_differences_from_a_baseline():
    rows, history = results()
    rows = rows.assign(naive=2 * rows.y)
    plain = evaluate(rows, models=["forecast", "naive"], history=history).set_index(
        ["model", "level"]
    )
    versus = evaluate(rows, baseline="naive", history=history)
    assert_allclose(versus.wrmsse, plain.wrmsse["forecast"] - plain.wrmsse["naive"])
    assert plain.coverage["naive"].isna().all()


def test_selling_classes_group_the_scores():
    rows, history = results()
    rows = rows.query("cutoff == 9").drop(columns="level")
    volume = history.query("7 <= ds <= 9").groupby("unique_id").y.sum()
    classes = rows.unique_id.map(pd.Series(selling_classes(volume), volume.index))
    expected = (rows.forecast - rows.y).groupby(classes).sum() / rows.y.groupby(classes).sum()
    scores = evaluate(rows, by="selling_class", history=history)
    assert scores.selling_class.tolist() == ["A", "B", "C"]
    assert_allclose(scores.bias, expected)


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda f: f.drop(columns="y"), {}, "'y' is missing"),
        (lambda f: f.assign(forecast=np.nan), {}, "no finite forecast for 's0'"),
        (lambda f: f, {"by": "region"}, "'region' is missing"),
        (lambda f: f, {"by": "selling_class"}, "Pass history="),
    ],
)
def test_bad_input(edit, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(edit(results()[0]), **options)


def test_demand_scorers():
    X, y = np.zeros((4, 1)), np.array([-1, 0, 3, 8])
    model = DummyRegressor(strategy="constant", constant=2).fit(X, y)
    assert demand_scorer("wape")(model, X, y) == pytest.approx(-12 / 12)
    assert demand_scorer()(model, X, y) == pytest.approx(-14 / 12)
    expected = mean_tweedie_deviance(y.clip(0), [2] * 4, power=1.2)
    assert demand_scorer("tweedie_deviance", power=1.2)(model, X, y) == pytest.approx(-expected)
