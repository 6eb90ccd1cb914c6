"""The files of one command, each read once and only when it is needed."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from skforecast_hier._panel import END, Rows, as_list, as_table, listing
from skforecast_hier._wording import parameter
from skforecast_hier.cli._findings import Remark
from skforecast_hier.cli._nodes import labelled, open_nodes, read_nodes
from skforecast_hier.cli._options import Options, names
from skforecast_hier.cli._reading import as_polars, open_table, read_table
from skforecast_hier.cli._source import Source, plain_name
from skforecast_hier.forecasting import ForecastResult, HierarchicalForecaster
from skforecast_hier.forecasting._forecaster import assortment_of, reach_of
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales import SalesDataWarning, aggregate_transactions
from skforecast_hier.sales._transactions import trading_days

_OVERRIDE_VALUES = ["forecast", "revenue"]


@dataclass
class Inputs:
    """Reads what the `options` name.

    Attributes
    ----------
    dates : Series or None
        Those of the history, once they are known. They help to read the other files' own.
    open_days : list of str
        The weekdays on which till lines have trade.
    first_day : date or None
        That of the first till line.
    remarks : list of Remark
        What reading has left out.
    """

    options: Options
    dates: pl.Series | None = None
    open_days: list[str] = field(default_factory=list)
    first_day: Any = None
    remarks: list[Remark] = field(default_factory=list)

    @cached_property
    def _future(self) -> Source | None:
        options = self.options
        return open_table(options.future, options, self._text) if options.future else None

    @cached_property
    def _overrides(self) -> Source | None:
        path = self.options.overrides
        return None if path is None else open_nodes(path, self.options, _OVERRIDE_VALUES)

    @property
    def _text(self) -> list[str]:
        options = self.options
        return [*options.keys, *options.optional_tags, *as_list(options.predecessor)]

    @property
    def _roles(self) -> list[str]:
        """The columns that are no covariates."""
        options = self.options
        return [*self._text, *as_list(options.available), options.time, options.target, "unique_id"]

    @property
    def needs_prices(self) -> bool:
        """Whether revenue is asked for, or is overridden."""
        return self.options.revenue or bool(self._overrides and self._overrides.has(["revenue"]))

    @property
    def planned(self) -> list[str]:
        """The covariates in the future's file, spelled as they are named if they are."""
        options = self.options
        named = {plain_name(name): name for name in [options.price_col, *names(options.covariates)]}
        found = self._future.others(self._roles) if self._future else []
        return [named.get(plain_name(name), name) for name in found]

    def covariates(self, with_price: bool = False) -> list[str]:
        """The columns that are named as known in advance, or are in the future's file."""
        price = [self.options.price_col] * with_price
        return list(dict.fromkeys([*self.planned, *names(self.options.covariates), *price]))

    def sales(self, covariates: Sequence[str], source: Source | None = None) -> pl.DataFrame:
        """Read the sales, and add them up if they are till lines."""
        options = self.options
        assert options.sales is not None
        source = source or open_table(options.sales, options, self._text, [options.target])
        sales = read_table(
            source,
            options,
            keys=options.keys
            if self.dates is None
            else options.ids,  # known series have their tags
            numbers=[options.target],
            optional=self._text,
            covariates=[*covariates, *as_list(options.available)],
            like=None if options.transactions else self.dates,
        )
        if source.has([options.time]) and (unused := source.others([*self._roles, *covariates])):
            message = (
                f"No use is made of {listing(unused, 12)}. Name any column that is known in "
                "advance with " + parameter("covariates") + "."
            )
            self.remarks.append(Remark("unused_column", message, len(unused), is_material=False))
        sales = self._added_up(sales, covariates) if options.transactions else sales
        self.dates = sales[options.time].unique() if self.dates is None else self.dates
        return sales

    def _added_up(self, lines: pl.DataFrame, covariates: Sequence[str]) -> pl.DataFrame:
        """Add till lines up, under the names of their own columns."""
        options = self.options
        if others := set(covariates) - {options.price_col} | set(as_list(options.available)):
            raise ValueError(
                f"Till lines give only the sales and their price, so {listing(others)} cannot be "
                "used. Name the price with --price, or add the lines up yourself."
            )
        if options.predecessor in lines.columns:  # a tag cannot be empty, and this says as much
            own = (
                pl.col(options.ids[-1])
                if len(options.ids) == 1
                else pl.concat_str(options.ids, separator="/")
            )
            named = pl.col(options.predecessor).drop_nulls().first().over(options.ids)
            lines = lines.with_columns(named.fill_null(own))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SalesDataWarning)
            sales = aggregate_transactions(
                lines,
                freq=str(options.freq),
                id_col=options.ids,
                time_col=options.time,
                target_col=options.target,
                price_col=options.price_col if covariates else None,
                tags=[name for name in lines.columns if name in {*self._text} - {*options.ids}],
                open_days=names(options.open_days) or None,
            )
        self.remarks += [Remark("incomplete_lines", str(own.message), 1, True) for own in caught]
        self.open_days = names(options.open_days) or trading_days(lines, options.time)
        self.first_day = lines[options.time].dt.date().min()
        ours = {options.time: "ds", options.target: "y"} | dict.fromkeys(covariates, "price")
        return as_polars(
            sales.select(pl.col(ours.get(name, name)).alias(name) for name in lines.columns)
        )

    def future(self, covariates: Sequence[str]) -> pl.DataFrame | None:
        """Read the future. A covariate that it lacks is off, or at its regular value."""
        if (source := self._future) is None:
            return None
        if unknown := [name for name in self.planned if name not in covariates]:
            raise ValueError(
                f"{source.path} has the column {listing(unknown)}, which the forecaster was not "
                "fitted with. Delete it, or fit on the sales again and name it with --covariates."
            )
        future = read_table(
            source,
            self.options,
            keys=[],  # a row without an id is for all the series that have its tags
            optional=self._text,
            covariates=[*self.planned, *source.has(as_list(self.options.available))],
            like=self.dates,
        )
        unplanned = [name for name in covariates if name not in self.planned]
        return future.with_columns(pl.lit(None, pl.Float64).alias(name) for name in unplanned)

    def forecast(
        self, forecaster: HierarchicalForecaster, future: pl.DataFrame | None
    ) -> ForecastResult:
        """Forecast with the overrides, and with those rows of the `future` that are in reach.

        So one calendar of promotions serves week after week. One with no row in reach is refused.
        """
        if future is not None:
            past = assortment_of(forecaster)
            calendar = past.calendar.shifted(past.n_periods)
            step = Rows.read_dates(as_table(future), [], self.options.time, calendar).period
            is_due = (step >= 0) & (step < reach_of(forecaster))
            if is_due.any() and not is_due.all():
                message = (
                    f"{self.options.future} has {(~is_due).sum():,} rows for other periods than "
                    f"{calendar.show(0)} to {calendar.show(reach_of(forecaster) - 1)}, which this "
                    "plan does not use."
                )
                self.remarks.append(Remark("outside_the_horizon", message, 1, False))
                future = future.filter(is_due)
        return forecaster.forecast_result(future, overrides=self.overrides(forecaster.hierarchy_))

    @cached_property
    def _override_rows(self) -> pl.DataFrame | None:
        if (source := self._overrides) is None:
            return None
        # Without either column, the error names the first.
        values = source.has(_OVERRIDE_VALUES) or _OVERRIDE_VALUES[:1]
        return read_nodes(source, self.options, values, self.dates)

    def overrides(self, hierarchy: Hierarchy) -> pl.DataFrame | None:
        """Read the overrides, with the label of each row's node."""
        rows, path = self._override_rows, self.options.overrides
        return (
            None if rows is None or path is None else labelled(rows, hierarchy, self.options, path)
        )

    @cached_property
    def period(self) -> Any:
        """The longer periods, as the forecaster takes them."""
        options = self.options
        if options.period_file:
            return read_table(options.period_file, options, keys=[], dates=[END], like=self.dates)
        return (
            int(options.period) if options.period and options.period.isdigit() else options.period
        )

    def check(self) -> None:
        """Read the files that are needed only after the fit, so that a fault in them shows now."""
        _ = self._override_rows, self.period

    def holidays(self) -> list[Any]:
        """Give the codes, the columns of codes and the user's own calendars."""
        options = self.options
        calendars = [
            read_table(path, options, keys=["name"], optional=self._text, like=self.dates)
            for path in options.holiday_files
        ]
        return [*options.holiday_names, *calendars]

    def stock(self, settings: Sequence[str]) -> pl.DataFrame:
        """Read the stock, with its deliveries and those of the `settings` that are its columns."""
        options = self.options
        assert options.stock is not None
        source = open_table(options.stock, options, ["unique_id", *options.ids], ["on_hand"])
        # One that names no period keeps its prefix, and is then refused by name.
        due = [
            re.sub("^due", "due_", plain)
            for plain in map(plain_name, source.frame.columns)
            if plain.startswith("due")
        ]
        is_labelled = source.has(options.ids) != options.ids and source.has(["unique_id"])
        numbers = ["on_hand", *source.has(settings)]
        if unused := source.others([*self._text, "unique_id", *numbers, *due]):
            message = (
                f"No use is made of the stock's {listing(unused, 12)}. Call deliveries due_1, "
                "due_2 and so on, and name any setting's column in its option, as in "
                "--pack-size case."
            )
            self.remarks.append(Remark("unused_column", message, len(unused), is_material=True))
        keys = ["unique_id"] if is_labelled else options.ids
        return read_table(source, options, keys=keys, numbers=numbers, covariates=due, dated=False)
