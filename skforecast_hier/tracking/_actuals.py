"""What each node of some plans has sold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from skforecast_hier._errors import warn
from skforecast_hier._panel import (
    Coded,
    Keys,
    Panel,
    Rows,
    Spans,
    Table,
    listing,
    positions,
    sales_grid,
    since_first_sale,
    take_series,
    zero_filled,
)
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._levels import TOTAL, tag_columns
from skforecast_hier.metrics._outcome import is_available
from skforecast_hier.metrics._past import SalesSoFar
from skforecast_hier.metrics._scales import SCALES, past_scales
from skforecast_hier.sales import SalesDataWarning
from skforecast_hier.sales._strays import real_length, stray_finding
from skforecast_hier.tracking._plans import Plans


@dataclass(frozen=True, eq=False)
class Actuals:
    """The sales of the plans' hierarchy.

    Attributes
    ----------
    history : Panel
        The sales as a forecaster reads them, which are unobserved before a series' first.
    sold : ndarray of shape (n_spans, n_series)
        The sales in each span of the plans, or NaN if any part of it is not to be scored.
    is_over : ndarray of shape (n_spans,)
        Whether the sales cover all of the span.
    n_periods : ndarray of shape (n_spans,)
        The span's length in periods.
    node : ndarray of shape (n_rows,)
        The node of each row of the plans, or -1 for a group that has no series any more.
    """

    hierarchy: Hierarchy
    history: Panel
    sold: Floats
    is_over: Mask
    n_periods: Floats
    node: Ints

    @classmethod
    def read(
        cls,
        table: Table,
        rows: Rows,
        target: Floats,
        plans: Plans,
        levels: Sequence[Sequence[str]],
        gaps: str,
        available_col: str | None,
    ) -> Self:
        """Sum a decoded sales table over the plans' spans."""
        if (n_periods := real_length(np.bincount(rows.period))) < rows.shape[1]:
            found = stray_finding(rows, n_periods, int(np.sum(rows.period >= n_periods)))
            warn(found.message, SalesDataWarning)
        keys = _with_planned_series(rows.keys, plans, levels)
        rows = replace(rows, keys=keys)
        sales = sales_grid(table, rows, target, gaps)[:, :n_periods]
        is_unscored = (
            np.isnan(sales) | ~rows.grid(is_available(table, available_col), True)[:, :n_periods]
        )
        periods = Spans.of_periods(rows.calendar, np.arange(n_periods))
        shares = plans.spans.shares(periods)
        is_over = (plans.spans.start >= periods.start[0]) & (plans.spans.stop <= periods.stop[-1])
        is_scored = is_over[:, None] & (shares @ is_unscored.T == 0)
        sold = np.where(is_scored, shares @ zero_filled(sales).T, np.nan)
        sales[~since_first_sale(sales)] = np.nan

        hierarchy = Hierarchy.from_keys(keys, levels)
        node = positions(plans.nodes.names, hierarchy.labels)[plans.nodes.codes]
        _refuse_other_names(plans, node, hierarchy, np.asarray(rows.present.any(axis=1)))
        lengths = plans.spans.length / periods.length.mean()
        lengths = lengths.round() if rows.calendar.unit == "month" else lengths
        return cls(hierarchy, Panel(keys, rows.calendar, sales, {}), sold, is_over, lengths, node)

    @cached_property
    def _node_history(self) -> Floats:
        return self.hierarchy.sum_up(self.history.sales.T).T

    @property
    def series_rows(self) -> Mask:
        """Flag the plans' rows that are series."""
        return self.node >= self.hierarchy.n_aggregates

    def by_row(self, plans: Plans) -> Floats:
        """Give each row's actual.

        An aggregate has none if it has a series that is not scored, and whose own forecast is not
        there to take out of the aggregate's.
        """
        hierarchy = self.hierarchy
        sold = np.where(self.node < 0, 0, hierarchy.sum_up(self.sold)[plans.span, self.node])
        is_unscored = np.isnan(self.sold) & self.is_over[:, None]
        for origin in np.unique(plans.origin) if is_unscored.any() else []:
            own, is_stuck = plans.origin == origin, is_unscored & (self.history.launch <= origin)
            series = own & self.series_rows
            is_stuck[plans.span[series], self.node[series] - hierarchy.n_aggregates] = False
            sold[own & (hierarchy.sum_up(is_stuck)[plans.span, self.node] > 0)] = np.nan
        return np.where(self.is_over[plans.span] & plans.is_complete, sold, np.nan)

    def left_out(self, plans: Plans, forecast: Floats) -> Floats:
        """Give the part of each aggregate's forecast that is for series which are not scored."""
        series, lost = self.node - self.hierarchy.n_aggregates, np.zeros(len(forecast))
        is_left_out = (
            (series >= 0)
            & np.isnan(self.sold[plans.span, series.clip(0)])
            & self.is_over[plans.span]
        )
        for origin in np.unique(plans.origin[is_left_out]):
            own, grid = is_left_out & (plans.origin == origin), np.zeros(self.sold.shape)
            grid[plans.span[own], series[own]] = forecast[own]
            above = (plans.origin == origin) & (series < 0) & (self.node >= 0)
            lost[above] = self.hierarchy.sum_up(grid)[plans.span[above], self.node[above]]
        return lost

    def yardsticks(self, plans: Plans, step: Ints) -> dict[str, Floats]:
        """Give seasonal naive and the errors' scales, if there are sales before every origin."""
        if plans.origin.min() < 1:
            return {}
        found = {
            name: np.zeros(len(step))
            for name in ["seasonal_naive"] * (not plans.has_ends) + [*SCALES]
        }
        for origin in np.unique(plans.origin):
            own = np.flatnonzero(plans.origin == origin)
            spans, first = np.unique(plans.span[own], return_index=True)
            horizon = max(round(self.n_periods[spans].sum()), 1)
            for name, values in past_scales(self._node_history[:, : origin + 1], horizon).items():
                found[name][own] = take_series(values, self.node[own], 0)
            if not plans.has_ends:
                steps = step[own[first]].clip(1)
                naive = SalesSoFar.of_panel(self.history.until(origin + 1)).seasonal_naive(
                    steps.max()
                )[steps - 1]
                is_left_out = np.isnan(self.sold[spans]) & self.is_over[spans, None]
                sums = self.hierarchy.sum_up(naive * ~is_left_out)
                sums[:, self.hierarchy.n_aggregates :] = naive
                cells = np.searchsorted(spans, plans.span[own]), self.node[own]
                found["seasonal_naive"][own] = sums[cells] * (self.node[own] >= 0)
        return found


