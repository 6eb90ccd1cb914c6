import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skforecast_hier import (
    DemandRegressor,
    TweedieSampleWeighter,
    estimate_tweedie_power,
    tweedie_profile,
)


def poisson_gamma(mean, p, phi):
    """The rate of purchases, and the shape and scale of one purchase."""
    return mean ** (2 - p) / (phi * (2 - p)), (2 - p) / (p - 1), phi * (p - 1) * mean ** (p - 1)


def tweedie(rng, mean, p, phi=2.0):
    rate, shape, scale = poisson_gamma(mean, p, phi)
    return rng.gamma(rng.poisson(rate) * shape, scale)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
@pytest.mark.parametrize("spread", [0, 1.2])
def test_the_power_is_recovered(power, spread):
    rng = np.random.default_rng(0)
    mean = rng.lognormal(1, spread, 50_000)
    y = tweedie(rng, mean, power)
    assert estimate_tweedie_power(y, mean if spread else None) == pytest.approx(power, abs=0.03)


@pytest.mark.parametrize("power", [1.15, 1.5, 1.85])
def test_the_profile_equals_the_sum_over_purchases(power):
    rng = np.random.default_rng(0)
    mean = rng.lognormal(0, 0.5, 200)
    y, counts = tweedie(rng, mean, 1.5), np.arange(1, 200)[:, None]

    def loss(phi):
        rate, shape, scale = poisson_gamma(mean, power, phi)
        sold = stats.poisson.pmf(counts, rate) * stats.gamma.pdf(
            y + (y == 0), counts * shape, scale=scale
        )
        return -np.log(np.where(y > 0, sold.sum(axis=0), np.exp(-rate))).mean()

    expected = -optimize.minimize_scalar(loss, bounds=(0.5, 10)).fun
    assert tweedie_profile(y, mean, powers=[power])[1][0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("y", [[0, 0, 0], [-3, 2, -1]])
def test_a_power_needs_sales(y):
    with pytest.raises(ValueError, match="needs sales"):
        estimate_tweedie_power(y)


def test_the_regressor_estimates_its_power():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1))
    model = DemandRegressor(power="estimate").fit(X, tweedie(rng, np.exp(X[:, 0]), 1.65))
    assert model.power_ == pytest.approx(1.65, abs=0.03)
    assert model.params_["tweedie_variance_power"] == model.power_


def test_expected_weights_are_unbiased_and_observed_ones_are_not():
    rng, means = np.random.default_rng(0), np.array([0.3, 2, 20])
    X = np.column_stack([rng.integers(3, size=30_000), rng.random(30_000)])
    kind = X[:, 0].astype(int)
    y = tweedie(rng, means[kind], 1.5)

    def mean_forecasts(**options):
        forecast = TweedieSampleWeighter(**options).fit(X, y).predict(X)
        return np.bincount(kind, forecast) / np.bincount(kind)

    assert_allclose(mean_forecasts(), means, rtol=0.06)
    assert (mean_forecasts(basis="observed") > 1.1 * means).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, np.log1p([0, 0, 4, 9, 30])),
        ({"weighting": "step", "thresholds": [4, 20]}, [1, 1, 1, 2, 3]),
        ({"weighting": np.sqrt}, [0, 0, 2, 3, 30**0.5]),
    ],
)
def test_weights_are_multiplied_into_the_users_and_reach_the_last_step(options, expected):
    X, y, own = np.eye(5), np.array([-1, 0, 4, 9, 30]), np.array([1, 2, 3, 2, 1])
    model = TweedieSampleWeighter(
        make_pipeline(StandardScaler(), DummyRegressor()), basis="observed", **options
    )
    model.fit(X, y, sample_weight=own)
    assert_allclose(model.sample_weight_, own * expected)
    assert_allclose(model.predict(X), np.average(y, weights=own * expected))


def test_an_estimator_without_weights_is_refused():
    with pytest.raises(TypeError, match="takes no sample_weight"):
        TweedieSampleWeighter(KNeighborsRegressor()).fit(np.eye(9), np.arange(9))
