"""The forecaster's parameters, resolved into what each model of it needs."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import FeatureUnion, Pipeline

from skforecast_hier._panel._columns import Backend
from skforecast_hier.features import CalendarFeatures, CovariateFeatures, LagFeatures
from skforecast_hier.features._base import PanelFeatures
from skforecast_hier.regression import (
    DemandRegressor,
    EarlyStoppingRegressor,
    HEFSRegressor,
    TweedieSampleWeighter,
)
from skforecast_hier.regression._wrapping import last_step

#: The base models, with the weights that they have before the holdout is seen.
MEMBERS = {"level": 0.4, "season": 0.3, "smoothing": 0.3}
_POWERS = {"poisson": 1, "gamma": 2, "mape": 2}
_POWERS |= dict.fromkeys(["l1", "mae", "regression_l1", "absolute_error", "quantile"], 1)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to model one panel. An `estimator` of None leaves only smoothing."""

    estimator: Any
    features: list[PanelFeatures]
    horizon: int
    blend: dict[str, float] | None
    scale: bool
    per_step: bool
    max_train_rows: int | None
    signed: bool
    seed: int
    backend: Backend


def feature_steps(features: Any, horizon: int) -> list[PanelFeatures]:
    """Read ``features=``: one of our transformers, or a list, Pipeline or union of them."""
    if features is None:
        return [LagFeatures(horizon), CalendarFeatures(), CovariateFeatures()]
    if isinstance(features, PanelFeatures):
        features._validate_params()
        return [clone(features)]
    if isinstance(features, Pipeline | FeatureUnion):
        features = [
            step for _, step in getattr(features, "steps", None) or features.transformer_list
        ]
    if not isinstance(features, list | tuple):
        raise TypeError(
            f"features takes this package's transformers of long frames, but got {features!r}. "
            "Put any other transformer in a Pipeline with the regressor, and pass that as "
            "estimator."
        )
    return [step for item in features for step in feature_steps(item, horizon)]


def parts_of(estimator: Any) -> list[Any]:
    """The estimator, and everything nested in it."""
    return [estimator, *estimator.get_params().values()]


def reads_period(estimator: Any) -> bool:
    """Whether the estimator cuts folds on the reserved period. Any other would learn from it."""
    cutters = EarlyStoppingRegressor | HEFSRegressor | TweedieSampleWeighter | DemandRegressor
    return isinstance(last_step(estimator), cutters)


def loss_power(estimator: Any) -> float:
    """The p for which weights ``level ** (2 - p)`` restore the loss of the unscaled target."""
    step = last_step(estimator)
    if isinstance(step, EarlyStoppingRegressor | TweedieSampleWeighter):
        return loss_power(DemandRegressor() if step.estimator is None else step.estimator)
    params = step.get_params(deep=False)
    loss = params.get("objective") or params.get("loss") or params.get("criterion")
    if isinstance(step, HEFSRegressor) or type(step).__name__ == "PoissonRegressor":
        return 1
    if "tweedie" in str(loss) or "power" in params:
        power = params.get("power", params.get("tweedie_variance_power", 1.5))
        return 1.5 if isinstance(power, str) else power
    return _POWERS.get(str(loss), 0)
