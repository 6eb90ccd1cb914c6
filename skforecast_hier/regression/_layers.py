"""One layer of HEFS: regressors that are blended by their out-of-fold error."""

from collections.abc import Sequence
from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from skforecast_hier._blending import convex_weights, nonnegative_weights
from skforecast_hier._panel import ratio
from skforecast_hier._threads import thread_count
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wrapping import fit_with
from skforecast_hier.feature_selection._linear import Donors

#: From this many rows on, one fold weighs the members, and their own fit is as good as unseen.
LARGE = 50_000
#: Below this many rows, trees are small and single outliers can tilt a linear fit.
SHORT = 5000
_CHANCE = 2  # what chance alone explains, in units of one row's unexplained variance


class Linear(RegressorMixin, BaseEstimator):
    """Adaptive ridge, with the penalty that generalised cross-validation picks.

    A first fit sets each column's own penalty, which favours the few columns that matter. If
    `robust`, a short table's outliers count for less, as under Huber's loss. Missing values are
    filled from a similar column, and categorical columns are ignored. Predictions are held to a
    margin around the targets seen, so that one wild input cannot give a wild forecast.
    """

    def __init__(self, categorical: Mask | None = None, robust: bool = False) -> None:
        self.categorical = categorical
        self.robust = robust

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        """Solve, and solve again with less weight on the outliers."""
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        rows = slice(None, None, 1 + len(y) // (2 * LARGE))
        X, y, weights = X[rows].astype(np.float64), y[rows], weights[rows] + 1e-12 * weights.max()
        self.donors_ = Donors(X)
        self.limits_ = (y.min() - np.ptp(y), y.max() + np.ptp(y))
        X = self.donors_.fill(X)
        self._solve(X, y, weights)
        for _ in range(2 if self.robust and len(y) < SHORT else 0):
            errors = np.abs(y - self.predict(X)) * np.sqrt(weights)
            self._solve(X, y, weights * ratio(2 * np.median(errors), errors, 1).clip(1e-6, 1))
        return self

    def _solve(self, X: Floats, y: Floats, weights: Floats) -> None:
        weights = weights / weights.sum()
        centre, mean = weights @ X, weights @ y
        X = (X - centre) * np.sqrt(weights)[:, None]
        target, spread = (y - mean) * np.sqrt(weights), np.linalg.norm(X, axis=0)
        usable = spread > 1e-9 * np.abs(centre)
        if self.categorical is not None:
            usable &= ~self.categorical
        gram, moments, n_rows = X.T @ X, X.T @ target, 1 / (weights @ weights)
        scale = prior = np.divide(1, spread, out=np.zeros_like(spread), where=usable)
        fits = []
        for _ in range(3):
            fits.append(
                prior
                * _ridge(gram * np.outer(prior, prior), moments * prior, target @ target, n_rows)
            )
            size = np.abs(fits[-1]) * spread
            prior = scale * np.sqrt(size / (size.max() or 1))
        self.coef_ = np.mean(fits[1:], axis=0)
        self.intercept_ = mean - centre @ self.coef_

    def predict(self, X: Floats) -> Floats:
        """Predict."""
        filled = self.donors_.fill(X)
        return np.clip(np.einsum("ij,j->i", filled, self.coef_) + self.intercept_, *self.limits_)


def _ridge(gram: Floats, moments: Floats, total: float, n_rows: float) -> Floats:
    variances, axes = np.linalg.eigh(gram)
    variances, moments = variances.clip(0), axes.T @ moments
    inverse = 1 / (variances + np.logspace(-4, 4, 17)[:, None] / n_rows)
    unexplained = total - (2 * inverse - variances * inverse**2) @ moments**2
    freedom = np.maximum(n_rows - 1 - inverse @ variances, 1e-3)
    return axes @ (inverse[(unexplained / freedom**2).argmin()] * moments)


class Trees(RegressorMixin, BaseEstimator):
    """LightGBM with squared error: its own defaults if `plain`, and else sized to the rows."""

    def __init__(
        self, categorical: Mask | None = None, plain: bool = False, random_state: Any = None
    ) -> None:
        self.categorical = categorical
        self.plain = plain
        self.random_state = random_state

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        """Boost."""
        params = {"seed": self.random_state, "deterministic": True, "force_col_wise": True}
        params |= {"verbosity": -1, "num_threads": thread_count(cells=X.size)}
        if not self.plain and len(y) < SHORT:
            params |= {"num_leaves": 7, "min_data_in_leaf": 10, "extra_trees": True, "max_bin": 63}
        categorical = [] if self.categorical is None else np.flatnonzero(self.categorical).tolist()
        weights = None if sample_weight is None else sample_weight / (sample_weight.mean() or 1)
        data = lightgbm.Dataset(X, y, weight=weights, categorical_feature=categorical)
        self.booster_ = lightgbm.train(params, data, num_boost_round=100)
        return self

    def predict(self, X: Floats) -> Floats:
        """Predict."""
        return np.asarray(self.booster_.predict(X, num_threads=thread_count(cells=10 * X.size)))


class Layer:
    """A weighted sum of regressors.

    Parameters
    ----------
    members : list of regressors
    shrink : bool
        Whether the weights may sum to less than 1, so that members without skill add nothing.

    Attributes
    ----------
    estimators_ : list of regressors
    weights_ : ndarray
    """

    def __init__(self, members: Sequence[Any], shrink: bool) -> None:
        self.members = members
        self.shrink = shrink

    def fit_predict(self, X: Floats, y: Floats, weights: Floats, folds: Ints | None) -> Floats:
        """Fit on all rows, and predict each of them: out of fold, if there are `folds`."""

        def fitted(member: Any, rows: Any) -> Any:
            return fit_with(clone(member), X[rows], y[rows], sample_weight=weights[rows])

        self.weights_ = np.full(len(self.members), 1 / len(self.members))
        if folds is not None:
            held_out = np.full((len(y), len(self.members)), np.nan)
            for fold in range(folds.max() + 1)[-1 if len(y) >= LARGE else 0 :]:
                train, test = (_thinned(rows) for rows in (folds != fold, folds == fold))
                for column, member in enumerate(self.members):
                    held_out[test, column] = fitted(member, train).predict(X[test])
            seen = ~np.isnan(held_out[:, 0])
            self.weights_ = self._blend(held_out[seen], y[seen], weights[seen])
        self.estimators_ = [fitted(member, slice(None)) for member in self.members]
        return held_out @ self.weights_ if folds is not None and seen.all() else self.predict(X)

    def predict(self, X: Floats) -> Floats:
        """Sum the members' predictions."""
        total = np.zeros(len(X))
        for weight, estimator in zip(self.weights_, self.estimators_, strict=True):
            total += weight * estimator.predict(X) if weight else 0
        return total

    def _blend(self, predictions: Floats, y: Floats, weights: Floats) -> Floats:
        if not self.shrink:
            errors = predictions - y[:, None]
            return convex_weights(errors.T * weights @ errors)
        weighted = predictions.T * weights
        shares = nonnegative_weights(weighted @ predictions, weighted @ y)
        shares /= max(shares.sum(), 1)
        # As in James and Stein's estimator, keep only the share of the gain that chance exceeds.
        left = weights @ (y - predictions @ shares) ** 2
        return shares * (1 - ratio(_CHANCE * left / len(y), weights @ y**2 - left, 1)).clip(0, 1)


def _thinned(mask: Mask) -> Ints:
    rows = np.flatnonzero(mask)
    return rows[:: 1 + len(rows) // LARGE]
