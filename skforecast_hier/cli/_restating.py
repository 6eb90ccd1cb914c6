"""What an update changes in the history, which may be the only copy of it."""

import numpy as np

from skforecast_hier._panel import Panel, positions, ratio, zero_filled

#: A restated period may lose this share of its changed sales, as a correction does. More is far
#: more likely an older export, or a few late till lines in the place of their series' whole period.
_MOST_LOSS = 0.2


def describe_restatement(old: Panel, new: Panel, is_meant: bool) -> str:
    """Say which known sales have changed, and refuse a large loss unless it `is_meant`."""
    before = zero_filled(old.sales)
    after = zero_filled(new.sales[positions(old.keys.labels, new.keys.labels), : old.n_periods])
    is_changed = ~np.isclose(before, after)
    if not is_changed.any():
        return ""
    was, now = (own.sum(axis=0, where=is_changed) for own in (before, after))
    lost = ratio(was - now, np.abs(was), 0)
    if not is_meant and (lost > _MOST_LOSS).any():
        period = int(np.where(lost > _MOST_LOSS, was - now, -np.inf).argmax())
        series = np.flatnonzero(is_changed[:, period])
        raise ValueError(
            f"These sales would replace the saved ones of {len(series):,} series at "
            f"{old.calendar.show(period)}, such as {old.keys.labels[series[0]]!r}, and lower them "
            f"from {was[period]:,.6g} to {now[period]:,.6g}. Export that whole period or leave it "
            "out. If this is a correction, pass --restate."
        )
    first, last = map(old.calendar.show, np.flatnonzero(is_changed.any(axis=0))[[0, -1]])
    return (
        f"Restated {is_changed.sum():,} values from {first} to {last}. "
        f"Their sum was {was.sum():,.6g}, and is now {now.sum():,.6g}."
    )
