"""A last period that is not complete: cut short, or not loaded for some series.

Nothing follows it to show whether its fall will last, and a forecast leans on it more than on any
other. So it is unobserved if it is far below what was to be expected, in one of three ways: a whole
group is silent, many steady sellers are silent at once, or a group's total has fallen. Once a later
period is as low, the fall is believed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from skforecast_hier._panel import Panel, observed_mean
from skforecast_hier._typing import Floats, Ints
from skforecast_hier._wording import rule
from skforecast_hier.sales._comparison import Comparison
from skforecast_hier.sales._falls import LOW_SHARE, fallen_shares, was_falling
from skforecast_hier.sales._findings import Finding, largest
from skforecast_hier.sales._silences import silent_crowd, silent_runs

#: A load may be this many days late. A silence of a week or more, or of two periods, is believed.
_LOAD_DAYS = 6
#: With no more comparable periods than this, nothing is known of what is usual.
_FEWEST_PERIODS = 5
#: Whether a fall has lasted is judged on up to this many later periods.
_LATER_PERIODS = 8


def find_unloaded(panel: Panel) -> tuple[tuple[Ints, Ints], list[Finding]]:
    """Give the series and the period of each cell that is taken to be incomplete."""
    is_open = np.asarray(~np.isnan(panel.sales).all(axis=0))
    panel = panel.until(panel.n_periods - int(is_open[::-1].argmax()))  # it may end in a night
    comparison, calendar, last = Comparison.of(panel), panel.calendar, panel.n_periods - 1
    longest = max(int(_LOAD_DAYS / calendar.days), 1) if calendar.dated else 1
    n_hidden = np.zeros(panel.n_series, dtype=np.intp)
    findings: list[Finding] = []

    def hide(tag: str, groups: Ints, run: Ints, reason: Callable[[int], str]) -> None:
        """Hide the last `run` periods of each group, from the later tests too, and report it."""
        fresh = np.flatnonzero((run[groups] > 0) & ~np.isnan(comparison.sales[:, -1]))
        n_hidden[fresh], comparison.sales[fresh, -1] = run[groups[fresh]], np.nan
        cases, member, case = np.unique(groups[fresh], return_index=True, return_inverse=True)

        def describe(i: int) -> tuple[str, int, int, str]:
            label = panel.keys.group_label(tag, fresh[member[i]])
            message = (
                f"The last period of {label!r}, {calendar.show(last)}, looks incomplete: "
                f"{reason(cases[i])}. It is unobserved until later sales confirm it. To "
                "believe it now, pass " + rule("incomplete_periods", False) + "."
            )
            return label, last + 1 - run[cases[i]], last, message

        sizes = np.bincount(case, comparison.size[fresh])
        findings.extend(largest("incomplete_period", sizes, describe))

    if len(comparison.periods) > _FEWEST_PERIODS:
        groupings = sorted(panel.keys.named_groupings().items(), key=lambda item: item[1].max())
        for tag, groups in groupings:
            hide(tag, groups, silent_runs(comparison, groups, longest), lambda _: "it has no sales")
        if not was_falling(comparison, groupings[0][1])[0]:  # or else the whole chain's fall lasts
            crowd = silent_crowd(comparison)
            hide(
                "", crowd * 1, np.arange(2), lambda _: f"{crowd.sum():,} steady sellers are silent"
            )
            for tag, groups in groupings:
                shares = fallen_shares(comparison, groups)
                hide(tag, groups, (shares < 1) * 1, partial(_describe_fall, shares))
    series, back = np.nonzero(np.arange(longest) < n_hidden[:, None])
    return (series, last - back), findings


def _describe_fall(share: Floats, number: int) -> str:
    return f"it has {share[number]:.0%} of the sales that its past, season and covariates suggest"


def still_unloaded(sales: Floats, cells: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """Keep those of an earlier verdict's cells after which the fall did not last."""
    series, period = cells
    kept = np.zeros(len(series), dtype=bool)
    for number in np.unique(period[period < sales.shape[1] - 1]):
        own = sales[series[period == number]]
        later = observed_mean(own[:, number + 1 :][:, :_LATER_PERIODS], default=0)
        kept[period == number] = np.nansum(own[:, number]) < LOW_SHARE * later.sum()
    return series[kept], period[kept]
