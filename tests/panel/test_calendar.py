import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil.easter import easter
from numpy.testing import assert_array_equal

from skforecast_hier import complete_panel
from skforecast_hier._panel import _dates
from tests.helpers import as_pandas


def export(dates):
    """One series, without its sixth period."""
    return pd.DataFrame({"unique_id": "a", "ds": dates, "y": 1.0}).drop(index=5)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    "freq", ["15min", "h", "D", "W-SAT", "2W", "28D", "MS", "ME", "QS", "QE-JAN", "YS", "YE"]
)
def test_the_frequency_is_inferred_with_its_anchor(to_frame, freq, zone):
    dates = pd.date_range("2024-03-30 23:00", periods=12, freq=freq, tz=zone)  # clocks change
    frame = to_frame(export(dates))
    result = complete_panel(frame)
    assert result["ds"].dtype == frame["ds"].dtype
    assert list(as_pandas(result).ds) == list(dates)
    assert list(result["y"]) == [1] * 5 + [0] + [1] * 6


@pytest.mark.parametrize(
    "dates",
    [
        list(range(-10, 50, 5)),
        list(range(2000, 2012)),
        [pd.Timestamp("2023-10-30") + pd.DateOffset(months=n) for n in range(12)],
        list(pd.date_range("2024-10-26 22:00", periods=12, freq="h", tz="Europe/Berlin")),
    ],
    ids=["integers", "years", "the 30th", "a repeated hour"],
)
def test_other_calendars(to_frame, dates):
    assert list(as_pandas(complete_panel(to_frame(export(dates)))).ds) == dates


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_every_time_unit_is_kept(to_frame, unit):
    frame = to_frame(export(pd.date_range("2024-01-01", periods=9, unit=unit)))
    result = complete_panel(frame)
    assert (len(result), result["ds"].dtype) == (9, frame["ds"].dtype)


def test_dates_may_be_text_objects_or_a_date_column():
    dates = pd.date_range("2024-01-01", periods=9, freq="W")
    for spelled in (dates.strftime("%Y-%m-%d"), dates.date):
        assert list(complete_panel(export(spelled)).ds) == list(dates)
    result = complete_panel(pl.from_pandas(export(dates)).cast({"ds": pl.Date}))
    assert result["ds"].to_list() == list(dates.date)


@pytest.mark.parametrize("freq", ["W", "1w", "7D", "W-SUN"])
def test_freq_overrides_the_inference(freq):
    fortnightly = export(pd.date_range("2024-01-07", periods=9, freq="2W"))
    assert len(complete_panel(fortnightly, freq=freq)) == 17


def test_date_parts_equal_pandas():
    dates = pd.date_range("2015-12-20", "2029-01-10")
    iso = dates.isocalendar()
    expected = {
        _dates.iso_week: iso.week, _dates.iso_year: iso.year, _dates.month: dates.month,
        _dates.day_of_week: dates.day_of_week, _dates.day_of_year: dates.day_of_year,
        _dates.day_of_month: dates.day, _dates.days_in_month: dates.days_in_month,
    }  # fmt: skip
    for part, values in expected.items():
        assert_array_equal(part(dates.to_numpy()), values.to_numpy(int))


def test_easter_equals_dateutil():
    sundays = np.array([easter(year) for year in range(1900, 2200)], dtype="datetime64[D]")
    assert not _dates.days_from_easter(sundays).any()
