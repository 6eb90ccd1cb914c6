"""Timing, memory and tables for the benchmarks."""

import argparse
import multiprocessing
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

DATA = Path(os.environ.get("SKFORECAST_HIER_DATA", Path(__file__).parents[2] / "shared/data"))
#: How the tables name each data set.
TITLES = {
    "m5": "M5",
    "walmart": "Walmart",
    "pasta": "Pasta",
    "stallion": "Stallion",
    "tourism": "Tourism",
    "frat": "Breakfast at the Frat",
    "rossmann": "Rossmann",
    "recruit": "Recruit",
    "vegetables": "Vegetables",
    "vn2": "VN2",
    "online_retail": "Online retail",
    "hospital": "Hospital",
    "m5_ten_stores": "M5, ten stores",
    "labour": "Labour force",
    "car_parts": "Car parts",
    "pasta_closures": "Pasta with closures",
    "etth2": "Transformer heat",
    "exchange": "Exchange rates",
    "jena": "Jena weather",
    "m4": "M4 hourly",
}


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or else all. Each prints one table."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=by_name)
    chosen = parser.parse_args().part
    warnings.simplefilter("ignore")
    for part in [by_name[chosen]] if chosen else parts:
        part()


def in_own_process(job: Callable, *arguments: object):
    """Do a job in a new process, so that the peak memory is that job's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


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


def figure(cell: object) -> str:
    """Write a number with three significant digits, or whole if it has more."""
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}" if cell else "0"


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(figure, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
