"""Where each row of a long table lies on the grid of series by periods."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from pathlib import Path
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel._blocks import for_blocks, take_in_threads, tally
from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import Column, Table, to_floats
from skforecast_hier._panel._frequency import infer_calendar
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._times import Times, show_stamp
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier._wording import argument, parameter, row_numbers

#: Periods under this are held in 32 bits, with room to add to them. Only a stray date is larger.
_SMALL_PERIOD = 2**30
_BYTES_PER_CELL = 32  # the sales, their cleaned copy, the masks and a covariate or two
#: Where versions 2 and 1 of Linux's control groups keep a container's memory limit.
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


@dataclass(frozen=True, eq=False)
class Rows:
    """The series and the period of each row."""

    keys: Keys
    calendar: Calendar
    series: Ints
    period: Ints
    n_periods: int | None = None

    @classmethod
    def read(
        cls,
        table: Table,
        id_cols: Sequence[str],
        time_col: str,
        tags: Sequence[str] = (),
        freq: str | int | None = None,
    ) -> Self:
        """Decode a table of history: infer its calendar, and check that it is a panel."""
        readers = (
            partial(Keys.read, table, id_cols, tags, time_col),
            partial(Times.read, table, time_col),
        )
        (keys, series), times = in_threads(call, readers, parallel=len(table) > 500_000)
        rows = cls.place(keys, series, infer_calendar(times, series, freq), times)
        rows.check_span(times.name)
        rows.check_unique(times.name)
        return rows

    @classmethod
    def read_outline(
        cls, table: Table, id_cols: Sequence[str], time_col: str, freq: str | int | None
    ) -> Self:
        """Decode a table that has a row for each date of a larger one."""
        rows = cls.read_dates(table, id_cols, time_col, freq)
        rows.check_span(time_col)
        return rows

    @classmethod
    def read_dates(
        cls,
        table: Table,
        group_cols: Sequence[str],
        time_col: str,
        calendar: Calendar | str | int | None,
    ) -> Self:
        """Decode a table that need not be a panel, given its calendar, its frequency or neither."""
        keys, groups = Keys.read(table, group_cols)
        times = Times.read(table, time_col)
        if not isinstance(calendar, Calendar):
            calendar = infer_calendar(times, None, calendar)
        return cls.place(keys, groups, calendar, times)

    @classmethod
    def locate(
        cls,
        table: Table,
        keys: Keys,
        calendar: Calendar,
        time_col: str,
        retag_from: int | None = None,
    ) -> Self:
        """Decode a further table on a known calendar. New series come after the known ones.

        A known series takes the table's tags if it has a row in the period `retag_from` or later.
        """
        theirs = cls.place(*keys.read_alike(table, time_col), calendar, Times.read(table, time_col))
        retag = np.zeros(len(theirs.keys), dtype=bool)
        if retag_from is not None:
            retag[theirs.series[theirs.period >= retag_from]] = True
        merged, found = keys.merged(theirs.keys, retag)
        return cls(merged, calendar, found[theirs.series], theirs.period)

    @classmethod
    def empty(cls, keys: Keys, calendar: Calendar) -> Self:
        """Stand for a table without rows."""
        return cls(keys, calendar, *np.empty((2, 0), dtype=np.intp))

    @classmethod
    def place(cls, keys: Keys, series: Ints, calendar: Calendar, times: Times) -> Self:
        """Put decoded rows on a calendar, all of whose dates they must be on."""
        periods, off_grid = calendar.locate(times)
        if off_grid.any():
            row = off_grid[times.codes].argmax()
            raise ValueError(
                f"The dates in {times.name!r} are irregular: the series "
                f"{keys.labels[series[row]]!r} has "
                f"{show_stamp(times.wall[times.codes[row]])} in "
                + row_numbers(row)
                + ", but periods "
                f"come {calendar} from {calendar.show(0)}. Move each date onto that "
                "calendar, or pass " + parameter("freq") + " if it is the wrong one."
            )
        is_small = np.abs(periods).max() < _SMALL_PERIOD
        return cls(
            keys,
            calendar,
            series,
            take_in_threads(periods.astype(np.int32 if is_small else np.int64), times.codes),
        )

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The number of series, and of periods: up to the last row, unless `n_periods` is set."""
        return len(self.keys), self.n_periods or int(self.period.max(initial=-1)) + 1

    def cells(self, rows: Any = slice(None)) -> Ints:
        """Give the positions of some rows, or of all, in the flattened grid."""
        cells = np.multiply(self.series[rows], self.shape[1], dtype=np.intp)
        cells += self.period[rows]
        return cells

    @cached_property
    def period_counts(self) -> Ints:
        """The number of rows in each period."""
        return tally(self.period, self.shape[1])

    @cached_property
    def present(self) -> Mask:
        """Which cells of the grid have a row."""
        return self.grid(np.True_, False)

    @cached_property
    def busy_periods(self) -> Mask:
        """Which periods have a tenth of the usual number of rows, and so were not closed.

        Those before the first row count too, as these rows say nothing of them.
        """
        counts = self.period_counts
        usual = np.median(counts[counts > 0]) if len(self) else 0
        return (counts >= 0.1 * usual) | (np.cumsum(counts) == 0)

    def grid(self, values: Any, fill: Any = np.nan) -> Array:
        """Spread a value per row over the grid, with `fill` where there is no row."""
        grid = np.full(self.shape, fill, dtype=values.dtype)
        values = np.broadcast_to(values, len(self))

        def spread(rows: slice) -> None:
            grid.reshape(-1)[self.cells(rows)] = values[rows]

        for_blocks(spread, len(self), 1)
        return grid

    def take(self, rows: Any) -> Self:
        """Select rows."""
        return replace(self, series=self.series[rows], period=self.period[rows])

    def shifted(self, periods: int) -> Self:
        """Count periods from a later one."""
        return replace(self, calendar=self.calendar.shifted(periods), period=self.period - periods)

    def describe(self, row: Any) -> str:
        """Name a row's series and date, for a message."""
        label = self.keys.labels[self.series[row]]
        return f"the series {label!r} at {self.calendar.show(self.period[row])}"

    def finite(self, values: Floats, name: str) -> Floats:
        """Return a value per row, having checked that none is infinite."""
        if (infinite := np.isinf(values)).any():
            raise ValueError(
                f"The column {name!r} is infinite for {self.describe(infinite.argmax())}. "
                "Correct the value, or leave it empty if it is unknown."
            )
        return values

    def target(self, y: Any) -> Floats:
        """Read the target, which has a number or an empty value for each row."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        column: Column | Table = nw.from_native(y, allow_series=True, pass_through=True)
        if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
            column = column[:, 0]
        is_series = isinstance(column, nw.Series)
        values = to_floats(column) if isinstance(column, nw.Series) else np.asarray(y, dtype=float)
        if values.shape not in [(len(self),), (len(self), 1)]:
            raise ValueError(f"y has shape {values.shape}, but X has {len(self)} rows.")
        return self.finite(values.ravel(), (is_series and column.name) or "y")  # type: ignore[union-attr]

    def check_within(self, start: int, stop: int, what: str, remedy: str = "Drop the row.") -> None:
        """Refuse rows outside the periods from `start` to before `stop`."""
        if len(self) and (self.period.min() < start or self.period.max() >= stop):
            row = ((self.period < start) | (self.period >= stop)).argmax()
            raise ValueError(
                f"The row of {self.describe(row)} is outside " + what + ", which runs from "
                f"{self.calendar.show(start)} to {self.calendar.show(stop - 1)}. " + remedy
            )

    def check_horizon(self, end: int, horizon: int, start: int) -> None:
        """Refuse rows that a fit on the periods before `end` cannot see."""
        self.check_within(
            start,
            end + horizon,
            f"what a fit up to {self.calendar.show(end - 1)} with "
            + parameter("horizon", horizon)
            + " can see",
            "Keep only the rows of those dates, or fit with other dates or a longer horizon.",
        )

    def check_some_known(self, n_known: int) -> None:
        """Refuse a whole assortment of new ids, which is most likely the old one misspelled."""
        if (
            len(self)
            and len(self.keys) - n_known >= max(0.8 * n_known, 5)
            and self.series.min() >= n_known
        ):
            raise ValueError(
                f"No value of {list(self.keys.id_cols)} is a known series: "
                f"{self.keys.labels[-1]!r} "
                f"is new, and the known ones look like {self.keys.labels[0]!r}. Spell them as in "
                "fit or, if they are all launches, pass rows of the known series with them."
            )

    def check_unique(self, time_col: str) -> None:
        """Refuse the same series and period twice."""
        if np.count_nonzero(self.present) < len(self):
            cells = self.cells()
            repeated = np.bincount(cells)[cells] > 1
            rows = np.flatnonzero(cells == cells[repeated.argmax()])
            raise ValueError(
                f"Duplicate rows: {self.describe(rows[0])} is in "
                + row_numbers(*rows[:5])
                + f", and {repeated.sum():,} rows in all share their "
                f"{[*self.keys.id_cols, time_col]} with another. Sum or drop them, or add "
                "the column that tells them apart to " + argument("id_col") + "."
            )

    def check_span(self, time_col: str) -> None:
        """Refuse a stray date and a grid that cannot fit in memory, before any is allocated."""
        n_series, n_periods = self.shape
        if n_periods <= len(self):
            used = np.flatnonzero(self.period_counts)
        else:
            used = np.unique(self.period)
        gaps = np.diff(used, prepend=0)
        if gaps[at := gaps.argmax()] > max(len(used), 5 * (self.calendar.year or 200)):
            stray = used[at] if at > len(used) / 2 else used[at - 1]
            raise ValueError(
                f"The column {time_col!r} has a stray date: "
                f"{self.describe((self.period == stray).argmax())} is {gaps[at]:,} periods away "
                "from the rest. Correct the date, or drop the row."
            )
        needed = n_series * n_periods * _BYTES_PER_CELL
        if needed > physical_memory():
            raise MemoryError(
                f"{n_series:,} series by {n_periods:,} periods ({self.calendar}) need "
                f"about {needed / 1000000000.0:,.0f} GB, and this machine has "
                f"{physical_memory() / 1000000000.0:,.0f} GB. Drop old history, use longer "
                "periods, or pass a Dask DataFrame and " + parameter("partition_by") + "."
            )


def physical_memory() -> float:
    """The memory in bytes of the machine, or of the container if that has less."""
    limits = [np.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)
