"""A last period that is not complete: cut short, or not loaded for some series.

Nothing follows it to show whether its fall will last, and a forecast leans on it more than on any
other. So it is unobserved if it is far below what was to be expected, in one of three ways: a whole
group is silent, many steady sellers are silent at once, or a group's total has fallen. Once a later
period is as low, the fall is believed.

Each period is compared with those of the same weekday and hour.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from skforecast_hier._panel import (
    Panel,
    first,
    has_sale,
    indicator,
    observed_mean,
    observed_median,
    ratio,
    running_sum,
    zero_filled,
)
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.sales._findings import Finding, largest

#: Silence is a missing load if it is less likely than this, and lasts less than a week.
_SILENCE_CHANCE, _LOAD_DAYS = 1e-4, 6
#: The chance of silence is judged on this many earlier periods.
_PAST_PERIODS = 52
#: A seller is steady if it sold in this many periods in a row.
_STEADY_PERIODS = 8
#: A period is held against the median of this many before it, which one odd period cannot move.
_BASELINE_PERIODS = 5
#: The total has fallen if it is under this share of what was expected, and this many standard
#: deviations below it. There are many groups, so one of them must fall further.
_TOTAL_FALL, _GROUP_FALL = (0.85, 4), (0.7, 6)
#: A group's fall must be one that its tag's groups, taken together, show in this share of periods.
_FALSE_ALARMS = 0.03
#: A fall can be judged once this many earlier ones show how large they usually are.
_FEWEST_CHANGES = 8
_REMEDY = (
    "It is unobserved until later sales confirm it. To believe it now, pass "
    "SalesRules(incomplete_periods=False)."
)


class _Summands(NamedTuple):
    """The grids that are summed over each group."""

    sold: Floats
    observed: Floats

    @classmethod
    def of(cls, sales: Floats, size: Floats) -> "_Summands":
        return cls(zero_filled(sales) * (size > 0)[:, None], ~np.isnan(sales) * 1.0)


def find_unloaded(panel: Panel) -> tuple[tuple[Ints, Ints], list[Finding]]:
    """Give the series and the period of each cell that is taken to be incomplete."""
    calendar, n_periods = panel.calendar, panel.n_periods
    cycle = max(
        (s for s in calendar.seasons[:-1] if n_periods > 12 * s),
        default=min(calendar.seasons[:-1], default=1),
    )
    alike = np.arange(n_periods)[::-cycle][::-1]  # the periods of the last one's weekday and hour
    sales = np.where(panel.outage[:, alike], np.nan, panel.sales[:, alike]).clip(0)  # type: ignore[index]
    size = observed_mean(sales[:, -_PAST_PERIODS:-1], default=0)
    longest = max(int(_LOAD_DAYS / calendar.days), 1) if calendar.dated else 1
    tail = panel.sales[:, -longest - 1 :]
    unloaded = np.zeros(tail.shape, dtype=bool)
    # The same period in earlier years, and those beside it if the year is not whole periods.
    reach = (-1, 0, 1) if calendar.dated and calendar.unit != "month" else (0,)
    years = [back // cycle for back in calendar.years_back(n_periods)]
    year_ago = [
        -1 - years[0] + shift for shift in reach if years and 0 < years[0] - shift < len(alike)
    ]
    findings: list[Finding] = []

    def hide(tag: str, groups: Ints, run: Ints, what: Callable[[int], str]) -> None:
        """Hide the last `run` periods of each group, and report those that were not hidden yet."""
        fresh = (run[groups] > 0) & ~np.isnan(sales[:, -1])
        unloaded[fresh] |= np.arange(tail.shape[1], 0, -1) <= run[groups[fresh], None]
        sales[fresh, -1] = np.nan
        cases, member = np.unique(groups[fresh], return_index=True)

        def describe(i: int) -> tuple[str, int, int, str]:
            label = panel.keys.group_label(tag, np.flatnonzero(fresh)[member[i]])
            message = (
                f"The last period of {label!r}, {calendar.show(n_periods - 1)}, looks incomplete: "
                f"{what(cases[i])}. {_REMEDY}"
            )
            return label, n_periods - run[cases[i]], n_periods - 1, message

        findings.extend(
            largest("incomplete_period", np.bincount(groups, size * fresh)[cases], describe)
        )

    groupings = sorted(panel.keys.named_groupings().items(), key=lambda item: item[1].max())
    for tag, groups in groupings if len(alike) > _BASELINE_PERIODS else []:
        run = _silent_runs(sales, tail, indicator(groups), year_ago)
        hide(tag, groups, np.where(run <= longest, run, 0), lambda _: "it has no sales at all")
    is_sudden = not _was_falling(panel, cycle, groupings[0][1])[0]
    if is_sudden and (silent := _silent_crowd(sales, year_ago)).any():
        hide(
            "",
            silent * 1,
            np.array([0, 1]),
            lambda _: f"{silent.sum():,} steady sellers have no sales",
        )
    sums = _Summands.of(sales, size)
    for tag, groups in (
        groupings if is_sudden and len(alike) > _BASELINE_PERIODS + _FEWEST_CHANGES else []
    ):
        sums.sold[np.isnan(sales[:, -1]), -1] = sums.observed[np.isnan(sales[:, -1]), -1] = 0
        share = _fallen_shares(panel, sums, size, alike, groups, years, year_ago)
        if (share < 1).any():
            share[_was_falling(panel, cycle, groups)] = 1
        hide(tag, groups, (share < 1) * 1, partial(_describe_fall, share))
    series, column = np.nonzero(unloaded)
    return (series, column + n_periods - tail.shape[1]), findings


def _describe_fall(share: Floats, number: int) -> str:
    return f"it has {share[number]:.0%} of the sales that its past, season and covariates suggest"


def _silent_runs(
    sales: Floats, tail: Floats, members: sparse.csr_array, year_ago: list[int]
) -> Ints:
    """Give the number of periods for which each group has been silent against all odds, or 0."""
    past = sales[:, -1 - _PAST_PERIODS : -1]
    zero_rate = ((past == 0).sum(axis=1) + 0.5) / ((~np.isnan(past)).sum(axis=1) + 1)
    is_unlikely = members @ (np.log(zero_rate) * (sales[:, -1] == 0)) < np.log(_SILENCE_CHANCE)
    is_unlikely &= members @ (sales[:, -1] > 0) == 0
    if not is_unlikely.any():
        return np.zeros(len(is_unlikely), dtype=np.intp)
    members = members[is_unlikely]
    silent = (members @ (sales > 0) == 0) & (members @ (sales == 0) > 0)
    is_usual = (silent[:, -1 - _PAST_PERIODS : -1].mean(axis=1) > 0.05) | silent[:, year_ago].any(
        axis=1
    )
    run = np.zeros(len(is_unlikely), dtype=np.intp)
    run[is_unlikely] = first(members @ has_sale(tail[:, ::-1]) > 0) * ~is_usual
    return run


def _silent_crowd(sales: Floats, year_ago: list[int]) -> Mask:
    """Flag the steady sellers without a sale, if their share is twice what it has ever been."""
    if sales.shape[1] < 2 * _STEADY_PERIODS:
        return np.zeros(len(sales), dtype=bool)
    columns = np.array(
        [
            *range(max(sales.shape[1] - _PAST_PERIODS, _STEADY_PERIODS), sales.shape[1] - 1),
            *(sales.shape[1] + np.array(year_ago, int)),
            sales.shape[1] - 1,
        ]
    )
    columns = columns[columns >= _STEADY_PERIODS]
    n_sold = running_sum(sales > 0, np.int16)
    steady = (
        n_sold[:, columns] - n_sold[:, columns - _STEADY_PERIODS] == _STEADY_PERIODS
    ) & ~np.isnan(sales[:, columns])
    silent = steady & (sales[:, columns] == 0)
    n_silent, n_steady = silent.sum(axis=0), steady.sum(axis=0)
    share, usual = (
        ratio(n_silent, n_steady, 0),
        (n_silent[:-1].sum() + 1) / (n_steady[:-1].sum() + 2),
    )
    is_crowd = n_silent[-1] >= 2 and share[-1] > max(2 * share[:-1].max(), 0.05)
    return silent[:, -1] & (
        is_crowd and bdtrc(n_silent[-1] - 1, n_steady[-1], usual) < 5 * _SILENCE_CHANCE
    )


def _over_baseline(values: Floats) -> Floats:
    """Subtract from each period the median of the few before it."""
    padded = np.pad(values, [(0, 0), (_BASELINE_PERIODS, 0)], constant_values=np.nan)[:, :-1]
    windows = np.lib.stride_tricks.sliding_window_view(padded, _BASELINE_PERIODS, axis=1)
    return values - observed_median(windows.reshape(-1, _BASELINE_PERIODS)).reshape(values.shape)


def _was_falling(panel: Panel, cycle: int, groups: Ints) -> Mask:
    """Flag the groups whose previous day or hour was low too, in sales or in sellers.

    It must be among their lowest tenth. Longer periods have no weekday, so there the previous one
    is part of the regression.
    """
    previous = np.flatnonzero(~np.isnan(panel.sales[:, :-1][:, -cycle:]).all(axis=0))[-1:]
    if cycle == 1 or not len(previous):
        return np.zeros(groups.max() + 1, dtype=bool)
    sales = panel.sales[:, panel.n_periods - 1 - cycle + previous[0] :: -cycle][:, ::-1].clip(0)
    is_low = np.zeros(groups.max() + 1, dtype=bool)
    for values in (sales, np.sign(sales)):
        size = observed_mean(values[:, -_PAST_PERIODS:], default=0)
        change = _changes(_Summands.of(values, size), indicator(groups), size)
        tenth = np.sort(change, axis=1)[
            np.arange(len(change)), (~np.isnan(change)).sum(axis=1) // 10
        ]
        is_low |= change[:, -1] <= np.minimum(tenth, np.log(_TOTAL_FALL[0]))
    return is_low


def _changes(sums: _Summands, members: sparse.csr_array, size: Floats) -> Floats:
    """Give the logarithm of each group's sales over their baseline.

    The sales are first divided by the size of the series that were observed, so that those which
    were not, or are new, move nothing.
    """
    totals = ratio(members @ sums.sold, (members * size) @ sums.observed)
    return _over_baseline(np.log(np.where(totals > 0, totals, np.nan)))


def _fallen_shares(
    panel: Panel,
    sums: _Summands,
    size: Floats,
    alike: Ints,
    groups: Ints,
    years: list[int],
    year_ago: list[int],
) -> Floats:
    """Give each group's last total over what was expected where it has fallen, and 1 elsewhere.

    What is expected of a group's change is a regression on the change before, on that of earlier
    years, and on the covariates' changes.
    """
    members, (most, n_deviations) = indicator(groups), _GROUP_FALL if groups.any() else _TOTAL_FALL
    change = _changes(sums, members, size)
    earlier = np.full((max(len(years), 1), *change.shape), np.nan)
    for values, back in zip(earlier, years, strict=False):
        values[:, back:] = change[:, : max(change.shape[1] - back, 0)]
    season = zero_filled(observed_mean(earlier, axis=0))
    is_large = (
        members @ (sums.sold[:, -1 - _BASELINE_PERIODS : -1] > 0).mean(axis=1) >= 3
    ) | ~groups.any()
    cases = np.flatnonzero(is_large & (change[:, -1] - season[:, -1].clip(0) < np.log(most)))
    if (
        groups.any()
    ):  # items fall like this all the time, as when a promotion ends, and stores do not
        falls = np.sort(change[is_large, :-1], axis=None)
        cases = cases[np.searchsorted(falls, change[cases, -1]) <= _FALSE_ALARMS * change.shape[1]]
    shares = np.ones(len(change))
    if not len(cases):
        return shares

    inside = np.flatnonzero(np.isin(groups, cases))
    change, weights = change[cases], (members[cases] * size).tocsr()[:, inside]
    causes = [
        _over_baseline(ratio(weights @ v, weights.sum(axis=1)[:, None]))
        for v in _covariate_grids(panel.take(inside), alike)
    ]
    before = np.pad(change[:, :-1], [(0, 0), (1, 0)])
    design = zero_filled(np.stack([np.ones_like(change), before, season[cases], *causes], axis=2))
    seen = ~np.isnan(change[:, :-1])
    past = design[:, :-1] * seen[..., None]
    slopes = np.linalg.pinv(past.mT @ past, 1e-9) @ (past.mT @ zero_filled(change[:, :-1, None]))
    residual = change - (design @ slopes)[..., 0]
    # The spread allows for a long lower tail, and for how little a short history shows of it.
    ordered, n_seen = np.sort(residual[:, :-1], axis=1), seen.sum(axis=1)
    spread = np.maximum(
        1.48 * observed_median(np.abs(residual[:, :-1])),
        -ordered[np.arange(len(cases)), n_seen // 20] / 1.645,
    )
    spread *= 1 + ratio(2 * design.shape[2], n_seen, np.inf)

    fall = residual[:, -1] - zero_filled(np.minimum(residual[:, -2], change[:, -2])).clip(
        None, 0
    ) * (change[:, -2] < np.log(most))
    last_year = np.fmin.reduce(change[:, year_ago], axis=1, initial=0)
    fall = np.where(
        last_year < np.log(_TOTAL_FALL[0]), np.maximum(fall, change[:, -1] - last_year), fall
    )
    is_novel = (np.abs(design[:, -1, 3:]) > 2 * np.abs(past[..., 3:]).max(axis=1) + 1e-6).any(
        axis=1
    )
    has_fallen = (
        (fall < np.minimum(np.log(most), -n_deviations * spread))
        & (n_seen >= _FEWEST_CHANGES)
        & ~is_novel
    )
    shares[cases[has_fallen]] = np.exp(fall[has_fallen])
    return shares


def _covariate_grids(panel: Panel, periods: Ints) -> Iterable[Floats]:
    """Yield each covariate as numbers for every series: an event as whether it is on."""
    for covariate in panel.covariates.values():
        values = covariate.values[:, periods]
        if covariate.rest is not None:
            values = (~np.isnan(values) & (values != covariate.rest)) * 1.0
        else:
            scale = observed_mean(np.abs(values), default=0)[:, None]
            values = np.nan_to_num(ratio(values, scale), nan=1)
        if not covariate.is_attribute:
            yield np.broadcast_to(values, (panel.n_series, len(periods)))


def still_unloaded(sales: Floats, cells: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """Keep those of an earlier verdict's cells after which the fall did not last."""
    series, period = cells
    kept = np.zeros(len(series), dtype=bool)
    for number in np.unique(period[period < sales.shape[1] - 1]):
        own = sales[series[period == number]]
        later = observed_mean(own[:, number + 1 :][:, :_STEADY_PERIODS], default=0)
        kept[period == number] = np.nansum(own[:, number]) < _TOTAL_FALL[0] * later.sum()
    return series[kept], period[kept]
