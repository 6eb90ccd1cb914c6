"""A long frame of nodes as a wide array, matched on labels and dates, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import (
    CUTOFF,
    END,
    Calendar,
    Coded,
    Keys,
    Rows,
    Spans,
    Table,
    Times,
    as_list,
    as_table,
    gather,
    group,
    labelled_calendar,
    new_frame,
    require_columns,
    show_stamp,
    to_floats,
)
from skforecast_hier._typing import Floats, Frame, Ints, Mask
from skforecast_hier._wording import parameter, row_numbers
from skforecast_hier.hierarchy._nodes import Nodes


def fold_columns(table: Table, by: str | Sequence[str] | None) -> list[str]:
    """The columns that tell folds apart: `by`, or else the cutoff if there is one."""
    return [CUTOFF] if by is None and CUTOFF in table.columns else as_list(by)


@dataclass(frozen=True, eq=False)
class Layout:
    """The node and the slot of each row. A slot is one date or span of one fold.

    Slots are sorted by fold. Within one, those without a ``ds_end`` come first, and then by date.
    """

    hierarchy: Nodes
    table: Table
    times: Times
    by: list[str]
    node: Ints
    slot: Ints
    slot_row: Ints
    slot_fold: Ints
    has_end: Mask

    @classmethod
    def read(cls, hierarchy: Nodes, table: Table, time_col: str, by: list[str]) -> Self:
        """Decode a long table, in which no node may have a slot twice."""
        require_columns(table, by, "Name the columns that tell folds apart with by=.")
        node, times = hierarchy.find_rows(table), Times.read(table, time_col)
        keys = [Coded.read(table[name]).codes + 1 for name in by]
        ends = Coded.read(table[END]).codes + 1 if END in table.columns else None
        dates = [times.codes] if ends is None else [ends.clip(0, 1), times.codes, ends]
        slot, slot_row = group([*keys, *dates], len(table))
        has_end = np.zeros(len(slot_row), dtype=bool) if ends is None else ends[slot_row] > 0
        fold, _ = group([codes[slot_row] for codes in keys], len(slot_row))
        layout = cls(hierarchy, table, times, by, node, slot, slot_row, fold, has_end)
        if np.count_nonzero(layout.source >= 0) < len(table):
            row = (layout.source[slot, node] != np.arange(len(table))).argmax()
            raise ValueError(
                f"Duplicate rows: {layout.describe(slot[row], node[row])} is in "
                + row_numbers(row, layout.source[slot[row], node[row]])
                + ". Drop one, or name the column that tells "
                "them apart with by=."
            )
        return layout

    @cached_property
    def source(self) -> Ints:
        """The row of each slot and node, or -1."""
        source = np.full((len(self.slot_row), self.hierarchy.n_nodes), -1)
        source.reshape(-1)[self.slot * np.intp(source.shape[1]) + self.node] = np.arange(
            len(self.node)
        )
        return source

    @property
    def stamps(self) -> Any:
        """The date of each slot."""
        return self.times.instant[self.times.codes[self.slot_row]]

    @property
    def folds(self) -> list[slice]:
        """The slots of each fold."""
        edges = np.searchsorted(self.slot_fold, np.arange(self.slot_fold[-1] + 2))
        return [slice(*pair) for pair in pairwise(edges)]

    def spans(
        self, slots: Any, name: str, freq: str | int | None, label: str
    ) -> tuple[Spans, Calendar | None]:
        """Give the time that some slots cover, and the calendar of those without a ``ds_end``."""
        rows, time_col, calendar = self.slot_row[slots], self.times.name, None
        if len(single := rows[~self.has_end[slots]]):
            times = Times.read(self.table[single], time_col)
            calendar = labelled_calendar(times, None, freq, label)
        return Spans.read(self.table[rows], time_col, calendar, name, rows), calendar

    def rows_of_fold(self, other: Table, fold: slice) -> Mask:
        """Flag the rows of another table that agree with a fold, in the columns that it has."""
        same = np.ones(len(other), dtype=bool)
        for name in set(self.by) & set(other.columns):
            ours = self.table[name][self.slot_row[fold][:1]]
            same &= Coded.read(ours).extended(Coded.read(other[name])).codes == 0
        return same

    def date(self, slot: Any) -> str:
        """Spell a slot's date for a message."""
        return show_stamp(self.times.wall[self.times.codes[self.slot_row[slot]]])

    def describe(self, slot: Any, node: Any) -> str:
        """Name a node and a date, for a message."""
        return f"the node {self.hierarchy.labels[node]!r} at {self.date(slot)}"

    def wide(self, name: str) -> Floats:
        """Spread a column to shape (n_slots, n_nodes), with NaN where there is no row."""
        require_columns(
            self.table, [name], "Name the column of values with " + parameter("value_col") + "."
        )
        values = to_floats(self.table[name])
        if (infinite := np.isinf(values)).any():
            row = infinite.argmax()
            raise ValueError(
                f"The column {name!r} is infinite for "
                f"{self.describe(self.slot[row], self.node[row])}. Correct the value."
            )
        return np.append(values, np.nan)[self.source]

    def write(self, kept: Mask, values: Mapping[str, Floats], carry: bool = True) -> Frame:
        """Make a long frame of the `kept` cells, sorted by fold, node and date.

        With `carry`, the table's other columns follow their rows.
        """
        cells = [np.nonzero(kept[fold].T.copy()) for fold in self.folds]
        node = np.concatenate([nodes for nodes, _ in cells])
        slot = np.concatenate(
            [at + fold.start for (_, at), fold in zip(cells, self.folds, strict=True)]
        )
        order = slot * kept.shape[1] + node
        columns = self.hierarchy.node_columns(node)
        for name in [*self.by, self.times.name, *{END} & set(self.table.columns)]:
            columns[name] = gather(self.table[name], self.slot_row[slot])
        columns |= {name: np.ravel(wide)[order] for name, wide in values.items()}
        for name in self.table.columns if carry else []:
            if name not in columns:
                columns[name] = gather(self.table[name], self.source.ravel()[order])
        return new_frame(columns, self.table.implementation)


def read_node_values(
    frame: Frame, name: str, hierarchy: Nodes, calendar: Calendar, n_steps: int, time_col: str
) -> Floats:
    """Spread the ``forecast`` of a long frame to shape (n_steps, n_nodes), with NaN for no row."""
    table = as_table(frame, name)
    require_columns(table, ["forecast"], f"It must hold the values of {name}.")
    keys = Keys(hierarchy.labels, {}, ("unique_id",))
    rows = Rows.place(keys, hierarchy.find_rows(table), calendar, Times.read(table, time_col))
    rows.check_horizon(0, n_steps, start=0)
    rows = replace(rows, n_periods=n_steps)
    rows.check_unique(time_col)
    return rows.grid(rows.target(table["forecast"])).T
