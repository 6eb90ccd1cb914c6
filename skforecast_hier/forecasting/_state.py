"""A fitted forecaster: its partitions, and what is learned across them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._columns import Table, positions
from skforecast_hier._panel._rows import Rows
from skforecast_hier._threads import thread_count
from skforecast_hier._typing import Array, Floats, Ints
from skforecast_hier.forecasting._aggregates import aggregate_panel
from skforecast_hier.forecasting._assortment import Assortment
from skforecast_hier.forecasting._blending import blend_weights, error_products
from skforecast_hier.forecasting._closures import Closures
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._intervals import Spread, node_noise
from skforecast_hier.forecasting._part import (
    Part,
    fit_part,
    moved,
    report,
    summarise,
    update_part,
)
from skforecast_hier.forecasting._partitions import WHOLE, Task, rows_of, split
from skforecast_hier.forecasting._postprocess import Blend
from skforecast_hier.forecasting._reading import History
from skforecast_hier.forecasting._recipe import Recipe
from skforecast_hier.forecasting._schema import Schema
from skforecast_hier.hierarchy import Hierarchy


@dataclass(frozen=True, eq=False)
class State:
    """Everything that a forecast needs.

    Attributes
    ----------
    facts : dict
        What the partitions report of each series.
    top : Part or None
        The aggregates, as a panel with models of its own.
    own_share : float
        The weight of those models in the aggregates' base forecasts; the rest is their series'.
    residuals : ndarray of shape (n_holdout_rows, n_nodes)
    """

    schema: Schema
    recipe: Recipe
    holdout: Holdout
    assortment: Assortment
    facts: dict[str, Array]
    top: Part | None
    own_share: float
    residuals: Floats
    blend: Blend
    spread: Spread

    @property
    def history(self) -> History:
        """The series, their calendar and their partitions."""
        return self.assortment.history

    @property
    def hierarchy(self) -> Hierarchy:
        """The nodes."""
        return self.assortment.hierarchy

    @classmethod
    def fit(
        cls,
        history: History,
        schema: Schema,
        recipe: Recipe,
        forecaster: Any,
        done: Callable[[], None],
    ) -> Self:
        """Fit each partition, then the aggregates, then what joins them."""
        assortment = Assortment.of(history, schema)
        # If the table stops before closed days, the horizon counts from the last of them.
        run = np.cumsum(~assortment.closed[-2 * min(history.calendar.seasons[-2:], default=1) :])
        slack = max(assortment.closed_next(history.n_periods), int(np.bincount(run).max()) - 1)
        recipe = replace(recipe, signed=assortment.signed, horizon=recipe.horizon + slack)
        holdout = Holdout.plan(len(history.keys), history.n_periods, recipe.horizon)
        partitions = history.partitions.advance(fit_part, lambda _: (recipe, holdout, schema), done)
        assortment = replace(assortment, history=replace(history, partitions=partitions))

        top = None
        if assortment.hierarchy.n_aggregates:
            own = replace(recipe, estimator=forecaster.aggregate_estimator, blend=None)
            threads = thread_count(forecaster.n_jobs)
            top = Task(WHOLE, fit_part, (own, holdout, None), threads)(
                _top(assortment, schema, own)
            )
        return cls._joined(schema, recipe, holdout, assortment, top)

    def updated(self, table: Table, y: Any) -> Self:
        """Take new and restated rows, without training again."""
        history, schema = self.history, self.schema
        rows = Rows.locate(table, history.keys, history.calendar, schema.time_col)
        rows.check_within(
            0,
            2 * history.n_periods,
            "the span that an update can cover",
            "Correct the date, or fit again.",
        )
        rows.check_unique(schema.time_col)
        rows.check_some_known(len(history.keys))
        if schema.gaps == "zero":
            _refuse_skipped_load(rows, history.n_periods, self.recipe.horizon)
        target, n_periods = rows.target(y), max(rows.shape[1], history.n_periods)
        pieces = split(rows.keys, schema.partition_by, rows.series)
        if new := [key for key in pieces if key not in history.partitions.parts]:
            raise ValueError(
                f"The partition {new[0]!r} is new, so no model was trained for it. Fit again."
            )
        partitions = history.partitions.advance(
            update_part,
            lambda key: (
                rows_of(table, pieces.get(key)),
                target[pieces.get(key, [])],
                schema,
                n_periods,
            ),
        )
        assortment = Assortment.of(
            History(rows.keys.in_order(), history.calendar, n_periods, partitions), schema
        )
        top = self.top
        if top is not None:
            panel = _top(assortment, schema, top.model.recipe).panel
            was = positions(panel.keys.labels, top.panel.keys.labels)
            checked = {
                name: np.where(was < 0, np.nan, values[:, was])
                for name, values in top.holdout.items()
            }
            top = moved(replace(top, holdout=checked), panel)
        return self._joined(schema, self.recipe, self.holdout, assortment, top)

    @classmethod
    def _joined(
        cls,
        schema: Schema,
        recipe: Recipe,
        holdout: Holdout,
        assortment: Assortment,
        top: Part | None,
    ) -> Self:
        """Learn from the holdout how to mix the levels, and how wrong the result is."""
        hierarchy = assortment.hierarchy
        facts = assortment.side_by_side(assortment.history.partitions.collect(report))
        forecast, actual = facts.pop("forecast"), facts.pop("actual")
        forecast[facts["launch"] > holdout.row_origins[:, None]] = np.nan
        base = hierarchy.sum_up(forecast)
        # A series that was not observed adds no error to the nodes above it.
        filled = hierarchy.sum_up(np.where(np.isnan(actual), forecast, actual))
        actual = np.where(np.isnan(hierarchy.sum_up(actual)), np.nan, filled)
        volume = hierarchy.sum_up(facts["volume"][None])[0]

        own_share, above = 0.0, slice(hierarchy.n_aggregates)
        if top is not None:
            own = np.where(
                np.isnan(top.holdout["forecast"]), base[:, above], top.holdout["forecast"]
            )
            errors = np.array([base[:, above], own]) - actual[:, above]
            products = error_products(errors, volume[above], hierarchy.node_level[above])
            own_share = float(blend_weights(products, np.array([0.5, 0.5]))[1])
            base[:, above] += own_share * (own - base[:, above])
            facts |= {"top_launch": top.panel.launch, "top_noise": top.model.smoothed.noise}
        blend, coherent = Blend.fit(
            schema.postprocessor, hierarchy, recipe.signed, base, actual, volume
        )
        noise = noise_of(facts, hierarchy, assortment.history.n_periods)
        spread = Spread.fit(
            hierarchy,
            noise,
            volume,
            (coherent, actual, holdout.steps),
            recipe.horizon,
            recipe.signed,
        )
        return cls(
            schema, recipe, holdout, assortment, facts, top, own_share, actual - base, blend, spread
        )


def noise_of(
    facts: dict[str, Array], hierarchy: Hierarchy, n_periods: int, was: Ints | None = None
) -> Floats:
    """The noise of every node. `was` maps a larger hierarchy's nodes to those of the facts."""
    noise = np.hstack([facts.get("top_noise", np.empty((2, 0))), facts["noise"]])
    age = n_periods - np.append(facts.get("top_launch", []), facts["launch"])
    if was is not None:
        noise, age = np.where(was < 0, np.nan, noise[:, was]), np.where(was < 0, 0, age[was])
    return node_noise(noise, age, hierarchy.node_level)


def _top(assortment: Assortment, schema: Schema, recipe: Recipe) -> Part:
    history = assortment.history
    used = schema if recipe.estimator is not None else replace(schema, covariates=[])
    sums = assortment.added_up(
        history.partitions.collect(summarise, lambda key: (assortment.above(key)[1], used))
    )
    panel = aggregate_panel(sums, assortment.hierarchy, history.calendar, used)
    return Part(panel, Closures.find(panel))


def _refuse_skipped_load(rows: Rows, origin: int, horizon: int) -> None:
    """Refuse an update that starts a week or more after the origin, unless sales are that rare."""
    new = rows.period[rows.period >= origin]
    skipped = new.min() - origin if len(new) else 0
    if (
        skipped
        and not skipped * rows.calendar.days < 7
        and (skipped > horizon or len(new) >= 5 * (np.ptp(new) + 1))
    ):
        raise ValueError(
            f"No series has a row from {rows.calendar.show(origin)} to "
            f"{rows.calendar.show(new.min() - 1)}, which would be read as no sales at all. Add "
            "those periods' rows, with a y of 0 or an empty one if that is what is meant."
        )
