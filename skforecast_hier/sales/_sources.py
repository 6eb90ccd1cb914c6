"""The rows of a user's table, which lie in this process or on Dask's workers.

Each kind has two small tables that say what is in it: `series` has a row for each series, and
`dates` one for each date. A local table serves as both. So whatever only looks at those works alike
on either kind, and the rows of a Dask frame never have to reach the driver.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._extras import require_extra
from skforecast_hier._panel import (
    Keys,
    Rows,
    Table,
    as_list,
    as_table,
    positions,
    require_columns,
    select_rows,
    take_rows,
    to_floats,
)
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.sales._execution import is_distributed, split_rows
from skforecast_hier.sales._mistyped import Respellings, respelled
from skforecast_hier.sales._schema import Schema

_TARGET, _COUNT = "_target", "_count"


def rows_of(X: Frame, y: Any, schema: Schema) -> "LocalRows | WorkerRows":
    """Wrap a local or a Dask table, and its sales."""
    return WorkerRows.of(X, y, schema) if is_distributed(X) else LocalRows(as_table(X), y)


def column_names(X: Frame) -> list[str]:
    """Name the columns of a local or a Dask table."""
    return list((X if is_distributed(X) else as_table(X)).columns)


@dataclass(frozen=True, eq=False)
class LocalRows:
    """A table in this process, and its sales."""

    table: Table
    y: Any
    #: How many rows each row of `dates` stands for, which here is just itself.
    weights = None

    @property
    def series(self) -> Table:
        """A table that has each series' latest row."""
        return self.table

    @property
    def dates(self) -> Table:
        """A table that has a row for each date."""
        return self.table

    @property
    def for_splitting(self) -> tuple[Frame, Any]:
        """The X and y that a splitter is to cut, whose positions :meth:`take` understands."""
        return self.X_and_y

    @property
    def X_and_y(self) -> tuple[Frame, Any]:
        """The rows as ``fit`` takes them."""
        return self.table.to_native(), self.y

    def require(self, names: Sequence[str], remedy: str) -> None:
        """Refuse a table that lacks some columns."""
        require_columns(self.table, names, remedy)

    def take(self, rows: Ints) -> Self:
        """Select by positions in `dates`."""
        return type(self)(self.table[rows], select_rows(self.y, rows))

    def gathered(self) -> "LocalRows":
        """Give the rows in this process."""
        return self

    def respelled(self, spellings: Respellings) -> Self:
        """Replace some keys by others."""
        return replace(self, table=respelled(self.table, spellings))

    def pieces(self, rows: Rows, names: list[str], owner: Ints) -> Mapping[str, Any]:
        """Give each partition's frame and sales, from `series` decoded and each one's `owner`."""
        target = rows.target(self.y)
        return {
            key: (take_rows(self.table, own), target[own])
            for key, own in split_rows(names, owner[rows.series]).items()
        }


