import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import skforecast_hier as sh
from tests.forecasting.panels import cut, fitted, panel

FRAME = panel(n_periods=110, season=0.3).assign(promo=np.random.default_rng(1).random(880) < 0.3)
PAST, FUTURE = cut(FRAME.assign(y=FRAME.y * (1 + FRAME.promo)), 4)
X, Y = PAST.drop(columns="y"), PAST.y


@pytest.fixture(scope="module")
def forecaster():
    return fitted(PAST)


@pytest.mark.parametrize(
    "regressor",
    [
        sh.DemandRegressor(),
        sh.DemandRegressor(power=0),
        LGBMRegressor(objective="poisson", verbosity=-1, n_jobs=1),
        sh.TweedieSampleWeighter(sh.EarlyStoppingRegressor(patience=5)),
    ],
    ids=["tweedie", "squared", "lightgbm", "wrapped"],
)
def test_contributions_sum_to_the_forecast(regressor, to_frame):
    if isinstance(regressor, LGBMRegressor) and lightgbm.__version__.startswith("4.6"):
        to_frame = pd.DataFrame.copy  # it takes no polars frames
    model = make_pipeline(sh.LagFeatures(4, extras=[]), clone(regressor)).fit(to_frame(X), Y)
    table = sh.feature_contributions(model, to_frame(FUTURE))
    assert type(table) is type(to_frame(X))
    assert_allclose(table.to_numpy().sum(axis=1), model.predict(to_frame(FUTURE)))
    assert (np.sign(table["promo"].to_numpy()) == np.where(FUTURE.promo, 1, -1)).all()


def test_raw_contributions_are_shapley_values():
    table = pd.DataFrame({"a": [0, 0, 1, 1] * 50, "b": [0, 1] * 100})
    model = sh.DemandRegressor().fit(table, 1 + 5 * table.a * table.b + table.a)
    score = np.log(model.predict(table[:4])).reshape(2, 2)
    expected = (score[1].mean() - score.mean() + score[1, 1] - score[:, 1].mean()) / 2
    assert sh.feature_contributions(model, table, raw=True).a[3] == pytest.approx(expected)
    with pytest.raises(TypeError, match="permutation_importance"):
        sh.feature_contributions(Ridge().fit(table, table.a), table)


@pytest.mark.parametrize("node", ["s3", "store=N", "total"])
@pytest.mark.parametrize(
    "options", [{}, {"partition_by": "dept", "per_step": True}, {"estimator": Ridge()}], ids=str
)
@pytest.mark.parametrize("detail", [False, True])
def test_the_account_runs_to_the_base_and_the_reconciled_forecast(
    node, options, detail, forecaster
):
    model, date = fitted(PAST, **options) if options else forecaster, FUTURE.ds.iloc[2]
    account = sh.explain_forecast(model, node, date, FUTURE, detail=detail).set_index("term")
    row = model.forecast(FUTURE).set_index(["unique_id", "ds"]).loc[node, date]
    assert_allclose(
        account.running_total[["base forecast", "forecast"]], [row.base_forecast, row.forecast]
    )
    assert "closures and launches" not in account.index  # which would hide any gap
    assert "promo" in account.index
    assert ("lag1" in account.index) == (detail and "estimator" not in options)


def test_the_account_names_what_it_cannot_find(forecaster):
    with pytest.raises(ValueError, match="node names 'nowhere'"):
        sh.explain_forecast(forecaster, "nowhere")
    with pytest.raises(ValueError, match="not one of the periods forecast, from 2023-01-15"):
        sh.explain_forecast(forecaster, date="2020-01-05")


def test_the_promotion_is_a_main_driver(forecaster):
    assert sh.forecast_drivers(forecaster, FUTURE).term[:2].str.startswith("promo").any()


def test_forecast_display(forecaster):
    sales, _, forecast = sh.ForecastDisplay.from_forecaster(
        forecaster, "store=S", FUTURE, n_periods=20
    ).ax_.lines
    assert_allclose(sales.get_ydata(), PAST.query("store == 'S'").groupby("ds").y.sum()[-20:])
    assert_allclose(
        forecast.get_ydata(), forecaster.forecast(FUTURE).query("unique_id == 'store=S'").forecast
    )


