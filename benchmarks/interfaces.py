"""Seconds for each public estimator and function, through each interface, at three sizes.

    python benchmarks/interfaces.py [features | starts]

The sizes are 12, 1,200 and 12,000 generated series of 104 weeks. A cell's three figures are for
those. Text is categorical in pandas and plain in polars, as each is mostly used.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import DATA, header, row, run_parts, seconds
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline

import skforecast_hier as sh

LEVELS, SIZES = [[], ["store"], ["dept"]], [(6, 2), (200, 6), (2000, 6)]
INTERFACES = ["Arrays", "pandas", "polars", "Pipeline", "Command line"]


def command(line, folder=None):
    call = [sys.executable, "-m", "skforecast_hier.cli", *line.split()]
    subprocess.run(call, check=True, stdout=subprocess.DEVNULL, cwd=folder)


def to_polars(frame):
    return pl.from_pandas(frame).with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))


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
    fitted, stock = clone(forecaster).fit(X, y), X[["unique_id"]].drop_duplicates()
    stock, week = stock.assign(on_hand=5), X[X.ds == X.ds.max()]
    ahead = pd.concat(week.assign(ds=week.ds + pd.Timedelta(weeks=k)) for k in range(1, 9))
    week, sold = ahead[: len(week)], y[X.ds == X.ds.max()]
    plan = fitted.forecast().assign(ds=lambda f: f.ds - pd.Timedelta(weeks=8), cutoff=X.ds.min())
    fitted.save(saved := folder / "chain.skh")
    orders = {"lead_time": 2, "service_level": 0.95}
    functions = {
        "check_sales": (partial(sh.check_sales, y=y, levels=LEVELS), X),
        "aggregate_transactions": (partial(sh.aggregate_transactions, freq="MS"), raw),
        "KnownEffects": (lambda f: sh.KnownEffects(levels=LEVELS).fit(f, y), X),
        "complete_panel": (sh.complete_panel, raw),
        "Hierarchy.aggregate": (hierarchy.aggregate, raw),
        "naive_residuals": (partial(sh.naive_residuals, hierarchy=hierarchy), raw),
        "reconcile": (partial(sh.reconcile, hierarchy=hierarchy, nonnegative=True), base),
        "align": (partial(sh.align, hierarchy=hierarchy), base),
        "evaluate": (sh.evaluate, nodes.assign(forecast=1.0)),
        "PanelTimeSeriesSplit": (lambda f: list(sh.PanelTimeSeriesSplit(horizon=8).split(f)), X),
        "HierarchicalForecaster": (lambda f: clone(forecaster).fit(f, y).forecast(), X),
        "backtest": (partial(sh.backtest, forecaster, y=y, cv=1), X),
        "forecast(quantiles=...)": (partial(fitted.forecast, quantiles=[0.1, 0.9]), ahead),
        "forecast(period=...)": (partial(fitted.forecast, period="MS", revenue=True), ahead),
        "forecast(whole_units=True)": (partial(fitted.forecast, whole_units=True), ahead),
        "sample_paths": (partial(fitted.sample_paths, n_paths=100), ahead),
        "forecast_drivers": (partial(sh.forecast_drivers, fitted), ahead),
        "update": (lambda f: sh.load_forecaster(saved).update(f, sold), week),
        "plan_orders": (partial(sh.plan_orders, fitted, **orders), stock),
        "track": (partial(sh.track, plan), raw),
    }
    for name, (function, frame) in functions.items():
        yield name, "pandas", partial(function, frame)
        yield name, "polars", partial(function, to_polars(frame))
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
        sh.EarlyStoppingRegressor(on_tables[-1], cv=ShuffleSplit(1, random_state=0)),
    ]
    on_nodes = [sh.ReconcilerTransformer(hierarchy), sh.TopDownAligner(hierarchy)]
    for estimators, frame, target in [
        (on_frames, X, y),
        (on_tables, table, y),
        (on_nodes, wide, None),
    ]:
        forms = {"pandas": frame, "polars": to_polars(frame)} | (
            {} if frame is X else {"Arrays": frame.to_numpy()}
        )
        for estimator in estimators:
            name = type(estimator).__name__
            for interface, data in forms.items():
                yield name, interface, partial(fit_and_apply, estimator, data, target)
            yield name, "Pipeline", partial(fit_and_apply, make_pipeline(estimator), frame, target)
    files = {"sales": raw, "base": base.drop(columns="cutoff"), "stock": stock, "plan": plan}
    for name, frame in (files | {"week": week.assign(y=sold)}).items():
        pl.from_pandas(frame).write_csv(folder / f"{name}.csv")
    levels, out = "--level store --level dept", "--out out.csv"
    lines = {
        "check_sales": f"check sales.csv {levels}",
        "HierarchicalForecaster": f"forecast sales.csv {levels} --horizon 8 --covariates "
        f"price,promo,holiday {out} --save shop.skh",
        "backtest": f"backtest sales.csv {levels} --horizon 8 --origins 1",
        "forecast(quantiles=...)": f"forecast shop.skh --quantiles 0.1,0.9 {out}",
        "plan_orders": f"order shop.skh --stock stock.csv --lead-time 2 --service-level 0.95 {out}",
        "track": f"track plan.csv --sales shop.skh {out}",
        "update": "update shop.skh week.csv",
        "reconcile": f"reconcile base.csv {levels} {out}",
    }
    for name, line in lines.items():
        yield name, "Command line", partial(command, line, folder)


def features():
    times = {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, interface, job in jobs(*size, Path(folder)):
                cell = times.setdefault(name, {}).setdefault(interface, [])
                cell.append(f"{seconds(job, 2, budget=0.3):.2g}")
    header("Work", *INTERFACES)
    for name, cells in times.items():
        row(f"`{name}`", *(" / ".join(cells.get(interface, [])) for interface in INTERFACES))


def starts():
    first = "import skforecast_hier as s; X = s.make_retail_panel(6, 2, 104); y = X.pop('y'); "
    first += "s.HierarchicalForecaster(levels=[[]], horizon=8).fit(X, y).forecast()"
    header("From a cold start", "Seconds")
    row("The command line's help", seconds(partial(command, "--help")))
    in_python = partial(subprocess.run, [sys.executable, "-c", first], check=True)
    row("A forecast of 12 series in Python", seconds(in_python, 2))
    row("The demo", seconds(partial(command, "demo"), 1))
    with tempfile.TemporaryDirectory() as folder:
        pl.read_parquet(DATA / "walmart_weekly.parquet").write_csv(Path(folder, "walmart.csv"))
        line = "forecast walmart.csv --level store --level dept --horizon 8 --out plan.csv"
        row("A forecast of Walmart from CSV", seconds(partial(command, line, folder), 1))


if __name__ == "__main__":
    run_parts(features, starts)
