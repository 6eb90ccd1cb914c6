"""Holidays, against the truth that made the sales."""

import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil.easter import easter
from numpy.testing import assert_allclose

import skforecast_hier as sh
from tests.effects.tables import columns, forecaster, known_effects, responses, table, totals

SMOOTHING = {"blend": {"smoothing": 1}}
NEW_YEARS = pd.to_datetime(
    ["2019-02-05", "2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10"]
)
EASTERS = pd.to_datetime([easter(year) for year in range(2015, 2025)])


def around(days, dates, first=0, last=0):
    return days.isin(np.concatenate([dates + pd.Timedelta(days=k) for k in range(first, last + 1)]))


def named(country, name, years=range(2015, 2026)):
    found = holidays.country_holidays(country, years=years, observed=False, language="en_US")
    return pd.to_datetime(found.get_named(name))


def summed(days, mean, freq, **options):
    """A table of the daily means summed to whole periods."""
    sums = pd.Series(mean, days).resample(freq, **options).sum()[1:-1]
    return table(sums.to_numpy(), sums.index)


def test_a_moving_holiday_has_its_days_before_and_after_and_no_echo():
    days = pd.date_range("2020-06-01", "2024-02-25")
    mean = 100 * 2.0 ** around(days, NEW_YEARS, -4, -1) * 0.3 ** around(days, NEW_YEARS, 0, 2)
    assert_allclose(*totals(table(mean, days), 42, holidays="CN"), rtol=0.08)


@pytest.mark.parametrize(
    ("freq", "options", "horizon"),
    [("W-MON", {"label": "left", "closed": "left"}, 8), ("W-SUN", {}, 8), ("MS", {}, 3)],
    ids=["weeks by their start", "weeks by their end", "months"],
)
def test_a_holiday_is_placed_in_longer_periods(freq, options, horizon):
    days = pd.date_range("2018-09-01", "2024-04-01" if freq == "MS" else "2024-03-05")
    frame = summed(days, 100 * 2.0 ** around(days, NEW_YEARS, -7, -1), freq, **options)
    calendar = pd.DataFrame({"ds": NEW_YEARS, "name": "Spring Festival"})
    label = "end" if freq == "W-SUN" else "start"
    assert_allclose(*totals(frame, horizon, holidays=calendar, label=label), rtol=0.08)


def test_each_name_has_its_own_effect_in_the_responses_and_the_account():
    days = pd.date_range("2020-01-10", "2023-11-30")
    mean = (
        100
        * 3.0 ** around(days, named("US", "Thanksgiving"))
        * 0.5 ** around(days, named("US", "Memorial"))
    )
    model, _ = forecaster(table(mean, days), 14, holidays="US")
    found = responses(model).mean()
    assert_allclose(
        found[["Thanksgiving Day", "Memorial Day", "Labor Day"]], [3, 0.5, 1], rtol=0.05
    )
    account = sh.explain_forecast(model, date="2023-11-23").set_index("term").amount
    assert_allclose(account[["baseline", "Thanksgiving Day"]], [1200, 2400], rtol=0.05)


def test_an_observed_day_does_not_count_twice():
    days = pd.date_range("2017-01-10", "2021-07-12")  # 4 July 2021 was a Sunday
    mean = 100 * 2.0 ** around(days, named("US", "Independence Day"), -1, 0)
    assert_allclose(*totals(table(mean, days), 14, holidays="US", **SMOOTHING), rtol=0.08)


def test_days_off_share_an_effect_that_a_new_holiday_and_an_observed_day_get():
    days = pd.date_range("2019-01-10", "2021-06-25")  # the first Juneteenth, observed on the 18th
    is_off = days.isin(pd.to_datetime(list(holidays.US(years=range(2019, 2022))))) & (
        days.day_of_week < 5
    )
    assert_allclose(
        *totals(table(100 * 1.6**is_off, days), 14, holidays="US", **SMOOTHING), rtol=0.08
    )


@pytest.mark.parametrize("given", ["tag", "frame"])
def test_series_keep_their_own_holidays(given, to_frame):
    days, dates = (
        pd.date_range("2021-01-10", "2023-08-20"),
        pd.to_datetime(["2021-08-15", "2022-08-15", "2023-08-15"]),
    )
    keeps = (np.arange(12) % 3 == 0)[:, None]
    frame = table(
        100 * 2.0 ** (around(days, dates) & keeps), days, land=np.where(keeps, "AT", "DE-BE")
    )
    calendar = (
        "land"
        if given == "tag"
        else to_frame(pd.DataFrame({"ds": dates, "name": "Fair", "store": "A"}))
    )
    model, future = forecaster(frame, 7, holidays=calendar, **SMOOTHING)
    assert_allclose(model.predict(columns(future)), future["mean"], rtol=0.1)


