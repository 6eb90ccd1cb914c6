"""Some series' sales as they were read, and what the rules made of them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skforecast_hier._panel import (
    REGULAR_PERIODS,
    Calendar,
    Coded,
    Keys,
    Panel,
    Rows,
    Table,
    Times,
    as_list,
    as_table,
    check_target_absent,
    counts_are_signed,
    listing,
    narrowed,
    observed_mean,
    observed_median,
    require_columns,
    sign_counts,
    since_first_sale,
)
from skforecast_hier._typing import Floats, Frame, Ints, Mask
from skforecast_hier._wording import argument, parameter
from skforecast_hier.sales._closures import Closures
from skforecast_hier.sales._comparison import PAST_PERIODS
from skforecast_hier.sales._declared import Declared, read_availability
from skforecast_hier.sales._describing import covariate_findings, life_findings
from skforecast_hier.sales._findings import Finding
from skforecast_hier.sales._holidays import Holidays
from skforecast_hier.sales._last_period import find_unloaded, still_unloaded
from skforecast_hier.sales._outages import find_outages
from skforecast_hier.sales._rules import SalesRules
from skforecast_hier.sales._schema import Schema
from skforecast_hier.sales._spikes import find_spikes

#: A planned price this many times over or under the regular one is more likely in other units.
_ODD_PRICE_RATIO = 20
#: The series and the period of some cells.
Cells = tuple[Ints, Ints]
_NO_CELLS: Cells = np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Verdict:
    """Which cells of a panel are not to be believed, and why.

    Attributes
    ----------
    sign_counts : ndarray
        The `sign_counts` of the cells that are left.
    volume : float
        Their mean sum in a period.
    """

    closures: Closures
    outage: Mask
    spikes: Cells
    unloaded: Cells
    findings: list[Finding]
    sign_counts: Floats
    volume: float

    @classmethod
    def reach(
        cls, panel: Panel, declared: Declared, rules: SalesRules, earlier: Cells = _NO_CELLS
    ) -> Self:
        """Apply the rules in turn, each to the cells that those before it have left.

        `earlier` are the cells that were incomplete before an update, and have not been restated.
        """
        demand, available = declared.applied(panel), declared.available
        # A period that is declared unavailable is evidence of a habit, like any other closed one.
        shown = (
            demand.sales
            if available is None
            else np.where((available == 0) & since_first_sale(demand.sales), 0, demand.sales)
        )
        closures = Closures.find(replace(demand, sales=shown), rules)
        sales = np.where(closures.were_shut(demand), np.nan, demand.sales)
        left, findings = replace(demand, sales=sales), closures.findings(demand)

        spikes, unloaded = _NO_CELLS, still_unloaded(sales, earlier)
        sales[unloaded] = np.nan
        if rules.spike_ratio:
            spikes, found = find_spikes(left, rules.spike_ratio)
            sales[spikes], findings = np.nan, findings + found
        outage, counts = np.zeros(sales.shape, dtype=bool), sign_counts(sales)
        if rules.outage_chance:
            outage, found = find_outages(
                left, rules.outage_chance, None if available is None else available > 0
            )
            findings += found
        if rules.incomplete_periods and not counts_are_signed(counts):
            cells, found = find_unloaded(replace(left, outage=outage))
            sales[cells], findings = np.nan, findings + found
            unloaded = np.append(unloaded[0], cells[0]), np.append(unloaded[1], cells[1])
        findings += life_findings(left, declared.retired(panel.keys), declared.delisted(panel))
        volume = float(observed_mean(np.abs(sales[:, -PAST_PERIODS:]), default=0).sum(dtype=float))
        return cls(closures, outage, spikes, unloaded, findings, counts, volume)

    def applied(self, demand: Panel) -> Panel:
        """Give a copy of the sales in which those cells are unobserved, and the outages."""
        sales = np.where(self.closures.were_shut(demand), np.nan, demand.sales)
        sales[self.spikes] = sales[self.unloaded] = np.nan
        return replace(demand, sales=sales, outage=self.outage)


class FutureRows(NamedTuple):
    """One partition's share of ``X_future``: its values, and the cell of each row."""

    frame: Frame
    series: Ints
    period: Ints
    spread: bool  # whether a row's value of a chain-wide covariate holds for every series
    hindsight: bool  # whether the rows come from a sales table, after the fact
    regular: bool = False  # whether to put its events off, and its prices at their regular level

    def at_regular(self) -> "FutureRows":
        """Give the same rows, to be read with events off and at regular prices."""
        return self._replace(regular=True)


