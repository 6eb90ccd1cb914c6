"""Plans of any release, as one table on the sales' calendar."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from skforecast_hier._panel import (
    BEFORE_OVERRIDES,
    COMPLETE,
    CUTOFF,
    END,
    Calendar,
    Coded,
    Spans,
    Table,
    Times,
    group,
    infer_calendar,
    is_number,
    new_column,
    require_columns,
    to_floats,
)
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier._wording import parameter, row_numbers

#: One ``tag=value`` of an aggregate's label, in which a backslash escapes the next character.
_PART = r"((?:\\.|[^\\/=])+)=(?:\\.|[^\\/=])+"


@dataclass(frozen=True, eq=False)
class Plans:
    """The rows of some plans.

    Attributes
    ----------
    keys : dict of Coded
        ``unique_id``, and any ``level``, key columns and other text.
    values : dict of ndarray
        ``forecast`` and the other numbers, with NaN for a plan that lacks the column.
    origin : ndarray
        Each row's cutoff, as a period of the calendar.
    number : ndarray
        The position of each row's table among those that were given.
    spans : Spans
        The distinct spans of time, in order, of which each row has the one numbered `span`.
    is_complete : ndarray
        Whether each row's forecast covers all of its span.
    """

    keys: dict[str, Coded]
    values: dict[str, Floats]
    origin: Ints
    number: Ints
    spans: Spans
    span: Ints
    is_complete: Mask
    has_ends: bool

    @classmethod
    def read(
        cls, tables: Sequence[Table], calendar: Calendar, time_col: str, key_cols: Sequence[str]
    ) -> Self:
        """Join plans, whose columns may differ. The `key_cols` are names even if numeric."""
        own_spans = [Spans.read(table, time_col, calendar, "plans") for table in tables]
        spans = reduce(Spans.joined, own_spans)
        span, example = spans.distinct()
        keys, values = {}, {}
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            if name in (time_col, CUTOFF, END, COMPLETE):
                continue
            given = [table[name] for table in tables if name in table.columns]
            if name in key_cols or (not all(map(is_number, given)) and name != "forecast"):
                keys[name] = Coded.end_to_end([_names(table, name) for table in tables])
            else:
                values[name] = np.concatenate([_numbers(table, name) for table in tables])
        plans = cls(
            keys,
            values,
            np.concatenate([_origins(table, calendar, time_col) for table in tables]),
            np.repeat(np.arange(len(tables)), [len(table) for table in tables]),
            spans.take(example),
            span,
            np.concatenate([_numbers(table, COMPLETE) for table in tables]) != 0,
            any(END in table.columns for table in tables),
        )
        plans._check(calendar)
        return plans

    @property
    def nodes(self) -> Coded:
        """The label of each row."""
        return self.keys["unique_id"]

    def previous_forecast(self) -> Floats:
        """Give each row's forecast in the latest earlier plan that had its node and span."""
        order = np.lexsort((self.origin, self.span, self.nodes.codes))
        follows = (np.diff(self.span[order]) == 0) & (np.diff(self.nodes.codes[order]) == 0)
        previous = np.full(len(order), np.nan)
        previous[order[1:][follows]] = self.values["forecast"][order[:-1][follows]]
        return previous

    def _check(self, calendar: Calendar) -> None:
        if (is_empty := (self.nodes.codes < 0) | ~np.isfinite(self.values["forecast"])).any():
            raise ValueError(
                "The plans have no 'unique_id' or no 'forecast' in "
                + row_numbers(is_empty.argmax())
                + ". Fill it in, or drop the row."
            )
        cells = [self.nodes.codes, self.origin - self.origin.min(), self.span]
        cell, example = group(cells, len(self.span))
        if len(example) < len(cell):
            row = (example[cell] != np.arange(len(cell))).argmax()
            raise ValueError(
                f"The plans have two rows for {self.nodes.text()[row]!r} "
                f"{self.spans.show(self.span[row])} with the cutoff "
                f"{calendar.show(self.origin[row])}, in plan number {self.number[row] + 1} and "
                f"number {self.number[example[cell[row]]] + 1}. Keep one plan for each cutoff, and "
                f"pass plans without the column {CUTOFF!r} one by one."
            )


