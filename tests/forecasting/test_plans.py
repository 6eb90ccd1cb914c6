"""Longer periods, money, budgets and whole units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import skforecast_hier as sh
from tests.helpers import seeds

WEEKS = pd.date_range(end="2024-01-08", periods=80, freq="W-MON")  # the horizon ends on 14 April
RATES, PRICES = np.repeat([0.4, 20, 100], 4), np.linspace(0.99, 11.99, 12).round(2)
LEVELS = [[], ["store"], ["dept"]]


def table(dates=WEEKS):
    series = np.arange(12).repeat(len(dates))
    return pd.DataFrame(
        {
            "unique_id": [f"s{i:02}" for i in series],
            "store": [f"S{i % 2}" for i in series],
            "dept": [f"D{i % 3}" for i in series],
            "ds": dates[np.tile(np.arange(len(dates)), 12)],
            "price": PRICES[series],
            "y": np.random.default_rng(0).poisson(RATES[series]),
        }
    )


def fit(sales, horizon=13, **options):
    model = sh.HierarchicalForecaster(
        levels=LEVELS, horizon=horizon, blend={"smoothing": 1}, **options
    )
    return model.fit(sales[[name for name in sales.columns if name != "y"]], sales["y"])


@pytest.fixture(scope="module")
def model():
    return fit(table())


@pytest.fixture(scope="module")
def capped():
    return fit(table(), postprocessor=sh.ReconcilerTransformer(bounds={"store=S0": (None, 250.9)}))


def node(plan, label="total", column="forecast"):
    return plan.loc[plan.unique_id == label, column].to_numpy()


def by_day(frame, column, period):
    """Split each week into its days and sum those by pandas' periods: the slow, obvious way."""
    days = pd.concat(frame.assign(ds=frame.ds + pd.Timedelta(days=d)) for d in range(7))
    return days.groupby(["unique_id", days.ds.dt.to_period(period)])[column].sum() / 7


def budget(label="total", first="2024-01-01", last="2024-03-31", **value):
    return pd.DataFrame(
        {"unique_id": [label], "ds": pd.Timestamp(first), "ds_end": pd.Timestamp(last)} | value
    )


@pytest.mark.parametrize(
    ("period", "name"),
    [("MS", "M"), ("month", "M"), ("QS", "Q"), ("QS-FEB", "Q-JAN"), ("Y-MAR", "Y-MAR")],
)
def test_periods_sum_the_days_with_the_actuals_so_far(model, period, name):
    past = model.hierarchy_.aggregate(table().eval("revenue = y * price"), ["y", "revenue"])
    weeks = pd.concat([past.rename(columns={"y": "forecast"}), model.forecast(revenue=True)])
    plan = model.forecast(period=period, revenue=True)
    rows = list(zip(plan.unique_id, plan.ds.dt.to_period(name), strict=True))
    for column in "forecast", "revenue":
        assert_allclose(plan[column], by_day(weeks, column, name)[rows])
    assert_array_equal(plan.ds_end, plan.ds.dt.to_period(name).dt.end_time.dt.normalize())
    assert_array_equal(plan.complete, plan.ds_end <= "2024-04-14")
    assert "2024-01-15 to 2024-01-21" in model.findings_.query("kind == 'label'").message.item()


def test_a_fiscal_calendar_the_horizon_and_blocks(model):
    weeks = node(model.forecast())
    starts = pd.Timestamp("2023-11-20") + pd.to_timedelta(np.cumsum([0, 4, 4, 5, 4, 4, 5]) * 7, "D")
    fiscal = pd.DataFrame({"ds": starts[:-1], "ds_end": starts[1:] - pd.Timedelta(days=1)})
    assert_allclose(node(model.forecast(period=fiscal[::-1])), np.add.reduceat(weeks, [0, 5, 9]))
    assert_allclose(node(model.forecast(period="horizon")), weeks.sum())
    assert_allclose(node(model.forecast(period="W")), weeks)
    blocks = model.forecast(period=4)
    assert_allclose(node(blocks), np.add.reduceat(weeks, [0, 4, 8, 12]))
    assert node(blocks, column="complete").tolist() == [True, True, True, False]


