"""The command that reconciles other tools' forecasts."""

from typing import Any

from skforecast_hier import reconciliation
from skforecast_hier.cli._console import print_total, working
from skforecast_hier.cli._nodes import labelled, open_nodes, read_nodes, series_of
from skforecast_hier.cli._options import Options, names
from skforecast_hier.cli._reading import read_table
from skforecast_hier.cli._writing import check_outputs, finish
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._methods import NEED_RESIDUALS

#: Naive errors come from this many of the latest periods, which is two years of weeks.
_NAIVE_PERIODS = 104


def reconcile(options: Options) -> None:
    """Reconcile a file of forecasts."""
    check_outputs(options)
    assert options.forecasts is not None
    values, sales = names(options.value), None
    with working("Reading"):
        if options.sales:
            sales = read_table(options.sales, options, keys=options.keys, numbers=[options.target])
        like = None if sales is None else sales[options.time]
        base = read_nodes(open_nodes(options.forecasts, options, values), options, values, like)
    series = series_of(base, options) if sales is None else sales
    hierarchy = Hierarchy.from_frame(
        series, options.levels, id_col=options.ids, time_col=options.time
    )
    residuals = None
    if options.residuals:
        source = open_nodes(options.residuals, options, ["residual"])
        residuals = read_nodes(source, options, ["residual"], base[options.time])
        residuals = labelled(residuals, hierarchy, options, options.residuals)
    elif sales is not None:
        columns: dict[str, Any] = {"value_col": options.target, "time_col": options.time}
        residuals = reconciliation.naive_residuals(
            sales, hierarchy, n_periods=_NAIVE_PERIODS, **columns
        )
    elif options.method in NEED_RESIDUALS:
        raise ValueError(
            f"--method {options.method} needs past errors. Pass --residuals or --sales."
        )
    plan = reconciliation.reconcile(
        labelled(base, hierarchy, options, options.forecasts),
        hierarchy,
        method=str(options.method),
        residuals=residuals,
        value_col=values,
        time_col=options.time,
        nonnegative=not options.allow_negative,
        fixed=options.fixed or None,
        whole_units=options.whole_units,
        label=str(options.label),
    )
    print_total(plan, options.time)
    finish(options, plan, across=values[:1])