class Launches(NamedTuple):
    """The new series that belong to one partition, their positions among all, and their rows."""

    keys: Keys
    series: Ints
    rows: FutureRows


@dataclass(frozen=True, eq=False)
class SalesPartition:
    """The sales of some series as they were read, what was declared of them, and the verdict."""

    panel: Panel
    declared: Declared
    verdict: Verdict

    @classmethod
    def judged(cls, panel: Panel, declared: Declared, rules: SalesRules) -> "SalesPartition":
        """Apply the rules to the grids of :func:`read_grids`."""
        return SalesPartition(panel, declared, Verdict.reach(panel, declared, rules))

    def updated(self, piece: tuple[Frame, Any] | None, schema: Schema, n_periods: int) -> Self:
        """Write any new and restated rows with their sales over the history, and judge it again."""
        old, table, target = self.panel, None, np.empty(0)
        rows = Rows.empty(old.keys, old.calendar)
        if piece is not None:
            table = as_table(piece[0])
            rows = Rows.locate(table, old.keys, old.calendar, schema.time_col, old.n_periods - 1)
            target = rows.target(piece[1])
        rows = replace(rows, n_periods=n_periods)
        rows.check_unique(schema.time_col)
        panel, declared = (
            old.restated(table, rows, target, schema.gaps),
            self.declared.restated(table, rows, schema),
        )
        series, period = self.verdict.unloaded
        stands = ~rows.present[series, period]
        return self.with_sales(
            SalesPartition(
                panel,
                declared,
                Verdict.reach(panel, declared, schema.rules, (series[stands], period[stands])),
            )
        )

    def with_sales(self, newer: "SalesPartition") -> Self:
        """Take a newer history in place of this one."""
        return replace(self, panel=newer.panel, declared=newer.declared, verdict=newer.verdict)

    def evidence(self, holidays: Holidays | None) -> Panel:
        """Give the sales that effects are learned from: those believed, with returns as 0.

        Closures and outages are unobserved, but one that is confined to a holiday is its effect.
        """
        demand = self.declared.applied(self.panel)
        sales = self.verdict.applied(demand).sales
        sales.clip(0, out=sales)
        sales[self.verdict.outage] = np.nan
        if holidays is not None:
            is_silent = np.isnan(sales) & (demand.sales == 0)
            is_silent &= ~self.verdict.closures.gated(demand, slice(demand.n_periods))
            is_holiday, week = (
                holidays.periods(demand),
                demand.calendar.short_cycle(demand.n_periods),
            )
            otherwise = np.pad(is_silent & ~is_holiday, [(0, 0), (week, week)])
            sales[
                is_silent & is_holiday & ~otherwise[:, : -2 * week] & ~otherwise[:, 2 * week :]
            ] = 0
        return replace(demand, sales=sales)

    def set_aside(self) -> Mask:
        """Flag the cells whose sales were read, but count as unobserved."""
        demand = replace(self.declared, predecessors={}).applied(self.panel)
        is_unobserved = np.isnan(self.verdict.applied(demand).sales) | self.verdict.outage
        return is_unobserved & ~np.isnan(self.panel.sales)

    def findings(self, schema: Schema) -> list[Finding]:
        """Give the verdict's findings, and those about the covariates."""
        return self.verdict.findings + covariate_findings(
            self.panel, schema.vouched, schema.rules.known_afterwards
        )

    def ahead(self, panel: Any, future: FutureRows | None, horizon: int) -> Any:
        """Append the covariates of the horizon to a panel of these series, or of launches."""
        if future is None:
            return panel.with_future(horizon)
        table, rows = self._decoded(future)
        rows = replace(rows, keys=panel.keys)
        given = panel.with_future(
            horizon, table, rows, spread=future.spread, hindsight=future.hindsight
        )
        if not future.regular:
            return given
        gates = {gate.name for gate in self.verdict.closures.gates}
        regular = {
            name: covariate.ahead(None, None, horizon)
            for name, covariate in panel.covariates.items()
            if name not in gates
            and (covariate.kind in ("event", "price", "category") or name in panel.explained)
        }
        return replace(given, covariates=given.covariates | regular)

    def openness(
        self, extended: Panel, future: FutureRows | None, horizon: int, schema: Schema
    ) -> Floats:
        """Give the share of each future period in which each series can sell.

        `extended` is the result of :meth:`ahead`.
        """
        closures, declared = self.verdict.closures, self.declared
        share, given = np.full((self.panel.n_series, horizon), np.nan), {}
        if future is not None:
            table, rows = self._decoded(future, horizon)
            if schema.available_col in table.columns:
                share = rows.grid(read_availability(table[schema.available_col], rows))
            for name in (gate.name for gate in closures.gates):
                values = self.panel.covariates[name].spelling.read(table[name])
                given[name] = rows.grid(~np.isnan(values), False)
        # A flag that was on through past closed days, such as "in stock", opens no future one.
        may_open = declared.available is not None and closures.agree_with(
            ~(declared.available > 0), self.panel
        )
        shut = closures.will_be_shut(extended, horizon, given, (share > 0) & may_open)
        share = np.where(np.isnan(share), ~declared.delisted(self.panel)[:, None], share)
        return share * ~shut * ~declared.retired(self.panel.keys)[:, None]

    def unknown_categories(self, future: FutureRows | None) -> list[Finding]:
        """Report the future's text that the history never had, and a flag's further numbers."""
        if future is None:
            return []
        found = []
        for name, covariate in self.panel.covariates.items():
            column, spelling = as_table(future.frame)[name], covariate.spelling
            if spelling.words is not None and not covariate.is_attribute:
                unknown, effect = spelling.unknown(column), "it counts as absent"
            elif (spelling.read(column) > 1).any() and np.isin(covariate.values, (0, 1)).all():
                unknown = Coded.read(column).take(spelling.read(column) > 1).text()[:1]
                effect = "its effect is a guess"
            else:
                continue
            if len(unknown):
                message = (
                    f"The covariate {name!r} has {listing(unknown)} in "
                    + argument("X_future")
                    + f", which the history never had, so {effect}. Write it as the history does."
                )
                found.append(Finding("unknown_category", None, None, None, message, 1))
        return found

    def odd_prices(self, extended: Panel, prices: list[str]) -> list[Finding]:
        """Report future prices that seem to be in other units. `extended` is from :meth:`ahead`."""
        found = []
        for name in prices:
            past, ahead = np.split(extended.covariates[name].values, [extended.n_periods], axis=1)
            change = observed_median(ahead) / observed_median(past[:, -REGULAR_PERIODS:])
            if (is_odd := np.abs(np.log(change)) > np.log(_ODD_PRICE_RATIO)).any():
                message = (
                    "In "
                    + argument("X_future")
                    + f", {name!r} is {change[is_odd.argmax()]:.3g} times its regular value for "
                    f"{extended.keys.labels[is_odd.argmax()]!r}, and as far off for "
                    f"{is_odd.sum():,} series in all. Check that it has the units of the "
                    "history."
                )
                found.append(Finding("odd_price", None, None, None, message, 1))
        return found

    def _decoded(self, future: FutureRows, n_periods: int | None = None) -> tuple[Table, Rows]:
        calendar = self.panel.calendar.shifted(self.panel.n_periods)
        return as_table(future.frame), Rows(
            self.panel.keys, calendar, future.series, future.period, n_periods
        )


