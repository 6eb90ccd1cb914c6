import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import skforecast_hier as sh
from tests.helpers import long_frame, random_hierarchy, seeds, seven_nodes, wide_values


def biased(rng, n_periods):
    """Series that are forecast a fifth low and noisily, under aggregates that are forecast well."""
    hierarchy = seven_nodes()
    actual = hierarchy.sum_up(rng.gamma(8, 10, (n_periods, 4)))
    noise = rng.normal(size=actual.shape) * np.where(hierarchy.is_series, 8, 2)
    return actual * np.where(hierarchy.is_series, 0.8, 1) + noise, actual


def test_with_much_evidence_it_is_the_papers_least_squares():
    base, actual = biased(np.random.default_rng(0), 600)
    P = np.linalg.lstsq(base[:500], actual[:500, 3:])[0]
    model = sh.ReconcilerTransformer(seven_nodes(), method="erm").fit(base[:500], actual[:500])
    assert_allclose(model.transform(base[500:]), seven_nodes().sum_up(base[500:] @ P), rtol=0.01)


@given(seeds)
def test_the_correction_is_a_ridge_regression_of_the_residuals(seed):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(rng)
    actual = hierarchy.sum_up(rng.gamma(2, 5, (8, hierarchy.n_series)))
    base = actual * rng.lognormal(-0.2, 0.2, actual.shape)
    model = sh.ReconcilerTransformer(hierarchy, method="erm").fit(base[:6], actual[:6])
    series = base[:, hierarchy.is_series]
    features = (
        base - hierarchy.sum_up(series) * ~hierarchy.is_series
    ) * model._method.correction.scale
    ridge = Ridge(model.shrinkage_, fit_intercept=False, solver="svd")
    ridge.fit(features[:6], (actual - base)[:6, hierarchy.is_series])
    expected = hierarchy.sum_up(series[6:] + ridge.predict(features[6:]))
    assert_allclose(model.transform(base[6:]), expected, rtol=1e-6)


def test_it_stays_near_bottom_up_when_the_past_teaches_nothing():
    rng, hierarchy = np.random.default_rng(0), seven_nodes()
    base = hierarchy.sum_up(np.full((41, 4), 100.0)) + ~hierarchy.is_series * rng.normal(
        0, 30, (41, 7)
    )
    actual = hierarchy.sum_up(rng.normal(100, 10, (40, 4)))
    model = sh.ReconcilerTransformer(hierarchy, method="erm").fit(base[:40], actual)
    assert_allclose(model.transform(base[40:])[0, 3:], 100, atol=1.5)


@pytest.mark.parametrize("with_actuals", [False, True])
def test_long_frames_and_constraints(with_actuals):
    hierarchy, (base, actual) = seven_nodes(), biased(np.random.default_rng(1), 80)
    past = long_frame((actual - base)[:60], hierarchy, range(60), "residual")
    if with_actuals:
        past["y"] = long_frame(actual[:60], hierarchy, range(60), "y").y
    ahead = long_frame(base[60:], hierarchy, range(60, 80))
    plan, plain = (
        wide_values(sh.reconcile(ahead, hierarchy, method=method, residuals=past), hierarchy)
        for method in ("erm", "bottom_up")
    )
    assert np.abs(plan - actual[60:]).mean() < 0.25 * np.abs(plain - actual[60:]).mean()
    held = sh.reconcile(
        ahead, hierarchy, method="erm", residuals=past, fixed=["total"], nonnegative=True
    )
    assert_allclose(wide_values(held, hierarchy)[:, 0], base[60:, 0])


def test_as_a_postprocessor_it_does_not_learn_the_holdout_by_heart():
    sales = sh.make_retail_panel(n_items=16, n_stores=3, n_periods=120)
    model = sh.HierarchicalForecaster(levels=[[], ["store"]], horizon=13, blend={"smoothing": 1})
    errors = []
    for method in "bottom_up", "erm":
        model.set_params(postprocessor=sh.ReconcilerTransformer(method=method))
        results = sh.backtest(model, sales.drop(columns="y"), sales.y, cv=2)
        errors.append(sh.evaluate(results, by=None).wrmsse.item())
    assert errors[1] < 1.1 * errors[0]
