"""Read long forecasts and their past, fold by fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import as_table, listing, require_columns, zero_filled
from skforecast_hier._typing import Floats, Frame, Mask
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import Layout, fold_columns


def read_forecasts(
    forecasts: Frame, hierarchy: Hierarchy, time_col: str, by: str | Sequence[str] | None
) -> Layout:
    """Decode a long frame of forecasts."""
    table = as_table(forecasts, "forecasts")
    return Layout.read(hierarchy, table, time_col, fold_columns(table, by))


def base_forecasts(
    layout: Layout, name: str, series_needed: bool = True, folds: Sequence[Any] | None = None
) -> Floats:
    """Spread a column of forecasts, in which a node has all of a fold's dates or none.

    `folds` may narrow that to some slots of each fold.
    """
    base, hierarchy = layout.wide(name), layout.hierarchy
    given: Any = ~np.isnan(base)
    for fold in folds or layout.folds:
        counts, present = given[fold].sum(axis=1), given[fold].any(axis=0)
        usual = counts > counts.max() / 2
        if (odd := present & (given[fold] != usual[:, None]).any(axis=0)).any():
            slots, node = np.arange(len(base))[fold], odd.argmax()
            raise ValueError(
                f"The node {hierarchy.labels[node]!r} has {name!r} for the dates "
                f"{listing(map(layout.date, slots[given[fold, node]]))}, but the others have it "
                f"for {listing(map(layout.date, slots[usual]))}. Give every node the same dates, "
                "or name the column that tells folds apart with by=."
            )
        absent = ~present[hierarchy.n_aggregates :]
        if series_needed and (absent.all() if layout.by else absent.any()):
            raise ValueError(
                f"The series {listing(hierarchy.labels[hierarchy.n_aggregates :][absent])} has no "
                f"{name!r}, so the others would be inflated to cover it. Forecast it, build the "
                "hierarchy without it, or split a level by historical shares with align(history=)."
            )
    return base


@dataclass(frozen=True, eq=False)
class Past:
    """Residuals or sales, of which each fold of `forecasts` may only see its own past."""

    layout: Layout
    forecasts: Layout
    name: str

    @classmethod
    def read(cls, frame: Frame, name: str, forecasts: Layout) -> Self:
        """Decode a long frame. If it has the fold columns, each fold has its own rows."""
        table = as_table(frame, name)
        shared = [column for column in forecasts.by if column in table.columns]
        by = shared or fold_columns(table, None)
        layout = Layout.read(forecasts.hierarchy, table, forecasts.times.name, by)
        if layout.times.dated != forecasts.times.dated:
            raise ValueError(
                f"The column {layout.times.name!r} holds dates in one of forecasts and {name}, "
                "and integers in the other. Use the same kind in both."
            )
        return cls(layout, forecasts, name)

    def before(self, fold: slice, *names: str) -> Floats:
        """The first of the columns `names` that exists, on the dates before the fold's first."""
        table = self.layout.table
        name = next((name for name in names if name in table.columns), names[-1])
        require_columns(table, [name], f"It holds the values of {self.name}.")
        values, slots = self.layout.wide(name), self.slots_before(fold)
        return values if slots.all() else values[slots]

    def slots_before(self, fold: slice) -> Mask:
        """Flag the slots that start before the fold does."""
        slots = self.layout.stamps < self.forecasts.stamps[fold].min()
        slots &= ~self.layout.has_end | self.forecasts.has_end[fold].any()
        same_fold = self.forecasts.rows_of_fold(self.layout.table[self.layout.slot_row], fold)
        if (own := slots & same_fold).any():
            slots = own
        if not slots.any():
            raise ValueError(
                f"No row of {self.name} is dated before {self.forecasts.date(fold.start)}, where "
                "the forecasts start, and later ones would leak into them. Pass earlier rows."
            )
        return slots

    def sales_before(self, fold: slice) -> Floats:
        """Past sales of every node, with zeros for the absent rows of series that had begun."""
        hierarchy = self.layout.hierarchy
        sales = self.before(fold, "y")[:, hierarchy.n_aggregates :]
        begun = np.maximum.accumulate(~np.isnan(sales), axis=0)
        return hierarchy.sum_up(np.where(begun, zero_filled(sales), np.nan))
