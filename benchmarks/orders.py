"""Orders: the VN2 contest, Poisson demand against the optimum, replays, and 500,000 series.

    python benchmarks/orders.py [contest | optimum | replays | scale]

In the contest (Vandeput, 2025), an order placed after week t can be sold from week t + 3. A unit
left at the end of a week costs 0.2, and a lost sale 1. There are six orders, and weeks 3 to 8 are
scored.
"""

import sys
import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from common import DATA, TITLES, header, row, run_parts
from panels import PANELS

import skforecast_hier as sh

COSTS = {"holding_cost": 0.2, "shortage_cost": 1.0}


def contest_cost(policy, weeks_earlier):
    sales = pd.read_parquet(DATA / "vn2_weekly.parquet").astype({"unique_id": str})
    stock = pd.read_parquet(DATA / "vn2_stock.parquet")
    demand = sales.pivot(index="unique_id", columns="ds", values="y").loc[stock.unique_id]
    cost = 0.0
    for week, date in enumerate(demand.columns[-8 - weeks_earlier :][:8]):
        order = policy(sales[sales.ds < date], stock) if week < 6 else 0
        left = stock.on_hand + stock.due_1 - demand[date].to_numpy()
        cost += (week >= 2) * np.maximum(0.2 * left, -left).sum()
        stock = stock.assign(on_hand=left.clip(lower=0), due_1=stock.due_2, due_2=order)
    return cost


def organisers_rule(sales, stock):
    """Four weeks' cover, by the last 13 weeks' mean and one seasonal index for all series."""
    seen = sales.assign(y=sales.y.where(sales.in_stock))
    wide = seen.pivot(index="unique_id", columns="ds", values="y").loc[stock.unique_id]
    week = wide.columns.isocalendar().week.to_numpy()
    index = wide.mean().groupby(week).mean()
    rate = (wide / index[week].to_numpy()).iloc[:, -13:].mean(axis=1).to_numpy()
    ahead = pd.date_range(wide.columns[-1], periods=5, freq="W-MON")[1:].isocalendar().week
    position = stock[["on_hand", "due_1", "due_2"]].sum(axis=1)
    return (rate * index[ahead].sum() - position).clip(lower=0).round()


def our_orders(sales, stock):
    forecaster = sh.HierarchicalForecaster(
        levels=PANELS["vn2"].levels, horizon=8, available_col="in_stock"
    )
    forecaster.fit(sales.drop(columns="y"), sales.y)
    return sh.plan_orders(forecaster, stock, lead_time=2, **COSTS).order.to_numpy()


def contest():
    header("Weeks before the contest", "Our cost", "The cost of the organiser's rule", "Ratio")
    costs = []
    for weeks in 0, 8, 24, 40, 52:
        costs.append([contest_cost(policy, weeks) for policy in (our_orders, organisers_rule)])
        row(weeks, *(f"{cost:,.0f}" for cost in costs[-1]), costs[-1][0] / costs[-1][1])
    ours, theirs = np.sum(costs, axis=0)
    row("All", f"{ours:,.0f}", f"{theirs:,.0f}", ours / theirs)


def optimum():
    sys.path.append(str(Path(__file__).parents[1]))
    from tests.orders.poisson import cost_over_optimum

    shortages = 1, 4, 9, 19, 39
    header("Mean demand", *(f"Shortage cost {cost}" for cost in shortages))
    for rate in 0.2, 0.45, 0.6, 1, 2, 5, 10:
        row(str(rate), *(f"{cost_over_optimum(rate, 1, cost) - 1:z.1%}" for cost in shortages))


def replays():
    header(
        "Panel",
        "Fill rate asked",
        "Fill rate reached",
        "Mean stock",
        "Stock with cover of recent sales",
        "Stock with cover of the forecast",
        "Stock with one service level",
        "Seconds",
    )
    for name in "m5", "frat":
        panel = PANELS[name]
        sales, started = panel.load(), perf_counter()
        replay = sh.replay_orders(
            sh.HierarchicalForecaster(levels=panel.levels, horizon=panel.horizon),
            sales.drop(columns="y"),
            sales.y,
            lead_time=2,
            fill_rate=[0.9, 0.98],
            service_level=[0.6, 0.7, 0.8, 0.85, 0.9, 0.94, 0.96, 0.98, 0.99],
            periods_of_cover=np.geomspace(2.5, 12, 30),
        )
        total = dict(list(replay.query("level == 'total'").groupby("policy")))
        for ours in total["fill_rate"].itertuples():
            others = (
                total[policy]
                for policy in ("periods_of_cover", "periods_of_forecast", "service_level")
            )
            needed = [np.interp(ours.fill_rate, own.fill_rate, own.mean_stock) for own in others]
            stocks = (f"{stock:,.0f}" for stock in (ours.mean_stock, *needed))
            row(
                TITLES[name],
                f"{ours.target:.0%}",
                f"{ours.fill_rate:.1%}",
                *stocks,
                perf_counter() - started,
            )


def scale():
    sales = sh.make_retail_panel(n_items=5000, n_stores=100, n_periods=60, backend="polars")
    forecaster = sh.HierarchicalForecaster(levels=[[], ["store"], ["dept"], ["item"]], horizon=8)
    forecaster.fit(sales.drop("y"), sales["y"])
    stock = sales.select("unique_id").unique().with_columns(on_hand=5, due_1=3, due_2=3)
    header(f"{len(stock):,} series", "Seconds", "Memory beyond the forecaster, GB")
    for text, work in {
        "The forecast alone": forecaster.forecast,
        "Orders for a fill rate of 98%": lambda: sh.plan_orders(
            forecaster, stock, lead_time=2, fill_rate=0.98
        ),
        "Orders for the least cost": lambda: sh.plan_orders(
            forecaster, stock, lead_time=2, **COSTS
        ),
    }.items():
        started = perf_counter()
        work()
        elapsed = perf_counter() - started
        tracemalloc.start()
        work()
        row(text, elapsed, tracemalloc.get_traced_memory()[1] / 1e9)
        tracemalloc.stop()


if __name__ == "__main__":
    run_parts(contest, optimum, replays, scale)