def test_weeks_dated_by_their_end_in_polars(model):
    sales = pl.from_pandas(table(WEEKS + pd.Timedelta(days=6))).with_columns(pl.col("ds").dt.date())
    plan = fit(sales, label="end").forecast(period="MS")
    assert plan["ds_end"].dtype == pl.Date
    assert_allclose(plan["forecast"], model.forecast(period="MS").forecast, rtol=0.01)


def test_days_in_a_time_zone_make_anchored_weeks():
    days = pd.date_range(end="2024-03-26", periods=60, tz="Europe/Berlin")
    daily = fit(table(days), 12)
    plan = daily.forecast(period="W-SAT")
    assert [f"{day:%m-%d %H}" for day in plan.ds_end[:3]] == ["03-30 00", "04-06 00", "04-13 00"]
    assert node(plan)[1] == pytest.approx(node(daily.forecast())[4:11].sum())


def test_quantiles_of_sums_are_near_the_poisson_truth(model):
    plan = model.forecast(quantiles=[0.1, 0.9], period="horizon", revenue=True)
    series = plan[plan.level == "bottom"]
    low, high = stats.poisson.ppf([[0.1], [0.9]], series.forecast)
    # The rates are estimates, which adds to the Poisson noise.
    assert 1 < np.median((series.q90 - series.q10) / (high - low)) < 1.4
    assert_allclose(series.revenue_q90, series.q90 * PRICES, rtol=1e-6)
    paths = model.sample_paths(n_paths=2000, period="horizon", revenue=True).filter(like="path_")
    assert_allclose(
        plan.revenue_q10, np.quantile(paths, 0.1, axis=1, method="inverted_cdf"), rtol=1e-6
    )


def test_revenue_is_at_the_planned_prices_and_a_launch_has_its_own(model):
    future = table(WEEKS[-1:] + pd.Timedelta(weeks=2)).drop(columns="y").assign(price=PRICES / 2)
    future = pd.concat([future, future[-1:].assign(unique_id="new", price=7.0)])
    plan = model.forecast(future, [0.9], revenue=True)
    assert sh.is_coherent(plan, model.forecast_result(future).hierarchy, value_col="revenue")
    prices = PRICES[8] * np.where(np.arange(13) == 1, 0.5, 1)
    assert_allclose(node(plan, "s08", "revenue"), node(plan, "s08") * prices, rtol=1e-12)
    assert_allclose(node(plan, "s08", "revenue_q90"), node(plan, "s08", "q90") * prices)
    assert_allclose(node(plan, "new", "revenue"), node(plan, "new") * 7)
    assert (node(plan, column="revenue_q90") > node(plan, column="revenue")).all()
    with pytest.raises(ValueError, match="price for the series 'new'"):
        model.forecast(
            future.assign(price=future.price.where(future.unique_id != "new")), revenue=True
        )
    with pytest.raises(ValueError, match=r"needs a price.*price_col"):
        fit(table().drop(columns="price")).forecast(revenue=True)


@pytest.mark.parametrize("kind", ["forecast", "revenue"])
def test_a_budget_holds_and_everything_gives_way_in_proportion(model, kind):
    spring = {"first": "2024-02-01", "last": "2024-03-31"}
    amount = 1.2 * node(model.forecast(period="MS", revenue=True), "store=S1", kind)[1:3].sum()
    overrides = budget("store=S1", **spring, **{kind: amount})
    plan, held = model.forecast(), model.forecast(overrides=overrides)
    inside = (plan.store == "S1") & plan.ds.between("2024-01-29", "2024-03-25")
    assert_allclose(
        (held.forecast / plan.forecast)[plan.level == "bottom"],
        np.where(inside, 1.2, 1)[plan.level == "bottom"],
    )
    assert (
        node(model.forecast(overrides=overrides, period=overrides, revenue=True), "store=S1", kind)
        == amount
    )


def test_a_budget_that_has_begun_counts_its_actuals(model):
    plan = model.forecast(overrides=budget(revenue=70_000.0), period="MS", revenue=True)
    assert node(plan, column="revenue")[:3].sum() == pytest.approx(70_000)


