"""From the user's X and y to partitions on one calendar."""

from dataclasses import dataclass, replace
from typing import Any

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import as_table
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._rows import Rows
from skforecast_hier.forecasting._distributed import is_distributed, scatter
from skforecast_hier.forecasting._part import decoded_part, read_part
from skforecast_hier.forecasting._partitions import WHOLE, Partitions, split
from skforecast_hier.forecasting._schema import Schema


@dataclass(frozen=True, eq=False)
class History:
    """All the series, their calendar, and the partitions that hold their sales."""

    keys: Keys
    calendar: Calendar
    n_periods: int
    partitions: Partitions


def read_history(X: Any, y: Any, schema: Schema, forecaster: Any) -> History:
    """Decode a local or a Dask frame."""
    if is_distributed(X):
        keys, outline, remote = scatter(X, y, schema, forecaster.freq)
        return _read_parts(keys, _on_calendar(outline, schema, forecaster), remote, schema)
    table = as_table(X)
    rows = Rows.read(table, schema.id_cols, schema.time_col, schema.tags, forecaster.freq)
    target, rows = rows.target(y), _on_calendar(rows, schema, forecaster)
    if schema.partition_by:
        slices = _Slices(split(rows.keys, schema.partition_by, rows.series), table, target)
        return _read_parts(rows.keys, rows, Partitions(slices, forecaster.n_jobs), schema)
    whole = Partitions({WHOLE: decoded_part(table, rows, target, schema)}, forecaster.n_jobs)
    return History(rows.keys, rows.calendar, rows.shape[1], whole)


def _on_calendar(rows: Rows, schema: Schema, forecaster: Any) -> Rows:
    """Check that the history is long enough, and give its calendar the user's season."""
    if (n_periods := rows.shape[1]) < schema.horizon + 3:
        raise ValueError(
            f"Too little history: {schema.time_col!r} spans {n_periods} periods ({rows.calendar}), "
            f"also for the series {rows.keys.labels[0]!r}, and horizon={schema.horizon} needs at "
            f"least {schema.horizon + 3}. Pass more history, or lower horizon."
        )
    return replace(rows, calendar=replace(rows.calendar, season_length=forecaster.season_length))


def _read_parts(keys: Keys, dates: Rows, sources: Partitions, schema: Schema) -> History:
    calendar, n_periods = dates.calendar, dates.shape[1]
    parts = sources.advance(read_part, lambda _: (schema, calendar, n_periods))
    return History(keys, calendar, n_periods, parts)


class _Slices(dict):
    """Each partition's rows and target, cut only when they are asked for."""

    def __init__(self, rows: Any, table: Any, target: Any) -> None:
        super().__init__(rows)
        self.table, self.target = table, target

    def __getitem__(self, key: str) -> tuple[Any, Any]:
        rows = super().__getitem__(key)
        return self.table[rows].to_native(), self.target[rows]
