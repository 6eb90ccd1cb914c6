"""The commands and their options. Nothing heavy is imported until one runs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from skforecast_hier import __version__
from skforecast_hier._extras import require_extra
from skforecast_hier.cli._declarations import (
    Available,
    Covariates,
    Dates,
    Decimal,
    Encoding,
    Freq,
    Future,
    Holidays,
    Horizon,
    Id,
    Kind,
    Label,
    Level,
    Method,
    Missing,
    OpenDays,
    Origins,
    Out,
    Overrides,
    PartitionBy,
    Period,
    Predecessor,
    Price,
    Quantiles,
    Report,
    Rule,
    Sales,
    Saved,
    Scheduler,
    SeasonLength,
    Sheet,
    Target,
    Time,
    Transactions,
    WeekLabel,
    WholeUnits,
    columns_option,
    file_option,
    setting_option,
)
from skforecast_hier.cli._options import Options

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _run(command: str, options: dict[str, Any]) -> None:
    """Import a command such as ``_cycle.check``, and run it."""
    module, name = command.split(".")
    checked = Options(**options)
    getattr(require_extra(f"skforecast_hier.cli.{module}", "cli"), name)(checked)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"skforecast-hier {__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Forecast sales so that they add up at every level. Start with: skforecast-hier demo."""


