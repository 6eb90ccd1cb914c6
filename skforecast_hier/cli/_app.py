"""The commands and their options. Nothing heavy is imported until one runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from skforecast_hier import __version__
from skforecast_hier._extras import require_extra

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Method(StrEnum):
    """The reconciliation methods."""

    bottom_up = "bottom_up"
    ols = "ols"
    wls_struct = "wls_struct"
    wls_volume = "wls_volume"
    wls_var = "wls_var"
    mint_shrink = "mint_shrink"
    mint_cov = "mint_cov"
    erm = "erm"


class DateOrder(StrEnum):
    """How to read 03/04/2024."""

    dmy = "dmy"
    mdy = "mdy"


class Label(StrEnum):
    """Which day of a week its date is."""

    start = "start"
    end = "end"


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def _columns(text: str, *names: str) -> Any:
    return Option(*names, metavar="COLUMNS", help=text)


Sales = Annotated[
    Path,
    Argument(
        metavar="SALES",
        help="A CSV, TSV, Parquet or xlsx file, or a Parquet folder: a row per series and period, "
        "or a row per series and a column per period.",
    ),
]
Level = Annotated[
    list[str] | None,
    _columns(
        "A level to add up to, such as store or store,dept. Repeat it for more. The total is "
        "always included."
    ),
]
Horizon = Annotated[int, Option(min=1, metavar="N", help="How many periods to forecast.")]
Id = Annotated[str, _columns("What identifies a series, such as sku or store,item.", "--id")]
Time = Annotated[str, Option(metavar="COLUMN", help="The dates.")]
Target = Annotated[str, Option(metavar="COLUMN", help="The sales.")]
Out = Annotated[Path | None, _file("Where to write the result: .csv, .parquet or .xlsx.")]
Report = Annotated[Path | None, _file("Also write a report, as one HTML page.")]
Quantiles = Annotated[str | None, Option(metavar="P,P", help="Quantiles to add, such as 0.1,0.9.")]
Origins = Annotated[int, Option(min=1, metavar="N", help="How many past origins to test from.")]
WholeUnits = Annotated[
    bool, Option("--whole-units", help="Round to whole units that still add up.")
]
PartitionBy = Annotated[str | None, _columns("Train a model for each group of these columns.")]
Freq = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The length of a period, such as D, W or MS, if it is not clear from the dates.",
    ),
]
Transactions = Annotated[
    bool, Option("--transactions", help="The sales are till lines, to add up to periods of --freq.")
]
Holidays = Annotated[
    list[str] | None,
    Option(
        metavar="CODE",
        help="Give each holiday its own effect. A code such as US or DE-BY, a column that holds "
        "such codes, or a file of dates and a column called name. Repeat it for more.",
    ),
]
WeekLabel = Annotated[Label, Option(help="Whether a week's date is its first or its last day.")]
Period = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Sum over longer periods: week, month, quarter, year, horizon, a name such as W-SAT, "
        "or a file with a fiscal calendar's dates and a column called ds_end.",
    ),
]
Price = Annotated[str, Option(metavar="COLUMN", help="The prices.")]
Missing = Annotated[
    bool,
    Option("--gaps-missing", help="A period without a row is unknown, not a period without sales."),
]
Dates = Annotated[
    DateOrder | None, Option(help="Day first or month first, if the dates could be either.")
]
Decimal = Annotated[
    str | None,
    Option(metavar="MARK", help="The decimal mark, '.' or ',', if the numbers could have either."),
]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="The sheet to read. By default, the visible one with the table."),
]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME", help="That of text files, such as cp1250, if not UTF-8 or Windows-1252."
    ),
]


def _run(command: str, options: dict[str, Any]) -> None:
    commands = require_extra("skforecast_hier.cli._commands", "cli")
    getattr(commands, command)(commands.Options(**options))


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
def forecast(
    sales: Sales,
    horizon: Horizon,
    level: Level = None,
    out: Out = None,
    report: Report = None,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    future: Annotated[
        Path | None,
        _file(
            "Prices, promotions and so on for the periods to forecast. Only its columns are used "
            "as covariates."
        ),
    ] = None,
    holidays: Holidays = None,
    label: WeekLabel = Label.start,
    quantiles: Quantiles = None,
    period: Period = None,
    revenue: Annotated[
        bool, Option("--revenue", help="Add the revenue, at the planned or the regular prices.")
    ] = False,
    price: Price = "price",
    uplift: Annotated[
        bool, Option("--uplift", help="Add what the promotions and prices in --future contribute.")
    ] = False,
    whole_units: WholeUnits = False,
    overrides: Annotated[
        Path | None,
        _file(
            "Rows like the plan's, whose forecast or revenue is held. With a ds_end, a row holds "
            "the sum up to that day."
        ),
    ] = None,
    partition_by: PartitionBy = None,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="A Dask scheduler, whose workers read the Parquet folder. Needs --partition-by.",
        ),
    ] = None,
    freq: Freq = None,
    transactions: Transactions = False,
    gaps_missing: Missing = False,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Forecast every series and every level from a sales file.

    Example: skforecast-hier forecast sales.csv --level store --level store,dept --horizon 8 --out
    plan.xlsx
    """
    _run("forecast", locals())


@app.command()
def backtest(
    sales: Sales,
    horizon: Horizon,
    level: Level = None,
    origins: Origins = 3,
    out: Annotated[
        Path | None, _file("Also write each forecast beside its actual: .csv, .parquet or .xlsx.")
    ] = None,
    report: Report = None,
    id_cols: Id = "unique_id",
    time: Time = "ds",
    target: Target = "y",
    covariates: Annotated[
        str | None, _columns("The columns that are known in advance, such as price,promo.")
    ] = None,
    future: Annotated[
        Path | None, _file("Take the covariates to be this file's columns, as forecast does.")
    ] = None,
    holidays: Holidays = None,
    label: WeekLabel = Label.start,
    quantiles: Quantiles = None,
    period: Period = None,
    partition_by: PartitionBy = None,
    freq: Freq = None,
    transactions: Transactions = False,
    gaps_missing: Missing = False,
    date_order: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Score forecasts from past origins, beside seasonal naive.

    Example: skforecast-hier backtest sales.csv --level store --horizon 8
    """
    _run("backtest", locals())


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
    value: Annotated[str, _columns("The forecasts to reconcile.")] = "forecast",
    residuals: Annotated[
        Path | None, _file("Past errors, in the same form, in a column named residual.")
    ] = None,
    sales: Annotated[
        Path | None, _file("Past sales, for the series' tags and for naive errors.")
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
    _run("reconcile", locals())


@app.command()
def demo(out: Out = None, report: Report = None) -> None:
    """Backtest and forecast a generated chain of stores."""
    _run("demo", locals())
