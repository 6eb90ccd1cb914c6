"""The base forecasts of one panel: a blend of unlike models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skforecast_hier._panel._panel import Panel
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats
from skforecast_hier.features._examples import Examples
from skforecast_hier.forecasting._estimators import reads_period
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._learner import Learner
from skforecast_hier.forecasting._recipe import MEMBERS, Recipe
from skforecast_hier.forecasting._seasons import seasonal_index
from skforecast_hier.forecasting._smoothing import Smoothed, smooth
from skforecast_hier.forecasting._training import row_budget


@dataclass(frozen=True, eq=False)
class BaseModel:
    """The fitted members for a panel, with its seasonal index and its smoothed forecast."""

    recipe: Recipe
    learners: dict[str, Learner]
    season: Floats | None
    smoothed: Smoothed

    @classmethod
    def fit(cls, panel: Panel, recipe: Recipe, holdout: Holdout) -> tuple[Self, dict[str, Floats]]:
        """Fit on all the history; and on less, to give each member's forecasts of the holdout."""
        before = panel.until(holdout.start)
        before = replace(before, season=_season(before, panel.n_periods - holdout.start, recipe))
        checked, origins = replace(panel, season=before.season), holdout.origins.tolist()
        model = cls.start(panel, recipe, {})
        panel = replace(panel, season=model.season)
        n_rows = recipe.max_train_rows or row_budget(panel)

        def train(task: tuple[str, bool]) -> Any:
            name, final = task
            learner = Learner(recipe, seasonal=name == "season")
            learner.fit(panel if final else before, n_rows, quick=not final)
            if final or not learner.estimators_:
                return learner
            return _forecast(learner, checked, origins, panel.n_periods)

        names = [name for name, weight in model._wanted().items() if weight and name != "smoothing"]
        tasks = [(name, final) for final in (True, False) for name in names]
        results = dict(zip(tasks, in_threads(train, tasks, model._heeds_threads), strict=True))
        learners = {name: results[name, True] for name in names if results[name, True].estimators_}
        smoothed = smooth(checked, origins, recipe.horizon, recipe.signed).forecast
        rows = {}
        for name in (*learners, "smoothing"):  # smoothing stands in where rows were too few
            forecast = results.get((name, False))
            rows[name] = holdout.rows(forecast if isinstance(forecast, np.ndarray) else smoothed)
        return replace(model, learners=learners), rows

    @classmethod
    def start(cls, panel: Panel, recipe: Recipe, learners: dict[str, Learner]) -> Self:
        """Set the origin at the end of `panel`, for learners that are already trained."""
        season = _season(panel, recipe.horizon, recipe)
        smoothed = smooth(
            replace(panel, season=season), [panel.n_periods - 1], recipe.horizon, recipe.signed
        )
        return cls(recipe, learners, season, smoothed)

    @property
    def _heeds_threads(self) -> bool:
        """Whether copies of the estimator can run side by side, as ours keep to a budget."""
        return reads_period(self.recipe.estimator)

    def _wanted(self) -> dict[str, float]:
        """The weights asked for, of the members that this panel and recipe allow."""
        recipe = self.recipe
        wanted = dict.fromkeys(MEMBERS, 0.0) | (recipe.blend or MEMBERS)
        if recipe.estimator is None:
            return {"smoothing": 1.0}
        if not recipe.scale or self.season is None or (self.season == 1).all():
            seasonal = wanted.pop("season")
            wanted["level"] += seasonal if recipe.blend else 0  # the two models are then the same
        return wanted

    def prior(self) -> dict[str, float]:
        """The members' weights before the holdout is seen."""
        wanted = self._wanted()
        weights = {name: wanted[name] for name in (*self.learners, "smoothing")}
        if not any(weights.values()):
            return weights | {"smoothing": 1.0}
        return {name: weight / sum(weights.values()) for name, weight in weights.items()}

    def forecast(self, panel: Panel, weights: dict[str, float]) -> dict[str, Floats]:
        """Give the forecast of each member that has weight, of shape (horizon, n_series)."""
        panel, origin = replace(panel, season=self.season), [panel.n_periods - 1]
        stop = panel.n_periods + self.recipe.horizon
        names = [name for name in self.learners if weights[name]]
        results = in_threads(
            lambda name: _forecast(self.learners[name], panel, origin, stop)[0],
            names,
            self._heeds_threads,
        )
        return dict(zip(names, results, strict=True)) | {"smoothing": self.smoothed.forecast[0]}


def blended(members: dict[str, Floats], weights: dict[str, float]) -> Floats:
    """The weighted sum of the members' forecasts."""
    return sum(weights[name] * forecast for name, forecast in members.items())  # type: ignore[return-value]


def examples_ahead(
    panel: Panel, origins: Sequence[int], horizon: int, stop: int
) -> tuple[Examples, tuple]:
    """List every step before `stop` from each origin, for the series that had sold by then.

    Also returns where each lies in an array of shape (n_origins, horizon, n_series).
    """
    origin = np.asarray(origins)[:, None]
    wanted = (panel.launch[:, None, None] <= origin) & (origin + np.arange(1, horizon + 1) < stop)
    series, number, step = np.nonzero(wanted)
    return Examples(series, origin[number, 0] + step + 1, origin[number, 0]), (number, step, series)


def _forecast(learner: Learner, panel: Panel, origins: Sequence[int], stop: int) -> Floats:
    horizon = learner.recipe.horizon
    examples, cells = examples_ahead(panel, origins, horizon, stop)
    forecast = np.zeros((len(origins), horizon, panel.n_series))
    if len(examples):
        forecast[cells] = learner.predict(panel, examples)
    return forecast


def _season(panel: Panel, n_ahead: int, recipe: Recipe) -> Floats | None:
    return None if recipe.signed else seasonal_index(panel, n_ahead)
