import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import skforecast_hier as sh

COLUMNS = {"id_col": ["store", "sku"], "time_col": "time", "target_col": "units"}


def till(start, end):
    """Lines from 9 to 17 o'clock, from Monday to Saturday."""
    rng, time = np.random.default_rng(0), pd.date_range(start, end, freq="5min")
    time = time[(time.day_of_week < 6) & (time.hour >= 9) & (time.hour < 17)]
    sku, store, units = rng.integers([3, 2, 7], size=(len(time), 3)).T
    columns = {"time": time, "sku": sku, "store": store, "dept": np.array(list("aab"))[sku]}
    return pd.DataFrame(
        columns
        | {
            "units": units - 1,
            "paid": rng.choice([0, 2, 3], len(time)),
            "clerk": rng.choice(["x", "y"], len(time)),
        }
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("freq", ["D", "W", "M"])
def test_sums_and_prices_equal_a_groupby(convert, freq):
    lines = till("2024-01-01", "2024-03-31")  # it ends on a closed day
    sales = sh.aggregate_transactions(convert(lines), freq=freq, price_col="paid", **COLUMNS)
    assert list(sales.columns) == ["unique_id", "store", "sku", "dept", "ds", "y", "price"]
    lines = lines.eval("sold = units * (units > 0) * (paid > 0)").eval("money = sold * paid")
    sums = lines.groupby(["store", "sku", lines.time.dt.to_period(freq).dt.start_time])
    sums = sums[["units", "sold", "money"]].sum()
    assert_allclose(sales["y"], sums.units)
    assert_allclose(sales["price"], sums.money / sums.sold)
    assert list(sales["ds"]) == list(sums.index.get_level_values("time"))


@pytest.mark.parametrize(
    ("freq", "start", "end", "kept"),
    [
        ("W", "2024-01-02", "2024-02-03", ["2024-01-08", "2024-01-22"]),
        ("W-SAT", "2024-01-01", "2024-02-03 12:00", ["2023-12-31", "2024-01-21"]),
        ("D", "2024-01-01 13:00", "2024-01-30 14:00", ["2024-01-02", "2024-01-29"]),
        ("MS", "2024-01-01", "2024-04-30", ["2024-01-01", "2024-03-01"]),
    ],
)
def test_incomplete_ends_are_left_out_and_reported(freq, start, end, kept):
    with pytest.warns(sh.SalesDataWarning, match="incomplete sales from"):
        sales = sh.aggregate_transactions(till(start, end), freq=freq, **COLUMNS)
    assert [sales.ds.min(), sales.ds.max()] == list(pd.to_datetime(kept))


@pytest.mark.parametrize(
    ("changes", "freq", "message"),
    [
        ({}, "MS", "no whole period"),
        ({}, "h", "freq='h'"),
        ({"units": np.nan}, "D", "'units' is empty .* series '."),
    ],
)
def test_bad_lines(changes, freq, message):
    with pytest.raises(ValueError, match=message):
        sh.aggregate_transactions(
            till("2024-01-01", "2024-01-10").assign(**changes), freq=freq, **COLUMNS
        )


def test_a_weekday_that_the_lines_do_not_reach_is_open_unless_the_open_days_are_named():
    times = pd.date_range("2024-03-04", "2024-03-08 23:00", freq="h")  # Monday to Friday
    lines = pd.DataFrame({"unique_id": "tea", "ds": times, "y": 1})
    with pytest.raises(ValueError, match="no whole period.*open_days="):
        sh.aggregate_transactions(lines, freq="W")
    weekdays = ["Mon", "tue", "Wednesday", "Thu", "Fri"]
    assert sh.aggregate_transactions(lines, freq="W", open_days=weekdays).y.tolist() == [120]


def test_open_days_without_lines_in_the_last_period_are_named():
    times = pd.date_range("2024-03-04", "2024-03-24 23:00", freq="h")
    lines = pd.DataFrame({"unique_id": "tea", "ds": times[times.day != 20], "y": 1})
    with pytest.warns(sh.SalesDataWarning, match="no lines on '2024-03-20'"):
        sh.aggregate_transactions(lines, freq="W")
