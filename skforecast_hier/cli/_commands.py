"""The commands that forecast: each reads, calls the public API, and writes."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import polars as pl
from sklearn.base import clone

from skforecast_hier import datasets, forecasting
from skforecast_hier._panel import END, quantile_name
from skforecast_hier.cli._cluster import connect, sales_on_workers
from skforecast_hier.cli._console import print_total, say, working
from skforecast_hier.cli._findings import print_findings, remarks_on, without_warnings
from skforecast_hier.cli._forecasters import (
    check_nothing_is_lost,
    is_saved,
    new_forecaster,
    note_reading,
    open_saved,
    saved_sales,
)
from skforecast_hier.cli._inputs import Inputs
from skforecast_hier.cli._options import Options, names
from skforecast_hier.cli._reading import as_polars
from skforecast_hier.cli._report import INTERVAL, render_report
from skforecast_hier.cli._scores import naive_name, print_accuracy, print_scores
from skforecast_hier.cli._workbook_writing import check_size
from skforecast_hier.cli._writing import check_outputs, finish
from skforecast_hier.forecasting import HierarchicalForecaster
from skforecast_hier.forecasting._backtest import read_table_as
from skforecast_hier.forecasting._fitting import SPARE_PERIODS
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales._describing import week_findings
from skforecast_hier.sales._rules import checked_rules


def forecast(options: Options) -> None:
    """Forecast a sales file, or with a saved forecaster."""
    check_outputs(options)
    assert options.sales is not None
    if is_saved(options.sales):
        forecaster, inputs = open_saved(options.sales, options)
        _plan(forecaster, inputs, None, inputs.future(names(inputs.options.covariates)))
        return
    _require_horizon(options)
    if options.scheduler and options.report:
        raise ValueError(
            "--report needs the whole history on this machine. Leave out it or --scheduler."
        )
    inputs = Inputs(options)
    with connect(options) if options.scheduler else nullcontext():
        with working("Reading"):
            covariates = inputs.covariates(with_price=inputs.needs_prices or bool(options.price))
            sales = (
                sales_on_workers(options, covariates)
                if options.scheduler
                else inputs.sales(covariates)
            )
            future = inputs.future(covariates)
            inputs.check()
        _plan(_fitted(inputs, sales), inputs, sales, future)


def backtest(options: Options) -> None:
    """Backtest on a sales file, or on a saved forecaster's history."""
    check_outputs(options)
    assert options.sales is not None
    if is_saved(options.sales):
        forecaster, inputs = open_saved(options.sales, options)
        options = inputs.options
        sales = saved_sales(forecaster, options)
        # Till lines' prices are averages of what was sold, which nobody knew in advance.
        forecaster = _knowing(forecaster, []) if options.transactions else forecaster
    else:
        _require_horizon(options)
        with working("Reading"):
            sales = (inputs := Inputs(options)).sales(inputs.covariates())
        forecaster = new_forecaster(inputs)
    assortment = read_table_as(forecaster, *_split(sales, options))
    check_size(options.out, assortment.hierarchy.n_nodes * forecaster.horizon * options.origins)
    remarks = inputs.remarks + remarks_on(assortment.findings, assortment.volume)
    results, page = _backtest(forecaster, options, sales, options.origins, inputs.period), ""
    if options.report:  # its charts are of single periods
        shown = (
            _backtest(forecaster, options, sales, options.origins) if options.period else results
        )
        page = render_report(options, assortment, remarks, results=shown)
    results = results.drop(
        quantile_name(p) for p in _quantiles(options) if p not in options.probabilities
    )
    print_findings(remarks)
    print_accuracy(results, naive_name(assortment, results))
    finish(options, results, page)


