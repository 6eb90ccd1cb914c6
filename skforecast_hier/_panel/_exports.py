"""Covariates for the cells that an export leaves out because nothing sold.

Any fixed rule for those cells gives their sales away. If promotions are off wherever there is no
row, a promotion always means a sale. If prices are carried forward, so does a change of price. So
the missing values are drawn at random, from what they probably were given that nothing sold
(Little and Rubin, 2019, *Statistical Analysis with Missing Data*, chapters 4 and 15).

An event's hidden cells are estimated from its visible ones. With purchases at the Poisson rate r,
each cell with a sale stands for ``1 / (exp(r) - 1)`` cells without. A series' rate while the event
is off follows from its share of zeros. The event multiplies it by a lift that is common to the
panel, and is found from how much more the cells with a sale sold while it was on.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skforecast_hier._panel._grids import carry_forward, hashed, is_on, latest, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints, Mask

#: The lifts that are tried, in steps of 9%.
_LIFTS = np.geomspace(0.25, 16, 49)
#: The rates and the share of hidden events depend on each other, and settle in a few rounds.
_ROUNDS = 4
#: The lift and the persistence are single numbers, which this many series fix well enough.
_SAMPLED_SERIES = 2000
#: A price is redrawn from one of the periods this far back: near enough to be of the same age.
_NEAREST, _FARTHEST = 2, 9


@dataclass(frozen=True, eq=False)
class Draws:
    """How to draw one covariate's missing values.

    Attributes
    ----------
    odds : ndarray of shape (n_series,), or None for a quantity
        The odds that the event was on in a cell without a sale.
    persistence : ndarray of shape (2,)
        The factor on those odds from a neighbouring period in which it was off, or on.
    redraw : float
        The chance that a quantity takes a value unrelated to its neighbours'.
    """

    odds: Floats | None
    persistence: Floats
    redraw: float

    @classmethod
    def learn(
        cls, values: Floats, known: Mask, sales: Floats, zero: Mask, rest: float | None
    ) -> Self:
        """Learn from the `known` cells with a sale. The `zero` cells are those without one."""
        sold, sample = known & (sales > 0), slice(None, None, 1 + len(values) // _SAMPLED_SERIES)
        if rest is None:
            seen = np.where(sold[sample], values[sample], np.nan)
            return cls(
                None, np.ones(2), min(float(ratio(_changes(seen, 1), _changes(seen, 6), 0)), 1)
            )
        on = sold & is_on(values, rest)
        pairs = sold[sample, 1:] & sold[sample, :-1]
        table = 1 + np.bincount((2 * on[sample, :-1] + on[sample, 1:])[pairs], minlength=4).reshape(
            2, 2
        )
        persistence = table[:, 1] / table[:, 0] / (table[:, 1].sum() / table[:, 0].sum())
        return cls(
            hidden_event_odds(on, sold & ~on, zero.sum(axis=1), zero_filled(sales)), persistence, 0
        )

    def fill(self, values: Floats, known: Mask, wanted: Mask, rest: float | None) -> None:
        """Draw the `wanted` cells of `values` in place. The same cell always draws the same."""
        touched = np.flatnonzero(wanted.any(axis=1))
        own, known, (row, period) = values[touched], known[touched], np.nonzero(wanted[touched])
        series, last = touched[row], values.shape[1] - 1
        if rest is None:
            own = np.where(known, own, np.nan)
            before, after = (
                latest(known)[row, period],
                last - latest(known[:, ::-1])[row, last - period],
            )
            # A change between two sales happened at any time between them.
            switch = before + 1 + _uniform(1, series, before + 1) * (after - before)
            source = np.where((period + 1 > switch) & (after <= last), after, before)
            back = _NEAREST + (_uniform(2, series, period) * (_FARTHEST - _NEAREST + 1)).astype(int)
            is_redrawn = (_uniform(3, series, period) < self.redraw) & (period >= back)
            earlier = carry_forward(own)[row, (period - back).clip(0)]
            drawn = np.where(is_redrawn & ~np.isnan(earlier), earlier, own[row, source.clip(0)])
        else:
            on = known & is_on(own, rest)
            odds = np.append(self.odds, np.zeros(len(values)))[series]  # type: ignore[arg-type]
            for beside in ((period - 1).clip(0), (period + 1).clip(None, last)):
                odds *= np.where(known[row, beside], self.persistence[on[row, beside] * 1], 1)
            like = np.where(on, own, np.nan)
            like = np.fmax(carry_forward(like), carry_forward(like[:, ::-1])[:, ::-1])[row, period]
            drawn = np.where(_uniform(1, series, period) < odds / (1 + odds), like, np.nan)
        values[series, period] = drawn


def hidden_event_odds(on: Mask, off: Mask, n_zero: Ints, sales: Floats) -> Floats:
    """Give each series' odds that an event was on in a cell without a sale."""
    n_on, n_off = on.sum(axis=1), off.sum(axis=1)
    relative = ratio((sales * on).sum(axis=1) * n_off, (sales * off).sum(axis=1), 0)
    sample = np.flatnonzero((n_on > 0) & (n_off > 0))
    sample = sample[:: 1 + len(sample) // _SAMPLED_SERIES]
    odds = n_on / np.maximum(n_off, 1)
    for _ in range(_ROUNDS if len(sample) else 0):
        rate = np.log1p((n_off + 0.5) / (n_zero / (1 + odds) + 0.5))
        expected = _mean_given_a_sale(_LIFTS[:, None] * rate[sample]) / _mean_given_a_sale(
            rate[sample]
        )
        lift = np.interp(relative[sample].sum(), expected @ n_on[sample], _LIFTS)
        odds = n_on / np.maximum(n_off, 1) * np.expm1(rate) / np.expm1(lift * rate)
    return odds


def _mean_given_a_sale(rate: Floats) -> Floats:
    return rate / -np.expm1(-rate)


def _changes(values: Floats, lag: int) -> float:
    """The share of known pairs, `lag` periods apart, that differ."""
    gaps = np.abs(values[:, lag:] - values[:, :-lag])
    return float(ratio((gaps > 0).sum(), (gaps >= 0).sum(), 0))


def _uniform(stream: int, series: Ints, period: Ints) -> Floats:
    return hashed(stream, series, period) / 2**31