@settings(max_examples=settings.default.max_examples // 3)  # each solves integer programmes
@given(seeds)
def test_budgets_bounds_and_whole_units_hold_together(capped, seed):
    rng = np.random.default_rng(seed)
    money, units, week = rng.uniform(40_000, 54_000), rng.integers(300, 800), rng.integers(50, 200)
    overrides = pd.concat(
        [
            budget(revenue=money),
            budget("dept=D1", "2024-02-01", "2024-02-29", forecast=units),
            budget("s09", "2024-03-04", None, forecast=week).dropna(axis=1),
        ]
    )
    result = capped.forecast_result(overrides=overrides)
    for whole in False, True:
        weeks, months = (
            result.to_frame(whole_units=whole, period=p, revenue=True) for p in (None, "MS")
        )
        assert node(weeks, "store=S0").max() <= 250.9
        assert node(weeks, "s09")[7] == week
        assert node(months, "dept=D1")[1] == units
        assert node(months, column="revenue")[:3].sum() == pytest.approx(
            money, abs=0.5 if whole else 1e-5
        )
        assert sh.is_coherent(weeks, result.hierarchy)
        assert sh.is_coherent(months, result.hierarchy)
    assert_array_equal(pd.concat([weeks, months]).forecast % 1, 0)
    error = (weeks.forecast.to_numpy().reshape(-1, 13).T - result.forecast)[
        :, result.hierarchy.is_series
    ]
    assert np.abs(error).max() < 1
    assert np.abs(error.sum(axis=0)).max() < 2


def test_paths_keep_the_overrides_the_bounds_and_the_closures():
    bounds = sh.ReconcilerTransformer(bounds={"store=S0": (10, 230.9)})
    model = fit(table().assign(open=1), available_col="open", postprocessor=bounds)
    future = (
        table(WEEKS[-1:] + pd.Timedelta(weeks=1)).drop(columns="y").eval("open = store == 'S1'")
    )
    overrides = budget(first="2024-01-15", last="2024-02-11", forecast=2000)
    paths = (
        model.sample_paths(future, 20, overrides=overrides)
        .set_index("unique_id")
        .filter(like="path_")
    )
    assert_array_equal(paths % 1, 0)
    assert_array_equal(paths.loc["total"][:4].sum(), 2000)
    assert_array_equal(paths.loc["store=S0"][:1], 0)
    assert paths.loc["store=S0"].max(axis=None) == 230
    assert paths.loc["total"].std(axis=1).min() > 0
    assert node(model.forecast(future, [0.99], overrides=overrides), "store=S0", "q99").max() == 230


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            [budget(forecast=9000), budget(last="2024-04-15", forecast=1)],
            "row 1 of overrides.*outside the horizon",
        ),
        ([budget(first="2024-04-01", forecast=1)], "row 0 of overrides.*ends before it starts"),
        ([budget(last="2024-01-14", forecast=1)], "row 0 of overrides.*over before"),
        ([budget(first="2020-01-01", forecast=1)], "before the history"),
        ([budget(forecast=1, revenue=1)], "not both"),
        ([budget(forecast=9000), budget(forecast=9001)], "rows 0, 1 of overrides.*Duplicate"),
        ([budget(forecast=10)], "row 0: total .* sold so far"),
        ([budget(first="2024-02-06", last=None, forecast=1)], "irregular.*ds_end"),
        (
            [
                budget(forecast=6000),
                budget("s00", forecast=9),
                budget("dept=D1", first="2024-03-01", forecast=7000),
            ],
            "conflict.*'row 0: total from 2024-01-01 to 2024-03-31.*'row 2: dept=D1",
        ),
    ],
)
def test_bad_overrides_name_their_rows(model, overrides, message):
    with pytest.raises(ValueError, match=message):
        model.forecast(overrides=pd.concat(overrides))


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ("fortnight", "not understood"),
        ("D", "shorter"),
        (
            pd.concat([budget(), budget(first="2024-03-31", last="2024-06-30")]),
            "rows 0, 1 of period overlap",
        ),
        (budget(first="2023-01-01", last="2023-12-31"), "periods are needed from 2024-01-15"),
    ],
)
def test_bad_periods(model, period, message):
    with pytest.raises(ValueError, match=message):
        model.forecast(period=period)


