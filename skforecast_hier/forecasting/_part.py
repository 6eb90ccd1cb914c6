"""One partition of the series, and the work that is done where its history lives.

Each function here takes a `Part` and gives either a new one, or something small enough to send
to the process that reconciles. They are the same for one machine and for a cluster.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import Table, as_table
from skforecast_hier._panel._grids import first, observed_mean, zero_filled
from skforecast_hier._panel._keys import Keys
from skforecast_hier._panel._panel import Panel, sales_grid
from skforecast_hier._panel._rows import Rows
from skforecast_hier._panel._sales import has_sale, since_first_sale, volumes
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Array, Floats, Frame
from skforecast_hier.features._trailing import spans
from skforecast_hier.forecasting._aggregates import covariate_sums, sales_sums
from skforecast_hier.forecasting._blending import blend_weights, error_products
from skforecast_hier.forecasting._closures import Closures
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._model import BaseModel, blended
from skforecast_hier.forecasting._recipe import Recipe
from skforecast_hier.forecasting._schema import Schema
from skforecast_hier.hierarchy import Hierarchy


@dataclass(frozen=True, eq=False)
class Part:
    """A partition's history and, once it is fitted, its models.

    Attributes
    ----------
    weights : dict
        The share of each member in the base forecast.
    holdout : dict
        The base ``forecast`` and the ``actual`` of each row of the holdout, by series.
    """

    panel: Panel
    closures: Closures
    model: BaseModel = None  # type: ignore[assignment]
    weights: dict[str, float] = field(default_factory=dict)
    holdout: dict[str, Floats] = field(default_factory=dict)

    def cleaned(self, signed: bool | None = None) -> Panel:
        """The history to learn from."""
        return self.closures.cleaned(
            self.panel, self.model.recipe.signed if signed is None else signed
        )


def read_part(
    source: tuple[Frame, Any], schema: Schema, calendar: Calendar, n_periods: int
) -> Part:
    """Decode one partition's rows and target onto the calendar that all partitions share."""
    table, y = as_table(source[0]), source[1]
    keys, series = Keys.read(table, schema.id_cols, schema.tags)
    rows = Rows.place(keys, series, calendar, Times.read(table, schema.time_col))
    rows = replace(rows, n_periods=n_periods)
    rows.check_unique(schema.time_col)
    return decoded_part(table, rows, rows.target(y), schema)


def decoded_part(table: Table, rows: Rows, target: Floats, schema: Schema) -> Part:
    """Grid rows that are already decoded."""
    panel = Panel.read(table, rows, target, schema.covariates, schema.gaps)
    return Part(panel, Closures.find(panel))


def survey(part: Part) -> tuple[Array, Floats, Array]:
    """The series' labels, their negative and positive volume, and the closed and idle periods."""
    closed = part.closures.closed
    idle = closed | ~has_sale(part.panel.sales).any(axis=0)
    return part.panel.keys.labels, volumes(part.panel.sales), np.array([closed, idle])


def fit_part(part: Part, recipe: Recipe, holdout: Holdout, schema: Schema | None) -> Part:
    """Fit the members, and weigh them on the holdout at every level of `schema`."""
    panel = part.cleaned(recipe.signed)
    model, members = BaseModel.fit(panel, recipe, holdout)
    unseen = panel.launch > holdout.row_origins[:, None]
    actual = np.where(
        unseen | part.closures.outage[:, holdout.periods].T,
        np.nan,
        panel.sales[:, holdout.periods].T,
    )

    weights = model.prior()
    if recipe.blend is None and len(members) > 1:
        hierarchy = Hierarchy.from_keys(panel.keys, schema.levels if schema else [], None)
        errors = np.array([hierarchy.sum_up(forecast - actual) for forecast in members.values()])
        volume = hierarchy.sum_up(_volume(panel, recipe.horizon)[None])[0]
        products = error_products(errors, volume, hierarchy.node_level)
        shares = blend_weights(products, np.array([weights[name] for name in members]))
        weights = dict(zip(members, shares.tolist(), strict=True))
    checked = {"forecast": blended(members, weights), "actual": actual}
    return replace(part, model=model, weights=weights, holdout=checked)


