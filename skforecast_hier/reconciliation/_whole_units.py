"""Whole units within limits, for single periods and for the longer periods that cut them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skforecast_hier._panel import Spans
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._rounding import round_series
from skforecast_hier.reconciliation._span_limits import CellLimits, SpanLimits


@dataclass(frozen=True, eq=False)
class WholeUnits:
    """Rounds arrays of `periods` by series. `remedy` is for limits that cannot all hold."""

    hierarchy: Hierarchy
    periods: Spans
    limits: SpanLimits
    remedy: str
    prices: Floats | None = None

    @cached_property
    def cell_limits(self) -> CellLimits:
        """The limits as sums of cells."""
        return self.limits.on_cells(self.hierarchy, self.periods, self.remedy, self.prices)

    def round(self, series: Floats, is_open: Mask | None = None) -> Floats:
        """Round the single periods."""
        limits = self.cell_limits if len(self.limits) else None
        return round_series(series, self.hierarchy, limits, is_open)

    def round_sums(self, sums: Floats, spans: Spans) -> Floats:
        """Round the series' sums over spans, which are fractions where a span cuts a period.

        The sums include what was sold so far. The limits in units on whole spans hold exactly.
        """
        limits = self.limits.take(~self.limits.is_money & self.limits.spans.are_made_of(spans))
        limits = replace(limits, so_far=np.zeros(len(limits)))
        return replace(self, periods=spans, limits=limits, prices=None).round(
            sums, np.abs(sums) > 0
        )
