"""Step 1: from the user's X and y to partitions of the series, on one calendar."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw

from skforecast_hier._extras import require_extra
from skforecast_hier._panel import Keys, Rows, as_table, require_columns, take_rows
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.forecasting._assortment import Assortment
from skforecast_hier.forecasting._execution import (
    WHOLE,
    DaskPartitions,
    Partitions,
    is_distributed,
    split_rows,
)
from skforecast_hier.forecasting._partition import Partition, read_partition
from skforecast_hier.forecasting._settings import Settings

_TARGET = "_target"
#: Besides one horizon, a history needs this many periods: to learn from, and to hold out.
_SPARE_PERIODS = 3


def read_sales(X: Frame, y: Any, settings: Settings) -> Assortment:
    """Decode a local or a Dask frame."""
    if is_distributed(X):
        return Assortment.survey(*_read_on_workers(X, y, settings), settings.levels)
    table = as_table(X)
    rows = Rows.read(table, settings.id_cols, settings.time_col, settings.tags, settings.freq)
    rows, target = _with_season(rows, settings), rows.target(y)
    if settings.partition_by:
        pieces = split_rows(rows.keys, settings.partition_by, rows.series)
        partitions = Partitions(dict.fromkeys(pieces), settings.n_jobs).advance(
            lambda _, *arguments: read_partition(*arguments),  # the rows are cut only when due
            lambda key: (
                (take_rows(table, pieces[key]), target[pieces[key]]),
                settings,
                rows.calendar,
                rows.shape[1],
            ),
        )
    else:  # the rows are decoded already
        whole = Partition.from_rows(table, rows, target, settings)
        partitions = Partitions({WHOLE: whole}, settings.n_jobs)
    return Assortment.survey(rows, partitions, settings.levels)


def _with_season(rows: Rows, settings: Settings) -> Rows:
    """Check that the history is long enough, and give its calendar the user's season."""
    if (n_periods := rows.shape[1]) < settings.horizon + _SPARE_PERIODS:
        raise ValueError(
            f"Too little history: {settings.time_col!r} spans {n_periods} periods "
            f"({rows.calendar}), also for the series {rows.keys.labels[0]!r}, and "
            f"horizon={settings.horizon} needs at least {settings.horizon + _SPARE_PERIODS}. Pass "
            "more history, or lower horizon."
        )
    return replace(rows, calendar=replace(rows.calendar, season_length=settings.season_length))


def _read_on_workers(X: Any, y: Any, settings: Settings) -> tuple[Rows, Partitions]:
    """Find a Dask frame's series and dates, and gather each partition's rows on a worker."""
    dask, key_cols, time_col = (
        require_extra("dask", "dask"),
        settings.id_cols + settings.tags,
        settings.time_col,
    )
    if not settings.partition_by:
        raise ValueError(
            "A Dask DataFrame needs partition_by=, such as ['store'], whose groups each fit in a "
            "worker's memory. Or collect it with .compute()."
        )
    wanted = [*key_cols, time_col, *settings.covariates]
    require_columns(nw.from_native(X._meta), wanted, "It is named in the forecaster's parameters.")
    if not dask.is_dask_collection(y):
        raise TypeError("With a Dask DataFrame as X, y must be a column of the same frame.")
    blocks = X[wanted].assign(**{_TARGET: y}).to_delayed()
    outlines = dask.compute(*(dask.delayed(_outline)(b, key_cols, time_col) for b in blocks))

    pieces: dict[str, list[Any]] = {}
    for block, (series, _) in zip(blocks, outlines, strict=True):
        for key in _split_block(series, settings.partition_by):
            pieces.setdefault(key, []).append(
                dask.delayed(_select)(block, settings.partition_by, key)
            )
    series, dates = (as_table(_stacked(frames)) for frames in zip(*outlines, strict=True))
    rows = _with_season(
        Rows.read_outline(dates, settings.id_cols, time_col, settings.freq), settings
    )
    parts = {key: dask.delayed(_with_target)(pieces[key]) for key in sorted(pieces)}
    partitions = DaskPartitions(parts).advance(
        read_partition, lambda _: (settings, rows.calendar, rows.shape[1])
    )
    return replace(rows, keys=Keys.read(series, settings.id_cols, settings.tags)[0]), partitions


def _outline(block: Frame, key_cols: list[str], time_col: str) -> tuple[Frame, Frame]:
    """Give a row for each of a block's series, and one for each of its dates."""
    return block[key_cols].drop_duplicates(), block[[*key_cols, time_col]].drop_duplicates(time_col)


def _split_block(block: Frame, partition_by: list[str]) -> dict[str, Ints]:
    if not len(block):
        return {}
    keys, groups = Keys.read(as_table(block), partition_by)
    return split_rows(keys, partition_by, groups)


def _select(block: Frame, partition_by: list[str], key: str) -> Frame:
    return block.iloc[_split_block(block, partition_by)[key]]


def _stacked(frames: Any) -> Frame:
    return require_extra("pandas", "dask").concat([f for f in frames if len(f)], ignore_index=True)


def _with_target(frames: list[Frame]) -> tuple[Frame, Any]:
    frame = _stacked(frames)
    return frame, frame.pop(_TARGET).rename("y")
