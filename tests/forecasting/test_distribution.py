"""The distribution's tables, against SciPy and against its own draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import poisson

from skforecast_hier.forecasting._distribution import Distribution

POWERS = st.sampled_from([0.125, 0.25, 0.5, 1.0])


def cells(mean, excess, power, is_count, n=1):
    flag = np.array(is_count)
    return Distribution(np.full(n, mean), np.full(n, excess), flag, flag, power)


def draws(mean, excess, power, is_count):
    rng, n = np.random.default_rng(0), 200_000
    shock = np.array(0 if power is None else 1)
    sampler = cells(mean, excess, power, is_count, n).take(slice(None)).sampler()
    return sampler.draw(rng.standard_normal(n), shock, rng)


@given(st.floats(0.001, 500), st.floats(0.01, 0.999), POWERS)
def test_counts_without_surprises_have_poisson_quantiles(mean, probability, power):
    (found,) = cells(mean, 0, power, True).quantile(probability)
    slack = 0.003 if mean <= 64 else 0.04  # above that, a shape with heavier tails stands in
    assert poisson.cdf(found, mean) >= probability - slack
    assert poisson.cdf(found - 1, mean) <= probability + slack


@settings(max_examples=15)
@given(st.floats(0.5, 60), st.floats(0.05, 1.1), POWERS, st.booleans())
def test_draws_have_the_mean_the_variance_and_the_quantiles(mean, variation, power, is_count):
    given = mean, (variation * mean) ** 2, power, is_count
    sales, distribution = draws(*given), cells(*given)
    assert sales.mean() == pytest.approx(mean, rel=0.02)
    assert sales.var() == pytest.approx(distribution.variance[0], rel=0.1)
    for probability in 0.1, 0.5, 0.9, 0.99:
        value = distribution.quantile(probability)
        assert (sales <= value).mean() >= probability - 0.01
        assert (sales < value).mean() <= probability + 0.01


def test_signed_sales_are_symmetric():
    sales = draws(-3.0, 25, None, False)
    assert_allclose([sales.mean(), sales.std()], [-3, 5], rtol=0.02)
    assert_allclose(cells(-3.0, 25, None, False).quantile(0.9), np.quantile(sales, 0.9), rtol=0.03)


def test_a_forecast_of_zero_is_certain():
    assert cells(0.0, 0, 0.5, True).quantile(0.99) == 0
    assert not draws(0.0, 0, 0.5, True).any()
