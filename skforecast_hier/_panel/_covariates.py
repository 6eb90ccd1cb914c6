"""Covariates on the grid, and the rules that fill the cells for which no value is given."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._blocks import blocks, for_blocks
from skforecast_hier._panel._columns import Coded, Column
from skforecast_hier._panel._exports import Draws
from skforecast_hier._panel._grids import carry_forward, differ, observed_median, since_first
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._spelling import Spelling
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier._wording import rule

#: What a covariate can be declared to be.
KINDS = ("event", "state", "quantity", "price", "category")
#: A covariate that is zero or empty on this share of the sales marks events, such as promotions.
EVENT_SHARE = 0.05
#: The regular value of a price is its median over this many of the latest periods.
REGULAR_PERIODS = 13
#: Whole numbers up to this are counts of days or the like.
LARGEST_COUNT = 31
#: A covariate is known only where something sold if it lacks in this share of this many zeros.
_EXPORT_SHARE, _EXPORT_ZEROS = 0.95, 30
#: A tag's series share a covariate only if each of its values is in this many rows on average.
_LEAST_REPEATS = 1.2
#: This many rows show of most columns that they differ within a series and between series.
_PROBED_ROWS = 100_000
#: This many series show whether a column's values mostly stay put, as prices do.
_PROBED_SERIES = 200


@dataclass(frozen=True, eq=False)
class Covariate:
    """A value for every cell of the grid.

    Attributes
    ----------
    values : ndarray of shape (n_series, n_periods) or (1, n_periods)
        A single row if it depends on the date alone.
    spelling : Spelling
    rest : float or None
        For events, the value when none is on. None for a quantity that persists, like a price.
    zero_is_empty : bool
        Whether 0 only stands for "no sale, so no value", as it does for a price.
    shared : bool
        Whether it depended on the date alone in the history.
    is_attribute : bool
        Whether it differs between series but never within one, like a brand.
    draws : Draws or None
        If it is known only where something sold, how the other cells are drawn.
    known : ndarray or None
        With `draws`, the cells of the history whose values were not drawn.
    """

    values: Floats
    spelling: Spelling = field(default_factory=Spelling)
    rest: float | None = None
    zero_is_empty: bool = False
    shared: bool = False
    is_attribute: bool = False
    draws: Draws | None = None
    known: Mask | None = None

    @property
    def categories(self) -> Array | None:
        """For text, what the codes in `values` stand for."""
        return self.spelling.categories

    @property
    def kind(self) -> str:
        """Which of `KINDS` this is."""
        if self.categories is not None:
            return "category"
        if self.rest is None:
            return "price" if self.zero_is_empty else "quantity"
        return "state" if self.rest == 1 else "event"

    @classmethod
    def read(
        cls,
        column: Column,
        rows: Rows,
        sold: Mask,
        dtype: Any = np.float32,
        *,
        kind: str | None = None,
        sales: Floats | None = None,
    ) -> Self:
        """Learn a column's kind from the rows that `sold`, unless it is given, and fill its grid.

        Given the grid of `sales`, values are drawn for the zeros that an export has left out.
        """
        spelling = Spelling.learn(column, kind)
        given = _checked(spelling, column, rows, kind).astype(dtype, copy=False)
        found = cls(np.empty((1, 0)), spelling, is_attribute=_is_attribute(given, rows))
        if kind not in (None, "category"):
            rest = {"event": 0.0, "state": 1.0}.get(str(kind))
            found = replace(found, rest=rest, zero_is_empty=kind == "price")
        if not found.is_attribute and (kind is None or found.categories is not None):
            found = found._with_kind(given, sold if sold.any() else ~sold, rows)
        values = found._spread(given, rows, shared=len(rows) > rows.shape[1])
        if len(values) > 1 and sales is not None and not found.is_attribute:
            zero = (sales == 0) & rows.busy_periods
            n_zero, known = np.count_nonzero(zero), found._known(values, rows.present)
            if (
                n_zero >= _EXPORT_ZEROS
                and np.count_nonzero(zero & ~known) >= _EXPORT_SHARE * n_zero
            ):
                found = replace(found, draws=Draws.learn(values, known, sales, zero, found.rest))
        found = found._completed(values, rows, sales)
        return replace(found, shared=len(values) < len(rows.keys))

    def _with_kind(self, given: Floats, sold: Mask, rows: Rows) -> Self:
        """Guess what an absent value means, from the values of the rows that sold."""
        seen = given if sold.all() else given[sold]
        empty, zeros = np.isnan(seen), np.count_nonzero(seen == 0) / len(seen)
        if self.categories is not None:
            usual: Any = np.bincount(np.where(empty, 0, seen + 1).astype(np.intp)).argmax() - 1.0
            usual = np.nan if empty.mean() >= EVENT_SHARE else usual
            return replace(self, rest=usual if (off := self.spelling.off_code()) is None else off)
        is_whole, lowest = bool((empty | (seen == np.round(seen))).all()), np.fmin.reduce(seen)
        is_count = is_whole and not (np.abs(seen) > LARGEST_COUNT).any()
        is_flag = is_count and not (np.abs(seen) > 1).any()
        if zeros >= EVENT_SHARE or (is_flag and empty.mean() >= EVENT_SHARE):
            return replace(self, rest=0.0)
        if empty.mean() >= EVENT_SHARE:
            return replace(self, rest=np.nan)
        if is_flag:  # nearly always on, like "open"
            return replace(self, rest=1.0)
        if is_count or not lowest > 0:
            return self
        # A stock of 0 is a stock. A price of 0 is none: prices stay put, or are averages of sales.
        is_average = not is_whole and bool((given == 0).any())
        return replace(self, zero_is_empty=is_average or _stays_put(given, sold, rows))

    def _spread(self, given: Floats, rows: Rows, shared: bool) -> Floats:
        """Grid the given values: as one row if `shared` and they do depend on the date alone."""
        if self.zero_is_empty and not given.all():
            given = np.where(given == 0, np.nan, given)
        if shared:
            by_date = np.full(rows.shape[1], np.nan, dtype=given.dtype)
            if _depends_only_on(rows.period, given, by_date):
                return by_date[None]
        return rows.grid(given)

    def _known(self, values: Floats, present: Mask) -> Mask:
        """Flag the cells with a value. For an event, a row's empty value says that it was off."""
        return ~np.isnan(values) if self.rest is None else present | ~np.isnan(values)

    def _completed(
        self, values: Floats, rows: Rows, sales: Floats | None, known: Mask | None = None
    ) -> Self:
        """Fill a grid in place: from siblings, then by drawing, and then by the kind's own rule."""
        if len(values) > 1 and len(rows) < values.size:
            _copy_from_siblings(values, rows)
        if self.draws is not None and sales is not None:
            known = self._known(values, rows.present if known is None else known | rows.present)
            self.draws.fill(values, known, (sales == 0) & ~known & rows.busy_periods, self.rest)
        if self.rest is not None:
            values[np.isnan(values)] = self.rest
        else:
            for block in blocks(*values.shape):
                own, is_empty = values[block], np.isnan(values[block])
                has_gap = (is_empty[:, 1:] > is_empty[:, :-1]).any(axis=1)
                own[has_gap] = carry_forward(own[has_gap])
        return replace(self, values=values, known=known if self.draws else None)

    def ahead(
        self,
        column: Column | None,
        rows: Rows | None,
        horizon: int,
        *,
        spread: bool = True,
        hindsight: bool = False,
    ) -> Self:
        """Append `horizon` periods, from rows that count periods from the first of them.

        Where no value is given, events are off and other quantities take their regular value,
        so that no promotion or holiday is carried forward. With `spread`, a value that depends on
        the date alone goes from any row to all series. With `hindsight`, the rows come from the
        same export as the history, so the cells without one are drawn as they were there.
        """
        past = self if rows is None else self.extended(len(rows.keys))
        if self.rest is None:
            usual = observed_median(past.values[:, -REGULAR_PERIODS:])
        else:
            usual = np.full(len(past.values), self.rest, dtype=past.values.dtype)
        values = np.repeat(usual[:, None], horizon, axis=1)
        if column is not None and rows is not None and len(rows):
            given = _checked(self.spelling, column, rows, self.kind)
            grid = self._spread(given.astype(values.dtype), rows, self.shared and spread)
            if hindsight and self.draws is not None:
                grid = self._drawn_ahead(grid, rows)
            values = np.broadcast_to(values, (len(grid), horizon)).copy()
            np.copyto(values[:, : grid.shape[1]], grid, where=~np.isnan(grid))
        history = np.broadcast_to(past.values, (len(values), past.values.shape[1]))
        return replace(self, values=np.hstack([history, values]))

    def _drawn_ahead(self, grid: Floats, rows: Rows) -> Floats:
        assert self.draws is not None
        _copy_from_siblings(grid, rows, after_first_row=False)
        known, values = self._known(grid, rows.present), np.hstack([self.values, grid])
        wanted = np.pad(~known & rows.busy_periods, [(0, 0), (self.values.shape[1], 0)])
        self.draws.fill(values, np.hstack([self.known, known]), wanted, self.rest)  # type: ignore[list-item]
        return values[:, self.values.shape[1] :]

    def restated(self, column: Column | None, rows: Rows, sales: Floats) -> Self:
        """Write further rows of history over the grid, which grows to the shape of `sales`."""
        given, spelling = np.empty(0), self.spelling
        if column is not None:
            was_ever_on = self.rest is None or bool(np.any(np.abs(self.values) > 0))
            spelling = spelling.widened(column, was_ever_on)
            given = _checked(spelling, column, rows, self.kind)
        past = self.extended(len(rows.keys)).values
        values, known = np.full(rows.shape, np.nan, dtype=past.dtype), np.zeros(rows.shape, bool)
        values[:, : past.shape[1]] = past
        if self.known is not None:
            known[: len(self.known), : past.shape[1]] = self.known
            values[~known] = np.nan
        values[rows.series, rows.period] = np.where(
            self.zero_is_empty & (given == 0), np.nan, given
        )
        if self.shared:
            by_date = np.fmax.reduce(values)
            values = by_date[None] if ((values == by_date) | np.isnan(values)).all() else values
        found = self._completed(values, rows, sales, known)
        return replace(found, spelling=spelling, shared=self.shared and len(values) == 1)

    def at(self, series: Ints, period: Ints) -> Floats:
        """Look cells up."""
        return self.values[0, period] if len(self.values) == 1 else self.values[series, period]

    def column(self, series: Ints, period: Ints) -> Floats | Coded:
        """Look cells up for a frame, spelled as they came."""
        return self.spelling.write(self.at(series, period))

    def extended(self, n_series: int) -> Self:
        """Add series that have no values."""
        if self.shared or n_series == len(self.values):
            return self
        padding = [(0, n_series - len(self.values)), (0, 0)]
        fill = np.nan if self.rest is None else self.rest
        return replace(self, values=np.pad(self.values, padding, constant_values=fill))

    def take(self, series: Any) -> Self:
        """Select series."""
        return self if len(self.values) == 1 else replace(self, values=self.values[series])


