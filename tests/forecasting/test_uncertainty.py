import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import skforecast_hier as sh
from skforecast_hier.forecasting._intervals import quantile, relative_quantile
from tests.forecasting.panels import LEVELS, fitted, panel

QUANTILES = [0.025, 0.1, 0.5, 0.9, 0.975]


def with_shared_shocks(n_series=60, n_periods=100):
    frame = panel(n_series, n_periods)
    shock = np.random.default_rng(1).lognormal(0, 0.15, n_periods)
    return frame.assign(y=frame.y * np.tile(shock, n_series))


@given(st.floats(0.01, 3))
def test_the_distribution_has_the_mean_and_the_spread_asked_for(cv):
    probabilities = (np.arange(20_000) + 0.5) / 20_000
    values = relative_quantile(probabilities, np.array(cv))
    assert_allclose([values.mean(), values.std()], [1, cv], rtol=0.01)
    assert quantile(0.9, np.array([5.0]), np.array([5 * cv]), False) == pytest.approx(
        5 * values[18_000], rel=0.01
    )


def test_intervals_cover_at_every_level_despite_shared_shocks():
    frame = with_shared_shocks(30, 140)
    forecaster = sh.HierarchicalForecaster(levels=LEVELS, horizon=4)
    result = sh.backtest(
        forecaster, frame.drop(columns="y"), frame.y, cv=12, refit=4, quantiles=[0.1, 0.9]
    )
    assert sh.evaluate(result).coverage.between(0.7, 0.92).all()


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
