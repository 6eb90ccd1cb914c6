"""Where the partitions live, and how work is sent to them: this machine's version."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skforecast_hier._panel._columns import Table
from skforecast_hier._panel._keys import Keys, escape, group, join_keys
from skforecast_hier._threads import blas_limit, thread_budget, thread_count
from skforecast_hier._typing import Frame, Ints

WHOLE = ""  # the key of the one partition, if there are no others
Arguments = Callable[[str], tuple[Any, ...]]
#: Results come back this many at a time, so that they can be added up and dropped.
BATCH = 8


def split(keys: Keys, partition_by: list[str], series: Ints) -> dict[str, Ints]:
    """Give the positions in `series` that belong to each partition, by its key."""
    if not partition_by:
        return {WHOLE: np.arange(len(series))}
    owner, example = group([keys.columns[name].codes for name in partition_by], len(keys))
    columns = [keys.columns[name].take(example) for name in partition_by]
    names = join_keys(columns, [f"{escape(name)}=" for name in partition_by])
    owner = owner[series]
    ends = np.cumsum(np.bincount(owner, minlength=len(names)))
    pieces = np.split(np.argsort(owner, kind="stable"), ends[:-1])
    return {name: rows for name, rows in zip(names, pieces, strict=True) if len(rows)}


def rows_of(table: Table, rows: Ints | None) -> Frame:
    """Take a partition's rows of a table, if it has any."""
    if rows is None:
        return None
    return (table if len(rows) == len(table) else table[rows]).to_native()


class Task:
    """A function and its arguments, to run on one partition. Its failure names the partition."""

    def __init__(
        self,
        key: str,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        threads: int | None,
    ):
        self.key, self.work, self.arguments, self.threads = key, function, arguments, threads

    def __call__(self, part: Any) -> Any:
        try:
            with thread_budget(min(self.threads or thread_count(), thread_count())):
                return self.work(part, *self.arguments)
        except Exception as error:
            if self.key == WHOLE:
                raise
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"The partition {self.key!r} failed: {error}") from error


@dataclass(frozen=True, eq=False)
class Partitions:
    """Partitions in this process, which joblib works on: in threads, or on its active backend."""

    parts: Mapping[str, Any]
    n_jobs: int | None = None

    def collect(
        self, function: Callable[..., Any], arguments: Arguments = lambda key: ()
    ) -> Iterator[tuple[str, Any]]:
        """Yield each key with ``function(part, *arguments(key))``."""
        keys = list(self.parts)
        workers = min(effective_n_jobs(self.n_jobs), len(keys))
        threads = max(thread_count(self.n_jobs if len(keys) == 1 else None) // workers, 1)
        size = BATCH * workers if workers > 1 else 1
        for start in range(0, len(keys), size):
            batch = keys[start : start + size]
            tasks = [Task(key, function, arguments(key), threads) for key in batch]
            jobs = (delayed(Task.__call__)(task, self.parts[task.key]) for task in tasks)
            with blas_limit(threads):
                results = Parallel(self.n_jobs if workers > 1 else 1, prefer="threads")(jobs)
            yield from zip(batch, results, strict=True)

    def advance(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        done: Callable[[], None] = lambda: None,
    ) -> Self:
        """Replace each part by ``function(part, *arguments(key))``."""
        parts = {}
        for key, part in self.collect(function, arguments):
            parts[key] = part
            done()
        return replace(self, parts=parts)
