"""The options that several commands share, with their help."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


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


def file_option(text: str) -> Any:
    """Declare an option that names a file."""
    return Option(metavar="FILE", help=text)


def columns_option(text: str, *names: str) -> Any:
    """Declare an option that names columns."""
    return Option(*names, metavar="COLUMNS", help=text)


def setting_option(text: str) -> Any:
    """Declare a setting of the orders."""
    return Option(metavar="NUMBER", help=f"{text} Or a column of the stock.")


Sales = Annotated[
    Path,
    Argument(
        metavar="SALES",
        help="A CSV, TSV, Parquet or xlsx file, or a Parquet folder: a row per series and period, "
        "or a row per series and a column per period. Or a saved forecaster.",
    ),
]
Level = Annotated[
    list[str] | None,
    columns_option(
        "A level to add up to, such as store or store,dept. Repeat it for more. The total is "
        "always included."
    ),
]
Horizon = Annotated[int | None, Option(min=1, metavar="N", help="How many periods to forecast.")]
Id = Annotated[str, columns_option("What identifies a series, such as sku or store,item.", "--id")]
Time = Annotated[str, Option(metavar="COLUMN", help="The dates.")]
Target = Annotated[str, Option(metavar="COLUMN", help="The sales.")]
Out = Annotated[Path | None, file_option("Where to write the result: .csv, .parquet or .xlsx.")]
Report = Annotated[Path | None, file_option("Also write a report, as one HTML page.")]
Quantiles = Annotated[str | None, Option(metavar="P,P", help="Quantiles to add, such as 0.1,0.9.")]
Origins = Annotated[int, Option(min=1, metavar="N", help="How many past origins to test from.")]
WholeUnits = Annotated[
    bool, Option("--whole-units", help="Round to whole units that still add up.")
]
PartitionBy = Annotated[
    str | None, columns_option("Train a model for each group of these columns.")
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="A Dask scheduler, whose workers read the Parquet folder. Needs --partition-by.",
    ),
]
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
Price = Annotated[
    str | None, Option(metavar="COLUMN", help="The prices. By default, a covariate called price.")
]
Covariates = Annotated[
    str | None, columns_option("The columns that are known in advance, such as price,promo.")
]
Available = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="Whether a series could be sold: a flag, or a share of the period."
    ),
]
Predecessor = Annotated[
    str | None, Option(metavar="COLUMN", help="The series whose history a new one inherits.")
]
Kind = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=KIND",
        help="What a covariate is: event, state, quantity, price or category. Repeat it for more.",
    ),
]
Rule = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE",
        help="Overrule a finding as it says, such as spike_ratio=none. Repeat it for more.",
    ),
]
SeasonLength = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The periods in a season, in place of the calendar's."),
]
OpenDays = Annotated[
    str | None,
    Option(
        metavar="DAYS", help="The weekdays on which till lines have trade, such as Mon,Tue,Wed."
    ),
]
Saved = Annotated[Path, Argument(metavar="FORECASTER", help="A file that forecast --save wrote.")]
Future = Annotated[
    Path | None,
    file_option(
        "Prices, promotions and so on for the periods to forecast. Its columns are covariates."
    ),
]
Overrides = Annotated[
    Path | None,
    file_option(
        "Rows like the plan's, whose forecast or revenue is held. With a ds_end, a row holds "
        "the sum up to that day."
    ),
]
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
