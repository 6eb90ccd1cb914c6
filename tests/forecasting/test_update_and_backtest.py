import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import skforecast_hier as sh
from tests.forecasting.panels import LEVELS, cut, fitted, panel
from tests.helpers import as_pandas

SALES = sh.make_retail_panel(10, 2, 70, drop_zeros=True)
X, Y = SALES.drop(columns="y"), SALES.y
FORECASTER = sh.HierarchicalForecaster(levels=[[], ["store"]], horizon=3)


def updated(model, rows):
    return model.update(rows.drop(columns="y"), rows.y)


@pytest.mark.parametrize("partition_by", [None, "store"])
def test_update_moves_the_origin_and_takes_launches(partition_by):
    past, new = cut(panel().assign(price=lambda f: 2.5 + f.index % 2), 10)
    model = fitted(past, partition_by=partition_by)
    trained = model.estimator_
    launch = new.query("unique_id == 's0'").assign(unique_id="new", dept="w", y=100)
    new = pd.concat([new.query("unique_id != 's1'"), launch])
    plan = updated(model, new).forecast(quantiles=[0.9])
    assert model.estimator_ is trained
    assert model.hierarchy_ == sh.Hierarchy.from_frame(pd.concat([past, new]), LEVELS)
    assert plan.ds.min() == new.ds.max() + pd.Timedelta(weeks=1)
    assert sh.is_coherent(plan, model.hierarchy_)
    mean = plan.groupby("unique_id").forecast.mean()
    assert_allclose(mean[["new", "dept=w", "s0"]], [100, 100, 20], rtol=0.25)
    assert mean["s1"] < 13  # it has had no rows, and so no sales


def test_restated_weeks_replace_the_old_ones():
    past, new = cut(panel().assign(promo=lambda f: f.index % 7 == 0), 6)
    plain = updated(fitted(past), new)
    restated = updated(fitted(past), new.assign(y=500, promo=False))
    assert restated.forecast().forecast[0] > 2 * plain.forecast().forecast[0]
    assert_frame_equal(updated(restated, new).forecast(), plain.forecast())


def test_a_failed_update_changes_nothing():
    past, new = cut(panel(), 3)
    model = fitted(past, partition_by="store")
    before = model.forecast()
    for rows, message in [
        (new.assign(y=np.inf), "infinite"),
        (new[new.ds > new.ds.min()], "No series has a row from 2022-06-26 to 2022-06-26"),
        (new.assign(ds=new.ds + pd.Timedelta(weeks=5000)), "Correct the date"),
        (new[:1].assign(unique_id="new", store="W"), "'store=W' is new"),
    ]:
        with pytest.raises(ValueError, match=message):
            updated(model, rows)
    assert_frame_equal(model.forecast(), before)


