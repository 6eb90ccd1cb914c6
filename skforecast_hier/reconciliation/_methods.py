"""The methods of reconciliation on arrays: how each weighs the nodes, and the projection.

The estimator and the function on long frames share this module, which needs no scikit-learn.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from skforecast_hier._panel import observed_mean, zero_filled
from skforecast_hier._typing import Floats, Mask
from skforecast_hier._wording import message_of, parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import UNINFORMED, ConflictError, project_within
from skforecast_hier.reconciliation._covariance import (
    Covariance,
    intensity,
    node_variances,
    observed_residuals,
    shrunk,
    unshrunk,
)
from skforecast_hier.reconciliation._erm import LearnedCorrection
from skforecast_hier.reconciliation._limits import node_limits
from skforecast_hier.reconciliation._projection import Projection

NEED_RESIDUALS = ("wls_var", "mint_shrink", "mint_cov", "erm")
METHODS = ("bottom_up", "ols", "wls_struct", "wls_volume", *NEED_RESIDUALS)


class Limits(NamedTuple):
    """The constraints, as :class:`ReconcilerTransformer` takes them."""

    nonnegative: bool | str
    fixed: Any
    bounds: Any


@dataclass(frozen=True, eq=False)
class FittedMethod:
    """A method with its W, whose diagonal is `variances`."""

    hierarchy: Hierarchy
    method: str
    variances: Floats
    covariance: Covariance
    shrinkage: float | None = None
    correction: LearnedCorrection | None = None

    @classmethod
    def fit(
        cls,
        hierarchy: Hierarchy,
        method: str,
        volume: Floats | None = None,
        residuals: Floats | None = None,
        past_base: Floats | None = None,
    ) -> Self:
        """Estimate W, from the nodes' `volume` or their `residuals` if the method needs them.

        With the base forecasts that the residuals belong to, ERM also corrects a bias.
        """
        if method in NEED_RESIDUALS:
            errors, counts = _observed(method, residuals)
        elif method == "wls_volume" and volume is not None:
            # One residual of this size gives the variance, with the usual floor for a volume of 0.
            errors, counts = np.sqrt(zero_filled(volume))[None], ~np.isnan(volume)
        else:
            variances = hierarchy.sizes ** float(method == "wls_struct")
            return cls(hierarchy, method, variances, Covariance.from_variances(variances))
        variances = node_variances(errors, counts, hierarchy)
        if method == "mint_cov":
            return cls(hierarchy, method, variances, unshrunk(errors, variances))
        if method == "mint_shrink":
            shrinkage = intensity(errors, variances)
            return cls(
                hierarchy, method, variances, shrunk(errors, variances, shrinkage), shrinkage
            )
        diagonal = Covariance.from_variances(variances)
        if method != "erm" or residuals is None:
            return cls(hierarchy, method, variances, diagonal)
        is_seen = ~np.isnan(residuals).all(axis=1)
        correction = LearnedCorrection.fit(
            hierarchy, residuals[is_seen], None if past_base is None else past_base[is_seen]
        )
        return cls(hierarchy, method, variances, diagonal, correction.penalty, correction)

    def reconcile(self, base: Floats, limits: Limits) -> Floats:
        """Give the coherent forecast of every node, for each row of `base`."""
        hierarchy = self.hierarchy
        has_limits = limits.fixed is not None or limits.bounds is not None
        exact = bool(limits.nonnegative) and (limits.nonnegative != "clip" or has_limits)
        lower, upper = node_limits(
            hierarchy, base, nonnegative=exact, fixed=limits.fixed, bounds=limits.bounds
        )
        given = ~np.isnan(base)
        if self.correction is not None:
            base = hierarchy.sum_up(base[:, hierarchy.n_aggregates :] + self.correction(base))
        if self.method in ("bottom_up", "erm"):
            given[:, : hierarchy.n_aggregates] = False
        patterns: dict[bytes, list[int]] = {}
        for period, pattern in enumerate(np.packbits(given, axis=1)):
            patterns.setdefault(pattern.tobytes(), []).append(period)

        bottom = np.full((len(base), hierarchy.n_series), np.nan)
        for periods in patterns.values():
            rows = periods if len(patterns) > 1 else slice(None)
            series = given[periods[0], hierarchy.n_aggregates :]
            cells = (rows, slice(None)) if series.all() else np.ix_(np.array(periods), series)
            try:
                bottom[cells] = self._project(
                    base[rows], given[periods[0]], lower[rows], upper[rows], exact or has_limits
                )
            except ConflictError as error:
                period = periods[error.period]
                raise ConflictError(
                    message_of(error) + f" (Period {period + 1}.)", period
                ) from None
        return hierarchy.sum_up(np.maximum(bottom, 0) if limits.nonnegative else bottom)

    def _project(
        self, base: Floats, given: Mask, lower: Floats, upper: Floats, bounded: bool
    ) -> Floats:
        """Reconcile periods in which the same nodes are `given`, and return their series."""
        hierarchy, covariance, kept = self.hierarchy, self.covariance, given
        if not given.all():
            series = given[hierarchy.n_aggregates :]
            sizes = abs(hierarchy.summing_matrix) @ series.astype(np.float64)
            limited = (np.isfinite(lower) | np.isfinite(upper)).any(axis=0)
            kept = (given | limited) & (sizes > 0)
            base = np.where(given, base, hierarchy.sum_up(base[:, hierarchy.n_aggregates :]))
            variances = sizes if self.method == "wls_struct" else covariance.diagonal
            from_below = abs(hierarchy.summing_matrix) @ variances[hierarchy.n_aggregates :]
            variances = np.where(given, variances, UNINFORMED * from_below)
            covariance = Covariance(variances, covariance.factor * given).take(kept)
            hierarchy = hierarchy.subset(kept)
            base, lower, upper = base[:, kept], lower[:, kept], upper[:, kept]
        if hierarchy.n_series == 0:
            return base
        projection = Projection(hierarchy, covariance)
        forecast = project_within(projection, base, lower, upper) if bounded else projection(base)
        return forecast[:, hierarchy.n_aggregates :]


def node_volume(hierarchy: Hierarchy, sales: Floats) -> Floats:
    """Sum the series' mean absolute values to every node, given a column for every node."""
    series = observed_mean(np.abs(sales[:, hierarchy.n_aggregates :]), axis=0)
    return hierarchy.sum_up(series[None])[0]


def _observed(method: str, residuals: Floats | None) -> tuple[Floats, Floats]:
    """Give the `observed_residuals`, of which there must be some."""
    if residuals is None:
        raise ValueError(
            parameter("method", method)
            + " requires y to be passed, but the target y is None. Pass the actuals or "
            + parameter("residuals")
            + " (see naive_residuals), or use "
            + parameter("method", "wls_struct")
            + "."
        )
    errors, counts = observed_residuals(residuals)
    if not len(errors):
        raise ValueError(
            parameter("method", method)
            + " needs residuals, but all of them are empty. Pass some from before the "
            "forecasts, or use " + parameter("method", "wls_struct") + "."
        )
    return errors, counts
