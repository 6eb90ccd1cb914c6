"""From till lines to a row for each series and period."""

from collections.abc import Sequence

import numpy as np

from skforecast_hier._errors import warn
from skforecast_hier._panel import (
    DAY,
    STAMP,
    Calendar,
    Coded,
    Keys,
    Periods,
    Spans,
    Table,
    Times,
    as_list,
    as_table,
    group,
    is_number,
    listing,
    new_frame,
    period_name,
    ratio,
    require_columns,
    show_stamp,
    to_floats,
)
from skforecast_hier._typing import Floats, Frame, Ints, Mask
from skforecast_hier._wording import parameter, row_numbers
from skforecast_hier.sales._findings import SalesDataWarning

#: In the order of the days since 1970, which began on a Thursday.
_WEEKDAYS = "Thu Fri Sat Sun Mon Tue Wed".split()
#: A weekday with under this share of the lines is closed, so a period is complete without it.
_CLOSED_SHARE = 0.02
#: A day is cut short if what its weekday usually has beyond the cut is this share of the period's
#: lines, and this many lines, which chance does not explain.
_CUT_SHARE, _CUT_LINES = 0.05, 10


def aggregate_transactions(
    lines: Frame,
    *,
    freq: str,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    price_col: str | None = None,
    tags: Sequence[str] | None = None,
    open_days: Sequence[str] | None = None,
) -> Frame:
    """Add till lines up to the table that a forecaster takes.

    A first or last period that the lines cover only in part is left out, with a
    :class:`SalesDataWarning`. Weekdays and hours in which there is no trade do not count as
    missing.

    Parameters
    ----------
    lines : DataFrame
        Any number of rows for a series and a time. Returns are negative.
    freq : str
        ``"D"``, ``"W"`` for weeks from Monday, ``"W-SAT"`` for weeks that end on Saturday,
        ``"MS"``, ``"QS"`` or ``"YS"``.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        Dates or timestamps, which are read by their local clock.
    target_col : str, default="y"
        The units of each line.
    price_col : str, optional
        The price of one unit. A period's price is the mean over the units that were sold, without
        returns and free goods.
    tags : list of str, optional
        The columns to keep for each series, at their latest value. By default, the columns of text
        that never differ within a series.
    open_days : list of str, optional
        The weekdays with any trade, such as ``["Mon", "Tue"]``. By default the lines show them, and
        a weekday that they do not reach is taken to be open. So name them for a single week's
        lines.

    Returns
    -------
    DataFrame
        A row for each series and period with any line: ``unique_id``, the id columns and the tags,
        the period's first day as ``ds``, ``y``, and with `price_col` the ``price``.

    Examples
    --------
    >>> import pandas as pd
    >>> times = ["2024-03-01 09:00", "2024-03-01 17:30", "2024-03-02 12:00"]
    >>> lines = pd.DataFrame({"sku": "tea", "ds": times, "y": [1, 3, 2], "paid": [4.0, 2.0, 4.0]})
    >>> aggregate_transactions(lines, freq="D", id_col="sku", price_col="paid")
      unique_id  sku         ds    y  price
    0       tea  tea 2024-03-01  4.0    2.5
    1       tea  tea 2024-03-02  2.0    4.0
    """
    table, id_cols = as_table(lines, "lines"), as_list(id_col)
    require_columns(
        table,
        [target_col, *as_list(price_col)],
        "Name it with " + parameter("target_col") + " or " + parameter("price_col") + ".",
    )
    times = Times.read(table, time_col)
    if not times.dated:
        raise ValueError(
            f"The column {time_col!r} must hold dates or timestamps. Convert it first."
        )
    keys, series = Keys.read(table, id_cols)
    if tags is None:
        taken = {*id_cols, time_col, target_col, price_col, "unique_id", "ds", "y", "price"}
        tags = [
            name for name in table.columns if name not in taken and _is_tag(table, name, series)
        ]
    if len(tags):
        keys, series = Keys.read(table, id_cols, as_list(tags), time_col)
    units = to_floats(table[target_col])
    if (is_wrong := ~np.isfinite(units)).any():
        raise ValueError(
            f"The column {target_col!r} is empty or infinite in "
            + row_numbers(is_wrong.argmax())
            + ", of the "
            f"series {keys.labels[series[is_wrong.argmax()]]!r}. Correct the line, or drop it."
        )

    if period_name(freq) is None:
        raise ValueError(
            parameter("freq", freq)
            + " is not understood. Use 'D', 'W', 'W-SAT', 'MS', 'QS' or 'YS'."
        )
    stamps = times.wall.astype(np.int64)
    first, last = stamps.min() // DAY, stamps.max() // DAY
    days = Calendar("day", 1, int(first), times.dtype, times.backend)
    periods = Periods.cut(freq, days, int(last - first) + 1)
    is_complete = _complete(periods.spans, stamps, np.bincount(times.codes), open_days, time_col)
    period = (np.searchsorted(periods.spans.start, stamps, side="right") - 1)[times.codes]
    cell, example = group([series, period], len(table))
    kept = np.flatnonzero(is_complete[period[example]])
    own = series[example[kept]]
    columns = {"unique_id": Coded(own, keys.labels)}
    columns |= {name: key.take(own) for name, key in keys.columns.items() if name != "unique_id"}
    values = {
        "ds": periods.columns(period[example[kept]], "ds", times.backend)["ds"],
        "y": np.bincount(cell, units)[kept],
    }
    if price_col is not None:
        prices = np.nan_to_num(to_floats(table[price_col]), posinf=0).clip(0)
        paid = units.clip(0) * (prices > 0)
        values["price"] = ratio(np.bincount(cell, paid * prices), np.bincount(cell, paid))[kept]
    return new_frame(columns | values, times.backend)


