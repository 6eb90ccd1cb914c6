"""From base forecasts to coherent ones: the user's post-processor, or a blend of several."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skforecast_hier._panel._grids import zero_filled
from skforecast_hier._typing import Floats
from skforecast_hier.forecasting._blending import blend_weights, error_products
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation import ReconcilerTransformer, TopDownAligner

_PRIOR = {"bottom_up": 0.2, "wls_var": 0.2, "wls_volume": 0.4, "top_down": 0.2}


@dataclass(frozen=True, eq=False)
class Blend:
    """Fitted post-processors, by name. A weighted mean of coherent forecasts is coherent."""

    hierarchy: Hierarchy
    signed: bool
    postprocessors: dict[str, Any]
    weights: dict[str, float]

    @classmethod
    def fit(
        cls,
        given: Any,
        hierarchy: Hierarchy,
        signed: bool,
        base: Floats,
        actual: Floats,
        volume: Floats,
    ) -> tuple[Self, Floats]:
        """Fit on the holdout's base forecasts and actuals, and give its coherent forecasts too."""
        candidates = _candidates(given, hierarchy, has_residuals=not np.isnan(actual).all())
        for name, candidate in candidates.items():
            if "hierarchy" in candidate.get_params(deep=False):
                candidate.set_params(hierarchy=hierarchy)
            if isinstance(candidate, ReconcilerTransformer) and not signed:
                candidate.set_params(nonnegative=candidate.nonnegative or True)
            if name == "wls_volume":  # wls_struct, but a slow seller takes a small share of a gap
                candidate.fit(base, residuals=np.sqrt(volume)[None])
            else:
                candidate.fit(base, actual)
        blend = cls(hierarchy, signed, candidates, {})
        checked = np.array([blend._apply(_without_limits(c), base) for c in candidates.values()])
        weights = np.ones(1)
        if len(candidates) > 1:
            products = error_products(checked - actual, volume, hierarchy.node_level)
            weights = blend_weights(products, np.array([_PRIOR[name] for name in candidates]))
        blend.weights.update(zip(candidates, weights.tolist(), strict=True))
        return blend, np.einsum("k,krn->rn", weights, checked)

    def __call__(self, base: Floats) -> Floats:
        """Give the coherent forecasts of every node."""
        chosen = {name: weight for name, weight in self.weights.items() if weight > 0}
        return sum(w * self._apply(self.postprocessors[name], base) for name, w in chosen.items())  # type: ignore[return-value]

    def _apply(self, postprocessor: Any, base: Floats) -> Floats:
        series = zero_filled(
            np.asarray(postprocessor.predict(base))[:, self.hierarchy.n_aggregates :]
        )
        return self.hierarchy.sum_up(series if self.signed else series.clip(0))


def _candidates(given: Any, hierarchy: Hierarchy, has_residuals: bool) -> dict[str, Any]:
    if given is None or (given == "auto" and not (has_residuals and hierarchy.n_aggregates)):
        return {"bottom_up": ReconcilerTransformer(method="bottom_up")}
    if given != "auto":
        return {getattr(given, "method", type(given).__name__): clone(given)}
    return {
        "bottom_up": ReconcilerTransformer(method="bottom_up"),
        "wls_var": ReconcilerTransformer(method="wls_var"),
        "wls_volume": ReconcilerTransformer(method="wls_var"),
        "top_down": TopDownAligner(level=next(iter(hierarchy.levels))),
    }


def _without_limits(postprocessor: Any) -> Any:
    """The same fit without the limits, which are for the future, and with the cheap floor."""
    if not isinstance(postprocessor, ReconcilerTransformer):
        return postprocessor
    return copy(postprocessor).set_params(nonnegative=False, fixed=None, bounds=None)