def test_backtest_equals_fitting_by_hand(to_frame):
    result = as_pandas(sh.backtest(FORECASTER, to_frame(X), Y.to_numpy(), cv=2, quantiles=[0.5]))
    past, future = cut(SALES, 3)
    last = result[result.cutoff == past.ds.max()].reset_index(drop=True)
    plan = (
        fitted(past, 3, levels=FORECASTER.levels)
        .forecast_result(future, hindsight=True)
        .to_frame([0.5])
    )
    assert_allclose(
        last[["forecast", "base_forecast", "q50"]], plan[["forecast", "base_forecast", "q50"]]
    )
    totals = SALES.groupby("ds").y.sum()
    assert_allclose(last.y[:3], totals[-3:])
    assert_allclose(last.naive_mse[0], (totals[:-3].diff() ** 2).mean())
    assert last.step.tolist() == [1, 2, 3] * (len(last) // 3)


def test_actuals_after_an_origin_change_none_of_its_forecasts():
    altered = Y.where(X.ds < X.ds.max() - pd.Timedelta(weeks=5), 1000)
    first = [
        sh.backtest(FORECASTER, X, y, cv=2, quantiles=[0.1]).query("cutoff == cutoff.min()")
        for y in (Y, altered)
    ]
    assert_frame_equal(*(result.drop(columns="y") for result in first))


def test_backtest_updates_between_refits_and_reports_progress():
    calls = []
    always = sh.backtest(FORECASTER, X, Y)
    sometimes = sh.backtest(
        FORECASTER, X, Y, refit=2, progress=lambda *counts: calls.append(counts)
    )
    assert (always.forecast == sometimes.forecast).groupby(always.cutoff).all().tolist() == [
        True,
        False,
        True,
    ]
    assert sh.wape(always.forecast, sometimes.forecast) < 0.05
    assert calls == [(2, 3), (3, 3)]


def test_series_that_launch_after_an_origin_are_left_out_of_it():
    frame = panel().query("unique_id != 's0' or ds > '2022-06-05'")
    result = sh.backtest(
        sh.HierarchicalForecaster(levels=LEVELS, horizon=4), frame.drop(columns="y"), frame.y, cv=2
    )
    assert result.query("level == 'bottom'").groupby("cutoff").unique_id.nunique().tolist() == [
        7,
        8,
    ]


@pytest.mark.parametrize("metric", ["wrmsse", "mase", "wape"])
def test_the_scorer_is_the_backtests_mean_over_levels(metric):
    cv = sh.PanelTimeSeriesSplit(1, horizon=3)
    score = cross_val_score(FORECASTER, X, Y, cv=cv, scoring=sh.hierarchical_scorer(metric))
    assert_allclose(-score, sh.evaluate(sh.backtest(FORECASTER, X, Y, cv=cv), by=None)[metric])


def test_the_scorer_takes_a_pipeline():
    past, future = cut(panel(), 4)
    model = make_pipeline(sh.LagFeatures(4), sh.DemandRegressor()).fit(
        past.drop(columns="y"), past.y
    )
    errors = future.assign(error=model.predict(future) - future.y)
    by_store = errors.groupby(["store", "ds"]).error.sum().abs().sum()
    expected = (by_store + errors.error.abs().sum()) / 2 / future.y.sum()
    assert sh.hierarchical_scorer("wape", levels=[["store"]])(
        model, future, future.y
    ) == pytest.approx(-expected)
    with pytest.raises(TypeError, match="use demand_scorer"):
        sh.hierarchical_scorer()(model[-1], future, future.y)


def test_folds_that_are_not_in_time_order_are_refused():
    with pytest.raises(ValueError, match="PanelTimeSeriesSplit"):
        sh.backtest(FORECASTER, X, Y, cv=KFold(2, shuffle=True, random_state=0))


def test_a_covariate_that_all_series_shared_may_come_to_differ():
    past, rest = cut(panel().assign(promo=0), 6)
    new, future = cut(rest, 4)
    model = updated(fitted(past), new.assign(promo=new.unique_id == "s0"))
    assert model.predict(future).mean() == pytest.approx(20, rel=0.1)


def test_a_fitted_forecaster_keeps_the_parameters_of_its_fit():
    model = fitted(panel(n_periods=30), blend={"season": 1})
    assert model.blend_ == {"level": 0, "season": 1, "smoothing": 0}
    before = model.forecast()
    assert_frame_equal(model.set_params(horizon=6).forecast(), before)


def test_a_splitters_gap_is_not_scored():
    frame = panel()
    week = frame.index % 80
    folds = [(np.flatnonzero(week < 76), np.flatnonzero(week > 77))]
    result = sh.backtest(
        sh.HierarchicalForecaster(levels=[[]], horizon=4),
        frame.drop(columns="y"),
        frame.y,
        cv=folds,
    )
    assert (result.y.isna() == (result.step <= 2)).all()


def test_an_unobserved_series_is_left_out_of_every_sum_alike():
    frame = panel().assign(y=lambda f: f.y.where(f.index != 79))
    forecaster = sh.HierarchicalForecaster(levels=[[]], horizon=2)
    last = sh.backtest(forecaster, frame.drop(columns="y"), frame.y, cv=1).query("step == 2")
    sums = last.dropna(subset="y").groupby("level")[["y", "forecast", "seasonal_naive"]].sum()
    assert_allclose(sums.loc["total"], sums.loc["bottom"])
    cv = sh.PanelTimeSeriesSplit(1, horizon=2)
    assert cross_val_score(forecaster, frame.drop(columns="y"), frame.y, cv=cv)[0] > -1


def test_a_small_update_keeps_the_effects_and_a_new_series_takes_its_groups():
    table = sh.make_retail_panel(12, 4, 100).astype({"unique_id": str})
    past, new = cut(table, 1)
    label = new.unique_id.iloc[0]
    model = fitted(
        past[past.unique_id != label], levels=[[], ["item"]], covariates=["price", "promo"]
    )
    before = model.effects_.set_index(["covariate", "unique_id"]).effect
    after = updated(model, new).effects_.set_index(["covariate", "unique_id"]).effect
    assert_allclose(after[before.index], before)
    siblings = new.unique_id[new.item == new.item.iloc[0]][1:]
    assert after["price", label] == pytest.approx(before["price"][siblings].mean(), rel=0.01)
    assert np.isfinite(model.forecast(quantiles=[0.9]).q90).all()


def test_a_first_promotion_is_learned_however_small_the_update():
    table = panel().assign(promo=lambda f: (f.ds == f.ds.max()) & (f.store == "N"))
    past, new = cut(table.assign(y=table.y * (1 + 2 * table.promo)), 1)
    effects = updated(fitted(past), new).effects_
    assert effects.effect[effects.covariate == "promo"].mean() > 2


def test_an_id_beside_its_other_spelling_is_a_new_series():
    past, new = cut(panel(), 1)
    label = new.unique_id.iloc[0]
    both = pd.concat([new, new[:1].assign(unique_id=label.swapcase(), y=3)])
    history = updated(fitted(past), both).history_
    last = dict(zip(history.keys.labels, history.sales[:, -1], strict=True))
    assert (last[label], last[label.swapcase()]) == (new.y.iloc[0], 3)
