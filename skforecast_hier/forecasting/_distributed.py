"""Partitions that live on Dask's workers, and the reading of a Dask DataFrame into them."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import narwhals.stable.v2 as nw

from skforecast_hier._extras import require_extra
from skforecast_hier._panel._columns import as_table, require_columns
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._rows import Rows
from skforecast_hier._threads import thread_budget
from skforecast_hier._typing import Frame
from skforecast_hier.forecasting._partitions import BATCH, Arguments, Partitions, Task, split
from skforecast_hier.forecasting._schema import Schema

TARGET = "_target"


def is_distributed(X: Any) -> bool:
    """Whether `X` is a Dask DataFrame."""
    return "dask.dataframe" in sys.modules and isinstance(
        X, sys.modules["dask.dataframe"].DataFrame
    )


class RemotePartitions(Partitions):
    """Each part is a persisted ``dask.delayed``. If a worker dies, Dask computes it again."""

    def _jobs(
        self, function: Callable[..., Any], arguments: Arguments, keys: list[str]
    ) -> list[Any]:
        run = require_extra("dask", "dask").delayed(_run)
        return [run(Task(key, function, arguments(key), None), self.parts[key]) for key in keys]

    def collect(
        self, function: Callable[..., Any], arguments: Arguments = lambda key: ()
    ) -> Iterator[tuple[str, Any]]:
        """Yield each key with ``function(part, *arguments(key))``, computed on the workers."""
        dask, keys = require_extra("dask", "dask"), list(self.parts)
        for start in range(0, len(keys), size := 4 * BATCH):
            batch = keys[start : start + size]
            yield from zip(
                batch, dask.compute(*self._jobs(function, arguments, batch)), strict=True
            )

    def advance(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        done: Callable[[], None] = lambda: None,
    ) -> Self:
        """Replace each part by ``function(part, *arguments(key))``, which stays on the workers."""
        parts = require_extra("dask", "dask").persist(
            *self._jobs(function, arguments, list(self.parts))
        )
        advanced = replace(self, parts=dict(zip(self.parts, parts, strict=True)))
        for _ in advanced.collect(_nothing):
            done()
        return advanced

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle cannot refer to the workers, so it holds the parts themselves."""
        return Partitions, (dict(self.collect(_itself)), self.n_jobs)


def scatter(
    X: Any, y: Any, schema: Schema, freq: str | int | None
) -> tuple[Keys, Rows, RemotePartitions]:
    """Find the series and the dates, and gather each partition's rows and target on a worker."""
    dask = require_extra("dask", "dask")
    if not schema.partition_by:
        raise ValueError(
            "A Dask DataFrame needs partition_by=, such as ['store'], whose groups each fit in a "
            "worker's memory. Or collect it with .compute()."
        )
    wanted = [*schema.key_cols, schema.time_col, *schema.covariates]
    require_columns(nw.from_native(X._meta), wanted, "It is named in the forecaster's parameters.")
    if not dask.is_dask_collection(y):
        raise TypeError("With a Dask DataFrame as X, y must be a column of the same frame.")
    blocks = X[wanted].assign(**{TARGET: y}).to_delayed()
    found = dask.compute(
        *(dask.delayed(_outline)(block, schema.key_cols, schema.time_col) for block in blocks)
    )

    holders: dict[str, list[Any]] = {}
    for block, (series, _) in zip(blocks, found, strict=True):
        for key in _split(series, schema.partition_by):
            holders.setdefault(key, []).append(
                dask.delayed(_select)(block, schema.partition_by, key)
            )
    series, dates = (as_table(_stacked(frames)) for frames in zip(*found, strict=True))
    keys, _ = Keys.read(series, schema.id_cols, schema.tags)
    outline = Rows.read_outline(dates, schema.id_cols, schema.time_col, freq)
    parts = {key: dask.delayed(_with_target)(holders[key]) for key in sorted(holders)}
    return keys, outline, RemotePartitions(parts)


def _run(task: Task, part: Any) -> Any:
    """Run a task on its share of the cores: one, on a worker or in Dask's own threads."""
    with thread_budget(1):
        return task(part)


def _outline(block: Frame, key_cols: list[str], time_col: str) -> tuple[Frame, Frame]:
    return block[key_cols].drop_duplicates(), block[[*key_cols, time_col]].drop_duplicates(time_col)


def _split(frame: Frame, partition_by: list[str]) -> dict[str, Any]:
    if not len(frame):
        return {}
    keys, groups = Keys.read(as_table(frame), partition_by)
    return split(keys, partition_by, groups)


def _select(block: Frame, partition_by: list[str], key: str) -> Frame:
    return block.iloc[_split(block, partition_by)[key]]


def _stacked(frames: Any) -> Frame:
    return require_extra("pandas", "dask").concat([f for f in frames if len(f)], ignore_index=True)


def _with_target(frames: list[Frame]) -> tuple[Frame, Any]:
    frame = _stacked(frames)
    return frame, frame.pop(TARGET).rename("y")


def _nothing(part: Any) -> None:
    return None


def _itself(part: Any) -> Any:
    return part
