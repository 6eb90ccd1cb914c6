"""The rules that say which cells of a sales grid are zeros, and which are unobserved."""

import numpy as np

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._grids import blocks, first, ratio, running_sum
from skforecast_hier._panel._keys import Keys, indicator
from skforecast_hier._typing import Floats, Mask

#: A panel is signed if more than this share of its absolute volume is negative.
SIGNED_SHARE = 0.1
#: A run of zeros is an outage if it is this long, and this unlikely at the series' rate of sale.
OUTAGE_PERIODS, OUTAGE_CHANCE = 3, 1e-6
#: A period without any sale is closed if at least this many series usually sell in it.
CLOSED_SELLERS = 3
BUSY_SELLERS = 4
#: A longer closure is an outage or an off-season.
CLOSED_DAYS = 5


def volumes(values: Floats) -> Floats:
    """The negative and the positive volume."""
    return np.array([values.sum(where=values < 0), values.sum(where=values > 0)])


def is_signed(values: Floats) -> bool:
    """Whether negative values are part of the quantity, rather than occasional returns."""
    negative, positive = np.abs(volumes(values))
    return bool(negative > SIGNED_SHARE * (negative + positive))


def has_sale(sales: Floats) -> Mask:
    """Which cells are observed and not zero."""
    return (sales > 0) | (sales < 0)


def since_first_sale(sales: Floats) -> Mask:
    """Which cells come at or after their series' first sale."""
    return np.arange(sales.shape[1]) >= first(has_sale(sales))[:, None]


def closed_periods(sales: Floats, calendar: Calendar) -> Mask:
    """Find the nights, Sundays and holidays on which next to no series sold."""
    if not calendar.days <= 1:
        return np.zeros(sales.shape[1], dtype=bool)
    sellers = has_sale(sales).sum(axis=0)
    observed = (~np.isnan(sales)).sum(axis=0)
    share = ratio(sellers, observed, 0)
    usual = np.median(share[sellers > 0]) if sellers.any() else 0
    closed = (share <= 0.02 * usual) & (usual * observed >= CLOSED_SELLERS)
    run = np.cumsum(~closed)
    return closed & (np.bincount(run, closed)[run] * calendar.days <= CLOSED_DAYS)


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
