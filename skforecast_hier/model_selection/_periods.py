"""The period of each row, as the splitters read it."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import (
    PERIOD,
    Calendar,
    Times,
    as_table,
    infer_calendar,
    is_frame,
    is_reserved,
    new_column,
    require_columns,
    show_stamp,
    to_floats,
)
from skforecast_hier._panel._tables import time_order
from skforecast_hier._typing import Ints


def row_periods(
    X: Any, groups: Any, time_col: str, freq: str | int | None
) -> tuple[Ints, Calendar | None]:
    """Read `time_col`, or else the reserved period, or else `groups`, or else the row order."""
    names = list(X.columns) if is_frame(X) else []
    if time_col in names:
        column = as_table(X)[time_col]
    elif (reserved := is_reserved(names, PERIOD)).any():
        column = as_table(X)[:, int(reserved.argmax())].alias(PERIOD)
        seconds = np.unique(to_floats(column)) * 86_400
        if np.abs(seconds - seconds.round()).max() > 1e-3:  # a scaler has left only their order
            return time_order(X), None
    elif groups is not None:
        column = nw.from_native(groups, series_only=True, pass_through=True)
        if not isinstance(column, nw.Series):
            column = new_column(np.asarray(groups), None)
    else:
        if "unique_id" in names or (
            names and any(t.is_temporal() for t in as_table(X).schema.values())
        ):
            require_columns(as_table(X), [time_col], "Name the column of dates with time_col=.")
        return time_order(X), None

    times = Times.from_column(column)
    calendar = infer_calendar(times, None, freq)
    periods, off_grid = calendar.locate(times)
    if off_grid.any():
        raise ValueError(
            f"The dates in {times.name!r} are irregular: {show_stamp(times.wall[off_grid][0])} is "
            f"not among periods that come {calendar}. Correct it, or pass freq=."
        )
    return periods[times.codes], calendar