@dataclass(frozen=True, eq=False)
class WorkerRows:
    """A Dask frame, with any sales in a column of their own. Its methods are `LocalRows`'."""

    frame: Any
    schema: Schema

    @classmethod
    def of(cls, X: Any, y: Any, schema: Schema) -> Self:
        """Join a Dask frame and its sales."""
        if not require_extra("dask", "dask").is_dask_collection(y):
            raise TypeError("With a Dask DataFrame as X, y must be a column of the same frame.")
        return cls(X.assign(**{_TARGET: y}), schema)

    def require(self, names: Sequence[str], remedy: str) -> None:
        """Refuse a frame that lacks some columns."""
        require_columns(nw.from_native(self.frame._meta), names, remedy)

    @cached_property
    def series(self) -> Table:
        """The latest row of each series in each block, and of each of its sets of tags."""
        return _stacked_table([series for series, _ in self._outlines])

    @cached_property
    def dates(self) -> Table:
        """A row for each date in each block."""
        return _stacked_table([dates for _, dates in self._outlines])

    @property
    def weights(self) -> Floats:
        """How many rows each row of `dates` stands for."""
        return to_floats(self.dates[_COUNT])

    @property
    def for_splitting(self) -> tuple[Frame, None]:
        """The dates, which are all that a splitter of a panel looks at."""
        return self.dates.to_native(), None

    @property
    def X_and_y(self) -> tuple[Frame, Any]:
        """The rows as ``fit`` takes them."""
        return self.frame.drop(columns=_TARGET), self.frame[_TARGET].rename("y")

    def take(self, rows: Ints) -> Self:
        """Select the dates at some positions in `dates`."""
        time_col = self.schema.time_col
        dates = self.dates[time_col].to_native().iloc[rows].unique().tolist()
        return replace(self, frame=self.frame[self.frame[time_col].isin(dates)])

    def gathered(self) -> LocalRows:
        """Fetch the rows from the workers."""
        frame, y = _with_target([self.frame.compute()])
        return LocalRows(as_table(frame), y)

    def respelled(self, spellings: Respellings) -> Self:
        """Replace some keys by others."""
        if not spellings:
            return self
        respell = require_extra("dask", "dask").delayed(_respell)
        blocks = [respell(block, spellings) for block in self.frame.to_delayed()]
        meta = self.frame._meta.astype(dict.fromkeys(spellings, str))
        frames = require_extra("dask.dataframe", "dask")
        return replace(self, frame=frames.from_delayed(blocks, meta, verify_meta=False))

    def pieces(self, rows: Rows, names: list[str], owner: Ints) -> Mapping[str, Any]:
        """Give each partition's frame and sales as a task, which runs on a worker."""
        join = require_extra("dask", "dask").delayed(_with_target)
        return {key: join(own) for key, own in self.select(rows.keys.labels, names, owner).items()}

    def select(self, labels: Array, names: list[str], owner: Ints) -> dict[str, list[Any]]:
        """Give the tasks that cut each named owner's series out of the blocks that have any."""
        cut, id_cols = require_extra("dask", "dask").delayed(_select), self.schema.id_cols
        tasks: dict[str, list[Any]] = {}
        for block, (series, _) in zip(self._blocks, self._outlines, strict=True):
            if len(series):
                own = positions(Keys.read(as_table(series), id_cols)[0].labels, labels)
                for key, chosen in split_rows(names, owner[own]).items():
                    tasks.setdefault(key, []).append(cut(block, id_cols, chosen))
        return {key: tasks[key] for key in sorted(tasks)}

    @property
    def _key_cols(self) -> list[str]:
        return [*self.schema.id_cols, *self.schema.tags, *as_list(self.schema.predecessor_col)]

    @cached_property
    def _blocks(self) -> list[Any]:
        used = {*self._key_cols, self.schema.time_col, *self.schema.value_cols, _TARGET}
        return list(self.frame[[name for name in self.frame.columns if name in used]].to_delayed())

    @cached_property
    def _outlines(self) -> list[tuple[Frame, Frame]]:
        dask, time_col = require_extra("dask", "dask"), self.schema.time_col
        self.require(
            [*self.schema.id_cols, time_col], "It is named in the forecaster's parameters."
        )
        key_cols = [name for name in self._key_cols if name in self.frame.columns]
        return list(
            dask.compute(*(dask.delayed(_outline)(own, key_cols, time_col) for own in self._blocks))
        )


def stacked(frames: Sequence[Frame]) -> Frame:
    """Join pandas frames. Those without rows are left out, as their types may be wrong."""
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return require_extra("pandas", "dask").concat(filled, ignore_index=True)


def _stacked_table(frames: Sequence[Frame]) -> Table:
    return as_table(stacked(frames))


def _outline(block: Frame, key_cols: list[str], time_col: str) -> tuple[Frame, Frame]:
    """Give the latest row of each series and its tags, and a row and a count for each date."""
    block = block[[*key_cols, time_col]]
    dates = block.drop_duplicates(time_col)
    counts = block[time_col].value_counts().reindex(dates[time_col]).to_numpy()
    latest = block.sort_values(time_col).drop_duplicates(key_cols, keep="last")
    return latest, dates.assign(**{_COUNT: counts})


def _select(block: Frame, id_cols: list[str], series: Ints) -> Frame:
    """Take the rows of some series, given by their positions among the block's own."""
    return block[np.isin(Keys.read(as_table(block), id_cols)[1], series)]


def _respell(block: Frame, spellings: Respellings) -> Frame:
    return respelled(as_table(block), spellings).to_native() if len(block) else block


def _with_target(frames: Sequence[Frame]) -> tuple[Frame, Any]:
    frame = stacked(frames)
    return frame, frame.pop(_TARGET).rename("y")
