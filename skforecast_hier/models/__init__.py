"""The base models, whose forecasts the forecaster blends, and the protocol that they follow."""

from skforecast_hier.models._base import BaseModel
from skforecast_hier.models._defaults import default_models
from skforecast_hier.models._function import FunctionModel
from skforecast_hier.models._history import History
from skforecast_hier.models._lag import LagModel
from skforecast_hier.models._seasons import seasonal_index
from skforecast_hier.models._smoothing import SmoothingModel

__all__ = [
    "BaseModel",
    "FunctionModel",
    "History",
    "LagModel",
    "SmoothingModel",
    "default_models",
    "seasonal_index",
]
