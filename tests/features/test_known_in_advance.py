from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skforecast_hier import (
    CalendarFeatures,
    CovariateFeatures,
    HolidayFeatures,
    LagFeatures,
    PriceFeatures,
    WindowFeatures,
    make_retail_panel,
    make_short_features,
)
from tests.forecasting.panels import cut, panel
from tests.helpers import as_pandas


def test_calendar_parts_follow_the_local_clock(to_frame):
    hours = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Paris")
    table = as_pandas(CalendarFeatures().fit_transform(to_frame(pd.DataFrame({"ds": hours}))))
    assert_array_equal(table.hour, hours.hour)
    assert_array_equal(
        table.days_from_easter, np.where(hours.month == 3, hours.day - 31, hours.day)
    )


def test_calendar_parts_suit_the_period():
    assert CalendarFeatures().fit(panel(freq="QS")).parts_ == ["month"]
    assert CalendarFeatures().fit(panel(freq=None)).parts_ == []
    with pytest.raises(ValueError, match="needs dates"):
        CalendarFeatures(["month"]).fit(panel(freq=None))
    with pytest.raises(ValueError, match="parts has 'week'"):
        CalendarFeatures(["week"]).fit(panel())


def test_the_transformers_chain_in_any_order():
    past, future = cut(make_retail_panel(3, 2, 30).rename(columns={"price": "price, net"}), 2)
    steps = [LagFeatures(2), CalendarFeatures(), PriceFeatures("price, net")]
    tables = [
        make_pipeline(*order).fit(past.drop(columns="y"), past.y).transform(future)
        for order in permutations(steps)
    ]
    shared = ["lag1", "mean8", "day_of_year", "price_ratio", "store", "_period", "_step"]
    for table in tables[1:]:
        assert_array_equal(table[shared], tables[0][shared])


def test_price_features_continue_from_the_history():
    price = [4.0, 4, 3, 4, 4, 2, 2, 2, 2, 2]
    X = pd.DataFrame({"unique_id": "a", "ds": range(10), "price": price, "regular": 5.0})
    table = PriceFeatures(window=6).fit(X[:6]).transform(X[::-1])[::-1]
    assert_allclose(table.price_ratio, X.price / X.price.rolling(6, min_periods=1).max())
    assert_allclose(table.price_change[1:], (X.price / X.price.shift())[1:])
    assert table.price_type.tolist() == [0, 0, 1, 0, 0, 1, 1, 2, 2, 2]
    assert_allclose(
        PriceFeatures(reference_col="regular").fit_transform(X).price_ratio, X.price / 5
    )
    with pytest.raises(ValueError, match="'cost' is missing"):
        PriceFeatures("cost").fit(X)


def test_covariate_features_equal_pandas():
    X = make_retail_panel(4, 1, 60).drop(columns="y").assign(area=3.5)
    features = CovariateFeatures()
    table, by_series = features.fit_transform(X), X.groupby("unique_id", observed=True)
    assert features.columns_ == ["price", "promo", "holiday"]
    recent = by_series.price.transform(
        lambda price: price.shift().rolling(13, min_periods=1).mean()
    )
    assert_allclose(table.price_over_recent, X.price / recent, rtol=1e-5)
    assert_array_equal(table.promo_previous.fillna(0), by_series.promo.shift().fillna(0))


def test_holidays_by_country_column(to_frame):
    weeks = pd.date_range("2024-06-24", periods=4, freq="W-MON")
    X = pd.DataFrame({"ds": [*weeks, *weeks], "country": ["US"] * 4 + ["FR"] * 4})
    features = HolidayFeatures(country_col="country")
    table = as_pandas(features.fit_transform(to_frame(X)))
    assert table.holidays.tolist() == [0, 1, 0, 0, 0, 0, 1, 0]
    assert table.to_holiday.tolist() == [1, 0, 8, 7, 2, 1, 0, 4]
    assert table.since_holiday.tolist()[:4] == [1, 0, 1, 2]
    assert (
        features.names_[int(table.holiday[1])]
        == features.names_[int(table.next_holiday[0])]
        == "Independence Day"
    )


@pytest.mark.parametrize(
    ("freq", "label", "open_days"),
    [("W-FRI", "start", [6, 5, 6]), ("W-FRI", "end", [6, 6, 5]), ("ME", "start", [25, 26, 27])],
)
def test_own_events_and_open_days(freq, label, open_days):
    X = pd.DataFrame({"ds": pd.date_range("2024-03-01", periods=3, freq=freq)})
    events = pd.DataFrame({"ds": ["2024-03-09"], "name": ["Stocktaking"]})
    features = HolidayFeatures(events=events, closed_weekdays=[6], label=label)
    assert features.fit_transform(X).open_days.tolist() == open_days


def test_an_unknown_country_is_named():
    with pytest.raises(ValueError, match="holidays of 'Narnia' are not known"):
        HolidayFeatures("Narnia").fit(panel())


def test_the_short_set():
    sales = make_retail_panel(3, 1, 30)[["unique_id", "ds", "price", "y"]]
    table = make_short_features(4, "price").fit_transform(sales.drop(columns="y"), sales.y)
    assert {"lag1", "mean4", "mean26", "iso_week", "price_ratio", "price_type"} < set(table.columns)
    assert not {"lag2", "last_year"} & set(table.columns)


def test_windows_are_the_papers(to_frame):
    series = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["load", "ot"])
    windows = WindowFeatures(7).fit(to_frame(series))
    table, target = windows.tabulate(to_frame(series), series.ot)
    assert_array_equal(
        table.to_numpy(), [series[end - 7 : end].to_numpy().ravel() for end in range(7, 50, 7)]
    )
    assert_array_equal(target, series.ot[7::7])
    assert_array_equal(windows.transform(to_frame(series))["ot_lag3"], series.ot.shift(2))
    with pytest.raises(ValueError, match="'ot' of X is the target itself"):
        windows.fit(to_frame(series), series.ot)


def test_lags_are_not_taken_for_covariates():
    with pytest.raises(ValueError, match="leak later sales"):
        make_pipeline(LagFeatures(2), CovariateFeatures()).fit(panel().drop(columns="y"), panel().y)
