"""The covariance W of the base forecasts' errors, as a diagonal plus a low rank."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from skforecast_hier._panel import blocks, ratio, zero_filled
from skforecast_hier._typing import Floats, Mask
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy

#: No variance is below this share of the median series', or of its own series' sum.
VARIANCE_FLOOR = 1e-6
#: Residuals that are all zero show an exact forecast only if there are this many, or no gaps.
CERTAIN_PERIODS = 10
#: Some shrinkage always stays, so that the diagonal part of W is positive.
_LEAST_INTENSITY = 1e-8
#: A covariance is singular if its least eigenvalue is under this share of its largest.
_SINGULAR = 1e-10


@dataclass(frozen=True, eq=False)
class Covariance:
    """``W = diag(diagonal) + factor.T @ factor``, where `factor` may have no rows."""

    diagonal: Floats
    factor: Floats

    @classmethod
    def from_variances(cls, variances: Any) -> Self:
        """A diagonal W."""
        return cls(np.asarray(variances, dtype=np.float64), np.empty((0, len(variances))))

    def take(self, nodes: Mask) -> Self:
        """The covariance of some of the nodes."""
        return self if nodes.all() else type(self)(self.diagonal[nodes], self.factor[:, nodes])

    def dense(self) -> Floats:
        """W itself."""
        return np.diag(self.diagonal) + self.factor.T @ self.factor


def observed_residuals(residuals: Floats) -> tuple[Floats, Floats]:
    """The periods in which any node was observed, with 0 for NaN, and each node's count."""
    empty = np.isnan(residuals)
    periods = ~empty.all(axis=1)
    errors = residuals[periods]
    errors[empty[periods]] = 0
    return errors, len(residuals) - empty.sum(axis=0)


def node_variances(errors: Floats, counts: Floats, hierarchy: Hierarchy | None = None) -> Floats:
    """Each node's mean squared residual, or its level's median if it has too few to tell."""
    variances = ratio(np.einsum("ti,ti->i", errors, errors), counts)
    variances[(variances == 0) & (counts < min(CERTAIN_PERIODS, len(errors)))] = np.nan
    sizes = np.ones(len(counts)) if hierarchy is None else hierarchy.sizes.astype(np.float64)
    level = np.zeros(len(counts)) if hierarchy is None else hierarchy.node_level
    positive, unknown = variances > 0, np.isnan(variances)
    if not positive.any():
        return sizes
    per_series = np.median(variances[positive] / sizes[positive])
    for number in np.unique(level[unknown]):
        peers, lacking = positive & (level == number), unknown & (level == number)
        fallback = per_series * sizes[lacking]
        variances[lacking] = np.median(variances[peers]) if peers.any() else fallback
    variances = np.maximum(variances, VARIANCE_FLOOR * per_series)
    if hierarchy is not None:
        above, series = np.split(variances, [hierarchy.n_aggregates])
        np.maximum(above, VARIANCE_FLOOR * (abs(hierarchy.aggregation_matrix) @ series), out=above)
    return variances


def intensity(errors: Floats, variances: Floats) -> float:
    """Schäfer and Strimmer's ``λ = Σ var(r_ij) / Σ r_ij²`` over ``i ≠ j``, without forming R."""
    n_periods, n_nodes = errors.shape
    if n_periods < 3:
        raise ValueError(
            "Shrinkage needs residuals from at least 3 periods, and got n_samples = "
            f"{n_periods}. Pass more, or use " + parameter("method", "wls_var") + "."
        )
    wide = n_nodes > n_periods
    gram: Any = 0.0
    squares, own_fourth, own_correlation = np.zeros(n_periods), 0.0, 0.0
    for nodes in blocks(n_nodes, n_periods, 4_000_000) if wide else [slice(None)]:
        z = errors[:, nodes] / np.sqrt(variances[nodes])
        gram += z @ z.T if wide else z.T @ z
        z *= z
        squares += z.sum(axis=1)
        own_fourth += np.vdot(z, z)
        own_correlation += (z.mean(axis=0) ** 2).sum()
    correlations = (gram**2).sum() / n_periods**2 - own_correlation
    products = (squares @ squares - own_fourth) / n_periods
    if correlations <= 1e-12 * own_correlation:
        return 1.0
    return float(np.clip((products - correlations) / (n_periods - 1) / correlations, 0, 1))


def shrunk(errors: Floats, variances: Floats, shrinkage: float) -> Covariance:
    """``D^½ (λ I + (1 - λ) R) D^½``, with D on the diagonal also for nodes that have gaps.

    `errors` is overwritten.
    """
    errors *= np.sqrt((1 - max(shrinkage, _LEAST_INTENSITY)) / len(errors))
    diagonal = variances - np.einsum("ti,ti->i", errors, errors)
    if len(errors) > errors.shape[1]:
        errors = np.asarray(np.linalg.qr(errors, mode="r"))
    return Covariance(diagonal, errors)


def unshrunk(errors: Floats, variances: Floats) -> Covariance:
    """The sample covariance, split so that its diagonal part is positive."""
    n_periods, n_nodes = errors.shape
    if n_periods >= n_nodes:
        scale = np.sqrt(variances)
        correlation = (errors / scale).T @ (errors / scale) / n_periods
        np.fill_diagonal(correlation, 1)
        values, vectors = linalg.eigh(correlation)
        if values[0] > _SINGULAR * values[-1]:
            factor = (vectors * np.sqrt(values - values[0])).T * scale
            return Covariance(values[0] * variances, factor)
    raise ValueError(
        f"The covariance of {n_nodes:,} nodes is singular when estimated from these "
        f"{n_periods:,} periods of residuals. Use " + parameter("method", "mint_shrink") + "."
    )


def shrinkage_intensity(residuals: Any) -> float:
    """Estimate how far ``mint_shrink`` pulls the residuals' correlations towards zero.

    Parameters
    ----------
    residuals : array-like of shape (n_periods, n_nodes)
        NaN where unobserved. They are not centred, as a biased forecast is a worse one.

    Returns
    -------
    float
        The intensity λ of Schäfer and Strimmer (2005), from 0 to 1.

    Examples
    --------
    >>> round(shrinkage_intensity([[2, 1, 1], [-1, 1, -2], [3, 2, 1], [-2, -1, -1]]), 3)
    0.376
    """
    errors, counts = observed_residuals(np.asarray(residuals, dtype=np.float64))
    return intensity(errors, node_variances(errors, counts))


def shrunk_covariance(residuals: Any) -> Floats:
    """Build the W of ``mint_shrink`` as a dense matrix, to inspect a small hierarchy.

    Parameters
    ----------
    residuals : array-like of shape (n_periods, n_nodes)
        NaN where unobserved. At most 10,000 nodes; reconciliation itself has no such limit.

    Returns
    -------
    ndarray of shape (n_nodes, n_nodes)

    Examples
    --------
    >>> shrunk_covariance([[2, 1, 1], [-1, 1, -2], [3, 2, 1], [-2, -1, -1]])[0].round(2)
    array([4.5, 1.4, 1.4])
    """
    errors, counts = observed_residuals(np.asarray(residuals, dtype=np.float64))
    if len(counts) > 10_000:
        raise ValueError(
            f"A dense covariance of {len(counts):,} nodes is past the limit of 10,000. Pass the "
            "columns of the nodes to inspect; ReconcilerTransformer does not need it."
        )
    variances = node_variances(errors, counts)
    return shrunk(zero_filled(errors), variances, intensity(errors, variances)).dense()
