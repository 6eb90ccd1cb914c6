"""MinT reconciliation as an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from skforecast_hier._panel import in_series_blocks, observed_mean, ratio
from skforecast_hier._params import Constraints, one_of, validated
from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._base import PostProcessor
from skforecast_hier.reconciliation._methods import (
    METHODS,
    NEED_RESIDUALS,
    FittedMethod,
    Limits,
    node_volume,
)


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

    See Also
    --------
    reconcile : Does the same on long frames.
    TopDownAligner : Scales the series to one level instead.

    References
    ----------
    Wickramasuriya, Athanasopoulos and Hyndman (2019), "Optimal forecast reconciliation for
    hierarchical and grouped time series through trace minimization".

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
        "method": [one_of(set(METHODS))],
        "nonnegative": ["boolean", one_of({"clip"})],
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

        volume = self._read_volume(base, y, volume) if self.method == "wls_volume" else None
        self._method = FittedMethod.fit(hierarchy, self.method, volume, residuals, past_base)
        self.variances_, self.shrinkage_ = self._method.variances, self._method.shrinkage
        self.diagnostics_ = _diagnostics(hierarchy, base, residuals)
        return self

    def _read_volume(self, base: Floats, y: Any, volume: Any) -> Floats:
        if volume is None:
            return node_volume(
                self.hierarchy_, base if y is None else self._read_actuals(y, len(base))
            )
        (volume,) = self._read_nodes(np.reshape(volume, (1, -1)), "volume")
        if (volume < 0).any():
            label = self.hierarchy_.labels[(volume < 0).argmax()]
            raise ValueError(f"volume is negative for the node {label!r}. Pass absolute values.")
        return volume

    def _adjust(self, base: Floats) -> Floats:
        return self._method.reconcile(base, Limits(self.nonnegative, self.fixed, self.bounds))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method in NEED_RESIDUALS
        return tags


def _diagnostics(hierarchy: Hierarchy, base: Floats, residuals: Floats | None) -> dict[str, Any]:
    def by_level(values: Floats) -> Floats:
        return np.bincount(hierarchy.node_level[: len(values)], values, len(hierarchy.levels))

    given, series = np.split(base, [hierarchy.n_aggregates], axis=1)
    summed = hierarchy.sum_to_aggregates(series)
    gaps = np.abs(given - summed)
    is_uncompared = np.isnan(gaps)
    gaps[is_uncompared] = summed[is_uncompared] = 0
    diagnostics = {
        "level": np.array(list(hierarchy.levels), dtype=object),
        "nodes": np.bincount(hierarchy.node_level, minlength=len(hierarchy.levels)),
        "incoherence": ratio(by_level(gaps.sum(axis=0)), by_level(np.abs(summed).sum(axis=0))),
    }
    diagnostics["incoherence"][-1] = 0  # a series is its own sum
    if residuals is not None:
        squares = in_series_blocks(lambda own: observed_mean(own**2), residuals.T)
        seen = ~np.isnan(squares)
        mean_square = ratio(by_level(np.where(seen, squares, 0)), by_level(seen))
        diagnostics["residual_rmse"] = np.sqrt(mean_square)
    return diagnostics
