"""From options to a forecaster, and from a saved forecaster back to options."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skforecast_hier._panel import listing
from skforecast_hier.cli._console import working
from skforecast_hier.cli._inputs import Inputs
from skforecast_hier.cli._options import SAVED_SUFFIX, Options, names
from skforecast_hier.cli._reading import as_polars
from skforecast_hier.forecasting import HierarchicalForecaster, load_forecaster
from skforecast_hier.forecasting._forecaster import assortment_of
from skforecast_hier.forecasting._loading import saved_times
from skforecast_hier.hierarchy._levels import name_levels
from skforecast_hier.sales import SalesRules
from skforecast_hier.sales._rules import checked_rules

#: The options that a saved forecaster's notes keep, so that next week's file is read alike.
_NOTED = "target", "transactions", "freq", "open_days", "date_order", "decimal", "encoding"
_NOTES_KEY = "command line"
#: The options that decide what is fitted, and cannot change afterwards.
_FITTED = (
    "level id_cols time covariates price available predecessor holidays label partition_by "
    "season_length gaps_missing scheduler"
).split()
#: Those that can change when the forecaster is fitted again.
_REFITTED = ["horizon", "rule", "kind"]


def new_forecaster(inputs: Inputs) -> HierarchicalForecaster:
    """Give the forecaster that the options describe."""
    options = inputs.options
    return HierarchicalForecaster(
        levels=options.levels,
        horizon=options.horizon or 1,
        holidays=inputs.holidays() or None,
        label=str(options.label),
        partition_by=names(options.partition_by) or None,
        gaps="missing" if options.gaps_missing else "zero",
        # Only columns that the user has named are read, so none needs to be suspected.
        rules=with_settings(SalesRules(known_afterwards=False), options),
        id_col=options.ids,
        time_col=options.time,
        freq=options.frequency,
        season_length=options.season_length,
        price_col=options.price_col,
        available_col=options.available,
        predecessor_col=options.predecessor,
    )


def with_settings(rules: SalesRules | None, options: Options) -> SalesRules:
    """Give a copy of some rules with what --rule and --kind say."""
    rules, settings = checked_rules(rules), options.rule_settings
    if unknown := set(settings) - set(known := rules.get_params()):
        raise ValueError(
            f"--rule has no setting {listing(unknown)}. Choose from {listing(known, 20)}."
        )
    if "covariate_kinds" in settings:
        settings["covariate_kinds"] = {
            **(rules.covariate_kinds or {}),
            **settings["covariate_kinds"],
        }
    return checked_rules(rules, **settings)


def note_reading(forecaster: HierarchicalForecaster, inputs: Inputs) -> None:
    """Note in a fitted forecaster how its sales were read."""
    options = replace(inputs.options, open_days=",".join(inputs.open_days) or None)
    forecaster.notes_[_NOTES_KEY] = {name: getattr(options, name) for name in _NOTED}


def is_saved(path: Path | None) -> bool:
    """Whether a file is a saved forecaster."""
    return path is not None and path.suffix.lower() == SAVED_SUFFIX


def open_saved(path: Path, options: Options) -> tuple[HierarchicalForecaster, Inputs]:
    """Load a forecaster, and read any further files as its sales were read."""
    path.stat()
    with working("Loading"):
        forecaster = load_forecaster(path)
    assortment, defaults = assortment_of(forecaster), Options()
    schema = assortment.schema
    known: dict[str, Any] = {
        "level": [",".join(own) for own in name_levels(schema.levels).values() if own],
        "id_cols": ",".join(schema.id_cols),
        "time": schema.time_col,
        "covariates": ",".join(schema.covariates),
        "price": schema.price,
        "available": schema.available_col,
        "predecessor": schema.predecessor_col,
        "label": schema.label,
        "gaps_missing": schema.gaps == "missing",
        "horizon": options.horizon if options.refit and options.horizon else forecaster.horizon,
    }
    for name in _FITTED + _REFITTED * (not options.refit):
        if getattr(options, name) not in (getattr(defaults, name), known.get(name)):
            option = f"--{name.removesuffix('_cols').replace('_', '-')}"
            remedy = (
                f"use update --refit {option}"
                if name in _REFITTED
                else "write its sales to a file with check --history, and fit on that"
            )
            raise ValueError(
                f"{path} was fitted already, so {option} cannot change. Leave it out, or {remedy}."
            )
    noted = forecaster.notes_.get(_NOTES_KEY, {})
    known |= {
        name: noted[name]
        for name in _NOTED
        if name in noted and getattr(options, name) == getattr(defaults, name)
    }
    options = replace(options, **known, further_tags=tuple(schema.tags))
    dates = assortment.calendar.write(np.arange(assortment.n_periods), "polars").to_native()
    return forecaster, Inputs(options, as_polars(dates.to_frame()).to_series())


def saved_sales(forecaster: HierarchicalForecaster, options: Options) -> pl.DataFrame:
    """Give a forecaster's history as one table."""
    X, y = forecaster.sales_table()
    return as_polars(X).with_columns(pl.Series(options.target, y, nan_to_null=True))


def check_nothing_is_lost(path: Path | None, forecaster: HierarchicalForecaster) -> None:
    """Refuse to save over a forecaster whose history has periods that the new one lacks."""
    if path is None or not path.exists():
        return
    assortment, theirs = assortment_of(forecaster), saved_times(path)
    ours = assortment.calendar.instants(np.array([0, assortment.n_periods - 1]))
    if ours.dtype != theirs.dtype or theirs[0] < ours[0] or theirs[-1] > ours[-1]:
        raise ValueError(
            f"{path} has sales of periods that these lack, and may be their only copy. Add new "
            "sales with update, save under another name, or delete the file first."
        )
