"""What becomes of the stock on each path of demand, if unmet demand is lost.

Today's order can be sold from period L + 1, and the next one from L + R + 1, so today's has to
cover the R periods between. On each path, the *need* at period t is the least order with which no
sale is lost from L + 1 to t::

    need[t] = max(demand from L + 1 to u - deliveries due then, for u <= t) - stock left after L

An order q then loses ``max(need[L + R] - q, 0)`` in the periods that it covers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats


@dataclass(frozen=True, eq=False)
class Outlook:
    """The paths of some series that share their lead time L and their review period R.

    Attributes
    ----------
    demand : ndarray of shape (n_steps, n_series, n_paths)
    due : ndarray of shape (n_steps, n_series, 1)
        What can first be sold in each period, with the stock on hand in the first.
    left : ndarray of shape (L + 1, n_series, n_paths)
        The stock after each period of the lead time, from 0 before the first.
    need : ndarray of shape (n_steps - L, n_series, n_paths)
    """

    lead_time: int
    review_period: int
    demand: Floats
    due: Floats
    left: Floats
    need: Floats

    @classmethod
    def simulate(cls, demand: Floats, due: Floats, lead_time: int, review_period: int) -> Self:
        """Run the stock down, given what is `due` by step and series."""
        due = due[: len(demand), :, None].astype(demand.dtype)
        left = np.zeros((lead_time + 1, *demand.shape[1:]), dtype=demand.dtype)
        for t in range(lead_time):
            np.maximum(left[t] + due[t] - demand[t], 0, out=left[t + 1])
        need, short = demand[lead_time:] - due[lead_time:], -left[-1]
        for t in range(len(need)):
            short = short + need[t]
            np.maximum(short, need[t - 1] if t else short, out=need[t])
        return cls(lead_time, review_period, demand, due, left, need)

    @property
    def cover(self) -> slice:
        """The steps that today's order has to cover."""
        return slice(self.lead_time, self.lead_time + self.review_period)

    @property
    def cover_need(self) -> Floats:
        """The need of each series and path up to the next delivery."""
        return np.asarray(self.need[self.review_period - 1])

    def sales_until(self, n_periods: int) -> Floats:
        """Give the sales of the first periods, if none is lost after the lead time."""
        early = min(n_periods, self.lead_time)
        sold_early = self.due[:early].sum(axis=0) - self.left[early]
        return np.asarray(sold_early + self.demand[early:n_periods].sum(axis=0))

    def for_service(self, service_level: Floats) -> Floats:
        """Give the least order that loses no sale with this chance."""
        return quantile(self.cover_need, service_level)

    def for_fill_rate(self, fill_rate: Floats) -> Floats:
        """Give the least order whose expected lost sales are at most 1 - `fill_rate` of the demand.

        If just the k greatest needs are short, the loss is their sum less k times the order. The
        true loss is the greatest of those lines, so the order must bring each down far enough.
        """
        demand = self.demand[self.cover].sum(axis=(0, 2), dtype=np.float64)
        greatest = np.sort(self.cover_need)[:, ::-1].cumsum(axis=1, dtype=np.float64)
        greatest -= ((1 - fill_rate) * demand)[:, None]
        return np.asarray((greatest / np.arange(1, greatest.shape[1] + 1)).max(axis=1))

    def reasons(self, order: Floats, forecast: Floats) -> dict[str, Floats]:
        """Give what an order is expected to do, beside the `forecast` of each step and series."""
        lost = (self.cover_need - order[:, None].astype(self.need.dtype)).clip(0)
        covered, projected = (
            forecast[self.cover].sum(axis=0),
            self.left[-1].mean(axis=1, dtype=float),
        )
        projected += self.due[self.cover].sum(axis=(0, 2))
        lost_share = ratio(lost.mean(axis=1), self.demand[self.cover].sum(axis=0).mean(axis=1), 0)
        return {
            "lead_time_demand": forecast[: self.lead_time].sum(axis=0),
            "projected_stock": projected,
            "covered_demand": covered,
            "safety_stock": projected + order - covered,
            "expected_service": (lost == 0).mean(axis=1),
            "expected_fill_rate": 1 - lost_share.astype(float),
            "expected_lost_sales": lost_share * covered,
        }


def quantile(values: Floats, chance: Floats) -> Floats:
    """Give each row's least value that is not exceeded with its own chance."""
    rank = np.ceil(chance * values.shape[1]).astype(np.intp).clip(1, values.shape[1]) - 1
    return np.sort(values)[np.arange(len(values)), rank].astype(np.float64)
