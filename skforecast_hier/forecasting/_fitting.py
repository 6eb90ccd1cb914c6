"""Fitting and updating: the partitions, then the aggregates, then what joins them (step 4)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import Closures, Rows, Table, take_rows
from skforecast_hier._threads import thread_budget, thread_count
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.forecasting._aggregates import (
    aggregate_panel,
    mix_own_forecasts,
    own_forecast_share,
)
from skforecast_hier.forecasting._assortment import Assortment
from skforecast_hier.forecasting._execution import split_rows
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._intervals import Spread, steadied_noise
from skforecast_hier.forecasting._partition import FittedPartition, Partition, Summary
from skforecast_hier.forecasting._postprocessing import Postprocessors
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.models._history import Task


@dataclass(frozen=True, eq=False)
class FittedHierarchy:
    """Everything that a forecast needs.

    Attributes
    ----------
    series : Summary
        What the partitions report of each series.
    aggregates : FittedPartition or None
        The aggregates, as a panel with models of its own.
    own_share : float
        The weight of those models in the aggregates' base forecasts. The rest is their series'.
    residuals : ndarray of shape (n_holdout_rows, n_nodes)
    noise : ndarray of shape (2, n_nodes)
    age : ndarray of shape (n_nodes,)
        The number of periods since each node's first sale.
    """

    settings: Settings
    task: Task
    holdout: Holdout
    assortment: Assortment
    series: Summary
    aggregates: FittedPartition | None
    own_share: float
    residuals: Floats
    postprocessors: Postprocessors
    noise: Floats
    age: Ints
    spread: Spread

    @classmethod
    def fit(cls, assortment: Assortment, settings: Settings, done: Callable[[], None]) -> Self:
        """Fit everything, and call `done` after each partition."""
        task = Task(settings.horizon + assortment.n_spare_steps(), assortment.signed, settings.seed)
        holdout = Holdout.plan(len(assortment.keys), assortment.n_periods, task.horizon)
        fitted = assortment.partitions.advance(
            Partition.fit, lambda _: (settings.series, task, holdout), done
        )
        assortment, aggregates = replace(assortment, partitions=fitted), None
        if assortment.hierarchy.n_aggregates:
            panel = aggregate_panel(assortment, settings.aggregation)
            with thread_budget(min(thread_count(settings.n_jobs), thread_count())):
                aggregates = Partition(panel, Closures.find(panel)).fit(
                    settings.aggregates, task, holdout
                )
        return cls._calibrate(settings, task, holdout, assortment, aggregates)

    def update(self, table: Table, y: Any) -> Self:
        """Take new and restated rows, without training again."""
        old, settings = self.assortment, self.settings
        rows = Rows.locate(table, old.keys, old.calendar, settings.time_col)
        rows.check_within(
            0,
            2 * old.n_periods,
            "the span that an update can cover",
            "Correct the date, or fit again.",
        )
        rows.check_unique(settings.time_col)
        rows.check_some_known(len(old.keys))
        if settings.gaps == "zero":
            rows.check_no_skipped_load(old.n_periods, self.task.horizon)
        target, n_periods = rows.target(y), max(rows.shape[1], old.n_periods)
        pieces = split_rows(rows.keys, settings.partition_by, rows.series)
        if new := [key for key in pieces if key not in old.members]:
            raise ValueError(
                f"The partition {new[0]!r} is new, so no model was trained for it. Fit again."
            )
        partitions = old.partitions.advance(
            FittedPartition.update,
            lambda key: (
                take_rows(table, pieces.get(key)),
                target[pieces.get(key, [])],
                settings,
                n_periods,
            ),
        )
        outline = replace(rows, keys=rows.keys.in_order(), n_periods=n_periods)
        assortment = Assortment.survey(outline, partitions, settings.levels)
        aggregates = self.aggregates and self.aggregates.with_panel(
            aggregate_panel(assortment, settings.aggregation)
        )
        return self._calibrate(settings, self.task, self.holdout, assortment, aggregates)

    @classmethod
    def _calibrate(
        cls,
        settings: Settings,
        task: Task,
        holdout: Holdout,
        assortment: Assortment,
        aggregates: FittedPartition | None,
    ) -> Self:
        """Learn from the holdout how to make the levels agree, and how wrong the result is."""
        hierarchy = assortment.hierarchy
        series = Summary(
            *assortment.side_by_side(assortment.partitions.collect(attrgetter("summary")))
        )
        forecast, actual = series.holdout
        base, volume = hierarchy.sum_up(forecast), hierarchy.sum_up(series.volume[None])[0]
        # A series that was not observed adds no error to the nodes above it.
        filled = hierarchy.sum_up(np.where(np.isnan(actual), forecast, actual))
        actual = np.where(np.isnan(hierarchy.sum_up(actual)), np.nan, filled)

        own_share, nodes = 0.0, [series]
        if aggregates is not None:
            own, nodes = aggregates.summary.holdout[0], [aggregates.summary, series]
            own_share = own_forecast_share(base, own, actual, hierarchy, volume)
            base = mix_own_forecasts(base, own, own_share)
        postprocessors, coherent = Postprocessors.fit(
            settings.postprocessor, hierarchy, task.signed, base, actual, volume
        )
        noise = np.hstack([summary.noise for summary in nodes])
        age = assortment.n_periods - np.hstack([summary.launch for summary in nodes])
        steadied = steadied_noise(noise, age, hierarchy.node_level)
        spread = Spread.fit(
            hierarchy,
            steadied,
            volume,
            (coherent, actual, holdout.steps),
            task.horizon,
            task.signed,
        )
        return cls(
            settings,
            task,
            holdout,
            assortment,
            series,
            aggregates,
            own_share,
            actual - base,
            postprocessors,
            noise,
            age,
            spread,
        )
