"""One fold of a long frame whose rows are single periods and longer spans."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    Calendar,
    Spans,
    as_list,
    as_table,
    is_frame,
    name_rows,
    to_floats,
)
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import Layout
from skforecast_hier.reconciliation._across_time import project_across_time
from skforecast_hier.reconciliation._bounded import REMEDY, ConflictError
from skforecast_hier.reconciliation._covariance import node_variances, observed_residuals
from skforecast_hier.reconciliation._folds import Past
from skforecast_hier.reconciliation._limits import node_limits
from skforecast_hier.reconciliation._methods import FittedMethod, Limits, node_volume
from skforecast_hier.reconciliation._span_limits import SpanLimits
from skforecast_hier.reconciliation._whole_units import WholeUnits

_METHODS = "bottom_up", "ols", "wls_struct", "wls_volume", "wls_var"
#: Spans within this ratio of each other share their residuals, as months of 28 and 31 days do.
_ALIKE_LENGTHS = 1.11


@dataclass(frozen=True, eq=False)
class SpanFold:
    """The slots of one fold, with the single periods first.

    Those are the rows without a ``ds_end``, or if there are none the finest spans.
    """

    hierarchy: Hierarchy
    layout: Layout
    fold: slice
    slots: Ints
    spans: Spans
    n_periods: int
    calendar: Calendar | None

    @classmethod
    def read(
        cls, hierarchy: Hierarchy, layout: Layout, fold: slice, freq: str | int | None, label: str
    ) -> Self:
        """Find the single periods, and check that the other spans lie within them."""
        spans, calendar = layout.spans(fold, "forecasts", freq, label)
        single = np.flatnonzero(~layout.has_end[fold]) if calendar else spans.finest()
        order = np.append(single, np.setdiff1d(np.arange(len(spans)), single))
        slots, spans = fold.start + order, spans.take(order)
        found = cls(hierarchy, layout, fold, slots, spans, len(single), calendar)
        if (outside := found._is_outside(spans)).any():
            rows = name_rows(np.flatnonzero(np.isin(layout.slot, slots[outside])), "forecasts")
            raise ValueError(rows + f" ({spans.show(outside.argmax())}). " + found._outside_problem)
        return found

    @property
    def periods(self) -> Spans:
        """The spans of the single periods."""
        return self.spans.take(slice(self.n_periods))

    @property
    def shares(self) -> sparse.csr_array:
        """The share of each single period in each slot."""
        return self.spans.shares(self.periods)

    def _is_outside(self, spans: Spans) -> Any:
        return (spans.start < self.periods.start[0]) | (spans.stop > self.periods.stop[-1])

    @property
    def _outside_problem(self) -> str:
        return (
            "The span reaches outside the horizon of the single periods, which runs "
            f"{self.periods.show()}. Shorten it, or forecast those periods too. If a "
            "week's date is its last day, pass " + parameter("label", "end") + "."
        )

    def _limits(self, base: Floats, fixed: Any, bounds: Any) -> SpanLimits:
        """Read `fixed` and `bounds`, as labels or as frames, given the slots' base forecasts."""
        hierarchy, n_periods = self.hierarchy, self.n_periods
        limits = SpanLimits.none(self.spans.dated)
        if is_frame(bounds):
            limits = self._bounded_rows(bounds)
        elif bounds:
            grids = node_limits(
                hierarchy, base[:n_periods], nonnegative=False, fixed=None, bounds=bounds
            )
            limits = SpanLimits.from_grids(self.periods, *grids)
        if is_frame(fixed):
            limits = limits.joined(self._fixed_rows(fixed, base))
        elif len(as_list(fixed)):
            grids = node_limits(hierarchy, base, nonnegative=False, fixed=fixed, bounds=None)
            limits = limits.joined(SpanLimits.from_grids(self.spans, *grids))
        return limits

    def _read_rows(self, frame: Frame, name: str) -> SpanLimits:
        """Read the rows of a frame of limits that are for this fold."""
        layout, table = self.layout, as_table(frame, name)
        limits = SpanLimits.read(table, name, self.hierarchy, self.calendar, layout.times.name)
        is_outside = self._is_outside(limits.spans)
        if layout.by:  # the other rows are for other folds
            return limits.take(~is_outside & layout.rows_of_fold(table, self.fold))
        limits.refuse(is_outside, name, self.hierarchy, self._outside_problem)
        return limits

    def _bounded_rows(self, frame: Frame) -> SpanLimits:
        limits, table = self._read_rows(frame, "bounds"), as_table(frame)
        if not (sides := {"lower", "upper"} & set(table.columns)):
            raise ValueError("A frame of bounds needs the column 'lower', 'upper' or both.")
        given = {side: to_floats(table[side])[limits.row] for side in sides}
        lower, upper = given.get("lower", np.nan), given.get("upper", np.nan)
        return replace(
            limits, lower=np.fmax(limits.lower, lower), upper=np.fmin(limits.upper, upper)
        )

    def _fixed_rows(self, frame: Frame, base: Floats) -> SpanLimits:
        limits = self._read_rows(frame, "fixed")
        slot = self.spans.find(limits.spans)
        values = np.where(slot < 0, np.nan, base[slot, limits.node])
        problem = (
            "There is no such forecast to keep. Add it, or take it out of "
            + parameter("fixed")
            + "."
        )
        limits.refuse(np.isnan(values), "fixed", self.hierarchy, problem)
        return replace(limits, lower=values, upper=values)

    def _variances(self, method: str, base: Floats, past: Past | None, names: list[str]) -> Floats:
        """Give the diagonal of W, with a row for each slot."""
        if method not in _METHODS:
            raise ValueError(
                parameter("method", method)
                + " cannot reconcile across time, or take frames as "
                + parameter("fixed")
                + f" or bounds=. Use one of {', '.join(_METHODS)}."
            )
        hierarchy, periods, lengths = (
            self.hierarchy,
            base[: self.n_periods],
            self.shares.sum(axis=1),
        )
        if method == "ols":
            return np.ones_like(base)
        if method == "wls_var" and past is not None:
            return self._residual_variances(past, names)
        if method == "wls_struct":  # the number of cells in each sum
            is_given = ~np.isnan(periods[:1, hierarchy.n_aggregates :])
            return np.outer(lengths, abs(hierarchy.summing_matrix) @ is_given[0])
        return np.outer(
            lengths, FittedMethod.fit(hierarchy, method, node_volume(hierarchy, periods)).variances
        )

    def _residual_variances(self, past: Past, names: list[str]) -> Floats:
        """Take each span's from residuals of its length, or else scale those of the shortest."""
        rows = past.layout.slot_row[past.slots_before(self.fold)]
        table, time_col = past.layout.table[rows], self.layout.times.name
        spans = Spans.read(table, time_col, self.calendar, "residuals", rows)
        is_over = spans.stop <= self.periods.start[0]
        if not is_over.any():
            raise ValueError(
                "No row of residuals ends before the forecasts start, and later ones would leak "
                "into them. Pass earlier rows."
            )
        residuals, lengths = past.before(self.fold, *names)[is_over], spans.length[is_over]

        def of_length(length: int) -> tuple[Floats, Floats]:
            is_alike = np.abs(np.log(lengths / length)) < np.log(_ALIKE_LENGTHS)
            errors, counts = observed_residuals(residuals[is_alike])
            return node_variances(errors, counts, self.hierarchy), counts

        wanted, number = np.unique(self.spans.length, return_inverse=True)
        shortest, counts = of_length(lengths.min())
        variances = np.outer(wanted / lengths.min(), shortest)
        for row, length in zip(variances, wanted, strict=True):
            own, own_counts = of_length(length)
            is_known = (own_counts > 0) | (own_counts.any() & (counts == 0))
            row[is_known] = own[is_known]
        return variances[number]

    def reconciled(
        self,
        method: str,
        given: Limits,
        base: Floats,
        past: Past | None,
        names: list[str],
        whole_units: bool,
    ) -> tuple[Floats, Floats]:
        """Give every slot and node its coherent forecast: the exact one, and the finished one.

        `names` are columns of residuals in `past`.
        """
        hierarchy, periods, nonnegative = self.hierarchy, self.periods, given.nonnegative
        variances = self._variances(method, base, past, names)
        limits = self._limits(base, given.fixed, given.bounds)
        if method == "bottom_up":
            is_read = np.outer(np.arange(len(base)) < self.n_periods, hierarchy.is_series)
            base = np.where(is_read, base, np.nan)
        is_exact = bool(nonnegative) and (nonnegative != "clip" or len(limits) > 0)
        series = self._project(base, variances, limits, is_exact)
        series = series.clip(0) if nonnegative else series
        exact = limits.clip(hierarchy.sum_up(self.shares @ series), self.spans)
        if not whole_units:
            return exact, exact
        units = WholeUnits(hierarchy, periods, limits, REMEDY)
        sums = self.shares @ units.round(series)
        # Of the spans that cut periods, the finest are rounded, and the others are their sums.
        if (self.shares.data % 1).any():
            longer = np.arange(self.n_periods, len(base))
            finest = longer[self.spans.take(longer).finest()]
            whole = units.round_sums(sums[finest], self.spans.take(finest))
            is_sum = self.spans.take(longer).are_made_of(self.spans.take(finest))
            sums[longer[is_sum]] = (
                self.spans.take(longer[is_sum]).shares(self.spans.take(finest)) @ whole
            )
        return exact, hierarchy.sum_up(sums)

    def _project(
        self, base: Floats, variances: Floats, limits: SpanLimits, nonnegative: bool
    ) -> Floats:
        """Give the series' coherent single periods."""
        hierarchy, spans = self.hierarchy, self.spans
        # A span that has a limit, but no forecast, gets a slot of its own.
        new = limits.spans.take(spans.find(limits.spans) < 0)
        if len(new := new.take(new.distinct()[1])):
            spans, rows = spans.joined(new), [(0, len(new)), (0, 0)]
            base, variances = (
                np.pad(own, rows, constant_values=np.nan) for own in (base, variances)
            )
        lower, upper = np.full(base.shape, -np.inf), np.full(base.shape, np.inf)
        if nonnegative:
            lower[: self.n_periods, hierarchy.n_aggregates :] = 0
        cells = spans.find(limits.spans) * hierarchy.n_nodes + limits.node
        np.maximum.at(lower.reshape(-1), cells, limits.lower)
        np.minimum.at(upper.reshape(-1), cells, limits.upper)
        try:
            if (is_crossed := lower > upper).any():
                raise ConflictError("", nodes=np.flatnonzero(is_crossed))
            shares = spans.shares(self.periods)
            return project_across_time(hierarchy, shares, base, variances, lower, upper)
        except ConflictError as error:
            rows_at_fault = np.flatnonzero(np.isin(cells, error.nodes))
            raise limits.conflict(rows_at_fault, hierarchy, REMEDY) from None