def update_part(part: Part, frame: Frame, y: Any, schema: Schema, n_periods: int) -> Part:
    """Write new and restated rows over the history, and move the origin to its new end."""
    old = part.panel
    rows = Rows(old.keys, old.calendar, *np.empty((2, 0), dtype=np.intp))
    if frame is not None:
        rows = Rows.locate(as_table(frame), old.keys, old.calendar, schema.time_col)
    rows = replace(rows, n_periods=n_periods)
    table = None if frame is None else as_table(frame)
    sales = sales_grid(table, rows, rows.target([] if frame is None else y), schema.gaps)
    kept = ~rows.present[: old.n_series, : old.n_periods]
    np.copyto(sales[: old.n_series, : old.n_periods], old.sales, where=kept)
    sales[~since_first_sale(sales)] = np.nan
    covariates = {
        name: grid.restated(None if table is None else table[name], rows)
        for name, grid in old.covariates.items()
    }
    panel = Panel(rows.keys, old.calendar, sales, covariates)
    padding = [(0, 0), (0, panel.n_series - old.n_series)]
    holdout = {k: np.pad(v, padding, constant_values=np.nan) for k, v in part.holdout.items()}
    return moved(replace(part, holdout=holdout), panel)


def moved(part: Part, panel: Panel) -> Part:
    """Give trained models a new history."""
    part = replace(part, panel=panel, closures=Closures.find(panel))
    return replace(
        part, model=BaseModel.start(part.cleaned(), part.model.recipe, part.model.learners)
    )


def report(part: Part) -> dict[str, Array]:
    """What the whole forecaster needs to know of each series, along the last axis."""
    panel, horizon = part.cleaned(), part.model.recipe.horizon
    launch, length = panel.launch, spans(panel.calendar)
    opening = (launch[:, None] + np.arange(horizon)).clip(None, panel.n_periods - 1)
    return {
        "launch": launch,
        "volume": _volume(panel, horizon),
        "recent": observed_mean(panel.sales[:, -length.level :], default=0),
        "opening": observed_mean(np.take_along_axis(panel.sales, opening, axis=1)),
        "noise": part.model.smoothed.noise,
        **part.holdout,
    }


def summarise(part: Part, matrix: sparse.csr_array, schema: Schema) -> dict[str, Floats]:
    """Give a partition's share of the sums that make the aggregates' history."""
    panel = part.cleaned()
    return sales_sums(panel, matrix) | covariate_sums(panel, matrix, schema, slice(None))


def with_future(part: Part, frame: Frame, schema: Schema) -> Panel:
    """The history to learn from, with the covariates of the horizon: from `frame`, or by rule."""
    panel, table, rows = part.cleaned(), None, None
    if frame is not None and panel.covariates:
        table = as_table(frame)
        calendar = panel.calendar.shifted(panel.n_periods)
        rows = Rows.locate(table, panel.keys.only(), calendar, schema.time_col)
    covariates = {
        name: grid.ahead(None if table is None else table[name], rows, part.model.recipe.horizon)
        for name, grid in panel.covariates.items()
    }
    return replace(panel, covariates=covariates)


def forecast_part(
    part: Part, frame: Frame, matrix: sparse.csr_array, schema: Schema
) -> tuple[dict[str, Array], dict[str, Floats]]:
    """Give each series' base forecast as if it were open, and sums of the future covariates."""
    panel = with_future(part, frame, schema)
    start, stop = panel.n_periods, panel.n_periods + part.model.recipe.horizon
    by_series = {
        "forecast": blended(part.model.forecast(panel, part.weights), part.weights),
        "shut": np.broadcast_to(
            part.closures.shut(panel, start, stop), (panel.n_series, stop - start)
        ).T,
        "signalled": _launch_signals(panel, stop - start),
    }
    return by_series, covariate_sums(panel, matrix, schema, slice(start, stop))


def _volume(panel: Panel, horizon: int) -> Floats:
    return np.nansum(np.abs(panel.sales[:, -horizon:]), axis=1)


def _launch_signals(panel: Panel, horizon: int) -> Array:
    """The first step at which a covariate that was always empty or off is set, or `horizon`."""
    step, never_sold = np.full(panel.n_series, horizon), panel.launch == panel.n_periods
    for covariate in panel.covariates.values():
        if not covariate.shared and covariate.categories is None:
            values = np.broadcast_to(covariate.values, (panel.n_series, panel.n_periods + horizon))
            since = first(zero_filled(values[never_sold]) != 0) - panel.n_periods
            step[never_sold] = np.minimum(
                step[never_sold], np.where(since >= -1, since.clip(0), horizon)
            )
    return step