def demo(options: Options) -> None:
    """Backtest and forecast a generated chain."""
    check_outputs(options)
    levels, horizon, n_weeks = ["region", "store", "dept", "store,dept"], 8, 156
    inputs = Inputs(options := replace(options, level=levels, horizon=horizon, quantiles="0.1,0.9"))
    table = datasets.make_retail_panel(n_periods=n_weeks + horizon, backend="polars").drop("item")
    table = table.with_columns(pl.col(pl.Categorical).cast(pl.String), pl.col("ds").dt.date())
    ahead = pl.col("ds") > table["ds"].unique().sort()[n_weeks - 1]
    sales = table.filter(~ahead)
    say(
        f"A generated chain: {sales['unique_id'].n_unique()} series in 6 stores, "
        f"over {n_weeks} weeks.\n"
    )
    forecaster = _fitted(inputs, sales)
    results = _backtest(forecaster, options, sales, options.origins)
    title = f"Backtest of {horizon} weeks ahead, from {options.origins} origins"
    print_scores(results, "level", title, naive_name(forecaster.assortment_, results))
    _plan(forecaster, inputs, sales, table.filter(ahead).drop("y"), results)


def _require_horizon(options: Options) -> None:
    if options.horizon is None:
        raise ValueError("Say how many periods to forecast, such as --horizon 8.")


def _split(sales: Any, options: Options) -> tuple[Any, Any]:
    """Give the X and the y of a polars or a Dask frame."""
    return sales[[name for name in sales.columns if name != options.target]], sales[options.target]


def _fitted(inputs: Inputs, sales: Any) -> HierarchicalForecaster:
    options, forecaster = inputs.options, new_forecaster(inputs)
    if (
        isinstance(sales, pl.DataFrame)
        and options.out
        and options.out.suffix.lower() == ".xlsx"
        and not options.period
    ):
        hierarchy = Hierarchy.from_frame(
            sales, options.levels, id_col=options.ids, time_col=options.time
        )
        check_size(options.out, hierarchy.n_nodes * forecaster.horizon)
    with working("Fitting"), without_warnings():
        forecaster.fit(*_split(sales, options))
    note_reading(forecaster, inputs)
    return forecaster


def _plan(
    forecaster: HierarchicalForecaster,
    inputs: Inputs,
    sales: Any,
    future: pl.DataFrame | None,
    results: pl.DataFrame | None = None,
) -> None:
    """Write the plan of a fitted forecaster. A report shows the `results`, or else a backtest."""
    options, assortment = inputs.options, forecaster.assortment_
    check_nothing_is_lost(options.save, forecaster)
    with working("Forecasting"):
        result = forecaster.forecast_result(
            future, overrides=inputs.overrides(forecaster.hierarchy_)
        )
        plan = result.to_frame(
            options.probabilities,
            options.whole_units,
            options.uplift,
            period=inputs.period,
            revenue=options.revenue,
        )
    plan, page = as_polars(plan), ""
    findings = assortment.findings + result.found
    findings += week_findings(result.rows.calendar) if END in plan.columns else []
    remarks = inputs.remarks + remarks_on(findings, assortment.volume)
    if options.report:
        origins = min(
            options.origins, (assortment.n_periods - SPARE_PERIODS) // forecaster.horizon - 1
        )
        if results is None and origins > 0:
            sales = saved_sales(forecaster, options) if sales is None else sales
            results = _backtest(_knowing(forecaster, inputs.planned), options, sales, origins)
        page = render_report(options, assortment, remarks, results=results, forecast=result)
    print_findings(remarks)
    print_total(plan, options.time)
    finish(options, plan, page, across=["forecast", "revenue"], forecaster=forecaster)


def _knowing(
    forecaster: HierarchicalForecaster, covariates: Sequence[str]
) -> HierarchicalForecaster:
    """Give a copy with only some covariates, so that a backtest knows no more than the plan did."""
    kinds = checked_rules(forecaster.rules).covariate_kinds or {}
    rules = checked_rules(
        forecaster.rules, covariate_kinds={k: kinds[k] for k in covariates if k in kinds}
    )
    return clone(forecaster).set_params(covariates=list(covariates), rules=rules)


def _quantiles(options: Options) -> list[float]:
    return options.probabilities + list(INTERVAL if options.report else ())


def _backtest(
    forecaster: HierarchicalForecaster,
    options: Options,
    sales: pl.DataFrame,
    origins: int,
    period: Any = None,
) -> pl.DataFrame:
    with working("Backtesting") as progress, without_warnings():
        progress(0, origins)
        return forecasting.backtest(
            forecaster,
            *_split(sales, options),
            cv=origins,
            quantiles=_quantiles(options),
            period=period,
            progress=progress,
        )
