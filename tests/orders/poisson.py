"""Known Poisson demand, and the exact long-run cost of any policy for it with lost sales."""

from itertools import product

import numpy as np
from scipy import stats

from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.forecasting._series_paths import SeriesPaths
from skforecast_hier.orders._costs import cheapest_order
from skforecast_hier.orders._outlook import Outlook
from skforecast_hier.orders._stock import Terms


def outlook(rates, due, lead_time, review_period=1, n_paths=4096):
    """`due` has a row for each series, and `rates` one value for each step."""
    mean = np.outer(rates, np.ones(len(due)))
    is_count = np.ones(mean.shape, dtype=bool)
    cells = Distribution(mean, 0 * mean, is_count, is_count, power=1 / 3)
    demand = SeriesPaths(cells, 0 * mean[0], n_paths, seed=0).draw(np.arange(len(due)), len(mean))
    due = np.pad(np.transpose(due), [(0, len(mean) - np.shape(due)[1]), (0, 0)])
    return Outlook.simulate(demand, due, lead_time, review_period)


def cheapest(outlook, holding, shortage, pack_size=1, min_order=0):
    ones = np.ones(outlook.demand.shape[1])
    terms = Terms(
        outlook.lead_time * ones, outlook.review_period * ones, pack_size * ones, min_order * ones
    )
    return cheapest_order(outlook, terms, holding * ones, shortage * ones)


def long_run_cost(rate, holding, shortage, most, orders=None, pack_size=1):
    """Relative value iteration at a lead time of 2, over the stock now and the delivery next.

    Without `orders` of shape (most + 1, most + 1), it gives the optimum.
    """
    stock = np.arange(most + 1)
    left = stats.poisson.pmf(stock[:, None] - stock, rate)
    left[:, 0] = stats.poisson.sf(stock - 1, rate)
    cost = holding * (left @ stock) + shortage * (rate - stock + left @ stock)
    following = np.minimum(stock[:, None] + stock, most)
    value = np.zeros((most + 1, most + 1))
    for _ in range(3000):
        ahead = np.einsum("xl,ldq->xdq", left, value[following])
        best = (
            ahead[..., ::pack_size].min(axis=2)
            if orders is None
            else np.take_along_axis(ahead, orders[..., None], 2)[..., 0]
        )
        change = cost[:, None] + best - value
        value += 0.9 * change - change[0, 0]
        if np.ptp(change) < 1e-6:
            break
    return change[0, 0]


def cost_over_optimum(rate, holding, shortage, pack_size=1):
    most = int(stats.poisson.ppf(0.999, 3 * rate)) + 2 + pack_size
    states = np.array(list(product(range(most + 1), repeat=2)))
    orders = cheapest(outlook([rate] * 8, states, 2, n_paths=1024), holding, shortage, pack_size)
    orders = orders.astype(int).reshape(most + 1, most + 1)
    ours, best = (
        long_run_cost(rate, holding, shortage, most, own, pack_size) for own in (orders, None)
    )
    return ours / best
