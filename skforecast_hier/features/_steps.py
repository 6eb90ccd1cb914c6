"""From a lag model's ``features=`` to a flat list of transformers."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import FeatureUnion, Pipeline

from skforecast_hier.features._base import PanelFeatures
from skforecast_hier.features._calendar import CalendarFeatures
from skforecast_hier.features._covariates import CovariateFeatures
from skforecast_hier.features._lags import LagFeatures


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