def test_monthly_sales_take_only_whole_months():
    monthly = fit(table(pd.date_range(end="2023-12-31", periods=30, freq="ME")), 6)
    assert node(monthly.forecast(overrides=budget(forecast=900.0), period="QS"))[0] == 900
    with pytest.raises(ValueError, match="first day of a month"):
        monthly.forecast(overrides=budget(first="2024-01-31", forecast=900.0))


def test_aggregate_backtest_and_evaluate_take_the_same_periods(model):
    sales = table()
    sales.loc[sales.index[-3], "y"] = np.nan
    X, y, hierarchy = sales.drop(columns="y"), sales.y, model.hierarchy_
    months = hierarchy.aggregate(sales, period="MS")
    assert_allclose(node(months, "s05", "y"), by_day(sales, "y", "M")["s05"])
    assert months.complete[:20].tolist() == [False, *[True] * 17, False, False]

    results = sh.backtest(model, X, y, cv=2, quantiles=[0.1, 0.9], period="MS")
    both = results[results.complete].merge(months, on=["unique_id", "ds"])
    assert_allclose(both.y_x, both.y_y)
    assert 0.7 < sh.evaluate(results, by=None).coverage.item() < 0.97
    weekly = sh.backtest(model, X, y, cv=2)
    summed, direct = sh.evaluate(weekly, period="MS"), sh.evaluate(results)
    assert_allclose(summed[["mase", "wrmsse"]], direct[["mase", "wrmsse"]])
    assert (summed.wape < sh.evaluate(weekly).wape).all()
    assert sh.evaluate(weekly, period="horizon", by="step").step.tolist() == [1]

    folds = hierarchy.aggregate(weekly[weekly.level == "bottom"], "y", period="horizon")
    assert_allclose(
        node(folds, column="y"), weekly[weekly.level == "total"].groupby("cutoff").y.sum()
    )
    bare = weekly[["level", "unique_id", "cutoff", "ds", "y", "forecast"]]
    scores = sh.evaluate(bare, history=hierarchy.aggregate(sales), period="MS")
    assert_allclose(scores.wrmsse, summed.wrmsse, rtol=0.02)


def test_budgets_that_miss_each_other_by_a_cent_conflict(model):
    parts = {"total": 6000.01, "store=S0": 3000, "store=S1": 3000}
    overrides = pd.concat(
        budget(k, "2024-02-01", "2024-02-29", revenue=v) for k, v in parts.items()
    )
    with pytest.raises(ValueError, match=r"row 0: .*= 6000\.01.*row 2"):
        model.forecast(overrides=overrides)


def test_units_and_money_of_one_node_change_the_mix(model):
    units, money = model.forecast(period="MS", revenue=True).loc[1, ["forecast", "revenue"]]
    values = {"forecast": units}, {"revenue": 0.97 * money}
    overrides = pd.concat(budget("total", "2024-02-01", "2024-02-29", **own) for own in values)
    plan = model.forecast(overrides=overrides, period="MS", revenue=True)
    assert plan.loc[1, ["forecast", "revenue"]].tolist() == [units, 0.97 * money]
    assert sh.is_coherent(plan, model.hierarchy_, value_col="revenue")


def test_ends_as_people_type_them(model):
    overrides = pd.DataFrame(
        {
            "unique_id": "s08",
            "ds": "2024-01-15",
            "ds_end": ["", "2024-01-28"],
            "forecast": [50, 170],
        }
    )
    assert_allclose(node(model.forecast(overrides=overrides), "s08")[:2], [50, 120])
    with pytest.raises(ValueError, match="'2024-02', but must be a span's last day"):
        model.forecast(overrides=overrides.assign(ds_end=["", "2024-02"]))
    with pytest.warns(sh.SalesDataWarning, match="row 1 of overrides.*one day of its last"):
        model.forecast(overrides=overrides.assign(ds_end=["", "2024-01-22"]))
