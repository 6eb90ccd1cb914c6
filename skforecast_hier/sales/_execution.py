"""Running work on each partition of the series: in this process, or on Dask's workers."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skforecast_hier._errors import naming_failures
from skforecast_hier._extras import require_extra
from skforecast_hier._panel import Keys, escape, group, join_keys
from skforecast_hier._threads import blas_limit, thread_budget, thread_count
from skforecast_hier._typing import Ints

#: The key of the one partition, if there is no ``partition_by``.
WHOLE = ""
#: Results come back this many at a time for each worker, so that they can be added up and dropped.
_BATCH = 8
#: Gives a task's further arguments, from its partition's key.
Arguments = Callable[[str], tuple[Any, ...]]


def is_distributed(X: Any) -> bool:
    """Whether `X` is a Dask DataFrame."""
    return isinstance(X, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def name_partitions(keys: Keys, partition_by: list[str]) -> tuple[list[str], Ints]:
    """Give the keys of the partitions, and the number of each series' own among them."""
    if not partition_by:
        return [WHOLE], np.zeros(len(keys), dtype=np.intp)
    owner, example = group([keys.columns[name].codes for name in partition_by], len(keys))
    columns = [keys.columns[name].take(example) for name in partition_by]
    return join_keys(columns, [f"{escape(name)}=" for name in partition_by]).tolist(), owner


def split_rows(names: list[str], owner: Ints) -> dict[str, Ints]:
    """Give the rows of each partition that has any, from the number of each row's partition."""
    ends = np.cumsum(np.bincount(owner, minlength=len(names)))
    pieces = np.split(np.argsort(owner, kind="stable"), ends[:-1])
    return {name: rows for name, rows in zip(names, pieces, strict=True) if len(rows)}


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
        size = _BATCH * workers if workers > 1 else 1
        for start in range(0, len(keys), size):
            batch = keys[start : start + size]
            jobs = (delayed(_run)(k, function, arguments(k), threads, self.parts[k]) for k in batch)
            with blas_limit(threads):
                results = Parallel(self.n_jobs if workers > 1 else 1, prefer="threads")(jobs)
            yield from zip(batch, results, strict=True)

    def advance(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        done: Callable[[], None] = lambda: None,
    ) -> Self:
        """Replace each part by ``function(part, *arguments(key))``, and call `done` after each."""
        parts = {}
        for key, part in self.collect(function, arguments):
            parts[key] = part
            done()
        return replace(self, parts=parts)

    def gathered(self) -> "Partitions":
        """Give the partitions in this process."""
        return self


class DaskPartitions(Partitions):
    """Each part is a persisted ``dask.delayed``. If a worker dies, Dask computes it again."""

    def collect(
        self, function: Callable[..., Any], arguments: Arguments = lambda key: ()
    ) -> Iterator[tuple[str, Any]]:
        """Yield each key with ``function(part, *arguments(key))``, computed on the workers."""
        keys = list(self.parts)
        for start in range(0, len(keys), size := 4 * _BATCH):
            batch = keys[start : start + size]
            results = require_extra("dask", "dask").compute(*self._jobs(function, arguments, batch))
            yield from zip(batch, results, strict=True)

    def advance(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        done: Callable[[], None] = lambda: None,
    ) -> Self:
        """Replace each part by ``function(part, *arguments(key))``, which stays on the workers."""
        parts = require_extra("dask", "dask").persist(*self._jobs(function, arguments, self.parts))
        advanced = replace(self, parts=dict(zip(self.parts, parts, strict=True)))
        for _ in advanced.collect(lambda part: None):  # wait for each, and raise its error here
            done()
        return advanced

    def _jobs(self, function: Callable[..., Any], arguments: Arguments, keys: Any) -> list[Any]:
        """Make a task for each key, with one thread, because Dask runs a task on every core.

        An argument may be a task itself, whose result then stays on the workers. The others are
        bound in a ``partial``, so that Dask does not take them apart.
        """
        held = require_extra("distributed", "dask").futures_of(list(self.parts.values()))
        if any(future.client.status == "closed" for future in held):
            raise RuntimeError(
                "The sales and the models were on Dask's workers, whose client has been closed. "
                "Fit again. To keep a forecaster, save it while its client is open."
            )
        dask = require_extra("dask", "dask")

        def job(key: str) -> Any:
            given = arguments(key)
            tasks = {i: own for i, own in enumerate(given) if dask.is_dask_collection(own)}
            plain = [None if i in tasks else own for i, own in enumerate(given)]
            work = partial(_run_after, key, function, plain)
            return dask.delayed(call)(work, self.parts[key], tasks)

        return list(map(job, keys))

    def gathered(self) -> Partitions:
        """Fetch every partition from the workers."""
        return Partitions(dict(self.collect(lambda part: part)), self.n_jobs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle cannot refer to the workers, so it holds the parts themselves."""
        return Partitions, (self.gathered().parts, self.n_jobs)


def _run_after(
    key: str, function: Callable[..., Any], plain: list[Any], part: Any, computed: dict[int, Any]
) -> Any:
    return _run(key, function, tuple(computed.get(i, own) for i, own in enumerate(plain)), 1, part)


def _run(
    key: str, function: Callable[..., Any], arguments: tuple[Any, ...], threads: int, part: Any
) -> Any:
    with naming_failures("partition", key), thread_budget(min(threads, thread_count())):
        return function(part, *arguments)
