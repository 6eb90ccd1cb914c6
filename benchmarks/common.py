"""Timing, memory and tables for the benchmarks."""

import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np

DATA = Path(os.environ.get("SKFORECAST_HIER_DATA", Path(__file__).parents[2] / "shared/data"))


def seconds(work: Callable[[], object], repeats: int = 5, budget: float = 5.0) -> float:
    """The best of a few runs; work that is slower than `budget` runs once."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return min(times)


def peak_gb() -> float:
    """The most memory that this process has held, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def geometric_mean(values) -> float:
    return float(np.exp(np.log(values).mean()))


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