def _checked(spelling: Spelling, column: Column, rows: Rows, kind: str | None) -> Floats:
    """Read a value for each row, and refuse an infinity or a negative price."""
    values = rows.finite(spelling.read(column), column.name)
    if kind == "price" and (negative := values < 0).any():
        raise ValueError(
            f"The price {column.name!r} is {values[negative.argmax()]:g} for "
            f"{rows.describe(negative.argmax())}, but cannot be negative. Correct it or "
            "leave it empty. If the column is no price, pass "
            + rule("covariate_kinds", {column.name: "quantity"})
            + "."
        )
    return values


def _is_attribute(given: Floats, rows: Rows) -> bool:
    """Whether a column differs between series, but never within one, like a brand."""
    own = np.full(len(rows.keys), np.nan, dtype=given.dtype)
    return _depends_only_on(rows.series, given, own) and len(np.unique(own)) > 1


def _depends_only_on(groups: Ints, given: Floats, out: Floats) -> bool:
    """Write each group's value to `out`, and tell whether all its rows have that one.

    Most columns are ruled out by their first rows, which spares reading the rest.
    """
    for n_rows in min(_PROBED_ROWS, len(given)), len(given):
        for_blocks(lambda rows: out.put(groups[rows], given[rows]), n_rows, 1)
        if any(
            in_threads(lambda rows: differ(out[groups[rows]], given[rows]).any(), blocks(n_rows, 1))
        ):
            return False
    return True


