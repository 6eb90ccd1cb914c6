import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skforecast_hier import LagFeatures, complete_panel, make_retail_panel, wape
from tests.forecasting.panels import cut, panel
from tests.helpers import as_pandas, seeds


def split(frame):
    return frame.drop(columns="y"), frame.y


@given(seeds, st.integers(1, 6))
def test_lags_count_periods_back_from_the_origin(seed, horizon):
    frame = panel(3, 30, rate=2, freq=None).sample(frac=0.8, random_state=seed)
    lags = LagFeatures(horizon, lags=[1, 3], windows=[4], gaps="missing")
    table = lags.fit_transform(*split(frame))
    assert table._step.between(1, horizon).all()
    for row, features in zip(frame.itertuples(), table.to_dict("records"), strict=True):
        origin = row.ds - features["_step"]
        known = frame[(frame.unique_id == row.unique_id) & (frame.ds <= origin)].set_index("ds").y
        expected = {
            "lag1": known.get(origin, np.nan),
            "lag3": known.get(origin - 2, np.nan),
            "mean4": known[known.index > origin - 4].mean(),
            "lifetime_mean": known.mean(),
            "since_sale": (known.index > known[known > 0].index.max()).sum()
            if known.any()
            else np.nan,
        }
        assert_allclose([features[name] for name in expected], list(expected.values()), rtol=1e-6)


@given(seeds, st.sampled_from([("D", 400, 20), ("W", 120, 60), ("MS", 40, 14)]))
def test_sales_after_a_rows_origin_change_none_of_its_features(seed, shape):
    (freq, n_periods, horizon), rng = shape, np.random.default_rng(seed)
    frame = panel(3, n_periods, rate=1, freq=freq).assign(promo=rng.integers(2, size=3 * n_periods))
    period, last_known = frame.groupby("unique_id").cumcount(), rng.integers(n_periods)
    altered = frame.assign(y=frame.y.where(period <= last_known, rng.random(len(frame))))
    before, after = (LagFeatures(horizon).fit_transform(*split(rows)) for rows in (frame, altered))
    safe = period - before._step <= last_known
    assert_frame_equal(before[safe], after[safe])
    assert last_known > n_periods - 4 or not before.equals(after)


def test_seasonal_and_event_features_by_hand():
    frame = panel(2, 800, freq="D").assign(
        y=np.tile(np.arange(800.0), 2), promo=np.arange(1600) % 3 == 0
    )
    past, future = cut(frame, 10)
    row = LagFeatures(10).fit(*split(past)).transform(future).loc[799]
    assert (row._step, row.lag1, row.last_year, row.two_years_ago) == (10, 789, 435, 71)
    assert (row.season7_mean1, row.season7_mean4) == (785, np.mean([785, 778, 771, 764]))
    assert row.promo_alike_mean14 == pytest.approx(np.mean([t for t in range(776, 790) if t % 3]))
    assert row.seasonal_mean14 == pytest.approx(782.5 * (435 + 0.9 * 71) / (418.5 + 0.9 * 54.5))


def test_a_cutoff_column_sets_the_origin():
    frame = panel(2, 20, freq=None)
    table = LagFeatures(3).fit_transform(*split(frame.assign(cutoff=frame.ds - 2)))
    assert_array_equal(table.lag1, frame.groupby("unique_id").y.shift(2))
    with pytest.raises(ValueError, match="'cutoff' of the series 's0' at 0 must lie 1 to 3"):
        LagFeatures(3).fit(*split(frame.assign(cutoff=frame.ds)))


def test_a_new_series_has_codes_but_no_lags(to_frame):
    past, future = cut(panel(), 2)
    lags = LagFeatures(2).fit(to_frame(past.drop(columns="y")), past.y)
    row = as_pandas(lags.transform(to_frame(future[:1].assign(unique_id="new", dept="new")))).iloc[
        0
    ]
    assert (row.unique_id, row.store, row.dept) == (8, 0, -1)
    assert np.isnan(row.lag1)


@pytest.mark.parametrize(
    "steps", [[HistGradientBoostingRegressor(max_iter=40)], [SimpleImputer(), Ridge()]]
)
def test_works_with_stock_regressors_after_complete_panel(steps):
    sales = complete_panel(make_retail_panel(12, 6, 70, drop_zeros=True))
    assert "_skipped" in sales
    past, future = cut(sales, 4)
    model = make_pipeline(LagFeatures(horizon=4), *steps).fit(*split(past))
    assert wape(future.y, model.predict(future.drop(columns=["y", "_skipped"]))) < 0.45


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda f: f.drop(index=85), {}, "'s1' has no row for 2021-02-07.*complete_panel.*gaps="),
        (lambda f: f.assign(sales=f.y), {}, "'sales' of X is the target itself"),
        (lambda f: f.assign(price=np.inf), {}, "'price' is infinite for the series 's0'"),
        (lambda f: f, {"lags": [0]}, "positive integers"),
        (lambda f: f, {"extras": ["season"]}, "extras has 'season'"),
    ],
)
def test_bad_history(edit, options, message):
    with pytest.raises(ValueError, match=message):
        LagFeatures(2, **options).fit(*split(edit(panel())))


def test_bad_future():
    past, future = cut(panel().assign(price=1.5), 3)
    lags = LagFeatures(2).fit(*split(past))
    with pytest.raises(
        ValueError, match="2022-07-10 is outside what a fit up to 2022-06-19 with horizon=2"
    ):
        lags.transform(future)
    with pytest.raises(ValueError, match="'price' is missing"):
        lags.transform(future.drop(columns="price"))
