import numpy as np
import pytest
from scipy.signal import lfilter

from skforecast_hier._panel import discounted_sums, discounted_sums_at


@pytest.mark.parametrize("n_periods", [0, 1, 16, 17, 100])
def test_discounted_sums_follow_their_recursion(n_periods):
    values, half_lives = np.random.default_rng(0).normal(size=(3, n_periods)), [0.5, 7, 300]
    for found, half_life in zip(discounted_sums(values, half_lives), half_lives, strict=True):
        expected = lfilter([1], [1, -(0.5 ** (1 / half_life))], values) if n_periods else values
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("n_wanted", [1, 5, 40])
def test_the_sums_of_some_cells_are_those_of_the_grid(n_wanted):
    rng, half_lives = np.random.default_rng(0), np.array([0.5, 7])
    values, series, period = (
        rng.normal(size=(3, 50)),
        rng.integers(3, size=99),
        49 - np.arange(99) % n_wanted,
    )
    expected = discounted_sums(values, half_lives)[:, series, period]
    np.testing.assert_allclose(
        discounted_sums_at(values, half_lives, series, period), expected, atol=1e-12
    )
