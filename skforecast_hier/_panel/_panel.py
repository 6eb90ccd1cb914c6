"""A long sales table as grids of series by periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import (
    Coded,
    Table,
    is_number,
    to_floats,
)
from skforecast_hier._panel._covariates import Covariate
from skforecast_hier._panel._grids import first, narrowed
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._reserved import NOT_COVARIATES, SKIPPED
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._sales import has_sale, since_first_sale
from skforecast_hier._typing import Floats, Ints, Mask

#: This many sales show of nearly every column that it is not the target.
_PROBED_SALES = 1000


@dataclass(frozen=True, eq=False)
class Panel:
    """Sales and covariates, a row per series.

    Attributes
    ----------
    sales : ndarray of shape (n_series, n_periods)
        NaN where unobserved, which includes the periods before a series' first sale.
    covariates : dict of Covariate
        They may run on past the sales, into the periods to forecast.
    outage : ndarray of the shape of `sales`, or None
        The zeros that turned out to be a closure or a stock-out.
    explained : frozenset
        The covariates and parts of the date whose effect has been taken out of the sales, and that
        the automatic features therefore leave out.
    """

    keys: Keys
    calendar: Calendar
    sales: Floats
    covariates: dict[str, Covariate]
    outage: Mask | None = None
    explained: frozenset[str] = frozenset()

    @classmethod
    def read(
        cls,
        table: Table,
        rows: Rows,
        target: Floats,
        kinds: Mapping[str, str | None],
        gaps: str,
        draw: bool,
        dtype: Any = np.float32,
    ) -> Self:
        """Grid a decoded table. `kinds` has each covariate, with its kind if that is declared."""
        sales = sales_grid(table, rows, target, gaps)
        sales[~since_first_sale(sales)] = np.nan
        sold = has_sale(target)
        grids = {
            name: Covariate.read(
                table[name], rows, sold, dtype, kind=kind, sales=sales if draw else None
            )
            for name, kind in kinds.items()
        }
        return cls(rows.keys, rows.calendar, sales, grids)

    def restated(self, table: Table | None, rows: Rows, target: Floats, gaps: str) -> Self:
        """Write further rows, if there are any, over the grids, which grow to the rows' shape."""
        sales = sales_grid(table, rows, narrowed(target), gaps)
        sales = sales.astype(np.result_type(sales, self.sales), copy=False)
        known = np.s_[: self.n_series, : self.n_periods]
        np.copyto(sales[known], self.sales, where=~rows.present[known])
        sales[~since_first_sale(sales)] = np.nan
        covariates = {
            name: grid.restated(None if table is None else table[name], rows, sales)
            for name, grid in self.covariates.items()
        }
        return type(self)(rows.keys, self.calendar, sales, covariates)

    def with_future(
        self, horizon: int, table: Table | None = None, rows: Rows | None = None, **options: bool
    ) -> Self:
        """Append the covariates of `horizon` periods: from the table's `rows`, or else by rule."""
        covariates = {
            name: grid.ahead(None if table is None else table[name], rows, horizon, **options)
            for name, grid in self.covariates.items()
        }
        return replace(self, covariates=covariates)

    @property
    def n_series(self) -> int:
        """The number of series."""
        return len(self.sales)

    @property
    def n_periods(self) -> int:
        """The number of periods of history."""
        return int(self.sales.shape[1])

    @property
    def launch(self) -> Ints:
        """The first observed period of each series, or `n_periods` if it never sold."""
        return first(~np.isnan(self.sales))

    def cell_columns(self, series: Ints, period: Ints) -> dict[str, Any]:
        """Give the columns of a long frame of some cells: keys, ``ds`` and the covariates."""
        columns: dict[str, Any] = {
            "unique_id": Coded(series, self.keys.labels),
            "ds": self.calendar.write(period),
        }
        keys = {name: key.take(series) for name, key in self.keys.columns.items()}
        covariates = {name: grid.column(series, period) for name, grid in self.covariates.items()}
        return columns | {k: v for k, v in (keys | covariates).items() if k not in columns}

    def until(self, n_periods: int) -> Self:
        """Forget the sales from a period on."""
        outage = None if self.outage is None else self.outage[:, :n_periods]
        return replace(self, sales=self.sales[:, :n_periods], outage=outage)

    def extended(self, keys: Keys) -> Self:
        """Add the further series of `keys`, which have no history."""
        if len(keys) == self.n_series:
            return self
        padding = [(0, len(keys) - self.n_series), (0, 0)]
        return replace(
            self,
            keys=keys,
            sales=np.pad(self.sales, padding, constant_values=np.nan),
            covariates={name: grid.extended(len(keys)) for name, grid in self.covariates.items()},
            outage=None if self.outage is None else np.pad(self.outage, padding),
        )

    def take(self, series: Any) -> Self:
        """Select series."""
        return replace(
            self,
            keys=self.keys.take(series),
            sales=self.sales[series],
            covariates={name: grid.take(series) for name, grid in self.covariates.items()},
            outage=None if self.outage is None else self.outage[series],
        )


def other_columns(table: Table, *used: str) -> list[str]:
    """The columns that are neither `used` nor reserved."""
    return [name for name in table.columns if name not in (*used, *NOT_COVARIATES)]


def sales_grid(table: Table | None, rows: Rows, target: Floats, gaps: str) -> Floats:
    """Grid the target. A cell without a row is a zero, unless it is known to be unobserved."""
    sales = rows.grid(target, 0.0 if gaps == "zero" else np.nan)
    sales.reshape(-1)[skipped_cells(table, rows)] = np.nan
    return sales


def skipped_cells(table: Table | None, rows: Rows) -> Ints:
    """The flat cells that ``complete_panel`` dropped as unobserved."""
    if table is None or SKIPPED not in table.columns:
        return np.empty(0, dtype=np.intp)
    counts = np.minimum(np.nan_to_num(to_floats(table[SKIPPED])).astype(np.intp), rows.period)
    after = np.flatnonzero(counts)
    ends = np.cumsum(counts[after])
    cells = np.repeat(rows.cells(after) - ends, counts[after]) + np.arange(counts.sum())
    return cells[~rows.present.reshape(-1)[cells]]


def check_target_absent(table: Table, names: Sequence[str], target: Floats) -> None:
    """Refuse a column that is the target: a model would copy it, and learn nothing."""
    if not len(names):
        return
    sample = np.flatnonzero(has_sale(target))[:_PROBED_SALES]
    if len(np.unique(target[sample])) < 2:
        return
    for name in names:
        column = table[name]
        if (
            is_number(column)
            and np.allclose(to_floats(column[sample]), target[sample], rtol=1e-6, atol=0)
            and np.allclose(to_floats(column), target, rtol=1e-6, atol=0, equal_nan=True)
        ):
            raise ValueError(
                f"The column {name!r} of X is the target itself, which is not known in advance. "
                f"Drop {name!r} from X."
            )