def read_partition(
    source: tuple[Frame, Any], schema: Schema, calendar: Calendar, n_periods: int
) -> SalesPartition:
    """Decode one partition's rows and target onto the calendar that all partitions share."""
    table = as_table(source[0])
    keys, series = Keys.read(table, schema.id_cols, schema.tags, schema.time_col)
    rows = Rows.place(keys, series, calendar, Times.read(table, schema.time_col))
    rows = replace(rows, n_periods=n_periods)
    rows.check_unique(schema.time_col)
    return SalesPartition.judged(
        *read_grids(table, rows, rows.target(source[1]), schema), schema.rules
    )


def read_grids(table: Table, rows: Rows, target: Floats, schema: Schema) -> tuple[Panel, Declared]:
    """Spread rows that are already decoded over grids of series by periods."""
    require_columns(
        table, schema.covariates, "Add it, or leave it out of " + parameter("covariates") + "."
    )
    require_columns(
        table,
        as_list(schema.predecessor_col),
        "It is named in " + parameter("predecessor_col") + ".",
    )
    check_target_absent(table, list(schema.covariates), target)
    panel = Panel.read(
        table, rows, narrowed(target), schema.covariates, schema.gaps, schema.rules.draw_covariates
    )
    for name, covariate in panel.covariates.items():
        if table.schema[name].is_temporal() and not covariate.is_attribute:
            raise ValueError(
                f"The covariate {name!r} holds dates, whose future values no model has "
                "seen. Turn it into a flag or a number of days, or leave it out with "
                + parameter("covariates")
                + "."
            )
    return panel, Declared().restated(table, rows, schema)
