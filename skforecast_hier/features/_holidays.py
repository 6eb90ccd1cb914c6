"""Features of holidays and of the user's own events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from skforecast_hier._panel import (
    Coded,
    Panel,
    as_list,
    as_table,
    date_parts,
    listed_days,
    positions,
    public_holidays,
    running_sum,
)
from skforecast_hier._params import COUNT, Constraints, one_of
from skforecast_hier._typing import Array, Frame
from skforecast_hier.features._base import DateFeatures
from skforecast_hier.features._examples import Examples, Features

_NAMES = ("holidays", "holiday", "next_holiday", "to_holiday", "since_holiday", "open_days")
#: A holiday further away than this counts as a year away.
_FAR = np.timedelta64(366, "D")


class HolidayFeatures(DateFeatures):
    """Add public holidays, the user's own events, and the number of open days.

    The columns are the number of ``holidays`` in the period; codes for the first ``holiday`` in it
    and for the ``next_holiday`` after it, or -1; the periods ``to_holiday`` and ``since_holiday``,
    which stop growing at a year; and ``open_days``.

    Parameters
    ----------
    country : str, optional
        A country code of the ``holidays`` package, such as ``"US"``, or ``"DE-BY"`` with a
        subdivision. This needs the ``holidays`` extra.
    country_col : str, optional
        A column with each series' code, in place of `country`. Put this step first in a Pipeline,
        while the column is still text.
    events : DataFrame, optional
        Further days, in the column `time_col`, with an optional ``name``. If it has the column
        `country_col`, each is for that country alone.
    closed_weekdays : list of int, default=()
        The days that are never open, from 0 for Monday.
    closed_on_holidays : bool, default=True
        Whether holidays and events count as closed.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day. Months are found by themselves.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Attributes
    ----------
    names_ : ndarray of str
        What the codes stand for.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"ds": pd.date_range("2024-12-16", periods=2, freq="W-MON")})
    >>> features = HolidayFeatures("DE", closed_weekdays=[6]).fit_transform(X)
    >>> features[["holidays", "to_holiday", "open_days"]]
       holidays  to_holiday  open_days
    0       0.0         1.0        6.0
    1       2.0         0.0        4.0
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "country": [str, None],
        "country_col": [str, None],
        "events": "no_validation",
        "closed_weekdays": ["array-like"],
        "closed_on_holidays": ["boolean"],
        "label": [one_of({"start", "end"})],
        "time_col": [str],
        "freq": [str, COUNT, None],
    }

    def __init__(
        self,
        country: str | None = None,
        *,
        country_col: str | None = None,
        events: Frame = None,
        closed_weekdays: Sequence[int] = (),
        closed_on_holidays: bool = True,
        label: str = "start",
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.country = country
        self.country_col = country_col
        self.events = events
        self.closed_weekdays = closed_weekdays
        self.closed_on_holidays = closed_on_holidays
        self.label = label
        self.time_col = time_col
        self.freq = freq

    def required_tags(self) -> list[str]:
        return as_list(self.country_col)

    def fit_panel(self, panel: Panel) -> None:
        super().fit_panel(panel)
        if self.country and self.country_col:
            raise ValueError("Pass country= or country_col=, but not both.")
        start = panel.calendar.dates(np.array([0])).astype("M8[D]")[0]
        span = np.array([start - _FAR, start + 30 * _FAR])
        names = [self._days(country, span)[1] for country in self._countries(panel).names]
        self.names_ = np.unique(np.concatenate(names))

    def _countries(self, panel: Panel) -> Coded:
        if self.country_col is None:
            codes = np.zeros(panel.n_series, dtype=np.intp)
            return Coded(codes, np.array([self.country or ""], dtype=object))
        return panel.keys.columns[self.country_col]

    def _days(self, country: str, span: Array) -> tuple[Array, Array]:
        """The sorted, distinct days of one country's holidays and events, and their names."""
        found: dict[Any, str] = {}
        if country:
            public = public_holidays(country, *date_parts.year(span).tolist())
            for day, name in zip(public.days.tolist(), public.names, strict=True):
                found[day] = f"{found[day]}; {name}" if day in found else name
        if self.events is not None:
            table = as_table(self.events, "events")
            listed = listed_days(
                table, self.time_col, [c for c in table.columns if c == self.country_col]
            )
            holds = np.isin(
                listed.places.get(str(self.country_col), [""] * len(table)), ["", country]
            )
            found |= zip(listed.days[holds].tolist(), listed.names[holds], strict=True)
        dates = sorted(found)
        return np.array(dates, dtype="M8[D]"), np.array([found[day] for day in dates], dtype=object)

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        calendar, countries = panel.calendar, self._countries(panel)
        first, last = examples.period.min(initial=0), examples.period.max(initial=0)
        start, stop = replace(
            calendar, dated_by_end=calendar.dated_by_end or self.label == "end"
        ).spans(np.arange(first, last + 1))
        all_days = np.arange(start[0], stop[-1])
        tables = []
        for country in countries.names:
            days, names = self._days(country, np.array([start[0] - _FAR, stop[-1] + _FAR]))
            days = np.concatenate(
                [[np.datetime64("0001-01-01")], days, [np.datetime64("9999-01-01")]]
            )
            codes = np.concatenate([[-1], positions(names, self.names_), [-1]])
            inside, after = np.searchsorted(days, start), np.searchsorted(days, stop)
            gaps = np.minimum(
                [days[inside] - stop + date_parts.ONE_DAY, start - days[after - 1]], _FAR
            ).astype(int)
            is_open = ~np.isin(date_parts.day_of_week(all_days), self.closed_weekdays)
            is_open &= ~(np.isin(all_days, days) & self.closed_on_holidays)
            opened = running_sum(is_open[None])[0]
            tables.append([
                after - inside,
                np.where(after > inside, codes[inside], -1),
                np.where(days[after] - stop < _FAR, codes[after], -1),
                *np.ceil(gaps.clip(0) / max(np.ceil(calendar.days), 1)),
                opened[(stop - start[0]).astype(int)] - opened[(start - start[0]).astype(int)],
            ])  # fmt: skip
        table = np.array(tables, dtype=np.float32)
        cells = countries.codes[examples.series], examples.period - first
        return {name: table[:, column][cells] for column, name in enumerate(_NAMES)}
