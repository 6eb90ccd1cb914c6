"""What is needed to fit any regressor on a user's behalf, however it is wrapped.

Nothing here asks for an estimator's type or name. It reads what scikit-learn's conventions let any
estimator declare: its parameters, its tags and the signature of its ``fit``. A *wrapper* is an
estimator that holds regressors as parameters, and it is taken to do what they do. This package's
own estimators declare three more things:

``_period_uses``
    A set with "needs" if it cuts folds on the reserved period column, or "ignores".
``_keeps_thread_budget``
    True if it uses no more than `thread_count` threads.
``_adapt(hints)``
    Fills in the parameters that the user has left open.
"""

from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from skforecast_hier._composition import nested_params
from skforecast_hier._threads import thread_count

#: The Tweedie power of the losses that scikit-learn, LightGBM and XGBoost name. An absolute error
#: grows with the size of the sales as a Poisson deviance does, and a relative one as a gamma's.
_POWERS = dict.fromkeys(["poisson", "count:poisson", "quantile", "absolute_error"], 1)
_POWERS |= dict.fromkeys(["l1", "mae", "regression_l1", "mean_absolute_error"], 1)
_POWERS |= dict.fromkeys(["gamma", "reg:gamma", "mape"], 2)
#: LightGBM's and XGBoost's default, which also stands in for a power that is yet to be estimated.
_USUAL_POWER = 1.5


class Hints(NamedTuple):
    """What a lag model knows of the table that its regressor will be fitted on."""

    signed: bool  # whether the target may be negative
    categories: Sequence[str]  # the columns that hold codes
    quick: bool  # whether there are so many rows that fewer, larger steps pay
    selling_share: float  # the share of the rows that have a sale
    corrects: bool  # whether the target is what a seasonal forecast misses, which is mostly noise


def steps_of(estimator: Any) -> list[Any]:
    """Give the steps of a Pipeline that do something, or nothing for another estimator."""
    return [step for _, step in getattr(estimator, "steps", []) if hasattr(step, "fit")]


def wrapped_by(estimator: Any) -> list[Any]:
    """Give the regressors directly inside an estimator. Of a Pipeline, that is the last step."""
    if steps := steps_of(estimator):
        return steps[-1:]
    inner = [
        v for k, v in estimator.get_params().items() if "__" not in k and hasattr(v, "predict")
    ]
    return inner or (
        [estimator._default_estimator()] if hasattr(estimator, "_default_estimator") else []
    )


def fit_keyword(estimator: Any, name: str) -> str | None:
    """Give the keyword under which ``fit`` gets an argument to the regressor, if it takes one."""
    if has_fit_parameter(estimator, name):
        return name
    keywords = {fit_keyword(inner, name) for inner in wrapped_by(estimator)}
    if len(keywords) != 1 or None in keywords or not _forwards(estimator):
        return None
    return (f"{estimator.steps[-1][0]}__" if steps_of(estimator) else "") + str(keywords.pop())


def fit_with(estimator: Any, X: Any, y: Any, **arguments: Any) -> Any:
    """Fit, with those of the `arguments` that the regressor takes."""
    taken = {
        key: value for name, value in arguments.items() if (key := fit_keyword(estimator, name))
    }
    with config_context(enable_metadata_routing=False):  # these arguments need no request
        return estimator.fit(X, y, **taken)


def takes_nan(estimator: Any) -> bool:
    """Whether missing values may be passed: every step takes them, or one imputes them first."""
    for step in steps_of(estimator):
        if not takes_nan(step):
            return False
        if nested_params(step, "missing_values"):
            break
    if steps_of(estimator) or get_tags(estimator).input_tags.allow_nan:
        return True
    inner = wrapped_by(estimator)
    return bool(inner) and _forwards(estimator) and all(map(takes_nan, inner))


def period_uses(estimator: Any) -> set[str]:
    """Say what the parts do with the reserved period: each "needs", "ignores" or "learns" it."""
    if hasattr(estimator, "_period_uses"):
        return set(estimator._period_uses)
    return set().union(*map(period_uses, steps_of(estimator) or wrapped_by(estimator))) or {
        "learns"
    }


def wants_period(estimator: Any) -> bool:
    """Whether a part cuts folds on the reserved period, and none would learn from it."""
    return period_uses(estimator) - {"ignores"} == {"needs"}


def keeps_thread_budget(estimator: Any) -> bool:
    """Whether copies can be fitted side by side without crowding the cores."""
    if inner := wrapped_by(estimator):
        return all(map(keeps_thread_budget, inner))
    return getattr(estimator, "_keeps_thread_budget", False)


def loss_power(estimator: Any) -> float:
    """Give the p for which weights of ``scale ** (2 - p)`` restore the unscaled target's loss."""
    params = estimator.get_params(deep=False)
    params |= params.get("lightgbm_params") or {}
    loss = params.get("objective") or params.get("loss") or params.get("criterion")
    if "tweedie" in str(loss) or (loss is None and "power" in params):
        power = params.get("tweedie_variance_power") or params.get("power", _USUAL_POWER)
        return _USUAL_POWER if isinstance(power, str) else power
    if loss is not None:
        return _POWERS.get(str(loss), 0)
    if inner := wrapped_by(estimator):
        return loss_power(inner[0])
    return float(get_tags(estimator).target_tags.positive_only)  # as in a Poisson regression


def seeded(estimator: Any, seed: Any) -> Any:
    """Clone, and give `seed` to each ``random_state`` that is not set."""
    unset = [
        key for key, value in nested_params(estimator, "random_state").items() if value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def adapt(estimator: Any, hints: Hints) -> Any:
    """Let a regressor, and every one inside it, fill in the parameters that are left open."""
    if hasattr(estimator, "_adapt"):
        estimator._adapt(hints)
    params = estimator.get_params(deep=False)
    if "objective" in params and params.get("n_jobs", 1) is None:  # a booster would take every core
        estimator.set_params(n_jobs=thread_count())
    for inner in wrapped_by(estimator):
        adapt(inner, hints)
    return estimator


def _forwards(estimator: Any) -> bool:
    """Whether ``fit`` takes any keyword, as that of a wrapper which hands its input on does."""
    return any(p.kind is p.VAR_KEYWORD for p in signature(estimator.fit).parameters.values())
