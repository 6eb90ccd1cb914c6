"""What is needed to fit any regressor or Pipeline on a user's behalf."""

from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from skforecast_hier._typing import Floats


def last_step(estimator: Any) -> Any:
    """The regressor at the end of any Pipelines."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def takes_weights(estimator: Any) -> bool:
    """Whether the last step's ``fit`` has ``sample_weight``."""
    return bool(has_fit_parameter(last_step(estimator), "sample_weight"))


def takes_nan(estimator: Any) -> bool:
    """Whether missing values may be passed: every step takes them, or one imputes them."""
    if not isinstance(estimator, Pipeline):
        return bool(get_tags(estimator).input_tags.allow_nan)
    for _, step in estimator.steps:
        if "Impute" in type(step).__name__:
            break
        if step not in (None, "passthrough") and not takes_nan(step):
            return False
    return True


def fit_with(estimator: Any, X: Any, y: Floats, **arguments: Any) -> Any:
    """Fit, with those of the `arguments` that the last step takes."""
    path, step = "", estimator
    while isinstance(step, Pipeline):
        path, step = f"{path}{step.steps[-1][0]}__", step[-1]
    taken = {
        path + name: value for name, value in arguments.items() if has_fit_parameter(step, name)
    }
    with config_context(enable_metadata_routing=False):  # these arguments need no request
        return estimator.fit(X, y, **taken)


def seeded(estimator: Any, seed: Any) -> Any:
    """Clone, and give `seed` to each ``random_state`` that is not set."""
    estimator = clone(estimator)
    unset = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    return estimator.set_params(**dict.fromkeys(unset, seed))


class Wrapper(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Base class of the regressors that fit one `estimator`, and take what it takes."""

    estimator: Any
    estimator_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.estimator is None or takes_nan(self.estimator)
        return tags
