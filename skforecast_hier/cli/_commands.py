"""What each command does: read, call the public API, and write."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import polars as pl

from skforecast_hier import datasets, forecasting, reconciliation
from skforecast_hier._extras import require_extra
from skforecast_hier._panel import END
from skforecast_hier._panel._reserved import quantile_name
from skforecast_hier.cli._console import print_scores, print_total, say, working
from skforecast_hier.cli._messages import for_the_command_line
from skforecast_hier.cli._nodes import labelled, read_nodes, series_of
from skforecast_hier.cli._options import Options, names
from skforecast_hier.cli._reading import as_polars, has_headers, other_headers, read_table
from skforecast_hier.cli._report import INTERVAL, render_report
from skforecast_hier.cli._source import plain_name
from skforecast_hier.cli._writing import check_outputs, check_size, write_all
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._reconciler import NEED_RESIDUALS
from skforecast_hier.sales import SalesRules, aggregate_transactions
from skforecast_hier.sales._describing import week_reading

__all__ = ["Options", "backtest", "demo", "forecast", "reconcile"]


def forecast(options: Options) -> None:
    """Forecast a sales file."""
    check_outputs(options)
    if options.revenue or "revenue" in _override_columns(options):
        options = replace(options, covariates=options.price)
    if options.scheduler:
        with ExitStack() as stack:
            _forecast(options, *_on_cluster(options, stack))
    else:
        _forecast(options, *_read_sales(options))


def backtest(options: Options) -> None:
    """Backtest on a sales file."""
    check_outputs(options)
    sales, _ = _read_sales(options)
    check_size(options.out, _hierarchy(sales, options).n_nodes * options.horizon * options.origins)
    results = _backtest(options, sales, options.origins, _period(options, sales))
    page = ""
    if options.report:  # its charts are of single periods
        shown = _backtest(options, sales, options.origins) if options.period else results
        page = render_report(options, sales, results=shown)
    results = _only_asked(results, options)
    print_scores(results, "level", "By level")
    print_scores(results, "step", "By step ahead, averaged over the levels")
    print_scores(
        results,
        "selling_class",
        "Series by selling class (A: the first 80% of volume, B: the next 15%)",
    )
    _finish(options, results, page)


def reconcile(options: Options) -> None:
    """Reconcile a file of forecasts."""
    check_outputs(options)
    assert options.forecasts is not None
    sales = _read_sales(options)[0] if options.sales else None
    base = read_nodes(options.forecasts, options, names(options.value), sales)
    hierarchy = _hierarchy(series_of(base, options) if sales is None else sales, options)
    residuals = None
    if options.residuals:
        residuals = labelled(
            read_nodes(options.residuals, options, ["residual"], base),
            hierarchy,
            options,
            options.residuals,
        )
    elif sales is not None:
        columns: dict[str, Any] = {"value_col": options.target, "time_col": options.time}
        residuals = reconciliation.naive_residuals(sales, hierarchy, n_periods=104, **columns)
    elif options.method in NEED_RESIDUALS:
        raise ValueError(
            f"--method {options.method} needs past errors. Pass --residuals or --sales."
        )
    plan = reconciliation.reconcile(
        labelled(base, hierarchy, options, options.forecasts),
        hierarchy,
        method=str(options.method),
        residuals=residuals,
        value_col=names(options.value),
        time_col=options.time,
        nonnegative=not options.allow_negative,
        fixed=options.fixed or None,
        whole_units=options.whole_units,
        label=str(options.label),
    )
    print_total(plan, options.time)
    _finish(options, plan, "")


def demo(options: Options) -> None:
    """Backtest and forecast a generated chain."""
    check_outputs(options)
    options = replace(options, level=["region", "store", "dept", "store,dept"], quantiles="0.1,0.9")
    table = datasets.make_retail_panel(n_periods=156 + options.horizon, backend="polars")
    table = table.with_columns(pl.col(pl.Categorical).cast(pl.String), pl.col("ds").dt.date()).drop(
        "item"
    )
    ahead = pl.col("ds") > table["ds"].unique().sort()[155]
    sales = table.filter(~ahead)
    say(f"A generated chain: {sales['unique_id'].n_unique()} series in 6 stores, over 156 weeks.\n")
    results = _backtest(options, sales, options.origins)
    print_scores(
        results,
        "level",
        f"Backtest of {options.horizon} weeks ahead, from {options.origins} origins",
    )
    _forecast(options, sales, table.filter(ahead).drop("y"), results)


def _read_sales(options: Options) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    assert options.sales is not None
    _ = options.probabilities
    with working("Reading"):
        covariates, future = _covariates(options), None
        sales = read_table(
            options.sales,
            options,
            keys=options.keys,
            numbers=[options.target],
            optional=options.holiday_names,
            covariates=covariates,
        )
        if options.transactions:
            sales = _added_up(sales, options, covariates)
        if options.future:
            future = _read_future(options, covariates, sales)
    return sales, future


def _added_up(lines: pl.DataFrame, options: Options, covariates: list[str]) -> pl.DataFrame:
    """Add till lines up, under the names of their own columns."""
    if others := [name for name in covariates if name != options.price]:
        raise ValueError(
            f"With --transactions the only covariate is the price, so {others[0]!r} cannot be one. "
            "Name the price with --price, or add the lines up yourself."
        )
    sales = aggregate_transactions(
        lines,
        freq=str(options.freq),
        id_col=options.ids,
        time_col=options.time,
        target_col=options.target,
        price_col=options.price if covariates else None,
        tags=[
            name
            for name in lines.columns
            if name in {*options.keys, *options.holiday_names} - {*options.ids}
        ],
    )
    own = {options.time: "ds", options.target: "y"} | dict.fromkeys(covariates, "price")
    return as_polars(
        sales.select(pl.col(own.get(name, name)).alias(name) for name in lines.columns)
    )


def _covariates(options: Options) -> list[str]:
    """The columns that are named, and those of the future's file, spelled as they are named."""
    named = {plain_name(name): name for name in names(options.covariates)}
    planned = other_headers(options.future, options) if options.future else []
    return list(({plain_name(name): name for name in planned} | named).values())


