"""The one place that finishes a plan or a path: overrides, bounds, closures and whole units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import Calendar, Periods, Spans
from skforecast_hier._typing import Floats, Frame, Mask
from skforecast_hier.forecasting._overrides import read_overrides
from skforecast_hier.forecasting._source import Source
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._limits import node_limits
from skforecast_hier.reconciliation._proportions import ProportionalHold
from skforecast_hier.reconciliation._span_limits import SpanLimits
from skforecast_hier.reconciliation._whole_units import WholeUnits

_REMEDY = (
    "Correct or drop one of them. No series can sell less than nothing, and one that is closed "
    "sells only if an override names nothing that is open."
)


@dataclass(frozen=True, eq=False)
class Finisher:
    """What a plan must meet, and the ways to make the series' steps meet it.

    Attributes
    ----------
    planned : ndarray of shape (n_steps, n_series)
        The forecast before any override.
    is_shut : ndarray of shape (n_steps, n_series)
        The series that cannot sell at each step.
    limits : SpanLimits
        The bounds, and the overrides, which have the number of their row.
    """

    hierarchy: Hierarchy
    source: Source
    planned: Floats
    is_shut: Mask
    limits: SpanLimits

    @property
    def calendar(self) -> Calendar:
        """The calendar whose period 0 is the first step."""
        return self.source.future.rows.calendar

    @cached_property
    def steps(self) -> Spans:
        """The time that each step covers."""
        return Spans.of_periods(self.calendar, np.arange(len(self.planned)))

    @cached_property
    def prices(self) -> Floats:
        """The price at each step and series."""
        return self.source.prices(0, self.planned)

    @property
    def has_overrides(self) -> bool:
        """Whether any of the limits is an override."""
        return bool((self.limits.row >= 0).any())

    def cut(self, period: Any) -> Periods | None:
        """Read ``period=``, where None stands for the steps themselves."""
        if period is None:
            return None
        n_past, time_col = self.source.fitted.assortment.n_periods, self.source.time_col
        return Periods.cut(period, self.calendar, len(self.planned), n_past, time_col)

    def so_far(self, periods: Periods, in_money: bool = False) -> Floats:
        """Give what each series has already sold in each period."""
        sales = self.source.latest_sales(periods.n_past)
        if in_money and len(sales):
            sales = (
                sales
                * self.source.prices(len(sales), np.vstack([sales, self.planned]))[: len(sales)]
            )
        return periods.so_far(sales)

    def with_bounds(self, bounds: Mapping[str, Any]) -> Self:
        """Add bounds, as :class:`ReconcilerTransformer` takes them. A closed node has none."""
        hierarchy = self.hierarchy
        is_open = hierarchy.sum_up(~self.is_shut) > 0
        lower, upper = node_limits(
            hierarchy, 1.0 * is_open, nonnegative=False, fixed=None, bounds=bounds
        )
        sides = np.where(is_open, lower, -np.inf), np.where(is_open, upper, np.inf)
        return replace(self, limits=self.limits.joined(SpanLimits.from_grids(self.steps, *sides)))

    def with_overrides(self, frame: Frame) -> Self:
        """Add the overrides in a long frame. One that names only closed series opens them."""
        n_past, time_col = self.source.fitted.assortment.n_periods, self.source.time_col
        new = read_overrides(frame, self.hierarchy, self.calendar, self.steps, n_past, time_col)
        new = replace(new, so_far=self._sold_within(new))
        cells = new.on_cells(self.hierarchy, self.steps, _REMEDY)
        opens = (cells.shares @ ~self.is_shut.ravel() == 0) & ~np.isclose(new.lower, new.so_far)
        is_opened = (opens @ cells.shares > 0).reshape(self.is_shut.shape)
        return replace(self, limits=self.limits.joined(new), is_shut=self.is_shut & ~is_opened)

    def without_overrides(self) -> Self:
        """Keep only the bounds and the closures."""
        return replace(self, limits=self.limits.take(self.limits.row < 0))

    def hold(self, series: Floats) -> Floats:
        """Meet the limits, with the weeks and the series giving way in proportion."""
        if not len(self.limits):
            return series
        return self._proportional(series.ravel(), self._stand_ins).reshape(series.shape)

    def round(self, series: Floats) -> Floats:
        """Give whole units that still meet the limits."""
        return self._whole_units.round(series, ~self.is_shut)

    def totals(
        self,
        series: Floats,
        periods: Periods | None = None,
        so_far: Floats | float = 0,
        *,
        in_money: bool = False,
        whole: bool = False,
    ) -> Floats:
        """Sum the series' finished steps to every node, and to any longer `periods`."""
        values, spans = series * self.prices if in_money else series, self.steps
        if periods is not None:
            values, spans = so_far + periods.sum(values), periods.spans
        if whole:
            needs_rounding = not in_money and (values % 1).any()
            return self.hierarchy.sum_up(
                self._whole_units.round_sums(values, spans) if needs_rounding else values
            )
        # The limits hold but for rounding error, and an override should come back as it was given.
        limits = self.limits.take(self.limits.is_money == in_money)
        return limits.clip(self.hierarchy.sum_up(values), spans)

    @cached_property
    def _whole_units(self) -> WholeUnits:
        prices = self.prices if self.limits.is_money.any() else None
        return WholeUnits(self.hierarchy, self.steps, self.limits, _REMEDY, prices)

    @cached_property
    def _proportional(self) -> ProportionalHold:
        nonnegative = not self.source.fitted.task.signed
        return ProportionalHold(self._whole_units.cell_limits, ~self.is_shut.ravel(), nonnegative)

    @cached_property
    def _stand_ins(self) -> list[Floats]:
        """How to split a sum that has to sell where nothing does: as planned, or as usual."""
        usual = np.tile(np.abs(self.planned).mean(axis=0), len(self.planned))
        return [self.planned.ravel(), usual]

    def _sold_within(self, limits: SpanLimits) -> Floats:
        """Give what each limit's node has sold in its span up to the origin."""
        sold, n_past = np.zeros(len(limits)), self.source.fitted.assortment.n_periods
        for in_money in (False, True):
            rows = (limits.is_money == in_money) & (limits.spans.start < self.steps.start[0])
            if rows.any():
                span, example = (spans := limits.spans.take(rows)).distinct()
                periods = Periods.of_spans(
                    spans.take(example), self.calendar, len(self.steps), n_past
                )
                sold[rows] = self.hierarchy.sum_up(self.so_far(periods, in_money))[
                    span, limits.node[rows]
                ]
        return sold
