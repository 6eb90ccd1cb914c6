import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.signal import lfilter

from skforecast_hier._panel import (
    centred_mean,
    discounted_sums,
    discounted_sums_at,
    group_sums,
    narrowed,
    window_sums,
)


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


@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 45))
def test_window_sums_equal_the_sums_of_each_window(seed, n_periods, width):
    values = np.random.default_rng(seed).normal(size=(3, n_periods))
    expected = [[row[i : i + width].sum() for i in range(n_periods - width + 1)] for row in values]
    assert_allclose(window_sums(values, width), expected, atol=1e-12)


@given(st.integers(0, 99), st.integers(1, 14))
def test_centred_means_take_the_nearest_whole_window(seed, width):
    rng = np.random.default_rng(seed)
    sales, expected = rng.random((6, 12)), np.full((6, 12), np.nan)
    sales[(rng.random(sales.shape) < 0.2) | (np.arange(12) < 2 * np.arange(6)[:, None])] = np.nan
    for series, period in np.argwhere(~np.isnan(sales)):
        if (launch := np.isnan(sales[series]).argmin()) <= 12 - width:
            start = min(max(period - width // 2, launch), 12 - width)
            expected[series, period] = np.nanmean(sales[series, start : start + width])
    assert_allclose(centred_mean(sales, width), expected)


def test_group_sums_of_many_blocks_equal_the_dense_product():
    rng = np.random.default_rng(0)
    members, grid = rng.random((5, 200)) * (rng.random((5, 200)) < 0.3), rng.random((200, 2, 3))
    found = group_sums(sparse.csr_array(members), grid.__getitem__, n_periods=100_000)
    assert_allclose(found, np.einsum("gs,skt->gkt", members, grid))


def test_only_values_that_single_precision_holds_exactly_are_narrowed():
    assert narrowed(np.array([3, np.nan, -0.5, 2.0**24])).dtype == np.float32
    for value in 0.1, 2.0**24 + 1, 1e300:
        assert narrowed(np.array([3, value])).tolist() == [3, value]
