"""How many threads a step may use, so that nested parallelism never oversubscribes the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

#: Below this many cells, starting threads costs more than it saves.
_PARALLEL_CELLS = 200_000
_budget: ContextVar[int | None] = ContextVar("thread_budget", default=None)
_cores = cache(joblib.cpu_count)
_libraries = cache(ThreadpoolController)


def thread_count(n_jobs: int | None = None, cells: float = float("inf")) -> int:
    """Give `n_jobs` if set, and else this task's share of the cores.

    joblib's and Dask's worker processes are told their share in ``OMP_NUM_THREADS``.
    """
    if n_jobs is not None:
        return max(n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs, 1)
    if cells < _PARALLEL_CELLS:
        return 1
    announced = os.environ.get("OMP_NUM_THREADS", "")
    return _budget.get() or (int(announced) if announced.isdigit() else 0) or int(_cores())


@contextmanager
def thread_budget(threads: int) -> Iterator[None]:
    """Limit the steps that run in this thread."""
    token = _budget.set(max(threads, 1))
    try:
        yield
    finally:
        _budget.reset(token)


def blas_limit(threads: int) -> Any:
    """Limit BLAS, whose threads are shared by the whole process, within a ``with`` block."""
    return _libraries().limit(limits=threads, user_api="blas")


def in_threads(
    function: Callable[[Any], Any], items: Iterable[Any], parallel: bool = True
) -> list[Any]:
    """Map work that releases the GIL, and share this task's cores among the threads."""
    items, cores = list(items), thread_count()
    workers = min(cores, len(items)) if parallel else 1
    if workers <= 1:
        return [function(item) for item in items]

    def limited(item: Any) -> Any:
        with thread_budget(cores // workers):
            return function(item)

    with blas_limit(cores // workers), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(limited, items))
