"""Base models, blended by their errors on the holdout, for the series and the aggregates alike."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from skforecast_hier._errors import naming_failures
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.effects._effects import Effects
from skforecast_hier.effects._fitting import EffectSpec
from skforecast_hier.features._lag_columns import recent_rate
from skforecast_hier.features._trailing import SalesAsOf
from skforecast_hier.forecasting._holdout import Holdout, screened_weights
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._levels import Levels
from skforecast_hier.models import BaseModel, History

#: The term that every explanation starts from.
START_TERM = "recent level"


class EnsembleSpec(NamedTuple):
    """The models to fit, their fixed weights if there are any, and the levels to judge them at.

    The `effects` are taken out of the sales first.
    """

    models: dict[str, BaseModel]
    blend: dict[str, float] | None
    levels: Levels
    effects: EffectSpec | None = None


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Fitted base models, and the weight of every model that was offered."""

    models: dict[str, BaseModel]
    weights: dict[str, float]

    @classmethod
    def fit(
        cls, spec: EnsembleSpec, history: History, holdout: Holdout, earlier: Effects
    ) -> tuple[Self, Floats]:
        """Fit each model twice: on all the history, and without the holdout in order to weigh it.

        The `earlier` effects have not seen the holdout. Also returns a stack of the blended
        forecast, the actual and the effect of each row of the holdout and each series. The first
        two include that effect, and are NaN where a series had not begun or was not observed.
        """
        prior = spec.blend or {name: m.prior_weight(history) for name, m in spec.models.items()}
        prior = {name: prior[name] for name in spec.models if prior.get(name)} or dict.fromkeys(
            prior, 1.0
        )
        before, replay = history.hold_out(holdout.start, earlier)

        def fit_one(name: str, final: bool) -> Any:
            model = clone(spec.models[name])
            model.fit(history if final else before)
            return model if final else _forecast(model, replay, holdout.origins)[holdout.inside]

        tasks = [(name, final) for final in (True, False) for name in prior]
        results = _run_models(fit_one, tasks, spec.models)
        unseen = history.launch > holdout.row_origins[:, None]
        periods = holdout.row_origins + holdout.steps + 1
        effect = replay.effect[:, periods].T
        forecasts = np.array(results[len(prior) :]) * effect
        hidden = unseen | history.outage[:, periods].T
        actual = np.where(
            hidden, np.nan, (history.sales[:, periods] * history.effect[:, periods]).T
        )

        weights = np.array(list(prior.values())) / sum(prior.values())
        if spec.blend is None and len(prior) > 1:
            hierarchy = Hierarchy.from_keys(history.keys, spec.levels)
            errors = np.array([hierarchy.sum_up(forecast - actual) for forecast in forecasts])
            weights = screened_weights(
                errors, weights, hierarchy, hierarchy.sum_up(history.volume[None])[0]
            )
        blended = np.where(unseen, np.nan, np.einsum("k,krs->rs", weights, forecasts))
        named = dict.fromkeys(spec.models, 0.0) | dict(zip(prior, weights.tolist(), strict=True))
        return cls(dict(zip(prior, results, strict=False)), named), np.array(
            [blended, actual, effect]
        )

    def predict(self, history: History) -> tuple[Floats, Floats]:
        """Give the blended forecast of shape (horizon, n_series), and a stack of each model's own.

        They are net of the effects. A model without weight is not asked, and its forecast is NaN.
        """
        forecasts = np.full((len(self.weights), history.horizon, history.n_series), np.nan)
        weights, origin = np.array(list(self.weights.values())), np.array([history.n_periods - 1])
        forecasts[weights > 0] = _run_models(
            lambda name: _forecast(self.models[name], history, origin)[0],
            [(name,) for name, weight in self.weights.items() if weight],
            self.models,
        )
        return self.blend(forecasts), forecasts

    def blend(self, forecasts: Floats) -> Floats:
        """Weigh a stack of each model's forecasts."""
        weights = np.array(list(self.weights.values()))
        return np.einsum("k,k...->...", weights[weights > 0], forecasts[weights > 0])

    def explain(
        self, history: History, series: Ints, steps: Ints, forecasts: Floats
    ) -> dict[str, Floats]:
        """Split some cells' blended forecast into terms, given each model's `forecasts` of them."""
        origin = np.full(len(series), history.n_periods - 1)
        start = recent_rate(
            SalesAsOf(history.sales, history.outage, series, origin), history.calendar
        )
        terms: dict[str, Floats] = defaultdict(lambda: np.zeros(len(series)), {START_TERM: start})
        for (name, weight), forecast in zip(self.weights.items(), forecasts, strict=True):
            if weight:
                with naming_failures("model", name):
                    own = self.models[name].explain(history, series, steps, start, forecast)
                rest = forecast - start - sum(own.values())
                is_explained = np.allclose(forecast - rest, forecast)
                for term, amount in [
                    *own.items(),
                    *([] if is_explained else [(f"model {name}", rest)]),
                ]:
                    terms[term] = terms[term] + weight * amount
        return dict(terms)


def _run_models(function: Any, tasks: list[Any], models: dict[str, BaseModel]) -> list[Any]:
    """Call ``function(*task)`` for tasks that begin with a model's name, at once if it allows."""

    def run(task: tuple[Any, ...]) -> Any:
        with naming_failures("model", task[0]):
            return function(*task)

    together = [task for task in tasks if models[task[0]].runs_in_threads()]
    results = dict(zip(together, in_threads(run, together), strict=True))
    return [results[task] if task in results else run(task) for task in tasks]


def _forecast(model: BaseModel, history: History, origins: Ints) -> Floats:
    """Ask a model for its forecasts, check them, and floor them unless the sales are signed."""
    forecast = np.asarray(model.predict_from(history, origins.tolist()), dtype=np.float64)
    if forecast.shape != (len(origins), history.horizon, history.n_series):
        raise ValueError(
            f"Its forecast has shape {forecast.shape[1:]}, but must have a row for each of the "
            f"{history.horizon} steps and a column for each of the {history.n_series} series."
        )
    forecast = np.where(history.launch <= origins[:, None, None], forecast, 0)
    if not np.isfinite(forecast).all():
        number, step, series = np.argwhere(~np.isfinite(forecast))[0]
        raise ValueError(
            f"Its forecast for the series {history.keys.labels[series]!r} at "
            f"{history.calendar.show(origins[number] + step + 1)} is "
            f"{forecast[number, step, series]}. "
            "It must be a finite number for every series that has sold."
        )
    return forecast if history.signed else forecast.clip(0)
