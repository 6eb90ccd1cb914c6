"""The commands of the weekly cycle that make no plan: check, update and order."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from skforecast_hier._panel import Keys, as_table, listing, positions
from skforecast_hier.cli._console import print_table, say, working
from skforecast_hier.cli._findings import Remark, print_findings, remarks_on, without_warnings
from skforecast_hier.cli._forecasters import (
    check_nothing_is_lost,
    is_saved,
    new_forecaster,
    open_saved,
    saved_sales,
    with_settings,
)
from skforecast_hier.cli._inputs import Inputs
from skforecast_hier.cli._messages import for_the_command_line
from skforecast_hier.cli._options import SAVED_SUFFIX, Options, names, number_or_name
from skforecast_hier.cli._reading import as_polars
from skforecast_hier.cli._restating import describe_restatement
from skforecast_hier.cli._writing import check_outputs, finish, write_all
from skforecast_hier.forecasting import HierarchicalForecaster
from skforecast_hier.forecasting._forecaster import assortment_of
from skforecast_hier.forecasting._rolling import read_table_as
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.orders import plan_orders
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._findings import REFUSED, findings_frame

_ORDER_SETTINGS = (
    "lead_time review_period service_level fill_rate holding_cost shortage_cost pack_size min_order"
).split()
#: This many orders are printed. The file has all of them.
_LARGEST_ORDERS = 10


def check(options: Options) -> None:
    """Say what a forecaster would see in a sales file, or has seen in its history."""
    check_outputs(options)
    assert options.sales is not None
    if is_saved(options.sales):
        forecaster, inputs = open_saved(options.sales, options)
        assortment = assortment_of(forecaster)
        sales = saved_sales(forecaster, inputs.options) if options.history else pl.DataFrame()
    else:
        with working("Reading"):
            sales = (inputs := Inputs(options)).sales(inputs.covariates(bool(options.price)))
            assortment = read_table_as(new_forecaster(inputs), *options.X_and_y(sales))
    say(f"{_extent(assortment)}\n")
    remarks = inputs.remarks + remarks_on(assortment.findings, assortment.volume)
    print_findings(remarks, in_full=True)
    if options.history:
        finish(replace(options, out=options.history), sales)
    if options.out:
        frame = as_polars(findings_frame(assortment.findings, assortment.calendar))
        texts = [for_the_command_line(finding.text) for finding in assortment.findings]
        finish(options, frame.with_columns(message=pl.Series(texts, dtype=pl.String)))
    if any(remark.kind in REFUSED for remark in remarks):
        sys.exit("Error: No forecast can be made from this table. See the warnings.")


def update(options: Options) -> None:
    """Add newer sales to a saved forecaster, or train it again."""
    if not (options.sales or options.refit):
        raise ValueError("Name the file with the new sales, or pass --refit, or both.")
    check_outputs(options)
    forecaster, inputs = _open(options)
    options, before = inputs.options, assortment_of(forecaster)
    if options.sales:
        with working("Reading"):
            sales = inputs.sales(names(options.covariates))
        _refuse_a_cut_period(inputs, sales, before)
        with working("Updating"), without_warnings():
            forecaster.update(*options.X_and_y(sales))
        if restated := describe_restatement(before.history(), forecaster.history_, options.restate):
            say(restated)
    if options.refit:
        with working("Fitting"), without_warnings():
            forecaster.set_params(
                horizon=options.horizon, rules=with_settings(forecaster.rules, options)
            )
            forecaster.fit(*forecaster.sales_table())
    after = assortment_of(forecaster)
    check_nothing_is_lost(options.save, forecaster)
    read = [remark for remark in inputs.remarks if remark.is_material]
    print_findings(read + remarks_on(after.findings_since(before), after.volume))
    with working("Saving"):
        write_all({(path := options.save or options.saved): forecaster.save})
    added = after.n_periods - before.n_periods, len(after.keys) - len(before.keys)
    say("New periods: {:,}. New series: {:,}.".format(*added), _extent(after))
    say(f"Saved the forecaster to {path}")


def order(options: Options) -> None:
    """Decide today's orders with a saved forecaster."""
    check_outputs(options)
    forecaster, inputs = _open(options)
    given = {
        name: number_or_name(text) for name in _ORDER_SETTINGS if (text := getattr(options, name))
    }
    columns = [
        name for name in (given.get(own, own) for own in _ORDER_SETTINGS) if isinstance(name, str)
    ]
    with working("Reading"):
        stock, future = inputs.stock(columns), inputs.future(names(inputs.options.covariates))
    with working("Ordering"):
        result = inputs.forecast(forecaster, future)
        stock = _known_series(stock, result.hierarchy, inputs)
        orders = plan_orders(result, stock, **given)  # type: ignore[arg-type]
    assortment = assortment_of(forecaster)
    print_findings(
        inputs.remarks + remarks_on(assortment.findings + result.found, assortment.volume)
    )
    if len(placed := orders.filter(pl.col("order") > 0)):
        formats = dict.fromkeys(["order", "projected_stock", "covered_demand"], "{:,.0f}")
        largest = placed.sort("order", descending=True, maintain_order=True).head(_LARGEST_ORDERS)
        print_table(
            "The largest orders",
            largest,
            {"unique_id": "{}", **formats, "expected_service": "{:.1%}"},
        )
    say(
        f"Order {placed['order'].sum():,.0f} units, "
        f"of {len(placed):,} of the {len(orders):,} series."
    )
    finish(options, orders)


