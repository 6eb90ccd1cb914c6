"""Time and memory on generated chains of 50 stores and 156 weeks.

    python benchmarks/scale.py [local | cycle | dask]

Each job runs in a process of its own. Its memory includes the table that it was given.
"""

import resource
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from common import header, in_own_process, peak_gb, row, run_parts

from skforecast_hier import (
    HierarchicalForecaster,
    ReconcilerTransformer,
    is_coherent,
    load_forecaster,
    make_retail_panel,
)

LEVELS = [[], ["region"], ["store"], ["dept"], ["store", "dept"], ["item"]]
DRIVER_CAP_GB = 2.0
PLANNED = "Nodes", "Seconds to fit", "Seconds to forecast", "Seconds in all"


def planned(X, y, **options):
    exact = ReconcilerTransformer(method="mint_shrink", nonnegative=True)
    started = perf_counter()
    forecaster = HierarchicalForecaster(
        levels=LEVELS, horizon=8, postprocessor=exact, **options
    ).fit(X, y)
    fit = perf_counter() - started
    plan = forecaster.forecast(quantiles=[0.1, 0.9])
    total = perf_counter() - started
    assert is_coherent(plan, forecaster.hierarchy_)
    return f"{forecaster.hierarchy_.n_nodes:,}", fit, total - fit, total, peak_gb()


def one_machine(n_series):
    sales = make_retail_panel(n_series // 50, 50, 156)
    y = sales.pop("y")
    return f"{len(y):,}", *planned(sales, y)


def one_week(n_series):
    """Time a fit, and next week's update and plan from the saved file."""
    table = make_retail_panel(n_series // 50, 50, 156 + 1 + 8)
    last, new = sorted(table["ds"].unique())[155:157]
    sales, week = table[table["ds"] <= last], table[table["ds"] == new]
    X, future = sales.drop(columns="y"), table[table["ds"] > new].drop(columns="y")
    with tempfile.TemporaryDirectory() as folder:
        path, times = Path(folder, "chain.skh"), [perf_counter()]

        def timed(result):
            times.append(perf_counter())
            return result

        timed(timed(HierarchicalForecaster(levels=LEVELS, horizon=8).fit(X, sales["y"])).save(path))
        loaded = timed(load_forecaster(path))
        timed(timed(loaded.update(week.drop(columns="y"), week["y"])).forecast(future))
        fit, save, *weekly = np.diff(times).tolist()
        return fit, save, path.stat().st_size / 1e6, *weekly, sum(weekly) / fit


def write_chain(folder):
    """Write 12 years with a file per store; give the rows, and their size as Dask reads them."""
    import pandas as pd

    sales = make_retail_panel(1000, 48, 624)
    for store, rows in sales.groupby("store", observed=True):
        text = dict.fromkeys(rows.select_dtypes("category"), str)
        rows.astype(text).to_parquet(path := Path(folder, f"{store}.parquet"), index=False)
    return f"{len(sales):,}", pd.read_parquet(path).memory_usage(deep=True).sum() * len(
        sales
    ) / len(rows) / 1e9


def driver(folder, address):
    import dask.dataframe as dd
    from distributed import Client

    resource.setrlimit(resource.RLIMIT_DATA, (int(DRIVER_CAP_GB * 1e9),) * 2)
    with Client(address):
        sales = dd.read_parquet(folder)
        return planned(sales.drop(columns="y"), sales.y, partition_by="region")


def local():
    header("Series", "Rows", *PLANNED, "Peak memory, GB")
    for n_series in 50_000, 500_000:
        row(f"{n_series:,}", *in_own_process(one_machine, n_series))


def cycle():
    steps = "Fit", "Save", "File, MB", "Load", "Update", "Plan"
    header("Series", *steps, "The last three over the fit")
    runs = sorted((in_own_process(one_week, 50_000) for _ in range(3)), key=lambda run: run[-1])
    row("50,000", *runs[1])


def dask():
    from distributed import LocalCluster

    header("Rows", "Size in memory, GB", "Driver's cap, GB", *PLANNED, "Driver's peak, GB")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as folder, LocalCluster(n_workers=2, **options) as cluster:
        size = in_own_process(write_chain, folder)
        row(*size, DRIVER_CAP_GB, *in_own_process(driver, folder, cluster.scheduler_address))


if __name__ == "__main__":
    run_parts(local, cycle, dask)
