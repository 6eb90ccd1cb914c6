"""The forecaster's parameters, checked and resolved once. Every later stage only reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils import check_random_state

from skforecast_hier._panel import listing
from skforecast_hier._params import check_params
from skforecast_hier.effects._estimator import OWN_PARAMETERS, KnownEffects, effect_spec
from skforecast_hier.forecasting._ensemble import EnsembleSpec
from skforecast_hier.models import BaseModel, SmoothingModel, default_models
from skforecast_hier.sales._schema import Schema

_AGGREGATIONS = ("weighted_mean", "mean", "sum")
#: The forecaster's parameters that configure the default models, with their own defaults.
_MODEL_OPTIONS = {
    "estimator": None,
    "features": None,
    "scale": True,
    "per_step": False,
    "max_train_rows": None,
}


@dataclass(frozen=True, eq=False)
class Settings:
    """How to read a table, and what to fit on it.

    Attributes
    ----------
    series, aggregates : EnsembleSpec
        The base models of each.
    aggregation : dict
        The covariates that the aggregates' models see, each with its rule.
    """

    schema: Schema
    horizon: int
    series: EnsembleSpec
    aggregates: EnsembleSpec
    aggregation: dict[str, str]
    postprocessor: Any
    seed: int

    @classmethod
    def resolve(cls, params: Mapping[str, Any], columns: Sequence[str]) -> Self:
        """Resolve a forecaster's ``get_params(deep=False)`` against a table's columns."""
        options = {name: params[name] for name in _MODEL_OPTIONS}
        models = _series_models(params["models"], options)
        above: list[tuple[str, BaseModel]] = [("smoothing", SmoothingModel())]
        if learns_above := params["aggregate_estimator"] is not None:
            above = default_models(**options | {"estimator": params["aggregate_estimator"]})

        required = [tag for model in models.values() for tag in model.required_tags()]
        effects = _effects(params["effects"], params["holidays"])
        schema = Schema.resolve(
            params, columns, required + (effects.required_tags() if effects else [])
        )
        aggregation = _aggregation(params["covariate_aggregation"] or {}, list(schema.covariates))
        return cls(
            schema=schema,
            horizon=params["horizon"],
            series=EnsembleSpec(
                models,
                _blend(params["blend"], models),
                schema.levels,
                effects and effect_spec(effects, schema),
            ),
            aggregates=EnsembleSpec(dict(above), None, []),
            aggregation=aggregation if learns_above else {},
            postprocessor=clone(params["postprocessor"], safe=False),
            seed=int(check_random_state(params["random_state"]).randint(2**30)),
        )


def _series_models(given: Any, options: dict[str, Any]) -> dict[str, BaseModel]:
    if given is None:
        return dict(default_models(**options))
    if unused := [name for name, value in options.items() if value != _MODEL_OPTIONS[name]]:
        raise ValueError(
            f"{unused[0]}= configures the default models, so it cannot be given beside models=. "
            f"Pass it to default_models({unused[0]}=...) or to a LagModel in the list."
        )
    models = {name: model for name, model in given if model != "drop"}
    for name, model in models.items():
        if not hasattr(model, "predict_from"):
            raise TypeError(
                f"The model {name!r} is not a base model: {model!r}. Wrap a regressor in LagModel "
                "and a function in FunctionModel, or subclass BaseModel."
            )
    if not models:
        raise ValueError("models has no model that is not dropped. Pass one, or models=None.")
    return {name: clone(model) for name, model in models.items()}


def _effects(given: Any, holidays: Any) -> Any:
    if given is None:
        if holidays is not None:
            raise ValueError("holidays= has no use with effects=None. Leave one of them out.")
        return None
    effects, defaults = KnownEffects() if given == "auto" else given, KnownEffects().get_params()
    check_params(effects)
    for name, value in effects.get_params(deep=False).items():
        if name not in OWN_PARAMETERS and not (
            type(value) is type(defaults[name]) and value == defaults[name]
        ):
            raise ValueError(
                f"The forecaster reads the table for its effects, so KnownEffects({name}=...) has "
                f"no use there. Pass {name}= to the forecaster."
            )
    return effects


def _blend(given: Any, models: Mapping[str, BaseModel]) -> dict[str, float] | None:
    if given is not None and not (
        set(given) <= set(models) and all(w >= 0 for w in given.values()) and any(given.values())
    ):
        raise ValueError(f"blend must give positive weights to some of {listing(models)}: {given}.")
    return None if given is None else dict(given)


def _aggregation(given: Mapping[str, str], covariates: list[str]) -> dict[str, str]:
    for name, rule in given.items():
        if name not in covariates or rule not in _AGGREGATIONS:
            raise ValueError(
                f"covariate_aggregation maps {name!r} to {rule!r}, but must map a covariate "
                f"({listing(covariates)}) to one of {listing(_AGGREGATIONS)}."
            )
    return dict.fromkeys(covariates, "weighted_mean") | dict(given)
