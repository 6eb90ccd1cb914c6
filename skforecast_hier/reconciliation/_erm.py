"""Reconciliation that is learned from past forecasts, by empirical risk minimisation.

Ben Taieb and Koo (2019), "Regularized regression for hierarchical forecasting without unbiasedness
conditions", choose the linear map from base forecasts to series that had the least squared error.
Here it is bottom-up plus a ridge regression of the series' residuals R on features Z of the base
forecasts, so that more shrinkage gives bottom-up::

    correction(z) = z Z' (Z Z' + penalty * I)⁻¹ R

That has no more rank than there are past periods, and no matrix of nodes by series exists.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skforecast_hier._panel import observed_mean, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.hierarchy import Hierarchy

#: The penalties that are tried, where a past period's features have a mean square of about 1.
_PENALTIES = np.logspace(6, -6, 25)
#: The share of the periods at each end that the penalty is chosen on.
_END_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class LearnedCorrection:
    """What to add to the series' base forecasts.

    The features are each aggregate's gap to the sum of its series, and the series' own forecasts,
    which show a bias. Residuals alone give only the gaps.
    """

    hierarchy: Hierarchy
    scale: Floats
    features: Floats
    coefficients: Floats
    penalty: float

    @classmethod
    def fit(cls, hierarchy: Hierarchy, residuals: Floats, base: Floats | None) -> Self:
        """Choose the penalty with which the first and the last periods best predict each other.

        Errors last, and forecasts from several origins repeat the same periods. So leaving out one
        period at a time would reward learning its neighbours by heart.
        """
        # Actuals add up, so the residuals have the gaps of the forecasts with the other sign.
        features = _features(hierarchy, -residuals if base is None else base)
        is_used = ~hierarchy.is_series | (base is not None)
        size = np.sqrt(np.mean(features**2, axis=0))
        # Gaps that are only rounding error are no evidence.
        is_used &= size > 1e-9 * np.abs(zero_filled(residuals if base is None else base)).max(
            axis=0
        )
        scale = ratio(
            np.sqrt(hierarchy.level_shares(1.0 * is_used) / len(hierarchy.levels)), size, 0
        )
        features *= scale
        series = zero_filled(residuals[:, hierarchy.n_aggregates :])
        errors = hierarchy.sum_up(series)
        variances = observed_mean(errors**2, axis=0)
        errors *= np.sqrt(ratio(hierarchy.level_shares(np.sqrt(variances)), variances, 0))

        kernel, products = features @ features.T, errors @ errors.T
        ends = np.arange(len(kernel))[: max(round(_END_SHARE * len(kernel)), 1)]
        losses = _losses(kernel, products, ends, -1 - ends) + _losses(
            kernel, products, -1 - ends, ends
        )
        penalty = float(_PENALTIES[losses.argmin() if len(kernel) > 1 else 0])
        coefficients = np.linalg.solve(kernel + penalty * np.eye(len(kernel)), series)
        return cls(hierarchy, scale, features, coefficients, penalty)

    def __call__(self, base: Floats) -> Floats:
        """Give the correction of shape (n_periods, n_series)."""
        similarity = (_features(self.hierarchy, base) * self.scale) @ self.features.T
        return similarity @ self.coefficients


def _losses(kernel: Floats, products: Floats, train: Ints, test: Ints) -> Floats:
    """Give each penalty's squared error on `test`, less that of no correction.

    With H for the map from the errors E of `train` to the prediction, and ``products = E E'``, that
    is ``|H E| ** 2 - 2 <H E, E[test]>``.
    """
    values, vectors = np.linalg.eigh(kernel[np.ix_(train, train)])
    similarity = kernel[np.ix_(test, train)] @ vectors
    own = vectors.T @ products[np.ix_(train, train)] @ vectors
    shared = products[np.ix_(test, train)] @ vectors
    maps = (similarity / (values.clip(0) + penalty) for penalty in _PENALTIES)
    return np.array([np.vdot(H, H @ own - 2 * shared) for H in maps])


def _features(hierarchy: Hierarchy, base: Floats) -> Floats:
    summed = hierarchy.sum_up(base[:, hierarchy.n_aggregates :])
    return zero_filled(base - np.where(hierarchy.is_series, 0, summed))
