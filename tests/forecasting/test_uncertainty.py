import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson

import skforecast_hier as sh
from tests.forecasting.panels import LEVELS, cut, fitted, panel

QUANTILES = [0.025, 0.1, 0.5, 0.9, 0.975]


def with_shared_shocks(n_series=60, n_periods=100):
    frame = panel(n_series, n_periods)
    shock = np.random.default_rng(1).lognormal(0, 0.15, n_periods)
    return frame.assign(y=frame.y * np.tile(shock, n_series))


def test_intervals_cover_at_every_level_despite_shared_shocks():
    frame = with_shared_shocks(30, 140)
    forecaster = sh.HierarchicalForecaster(levels=LEVELS, horizon=4)
    result = sh.backtest(
        forecaster, frame.drop(columns="y"), frame.y, cv=20, refit=4, quantiles=[0.1, 0.9]
    )
    assert sh.evaluate(result).coverage.between(0.7, 0.92).all()


def test_nodes_with_the_same_series_have_the_same_quantiles():
    frame = with_shared_shocks(12).assign(item=lambda frame: frame.unique_id, chain="all")
    plan = fitted(frame, levels=[[], ["chain"], ["item"], ["store"]]).forecast(quantiles=QUANTILES)
    quantiles = {
        name: rows.filter(regex=r"^q\d").to_numpy() for name, rows in plan.groupby("level")
    }
    assert_allclose(quantiles["item"], quantiles["bottom"])
    assert_allclose(quantiles["total"], quantiles["chain"])


def test_slow_sellers_and_a_young_item():
    frame = panel(12, rate=0.4)
    frame = frame[(frame.unique_id != "s0") | (frame.ds > "2022-06-05")].copy()
    frame.loc[frame.unique_id == "s0", "y"] = [1, 0, 0, 1, 0]
    plan = fitted(frame).forecast(quantiles=QUANTILES[::-1])
    values = plan[["q2.5", "q10", "q50", "q90", "q97.5"]].to_numpy()
    assert values.min() == 0
    assert (np.diff(values) >= 0).all()
    assert (plan.q90 > plan.q10).all()


def test_intervals_widen_with_the_step_and_for_young_series():
    frame = panel(30)
    walk = np.random.default_rng(0).normal(0, 0.05, (30, 80)).cumsum(axis=1).ravel()
    plan = fitted(frame.assign(y=100 * np.exp(walk)), 8).forecast(quantiles=[0.1, 0.9])
    width = ((plan.q90 - plan.q10) / plan.forecast).groupby(plan.ds).mean()
    assert width.iloc[-1] > 1.8 * width.iloc[0]
    young = frame[(frame.store == "N") | (frame.ds > "2022-06-12")]
    plan = fitted(young).forecast(quantiles=[0.1, 0.9]).query("level == 'bottom'")
    width = (plan.q90 - plan.q10).groupby(plan.store).mean()
    assert width["S"] > 1.2 * width["N"]


@pytest.mark.parametrize("offset", [0, -30], ids=["demand", "signed"])
def test_paths_add_up_and_match_the_quantiles(offset):
    frame = with_shared_shocks()
    model = fitted(frame.assign(y=frame.y + offset))
    plan, paths = model.forecast(quantiles=[0.1, 0.9]), model.sample_paths(n_paths=400)
    assert sh.is_coherent(paths, model.hierarchy_, value_col="path_7")
    draws = paths.filter(like="path_").to_numpy()
    assert (draws.min() >= 0) == (offset == 0)
    assert_allclose(draws.mean(axis=1), plan.forecast, rtol=0.12)
    width = np.diff(np.quantile(draws, [0.1, 0.9], axis=1), axis=0)[0] / (plan.q90 - plan.q10)
    assert_allclose(width.groupby(plan.level).mean(), 1, rtol=0.15)
    assert_allclose(
        model.sample_paths(n_paths=3, levels=["store"]).path_2,
        paths.query("level == 'store'").path_2,
    )


def test_bad_requests():
    model = fitted(panel())
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.forecast(quantiles=[10, 90])
    with pytest.raises(MemoryError, match="levels="):
        model.sample_paths(n_paths=10**12)


