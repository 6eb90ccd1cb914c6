"""MinT reconciliation as an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from skforecast_hier._panel._grids import observed_mean, ratio, zero_filled
from skforecast_hier._params import Constraints, StrOptions, validated
from skforecast_hier._typing import Floats, Mask
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._base import PostProcessor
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

NEED_RESIDUALS = frozenset({"wls_var", "mint_shrink", "mint_cov", "erm"})


class ReconcilerTransformer(PostProcessor):
    """Move base forecasts as little as their accuracy warrants, until they add up.

    The result minimises ``(y - f)' W⁻¹ (y - f)`` over the coherent forecasts y that meet the
    constraints. No dense matrix of the nodes is built, so a million nodes take seconds.

    Parameters
    ----------
    hierarchy : Hierarchy, optional
        By default, the first column is the total of the others.
    method : str, default="wls_struct"
        The choice of W. The last four need residuals.

        - ``"bottom_up"``: the aggregates' forecasts are ignored.
        - ``"ols"``: the identity.
        - ``"wls_struct"``: the number of series under each node.
        - ``"wls_volume"``: each node's volume, so a slow seller takes a small share of a gap.
        - ``"wls_var"``: each node's mean squared residual.
        - ``"mint_shrink"``: the residuals' covariance, shrunk towards its diagonal.
        - ``"mint_cov"``: the residuals' covariance; needs more periods than nodes.
        - ``"erm"``: no W, but bottom-up plus the linear correction that did best in the past. Given
          `X` and `y`, it also corrects a bias. Constraints are then met as by ``"wls_var"``.
    nonnegative : bool or "clip", default=False
        True finds the best forecast without negative series. ``"clip"`` floors them and sums up
        again, which is cheaper; together with `fixed` or `bounds` it means True.
    fixed : list of str, optional
        The labels of the nodes that keep their base forecast.
    bounds : dict, optional
        A pair ``(lower, upper)`` for some labels. Each side is None, a number, or a value per
        period, with NaN for none.

    Attributes
    ----------
    hierarchy_ : Hierarchy
    variances_ : ndarray of shape (n_nodes,)
        The diagonal of W.
    shrinkage_ : float or None
        The intensity λ, for ``"mint_shrink"``, and the ridge penalty for ``"erm"``.
    diagnostics_ : dict of ndarray
        By ``level``: the number of ``nodes``; the ``incoherence`` of the base forecasts in `fit`,
        as a share of their series' sums; and the ``residual_rmse``, if there are residuals.

    Examples
    --------
    >>> base = [[10.0, 6.0, 2.0]]  # a total and its two parts
    >>> ReconcilerTransformer().fit_transform(base)
    array([[9. , 6.5, 2.5]])
    >>> ReconcilerTransformer(fixed=["0"], bounds={"1": (None, 6)}).fit_transform(base)
    array([[10.,  6.,  4.]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "hierarchy": [Hierarchy, None],
        "method": [StrOptions({"bottom_up", "ols", "wls_struct", "wls_volume", *NEED_RESIDUALS})],
        "nonnegative": ["boolean", StrOptions({"clip"})],
        "fixed": ["array-like", set, str, None],
        "bounds": [Mapping, None],
    }

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        method: str = "wls_struct",
        nonnegative: bool | str = False,
        fixed: Sequence[str] | None = None,
        bounds: Mapping[str, Any] | None = None,
    ) -> None:
        self.hierarchy = hierarchy
        self.method = method
        self.nonnegative = nonnegative
        self.fixed = fixed
        self.bounds = bounds

    @validated
    def fit(self, X: Any, y: Any = None, *, residuals: Any = None, volume: Any = None) -> Self:
        """Estimate W.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_nodes)
            Base forecasts, in the order of the labels or named after them. May hold NaN.
        y : array-like or DataFrame of shape (n_periods, n_nodes) or (n_periods, n_series), optional
            The actuals of those periods. May hold NaN.
        residuals : array-like or DataFrame of shape (n_past_periods, n_nodes), optional
            Actuals minus base forecasts, in place of `y`. May hold NaN.
        volume : array-like of shape (n_nodes,), optional
            For ``"wls_volume"``, what each node sells, in the order of the labels. By default it
            is the sum of its series' mean absolute actuals, or base forecasts without `y`.
        """
        base = self._read_first(X)
        hierarchy = self.hierarchy_
        hierarchy.find_labels(self.fixed, "fixed")
        hierarchy.find_labels(self.bounds, "bounds")
        past_base = base if residuals is None else None
        if residuals is not None:
            residuals = self._read_nodes(residuals, "residuals")
        elif y is not None:
            residuals = self._read_actuals(y, len(base)) - base

        self.shrinkage_: float | None = None
        if self.method in NEED_RESIDUALS:
            self._covariance = self._estimate(residuals)
        elif self.method == "wls_volume":
            self.variances_ = self._volumes(base, y, volume)
            self._covariance = Covariance.from_variances(self.variances_)
        else:
            structural = self.method == "wls_struct"
            self.variances_ = hierarchy.sizes ** float(structural)
            self._covariance = Covariance.from_variances(self.variances_)
        if self.method == "erm":
            is_seen = ~np.isnan(residuals).all(axis=1)
            self._correction = LearnedCorrection.fit(
                hierarchy, residuals[is_seen], None if past_base is None else past_base[is_seen]
            )
            self.shrinkage_ = self._correction.penalty
        self.diagnostics_ = _diagnostics(hierarchy, base, residuals)
        return self

    def _volumes(self, base: Floats, y: Any, volume: Any) -> Floats:
        """Take each node's volume as its variance, as it is for Poisson counts."""
        hierarchy = self.hierarchy_
        if volume is None:
            sales = base if y is None else self._read_actuals(y, len(base))
            series = observed_mean(np.abs(sales[:, hierarchy.n_aggregates :]), axis=0)
            volume = hierarchy.sum_up(series[None])
        volume = self._read_nodes(np.reshape(volume, (1, -1)), "volume")
        if (volume < 0).any():
            label = hierarchy.labels[(volume < 0).argmax()]
            raise ValueError(f"volume is negative for the node {label!r}. Pass absolute values.")
        # One residual of this size gives the variance, with the usual floor for a volume of 0.
        errors, counts = np.sqrt(zero_filled(volume)), ~np.isnan(volume[0])
        return node_variances(errors, counts, hierarchy)

    def _estimate(self, residuals: Floats | None) -> Covariance:
        if residuals is None:
            raise ValueError(
                parameter("method", self.method)
                + " requires y to be passed, but the target y is None. Pass the actuals or "
                + parameter("residuals")
                + " (see naive_residuals), or use "
                + parameter("method", "wls_struct")
                + "."
            )
        errors, counts = observed_residuals(residuals)
        if not len(errors):
            raise ValueError(
                parameter("method", self.method)
                + " needs residuals, but all of them are empty. Pass some from before the "
                "forecasts, or use " + parameter("method", "wls_struct") + "."
            )
        self.variances_ = node_variances(errors, counts, self.hierarchy_)
        if self.method in ("wls_var", "erm"):
            return Covariance.from_variances(self.variances_)
        if self.method == "mint_cov":
            return unshrunk(errors, self.variances_)
        self.shrinkage_ = intensity(errors, self.variances_)
        return shrunk(errors, self.variances_, self.shrinkage_)

    def _adjust(self, base: Floats) -> Floats:
        hierarchy = self.hierarchy_
        has_limits = self.fixed is not None or self.bounds is not None
        exact = bool(self.nonnegative) and (self.nonnegative != "clip" or has_limits)
        lower, upper = node_limits(
            hierarchy, base, nonnegative=exact, fixed=self.fixed, bounds=self.bounds
        )
        given = ~np.isnan(base)
        if self.method == "erm":
            base = hierarchy.sum_up(base[:, hierarchy.n_aggregates :] + self._correction(base))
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
                raise ConflictError(f"{error} (Period {period + 1}.)", period) from None
        return hierarchy.sum_up(np.maximum(bottom, 0) if self.nonnegative else bottom)

    def _project(
        self, base: Floats, given: Mask, lower: Floats, upper: Floats, bounded: bool
    ) -> Floats:
        """Reconcile periods in which the same nodes are `given`, and return their series."""
        hierarchy, covariance, kept = self.hierarchy_, self._covariance, given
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method in NEED_RESIDUALS
        return tags


def _diagnostics(hierarchy: Hierarchy, base: Floats, residuals: Floats | None) -> dict[str, Any]:
    def by_level(values: Floats) -> Floats:
        return np.bincount(hierarchy.node_level, values, len(hierarchy.levels))

    summed = hierarchy.sum_up(base[:, hierarchy.n_aggregates :])
    gaps = np.abs(base - summed)
    compared = ~np.isnan(gaps)
    diagnostics = {
        "level": np.array(list(hierarchy.levels), dtype=object),
        "nodes": np.bincount(hierarchy.node_level, minlength=len(hierarchy.levels)),
        "incoherence": ratio(
            by_level(gaps.sum(axis=0, where=compared)),
            by_level(np.abs(summed).sum(axis=0, where=compared)),
        ),
    }
    if residuals is not None:
        squares = observed_mean(residuals**2, axis=0)
        seen = ~np.isnan(squares)
        mean_square = ratio(by_level(np.where(seen, squares, 0)), by_level(seen))
        diagnostics["residual_rmse"] = np.sqrt(mean_square)
    return diagnostics
