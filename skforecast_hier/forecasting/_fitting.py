"""Fitting and updating: the partitions, then the aggregates, then what joins them (step 4)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from skforecast_hier._panel import positions, ratio, take_series, zero_filled
from skforecast_hier._threads import thread_budget, thread_count
from skforecast_hier._typing import Floats
from skforecast_hier._wording import parameter
from skforecast_hier.forecasting._aggregates import (
    aggregate_sales,
    mix_own_forecasts,
    own_forecast_share,
)
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._intervals import Checked, NodeNoise, Spread
from skforecast_hier.forecasting._lifts import effect_variance
from skforecast_hier.forecasting._partition import FittedPartition, Summary
from skforecast_hier.forecasting._postprocessing import Postprocessors
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.models._history import Task
from skforecast_hier.models._noise import Noise
from skforecast_hier.sales._assortment import Assortment

#: Besides one horizon, a history needs this many periods: to learn from, and to hold out.
SPARE_PERIODS = 3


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
    checked: Checked

    @classmethod
    def fit(cls, assortment: Assortment, settings: Settings, done: Callable[[], None]) -> Self:
        """Fit everything, and call `done` after each partition."""
        if assortment.n_periods < settings.horizon + SPARE_PERIODS:
            raise ValueError(
                f"Too little history: {settings.schema.time_col!r} spans "
                f"{assortment.n_periods} periods ({assortment.calendar}), also for the "
                f"series {assortment.keys.labels[0]!r}, and "
                + parameter("horizon", settings.horizon)
                + f" needs at least {settings.horizon + SPARE_PERIODS}. Pass more history, "
                "or lower horizon."
            )
        task = Task(settings.horizon + assortment.n_spare_steps(), assortment.signed, settings.seed)
        holdout = Holdout.plan(len(assortment.keys), assortment.n_periods, task.horizon)
        fitted = assortment.partitions.advance(
            FittedPartition.fit, lambda _: (settings.series, task, holdout), done
        )
        assortment, aggregates = replace(assortment, partitions=fitted), None
        if assortment.hierarchy.n_aggregates:
            with thread_budget(min(thread_count(settings.schema.n_jobs), thread_count())):
                sales = aggregate_sales(assortment, settings.aggregation)
                aggregates = FittedPartition.fit(sales, settings.aggregates, task, holdout)
        return cls._calibrate(settings, task, holdout, assortment, aggregates)

    @property
    def reach(self) -> int:
        """The number of steps that a future may have: the horizon, and closed periods before it."""
        horizon = self.settings.horizon
        return horizon + self.assortment.n_closed_next(self.task.horizon - horizon)

    def update(self, assortment: Assortment) -> Self:
        """Take the assortment after an update, without training again."""
        settings = self.settings
        aggregates = self.aggregates and self.aggregates.with_sales(
            aggregate_sales(assortment, settings.aggregation)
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
        forecast, actual, effect = series.holdout
        base, volume = hierarchy.sum_up(forecast), hierarchy.sum_up(series.volume[None])[0]
        # A series that was not observed adds no error to the nodes above it.
        filled = hierarchy.sum_up(np.where(np.isnan(actual), forecast, actual))
        actual = np.where(np.isnan(hierarchy.sum_up(actual)), np.nan, filled)

        own_share = 0.0
        if aggregates is not None:
            own = aggregates.summary.holdout[0]
            own = own * ratio(base, hierarchy.sum_up(forecast / effect), 1)[:, : own.shape[1]]
            own_share = own_forecast_share(base, own, actual, hierarchy, volume)
            base = mix_own_forecasts(base, own, own_share)
        postprocessors, coherent = Postprocessors.fit(
            settings.postprocessor, hierarchy, task.signed, base, actual, volume
        )
        lifts = zero_filled(series.volatility * np.log(effect)) ** 2
        added = effect_variance(hierarchy, coherent[:, hierarchy.is_series], 0, lifts)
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
            Checked(coherent, actual, holdout.steps, added),
        )

    @cached_property
    def spread(self) -> Spread:
        """What the holdout says of the distributions, which a plain forecast does not need."""
        hierarchy, task = self.assortment.hierarchy, self.task
        volume, noise = hierarchy.sum_up(self.series.volume[None])[0], self.noise(hierarchy)
        return Spread.fit(hierarchy, noise, volume, self.checked, task.horizon, task.signed)

    def noise(self, hierarchy: Hierarchy) -> NodeNoise:
        """Give the noise of the nodes of a hierarchy, which may have new series."""
        known, summaries = self.assortment.hierarchy, [self.series]
        summaries = [self.aggregates.summary, *summaries] if self.aggregates else summaries
        node = positions(hierarchy.labels, known.labels)
        noise = take_series(np.hstack([own.noise for own in summaries]), node)
        age = self.assortment.n_periods - np.hstack([own.launch for own in summaries])
        is_whole = take_series(
            self.series.is_whole & (self.series.launch < self.assortment.n_periods),
            node[hierarchy.n_aggregates :] - known.n_aggregates,
            False,
        )
        # A series without sales is counted in whole units if all the others are.
        is_whole |= self.series.is_whole.all()
        return NodeNoise.steadied(
            Noise(*noise),
            take_series(age, node, 0),
            (hierarchy.sum_up(~is_whole[None])[0] == 0) & (not self.task.signed),
            hierarchy.node_level,
            self.task.horizon,
        )
