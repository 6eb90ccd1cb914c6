import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import skforecast_hier as sh

WEEKS = pd.date_range("2022-01-03", periods=120, freq="W-MON")
IDS, RATES = [f"s{i:02}" for i in range(30)], np.repeat([2, 20, 100], 10)
STOCK = pd.DataFrame({"unique_id": IDS, "on_hand": 0})
COSTS = {"holding_cost": 1, "shortage_cost": 9}


def table(dates=WEEKS):
    rng = np.random.default_rng(0)
    series = np.arange(30).repeat(len(dates))
    promo = rng.random(len(series)) < 0.1
    columns = {"unique_id": np.array(IDS)[series], "store": series % 2, "ds": np.tile(dates, 30)}
    return pd.DataFrame(
        columns | {"promo": promo, "open": 1, "y": rng.poisson(RATES[series] * (1 + promo))}
    )


def forecaster(**options):
    options = {"horizon": 6, "blend": {"smoothing": 1}, "available_col": "open"} | options
    return sh.HierarchicalForecaster(levels=[[], ["store"]], **options)


@pytest.fixture(scope="module")
def model():
    return forecaster().fit(table().drop(columns="y"), table().y)


@pytest.mark.parametrize("aim", [{"service_level": 0.9}, COSTS])
def test_orders_are_the_forecasts_quantile_and_near_the_truth(model, aim):
    orders = sh.plan_orders(model, STOCK, lead_time=0, **aim)
    assert_allclose(orders.order, stats.poisson.ppf(0.9, RATES), rtol=0.08, atol=2)
    quantile = model.forecast(quantiles=[0.9]).groupby("unique_id").q90.first()[IDS]
    assert_allclose(orders.order, quantile, atol=1)
    assert_allclose(orders.safety_stock, orders.order - orders.covered_demand)


def test_the_reasons_account_for_stock_and_deliveries(model):
    stock = STOCK.assign(on_hand=300, due_2=50, due_4=40, due_9=1000)
    last = sh.plan_orders(model, stock, lead_time=2, review_period=3, fill_rate=0.98).iloc[-1]
    expected = {
        "lead_time_demand": 200,
        "projected_stock": 190,
        "covered_demand": 300,
        "order": 115,
    }
    assert_allclose(last[list(expected)].astype(float), list(expected.values()), atol=20)
    assert last.expected_fill_rate == pytest.approx(0.98, abs=0.002)
    assert last.expected_lost_sales == pytest.approx(0.02 * last.covered_demand, rel=0.1)


@pytest.mark.parametrize("aim", [{"service_level": 0.9}, {"fill_rate": 0.9}, COSTS])
def test_settings_may_be_columns_in_any_row_order_and_library(model, aim):
    stock = STOCK.assign(weeks=[0, 2] * 15, pack_size=[1, 6, np.nan] * 10, moq=10, **aim)
    options = {"lead_time": "weeks", "min_order": "moq", "n_paths": 512}
    orders = sh.plan_orders(model, stock, **options)
    assert_array_equal(orders.order % stock.pack_size.fillna(1), 0)
    assert orders.order[orders.order > 0].min() == 10
    assert_array_equal(orders.lead_time_demand > 0, stock.weeks > 0)
    again = sh.plan_orders(model.forecast_result(), pl.from_pandas(stock[::-1]), **options, **aim)
    assert_array_equal(again["order"], orders.order[::-1])


def test_orders_follow_promotions_overrides_and_delistings(model):
    future = table(WEEKS[-6:] + pd.Timedelta(weeks=6)).drop(columns="y")
    future = future.assign(promo=future.unique_id == "s20", open=future.unique_id != "s21")
    wish = pd.DataFrame({"unique_id": ["s22"], "ds": future.ds[1], "forecast": 300})
    options = {"X_future": future, "overrides": wish, "lead_time": 1, **COSTS}
    orders = sh.plan_orders(model, STOCK, **options).set_index("unique_id")
    assert_allclose(orders.order[["s20", "s21", "s22", "s23"]], [215, 0, 322, 110], rtol=0.1)
    assert orders.safety_stock["s22"] > 10
    assert len(sh.plan_orders(model, STOCK[STOCK.unique_id != "s21"], **options)) == 29


def test_negative_book_stock_is_0_and_reported(model):
    options = {"lead_time": 0, "service_level": 0.9}
    with pytest.warns(sh.SalesDataWarning, match="negative for 's00', 1 series"):
        orders = sh.plan_orders(model, STOCK.assign(on_hand=[-5] + [0] * 29), **options)
    assert_frame_equal(orders, sh.plan_orders(model, STOCK, **options))


