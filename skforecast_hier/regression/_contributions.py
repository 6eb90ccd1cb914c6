"""Exact per-feature contributions, from LightGBM's TreeSHAP."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel._columns import as_table, column_names, is_frame
from skforecast_hier._panel._covariates import read_categories, read_numbers
from skforecast_hier._panel._grids import ratio
from skforecast_hier._typing import Floats
from skforecast_hier.regression._demand import DemandRegressor
from skforecast_hier.regression._early_stopping import EarlyStoppingRegressor
from skforecast_hier.regression._weighter import TweedieSampleWeighter


class NoTreesError(TypeError):
    """The model does not end in LightGBM."""


@dataclass(frozen=True, eq=False)
class Contributions:
    """Terms that sum to each row's raw score, which is the forecast's logarithm if `log`."""

    names: list[str]
    values: Floats
    terms: Floats
    baseline: Floats
    log: bool

    @classmethod
    def of(cls, model: Any, X: Any) -> Self:
        """Pass `X` through Pipelines and wrappers, and ask the booster at the end."""
        check_is_fitted(model)
        if isinstance(model, Pipeline):
            return cls.of(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
        if isinstance(model, EarlyStoppingRegressor):
            return cls.of(model.estimator_, model._table(X))
        if isinstance(model, TweedieSampleWeighter):
            return cls.of(model.estimator_, X)
        given = column_names(X)
        names = np.array([f"x{i}" for i in range(np.shape(X)[1])]) if given is None else given
        if isinstance(model, DemandRegressor):
            raw, log = model._ask(X, pred_contrib=True), bool(model.power_)
            names, values = names[model._reader.learned], model._reader.read(model, X)
            if log:
                raw[:, -1] += np.log(model.unit_) if model.unit_ else -np.inf
            else:
                raw *= model.unit_
        elif isinstance(model, lightgbm.LGBMRegressor):
            raw, values = np.asarray(model.predict(X, pred_contrib=True)), _numbers(X)
            log = model.objective_ in ("tweedie", "poisson", "gamma")
        else:
            raise NoTreesError(
                f"Contributions come from LightGBM, and {type(model).__name__} is not built on it "
                "alone. Use sklearn.inspection.permutation_importance."
            )
        return cls(names.tolist(), values, raw[:, :-1], raw[:, -1], log)

    def in_units(self) -> tuple[Floats, Floats]:
        """The baseline's forecast, and terms that add up from it to the row's."""
        if not self.log:
            return self.baseline, self.terms
        start, total = np.exp(self.baseline), self.terms.sum(axis=1)
        return start, self.terms * (start * ratio(np.expm1(total), total, 1))[:, None]


def _numbers(X: Any) -> Floats:
    if not is_frame(X):
        return np.asarray(X, dtype=np.float64)
    return np.column_stack(
        [read_numbers(c, read_categories(c)) for c in map(as_table(X).get_column, X.columns)]
    )
