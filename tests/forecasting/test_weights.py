"""The holdout and every use of non-negative weights, against general solvers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from skforecast_hier._blending import nonnegative_weights
from skforecast_hier.forecasting._holdout import Holdout, holdout_weights
from skforecast_hier.forecasting._launches import fit_by_tags
from tests.helpers import seeds, seven_nodes


@given(seeds)
def test_nonnegative_weights_equal_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(12, 4)), rng.normal(size=12)
    expected = optimize.lsq_linear(X, y, (0, np.inf), "bvls").x
    assert_allclose(nonnegative_weights(X.T @ X, X.T @ y), expected, atol=1e-7)


@given(seeds)
def test_holdout_weights_minimise_the_stated_loss(seed):
    rng, hierarchy = np.random.default_rng(seed), seven_nodes()
    errors = rng.normal(size=(3, 5, 7)) * rng.lognormal(size=(3, 1, 7))
    errors[:, :2, 4] = np.nan
    prior, volume = rng.dirichlet(np.ones(3)), hierarchy.sum_up(rng.random((1, 4)))[0]

    def loss(w):
        total = 0.5 * ((w - prior) ** 2).sum()
        for node in range(7):
            own = errors[:, :, node]
            total += volume[node] / volume[0] / 3 * np.nanmean((w @ own) ** 2) / np.nanmean(own**2)
        return total

    simplex = {"bounds": [(0, 1)] * 3, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    expected = optimize.minimize(loss, prior, tol=1e-12, **simplex).x
    assert_allclose(holdout_weights(errors, prior, hierarchy, volume), expected, atol=1e-4)


@given(st.integers(1, 10**6), st.integers(1, 60), st.integers(3, 500))
def test_the_holdout_lies_within_the_last_third(n_series, horizon, spare):
    n_periods = horizon + spare
    holdout = Holdout.plan(n_series, n_periods, horizon)
    periods = holdout.row_origins + holdout.steps + 1
    assert holdout.origins.min() + 1 == periods.min() == holdout.start >= 2 * n_periods / 3
    assert periods.max() < n_periods


@given(seeds)
def test_a_launch_gets_the_poisson_regression_on_its_tags(seed):
    rng = np.random.default_rng(seed)
    store, item = np.divmod(np.arange(30), 6)
    sales, live = rng.lognormal(size=30), np.arange(30) > 0
    design = np.hstack([np.eye(5)[store], np.eye(6)[item]])

    def deviance(effects):
        log_mean = design[live] @ effects
        return np.exp(log_mean).sum() - sales[live] @ log_mean

    expected = np.exp(design @ optimize.minimize(deviance, np.zeros(11)).x)
    assert_allclose(fit_by_tags(sales, live, [store, item]), expected, rtol=1e-3)
