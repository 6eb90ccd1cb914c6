"""The forecaster's parameters, resolved into what each model of it needs."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import FeatureUnion, Pipeline

from skforecast_hier._panel._columns import Backend
from skforecast_hier.features import CalendarFeatures, CovariateFeatures, LagFeatures
from skforecast_hier.features._base import PanelFeatures

#: The base models, with the weights that they have before the holdout is seen.
MEMBERS = {"level": 0.4, "season": 0.3, "smoothing": 0.3}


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