@pytest.mark.parametrize(
    ("stock", "options", "message"),
    [
        (STOCK, {"lead_time": 5, "review_period": 2}, "horizon=7"),
        (STOCK[1:], {}, "no row for the series 's00'"),
        (STOCK.replace("s03", "s3"), {}, "'s3', which is not a node"),
        (STOCK.replace("s03", "total"), {}, "'total' is an aggregate"),
        (STOCK.replace("s03", "s04"), {}, "'s04' has several rows"),
        (STOCK.assign(on_hand=np.nan), {}, "'s00'.* no 'on_hand'"),
        (STOCK.assign(due_1=-1), {}, "'due_1' that is negative"),
        (STOCK.assign(due_0=1), {}, "'due_0' of stock names no period"),
        (STOCK.assign(days=1.5), {"lead_time": "days"}, "'s00'.*'days', which must be a whole"),
        (STOCK, {"lead_time": None}, "lead_time is required"),
        (STOCK, {"lead_time": pd.Timedelta("14D")}, "whole number of periods"),
        (STOCK, {"service_level": 95}, "between 0 and 1"),
        (STOCK, {"fill_rate": 0.9}, "one aim"),
        (STOCK, {"service_level": None, "holding_cost": 1}, "shortage_cost is required"),
    ],
)
def test_bad_input_names_the_way_out(model, stock, options, message):
    with pytest.raises(ValueError, match=message):
        sh.plan_orders(model, stock, **{"lead_time": 1, "service_level": 0.9} | options)


def replay(sales, **options):
    options = {"lead_time": 2, "n_paths": 256} | options
    return sh.replay_orders(forecaster(), sales.drop(columns="y"), sales.y, **options)


def test_a_replay_meets_its_aims_with_less_stock_than_cover():
    found = replay(table(), service_level=0.9, fill_rate=0.95, periods_of_cover=4, **COSTS)
    total = found.query("level == 'total'").set_index("policy")
    assert total.fill_rate["fill_rate"] == pytest.approx(0.95, abs=0.015)
    assert total.service_level["service_level"] == pytest.approx(0.915, abs=0.035)
    assert total.cost.idxmin() in ("cost", "service_level")
    assert total.mean_stock["cost"] < total.mean_stock["periods_of_cover"]
    assert total.fill_rate["cost"] > total.fill_rate["periods_of_cover"]
    assert_allclose(total.cost, 23 * total.mean_stock + 9 * total.lost_sales)
    assert_allclose(
        found.groupby(["policy", "level"]).cost.sum().groupby("policy").std(), 0, atol=1e-6
    )
    display = sh.ServiceDisplay.from_replay(found, "store=1", measure="service_level")
    assert len(display.ax_.lines) == 5


def test_a_replay_of_steady_sales_can_be_followed_by_hand():
    sales = table().assign(y=10, promo=False)
    sales.loc[sales.index[-1], "open"] = 0
    stock = STOCK.assign(review_period=[1, 2] * 15)
    found = replay(sales, lead_time=1, periods_of_cover=4, stock=stock[::-1], n_periods=9, refit=4)
    series = found.query("policy == 'periods_of_cover'").set_index("unique_id")
    # Of the 40 on hand and on order, 20 are left at each delivery's end, and 10 a period later.
    assert_allclose(series.mean_stock[["s00", "s01"]], [20, 15])
    assert_array_equal(series.demand[["s00", "s01", "s29"]], [70, 60, 50])


def test_no_order_of_a_replay_knows_later_sales():
    sales = table()
    doubled = sales.assign(y=sales.y * np.where(sales.ds == WEEKS[-1], 100, 1))
    options = {"lead_time": 0, "service_level": 0.9, "periods_of_cover": 1, "n_periods": 2}
    quiet, busy = (replay(own, **options).query("level == 'total'") for own in (sales, doubled))
    supplied = (own.demand - own.lost_sales + own.mean_stock for own in (quiet, busy))
    assert_allclose(*supplied)


@pytest.mark.parametrize("review_period", [1, 3])
def test_a_replay_orders_on_closed_days_too(review_period):
    sales = table(pd.date_range("2023-01-02", periods=181)).query("ds.dt.day_of_week < 6")
    options = {"review_period": review_period, "service_level": 0.95, "periods_of_cover": 3}
    found = replay(sales, lead_time=1, n_periods=21, **options)
    assert found.service_level[0] > 0.93


def test_goods_by_weight_and_launches_in_a_replay():
    sales = table().assign(y=0.1, promo=False)
    sales = sales[(sales.store == 0) | (sales.ds > WEEKS[-6])]
    found = replay(sales, lead_time=0, periods_of_cover=3, pack_size=0.01, n_periods=20)
    stock = found.query("policy == 'periods_of_cover'").set_index("unique_id").mean_stock
    assert_allclose(stock[["store=0", "store=1"]], [15 * 0.2, 15 * 0.2 * 4 / 20])


def test_few_paths_give_the_same_orders_in_total(model):
    few, many = (
        sh.plan_orders(model, STOCK, lead_time=2, fill_rate=0.98, n_paths=n) for n in (256, 2**14)
    )
    assert few.safety_stock.sum() == pytest.approx(many.safety_stock.sum(), rel=0.04)
