"""A regressor's forecasts, split by feature."""

from typing import Any

import numpy as np

from skforecast_hier._panel import as_table, is_frame, matrix_frame
from skforecast_hier._typing import Frame
from skforecast_hier.regression._contributions import Contributions

BASELINE = "baseline"


def feature_contributions(model: Any, X: Any, *, raw: bool = False) -> Frame:
    """Split each row's forecast into a baseline and one term per feature.

    Parameters
    ----------
    model : regressor or Pipeline
        A fitted :class:`DemandRegressor` or ``LGBMRegressor``, alone or at the end of Pipelines,
        :class:`EarlyStoppingRegressor` and :class:`TweedieSampleWeighter`.
    X : array-like or DataFrame
        What ``model.predict`` takes.
    raw : bool, default=False
        Whether to give LightGBM's own SHAP values, which for a Tweedie or Poisson loss sum to the
        forecast's logarithm. By default each row's are rescaled to sum to the forecast itself.

    Returns
    -------
    DataFrame
        A column for each feature that the booster sees, and ``baseline``.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skforecast_hier import DemandRegressor
    >>> X = pd.DataFrame({"promo": [0, 1] * 100, "noise": 0})
    >>> model = DemandRegressor().fit(X, 10 + 30 * X["promo"])
    >>> feature_contributions(model, X[:2]).round(0)
       promo  noise  baseline
    0  -10.0    0.0      20.0
    1   20.0    0.0      20.0
    """
    found = Contributions.of(model, X)
    baseline, terms = (found.baseline, found.terms) if raw else found.in_units()
    last = BASELINE + "_" * (BASELINE in found.names)
    backend = as_table(X).implementation if is_frame(X) else None
    return matrix_frame(np.column_stack([terms, baseline]), [*found.names, last], backend)
