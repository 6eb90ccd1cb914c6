"""Sales tables that break other tools."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skforecast_hier as sh
from skforecast_hier import (
    HierarchicalForecaster,
    ReconcilerTransformer,
    TopDownAligner,
    is_coherent,
)
from tests.forecasting.panels import LEVELS, cut, fitted, panel


def forecast(frame, horizon=4, **options):
    """Hold the last periods out, and give their rows with the forecast."""
    past, future = cut(frame, horizon)
    model = fitted(past, horizon, **options)
    return future.assign(forecast=model.predict(future.drop(columns="y")))


def test_an_export_without_its_zeros_gives_the_same_forecast():
    frame = panel(40, rate=0.8).assign(price=lambda f: 1.5 + f.unique_id.str[-1].astype(int))
    past, future = cut(frame, 4)
    results = [fitted(rows).predict(future) for rows in (past, past[past.y > 0])]
    assert_array_equal(*results)
    assert results[0].mean() == pytest.approx(0.8, rel=0.2)


def test_a_missing_price_is_not_learned_as_no_sale():
    frame = panel(rate=0.8).assign(price=lambda f: np.where(f.y > 0, 2.5, np.nan))
    result = forecast(frame)
    assert result.forecast[result.y == 0].mean() == pytest.approx(0.8, rel=0.25)


def test_gaps_are_zeros_unless_they_are_declared_missing():
    past, future = cut(panel(), 4)
    halved = past.sample(frac=0.5, random_state=0)
    assert fitted(halved).predict(future).mean() == pytest.approx(10, rel=0.2)
    assert fitted(halved, gaps="missing").predict(future).mean() == pytest.approx(20, rel=0.05)
    blanked = past.assign(y=halved.y)
    assert fitted(blanked).predict(future).mean() == pytest.approx(20, rel=0.05)


def test_young_old_delisted_and_unsold_series_together():
    frame = panel(n_periods=156)
    week = frame.groupby("unique_id").cumcount()
    frame = frame[
        ~((frame.unique_id == "s0") & (week < 149)) & ~((frame.unique_id == "s1") & (week > 110))
    ]
    frame.loc[frame.unique_id == "s2", "y"] = 0
    frame.loc[(frame.unique_id == "s3") & (week < 140), "y"] = 0
    plan = fitted(cut(frame, 4)[0]).forecast()
    mean = plan.groupby("unique_id").forecast.mean()
    assert_allclose(mean[["s0", "s3", "s4"]], 20, rtol=0.3)
    assert mean["s1"] < 1
    assert mean["s2"] == 0


@pytest.mark.parametrize("rate", [20, 0.6])
def test_a_closure_a_year_ago_is_no_season(rate):
    frame = panel(n_series=30, n_periods=130, rate=rate)
    frame.loc[(frame.store == "N") & frame.groupby("unique_id").cumcount().between(64, 90), "y"] = 0
    assert_allclose(forecast(frame).groupby("store").forecast.mean(), rate, rtol=0.15)


def test_a_stock_out_that_has_ended_is_no_level():
    frame = panel()
    frame.loc[
        (frame.unique_id == "s0") & frame.groupby("unique_id").cumcount().between(55, 73), "y"
    ] = 0
    assert_allclose(forecast(frame).groupby("unique_id").forecast.mean(), 20, rtol=0.2)


@pytest.mark.parametrize(("end", "low", "high"), [("2023-06-25", 0, 2), ("2023-11-26", 12, 28)])
def test_a_christmas_item(end, low, high):
    frame = panel(n_periods=208, start="2020-01-05").query("ds <= @end")
    frame.loc[(frame.unique_id == "s0") & (frame.ds.dt.month < 11), "y"] = 0
    result = forecast(frame).query("unique_id == 's0'")
    assert low <= result.forecast.mean() <= high


def test_closed_days_and_a_promotion_every_other_week():
    frame = panel(n_periods=1099, freq="D", start="2021-01-01")
    frame = frame.assign(promo=(frame.ds - pd.Timestamp("2021-12-27")).dt.days // 7 % 2)
    frame = frame.assign(y=frame.y * (1 + frame.promo))
    closed = (frame.ds.dt.day_of_week == 6) | (frame.ds.dt.strftime("%m%d") == "1227")
    past, future = cut(frame, 14)
    result = future.assign(forecast=fitted(past[~closed[past.index]], 14).predict(future))
    assert (result.forecast[closed] == 0).all()
    assert_allclose(
        result[~closed[result.index]].groupby("promo").forecast.mean(), [20, 40], rtol=0.08
    )


def test_the_horizon_counts_from_the_closed_day_after_the_last_row():
    frame = panel(n_periods=70, freq="D", start="2024-01-01")
    frame = frame[frame.ds.dt.day_of_week < 6]
    model = fitted(frame[frame.ds < "2024-03-04"], 6)
    assert model.predict(frame[frame.ds >= "2024-03-04"]).mean() == pytest.approx(20, rel=0.1)
    assert model.forecast().ds.nunique() == 6


def test_an_open_flag_shuts_single_stores():
    frame = panel(n_periods=120, freq="D")
    shut = (frame.store == "N") & (frame.ds.dt.day % 5 == 0)
    result = forecast(frame.assign(open=~shut, y=frame.y * ~shut), 7)
    assert (result.forecast[~result.open] == 0).all()
    assert_allclose(result[result.open].groupby("store").forecast.mean(), 20, rtol=0.06)


def test_a_return_and_a_category_that_never_sold():
    frame = panel()
    frame.loc[frame.store == "N", "y"], frame.loc[100, "y"] = 0, -1
    for options in ({}, {"partition_by": "store"}):
        means = forecast(frame, **options).groupby("store").forecast.mean()
        assert_allclose(means, [0, 20], atol=1.5)


@pytest.mark.parametrize("value", [0, 7])
def test_constant_sales(value):
    model = fitted(panel().assign(y=value))
    plan = model.forecast(quantiles=[0.1, 0.9])
    assert_allclose(plan.query("level == 'bottom'")[["forecast", "q10", "q90"]], value, rtol=0.01)
    assert is_coherent(plan, model.hierarchy_)


def test_a_signed_target_is_not_floored():
    frame = panel()
    result = forecast(frame.assign(y=frame.y - np.where(frame.store == "N", 40, 0)))
    assert_allclose(result.groupby("store").forecast.mean(), [-20, 20], rtol=0.1)


def test_grams_and_tonnes_agree():
    frame = panel(n_periods=120, season=0.3)
    grams, tonnes = (forecast(frame.assign(y=frame.y * unit)).forecast for unit in (1e3, 1e-3))
    assert_allclose(grams, tonnes * 1e6, rtol=1e-5)


def test_new_series_follow_their_group_and_count_in_the_totals():
    frame = panel()
    past, future = cut(frame.assign(y=frame.y * np.where(frame.store == "N", 5, 1)), 4)
    model = fitted(past)
    new = future.query("unique_id == 's0'").iloc[1:].assign(unique_id="new", dept="unseen")
    before, after = (
        model.forecast(rows, [0.1, 0.9]).set_index(["unique_id", "ds"])
        for rows in (future, pd.concat([future, new]))
    )
    assert_allclose(after.forecast["new"], [0, 100, 100, 100], rtol=0.15)
    assert_allclose(after.forecast["total"], before.forecast["total"] + after.forecast["new"])
    assert_allclose(after.forecast["dept=unseen"], after.forecast["new"])
    width = after.q90 - after.q10
    assert width["new"].max() > width["s0"].max()
    with pytest.raises(ValueError, match="'new' is new, so its tags are needed"):
        model.predict(new.drop(columns="store"))


def test_earlier_launches_set_how_a_new_series_opens():
    frame = panel(n_series=40)
    week, late = frame.groupby("unique_id").cumcount(), frame.unique_id.str.len() > 2
    past, future = cut(
        frame.assign(y=np.where(late & (week < 36), frame.y // 4, frame.y))[~late | (week >= 30)], 4
    )
    assert fitted(past).predict(future[:4].assign(unique_id="new")).mean() == pytest.approx(
        6, rel=0.3
    )


def test_a_price_signals_the_launch_of_a_listed_series():
    past, future = cut(panel().assign(price=lambda f: 2 + f.index % 3 / 10), 4)
    past.loc[past.unique_id.isin(["s0", "s1"]), ["y", "price"]] = [0, np.nan]
    future.loc[future.unique_id == "s1", "price"] = np.nan
    mean = future.assign(forecast=fitted(past).predict(future)).groupby("unique_id").forecast.mean()
    assert_allclose(mean[["s0", "s1"]], [20, 0], rtol=0.2)


def test_no_promotion_is_carried_into_the_rows_left_out():
    frame = panel()
    promo = (np.random.default_rng(1).random(len(frame)) < 0.2) | (frame.ds == frame.ds.max())
    model = fitted(
        frame.assign(promo=promo, price=np.where(promo, 1.5, 2.5), y=frame.y * (1 + 2 * promo))
    )
    assert model.forecast().query("level == 'bottom'").forecast.mean() == pytest.approx(
        20, rel=0.15
    )


def test_categories_keep_their_meaning():
    frame = panel()
    deal = np.random.default_rng(1).choice([1, 2, 3], len(frame))
    past, future = cut(
        frame.assign(deal=pd.Categorical(deal), y=frame.y * np.array([0, 1, 3, 2])[deal]), 4
    )
    model = fitted(past)
    expected = model.predict(future)
    assert_allclose(
        pd.Series(expected).groupby(future.deal.to_numpy()).mean(), [20, 60, 40], rtol=0.15
    )
    for retyped in (future.deal.cat.reorder_categories([3, 1, 2]), future.deal.astype(str)):
        assert_array_equal(model.predict(future.assign(deal=retyped)), expected)
    assert (model.predict(future.assign(deal="unseen")) > 0).all()


@pytest.mark.parametrize("freq", ["h", "D", "W-FRI", "ME", "QS", "YS", None])
def test_every_frequency(freq):
    frame = panel(n_series=4, n_periods=64, freq=freq)
    past, future = cut(frame, 3)
    plan = fitted(past, 3).forecast().query("unique_id == 's0'")
    assert list(plan.ds) == sorted(future.ds.unique())
    assert_allclose(plan.forecast, 20, rtol=0.25)


@pytest.mark.parametrize(
    ("n_series", "n_periods", "horizon"),
    [(1, 4, 1), (1, 30, 6), (2, 9, 6), (3, 53, 1), (3, 70, 60)],
)
def test_the_smallest_tables(n_series, n_periods, horizon):
    frame = panel(n_series, n_periods)
    model = HierarchicalForecaster(levels=LEVELS, horizon=horizon).fit(
        frame.drop(columns="y"), frame.y
    )
    plan = model.forecast(quantiles=[0.1, 0.9]).query("level == 'bottom'")
    assert_allclose(plan.forecast, 20, rtol=0.4)
    assert (plan.q10 < plan.q90).all()


@pytest.mark.parametrize("column", ["organic", "brand", "promo"])
def test_columns_of_an_export_without_zeros_do_not_give_its_sales_away(column):
    frame = panel(36, rate=0.8)
    number, week = np.divmod(frame.index, 80)
    on = np.random.default_rng(0).random((3, 80))[number % 3, week] < 0.3  # by department
    values = {"organic": number % 4 == 0, "brand": np.where(number % 4, "x", "y"), "promo": on}
    past, future = cut(frame.assign(**{column: values[column]}), 8)
    forecast = pd.Series(fitted(past[past.y > 0], 8).predict(future), future.index)
    assert_allclose(forecast.groupby(future[column]).mean(), 0.8, rtol=0.2)


def test_a_stray_sale_on_a_closed_day_does_not_close_the_future():
    frame = panel().assign(open=lambda f: f.index % 5 > 0)
    frame["y"] *= frame.open | (frame.index == 5)
    assert fitted(frame).forecast().forecast[0] == pytest.approx(160, rel=0.1)


def test_closed_days_with_a_small_partition_a_new_series_and_bounds_by_period():
    frame = panel(7, n_periods=70, freq="D", start="2024-01-01")
    frame = frame.assign(store=np.where(frame.unique_id == "s0", "S", "N")).query(
        "ds.dt.day_of_week < 5"
    )
    past, future = frame[frame.ds < "2024-03-04"], frame[frame.ds >= "2024-03-04"]
    assert fitted(past, 5, partition_by="store").predict(future).min() > 10
    capped = ReconcilerTransformer(bounds={"total": (None, [9, 9, 100, 110])})
    model = fitted(past, postprocessor=capped)
    new = future[:1].assign(unique_id="new")
    assert_allclose(model.forecast(new).forecast[:4], [0, 0, 100, 110])
    assert fitted(past, 1).predict(new.assign(ds=pd.Timestamp("2024-03-02"))) == [0]


def test_a_forecast_made_elsewhere_covers_new_series():
    past, future = cut(panel(), 4)
    given = future[:4].assign(unique_id="total", forecast=200)
    model = fitted(past, postprocessor=TopDownAligner())
    assert_allclose(
        model.forecast(future[:4].assign(unique_id="new"), aggregate_forecasts=given).forecast[:4],
        200,
    )


@pytest.mark.parametrize("stores", [["N"], ["N", "S"]])
def test_a_week_that_was_not_loaded_is_unobserved(stores):
    frame = panel(12)
    frame = frame[~((frame.index % 80 == 78) & frame.store.isin(stores))]
    assert_allclose(fitted(frame).forecast().forecast[:4], 240, rtol=0.04)


def test_a_few_closed_weeks_show_what_an_open_flag_means():
    frame = panel().assign(open=lambda f: (f.store == "S") | ~np.isin(f.index % 80, [9, 30, 77]))
    result = forecast(frame.assign(y=frame.y * frame.open))
    assert result.forecast[~result.open].tolist() == [0] * 4


def test_a_text_promotion_that_is_usually_on_is_not_carried_forward():
    frame = panel().assign(
        deal=np.random.default_rng(0).choice(["flyer", "none"], 640, p=[0.6, 0.4])
    )
    model = fitted(frame.assign(y=frame.y * np.where(frame.deal == "flyer", 3, 1)))
    assert model.forecast().forecast[0] == pytest.approx(160, rel=0.2)


def test_a_first_year_that_starts_and_ends_in_its_peak_does_not_explode_where_it_wraps():
    weeks = np.arange(51)
    peak = 1 + 4 * np.exp(-weeks / 2) + 9 * np.exp((weeks - 50) / 6)
    table = pd.DataFrame(
        {"ds": pd.date_range("2023-12-04", periods=51, freq="7D"), "rate": 50 * peak}
    )
    table = table.merge(pd.DataFrame({"unique_id": range(20)}), how="cross")
    y = np.random.default_rng(0).poisson(table.pop("rate"))
    plan = sh.HierarchicalForecaster(levels=[[]], horizon=4).fit(table, y).forecast()
    assert plan.forecast[:4].max() < 1.25 * y[-20:].sum()
