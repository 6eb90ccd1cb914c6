"""Rows dated after the table's real end, which would move the origin."""

import numpy as np

from skforecast_hier._panel import Rows
from skforecast_hier._typing import Ints
from skforecast_hier._wording import rule
from skforecast_hier.sales._findings import Finding

#: The usual number of rows is the median of this many of the latest periods that have any.
_RECENT_PERIODS = 28
#: A period with at most this share of the usual rows has next to none.
_THIN_SHARE = 0.05
#: In a table with fewer rows a period, one series that goes on alone for long may be all that is
#: left.
_MANY_ROWS = 20


def real_length(counts: Ints) -> int:
    """Give the number of periods up to the table's real end, from the number of rows in each.

    The periods after it have one row or next to none, in a table that had no such period in the
    year before, as one with a store that alone opens on Sundays has. After a gap far longer than
    any other, half the usual rows in all are too few as well.
    """
    used = np.flatnonzero(counts)
    crowded = used[counts[used] >= 0.5 * np.quantile(counts[used], 0.75)]
    usual = np.median(counts[crowded[-_RECENT_PERIODS:]])
    is_thin = counts[used] <= min(max(_THIN_SHARE * usual, 1), usual / 4)
    n_kept = len(used) - int(np.append(is_thin[::-1], False).argmin())
    has_precedent = is_thin[max(n_kept - 366, n_kept // 2) : n_kept].any()
    if has_precedent or (len(used) - n_kept > 3 and usual < _MANY_ROWS):
        n_kept = len(used)

    gaps, rows_after = np.diff(used) - 1, np.cumsum(counts[used][::-1])[::-1][1:]
    longest_before = np.maximum.accumulate(np.append(0, gaps))[:-1]
    # A lone series' first missing row is more likely a zero.
    is_break = (gaps > 2 * longest_before + 4 * (usual < 2)) & (rows_after <= max(usual / 2, 1))
    is_break &= np.arange(len(gaps)) >= _RECENT_PERIODS / 2
    return int(used[min(n_kept, is_break.argmax() + 1 if is_break.any() else len(used)) - 1]) + 1


def stray_finding(rows: Rows, n_periods: int, n_rows: int) -> Finding:
    """Report the `n_rows` from the period `n_periods` on, of which `rows` has at least one."""
    row = rows.period.argmax()
    message = (
        f"The table ends at {rows.calendar.show(n_periods - 1)}, but for {n_rows:,} stray "
        f"row{'s' * (n_rows > 1)}, such as that of {rows.describe(row)}. Stray rows are "
        "left out, so that they do not move the origin. Correct the date, or pass "
        + rule("stray_dates", False)
        + "."
    )
    start = rows.period[rows.period >= n_periods].min()
    return Finding(
        "stray_date", rows.keys.labels[rows.series[row]], start, rows.period[row], message, n_rows
    )