@pytest.mark.parametrize(("drift", "horizon"), [(0.05, 13), (0, 8)], ids=["walks", "steady"])
def test_sums_over_the_horizon_are_calibrated(drift, horizon):
    rng, frame = np.random.default_rng(0), panel(150, 120 + horizon)
    walk = rng.normal(0, drift, (150, 120 + horizon)).cumsum(axis=1).ravel()
    noise = rng.lognormal(0, 0.1, len(walk))
    past, future = cut(frame.assign(y=rng.poisson(100 * noise * np.exp(walk))), horizon)
    paths = fitted(past, horizon).sample_paths(n_paths=300, levels=["bottom"])
    sums = paths.set_index("unique_id").filter(like="path_").groupby(level=0).sum()
    low, high = np.quantile(sums, [0.1, 0.9], axis=1)
    assert 0.7 < future.groupby("unique_id").y.sum().between(low, high).mean() < 0.9


@pytest.mark.parametrize("rate", [0.05, 0.5, 4])
def test_poisson_sales_get_whole_quantiles_and_paths_that_hold(rate):
    model = fitted(panel(240, 120, rate))
    plan = model.forecast(quantiles=[0.5, 0.9, 0.99]).query("level == 'bottom'")
    values = plan[["q50", "q90", "q99"]].to_numpy()
    paths = model.sample_paths(n_paths=50, levels=["bottom"]).filter(like="path_").to_numpy()
    assert (values % 1 == 0).all()
    assert (paths % 1 == 0).all()
    assert (poisson.cdf(values, rate).mean(axis=0) > [0.48, 0.88, 0.98]).all()
    assert (poisson.cdf(values - 1, rate).mean(axis=0) < [0.52, 0.92, 0.995]).all()
    assert (paths == 0).mean() == pytest.approx(np.exp(-rate), abs=0.03)


def test_a_standing_order_is_certain_and_kilograms_are_not_rounded():
    frame = panel(12)
    frame.loc[frame.unique_id == "s0", "y"] = 12
    frame.loc[frame.unique_id == "s1", "y"] *= 0.37
    plan = fitted(frame).forecast(quantiles=[0.1, 0.9]).set_index("unique_id")[["q10", "q90"]]
    assert_allclose(plan.loc["s0"], 12, atol=1)
    assert (plan.loc[["s1", "store=S", "total"]] % 1 > 0).all(axis=None)
    assert (plan.loc[["s2", "store=N"]] % 1 == 0).all(axis=None)


def test_the_skew_follows_the_errors():
    frame, rng = panel(60, 120), np.random.default_rng(0)
    spiky = 100 * rng.lognormal(-0.32, 0.8, len(frame))
    even = rng.normal(100, 40, len(frame)).clip(0)
    for y, median in (spiky, np.exp(-0.32)), (even, 1):
        plan = fitted(frame.assign(y=y)).forecast(quantiles=[0.5]).query("level == 'bottom'")
        assert (plan.q50 / plan.forecast).mean() == pytest.approx(median, abs=0.07)


def test_sparse_daily_sales_are_not_forecast_low():
    frame = panel(200, 300, rate=0.05, freq="D")
    plan = fitted(frame, 14).forecast().query("level == 'bottom'")
    assert plan.forecast.mean() == pytest.approx(0.05, rel=0.1)


def test_stores_that_open_together_are_no_trend_of_the_total():
    frame = panel(24, 70, rate=100)
    frame = frame[(frame.store == "N") | (frame.ds > "2021-10-01")]
    total = fitted(frame, 8).forecast().query("level == 'total'")
    assert_allclose(total.base_forecast, 2400, rtol=0.02)


def test_a_new_series_has_a_wide_whole_distribution_under_many_aggregates():
    past, future = cut(panel(4), 4)
    new = future[future.unique_id == "s0"].assign(unique_id="new")
    plan = fitted(past).forecast(new.drop(columns="y"), [0.1, 0.9]).set_index("unique_id")
    width = plan.q90 - plan.q10
    assert width["new"].mean() > 1.5 * width["s0"].mean()
    assert (width % 1 == 0).all()
