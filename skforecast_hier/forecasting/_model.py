"""The base forecasts of one panel: a blend of unlike models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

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
        before = replace(
            panel,
            sales=panel.sales[:, : holdout.start],
            outage=None if panel.outage is None else panel.outage[:, : holdout.start],
        )
        before = replace(before, season=_season(before, panel.n_periods - holdout.start, recipe))
        checked = replace(panel, season=before.season)
        model = cls.start(panel, recipe, {})
        panel = replace(panel, season=model.season)

        names = ["level"] if recipe.estimator is not None else []
        if names and recipe.scale and model.season is not None and (model.season != 1).any():
            names.append("season")
        if recipe.blend and "season" not in names:  # without a season, that model is the plain one
            shared = recipe.blend.get("level", 0) + recipe.blend.get("season", 0)
            model = replace(
                model, recipe=(recipe := replace(recipe, blend=recipe.blend | {"level": shared}))
            )
        names = [name for name in names if recipe.blend is None or recipe.blend.get(name)]
        n_rows = recipe.max_train_rows or row_budget(panel)

        def train(task: tuple[str, bool]) -> Learner | Floats | None:
            name, final = task
            learner = Learner(recipe, name == "season")
            learner.fit(panel if final else before, n_rows, quick=not final)
            if not learner.estimators_:
                return None
            return (
                learner
                if final
                else _forecast(learner, checked, holdout.origins.tolist(), panel.n_periods)
            )

        tasks = [(name, final) for final in (True, False) for name in names]
        ours = recipe.estimator is not None and reads_period(
            recipe.estimator
        )  # they heed the thread budget
        results = dict(zip(tasks, in_threads(train, tasks, parallel=ours), strict=True))
        learners = {
            name: found for name in names if isinstance(found := results[name, True], Learner)
        }
        smoothed = smooth(checked, holdout.origins.tolist(), recipe.horizon, recipe.signed).forecast
        forecasts = {name: results[name, False] for name in learners} | {"smoothing": smoothed}
        rows = {name: holdout.rows(smoothed if f is None else f) for name, f in forecasts.items()}
        return replace(model, learners=learners), rows

    @classmethod
    def start(cls, panel: Panel, recipe: Recipe, learners: dict[str, Learner]) -> Self:
        """Set the origin at the end of `panel`, for learners that are already trained."""
        season = _season(panel, recipe.horizon, recipe)
        smoothed = smooth(
            replace(panel, season=season), [panel.n_periods - 1], recipe.horizon, recipe.signed
        )
        return cls(recipe, learners, season, smoothed)

    def prior(self) -> dict[str, float]:
        """The members' weights before the holdout is seen."""
        wanted = self.recipe.blend or MEMBERS
        weights = {name: wanted.get(name, 0.0) for name in (*self.learners, "smoothing")}
        if not any(weights.values()):
            return weights | {"smoothing": 1.0}
        return {name: weight / sum(weights.values()) for name, weight in weights.items()}

    def forecast(self, panel: Panel, weights: dict[str, float]) -> dict[str, Floats]:
        """Give the forecast of each member that has weight, of shape (horizon, n_series)."""
        panel, origin = replace(panel, season=self.season), [panel.n_periods - 1]
        stop = panel.n_periods + self.recipe.horizon
        names = [name for name in self.learners if weights[name]]
        ours = bool(names) and reads_period(self.recipe.estimator)
        results = in_threads(
            lambda name: _forecast(self.learners[name], panel, origin, stop)[0], names, ours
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