def _known_series(stock: pl.DataFrame, hierarchy: Hierarchy, inputs: Inputs) -> pl.DataFrame:
    """Leave out the stock of series that have no forecast. A misspelled one is then missed."""
    ids = ["unique_id"] if "unique_id" in stock.columns else inputs.options.ids
    keys, series = Keys.read(as_table(stock), ids)
    is_unknown = positions(keys.labels, hierarchy.labels) < 0
    if is_unknown.all():
        raise ValueError(
            f"{inputs.options.stock} has none of the forecaster's series, which are like "
            f"{listing(hierarchy.labels[hierarchy.is_series], 3)}. Spell the ids as the sales do."
        )
    if is_unknown.any():
        message = (
            f"The stock has {listing(keys.labels[is_unknown])}, which the sales never had, so "
            "nothing is ordered. To order a launch, give it rows in --future."
        )
        inputs.remarks.append(Remark("unknown_series", message, int(is_unknown.sum()), True))
    return stock.filter(~is_unknown[series])


def _open(options: Options) -> tuple[HierarchicalForecaster, Inputs]:
    assert options.saved is not None
    if not is_saved(options.saved):
        raise ValueError(
            f"{options.saved} is no saved forecaster, whose name ends in {SAVED_SUFFIX}. Make one "
            f"with: forecast SALES --save chain{SAVED_SUFFIX}"
        )
    return open_saved(options.saved, options)


def _refuse_a_cut_period(inputs: Inputs, sales: pl.DataFrame, before: Assortment) -> None:
    """Refuse till lines that begin within the next period, which would then count as unsold."""
    if inputs.first_day is None:
        return
    (start,), (stop,) = before.calendar.spans(np.array([before.n_periods]))
    first_period: Any = sales[inputs.options.time].dt.date().min()
    if start <= np.datetime64(inputs.first_day, "D") < stop <= np.datetime64(first_period, "D"):
        raise ValueError(
            f"The saved sales end just before {start}, and {inputs.options.sales} has only a part "
            "of the period that starts then. Export the lines from that day or earlier."
        )


def _extent(assortment: Assortment) -> str:
    calendar, n_periods = assortment.calendar, assortment.n_periods
    return (
        f"The history has {len(assortment.keys):,} series and {n_periods:,} periods ({calendar}), "
        f"from {calendar.show(0)} to {calendar.show(n_periods - 1)}."
    )
