"""What the commands print."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper

import polars as pl
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from skforecast_hier._panel import COMPLETE, END
from skforecast_hier.metrics import evaluate

MODELS = ["forecast", "seasonal_naive"]


def say(*content: object) -> None:
    """Print, without reading the user's names as markup."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    with console.capture() as printed:
        console.print(*content)
    try:
        print(printed.get(), end="", flush=True)
    except BrokenPipeError:  # nobody reads any more, as after "| head", but files are still due
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def working(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on a terminal; gives a function of the steps done and their total."""
    console = Console(stderr=True)
    columns = TextColumn(description, markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("", total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def scores(results: pl.DataFrame, by: str) -> pl.DataFrame:
    """Score by one grouping, with seasonal naive's scores beside ours."""
    rows = (
        results.filter(pl.col("level") == results["level"][-1])
        if by == "selling_class"
        else results
    )
    table = evaluate(rows, by=by, models=MODELS).fill_nan(None)
    ours, naive = (table.filter(pl.col("model") == name) for name in MODELS)
    return ours.with_columns(naive_wape=naive["wape"], naive_wrmsse=naive["wrmsse"]).drop_nulls(
        "wape"
    )


def print_scores(results: pl.DataFrame, by: str, title: str) -> None:
    """Print the scores by one grouping."""
    table = scores(results, by)
    formats = {
        "wape": "{:.1%}",
        "naive_wape": "{:.1%}",
        "bias": "{:+.1%}",
        "wrmsse": "{:.3f}",
        "naive_wrmsse": "{:.3f}",
        "coverage": "{:.0%}",
    }
    headers = {
        "wape": "WAPE",
        "naive_wape": "seasonal naive",
        "wrmsse": "WRMSSE",
        "naive_wrmsse": "seasonal naive",
    }
    shown = [name for name in formats if name in table.columns]
    rows = [
        [str(row[by]), *("" if row[n] is None else formats[n].format(row[n]) for n in shown)]
        for row in table.iter_rows(named=True)
    ]
    _print(title, [by.replace("_", " "), *(headers.get(name, name) for name in shown)], rows)


def print_total(plan: pl.DataFrame, time: str) -> None:
    """Print the forecast of the total."""
    dates = [name for name in (time, END, COMPLETE) if name in plan.columns]
    total = plan.filter(pl.col("level") == plan["level"][0]).select(*dates, pl.col(pl.Float64))

    def show(value: object) -> str:
        if value is None or value != value:
            return ""
        return f"{value:,.1f}" if isinstance(value, float) else str(value)

    rows = [list(map(show, row)) for row in total.head(60).iter_rows()]
    _print("Forecast of the total", total.columns, rows)


def _print(title: str, headers: list[str], rows: list[list[str]]) -> None:
    table = Table(
        title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for number, header in enumerate(headers):
        table.add_column(header, justify="right" if number else "left")
    for row in rows:
        table.add_row(*row)
    say(table)
