"""The commands that forecast: each reads, calls the public API, and writes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from sklearn.base import clone

from skforecast_hier import datasets
from skforecast_hier._panel import END, quantile_name
from skforecast_hier.cli._cluster import connected, sales_on_workers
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
from skforecast_hier.forecasting._backtest import score_origins
from skforecast_hier.forecasting._fitting import SPARE_PERIODS
from skforecast_hier.forecasting._forecaster import assortment_of
from skforecast_hier.forecasting._rolling import Rolling, read_for_scoring
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales._assortment import Assortment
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
    inputs = Inputs(options)
    with connected(options):
        with working("Reading"):
            covariates = inputs.covariates(with_price=inputs.needs_prices or bool(options.price))
            sales, future = _read_sales(inputs, covariates), inputs.future(covariates)
            inputs.check()
        _plan(_fitted(inputs, sales), inputs, sales, future)


def backtest(options: Options) -> None:
    """Backtest on a sales file, or on a saved forecaster's history."""
    check_outputs(options)
    assert options.sales is not None
    if is_saved(options.sales):
        forecaster, inputs = open_saved(options.sales, options)
        sales = saved_sales(forecaster, inputs.options)
        # Till lines' prices are averages of what was sold, which nobody knew in advance.
        _score(
            _knowing(forecaster, []) if inputs.options.transactions else forecaster, inputs, sales
        )
        return
    _require_horizon(options)
    with connected(options):
        with working("Reading"):
            sales = _read_sales(inputs := Inputs(options), inputs.covariates())
        _score(new_forecaster(inputs), inputs, sales)


def _read_sales(inputs: Inputs, covariates: Sequence[str]) -> Any:
    options = inputs.options
    return sales_on_workers(options, covariates) if options.scheduler else inputs.sales(covariates)


def _score(forecaster: HierarchicalForecaster, inputs: Inputs, sales: Any) -> None:
    """Print and write a backtest."""
    options = inputs.options
    rolling, assortment = _read_for_scoring(forecaster, options, sales)
    check_size(options.out, assortment.hierarchy.n_nodes * forecaster.horizon * options.origins)
    remarks = inputs.remarks + remarks_on(assortment.findings, assortment.volume)
    results, page = _backtest(rolling, options, options.origins, inputs.period), ""
    if options.report:  # its charts are of single periods
        shown = _backtest(rolling, options, options.origins) if options.period else results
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
    results = _backtest(_read_for_scoring(forecaster, options, sales)[0], options, options.origins)
    title = f"Backtest of {horizon} weeks ahead, from {options.origins} origins"
    print_scores(results, "level", title, naive_name(assortment_of(forecaster), results))
    _plan(forecaster, inputs, sales, table.filter(ahead).drop("y"), results)


def _require_horizon(options: Options) -> None:
    if options.horizon is None:
        raise ValueError("Say how many periods to forecast, such as --horizon 8.")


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
        forecaster.fit(*options.X_and_y(sales))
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
    options, assortment = inputs.options, assortment_of(forecaster)
    check_nothing_is_lost(options.save, forecaster)
    with working("Forecasting"):
        result = inputs.forecast(forecaster, future)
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
            rolling, _ = _read_for_scoring(_knowing(forecaster, inputs.planned), options, sales)
            results = _backtest(rolling, options, origins)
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


def _read_for_scoring(
    forecaster: HierarchicalForecaster, options: Options, sales: Any
) -> tuple[Rolling, Assortment]:
    with without_warnings():
        return read_for_scoring(forecaster, *options.X_and_y(sales), "the command check")


def _backtest(rolling: Rolling, options: Options, origins: int, period: Any = None) -> pl.DataFrame:
    with working("Backtesting") as progress:
        progress(0, origins)
        results, _ = score_origins(rolling, origins, _quantiles(options), period, report=progress)
    return as_polars(results)
