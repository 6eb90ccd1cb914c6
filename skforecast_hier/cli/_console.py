"""What the commands print."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import TextIOWrapper

import polars as pl
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from skforecast_hier._panel import COMPLETE, END

#: The total's table shows at most this many periods, which is about a screen.
_MOST_PERIODS = 60


def say(*content: object) -> None:
    """Print, without reading the user's names as markup."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    with console.capture() as printed:
        console.print(*content, soft_wrap=all(isinstance(own, str) for own in content))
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


def print_total(plan: pl.DataFrame, time: str) -> None:
    """Print the forecast of the total."""
    total = plan.filter(pl.col("level") == plan["level"][0]).head(_MOST_PERIODS)
    formats = {name: "{}" for name in (time, END, COMPLETE) if name in plan.columns}
    formats |= dict.fromkeys(total.select(pl.col(pl.Float64)).columns, "{:,.1f}")
    print_table("Forecast of the total", total, formats)


def print_table(
    title: str,
    frame: pl.DataFrame,
    formats: Mapping[str, str],
    headers: Mapping[str, str] | None = None,
) -> None:
    """Print those columns of a frame that have `formats`, under any other `headers`."""
    table = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        min_width=len(title),
    )
    shown = frame.select(name for name in formats if name in frame.columns).fill_nan(None)
    for column in shown:
        header = (headers or {}).get(column.name, column.name.replace("_", " "))
        table.add_column(header, justify="right" if column.dtype.is_float() else "left")
    for row in shown.iter_rows(named=True):
        table.add_row(*("" if v is None else formats[name].format(v) for name, v in row.items()))
    say(table)