@app.command()
def check(
    sales: Sales,
    level: Level = None,
    out: Annotated[
        Path | None, file_option("Also write the findings: .csv, .parquet or .xlsx.")
    ] = None,
    history: Annotated[
        Path | None, file_option("Also write the sales as they were read, with a row per period.")
    ] = None,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    covariates: Covariates = None,
    price: Price = None,
    available: Available = None,
    predecessor: Predecessor = None,
    kind: Kind = None,
    rule: Rule = None,
    season_length: SeasonLength = None,
    holidays: Holidays = None,
    label: WeekLabel = Label.start,
    partition_by: PartitionBy = None,
    freq: Freq = None,
    transactions: Transactions = False,
    open_days: OpenDays = None,
    gaps_missing: Missing = False,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Say what a forecast would see in the sales, and do about it.

    Example: skforecast-hier check sales.csv --level store
    """
    _run("_cycle.check", locals())


@app.command()
def forecast(
    sales: Sales,
    horizon: Horizon = None,
    level: Level = None,
    out: Out = None,
    report: Report = None,
    save: Annotated[
        Path | None, file_option("Also save the forecaster with its history, as a .skh file.")
    ] = None,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    future: Future = None,
    covariates: Covariates = None,
    price: Price = None,
    available: Available = None,
    predecessor: Predecessor = None,
    kind: Kind = None,
    rule: Rule = None,
    season_length: SeasonLength = None,
    holidays: Holidays = None,
    label: WeekLabel = Label.start,
    quantiles: Quantiles = None,
    period: Period = None,
    revenue: Annotated[
        bool, Option("--revenue", help="Add the revenue, at the planned or the regular prices.")
    ] = False,
    uplift: Annotated[
        bool, Option("--uplift", help="Add what the promotions and prices in --future contribute.")
    ] = False,
    whole_units: WholeUnits = False,
    overrides: Overrides = None,
    partition_by: PartitionBy = None,
    scheduler: Scheduler = None,
    freq: Freq = None,
    transactions: Transactions = False,
    open_days: OpenDays = None,
    gaps_missing: Missing = False,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Forecast every series and every level from sales, or with a saved forecaster.

    Example: skforecast-hier forecast sales.csv --level store --level store,dept --horizon 8 --out
    plan.xlsx
    """
    _run("_commands.forecast", locals())


@app.command()
def update(
    saved: Saved,
    sales: Annotated[
        Path | None,
        Argument(
            metavar="[SALES]",
            help="New sales, which are read as the first were. Those of a known period restate it.",
        ),
    ] = None,
    save: Annotated[
        Path | None, file_option("Where to save the result. By default, over the forecaster.")
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Also train the models again, on the whole history.")
    ] = False,
    horizon: Annotated[
        int | None, Option(min=1, metavar="N", help="With --refit, a new horizon.")
    ] = None,
    kind: Kind = None,
    rule: Rule = None,
    restate: Annotated[
        bool, Option("--restate", help="Let the sales lower those of known periods by any amount.")
    ] = False,
    target: Target = "y",
    freq: Freq = None,
    transactions: Transactions = False,
    open_days: OpenDays = None,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Add new sales to a saved forecaster.

    Example: skforecast-hier update chain.skh week.csv
    """
    _run("_cycle.update", locals())


@app.command()
def order(
    saved: Saved,
    stock: Annotated[
        Path, file_option("A row per series, with its id, on_hand, and any due_1, due_2 and so on.")
    ],
    out: Out = None,
    lead_time: Annotated[
        str | None, setting_option("The periods before an order can be sold.")
    ] = None,
    service_level: Annotated[
        str | None, setting_option("An aim: the chance of no stock-out, such as 0.95.")
    ] = None,
    fill_rate: Annotated[str | None, setting_option("An aim: the share of demand to meet.")] = None,
    holding_cost: Annotated[
        str | None, setting_option("An aim, with the next: the cost of a unit left over.")
    ] = None,
    shortage_cost: Annotated[str | None, setting_option("The cost of a lost sale.")] = None,
    review_period: Annotated[
        str | None, setting_option("The periods until the next order, by default 1.")
    ] = None,
    pack_size: Annotated[str | None, setting_option("Orders are multiples of it.")] = None,
    min_order: Annotated[str | None, setting_option("The least that can be ordered.")] = None,
    future: Future = None,
    overrides: Overrides = None,
    date_order: Dates = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> None:
    """Decide what to order today, with a saved forecaster.

    Example: skforecast-hier order chain.skh --stock stock.csv --lead-time 2 --service-level 0.95
    --out orders.csv
    """
    _run("_cycle.order", locals())


@app.command()
def track(
    plans: Annotated[list[Path], Argument(metavar="PLANS...", help="Plans that forecast wrote.")],
    sales: Annotated[Path, file_option("What was sold: a saved forecaster, or a file of sales.")],
    out: Annotated[
        Path | None,
        file_option("Also write each forecast beside its actual: .csv, .parquet or .xlsx."),
    ] = None,
    exceptions: Annotated[Path | None, file_option("Also write all the exceptions.")] = None,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    available: Available = None,
    label: WeekLabel = Label.start,
    freq: Freq = None,
    transactions: Transactions = False,
    open_days: OpenDays = None,
    gaps_missing: Missing = False,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Score past plans, and list their revisions and exceptions.

    Example: skforecast-hier track plan1.csv plan2.csv --sales chain.skh
    """
    _run("_tracking.track", locals())


@app.command()
def backtest(
    sales: Sales,
    horizon: Horizon = None,
    level: Level = None,
    origins: Origins = 3,
    out: Annotated[
        Path | None,
        file_option("Also write each forecast beside its actual: .csv, .parquet or .xlsx."),
    ] = None,
    report: Report = None,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    covariates: Covariates = None,
    price: Price = None,
    available: Available = None,
    predecessor: Predecessor = None,
    kind: Kind = None,
    rule: Rule = None,
    season_length: SeasonLength = None,
    future: Annotated[
        Path | None, file_option("Take the covariates to be this file's columns, as forecast does.")
    ] = None,
    holidays: Holidays = None,
    label: WeekLabel = Label.start,
    quantiles: Quantiles = None,
    period: Period = None,
    partition_by: PartitionBy = None,
    scheduler: Scheduler = None,
    freq: Freq = None,
    transactions: Transactions = False,
    open_days: OpenDays = None,
    gaps_missing: Missing = False,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Score forecasts from past origins, beside seasonal naive.

    Example: skforecast-hier backtest sales.csv --level store --horizon 8
    """
    _run("_commands.backtest", locals())


@app.command()
def reconcile(
    forecasts: Annotated[
        Path,
        Argument(
            metavar="FORECASTS",
            help="A row per node and date. An aggregate's row leaves the id, and the columns that "
            "it sums over, empty.",
        ),
    ],
    level: Level = None,
    out: Out = None,
    method: Annotated[
        Method, Option(help="How to weigh the nodes. The last four need --residuals or --sales.")
    ] = Method.wls_struct,
    value: Annotated[str, columns_option("The forecasts to reconcile.")] = "forecast",
    residuals: Annotated[
        Path | None, file_option("Past errors, in the same form, in a column named residual.")
    ] = None,
    sales: Annotated[
        Path | None, file_option("Past sales, for the series' tags and for naive errors.")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL", help="A node that keeps its forecast, such as total or store=North."
        ),
    ] = None,
    allow_negative: Annotated[
        bool, Option("--allow-negative", help="Let series be forecast below zero.")
    ] = False,
    whole_units: WholeUnits = False,
    label: WeekLabel = Label.start,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Make forecasts from any other tool add up.

    Example: skforecast-hier reconcile base.csv --level store --out plan.csv
    """
    _run("_reconciling.reconcile", locals())


@app.command()
def demo(out: Out = None, report: Report = None) -> None:
    """Backtest and forecast a generated chain of stores."""
    _run("_commands.demo", locals())
