"""Step 2: one partition of the series with its models, which stays where its history lives."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skforecast_hier._panel import in_series_blocks, observed_mean, positions, take_series
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.effects._effects import Effects, as_factors
from skforecast_hier.effects._fitting import EffectSpec, fit_effects, refit_effects
from skforecast_hier.effects._updating import MOST_UNLEARNED, carried_over, fresh_share
from skforecast_hier.features._trailing import usual_lengths
from skforecast_hier.forecasting._ensemble import Ensemble, EnsembleSpec
from skforecast_hier.forecasting._holdout import Holdout
from skforecast_hier.forecasting._lifts import lift_volatility
from skforecast_hier.models._history import History, Task
from skforecast_hier.models._noise import smoothing_noise
from skforecast_hier.sales._partition import FutureRows, SalesPartition


class Summary(NamedTuple):
    """What the whole forecaster needs to know of each series, along the last axis."""

    launch: Ints  # the period of the first sale, or the number of periods if there is none
    volume: Floats  # the sales of the last horizon
    recent: Floats  # the mean sales lately
    opening: Floats  # the mean sales of the first horizon
    noise: Floats  # (4, n_series): a stacked Noise
    is_whole: Mask  # whether all its sales were whole numbers
    volatility: Floats  # how much lifts vary from one event to the next
    holdout: Floats  # (3, n_rows, n_series): the holdout's base forecasts, actuals and effects


@dataclass(frozen=True, eq=False)
class FittedPartition(SalesPartition):
    """A partition with its models. The cleaned sales are not kept, as they are quick to make."""

    task: Task
    spec: EffectSpec | None
    effects: Effects
    effect: Floats
    season: Floats
    ensemble: Ensemble
    summary: Summary
    unlearned: float = 0  # the share of the evidence that has come since the effects were learned

    @classmethod
    def fit(cls, sales: SalesPartition, spec: EnsembleSpec, task: Task, holdout: Holdout) -> Self:
        """Fit the effects and the base models, and weigh those."""
        wanted = None if task.signed else spec.effects
        effects, earlier, effect = _fit_effects(sales, wanted, holdout.start)
        history = _history(sales, task, effects, effect)
        ensemble, checked = Ensemble.fit(spec, history, holdout, earlier)
        return cls(
            sales.panel,
            sales.declared,
            sales.verdict,
            task,
            wanted,
            effects,
            history.effect,
            history.season,
            ensemble,
            _summarise(history, sales.panel.sales, smoothing_noise(history), checked),
        )

    def history(self) -> History:
        """Give what the models see."""
        return _history(self, self.task, self.effects, self.effect, self.season)

    def history_ahead(self, future: FutureRows | None) -> tuple[History, Floats]:
        """Give the history with the horizon's covariates and effects, and their `outlook`."""
        history = self.ahead(self.history(), future, self.task.horizon)
        outlook = self.effects.outlook(history, history.horizon)
        return replace(history, effect=np.hstack([history.effect, outlook[0]])), outlook

    def responses(self) -> tuple[Array, dict[str, Floats]]:
        """Give the series' labels, and their responses to each covariate and holiday."""
        return self.panel.keys.labels, self.effects.responses(self.panel)

    def with_sales(self, newer: SalesPartition) -> Self:
        """Give the trained models a newer history, which may have further series."""
        effects, unlearned = self._effects_after(newer)
        history = _history(newer, self.task, effects)
        known = positions(newer.panel.keys.labels, self.panel.keys.labels)
        noise = self._noise_after(history, known) if unlearned else smoothing_noise(history)
        summary = _summarise(
            history, newer.panel.sales, noise, take_series(self.summary.holdout, known)
        )
        return replace(
            super().with_sales(newer),
            effects=effects,
            effect=history.effect,
            season=history.season,
            summary=summary,
            unlearned=unlearned,
        )

    def _noise_after(self, history: History, known: Ints) -> Floats:
        """Keep the noise as the effects are kept, but for the series with under a year of sales."""
        noise = take_series(self.summary.noise, known)
        is_young = history.launch > history.n_periods - usual_lengths(history.calendar).year
        if (is_measured := is_young | (known < 0)).any():
            noise[:, is_measured] = smoothing_noise(history.take(is_measured))
        return noise

    def _effects_after(self, newer: SalesPartition) -> tuple[Effects, float]:
        """Keep the effects while little is `unlearned`, and else learn them again."""
        if self.spec is None:
            return self.effects, 0
        unlearned = self.unlearned + fresh_share(self.panel, newer.panel, self.spec.holidays)
        is_declared_alike = newer.declared.predecessors == self.declared.predecessors
        if unlearned <= MOST_UNLEARNED and is_declared_alike:
            return carried_over(self.effects, newer.panel, self.panel.n_series), unlearned
        effects, _ = fit_effects(newer.evidence(self.spec.holidays), self.spec)
        # The trees keep the columns that they were trained on, whatever now looks like a price.
        return replace(effects, explained=self.effects.explained), 0


def _fit_effects(
    sales: SalesPartition, spec: EffectSpec | None, start: int
) -> tuple[Effects, Effects, Floats | None]:
    """Give the effects of the whole history, those before `start`, and the former's factors."""
    if spec is None:
        return Effects([]), Effects([]), None
    evidence = sales.evidence(spec.holidays)
    effects, log_factor = fit_effects(evidence, spec)
    earlier = refit_effects(effects, evidence.until(start), log_factor)
    return effects, earlier, as_factors(log_factor) if effects.sets else None


def _history(
    sales: SalesPartition,
    task: Task,
    effects: Effects,
    effect: Floats | None = None,
    season: Floats | None = None,
) -> History:
    demand = sales.declared.applied(sales.panel)
    cleaned = replace(sales.verdict.applied(demand), explained=effects.explained)
    effect = effects.factors(demand, demand.n_periods) if effect is None else effect
    return History.build(cleaned, demand.sales, task, effect, season)


def _summarise(history: History, sold: Floats, noise: Floats, holdout: Floats) -> Summary:
    launch = history.launch
    opening = (launch[:, None] + np.arange(history.horizon)).clip(None, history.n_periods - 1)
    is_whole = in_series_blocks(lambda own: ~(own > np.floor(own)).any(axis=1), sold)
    return Summary(
        launch=launch,
        volume=history.volume,
        recent=observed_mean(
            history.sales[:, -usual_lengths(history.calendar).recent :], default=0
        ),
        opening=observed_mean(np.take_along_axis(history.sales, opening, axis=1)),
        noise=noise,
        is_whole=is_whole,
        volatility=np.full(history.n_series, lift_volatility(history, noise[0])),
        holdout=holdout,
    )
