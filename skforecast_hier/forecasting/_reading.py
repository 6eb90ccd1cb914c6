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
        keys, rows, sources = scatter(X, y, schema, forecaster.freq)
    else:
        table = as_table(X)
        rows = Rows.read(table, schema.id_cols, schema.time_col, schema.tags, forecaster.freq)
        keys, target = rows.keys, rows.target(y)
    calendar, n_periods = (
        replace(rows.calendar, season_length=forecaster.season_length),
        rows.shape[1],
    )
    if n_periods < forecaster.horizon + 3:
        raise ValueError(
            f"Too little history: {schema.time_col!r} spans {n_periods} periods ({calendar}), also "
            f"for the series {keys.labels[0]!r}, and horizon={forecaster.horizon} needs at least "
            f"{forecaster.horizon + 3}. Pass more history, or lower horizon."
        )
    if not is_distributed(X):
        if not schema.partition_by:
            whole = decoded_part(table, replace(rows, calendar=calendar), target, schema)
            return History(keys, calendar, n_periods, Partitions({WHOLE: whole}, forecaster.n_jobs))
        sources = Partitions(split(keys, schema.partition_by, rows.series), forecaster.n_jobs)  # type: ignore[assignment]
        sources = replace(sources, parts=_Slices(sources.parts, table, target))
    return History(
        keys,
        calendar,
        n_periods,
        sources.advance(read_part, lambda _: (schema, calendar, n_periods)),
    )


class _Slices(dict):
    """Each partition's rows and target, cut only when they are asked for."""

    def __init__(self, rows: Any, table: Any, target: Any) -> None:
        super().__init__(rows)
        self.table, self.target = table, target

    def __getitem__(self, key: str) -> tuple[Any, Any]:
        rows = super().__getitem__(key)
        return self.table[rows].to_native(), self.target[rows]
