"""The stock of every series under several policies, as the periods of a replay pass."""

import numpy as np

from skforecast_hier._panel import ratio, zero_filled
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.orders._stock import Terms


class Shelves:
    """Deliveries that are due, and a tally of what happened.

    A series starts with its forecast on order for each period of its lead time. It is scored once
    its first order has covered its periods, so that this start hardly counts.

    Attributes
    ----------
    due : ndarray of shape (n_policies, n_steps, n_series)
        What can first be sold in each step, with the stock on hand in the first.
    """

    def __init__(self, n_policies: int, n_steps: int, terms: Terms) -> None:
        self.terms, n_series = terms, len(terms.lead_time)
        self.due = np.zeros((n_policies, n_steps, n_series))
        self.age = np.full(n_series, -1)  # the periods since its start
        self.next_review = np.zeros(n_series)
        self.n_scored, self.demand = np.zeros((2, n_series))
        self.lost, self.held, self.n_met = np.zeros((3, n_policies, n_series))

    def start(self, series: Ints, forecast: Floats, wait: int) -> None:
        """Start any of these series that is new, `wait` periods before its first review."""
        is_new = self.age[series] < 0
        new, steps = series[is_new], np.arange(self.due.shape[1])[:, None]
        on_order = np.cumsum(
            forecast[: len(steps), is_new] * (steps < self.terms.lead_time[new]), axis=0
        )
        unit = np.minimum(self.terms.pack_size[new], 1)
        self.due[:, :, new] = np.diff((on_order / unit).round() * unit, axis=0, prepend=0)
        self.age[new], self.next_review[new] = 0, wait

    def order(self, series: Ints, orders: Floats) -> None:
        """Place each policy's orders of some series."""
        self.due[:, self.terms.lead_time[series].astype(np.intp), series] += orders
        self.next_review[series] += self.terms.review_period[series]

    def sell(self, demand: Floats) -> None:
        """Let one period pass. NaN is no demand, and is not scored."""
        is_scored = ~np.isnan(demand) & (
            self.age >= self.terms.lead_time + self.terms.review_period
        )
        demand = zero_filled(demand).clip(0)
        left = self.due[:, 0] - demand
        self.n_scored += is_scored
        self.demand += is_scored * demand
        self.lost += is_scored * (-left).clip(0)
        self.held += is_scored * left.clip(0)
        self.n_met += is_scored & (left >= 0)
        self.due[:, 0] = 0
        self.due = np.roll(self.due, -1, axis=1)
        self.due[:, 0] += left.clip(0)
        self.age += self.age >= 0

    def scores(self, hierarchy: Hierarchy, costs: list[Floats]) -> dict[str, Floats]:
        """Give each measure by policy and node. `costs` are any of holding and shortage."""
        demand, n_scored = hierarchy.sum_up(np.array([self.demand, self.n_scored]))
        lost = hierarchy.sum_up(self.lost)
        share_of_time = self.age.clip(0) / self.age.max()  # a launch holds no stock before it
        scores = {
            "fill_rate": 1 - ratio(lost, demand),
            "service_level": ratio(hierarchy.sum_up(self.n_met), n_scored),
            "mean_stock": hierarchy.sum_up(ratio(self.held, self.n_scored, 0) * share_of_time),
            "demand": np.broadcast_to(demand, lost.shape),
            "lost_sales": lost,
        }
        if costs:
            scores["cost"] = hierarchy.sum_up(costs[0] * self.held + costs[1] * self.lost)
        return scores
