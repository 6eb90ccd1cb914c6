"""Parameter constraints: the one module that imports scikit-learn's private ones."""

from numbers import Integral, Real
from typing import Any

from sklearn.base import _fit_context
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    Options,
    StrOptions,
    validate_params,
)

__all__ = [
    "COUNT",
    "FRACTION",
    "NON_NEGATIVE",
    "PANEL_COLUMNS",
    "REGRESSOR",
    "Constraints",
    "HasMethods",
    "Interval",
    "Options",
    "StrOptions",
    "validate_params",
    "validated",
]

Constraints = dict[str, Any]

COUNT = Interval(Integral, 1, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="both")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
REGRESSOR = HasMethods(["fit", "predict"])
PANEL_COLUMNS: Constraints = {
    "id_col": [str, list, tuple],
    "time_col": [str],
    "freq": [str, COUNT, None],
}

#: Decorates ``fit``: checks the estimator's parameters against ``_parameter_constraints``.
validated = _fit_context(prefer_skip_nested_validation=False)
