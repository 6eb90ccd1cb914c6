"""Step 2: one partition of the series with its models, which stays where its history lives."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skforecast_hier._panel import observed_mean, positions, take_series
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.features._trailing import spans
from skforecast_hier.forecasting._ensemble import Ensemble, EnsembleSpec
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.models._history import History, Task
from skforecast_hier.models._smoothing import smoothing_noise
from skforecast_hier.sales._partition import SalesPartition


class Summary(NamedTuple):
    """What the whole forecaster needs to know of each series, along the last axis."""

    launch: Ints  # the period of the first sale, or the number of periods if there is none
    volume: Floats  # the sales of the last horizon
    recent: Floats  # the mean sales lately
    opening: Floats  # the mean sales of the first horizon
    noise: Floats  # (2, n_series): the size of the errors at the first and the last step
    holdout: Floats  # (2, n_rows, n_series): the base forecasts of the holdout, and its actuals


@dataclass(frozen=True, eq=False)
class FittedPartition(SalesPartition):
    """A partition with its models. The cleaned sales are not kept, as they are quick to make."""

    task: Task
    season: Floats
    ensemble: Ensemble
    summary: Summary

    @classmethod
    def fit(cls, sales: SalesPartition, spec: EnsembleSpec, task: Task, holdout: Holdout) -> Self:
        """Fit the base models, and weigh them."""
        history = _history(sales, task)
        ensemble, checked = Ensemble.fit(spec, history, holdout)
        summary = _summarise(history, checked)
        return cls(
            sales.panel, sales.declared, sales.verdict, task, history.season, ensemble, summary
        )

    def history(self) -> History:
        """Give what the models see."""
        return _history(self, self.task, self.season)

    def with_sales(self, newer: SalesPartition) -> Self:
        """Give the trained models a newer history, which may have further series."""
        history = _history(newer, self.task)
        known = positions(newer.panel.keys.labels, self.panel.keys.labels)
        summary = _summarise(history, take_series(self.summary.holdout, known))
        return replace(super().with_sales(newer), season=history.season, summary=summary)


def _history(sales: SalesPartition, task: Task, season: Floats | None = None) -> History:
    demand = sales.declared.applied(sales.panel)
    return History.build(sales.verdict.applied(demand), demand.sales, task, season)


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
