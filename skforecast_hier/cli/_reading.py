"""From a file's cells to a long, typed frame with the columns that the options name."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from skforecast_hier._panel import END, listing
from skforecast_hier._typing import Frame
from skforecast_hier.cli._dates import only_order, parse, to_times
from skforecast_hier.cli._files import read_file
from skforecast_hier.cli._numbers import CellError, as_text, decimal_mark, looks_numeric, to_numbers
from skforecast_hier.cli._options import Options
from skforecast_hier.cli._source import Source, plain_name

_LINE = "_line"
_TOTALS = ["total", "totals", "grand total", "sum"]
#: A month, a quarter or a week, such as 2024-06, Jun 2024 or 2024Q2.
_NO_DAY = r"^(\w+\W+\w+|\d{4}[MQW]?\d\d|\d{4}Q\d)$"
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def open_table(
    path: Path, options: Options, text: Sequence[str], others: Sequence[str] = ()
) -> Source:
    """Find a file's table, which may have the columns of `text`, the date and some `others`."""
    sheet = options.sheet if (options.sales or options.forecasts) in (None, path) else None
    source = read_file(path, [*text, options.time, *others], text, sheet, options.encoding)
    if source.frame.is_empty():
        raise ValueError(f"{path} has no rows.")
    return source


def read_table(
    file: Path | Source,
    options: Options,
    *,
    keys: Sequence[str],
    numbers: Sequence[str] = (),
    optional: Sequence[str] = (),
    covariates: Sequence[str] = (),
    dates: Sequence[str] = (),
    like: pl.Series | None = None,
    dated: bool = True,
) -> pl.DataFrame:
    """Read the columns that a command needs, under the names that the user gave.

    Parameters
    ----------
    keys, optional : list of str
        Columns of text that must be there, and that may be.
    numbers : list of str
        Columns of numbers. A wide file's cells go in the first.
    covariates : list of str
        Columns of numbers or text.
    dates : list of str
        Further columns of dates that may be there.
    like : Series, optional
        The dates of the sales, if this is another file. They help to read its own.
    dated : bool
        Whether the table has a column of dates at all.
    """
    time, text = options.time, [*keys, *optional]
    source = file if isinstance(file, Source) else open_table(file, options, text, numbers)
    path = source.path
    frame = _renamed(source, [*text, time, options.target, *numbers, *covariates, *dates])
    if END in dates and END not in frame.columns:
        frame = frame.rename(
            {name: END for name in frame.columns if plain_name(name) == plain_name(f"{time}_end")}
        )
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    blank = [
        pl.col(name).is_null()
        if dtype != pl.String
        else pl.col(name).str.strip_chars().fill_null("") == ""
        for name, dtype in frame.schema.items()
    ]
    frame = frame.with_row_index(_LINE, source.first_line).filter(~pl.all_horizontal(blank))
    if frame.is_empty():
        raise ValueError(f"{path} has no rows.")
    if is_wide := dated and time not in frame.columns and bool(numbers):
        frame = _unpivoted(frame, source, options, numbers[0])
    if absent := [
        name
        for name in (*keys, *[time] * dated, *numbers, *covariates)
        if name not in frame.columns
    ]:
        raise ValueError(
            f"{path} has no column {listing(absent)}; it has {listing(source.frame.columns, 12)}. "
            "Add or rename it, or check the options that name columns, such as --id and --target."
        )
    text = [name for name in dict.fromkeys(text) if name in frame.columns]
    dates = [*[time] * dated, *(name for name in dates if name in frame.columns)]
    frame = frame.select(*dict.fromkeys([_LINE, *text, *dates, *numbers, *covariates]))
    frame = frame.with_columns(
        _trimmed(frame[name]) for name in (*text, *covariates) if frame[name].dtype == pl.String
    )
    frame = _with_numbers(frame, source, options.decimal, numbers, covariates)
    for name in [*keys, *{options.target} & set(numbers)]:
        if frame[name].is_null().all() and (like is None or name in numbers):
            raise ValueError(f"{path}: the column {name!r} is empty in every row. Fill it in.")
    if is_wide and numbers[0] == options.target:
        _refuse_zeros_to_come(frame, source, time, numbers[0])
    order = options.date_order
    if END in dates and frame[END].dtype == frame[time].dtype == pl.String:
        # A span's days need not be on the sales' calendar, so they show the order between them.
        order = order or only_order(pl.concat([frame[time], frame[END]]))
    return frame.with_columns(_dates(frame, name, source, order, like) for name in dates).drop(
        _LINE
    )


def as_polars(frame: Frame) -> pl.DataFrame:
    """Convert a result that comes as pandas, as those from a Dask frame do."""
    frame = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)
    return pl.DataFrame([_as_days(column) for column in frame])


def _as_days(column: pl.Series) -> pl.Series:
    at_midnight = column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all()
    return column.dt.date() if at_midnight else column


def _renamed(source: Source, wanted: Sequence[str]) -> pl.DataFrame:
    renames: dict[str, str] = {}
    for name in wanted:
        alike = [
            column for column in source.frame.columns if plain_name(column) == plain_name(name)
        ]
        alike = [column for column in alike if column.strip() == name] or alike
        if len(alike) > 1:
            raise ValueError(f"{source.path} has the column {name!r} twice. Delete or rename one.")
        renames |= dict.fromkeys(alike, name)
    return source.frame.rename(renames)