def _override_columns(options: Options) -> list[str]:
    """Which of the two kinds of value the overrides have. Without either, one is missed."""
    kinds = ["forecast", "revenue"]
    return (
        (has_headers(options.overrides, options, kinds) or kinds[:1]) if options.overrides else []
    )


def _period(options: Options, sales: pl.DataFrame | None) -> Any:
    """Read --period as the forecaster takes it."""
    if options.period_file:
        return read_table(options.period_file, options, keys=[], dates=[END], sales=sales)
    return int(options.period) if options.period and options.period.isdigit() else options.period


def _read_future(
    options: Options, covariates: list[str], sales: pl.DataFrame | None
) -> pl.DataFrame:
    assert options.future is not None
    # The price may be read for the revenue alone, and is then the regular one.
    unplanned = {options.price} & set(covariates) - {
        *has_headers(options.future, options, covariates)
    }
    future = read_table(
        options.future,
        options,
        keys=options.ids,
        optional=[*options.keys, *options.holiday_names],
        covariates=[name for name in covariates if name not in unplanned],
        sales=sales,
    )
    return future.with_columns(pl.lit(None, pl.Float64).alias(name) for name in unplanned)


def _on_cluster(options: Options, stack: ExitStack) -> tuple[Any, pl.DataFrame | None]:
    """Connect, and give the sales as a Dask frame that only the workers read."""
    if options.report:
        raise ValueError(
            "--report needs the whole history on this machine. Leave out it or --scheduler."
        )
    stack.enter_context(require_extra("distributed", "dask").Client(options.scheduler))
    covariates = _covariates(options)
    sales = require_extra("dask.dataframe", "dask").read_parquet(options.sales)
    wanted = [*options.keys, options.time, options.target, *covariates]
    wanted += [
        name for name in options.holiday_names if name in sales.columns and name not in wanted
    ]
    if absent := [name for name in wanted if name not in sales.columns]:
        raise ValueError(
            f"{options.sales} has no column {absent[0]!r}. Check --id, --time, --target and "
            "--level."
        )
    return sales[wanted], _read_future(options, covariates, None) if options.future else None


