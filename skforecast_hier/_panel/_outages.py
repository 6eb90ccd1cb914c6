"""Runs of zeros that are too unlikely to be a lack of demand."""

import numpy as np

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._grids import blocks, running_sum
from skforecast_hier._panel._keys import Keys, indicator
from skforecast_hier._panel._sales import has_sale
from skforecast_hier._typing import Floats, Mask

#: A run of zeros is an outage if it is this long, and this unlikely at the series' rate of sale.
OUTAGE_PERIODS, OUTAGE_CHANCE = 3, 1e-6
#: A group is busy if this many of its series usually sell. One silent period is then an outage.
BUSY_SELLERS = 4


def outages(sales: Floats, keys: Keys, calendar: Calendar, brief: bool = False) -> Mask:
    """Find closures and stock-outs: unlikely runs of zeros, after which sales resumed.

    A run that recurs a season earlier or later is an off-season, and is left alone. The groups of
    each tag are judged too, as a slow seller's own zeros would not show that its store was shut.
    With `brief`, a single period counts if a busy group sold nothing in it, as after a failed load.
    """
    found = np.zeros(sales.shape, dtype=bool)
    for block in blocks(*sales.shape):
        found[block] = _outages(sales[block], calendar.seasons)
    sold, observed = (mask.astype(np.float32) for mask in (has_sale(sales), ~np.isnan(sales)))
    for groups in keys.groupings():
        members = indicator(groups)
        sellers = np.where(members @ observed > 0, members @ sold, np.nan)
        if (shut := _outages(sellers, calendar.seasons, brief)).any():
            found |= shut[groups] & (sales == 0)
    return found


def _outages(sales: Floats, seasons: tuple[int, ...], brief: bool = False) -> Mask:
    sold, zero = has_sale(sales), sales == 0
    series, period = np.nonzero(sold)
    between = np.flatnonzero(
        (np.diff(period) > (1 if brief else OUTAGE_PERIODS)) & (np.diff(series) == 0)
    )
    series, start, stop = series[between], period[between] + 1, period[between + 1]
    n_sold, n_zero = running_sum(sold, np.int32), running_sum(zero, np.int32)

    def count(running: Floats, shift: int = 0) -> Floats:
        low, high = (np.clip(edge + shift, 0, sales.shape[1]) for edge in (start, stop))
        return running[series, high] - running[series, low]

    length = count(n_zero)
    other_zeros = n_zero[series, -1] - length
    zero_rate = (other_zeros + 1) / (other_zeros + n_sold[series, -1] + 2)
    unlikely = (length >= OUTAGE_PERIODS) & (length * np.log(zero_rate) < np.log(OUTAGE_CHANCE))
    if brief:
        busy = np.nansum(sales, axis=1) >= BUSY_SELLERS * n_sold[:, -1]
        unlikely |= busy[series] & (zero_rate < 0.05) & (length > 0)
    for season in seasons:
        within_season = stop - start < season
        seen = np.zeros(len(series))
        for shift in (-season, season):
            zeros = count(n_zero, shift)
            observed = zeros + count(n_sold, shift)
            as_quiet = observed - zeros <= 0.2 * (1 - zero_rate) * observed
            unlikely &= ~(within_season & as_quiet & (observed >= np.minimum(length, 4)))
            seen += observed
        # With no other year to compare, a run that fills most of one is an off-season.
        unlikely &= ~(within_season & (seen < 4) & (stop - start > 0.7 * season))

    edges = np.zeros(sales.shape, dtype=np.int8)
    edges[series[unlikely], start[unlikely]] = 1
    edges[series[unlikely], stop[unlikely]] = -1
    return np.cumsum(edges, axis=1, dtype=np.int8).astype(bool) & zero
