"""What each rule does, what it leaves alone, and how it is overruled."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import skforecast_hier as sh
from tests.forecasting.panels import cut
from tests.sales.tables import check, counts, fit, found, node, table

WEEK = np.arange(120)
DAYS = pd.date_range("2022-01-03", periods=210)
SUNDAYS = np.flatnonzero(DAYS.day_of_week == 6)


def updated(model, rows):
    return model.update(rows.drop(columns="y"), rows.y)


# The last period


@pytest.mark.parametrize("dates", ["D", "W-MON", "MS"])
@pytest.mark.parametrize("share", [0.15, 0.7])
def test_a_last_period_that_is_cut_short(dates, share):
    frame = table(counts(np.where(WEEK < 119, 100, 100 * share)), dates)
    assert found(frame, "incomplete_period") == ["total"]
    assert_allclose(node(fit(frame).forecast()), 1200, rtol=0.03)
    assert not found(frame, "incomplete_period", rules=sh.SalesRules(incomplete_periods=False))


def test_a_fall_is_believed_from_its_second_period():
    past, rest = cut(table(counts(np.where(WEEK < 117, 100, 40))), 2)
    model = fit(past)
    assert_allclose(node(model.forecast()), 1200, rtol=0.05)
    believer = updated(fit(past, rules=sh.SalesRules(incomplete_periods=False, warn=False)), rest)
    doubted, believed = (own.forecast_result() for own in (updated(model, rest), believer))
    assert_allclose(doubted.model_forecasts["smoothing"], believed.model_forecasts["smoothing"])
    assert doubted.forecast[:, 0].mean() == pytest.approx(believed.forecast[:, 0].mean(), rel=0.1)
    assert node(model.forecast()).mean() < 1000
    assert "incomplete_period" not in model.findings_.kind.tolist()


def test_a_fall_that_began_the_day_before_is_believed():
    assert not found(table(counts(np.where(WEEK < 118, 100, 40)), "D"), "incomplete_period")


def test_a_short_week_stays_unobserved_when_sales_come_back():
    past, rest = cut(table(counts(np.where(WEEK == 118, 30, 100))), 1)
    assert_allclose(node(updated(fit(past), rest).forecast()), 1200, rtol=0.03)


@pytest.mark.parametrize("n_weeks", [62, 114])
def test_the_drop_after_christmas_stays(n_weeks):
    week = np.arange(n_weeks) % 52
    assert not found(
        table(counts(100 + 150 * (week == 8) - 50 * (week == 9), n_periods=n_weeks)),
        "incomplete_period",
    )


@pytest.mark.parametrize("n_before", [0, 2])
def test_a_covariate_explains_a_low_last_period(n_before):
    strike = np.isin(WEEK, [119, *range(10, 10 + 19 * n_before, 19)])
    frame = table(counts(100 - 60 * strike), strike=strike)
    assert not found(frame, "incomplete_period")
    assert found(frame.drop(columns="strike"), "incomplete_period") == ["total"]


def test_the_end_of_a_long_promotion_is_no_missing_load():
    promo = (WEEK + 1) % 20 >= 15
    assert not found(table(counts(100 + 200 * promo), promo=promo), "incomplete_period")


@pytest.mark.parametrize(("dates", "n_missing"), [("W-MON", 1), ("D", 3)])
@pytest.mark.parametrize("partition_by", [None, "store"])
def test_a_store_that_has_not_loaded(dates, n_missing, partition_by):
    frame = table(counts(), dates)
    frame = frame[(frame.store != "S1") | (frame.index % 120 < 120 - n_missing)]
    model = fit(frame, partition_by=partition_by)
    # By itself, a store's silent days look like its closed ones.
    kind = "closed" if partition_by and dates == "D" else "incomplete_period"
    assert model.findings_.kind.tolist() == [kind]
    assert_allclose(node(model.forecast(), "store=S1"), 400, rtol=0.06)


def test_a_store_that_has_not_loaded_before_a_closed_night():
    hours = pd.date_range("2024-01-01", periods=24 * 28, freq="h")
    frame = table(counts(20 * np.isin(hours.hour, range(9, 18)), 12, len(hours)), hours)
    frame = frame[(frame.store != "S0") | (frame.ds < hours[-48])]
    plan = fit(frame, 24, max_train_rows=5000).forecast()
    assert node(plan, "store=S0").sum() == pytest.approx(720, rel=0.06)


def test_a_slow_groups_quiet_week_is_no_outage():
    sales = counts(0.45, 40, 400)
    assert (sales[::3].sum(axis=0) == 0)[:-1].any() or (sales[1::3].sum(axis=0) == 0)[:-1].any()
    assert not found(table(sales), "outage")


def test_a_file_that_breaks_off():
    frame = table(counts(n_series=40)).sort_values(["ds", "unique_id"])[:-5]
    assert "5 steady sellers" in check(frame).message[0]
    assert_allclose(node(fit(frame).forecast(), "s39"), 100, rtol=0.08)


def test_stores_may_load_one_at_a_time():
    past, week = cut(table(counts()), 1)
    model = fit(past)
    for _, rows in week.groupby("store"):
        assert_allclose(node(updated(model, rows).forecast()), 1200, rtol=0.04)
    assert_frame_equal(model.forecast(), updated(fit(past), week).forecast())


@pytest.mark.parametrize("weeks", [1, 3, 52])
@pytest.mark.parametrize("n_series", [4, 50])
def test_a_stray_date_does_not_move_the_origin(weeks, n_series):
    frame = table(counts(n_series=n_series))
    stray = frame[119 : 120 * (1 + n_series // 40) : 120].assign(
        ds=lambda f: f.ds + pd.Timedelta(weeks=weeks)
    )
    model = fit(pd.concat([frame, stray]))
    assert_frame_equal(model.forecast(), fit(frame).forecast())
    assert model.findings_.query("kind == 'stray_date'").unique_id.tolist() == ["s00"]
    past, week = cut(frame, 1)
    assert updated(fit(past), pd.concat([week, stray])).cutoff_ == frame.ds.max()


def test_the_one_store_that_opens_on_sundays_is_no_stray():
    frame = table(counts(n_series=30, n_periods=210), DAYS)
    assert not found(
        frame[(frame.ds.dt.day_of_week < 6) | (frame.unique_id == "s00")], "stray_date"
    )


# Single cells


@pytest.mark.parametrize(("period", "value"), [(119, 1000), (119, 1e9), (69, 1e5), (100, -2e4)])
def test_a_wrong_cell_moves_nothing(period, value):
    sales = counts()
    sales[0, period] = value
    model = fit(table(sales))
    assert not model.signed_
    assert_allclose(model.forecast().query("level == 'bottom'").forecast, 100, rtol=0.1)
    assert found(table(sales), "spike") == ["s00"]
    assert not found(table(sales), "spike", rules=sh.SalesRules(spike_ratio=None))


@pytest.mark.parametrize("n_sales", [1, 2, 6])
def test_a_wrong_cell_in_a_young_series(n_sales):
    sales = counts()
    sales[0, :-n_sales], sales[0, -1] = 0, 1e5
    assert found(table(sales), "spike") == ["s00"]


@pytest.mark.parametrize(
    "reason", ["none", "recurs", "shared", "store", "promotion", "price", "lumpy"]
)
def test_a_peak_is_kept_for_a_reason(reason):
    sales, promo, price = counts(), np.zeros((12, 120)), np.full((12, 120), 2.5)
    promo[5, ::9] = 1
    sales[{"shared": slice(None), "store": slice(0, None, 3)}.get(reason, 0), 100] = 1200
    sales[0, 48] *= 10 if reason == "recurs" else 1
    promo[0, 100], price[0, 100] = reason == "promotion", 1.5 if reason == "price" else 2.5
    if reason == "lumpy":
        sales[0, :99] = np.random.default_rng(0).lognormal(3, 1.2, 99).round()
    assert found(table(sales, promo=promo, price=price), "spike") == ["s00"] * (reason == "none")


@pytest.mark.parametrize(
    "other", [(0, 118), (3, 119), (0, 40)], ids=["before", "sibling", "earlier"]
)
def test_two_wrong_cells_do_not_excuse_each_other(other):
    sales = counts()
    sales[0, 119] = sales[other] = 10_000
    assert len(found(table(sales), "spike")) == 2


def test_a_promotion_excuses_no_typing_error():
    sales, promo = counts(), np.zeros((12, 120))
    sales[0, 100], promo[0, 100], promo[5, ::9] = 1e5, 1, 1
    assert found(table(sales, promo=promo), "spike") == ["s00"]


def test_signed_sales_can_be_declared():
    frame = table(counts() - 85)
    assert not fit(frame).signed_
    assert fit(frame, rules=sh.SalesRules(signed=True)).signed_


# Series that are not series, and columns that are not known in advance


@pytest.mark.parametrize("own_tag", [True, False])
@pytest.mark.parametrize("partition_by", [None, "store"])
def test_a_subtotal_is_refused(own_tag, partition_by):
    frame = table(counts())
    sums = frame.query("store == 'S1'").groupby("ds", as_index=False).y.sum()
    frame = pd.concat([frame, sums.assign(unique_id="Summe", store="Summe" if own_tag else "S1")])
    with pytest.raises(ValueError, match="'Summe' is the sum of other series, among them 's01'"):
        fit(frame, partition_by=partition_by)
    assert not found(frame, "total", rules=sh.SalesRules(totals=False))


@pytest.mark.parametrize("flaw", ["odd cell", "a little else", "last week only"])
def test_a_total_need_not_be_perfect(flaw):
    frame = table(counts())
    sums = frame.groupby("ds", as_index=False).y.sum().assign(unique_id="All", store="All")
    sums.y *= {"odd cell": 1 + (WEEK == 115), "a little else": 1.01, "last week only": WEEK == 119}[
        flaw
    ]
    assert found(pd.concat([frame, sums]), "total") == ["All"]


def test_series_in_proportion_are_no_totals():
    assert not found(table(counts(1e5 * (1 + WEEK % 7), 9)), "total")
    assert not found(table(np.outer([1, 2, 3, 6], 10 + WEEK % 7)), "total")


def test_only_columns_that_follow_the_sales_are_refused():
    rng = np.random.default_rng(0)
    discount, days = rng.uniform(0.05, 0.6, (12, 120)), rng.integers(2, 8, (12, 120))
    price = rng.uniform(2, 3, (12, 120))
    for name, values in {"discount": discount, "open_days": days, "price": price}.items():
        assert not found(table(counts(5000 * values), **{name: values}), "known_afterwards")
    sales = counts(100 * rng.lognormal(0, 0.4, (12, 120)))
    frame = table(sales, revenue=sales * price)
    with pytest.raises(ValueError, match="'revenue' is nearly proportional.*covariates="):
        fit(frame)
    assert not found(frame, "known_afterwards", covariates=["revenue"])


# Closures


@pytest.mark.parametrize("flag", ["open", "available", None])
def test_one_store_trades_on_sundays(flag):
    is_open = (DAYS.day_of_week < 6) | (np.arange(80)[:, None] == 0)
    frame = table(counts(100, 80, 210) * is_open, DAYS, **({flag: is_open} if flag else {}))
    past, future = cut(frame, 7)
    model = fit(past, 7, available_col=flag if flag == "available" else None, max_train_rows=5000)
    plan = model.forecast(future)
    assert_allclose([node(plan)[-1], node(plan, "s00")[-1]], 100, rtol=0.15)
    wish = pd.DataFrame({"unique_id": ["total"], "ds": DAYS[-1:], "forecast": 150.0})
    assert node(model.forecast(future, overrides=wish), "s00")[-1] == pytest.approx(150)
    assert node(model.forecast(future, overrides=wish.assign(unique_id="store=S1")), "store=S1")[
        -1
    ] == pytest.approx(150)


@pytest.mark.parametrize("options", [{}, {"available_col": "open"}], ids=["gate", "declared"])
def test_a_planned_opening_beats_the_habit(options):
    is_open = (DAYS.day_of_week < 6) | (DAYS[-1] == DAYS)
    past, future = cut(table(counts(n_periods=210) * is_open, DAYS, open=is_open), 7)
    model = fit(past, 7, **options)
    assert node(model.forecast(future))[-1] == pytest.approx(1200, rel=0.1)
    assert node(model.forecast())[-1] == 0


def test_being_in_stock_opens_no_sunday():
    past, future = cut(
        table(counts(n_periods=210) * (DAYS.day_of_week < 6), DAYS, in_stock=True), 7
    )
    assert node(fit(past, 7, available_col="in_stock").forecast(future))[-1] == 0


@pytest.mark.parametrize(
    ("shut", "expected"),
    [
        (SUNDAYS[-3:], 0),
        (SUNDAYS[-2:], 1200),
        (SUNDAYS[:-1], 0),
        (SUNDAYS[:-2], 1200),
        (np.r_[185:207], 1200),
    ],
    ids=["new habit", "two holidays", "one opening", "habit ended", "three weeks shut"],
)
def test_a_weekday_follows_its_latest_weeks(shut, expected):
    sales = counts(n_periods=210)
    sales[:, shut] = 0
    assert node(fit(table(sales, DAYS), 7).forecast())[-1] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(("years", "expected"), [([2023], 1200), ([2023, 2024], 0)])
def test_one_lost_first_of_may_is_no_holiday(years, expected):
    days = pd.date_range("2023-01-01", f"{years[-1] + 1}-04-30")
    frame = table(counts(n_periods=len(days)), days)
    frame = frame[~frame.ds.isin(pd.to_datetime([f"{year}-05-01" for year in years]))]
    assert node(fit(frame, max_train_rows=5000).forecast())[0] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("end", ["2023-12-20", "2023-12-30"])
def test_a_yearly_shutdown_keeps_its_dates(end):
    days = pd.date_range("2021-01-01", "2024-01-20")
    is_open = ~((days.month == 12) & (days.day >= 24) | (days.month == 1) & (days.day <= 2))
    past = table(counts(n_periods=len(days)) * is_open, days).query("ds <= @end")
    plan = fit(past, 14, max_train_rows=5000).forecast()
    assert_allclose(node(plan), 1200 * is_open[days > end][:14], rtol=0.1)


# The local clock


@pytest.mark.parametrize("zone", ["Europe/Berlin", "dateutil/Europe/Berlin"])
@pytest.mark.parametrize("end", ["2024-03-31", "2024-04-02", "2024-10-28"])
def test_the_noon_peak_follows_the_local_clock(zone, end):
    hours = pd.date_range(end=end, periods=24 * 50, freq="h", tz=zone)
    hours = hours.append(pd.date_range(hours[-1], periods=25, freq="h")[1:])
    mean = np.where(hours.hour == 12, 60, 20)
    past, future = cut(table(counts(mean, 4, len(hours)), hours), 24)
    plan = fit(past, 24, max_train_rows=5000).forecast()
    assert plan.ds[:24].tolist() == future.ds[:24].tolist()
    assert_allclose(node(plan) / 4, mean[-24:], rtol=0.2)


@pytest.mark.parametrize("end", ["2023-09-01", "2023-10-01"])
def test_a_clock_change_at_midnight(end, to_frame):
    days = pd.date_range(end=end, periods=40).append(pd.date_range(end, periods=5)[1:])
    past, future = cut(
        table(
            counts(n_periods=44), days.tz_localize("America/Santiago", nonexistent="shift_forward")
        ),
        4,
    )
    model = sh.HierarchicalForecaster(levels=[[]], horizon=4).fit(
        to_frame(past[["unique_id", "ds"]]), past.y
    )
    assert_array_equal(model.forecast()["ds"][:4].to_list(), future.ds[:4].to_list())


@pytest.mark.parametrize(("later", "is_outage"), [(100, True), (1, False)])
def test_leftovers_after_a_delisting_are_no_resumption(later, is_outage):
    sales = counts()
    sales[0, 100:], sales[0, 110:] = 0, later
    assert bool(found(table(sales), "outage")) == is_outage
