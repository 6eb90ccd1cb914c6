"""Seconds for each public estimator and function, through each interface, at three sizes.

    python benchmarks/interfaces.py

The sizes are 12, 1,200 and 12,000 generated series of 104 weeks. A cell's three figures are for
those. The first call in a process is timed apart, with its imports.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import DATA, header, row, seconds
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skforecast_hier as sh

LEVELS, SIZES = [[], ["store"], ["dept"]], [(6, 2), (200, 6), (2000, 6)]
INTERFACES = ["arrays", "pandas", "polars", "Pipeline", "command line"]


def command(*words):
    subprocess.run(
        [sys.executable, "-m", "skforecast_hier.cli", *map(str, words)],
        check=True,
        capture_output=True,
    )


def fit_and_apply(estimator, X, y):
    model = clone(estimator)
    return model.fit_transform(X, y) if hasattr(model, "transform") else model.fit(X, y).predict(X)


def jobs(n_items, n_stores, folder):
    """Yield the work, the interface and a function that does it."""
    raw = sh.make_retail_panel(n_items, n_stores, 104)
    sales, hierarchy = sh.complete_panel(raw), sh.Hierarchy.from_frame(raw, LEVELS)
    X, y, nodes = sales.drop(columns="y"), sales.y.to_numpy(), hierarchy.aggregate(raw)
    base = nodes[nodes.ds.isin(np.sort(nodes.ds.unique())[-4:])].assign(
        forecast=lambda f: f.y + 1.0
    )
    wide = base.pivot(index="ds", columns="unique_id", values="forecast").dropna(axis=1)
    base = base[base.unique_id.isin(wide.columns)].assign(cutoff=0)
    wide = wide.reindex(columns=hierarchy.labels)
    table = sh.LagFeatures(8, extras=[]).fit_transform(X, y).drop(columns="_period")
    forecaster = sh.HierarchicalForecaster(levels=LEVELS, horizon=8)
    functions = {
        "complete_panel": (sh.complete_panel, raw),
        "Hierarchy.aggregate": (hierarchy.aggregate, raw),
        "naive_residuals": (partial(sh.naive_residuals, hierarchy=hierarchy), raw),
        "reconcile": (partial(sh.reconcile, hierarchy=hierarchy, nonnegative=True), base),
        "align": (partial(sh.align, hierarchy=hierarchy), base),
        "evaluate": (sh.evaluate, nodes.assign(forecast=1.0)),
        "PanelTimeSeriesSplit": (lambda f: list(sh.PanelTimeSeriesSplit(horizon=8).split(f)), X),
        "HierarchicalForecaster": (lambda f: clone(forecaster).fit(f, y).forecast(), X),
    }
    for name, (function, frame) in functions.items():
        yield name, "pandas", partial(function, frame)
        yield name, "polars", partial(function, pl.from_pandas(frame))
    on_frames = [
        sh.LagFeatures(8),
        sh.CalendarFeatures(),
        sh.PriceFeatures(),
        sh.CovariateFeatures(),
        sh.HolidayFeatures("US"),
    ]
    on_tables = [sh.MOLSSelector(), sh.NearDuplicateSelector(), sh.DemandRegressor(n_estimators=20)]
    on_tables += [
        sh.HEFSRegressor(),
        sh.TweedieSampleWeighter(on_tables[-1]),
        sh.EarlyStoppingRegressor(on_tables[-1]),
    ]
    on_nodes = [sh.ReconcilerTransformer(hierarchy), sh.TopDownAligner(hierarchy)]
    for estimators, frame, target in [
        (on_frames, X, y),
        (on_tables, table, y),
        (on_nodes, wide, None),
    ]:
        forms = {"pandas": frame, "polars": pl.from_pandas(frame)} | (
            {} if frame is X else {"arrays": frame.to_numpy()}
        )
        for estimator in estimators:
            name = type(estimator).__name__
            for interface, data in forms.items():
                yield name, interface, partial(fit_and_apply, estimator, data, target)
            yield name, "Pipeline", partial(fit_and_apply, make_pipeline(estimator), frame, target)
    for name, frame in {"sales": raw, "base": base.drop(columns="cutoff")}.items():
        pl.from_pandas(frame).write_csv(folder / f"{name}.csv")
    options = ["--level", "store", "--level", "dept", "--out", folder / "plan.csv"]
    yield (
        "HierarchicalForecaster",
        "command line",
        partial(command, "forecast", folder / "sales.csv", "--horizon", 8, *options),
    )
    yield "reconcile", "command line", partial(command, "reconcile", folder / "base.csv", *options)


def files(folder):
    """Reading and writing, as a share of a run on the Walmart export."""
    from skforecast_hier.cli._options import Options
    from skforecast_hier.cli._reading import read_table
    from skforecast_hier.cli._writing import finish

    pl.read_parquet(DATA / "walmart_weekly.parquet").write_csv(path := folder / "walmart.csv")
    options = Options(level=["store", "dept"])
    whole = seconds(
        partial(
            command,
            "forecast",
            path,
            "--level",
            "store",
            "--level",
            "dept",
            "--horizon",
            8,
            "--out",
            folder / "plan.csv",
        ),
        1,
    )
    plan = pl.read_csv(folder / "plan.csv")
    read = seconds(lambda: read_table(path, options, keys=options.keys, numbers=["y"]), 1)
    written = seconds(lambda: finish(Options(out=folder / "plan.csv"), plan), 1)
    row("A Walmart run from CSV", whole)
    row("... of which reading and writing", read + written)


if __name__ == "__main__":
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            for name, interface, job in jobs(*size, Path(folder)):
                times.setdefault(name, {}).setdefault(interface, []).append(
                    seconds(job, 2, budget=0.3)
                )
        header("Work", *INTERFACES)
        for name, cells in times.items():
            row(
                f"`{name}`",
                *(
                    " / ".join(f"{t:.2g}" for t in cells.get(interface, []))
                    for interface in INTERFACES
                ),
            )
        first = "import skforecast_hier as s; X = s.make_retail_panel(6, 2, 104); y = X.pop('y'); "
        first += "s.HierarchicalForecaster(levels=[[]], horizon=8).fit(X, y).forecast()"
        header("From a cold start", "Seconds")
        row("`--help`", seconds(partial(command, "--help")))
        row(
            "A forecast of 12 series, imports included",
            seconds(partial(subprocess.run, [sys.executable, "-c", first], check=True), 2),
        )
        row("`demo`", seconds(partial(command, "demo"), 1))
        if DATA.is_dir():
            files(Path(folder))
