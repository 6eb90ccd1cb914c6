"""From ``holidays=`` to the days that each series keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import (
    Calendar,
    HolidayDays,
    Keys,
    Panel,
    as_table,
    date_parts,
    group,
    is_frame,
    listed_days,
    listing,
    public_holidays,
    require_columns,
    running_sum,
)
from skforecast_hier._typing import Array, Ints, Mask
from skforecast_hier.sales._describing import week_reading
from skforecast_hier.sales._findings import Finding

#: Each name is fitted apart. Real calendars have a few dozen, so more is likely a column of notes.
_MOST_NAMES = 500


@dataclass(frozen=True, eq=False)
class Holidays:
    """Calendars of holidays, some of which hold only for the series with certain tags.

    Attributes
    ----------
    codes : list of str
        Countries and subdivisions whose holidays all series keep.
    code_tags : list of str
        Tags that hold a code for each series.
    listed : list of HolidayDays
        The user's own calendars.
    """

    codes: list[str]
    code_tags: list[str]
    listed: list[HolidayDays]

    @classmethod
    def read(cls, given: Any, columns: Sequence[str], time_col: str) -> Self:
        """Read a code, a tag's name, a frame, or a list of them, against a table's columns."""
        found = cls([], [], [])
        for item in given if isinstance(given, list | tuple) else [given]:
            if is_frame(item):
                table = as_table(item, "holidays")
                dates = time_col if time_col in table.columns else "ds"
                places = [
                    name
                    for name in table.columns
                    if name in columns and name not in (dates, "name")
                ]
                if set(table.columns) - {dates, *places}:
                    require_columns(
                        table, ["name"], "Call the column with the holidays' names that."
                    )
                found.listed.append(listed_days(table, dates, places))
            elif not isinstance(item, str):
                raise TypeError(
                    "holidays takes a country's code, the name of a tag that holds codes, a frame "
                    f"of {time_col!r} and 'name', or a list of those. Got {item!r}."
                )
            elif item in columns:
                found.code_tags.append(item)
            else:
                public_holidays(item, 2020, 2020)  # refuse an unknown code before any work is done
                found.codes.append(item)
        if len(names := {name for own in found.listed for name in own.names}) > _MOST_NAMES:
            raise ValueError(
                f"holidays has {len(names):,} names, such as {listing(sorted(names), 3)}, and "
                f"takes at most {_MOST_NAMES}. Give a holiday the same name in every year."
            )
        return found

    @property
    def tags(self) -> list[str]:
        """The columns of the sales table that say which holidays a series keeps."""
        return [*self.code_tags, *(name for own in self.listed for name in own.places)]

    def _calendars(self, keys: Keys, first: Any, last: Any) -> list[HolidayDays]:
        years = date_parts.year(np.array([first, last])).tolist()
        found = [*self.listed, *(public_holidays(code, *years) for code in self.codes)]
        for tag in self.code_tags:
            for code in np.unique(keys.columns[tag].names[np.unique(keys.columns[tag].codes)]):
                own = public_holidays(code, *years)
                found.append(own._replace(places={tag: np.full(len(own.days), code, dtype=object)}))
        return found

    def names(self, keys: Keys, first: Any, last: Any) -> list[str]:
        """Name the holidays that fall between two days, leaving out mere days off."""
        return sorted(
            {
                name
                for own in self._calendars(keys, first, last)
                for name in own.names[~own.is_day_off & (own.days >= first) & (own.days < last)]
            }
        )

    def findings(self, keys: Keys, calendar: Calendar, n_periods: int) -> list[Finding]:
        """Say which holidays the history has, and which days its weeks are taken to cover."""
        start, stop = calendar.spans(np.array([0, n_periods - 1]))
        days, names = np.arange(start[0], stop[-1]), self.names(keys, start[0], stop[-1])
        unkept = [name for name in names if not self.flags(keys, days, name)[1].any()]
        message = f"Each holiday in the history has its own effect ({listing(names)})."
        if not names:
            message = (
                "No holiday falls in the history, so none has an effect. List the past ones too."
            )
        elif unkept:
            message = (
                f"No series keeps the holiday {listing(unkept)}, so it has no effect. Write its "
                f"{listing(sorted(set(self.tags)))} as the sales table does."
            )
        else:
            message = (
                message + " " + reading
                if (reading := week_reading(calendar, n_periods - 1))
                else message
            )
        return [Finding("holidays", None, None, None, message, float(not names or bool(unkept)))]

    def periods(self, panel: Panel) -> Mask:
        """Flag the cells of a history that have a holiday or a day off."""
        start, stop = panel.calendar.spans(np.arange(panel.n_periods))
        number, flags = self.flags(panel.keys, np.arange(start[0], stop[-1]))
        sums, edges = running_sum(flags), (np.array([start, stop]) - start[0]).astype(int)
        return (sums[:, edges[1]] > sums[:, edges[0]])[number]

    def flags(self, keys: Keys, days: Array, name: str | None = None) -> tuple[Ints, Mask]:
        """Flag the `days` of the holiday with a name, or else of all holidays and days off.

        Returns
        -------
        number : ndarray of shape (n_series,)
            Each series' row of the flags.
        flags : ndarray of shape (n_distinct_calendars, n_days)
        """
        place, example = group([keys.columns[tag].codes for tag in self.tags], len(keys))
        flags = np.zeros((len(example), len(days)), dtype=bool)
        for own in self._calendars(keys, days[0], days[-1]):
            rows = (own.days >= days[0]) & (own.days <= days[-1])
            if name is not None:
                rows &= (own.names == name) & ~own.is_day_off
            holds = np.ones((len(example), np.count_nonzero(rows)), dtype=bool)
            for tag, values in own.places.items():
                text = keys.columns[tag].take(example).text()
                holds &= (text[:, None] == values[rows]) | (values[rows] == "")
            where, row = np.nonzero(holds)
            flags[where, (own.days[rows][row] - days[0]).astype(np.intp)] = True
        _, first, number = np.unique(
            np.packbits(flags, axis=1), axis=0, return_index=True, return_inverse=True
        )
        return number.ravel()[place], flags[first]
