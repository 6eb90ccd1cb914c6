import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skforecast_hier import LastYearTimeSeriesSplit, PanelTimeSeriesSplit, sample_series
from tests.helpers import seeds


def panel(start="2019-01-07", end="2021-01-04", freq="W-MON", n_series=10):
    dates = pd.date_range(start, end, freq=freq)
    frame = pd.MultiIndex.from_product([range(n_series), dates], names=["unique_id", "ds"])
    return frame.to_frame(index=False).sample(frac=1, random_state=0, ignore_index=True)


@given(seeds, st.integers(1, 4), st.integers(1, 6), st.integers(1, 6))
def test_origins_are_shared_and_count_periods(seed, n_splits, horizon, step):
    X = panel().sample(frac=0.7, random_state=seed)
    X = X[X.ds != pd.Timestamp("2020-12-21")]
    splits = list(PanelTimeSeriesSplit(n_splits, horizon=horizon, step=step).split(X))
    assert len(splits) == n_splits
    for back, (train, test) in enumerate(reversed(splits)):
        end = X.ds.max() - pd.Timedelta(weeks=back * step)
        origin = end - pd.Timedelta(weeks=horizon)
        assert_array_equal(train, np.flatnonzero(X.ds <= origin))
        assert_array_equal(test, np.flatnonzero((X.ds > origin) & (X.ds <= end)))


def test_dates_may_come_from_either_library_or_from_groups(to_frame):
    X, splitter = panel(), PanelTimeSeriesSplit(1, horizon=2, max_train_periods=3)
    train, test = next(splitter.split(to_frame(X)))
    assert (X.ds[train].nunique(), X.ds[test].nunique()) == (3, 2)
    for groups in (X.ds.to_numpy(), to_frame(X)["ds"]):
        assert_array_equal(next(splitter.split(np.zeros((len(X), 1)), groups=groups))[1], test)
    assert next(splitter.split(np.zeros((9, 1))))[1].tolist() == [7, 8]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (panel(end="2019-03-01"), "need more than 12 periods, but 'ds' spans 8"),
        (panel().rename(columns={"ds": "week"}), "'ds' is missing.*time_col="),
        (pd.concat([panel(), panel("2020-01-01", "2020-01-01", "D")]), "irregular: 2020-01-01"),
    ],
)
def test_bad_dates(X, message):
    with pytest.raises(ValueError, match=message):
        next(PanelTimeSeriesSplit(horizon=4).split(X))


@pytest.mark.parametrize(
    ("freq", "end", "expected"),
    [
        ("W-MON", "2020-12-21", ["2019-12-30", "2020-01-06"]),  # weeks 53 and 1
        ("D", "2020-02-28", ["2019-03-02", "2019-03-03"]),  # 29 February was a Saturday too
        ("ME", "2021-01-31", ["2020-02-29", "2020-03-31"]),
    ],
)
def test_the_same_period_last_year(freq, end, expected):
    X = panel(end=end, freq=freq)
    _, stop = next(LastYearTimeSeriesSplit(2, fraction=1.0).split(X))
    assert sorted(X.ds[stop].astype(str).unique()) == expected


@pytest.mark.parametrize(("window", "n_rows"), [("last_year", 40), ("all", 105), ("latest", 80)])
@pytest.mark.parametrize("exclusive", [True, False])
def test_the_schemes(window, n_rows, exclusive):
    X, splitter = panel(), LastYearTimeSeriesSplit(8, window=window, exclusive=exclusive)
    train, stop = next(splitter.split(X))
    assert len(stop) == n_rows
    assert len(train) == len(X) - exclusive * n_rows
    assert np.isin(stop, train).any() != exclusive
    assert_array_equal(stop, next(splitter.split(X))[1])


def test_under_a_year_of_history_is_said():
    with pytest.raises(ValueError, match="less than a year.*window='latest'"):
        next(LastYearTimeSeriesSplit(4).split(panel(end="2019-12-01")))
    with pytest.raises(ValueError, match="season_length="):
        next(LastYearTimeSeriesSplit(4).split(np.zeros((99, 1))))
    splitter = LastYearTimeSeriesSplit(2, season_length=12, fraction=1.0)
    assert next(splitter.split(np.zeros((20, 1))))[1].tolist() == [8, 9]


def test_sampled_series_are_reweighted_to_the_whole(to_frame):
    volume = np.random.default_rng(0).lognormal(0, 1, 1000)
    X = pd.DataFrame({"unique_id": np.arange(1000).repeat(2)}).assign(
        shelf=lambda f: f.unique_id // 100
    )
    draws = np.array([
        sample_series(to_frame(X), volume.repeat(2), within="shelf", random_state=seed)
        for seed in range(60)
    ])  # fmt: skip
    assert_array_equal(draws[:, ::2], draws[:, 1::2])
    large = (volume > np.quantile(volume, 0.97)) | (
        volume > 0.05 * volume.reshape(10, -1).sum(1).repeat(100)
    )
    assert_array_equal((draws[:, ::2] == 1).all(axis=0), large)
    assert (draws > 0).mean() < 0.06
    assert (draws[:, ::2] @ volume).mean() == pytest.approx(volume.sum(), rel=0.05)