def check_plan(table: Table, time_col: str) -> None:
    """Refuse a table that is no plan."""
    require_columns(table, ["unique_id", time_col, "forecast"], "Pass plans as they were written.")


def shared_frequency(tables: Sequence[Table], sales: Table, time_col: str) -> str | int | None:
    """Give the length of a period, which the plans show if the sales have only one."""
    planned = _frequency(
        Times.read(table, name).wall
        for table in tables
        for name in (time_col, CUTOFF)
        if name in table.columns and END not in table.columns
    )
    sold = _frequency([Times.read(sales, time_col).wall])
    if (
        planned is not None
        and sold is not None
        and (planned.days > sold.days or (not sold.dated and planned.step > sold.step))
    ):
        raise ValueError(
            f"The plans' dates come {planned}, and those of the sales {sold}. Add the sales up to "
            "the plans' periods. If the plans just have some of their steps, pass "
            + parameter("freq", _spelled(sold))
            + "."
        )
    return None if planned is None else _spelled(planned)


def _frequency(stamps: Iterable[Array]) -> Calendar | None:
    """Infer the calendar of some columns' dates, if there are several and of one type."""
    found = list(stamps)
    if len({own.dtype for own in found}) != 1 or len(dates := np.unique(np.concatenate(found))) < 2:
        return None
    return infer_calendar(Times.from_column(new_column(dates, None)), None)


def _spelled(calendar: Calendar) -> str | int:
    if calendar.unit == "microsecond":
        return f"{calendar.step // 1_000_000}s"
    return f"{calendar.step}{calendar.unit[0].upper()}" if calendar.dated else calendar.step


def plan_levels(tables: Sequence[Table], columns: Sequence[str]) -> list[list[str]]:
    """Read the tags of each aggregate level from a label such as ``store=North/dept=Tea``."""
    levels: list[list[str]] = [[]]
    for table in tables:
        labels = Coded.read(table["unique_id"])
        level = labels if "level" not in table.columns else Coded.read(table["level"])
        for label in labels.take(group([level.codes + 1], len(table))[1]).text():
            if "=" in label and re.fullmatch(rf"{_PART}(/{_PART})*", label):
                tags = [re.sub(r"\\(.)", r"\1", tag) for tag in re.findall(rf"{_PART}/?", label)]
                if tags not in levels and set(tags) <= {*columns, *table.columns}:
                    levels.append(tags)
    return levels


def _names(table: Table, name: str) -> Coded:
    if name not in table.columns:
        return Coded(np.full(len(table), -1), np.empty(0, dtype=object))
    return Coded.read(table[name])


def _numbers(table: Table, name: str) -> Floats:
    """Read a column of numbers. A plan without overrides was its own forecast before them."""
    name = "forecast" if name == BEFORE_OVERRIDES and name not in table.columns else name
    if name not in table.columns:
        return np.full(len(table), np.nan)
    values = to_floats(table[name])
    return (
        np.where(np.isnan(values), to_floats(table["forecast"]), values)
        if name == BEFORE_OVERRIDES
        else values
    )


def _origins(table: Table, calendar: Calendar, time_col: str) -> Ints:
    """Give each row's cutoff. Without that column, it is the period before the plan's first."""
    if CUTOFF in table.columns:
        times = Times.read(table, CUTOFF)
        return calendar.locate(times)[0][times.codes]
    if END in table.columns:
        raise ValueError(
            f"A plan of longer periods does not show its origin. Add the column {CUTOFF!r}, with "
            "the last period of the sales that it was made from."
        )
    return np.full(len(table), calendar.locate(Times.read(table, time_col))[0].min() - 1)
