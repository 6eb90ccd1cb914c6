import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from pandas.testing import assert_frame_equal

from skforecast_hier import complete_panel
from tests.helpers import as_pandas, seeds

WEEKS = pd.date_range("2021-01-03", periods=156, freq="W")


def series(y, name="a", **columns):
    return pd.DataFrame({"unique_id": name, "ds": WEEKS[: len(y)], "y": y, **columns})


@given(seeds)
def test_an_export_without_zeros_is_restored(seed):
    rng = np.random.default_rng(seed)
    full = pd.concat(
        series(rng.poisson(0.7, 20) + (n == 0), f"s{n}", store=f"x{n % 2}") for n in range(4)
    )
    full = full[full.groupby("unique_id").y.cumsum() > 0].reset_index(drop=True)
    export = full[full.y > 0].sample(frac=1, random_state=0)
    assert_frame_equal(complete_panel(export), full)


def test_gaps_may_be_unobserved_instead(to_frame):
    result = complete_panel(to_frame(series([1, 2, 3, 4.0]).drop(index=2)), gaps="missing")
    assert (list(result["y"]), list(result["_skipped"])) == ([1, 2, 4], [0, 0, 1])


def test_an_empty_target_is_dropped_and_stays_dropped():
    once = complete_panel(series([0, 1, np.nan, np.nan, 4, 0]))
    assert once.y.tolist() == [1, 4, 0]
    assert_frame_equal(complete_panel(once), once)


def test_added_rows_get_tags_calendar_values_and_prices_but_no_promotion(to_frame):
    holiday, event = [False, False, True, False], [None, None, "Easter", None]
    full = series([1] * 4, "b", store="S", price=5.0, promo=0, holiday=holiday, event=event)
    sparse = series(
        [1] * 4,
        store="N",
        price=[2.5, 1.5, 0, 3.5],
        promo=[0, 1, 0, 0],
        holiday=holiday,
        event=event,
    )
    result = as_pandas(complete_panel(to_frame(pd.concat([full, sparse.drop(index=2)]))))
    added = result.iloc[2].drop(["unique_id", "ds"]).to_dict()
    assert added == {
        "y": 0,
        "store": "N",
        "price": 1.5,
        "promo": 0,
        "holiday": True,
        "event": "Easter",
    }


@pytest.mark.parametrize("no_price", [np.nan, 0.0])
def test_no_price_never_stands_for_no_sale(no_price):
    result = complete_panel(series([3, 0, 2], price=[1.99, no_price, 2.49]))
    assert result.price.tolist() == [1.99, 1.99, 2.49]


@pytest.mark.parametrize(
    ("rate", "zeros", "dropped"),
    [
        (20, np.r_[80:106], 26),
        (20, np.r_[140:146], 6),
        (20, np.r_[100:102], 0),
        (20, np.r_[130:156], 0),
        (0.3, np.r_[80:90], 0),
        (20, np.r_[10:30, 62:82, 114:134], 0),
    ],
    ids=["closure", "stock-out", "too short", "not resumed", "slow seller", "off-season"],
)
def test_only_unlikely_runs_that_ended_are_outages(rate, zeros, dropped):
    y = np.random.default_rng(0).poisson(rate, 156)
    y[0], y[zeros] = 1, 0
    assert len(complete_panel(series(y))) == 156 - dropped


@pytest.mark.parametrize("n_weeks", [110, 156])
def test_a_christmas_item_keeps_its_off_season(n_weeks):
    y = np.where(WEEKS.month >= 11, 30, 0)[:n_weeks]
    assert len(complete_panel(series(y))) == n_weeks - np.argmax(y > 0)


def test_nights_are_no_outages():
    hours = pd.date_range("2024-01-01 08:00", periods=24 * 30, freq="h")
    frame = pd.DataFrame({"unique_id": "a", "ds": hours, "y": (hours.hour >= 8) * 5})
    assert len(complete_panel(frame)) == len(frame)


TWO = pd.concat([series([1.0] * 9), series([2.0] * 9, "b")], ignore_index=True)


def edited(**values):
    """Change the last row."""
    frame = TWO.astype({"ds": "datetime64[us]"}).assign(price=1.0)
    for name, value in values.items():
        frame.loc[17, name] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (TWO.drop(columns="ds"), "'ds' is missing.*time_col="),
        (TWO.drop(columns="unique_id"), "'unique_id' is missing.*id_col="),
        (TWO.drop(columns="y"), "'y' is missing.*target_col="),
        (TWO[:0], "no rows"),
        (edited(ds=WEEKS[7]), r"series 'b' at 2021-02-21 is in rows 16, 17.*Sum or drop"),
        (edited(ds=pd.Timestamp("2021-03-02")), "'ds' are irregular.*'b' has 2021-03-02.*freq="),
        (edited(ds=pd.Timestamp("2999-01-06")), "stray date: the series 'b' at 2999-01-06"),
        (edited(ds=pd.NaT), "'ds' is empty in row 17"),
        (edited(unique_id=None), "'unique_id' is empty in row 17"),
        (edited(y=np.inf), "'y' is infinite for the series 'b' at 2021-02-28"),
        (edited(price=-np.inf), "'price' is infinite for the series 'b'"),
        (TWO.assign(ds=TWO.ds + pd.to_timedelta(TWO.y, "D")), "irregular"),
        (TWO.assign(ds=TWO.ds.dt.strftime("%d/%m/%Y")), "ISO dates as text"),
        (TWO.assign(ds=[*range(202048, 202053), *range(202101, 202105)] * 2), "packed"),
        (TWO.assign(y="1,5"), "'y' must hold numbers"),
    ],
)
def test_bad_input(to_frame, frame, message):
    with pytest.raises(ValueError, match=message):
        complete_panel(to_frame(frame))


def test_a_grid_too_large_for_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("skforecast_hier._panel._rows.physical_memory", lambda: 100)
    with pytest.raises(MemoryError, match="2 series by 9 periods.*partition_by"):
        complete_panel(TWO)


def test_an_array_is_refused():
    with pytest.raises(TypeError, match="pandas or polars DataFrame"):
        complete_panel(TWO.to_numpy())