def test_forecast_display_marks_what_was_set_aside():
    dates = sorted(PAST.ds.unique())
    is_out = (PAST.unique_id == "s0") & PAST.ds.isin(dates[-2:])
    sales = PAST.assign(y=PAST.y.mask(is_out, 0), in_stock=~is_out)
    forecaster = sh.HierarchicalForecaster(levels=[[]], horizon=2, available_col="in_stock")
    forecaster.fit(sales.drop(columns="y"), sales.y)
    series, total = (sh.ForecastDisplay.from_forecaster(forecaster, n) for n in ("s0", "total"))
    assert list(pd.to_datetime(series.ax_.lines[1].get_xdata())) == dates[-2:]
    assert not total.is_set_aside.any()


def test_explanation_display(forecaster):
    display = sh.ExplanationDisplay.from_forecaster(forecaster, "s0", detail=True, max_terms=3)
    assert len(display.ax_.patches) == 5  # three terms, the others and the reconciliation
    assert display.ax_.lines[-1].get_xdata()[0] == pytest.approx(
        display.account.running_total.iloc[-1]
    )


def test_uplift_display(forecaster):
    sales, baseline, uplift, *_ = sh.UpliftDisplay.from_forecaster(
        forecaster, "store=S", FUTURE, n_periods=9
    ).ax_.containers
    plan = forecaster.forecast(FUTURE, uplift=True).query("unique_id == 'store=S'")
    assert_allclose(sales.datavalues, PAST.query("store == 'S'").groupby("ds").y.sum()[-9:])
    assert_allclose(uplift.datavalues, plan.uplift.clip(0), atol=1e-9)
    assert_allclose(baseline.datavalues + uplift.datavalues, plan.forecast)


def test_price_response_display_is_the_forecast_at_other_prices(forecaster):
    price = np.random.default_rng(2).choice([8.0, 10, 10], len(FRAME))
    past, future = cut(FRAME.assign(price=price, y=(FRAME.y * (10 / price) ** 2).round()), 4)
    model, date = fitted(past), future.ds.iloc[1]
    curve = sh.PriceResponseDisplay.from_forecaster(model, "store=S", date, future).ax_.lines[0]
    cells = (future.store == "S") & (future.ds == date)
    for change, shown in curve.get_xydata()[[0, 8, -1]]:
        changed = future.assign(price=future.price * (1 + change * cells))
        assert shown == pytest.approx(model.predict(changed)[cells].sum(), rel=1e-5)
    with pytest.raises(ValueError, match="no price with an effect"):
        sh.PriceResponseDisplay.from_forecaster(forecaster)


def test_error_display(forecaster):
    results = sh.backtest(forecaster, X, Y, cv=1)
    bars = sh.ErrorDisplay.from_backtest(results, within="step").ax_.containers[1]
    assert_allclose(bars.datavalues, sh.evaluate(results.query("step == 2")).wape)


def test_split_display_shows_a_sample_as_a_share():
    display = sh.SplitDisplay.from_splitter(sh.LastYearTimeSeriesSplit(4), X)
    assert display.test.sum() == pytest.approx(2)
    assert_allclose(display.train + display.test, 1)


@pytest.mark.parametrize("kind", ["beeswarm", "cohort", "correlation"])
def test_contribution_display(kind):
    table = sh.LagFeatures(4, extras=[]).fit_transform(X, Y).rename(columns={"promo": r"$\promo$"})
    model = sh.DemandRegressor().fit(table, Y)
    display = sh.ContributionDisplay.from_estimator(
        model, table, kind=kind, cohorts=X.store, max_features=5
    )
    display.figure_.canvas.draw()
    assert display.names[0] == r"$\promo$"
    assert len(display.ax_.get_yticklabels()) == 5


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        sh.SplitDisplay.from_splitter(sh.PanelTimeSeriesSplit(horizon=2), X)
