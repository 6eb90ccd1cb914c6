"""Runs of zeros that are too unlikely to be a lack of demand."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skforecast_hier._panel import (
    Panel,
    blocks,
    group,
    group_sums,
    has_sale,
    in_series_blocks,
    indicator,
    observed_mean,
    running_sum,
    stacked_indicators,
    zero_filled,
)
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import parameter, rule
from skforecast_hier.sales._findings import Finding, largest

#: A single series' outage lasts at least this long.
_FEWEST_PERIODS = 3
#: A group is busy if this many of its series usually sell, and are unlikely all to be silent by
#: chance. One silent period is then an outage.
_BUSY_SELLERS = 4
#: How unlikely that silence must be. In a table that also records stock, about half of the cells
#: that only just pass this were out of stock, against a tenth of all zeros.
_BRIEF_CHANCE = 1e-3
#: Sales have resumed if, in this many periods, a sale is on average this share of what it was.
_RESUMED_PERIODS = 8
_RESUMED_SHARE = 0.2


def find_outages(panel: Panel, chance: float, declared: Mask | None) -> tuple[Mask, list[Finding]]:
    """Find runs of zeros that are less likely than `chance`, after which sales resumed.

    A run that recurs a season earlier or later is an off-season, and is left alone. The groups of
    each tag are judged too, as a slow seller's own zeros would not show that its store was shut.
    The cells that are `declared` available are never an outage.
    """
    sales, seasons = panel.sales, panel.calendar.seasons
    is_zero = sales == 0 if declared is None else (sales == 0) & ~declared
    found, size = (
        np.zeros(sales.shape, dtype=bool),
        in_series_blocks(lambda own: observed_mean(np.abs(own), default=0), sales),
    )
    findings: list[Finding] = []

    def record(runs: Ints, groups: Ints, label: Callable[[int], str]) -> None:
        """Add runs of groups. Those that a coarser group has covered already are not reported."""
        touched = np.flatnonzero(np.isin(groups, runs[0]))
        rows, row = np.unique(groups[touched], return_inverse=True)
        own, start, stop = np.searchsorted(rows, runs[0]), runs[1], runs[2]
        edges = np.zeros((len(rows), panel.n_periods), dtype=np.int8)
        edges[own, start], edges[own, stop] = 1, -1
        fresh = (
            edges.cumsum(axis=1, dtype=np.int8).astype(bool)[row]
            & is_zero[touched]
            & ~found[touched]
        )
        found[touched] |= fresh
        lost = running_sum(indicator(row) @ (fresh * size[touched, None]))
        lost = lost[own, stop] - lost[own, start]
        cases, member = np.flatnonzero(lost > 0), touched[group([row], len(row))[1]][own]

        def describe(number: int) -> tuple[str, int, int, str]:
            run = cases[number]
            return (
                label(member[run]),
                start[run],
                stop[run] - 1,
                (
                    f"{label(member[run])!r} sold nothing from "
                    f"{panel.calendar.show(start[run])} to {panel.calendar.show(stop[run] - 1)} "
                    "and then resumed. That is too "
                    "unlikely for a lack of demand. Those zeros are unobserved. To believe "
                    "them, declare them available with "
                    + parameter("available_col")
                    + ", or pass "
                    + rule("outage_chance", None)
                    + "."
                ),
            )

        findings.extend(largest("outage", lost[cases], describe))

    sold, observed = has_sale(sales), ~np.isnan(sales)
    n_sold, n_observed = sold.sum(axis=1), observed.sum(axis=1)
    log_zero_rate = np.log((n_observed - n_sold + 0.5) / (n_observed + 1))
    groupings = dict(sorted(panel.keys.named_groupings().items(), key=lambda item: item[1].max()))
    all_members, splits = stacked_indicators(list(groupings.values()))
    counts = group_sums(
        all_members, lambda own: np.stack([sold[own], observed[own]], axis=1), panel.n_periods
    )
    for (tag, groups), own in zip(groupings.items(), np.split(counts, splits), strict=True):
        members, sellers = indicator(groups), np.where(own[:, 1] > 0, own[:, 0], np.nan)
        is_busy = observed_mean(np.where(sellers > 0, sellers, np.nan)) >= _BUSY_SELLERS
        is_busy &= members @ log_zero_rate < np.log(_BRIEF_CHANCE)
        if (runs := _unlikely_runs(sellers, seasons, chance, is_busy)).size:
            record(runs, groups, partial(panel.keys.group_label, tag))
    parts = in_threads(
        lambda block: _unlikely_runs(sales[block], seasons, chance) + np.c_[[block.start, 0, 0]],
        blocks(*sales.shape),
    )
    if (runs := np.hstack(parts)).size:
        record(runs, np.arange(len(sales)), panel.keys.labels.__getitem__)
    return found, findings


def _unlikely_runs(
    sales: Floats, seasons: tuple[int, ...], chance: float, busy: Mask | None = None
) -> Ints:
    """Give the row, the first period and the stop of each outage, with a column for each."""
    sold, zero = has_sale(sales), sales == 0
    series, period = np.nonzero(sold)
    between = np.flatnonzero(
        (np.diff(period) > (_FEWEST_PERIODS if busy is None else 1)) & (np.diff(series) == 0)
    )
    series, start, stop = series[between], period[between] + 1, period[between + 1]
    n_sold, n_zero = running_sum(sold, np.int32), running_sum(zero, np.int32)

    def count(running: Floats, shift: int = 0) -> Floats:
        low, high = (np.clip(edge + shift, 0, sales.shape[1]) for edge in (start, stop))
        return running[series, high] - running[series, low]

    length = count(n_zero)
    other_zeros = n_zero[series, -1] - length
    zero_rate = (other_zeros + 1) / (other_zeros + n_sold[series, -1] + 2)
    unlikely = (length >= _FEWEST_PERIODS) & (length * np.log(zero_rate) < np.log(chance))
    if busy is not None:
        unlikely |= busy[series] & (zero_rate < 0.05) & (length > 0)
    # A few leftovers that sell after a delisting are no resumption.
    units, after = (
        running_sum(zero_filled(np.abs(sales))),
        np.minimum(stop + _RESUMED_PERIODS, sales.shape[1]),
    )
    later = (units[series, after] - units[series, stop]) / (
        n_sold[series, after] - n_sold[series, stop]
    )
    unlikely &= later >= _RESUMED_SHARE * units[series, start] / n_sold[series, start]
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

    return np.array([series, start, stop])[:, unlikely]
