"""What the forecaster needs to know of the user's regressor."""

from typing import Any

import lightgbm
from sklearn.pipeline import Pipeline

from skforecast_hier._threads import thread_count
from skforecast_hier.feature_selection._base import Selector
from skforecast_hier.regression._demand import DemandRegressor
from skforecast_hier.regression._early_stopping import EarlyStoppingRegressor
from skforecast_hier.regression._hefs import HEFSRegressor
from skforecast_hier.regression._weighter import TweedieSampleWeighter
from skforecast_hier.regression._wrapping import last_step, seeded

_POWERS = {"poisson": 1, "gamma": 2, "mape": 2}
_POWERS |= dict.fromkeys(["l1", "mae", "regression_l1", "absolute_error", "quantile"], 1)


def parts_of(estimator: Any) -> list[Any]:
    """The estimator, and everything nested in it."""
    return [estimator, *estimator.get_params().values()]


def reads_period(estimator: Any) -> bool:
    """Whether the estimator cuts folds on the reserved period. Any other would learn from it."""
    cutters = EarlyStoppingRegressor | HEFSRegressor | TweedieSampleWeighter | DemandRegressor
    if isinstance(estimator, Pipeline):  # other transformers would drop the column's name
        return all(isinstance(step, Selector) for _, step in estimator.steps[:-1]) and reads_period(
            estimator[-1]
        )
    return isinstance(estimator, cutters)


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


def prepared(estimator: Any, *, seed: int, signed: bool, categories: list[str], quick: bool) -> Any:
    """Clone a regressor, and fill in what it has left open."""
    estimator = seeded(estimator, seed)
    for part in parts_of(estimator):
        if isinstance(part, DemandRegressor) and signed:
            part.set_params(power=0)
        if isinstance(part, lightgbm.LGBMRegressor) and part.n_jobs is None:
            part.set_params(n_jobs=thread_count())
    if isinstance(estimator, DemandRegressor):
        if estimator.categorical_features is None:
            estimator.set_params(categorical_features=categories)
        if quick and not (estimator.n_estimators or estimator.learning_rate):
            estimator.set_params(n_estimators=70, learning_rate=0.15)
    return estimator