def _stays_put(given: Floats, sold: Mask, rows: Rows) -> bool:
    """Whether most values of some series' sales equal the one before, or their series' median."""
    is_sampled = np.arange(len(rows.keys)) % (1 + len(rows.keys) // _PROBED_SERIES) == 0
    sample = np.flatnonzero(sold & is_sampled[rows.series])
    sample = sample[np.argsort(rows.cells(sample))]
    values, series = given[sample], rows.series[sample]
    middle = (np.searchsorted(series, series) + np.searchsorted(series, series, "right") - 1) // 2
    median = values[np.lexsort((values, series))][middle]
    n_same = max(np.count_nonzero(np.diff(values) == 0) + 1, np.count_nonzero(values == median))
    return bool(2 * n_same > len(values) + 1)


def _copy_from_siblings(values: Floats, rows: Rows, after_first_row: bool = True) -> None:
    """Fill absent rows in place, if a tag's series share values, like an item's promotions."""
    begun = since_first(rows.present) if after_first_row else True
    if not (absent := begun & ~rows.present & np.isnan(values)).any():
        return
    probe = np.flatnonzero(rows.present[:, period := rows.period[len(rows) // 2]])
    for groups in sorted(rows.keys.groupings()[1:], key=np.max):
        shared = np.full((groups.max() + 1, values.shape[1]), np.nan, dtype=values.dtype)
        # One period rules most tags out.
        if _depends_only_on(
            groups[probe], values[probe, period], shared[:, 0].copy()
        ) and _is_shared(values, rows, groups, shared):
            series, period = np.nonzero(absent)
            values[series, period] = shared[groups[series], period]
            return


def _is_shared(values: Floats, rows: Rows, groups: Ints, shared: Floats) -> bool:
    """Write each group's values to `shared`, and tell whether several series have just those."""

    def write(block: slice) -> None:
        series, period = np.nonzero(rows.present[block])
        shared[groups[block][series], period] = values[block][series, period]

    def differs(block: slice) -> bool:
        return bool((rows.present[block] & differ(values[block], shared[groups[block]])).any())

    for_blocks(write, *values.shape)
    is_repeated = len(rows) > _LEAST_REPEATS * np.count_nonzero(~np.isnan(shared))
    return bool(is_repeated) and not any(in_threads(differs, blocks(*values.shape)))
