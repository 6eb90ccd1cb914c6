"""Step 2: one partition of the series, and the work that is done where its history lives.

Each public method and function gives either a new partition, or something small enough to send to
the process that reconciles. They are the same for one machine and for a cluster.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skforecast_hier._panel import (
    Calendar,
    Closures,
    Keys,
    Panel,
    Rows,
    Table,
    Times,
    as_table,
    observed_mean,
    positions,
    take_series,
)
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.features._trailing import spans
from skforecast_hier.forecasting._ensemble import Ensemble, EnsembleSpec
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.models._history import History, Task
from skforecast_hier.models._smoothing import smoothing_noise


class Summary(NamedTuple):
    """What the whole forecaster needs to know of each series, along the last axis."""

    launch: Ints  # the period of the first sale, or the number of periods if there is none
    volume: Floats  # the sales of the last horizon
    recent: Floats  # the mean sales lately
    opening: Floats  # the mean sales of the first horizon
    noise: Floats  # (2, n_series): the size of the errors at the first and the last step
    holdout: Floats  # (2, n_rows, n_series): the base forecasts of the holdout, and its actuals


@dataclass(frozen=True, eq=False)
class Partition:
    """Some series' sales as they were read, and when they were closed."""

    panel: Panel
    closures: Closures

    @classmethod
    def from_rows(cls, table: Table, rows: Rows, target: Floats, settings: Settings) -> Self:
        """Grid rows that are already decoded."""
        panel = Panel.read(table, rows, target, settings.covariates, settings.gaps)
        return cls(panel, Closures.find(panel))

    def fit(self, spec: EnsembleSpec, task: Task, holdout: Holdout) -> "FittedPartition":
        """Fit the base models, and weigh them."""
        history = History.build(self.panel, self.closures, task)
        ensemble, checked = Ensemble.fit(spec, history, holdout)
        summary = _summarise(history, checked)
        return FittedPartition(self.panel, self.closures, task, history.season, ensemble, summary)


@dataclass(frozen=True, eq=False)
class FittedPartition(Partition):
    """A partition with its models. The cleaned sales are not kept, as they are quick to make."""

    task: Task
    season: Floats
    ensemble: Ensemble
    summary: Summary

    def history(self) -> History:
        """Give what the models see."""
        return History.build(self.panel, self.closures, self.task, self.season)

    def update(self, frame: Frame, y: Any, settings: Settings, n_periods: int) -> Self:
        """Write new and restated rows over the history, which then has `n_periods`."""
        return self.with_panel(
            self.panel.restated(frame, y, settings.time_col, settings.gaps, n_periods)
        )

    def with_panel(self, panel: Panel) -> Self:
        """Give the trained models a newer history, which may have further series."""
        closures = Closures.find(panel)
        history = History.build(panel, closures, self.task)
        known = positions(panel.keys.labels, self.panel.keys.labels)
        summary = _summarise(history, take_series(self.summary.holdout, known))
        return replace(self, panel=panel, closures=closures, season=history.season, summary=summary)


def read_partition(
    source: tuple[Frame, Any], settings: Settings, calendar: Calendar, n_periods: int
) -> Partition:
    """Decode one partition's rows and target onto the calendar that all partitions share."""
    table = as_table(source[0])
    keys, series = Keys.read(table, settings.id_cols, settings.tags)
    rows = Rows.place(keys, series, calendar, Times.read(table, settings.time_col))
    rows = replace(rows, n_periods=n_periods)
    rows.check_unique(settings.time_col)
    return Partition.from_rows(table, rows, rows.target(source[1]), settings)


def _summarise(history: History, holdout: Floats) -> Summary:
    launch = history.launch
    opening = (launch[:, None] + np.arange(history.horizon)).clip(None, history.n_periods - 1)
    return Summary(
        launch=launch,
        volume=history.volume,
        recent=observed_mean(history.sales[:, -spans(history.calendar).recent :], default=0),
        opening=observed_mean(np.take_along_axis(history.sales, opening, axis=1)),
        noise=smoothing_noise(history),
        holdout=holdout,
    )
