"""Plans across time: reconciliation at M5's size, finishing, and the intervals of months.

python benchmarks/plans.py [time | finishing | months]
"""

from time import perf_counter

import numpy as np
import pandas as pd
from common import TITLES, header, in_own_process, peak_gb, row, run_parts, seconds
from panels import PANELS
from reconciliation import M5_LEVELS, demand, m5_tags, method_title, on_arrays

import skforecast_hier as sh

DAYS = pd.date_range("2024-01-01", periods=33)
#: The first and the last day of four weeks and of their sum.
SPANS = np.array([(0, 6), (7, 13), (14, 20), (21, 27), (0, 27)])


def long(values, hierarchy, name, days=DAYS, across_time=True):
    """28 days and the five spans of each node, or the same values as 33 separate days."""
    first, last = days, pd.DatetimeIndex([None] * 28).append(days[SPANS[:, 1]])
    if across_time:
        first = days[:28].append(days[SPANS[:, 0]])
    frame = pd.DataFrame({"unique_id": hierarchy.labels.repeat(33), name: values.T.ravel()})
    frame["ds"] = np.tile(first, hierarchy.n_nodes)
    return frame.assign(ds_end=np.tile(last, hierarchy.n_nodes)) if across_time else frame


def one_reconciliation(method, nonnegative):
    hierarchy = sh.Hierarchy.from_frame(m5_tags(), M5_LEVELS)
    base, residuals = demand(hierarchy, 99, 33)
    if method == "erm":
        return seconds(lambda: on_arrays(hierarchy, base, residuals, method="erm")), None, peak_gb()
    lengths = np.append(np.ones(28), np.ptp(SPANS, axis=1) + 1)[:, None]
    times = []
    for across_time in True, False:
        frame = long(base * lengths, hierarchy, "forecast", across_time=across_time)
        options = {"method": method, "nonnegative": nonnegative}
        if method == "wls_var":
            options["residuals"] = pd.concat(
                long(
                    own * lengths,
                    hierarchy,
                    "residual",
                    DAYS - pd.Timedelta(weeks=5 * k),
                    across_time,
                )
                for k, own in enumerate(np.split(residuals, 3), 1)
            )
        times.append(seconds(lambda: sh.reconcile(frame, hierarchy, **options)))  # noqa: B023
    return *times, peak_gb()


def time():
    header(
        "Method",
        "Seconds across time",
        "Seconds as 33 separate periods",
        "Ratio",
        "Peak memory, GB",
    )
    for method in "ols", "wls_struct", "wls_var", "erm":
        for nonnegative in [False, True] if method.startswith("wls") else [False]:
            together, apart, memory = in_own_process(one_reconciliation, method, nonnegative)
            cells = [together, apart, together / apart] if apart else ["", together, ""]
            row(method_title(method, nonnegative), *cells, memory)


def finishing():
    panel = PANELS["m5"]
    sales = panel.load()
    forecaster = sh.HierarchicalForecaster(levels=panel.levels, horizon=13, price_col="sell_price")
    result = forecaster.fit(sales.drop(columns="y"), sales.y).forecast_result()
    plan = result.to_frame(period="MS", revenue=True).query("complete")
    dates = ["unique_id", "ds", "ds_end"]
    units, money = (
        plan[dates].assign(forecast=(1.1 * plan.forecast).round()),
        plan[dates].assign(revenue=1.1 * plan.revenue),
    )
    level = plan.level.to_numpy()
    header(
        "Overrides of each month",
        "Rows",
        "Seconds",
        "Seconds in whole units",
        "Largest miss in whole units",
    )
    for text, overrides in {
        "The total, in money": money[level == "total"],
        "Each item, in money": money[level == "item_id"],
        "Each series, in units": units[level == "bottom"],
    }.items():
        name, started = overrides.columns[-1], perf_counter()
        held, middle = result.overridden(overrides), perf_counter()
        whole = held.to_frame(whole_units=True, period="MS", revenue=True)
        times = middle - started, perf_counter() - middle
        row(text, len(overrides), *times, (whole[name] - overrides[name]).abs().max())


def months():
    header("Panel", "All levels", "Total", "Series")
    for name in "walmart", "frat":
        panel = PANELS[name]
        sales = panel.load()
        forecaster = sh.HierarchicalForecaster(levels=panel.levels, horizon=panel.horizon)
        options = {"cv": 8, "quantiles": [0.1, 0.9], "period": "MS"}
        results = sh.backtest(forecaster, sales.drop(columns="y"), sales.y, **options)
        coverage = sh.evaluate(results[results.complete]).coverage
        row(TITLES[name], coverage.mean(), coverage.iloc[0], coverage.iloc[-1])


if __name__ == "__main__":
    run_parts(time, finishing, months)
