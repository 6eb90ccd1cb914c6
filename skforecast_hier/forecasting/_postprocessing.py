"""From base forecasts to coherent ones: the user's post-processor, or a mix of several."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skforecast_hier._composition import nested_params
from skforecast_hier._panel import zero_filled
from skforecast_hier._threads import in_threads, thread_count
from skforecast_hier._typing import Floats
from skforecast_hier._wrapping import fit_with
from skforecast_hier.forecasting._holdout import holdout_weights
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation import ReconcilerTransformer, TopDownAligner

#: The weights of ``postprocessor="auto"`` before the holdout is seen. Volume counts double, as it
#: needs no estimate from a few residuals and still listens to every level.
_PRIOR = {"bottom_up": 0.2, "wls_var": 0.2, "wls_volume": 0.4, "top_down": 0.2}


@dataclass(frozen=True, eq=False)
class Postprocessors:
    """Fitted post-processors and their weights. A weighted mean of coherent forecasts adds up."""

    hierarchy: Hierarchy
    signed: bool
    fitted: dict[str, Any]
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

        def fit_and_apply(candidate: Any) -> Floats:
            candidate.set_params(**dict.fromkeys(nested_params(candidate, "hierarchy"), hierarchy))
            fit_with(candidate, base, actual, volume=volume)
            # Fixed nodes and bounds are meant for the future, and the holdout needs no exact floor.
            limits, floors = (
                nested_params(candidate, "fixed", "bounds"),
                nested_params(candidate, "nonnegative"),
            )
            candidate.set_params(**dict.fromkeys(limits), **dict.fromkeys(floors, False))
            found = _apply(candidate, base, hierarchy, signed)
            candidate.set_params(
                **limits, **{k: floor or not signed for k, floor in floors.items()}
            )
            return found

        coherent = in_threads(fit_and_apply, candidates.values(), thread_count(cells=base.size) > 1)
        weights = np.ones(1)
        if len(candidates) > 1:
            prior = np.array([_PRIOR[name] for name in candidates])
            weights = holdout_weights(np.array(coherent) - actual, prior, hierarchy, volume)
        named = dict(zip(candidates, weights.tolist(), strict=True))
        return cls(hierarchy, signed, candidates, named), np.einsum("k,krn->rn", weights, coherent)

    def __call__(self, base: Floats) -> Floats:
        """Give the coherent forecasts of every node."""

        def weighted(name: str) -> Floats:
            return self.weights[name] * _apply(self.fitted[name], base, self.hierarchy, self.signed)

        names = [name for name, weight in self.weights.items() if weight]
        return np.sum(in_threads(weighted, names, thread_count(cells=base.size) > 1), axis=0)


def _apply(postprocessor: Any, base: Floats, hierarchy: Hierarchy, signed: bool) -> Floats:
    series = zero_filled(np.asarray(postprocessor.predict(base))[:, hierarchy.n_aggregates :])
    return hierarchy.sum_up(series if signed else series.clip(0))


def _candidates(given: Any, hierarchy: Hierarchy, has_residuals: bool) -> dict[str, Any]:
    if given is None or (given == "auto" and not (has_residuals and hierarchy.n_aggregates)):
        return {"bottom_up": ReconcilerTransformer(method="bottom_up")}
    if given != "auto":
        return {getattr(given, "method", type(given).__name__): clone(given)}
    reconcilers = {
        m: ReconcilerTransformer(method=m) for m in ("bottom_up", "wls_var", "wls_volume")
    }
    return reconcilers | {"top_down": TopDownAligner(level=next(iter(hierarchy.levels)))}
