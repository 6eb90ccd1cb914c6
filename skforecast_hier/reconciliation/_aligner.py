"""Top-down alignment as an estimator."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel import observed_mean, ratio, zero_filled
from skforecast_hier._params import FRACTION, Constraints, one_of, validated
from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._base import PostProcessor


class TopDownAligner(PostProcessor):
    """Scale the series so that they sum to the forecasts of one level.

    In each group and period, the series are multiplied by ``1 + strength * (m - 1)``, where m is
    the group's reference forecast over the sum of its series, clipped. Every node is then summed
    from the series. With ``clip=None`` this is top-down or middle-out forecasting.

    A group without a reference stays as it is. Where a group's series sum to zero they have no
    shares, and the reference is split evenly among them.

    Parameters
    ----------
    hierarchy : Hierarchy, optional
        By default, the first column is the total of the others.
    level : str or list of str, optional
        The name or the columns of the level that holds the references. By default, the total.
    strength : float, default=1.0
        From 0, which changes nothing, to 1, which meets the reference.
    clip : pair of float or None, default=(0.5, 2.0)
        The limits of m.
    shares : {"forecast", "historical"}, default="forecast"
        Whether a group is split as its series' forecasts are, or as their mean actuals in `fit`.
        Historical shares need no forecasts of the series, and ignore `clip` and `strength`.

    Attributes
    ----------
    hierarchy_ : Hierarchy
    mean_actuals_ : ndarray of shape (n_series,)
        Only for historical shares.

    Examples
    --------
    >>> base = [[10.0, 6.0, 2.0]]  # a total and its two parts
    >>> aligner = TopDownAligner().fit(base)
    >>> aligner.transform(base)
    array([[10. ,  7.5,  2.5]])
    >>> aligner.multipliers(base)
    array([[1.25, 1.25]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "hierarchy": [Hierarchy, None],
        "level": [str, list, tuple, None],
        "strength": [FRACTION],
        "clip": [tuple, list, None],
        "shares": [one_of({"forecast", "historical"})],
    }

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        level: str | Sequence[str] | None = None,
        strength: float = 1.0,
        clip: tuple[float, float] | None = (0.5, 2.0),
        shares: str = "forecast",
    ) -> None:
        self.hierarchy = hierarchy
        self.level = level
        self.strength = strength
        self.clip = clip
        self.shares = shares

    @validated
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the level's groups, and the historical shares if they are asked for.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_nodes)
            Base forecasts, in the order of the labels or named after them. May hold NaN.
        y : array-like or DataFrame of shape (n_periods, n_nodes) or (n_periods, n_series), optional
            The actuals of those periods. May hold NaN.
        """
        base = self._read_first(X)
        if self.clip is not None and not (
            len(self.clip) == 2 and 0 <= self.clip[0] <= self.clip[1]
        ):
            raise ValueError(
                f"clip must be None or (low, high) with 0 <= low <= high: {self.clip}."
            )
        self._references = self.hierarchy_.find_level(self.level)
        self._groups = self.hierarchy_.summing_matrix[self._references]
        if (self._groups.data != 1).any() or (self._groups.sum(axis=0) > 1).any():
            raise ValueError(
                f"The nodes of level={self.level!r} overlap or weigh their series, so they "
                "cannot be split. Choose another level, or use ReconcilerTransformer."
            )
        if y is not None or self.shares == "historical":
            actual = self._read_actuals(y, len(base))[:, self.hierarchy_.n_aggregates :]
            if self.shares == "historical":
                self.mean_actuals_ = observed_mean(actual, axis=0).clip(0)
        return self

    def multipliers(self, X: Any) -> Floats:
        """Give the factor that each series is multiplied by.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_periods, n_nodes)
            Base forecasts.

        Returns
        -------
        ndarray of shape (n_periods, n_series)
            In the order of the labels. NaN where a forecast of zero is given a share.
        """
        check_is_fitted(self)
        return self._align(self._read(X))[1]

    def _adjust(self, base: Floats) -> Floats:
        return self.hierarchy_.sum_up(self._align(base)[0])

    def _align(self, base: Floats) -> tuple[Floats, Floats]:
        """Return the aligned series, and their factors."""
        bottom = start = base[:, self.hierarchy_.n_aggregates :]
        strength, clip = self.strength, self.clip
        if self.shares == "historical":
            start, strength, clip = np.broadcast_to(self.mean_actuals_, bottom.shape), 1, None
        reference = base[:, self._references]
        sums = zero_filled(start) @ self._groups.T
        multiplier = np.clip(ratio(reference, sums, 1), *(clip or (-np.inf, np.inf)))
        scaled = (sums != 0) & ~np.isnan(reference)
        factor = 1 + np.where(scaled, strength * (multiplier - 1), 0) @ self._groups
        aligned = start * factor
        if (unshared := (sums == 0) & (np.abs(reference) > 0)).any():
            counts = ~np.isnan(start) @ self._groups.T
            even = np.where(unshared, strength * ratio(reference, counts, 0), 0) @ self._groups
            aligned += even
            factor[even != 0] = np.nan
        if self.shares == "historical":
            aligned = np.where(~np.isnan(reference) @ self._groups > 0, aligned, bottom)
            factor = ratio(aligned, bottom)
        return aligned, factor

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.shares == "historical"
        return tags