def _with_planned_series(keys: Keys, plans: Plans, levels: Sequence[Sequence[str]]) -> Keys:
    """Add the plans' series that the sales lack, and from the plans any tags that they lack."""
    nodes, level = plans.nodes, plans.keys["level"].codes if "level" in plans.keys else None
    row = np.empty(len(nodes.names), dtype=np.intp)  # of each node, in its latest plan
    order = np.argsort(plans.origin, kind="stable")
    row[nodes.codes[order]] = order
    is_known = positions(nodes.names, keys.labels) >= 0
    is_series = np.array([name != TOTAL and "=" not in name for name in nodes.names])
    if is_series.any() and not is_known.any():
        raise ValueError(
            f"The sales have nothing like the plans' {listing(nodes.names[is_series], 3)}: their "
            f"series are {listing(keys.labels, 3)}. Spell the ids alike, with any leading zeros, "
            "and check " + parameter("id_col") + "."
        )
    is_series = is_series if level is None else np.isin(level[row], level[row[is_known]])
    labels = np.append(keys.labels, nodes.names[is_series & ~is_known])
    row, columns = take_series(row, positions(labels, nodes.names), -1), {}
    for name in tag_columns(levels):
        planned = plans.keys[name] if name in plans.keys else Coded(np.full(1, -1), labels[:0])
        text = np.append(planned.names, "")[
            take_series(planned.codes, row.clip(None, len(planned.codes) - 1), -1)
        ]
        if name in keys.columns:
            text[: len(keys)] = keys.columns[name].text()
        if (text == "").all():
            raise ValueError(
                f"Neither the sales nor the plans say which {name!r} each series has. Add that "
                "column to the sales."
            )
        values, codes = np.unique(text, return_inverse=True)
        columns[name] = Coded(codes, values)
    return Keys(labels, columns, keys.id_cols)


def _refuse_other_names(plans: Plans, node: Ints, hierarchy: Hierarchy, is_in_sales: Mask) -> None:
    """Refuse a level of which the sales have no node, as all of it would count as unsold."""
    level = plans.keys["level"].codes + 1 if "level" in plans.keys else np.zeros(len(node), int)
    has_sales = (node >= 0) & (abs(hierarchy.summing_matrix) @ is_in_sales > 0)[node]
    if (is_unknown := np.bincount(level, has_sales)[level] == 0).any():
        unknown = listing(dict.fromkeys(plans.nodes.text()[is_unknown]), 3)
        raise ValueError(
            f"The sales have nothing like the plans' {unknown}. Spell the tags alike in both, with "
            "any leading zeros."
        )
