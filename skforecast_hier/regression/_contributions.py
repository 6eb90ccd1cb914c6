"""Exact per-feature contributions, from LightGBM's TreeSHAP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel import (
    as_table,
    column_names,
    is_frame,
    read_categories,
    read_numbers,
)
from skforecast_hier._typing import Floats
from skforecast_hier._wrapping import steps_of


class NoTreesError(TypeError):
    """The model does not end in LightGBM."""


#: From a booster's raw score to its forecast, for the objectives that are not the identity.
_LINKS: dict[str, Callable[[Floats], Floats]] = {
    **dict.fromkeys(["tweedie", "poisson", "gamma"], np.exp),
    "sqrt": lambda score: score * np.abs(score),
    "cross_entropy": expit,
}


@dataclass(frozen=True, eq=False)
class Contributions:
    """Terms that sum to each row's raw score, of which the forecast is ``link(score)``."""

    names: list[str]
    values: Floats
    terms: Floats
    baseline: Floats
    link: Callable[[Floats], Floats]

    @classmethod
    def of(cls, model: Any, X: Any) -> Self:
        """Pass `X` through Pipelines and wrappers, and ask the booster at the end."""
        check_is_fitted(model)
        if steps := steps_of(model):
            return cls.of(
                steps[-1], reduce(lambda table, step: step.transform(table), steps[:-1], X)
            )
        if hasattr(model, "_inner_input"):
            return cls.of(model.estimator_, model._inner_input(X))
        if not hasattr(model, "booster_"):
            raise NoTreesError(
                f"Contributions come from LightGBM, and {type(model).__name__} is not built on it "
                "alone. Use sklearn.inspection.permutation_importance."
            )
        given = column_names(X)
        names = np.array([f"x{i}" for i in range(np.shape(X)[1])]) if given is None else given
        objective = model.booster_.dump_model(num_iteration=1).get("objective", "")
        link = next((_LINKS[word] for word in objective.split() if word in _LINKS), np.positive)
        if hasattr(model, "_reader"):  # it reads the columns itself, and forecasts in its own unit
            names, values = names[model._reader.learned], model._reader.read(model, X)
            raw = model._ask(X, pred_contrib=True)
            if link is np.exp:
                raw[:, -1] += np.log(model.unit_) if model.unit_ else -np.inf
            else:
                raw *= model.unit_ if link is np.positive else np.sqrt(model.unit_)
        else:
            raw, values = np.asarray(model.predict(X, pred_contrib=True)), _numbers(X)
        forecast = model.predict(X)
        if not np.allclose(link(raw.sum(axis=1)), forecast, atol=1e-9 * np.abs(forecast).max()):
            raise NoTreesError(
                f"LightGBM's contributions do not add up for the objective {objective!r} with this "
                "kind of boosting. Use sklearn.inspection.permutation_importance."
            )
        return cls(names.tolist(), values, raw[:, :-1], raw[:, -1], link)

    @property
    def log(self) -> bool:
        """Whether the raw score is the forecast's logarithm."""
        return self.link is np.exp

    def in_units(self) -> tuple[Floats, Floats]:
        """Give the baseline's forecast, and terms that add up from it to the row's.

        Each row's terms are multiplied by the slope of the link between the two.
        """
        total = self.terms.sum(axis=1)
        total = np.where(np.abs(total) < 1e-9, 1e-9, total)  # terms that cancel take the tangent
        start = self.link(self.baseline)
        slope = (
            1 if self.link is np.positive else (self.link(self.baseline + total) - start) / total
        )
        return start, self.terms * np.reshape(slope, (-1, 1))


def _numbers(X: Any) -> Floats:
    if not is_frame(X):
        return np.asarray(X, dtype=np.float64)
    return np.column_stack(
        [read_numbers(c, read_categories(c)) for c in map(as_table(X).get_column, X.columns)]
    )
