import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skforecast_hier.forecasting._series_paths import poisson_quantiles
from skforecast_hier.orders._outlook import Outlook
from tests.helpers import seeds
from tests.orders.poisson import cheapest, cost_over_optimum, long_run_cost, outlook


def test_poisson_quantiles_are_scipys():
    rates, chance = np.geomspace(1e-3, 1e4, 300)[:, None], (np.arange(2048) + 0.5) / 2048
    got = poisson_quantiles(*np.float32(np.broadcast_arrays(rates, chance, stats.norm.ppf(chance))))
    error = got - stats.poisson.ppf(chance, rates)
    assert np.abs(error).max() <= 1
    assert np.mean(error != 0) < 1e-3


@pytest.mark.parametrize("rate", [0.05, 0.3, 1, 2.5, 5, 20, 130])
@pytest.mark.parametrize("shortage", [0.5, 4, 19])
def test_without_lead_time_it_is_the_newsvendor(rate, shortage):
    on_hand, chance = np.array([0, 1, 3, 500]), shortage / (shortage + 1)
    paths = outlook([rate] * 6, on_hand[:, None], 0, n_paths=2**14)
    expected = (stats.poisson.ppf(chance, rate) - on_hand).clip(0)
    assert_array_equal(cheapest(paths, 1, shortage), expected)
    assert_array_equal(paths.for_service(np.full(4, chance)).clip(0), expected)


def test_the_dynamic_programme_gives_zipkins_optimum():
    assert long_run_cost(5, holding=1, shortage=4, most=30) == pytest.approx(4.40, abs=0.005)


@pytest.mark.parametrize(
    ("rate", "shortage", "pack"),
    [(5, 4, 1), (5, 9, 1), (5, 39, 1), (1, 5, 1), (0.3, 9, 1), (1, 9, 6), (0.3, 9, 3), (2, 39, 12)],
)
def test_at_a_lead_time_of_two_it_is_near_the_optimum(rate, shortage, pack):
    assert 1 - 1e-5 < cost_over_optimum(rate, 1, shortage, pack) < 1.02


def test_a_spare_unit_costs_more_before_the_end_of_a_season():
    def order(*rates):
        return cheapest(outlook(rates, [[0]], 0), 1, 9).item()

    assert order(*[10] * 6) == stats.poisson.ppf(0.9, 10)
    assert order(10, *[0] * 5) == stats.poisson.ppf(9 / (9 + 6), 10)


def test_a_minimum_is_ordered_only_if_it_pays():
    paths = outlook([5] * 8, [[0], [7]], 0)
    assert_array_equal(cheapest(paths, 1, 9), [8, 1])
    assert_array_equal(cheapest(paths, 1, 9, min_order=15), [15, 0])
    assert_array_equal(cheapest(paths, 1, 9, min_order=200), [0, 0])
    assert set(cheapest(outlook([0.5] * 8, [[0], [0.9]], 0), 1, 9, pack_size=0.1, min_order=1)) <= {
        0,
        1,
    }


@given(seeds)
def test_the_lost_sales_equal_those_of_a_simulation_step_by_step(seed):
    rng = np.random.default_rng(seed)
    lead, review = rng.integers(4), rng.integers(1, 4)
    demand, due = rng.poisson(3, (8, 5, 64)).astype(float), rng.poisson(2, (8, 5)).astype(float)

    def lost(order):
        stock, total = 0, 0
        for t in range(lead + review):
            stock = stock + (due[t] + order * (t == lead))[:, None] - demand[t]
            total, stock = total + (t >= lead) * (-stock).clip(0), stock.clip(0)
        return total

    paths, order = Outlook.simulate(demand, due, lead, review), rng.integers(9, size=5) * 1.0
    reasons = paths.reasons(order, demand.mean(axis=2))
    assert_allclose(reasons["expected_lost_sales"], lost(order).mean(axis=1))
    assert_allclose(reasons["expected_service"], (lost(order) == 0).mean(axis=1))
    order = paths.for_fill_rate(np.full(5, 0.9))
    share = lost(order.clip(0)).sum(axis=1) / demand[paths.cover].sum(axis=(0, 2))
    assert_allclose(share[order > 0], 0.1)
    assert (share < 0.1 + 1e-9).all()