def _is_tag(table: Table, name: str, series: Ints) -> bool:
    if is_number(table[name]) or table[name].dtype.is_temporal():
        return False
    codes, own = Coded.read(table[name]).codes, np.empty(series.max() + 1, dtype=np.intp)
    own[series] = codes
    return bool(codes.min() >= 0 and (own[series] == codes).all())


def trading_days(lines: Frame, time_col: str) -> list[str]:
    """Name the weekdays that are open by the evidence of some lines."""
    times = Times.read(as_table(lines), time_col)
    usual = _lines_by_weekday(times.wall.astype(np.int64) // DAY, np.bincount(times.codes))
    return [
        name
        for name, own in zip(_WEEKDAYS, usual, strict=True)
        if own > _CLOSED_SHARE * usual.sum()
    ]


def _lines_by_weekday(day: Ints, counts: Ints) -> Floats:
    """Give each weekday's mean number of lines. One that they do not reach has that of all days."""
    n_days = np.bincount(np.arange(day.min(), day.max() + 1) % 7, minlength=7)
    return ratio(np.bincount(day % 7, counts, 7), n_days, counts.sum() / n_days.sum())


def _read_weekdays(names: Sequence[str]) -> Mask:
    given = [name.strip().title()[:3] for name in as_list(names)]
    if unknown := set(given) - set(_WEEKDAYS):
        raise ValueError(
            parameter("open_days") + f" has {listing(unknown)}. Use names from Mon to Sun."
        )
    return np.isin(_WEEKDAYS, given)


def _complete(
    periods: Spans, stamps: Ints, counts: Ints, open_days: Sequence[str] | None, time_col: str
) -> Mask:
    """Flag the periods that are covered by `counts` lines at each stamp, and warn of the rest."""
    day, clock = np.divmod(stamps, DAY)
    usual = _lines_by_weekday(day, counts)
    is_open = (
        usual > _CLOSED_SHARE * usual.sum() if open_days is None else _read_weekdays(open_days)
    )
    is_complete = np.ones(len(periods), dtype=bool)
    for number, edge, side in (0, stamps.argmin(), -1), (-1, stamps.argmax(), 1):
        own = np.arange(periods.start[number] // DAY, periods.stop[number] // DAY)
        lacks_days = is_open[own[side * own > side * day[edge]] % 7].any()
        is_beyond = (day % 7 == day[edge] % 7) & (side * clock > side * clock[edge])
        beyond = counts[is_beyond].sum() / max(np.ptp(day) // 7, 1)
        if lacks_days or beyond > max(_CUT_SHARE * usual[own % 7].sum(), _CUT_LINES):
            is_complete[number] = False
    first, last = map(show_stamp, np.sort(stamps)[[0, -1]].astype(STAMP))
    extent = f"The lines run from {first} to {last}"
    if not is_complete.any():
        raise ValueError(
            f"{extent} in {time_col!r}, which covers no whole period. Add more lines, or if "
            "the other days were closed, name the " + parameter("open_days") + "."
        )
    if not is_complete.all():
        dropped = " and ".join(map(periods.show, np.flatnonzero(~is_complete)))
        message = f"{extent}, so the incomplete sales {dropped} are left out."
        warn(message, SalesDataWarning)
    latest = np.flatnonzero(is_complete)[-1]
    own = np.arange(periods.start[latest] // DAY, periods.stop[latest] // DAY)
    is_silent = is_open[own % 7] & (usual.mean() > _CUT_LINES)  # or else it may be by chance
    if (is_silent := is_silent & ~np.isin(own, day)).any():
        message = (
            f"The last period has no lines on {listing(own[is_silent].astype('M8[D]'), 7)}. Those "
            "days count as sales of nothing. If they were open, export the lines again."
        )
        warn(message, SalesDataWarning)
    return is_complete