def test_a_moving_closure_is_foreseen_after_one_year():
    days = pd.date_range("2022-06-01", "2024-02-15")
    forecast, mean = totals(table(100 * ~around(days, NEW_YEARS, 0, 2), days), 28, holidays="CN")
    assert_allclose(forecast, mean, rtol=0.08, atol=40)


@pytest.mark.parametrize("freq", ["D", "W-MON"])
def test_easter_is_kept_for_the_series_that_show_it(freq):
    days = pd.date_range("2020-06-01", "2024-04-15")
    frames = [
        summed(days, 100 * lift ** around(days, EASTERS, -7, -1), freq, label="left", closed="left")
        for lift in (2.0, 1.0)
    ]
    frame = frames[0].where(frames[0].store == "A", frames[1])
    model, future = forecaster(frame, 28 if freq == "D" else 6)
    assert_allclose(model.predict(columns(future)), future["mean"], rtol=0.15)
    assert known_effects(frame, easter=False).effects_.empty


@pytest.mark.parametrize("seed", range(3))
def test_a_fixed_season_and_one_odd_week_near_easter_are_not_easter(seed):
    rng, days = np.random.default_rng(seed), pd.date_range("2020-06-01", "2023-06-01")
    blossom = 1 + 0.5 * np.exp(-(((days.day_of_year - 95) / 8) ** 2))
    mean = (
        100
        * blossom.to_numpy()
        * rng.lognormal(0, 0.05, len(days))
        * np.where(days == "2022-04-16", 0.3, 1)
    )
    assert known_effects(table(mean, days, seed=seed)).effects_.empty


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ("Germany", ValueError, r"nearest are 'DE' \(Germany\)"),
        ("UX", ValueError, r"The holidays of 'UX' are not known. The nearest are '"),
        ("DE-BYY", ValueError, r"nearest are 'DE-BY'"),
        (7, TypeError, "holidays takes a country's code"),
        (pd.DataFrame({"day": ["2022-01-01"], "name": "x"}), ValueError, "'ds'.*needs their dates"),
        (pl.DataFrame({"ds": ["2022-01-01"], "holiday": "x"}), ValueError, "'name'"),
        (pd.DataFrame({"ds": "2022-01-01", "name": range(501)}), ValueError, "at most 500"),
    ],
    ids=["a name", "a country", "a subdivision", "a number", "no dates", "no names", "too many"],
)
def test_a_wrong_calendar_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        forecaster(table(100), holidays=given)


def test_holidays_need_dates_and_a_past():
    with pytest.raises(ValueError, match="needs dates, but 'ds' holds integers"):
        forecaster(table(100, np.arange(30)), holidays="US")
    with pytest.warns(sh.SalesDataWarning, match="No holiday falls in the history"):
        forecaster(table(100), holidays=pd.DataFrame({"ds": ["2023-05-01"]}), **SMOOTHING)


def test_the_findings_say_which_days_a_week_covers():
    frame = table(100)
    found = sh.check_sales(columns(frame), frame.y, holidays="US", label="end").set_index("kind")
    assert "from 2023-05-09 to 2023-05-15. If not, pass label='start'" in found.message["holidays"]


def test_months_take_the_feasts_that_move_with_easter_for_easter():
    days = pd.date_range("2015-01-01", "2024-06-01")
    frame = summed(days, 3 * 4.0 ** around(days, EASTERS, -7, -1), "MS")
    assert_allclose(*totals(frame, holidays="DE", **SMOOTHING), rtol=0.07)


def test_a_holiday_that_no_series_keeps_gives_a_warning():
    calendar = pd.DataFrame({"ds": ["2022-05-01"], "name": "Fair", "store": "a"})
    with pytest.warns(sh.SalesDataWarning, match="No series keeps the holiday 'Fair'.* 'store'"):
        forecaster(table(100), holidays=calendar, **SMOOTHING)


def test_a_short_history_of_slow_sellers_shows_no_easter():
    months = pd.date_range("2015-01-01", periods=30, freq="MS")
    sold = np.random.default_rng([0, 12, 30, 2]).poisson(0.3, 360)  # one repeats a year exactly
    series = np.arange(12).repeat(30)
    X = pd.DataFrame({"unique_id": series, "store": series % 3, "ds": np.tile(months, 12)})
    model = sh.HierarchicalForecaster(levels=[[], ["store"]], horizon=1, **SMOOTHING).fit(X, sold)
    assert model.effects_.empty
    assert model.forecast().forecast[0] == pytest.approx(12 * 0.3, rel=0.4)


def test_one_good_march_before_an_early_easter_is_not_easter():
    months = pd.date_range("1998-01-01", "2001-12-01", freq="MS")  # Easter was early in 1999 alone
    frame = table(
        100 * np.where(months.isin(pd.date_range("1999-03", "1999-04")), 1.3, 1), months, 200
    )
    frame.loc[frame.ds == "1999-04-01", "y"] -= 50
    assert known_effects(frame).effects_.empty
