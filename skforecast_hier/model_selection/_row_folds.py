"""Refusing folds that are cut on rows, before scikit-learn fits anything on them."""

import inspect
from numbers import Integral

from sklearn.model_selection import KFold


def refuse_row_folds(horizon: object) -> None:
    """Raise an error if a search or a cross-validation with its default ``cv`` is the caller.

    Those folds test on rows from before the origin, so every score would be NaN, and a search would
    return its first candidate as the best. scikit-learn never shows ``cv`` to an estimator, and
    turns errors in ``fit`` and ``score`` into warnings. It does clone the estimator first, so this
    looks from there at the calls that led to it. If their variables are ever renamed, nothing is
    refused.
    """
    frame = inspect.currentframe()
    for _ in range(2):  # this function, and the estimator's __sklearn_clone__
        frame = frame and frame.f_back
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(
        ("sklearn.", "joblib.")
    ):
        if module.startswith("sklearn.model_selection."):
            cv = frame.f_locals.get("cv", getattr(frame.f_locals.get("self"), "cv", ...))
            if cv is None or isinstance(cv, Integral | KFold):
                raise ValueError(
                    f"cv={cv!r} cuts the table on rows, and a forecaster can only be tested on "
                    f"dates after those that it was fitted on. Pass cv=PanelTimeSeriesSplit("
                    f"horizon={horizon})."
                )
        frame = frame.f_back
