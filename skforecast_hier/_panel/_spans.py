"""Stretches of time, such as a month or a budget's quarter, and the periods that they cover."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import Table, factorize, read_values
from skforecast_hier._panel._keys import group
from skforecast_hier._panel._reserved import END
from skforecast_hier._panel._times import DAY, STAMP, Times, show_stamp
from skforecast_hier._typing import Array, Ints, Mask
from skforecast_hier._wording import row_numbers


@dataclass(frozen=True, eq=False)
class Spans:
    """Each span runs from its `start` to just before its `stop`.

    If they are `dated`, these count microseconds by the local clock.
    """

    start: Ints
    stop: Ints
    dated: bool

    @classmethod
    def of_periods(cls, calendar: Calendar, periods: Ints) -> Self:
        """Give the time that each of a calendar's periods takes up."""
        if calendar.unit in ("day", "month"):
            start, stop = (days.astype(STAMP).astype(np.int64) for days in calendar.spans(periods))
            return cls(start, stop, dated=True)
        start = calendar.dates(periods).astype(np.int64)
        return cls(start, start + calendar.step, calendar.dated)

    @classmethod
    def read(
        cls,
        table: Table,
        time_col: str,
        calendar: Calendar | None,
        name: str,
        numbers: Ints | None = None,
    ) -> Self:
        """Give each row's span: from its date to its ``ds_end``, or else its one period.

        Messages call the table `name`, and its rows by their `numbers`.
        """
        times, (has_end, ends) = Times.read(table, time_col), read_ends(table)
        numbers = np.arange(len(table)) if numbers is None else numbers

        def refuse(is_wrong: Mask, problem: str) -> None:
            if is_wrong.any():
                first = is_wrong.argmax()
                dates = show_stamp(times.wall[times.codes[first]])
                dates += f" to {show_stamp(ends[first])}" if has_end[first] else ""
                raise ValueError(name_rows(numbers[is_wrong], name) + f" ({dates}): " + problem)

        refuse(
            has_end & ((ends.dtype == STAMP) != times.dated),
            f"{time_col!r} and {END!r} must both hold dates, or both integers.",
        )
        start, stop = times.wall[times.codes].astype(np.int64), ends.astype(np.int64)
        is_within_day = calendar is not None and calendar.unit == "microsecond"
        if times.dated:
            refuse(
                has_end & (stop % DAY > 0) & is_within_day,
                f"{END!r} is the last day of a span, which is included whole. Drop its time.",
            )
            start, stop = start - start % DAY * (not is_within_day), stop - stop % DAY + DAY
        else:
            stop = stop + (calendar.step if calendar else 1)
        refuse(has_end & (stop <= start), "the span ends before it starts. Correct a date.")
        if calendar is None:
            return cls(start, stop, times.dated)

        periods, off_grid = calendar.locate(times)
        refuse(
            ~has_end & off_grid[times.codes],
            f"the date is irregular, as periods come {calendar} from {calendar.show(0)}. Move it "
            f"onto that calendar, or give the last day of its span as {END!r}.",
        )
        if calendar.unit == "month":
            edges = np.array([start, stop]).astype(STAMP)
            refuse(
                has_end & (edges != edges.astype("M8[M]")).any(axis=0),
                "the sales are by month, so a span must run from the first day of a month to the "
                "last day of one.",
            )
        own = cls.of_periods(calendar, periods).take(times.codes)
        return cls(
            np.where(has_end, start, own.start), np.where(has_end, stop, own.stop), own.dated
        )

    def __len__(self) -> int:
        return len(self.start)

    @property
    def length(self) -> Ints:
        """How long each span is."""
        return self.stop - self.start

    def take(self, rows: Any) -> Self:
        """Select spans."""
        return replace(self, start=self.start[rows], stop=self.stop[rows])

    def joined(self, other: Self) -> Self:
        """Append other spans."""
        start, stop = np.append(self.start, other.start), np.append(self.stop, other.stop)
        return replace(self, start=start, stop=stop)

    def distinct(self) -> tuple[Ints, Ints]:
        """Number the spans in order, with one number for equal ones, and give one row of each."""
        ranks = [np.unique(edge, return_inverse=True)[1] for edge in (self.start, self.stop)]
        return group(ranks, len(self))

    def find(self, wanted: Self) -> Ints:
        """Give the position of each wanted span among these, or -1."""
        number, examples = self.joined(wanted).distinct()
        position = np.full(len(examples), -1)
        position[number[: len(self)]] = np.arange(len(self))
        return position[number[len(self) :]]

    def shares(self, periods: Self) -> sparse.csr_array:
        """Give the share of each period that lies in each span, as a row for each span.

        The periods are in order, and do not overlap.
        """
        first = np.searchsorted(periods.stop, self.start, side="right")
        counts = (np.searchsorted(periods.start, self.stop) - first).clip(0)
        pointers, span = np.append(0, np.cumsum(counts)), np.repeat(np.arange(len(self)), counts)
        period = np.arange(len(span)) + (first - pointers[:-1])[span]
        overlap = np.minimum(self.stop[span], periods.stop[period])
        overlap -= np.maximum(self.start[span], periods.start[period])
        shares = overlap / periods.length[period]
        return sparse.csr_array((shares, period, pointers), (len(self), len(periods)))

    def are_made_of(self, periods: Self) -> Mask:
        """Flag the spans that whole periods fill exactly."""
        return np.asarray(
            self.shares(periods).floor().astype(np.int64) @ periods.length == self.length
        )

    def finest(self) -> Ints:
        """Choose, in order, the most spans that do not overlap, and among those the longest.

        This is weighted interval scheduling, by dynamic programming on the spans' ends.
        """
        order = np.argsort(self.stop, kind="stable")
        n_before = np.searchsorted(self.stop[order], self.start[order], side="right")
        best: list[tuple[int, int, tuple[int, ...]]] = [(0, 0, ())]
        for span, earlier in zip(order, n_before, strict=True):
            count, length, chosen = best[earlier]
            best.append(max(best[-1], (count + 1, length + self.length[span], (*chosen, span))))
        return np.array(best[-1][2], dtype=np.intp)

    def show(self, row: Any = slice(None)) -> str:
        """Spell one span, or all of them together, for a message."""
        first, last = np.min(self.start[row]), np.max(self.stop[row]) - 1
        if self.dated:
            first, last = first.astype(STAMP), last.astype(STAMP).astype("M8[D]")
        return f"from {show_stamp(first)} to {show_stamp(last)}"


def read_ends(table: Table) -> tuple[Mask, Array]:
    """Flag the rows that have a ``ds_end``, and give it by the local clock."""
    if END in table.columns:
        codes, distinct = factorize(table[END])
        if distinct.dtype == nw.String:
            text = read_values(distinct).astype(str)
            if (is_month := np.isin(np.char.str_len(text), range(1, len("2024-1-1")))).any():
                raise ValueError(
                    f"{END!r} is {str(text[is_month][0])!r}, but must be a span's last day."
                )
            codes = np.append(np.where(text == "", -1, np.cumsum(text != "") - 1), -1)[codes]
            distinct = distinct[np.flatnonzero(text != "")]
        if len(distinct):
            ends = Times.from_column(distinct.alias(END))
            return codes >= 0, ends.wall[ends.codes][codes]
    return np.zeros(len(table), dtype=bool), np.zeros(len(table), dtype=np.int64)


def name_rows(rows: Ints, name: str) -> str:
    """Name the first few of some rows of a table, counted from 0, for a message."""
    return "The " + row_numbers(*np.sort(rows)[:5]) + ", ..." * (len(rows) > 5) + f" of {name}"
