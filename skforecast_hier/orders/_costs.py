"""The order with the least expected cost of holding and of lost sales.

One more lot is ordered for as long as it gains something. Its gain has three parts:

1. In the periods that the order covers, it saves the shortage cost of what it sells, and costs the
   holding of the rest. Alone, this gives the newsvendor's quantile of the need.
2. It changes the cost of the next review period, whose order is placed before much more is known.
3. What is left of it after that stays on the shelf. A later review period in which that does not
   pay counts against it, as at the end of a season, or where a slow seller's rate turns out low.
   One in which it does pay earns nothing, as a later order could have done the same.

References
----------
Zipkin (2008), "Old and new methods for lost-sales inventory systems", for the first two parts,
which he calls the two-period myopic policy.
"""

import numpy as np

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.orders._outlook import Outlook, quantile
from skforecast_hier.orders._stock import Terms

#: A shelf is mostly empty if a lot would meet this share of the demand that it covers.
_MOSTLY = 0.75


def cheapest_order(outlook: Outlook, terms: Terms, holding: Floats, shortage: Floats) -> Floats:
    """Find each series' order in whole packs, by bisection on the gain of one more."""
    # A unit is held for at least one period unless it is sold, so none past this quantile can gain.
    most, pack = outlook.for_service(shortage / (shortage + holding)), terms.pack_size
    gains = _Gains(outlook, pack, holding, shortage)
    low, high = np.zeros(len(pack)), np.ceil(most.clip(0) / pack)
    while len(rows := np.flatnonzero(low < high)):
        # The best order is mostly near the top, so the search leans that way.
        middle = np.floor((low[rows] + 3 * high[rows]) / 4)
        pays = gains.of(rows, middle * pack[rows], pack[rows]) > 0
        low[rows], high[rows] = np.where(pays, [middle + 1, high[rows]], [low[rows], middle])

    order, least = low * pack, terms.least_order
    if len(rows := np.flatnonzero((order < least) & (least > np.minimum(pack, 1)))):
        pays = gains.of(rows, np.zeros(len(rows)), least[rows]) > 0
        order[rows] = least[rows] * (pays | gains.pays_in_the_end(rows, least[rows]))
    return order


class _Gains:
    """What further lots gain, in some series of an outlook."""

    def __init__(self, outlook: Outlook, pack: Floats, holding: Floats, shortage: Floats) -> None:
        self.outlook, self.holding, self.shortage = outlook, holding, shortage
        has_next = len(outlook.need) >= 2 * outlook.review_period
        self.next_review = _NextReview(outlook, pack, holding, shortage) if has_next else None

    def of(self, rows: Ints, before: Floats, lot: Floats) -> Floats:
        """Give the gain of ordering `lot` on top of `before`."""
        review, sold = self.outlook.review_period, self._sold(rows, before, lot)
        by_review = np.add.reduceat(
            self._by_period(rows, sold, lot), np.arange(0, len(sold), review)
        )
        if (
            len(sold) % review
        ):  # a part of a review period cannot be judged, unless sales have ended
            by_review[-1] *= ~self.outlook.demand[-(len(sold) % review) :, rows].any(axis=(0, 2))
        by_review[1:] = by_review[1:].clip(None, 0)
        if self.next_review is not None:
            by_review[1] = self.next_review.cost(rows, before) - self.next_review.cost(
                rows, before + lot
            )
        return np.asarray(by_review.sum(axis=0))

    def pays_in_the_end(self, rows: Ints, lot: Floats) -> Mask:
        """Tell whether a large lot pays over its whole life, where the shelf is mostly empty.

        Waiting would then change nothing, so a lot that is dear at first would never be ordered.
        Past the horizon, what is left of it sells at the mean rate, unless sales have ended.
        """
        outlook, review = self.outlook, self.outlook.review_period
        sold = self._sold(rows, np.zeros(len(rows)), lot)
        demand = outlook.demand[:, rows].mean(axis=2)
        left, rate = lot - sold[-1], demand[len(demand) // 2 :].mean(axis=0)
        later = (
            left
            * (self.shortage[rows] - self.holding[rows] * ratio(left, 2 * rate, 0))
            * (rate > 0)
        )
        is_empty = sold[review - 1] > _MOSTLY * demand[outlook.cover].sum(axis=0)
        return np.asarray(is_empty & (self._by_period(rows, sold, lot).sum(axis=0) + later > 0))

    def _sold(self, rows: Ints, before: Floats, lot: Floats) -> Floats:
        """Give how much of the lot is expected to be sold, by each period from its delivery."""
        sold = self.outlook.need[:, rows]
        sold -= _column(before)
        np.minimum(np.maximum(sold, 0, out=sold), _column(lot), out=sold)
        return np.asarray(sold.mean(axis=2))

    def _by_period(self, rows: Ints, sold: Floats, lot: Floats) -> Floats:
        saved = self.shortage[rows] * np.diff(sold, axis=0, prepend=0)
        return np.asarray(saved - self.holding[rows] * (lot - sold))


class _NextReview:
    """The review period after the one that today's order covers.

    Its order raises the stock on hand and on order to a level. The best level is near the
    newsvendor's quantile of what is sold until that order arrives, and demanded while it covers.
    """

    def __init__(self, outlook: Outlook, pack: Floats, holding: Floats, shortage: Floats) -> None:
        lead, review = outlook.lead_time, outlook.review_period
        self.outlook, self.pack = outlook, pack
        self.holding, self.shortage = review * holding, shortage
        self.demand = outlook.demand[lead + review : lead + 2 * review].sum(axis=0)
        self.supply = outlook.due[: lead + 2 * review].sum(axis=0)
        # The sales until the next order and until its delivery, if today's order never runs out.
        self.until = review, lead + review
        self.sales = [outlook.sales_until(t) for t in self.until]
        chance = shortage / (shortage + self.holding)
        early, late = self._sales(slice(None), outlook.for_service(chance).clip(0))
        self.level = quantile(late - early + self.demand, chance)

    def cost(self, rows: Ints, order: Floats) -> Floats:
        """Give its expected cost after today's `order`, at the best of three levels."""
        early, late = self._sales(rows, order)
        supply, pack = self.supply[rows] + _column(order), _column(self.pack[rows])
        packs_short = (_column(self.level[rows]) - supply + early) / pack
        spare_without = supply - late - self.demand[rows]
        step, costs = np.maximum(1 / 3, 1 / pack.clip(1)), []
        for shift in -step, 0, step:
            spare = spare_without + np.maximum(np.rint(packs_short + shift), 0) * pack
            held = np.maximum(spare, 0).mean(axis=1)
            costs.append(
                self.holding[rows] * held + self.shortage[rows] * (held - spare.mean(axis=1))
            )
        return np.asarray(np.min(costs, axis=0))

    def _sales(self, rows: Ints | slice, order: Floats) -> list[Floats]:
        lead, need = self.outlook.lead_time, self.outlook.need
        return [
            sales[rows] - np.maximum(need[t - lead - 1, rows] - _column(order), 0)
            if t > lead
            else sales[rows]
            for t, sales in zip(self.until, self.sales, strict=True)
        ]


def _column(values: Floats) -> Floats:
    """Shape a value for each series so that it goes with the paths, and keeps their precision."""
    return values[:, None].astype(np.float32)