def _hierarchy(sales: pl.DataFrame, options: Options) -> Hierarchy:
    return Hierarchy.from_frame(sales, options.levels, id_col=options.ids, time_col=options.time)


def _forecaster(options: Options, sales: Any) -> forecasting.HierarchicalForecaster:
    like = sales if isinstance(sales, pl.DataFrame) else None
    calendars = [
        read_table(
            path,
            options,
            keys=["name"],
            optional=[*options.keys, *options.holiday_names],
            sales=like,
        )
        for path in options.holiday_files
    ]
    return forecasting.HierarchicalForecaster(
        levels=options.levels,
        horizon=options.horizon,
        holidays=[*options.holiday_names, *calendars] or None,
        label=str(options.label),
        partition_by=names(options.partition_by) or None,
        gaps="missing" if options.gaps_missing else "zero",
        rules=SalesRules(known_afterwards=False),  # only columns that the user has named are read
        id_col=options.ids,
        time_col=options.time,
        freq=options.frequency,
        price_col=options.price,
    )


def _quantiles(options: Options) -> list[float]:
    return options.probabilities + list(INTERVAL if options.report else ())


def _only_asked(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Drop the quantiles that only the report needed."""
    return frame.drop(
        quantile_name(p) for p in _quantiles(options) if p not in options.probabilities
    )


def _backtest(
    options: Options, sales: pl.DataFrame, origins: int, period: Any = None
) -> pl.DataFrame:
    with working("Backtesting") as progress:
        progress(0, origins)
        X, y = sales.drop(options.target), sales[options.target]
        return forecasting.backtest(
            _forecaster(options, sales),
            X,
            y,
            cv=origins,
            quantiles=_quantiles(options),
            period=period,
            progress=progress,
        )


def _forecast(
    options: Options, sales: Any, future: pl.DataFrame | None, results: pl.DataFrame | None = None
) -> None:
    is_local = isinstance(sales, pl.DataFrame)
    like = sales if is_local else None
    if is_local and options.out and options.out.suffix.lower() == ".xlsx" and not options.period:
        check_size(options.out, _hierarchy(sales, options).n_nodes * options.horizon)
    overrides, period = None, _period(options, like)
    if options.overrides:
        overrides = read_nodes(options.overrides, options, _override_columns(options), like)
    with working("Forecasting"):
        X = sales[[name for name in sales.columns if name != options.target]]
        forecaster = _forecaster(options, sales).fit(X, sales[options.target])
        if options.overrides and overrides is not None:
            overrides = labelled(overrides, forecaster.hierarchy_, options, options.overrides)
        result = forecaster.forecast_result(future, overrides=overrides)
        plan = result.to_frame(
            options.probabilities,
            options.whole_units,
            options.uplift,
            period=period,
            revenue=options.revenue,
        )
    page = ""
    if options.report:
        origins = min(options.origins, (sales[options.time].n_unique() - 3) // options.horizon - 1)
        if results is None and origins > 0:
            results = _backtest(options, sales, origins)
        shown = as_polars(result.to_frame(_quantiles(options), options.whole_units))
        page = render_report(options, sales, results=results, forecast=result, plan=shown)
    plan = as_polars(plan)
    if END in plan.columns and (reading := week_reading(result.rows.calendar, 0)):
        say(for_the_command_line(ValueError(reading)))
    print_total(plan, options.time)
    _finish(options, plan, page)


def _finish(options: Options, result: pl.DataFrame, page: str) -> None:
    with working("Writing"):
        write_all({options.out: result, options.report: page})
    if options.out:
        say(f"Wrote {len(result):,} rows to {options.out}")
    else:
        say(f"Add --out FILE to save all {len(result):,} rows.")
    if options.report:
        say(f"Wrote the report to {options.report}")