def _trimmed(column: pl.Series) -> pl.Series:
    """Drop outer spaces, and the apostrophe that keeps a name such as =1+1 text in a CSV."""
    cells = column.drop_nulls().unique()
    clean = (
        cells.str.replace_all("[\u00a0\u202f]", " ")
        .str.strip_chars()
        .str.replace(r"^'([=+\-@])", "${1}")
        .str.normalize("NFC")
        .replace("", None)
    )
    return column if clean.equals(cells) else column.replace(cells, clean)


def _unpivoted(frame: pl.DataFrame, source: Source, options: Options, value: str) -> pl.DataFrame:
    """Make a row for each cell under a header that is a period. An empty cell gets none."""
    readings = zip(
        frame.columns, parse(frame.columns, "dmy"), parse(frame.columns, "mdy"), strict=True
    )
    periods = [name for name, *dates in readings if any(dates) or name.strip().isdigit()]
    if not periods or value in frame.columns:
        return frame
    others = [name for name in frame.columns if name not in periods]
    if stray := [
        name
        for name in frame.columns[
            frame.columns.index(periods[0]) : frame.columns.index(periods[-1])
        ]
        if name in others
    ]:
        raise ValueError(
            f"{source.path} has the column {listing(stray)} among its periods. Write it as a date, "
            "or delete it."
        )
    last = frame[-1].select(pl.col(pl.String).str.strip_chars().str.to_lowercase().is_in(_TOTALS))
    if any(last.row(0) if last.width else []):
        raise ValueError(
            f"{source.path}, line {frame[_LINE][-1]}: this total would be counted as a series. "
            "Delete the line."
        )
    if any(frame[name].dtype == pl.String for name in periods):
        frame = frame.with_columns(as_text(frame[name]) for name in periods)
    cells = frame.unpivot(periods, index=others, variable_name=options.time, value_name=value)
    return cells.filter(pl.col(value).cast(pl.String).str.strip_chars() != "")


def _refuse_zeros_to_come(cells: pl.DataFrame, source: Source, time: str, value: str) -> None:
    """Refuse last columns of nothing but zeros, if they are more than any closure before."""
    periods = cells.group_by(time, maintain_order=True).agg(
        idle=(pl.col(value).fill_null(0) == 0).all()
    )
    runs = periods["idle"].rle().struct.unnest()
    *earlier, last = runs.filter("value")["len"].to_list() or [0]
    if len(runs) > 1 and runs["value"][-1] and last > max(earlier, default=1):
        raise ValueError(
            f"{source.path} has only zeros in its last {last} periods, from "
            f"{periods[time][-last]}. Delete those columns if they are still to come. If nothing "
            "sold, write the file with a row per period."
        )


def _converted(
    frame: pl.DataFrame, name: str, source: Source, convert: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    try:
        return convert(frame[name]).alias(name)
    except CellError as error:
        lines = frame.filter(pl.col(name) == error.value)[_LINE]
        where = f", line {lines[0]}" if len(lines) else ""
        raise ValueError(
            f"{source.path}{where}: {listing([error.value])} in the column {name!r} {error}."
        ) from None


def _with_numbers(
    frame: pl.DataFrame,
    source: Source,
    decimal: str | None,
    numbers: Sequence[str],
    covariates: Sequence[str],
) -> pl.DataFrame:
    def is_text(name: str) -> bool:
        return bool(frame[name].dtype == pl.String)

    for name in filter(is_text, covariates):
        lower = frame[name].str.to_lowercase()
        if lower.drop_nulls().unique().is_in(list(_FLAGS)).all():
            frame = frame.with_columns(
                lower.replace_strict(_FLAGS, default=None, return_dtype=pl.Float64)
            )
    numeric = [
        *filter(is_text, numbers),
        *(name for name in filter(is_text, covariates) if looks_numeric(frame[name])),
    ]
    mark = decimal or decimal_mark([frame[name] for name in numeric], source.delimiter)
    return frame.with_columns(
        _converted(frame, name, source, lambda column: to_numbers(column, mark)) for name in numeric
    )


def _dates(
    frame: pl.DataFrame, name: str, source: Source, order: str | None, like: pl.Series | None
) -> pl.Series:
    dates = frame[name]
    if dates.dtype == pl.String:
        dates = dates.str.strip_chars().replace("", None)
    if dates.is_null().all() and name == END:
        return dates
    if (empty := dates.is_null()).any() and name != END:
        raise ValueError(
            f"{source.path}, line {frame[_LINE].filter(empty)[0]}: the column {name!r} is empty. "
            "Fill it in, or delete the line."
        )
    if name == END and dates.dtype == pl.String and (vague := dates.str.contains(_NO_DAY)).any():
        raise ValueError(
            f"{source.path}, line {frame[_LINE].filter(vague)[0]}: {dates.filter(vague)[0]!r} "
            f"in the column {name!r} is no day. Write the span's last day, such as 2024-06-30."
        )
    if dates.dtype.is_numeric() and (dates % 1 == 0).all():
        dates = dates.cast(pl.Int64).cast(pl.String)
    if dates.dtype == pl.String:
        dates = _converted(
            frame.with_columns(dates), name, source, lambda column: to_times(column, order, like)
        )
    zone = getattr(getattr(like, "dtype", None), "time_zone", None)
    if zone and dates.dtype == pl.Datetime(time_zone=None):  # by the same clock as the sales
        dates = dates.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return _as_days(dates)
