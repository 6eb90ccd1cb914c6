"""The coherent forecast that is closest to the base forecast, in the metric of W.

With ``W = D + U U'`` and the constraints ``C y = 0``, minimising ``(y - f)' W⁻¹ (y - f)`` is
minimising ``z'z + (y - f - U z)' D⁻¹ (y - f - U z)`` over y and the common errors z. For a given
z that is a diagonal problem, which one sparse factorisation solves, and z has only as many
entries as there are residual periods. See Wickramasuriya, Athanasopoulos and Hyndman (2019).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._covariance import Covariance
from skforecast_hier.reconciliation._elimination import Elimination, scale_columns


class DiagonalProjection:
    """``C' (C D C')⁻¹ C``, for one diagonal D or for one per period."""

    def __init__(self, hierarchy: Hierarchy, diagonals: Floats) -> None:
        self.constraints = _block_diagonal(hierarchy.constraint_matrix, len(diagonals))
        sizes = np.tile(hierarchy.sizes[: hierarchy.n_aggregates], len(diagonals))
        rank = np.empty(len(sizes), dtype=np.int32)
        rank[np.argsort(sizes[::-1], kind="stable")] = np.arange(len(sizes))
        normal = scale_columns(self.constraints, diagonals.ravel()) @ self.constraints.T
        self.normal = Elimination(normal, rank[::-1])

    def force(self, values: Floats) -> Floats:
        """Apply the operator to each period, so that ``values - D * force`` is coherent."""
        columns = values.reshape(-1, self.constraints.shape[1]).T
        multipliers = self.normal.solve(self.constraints @ columns)
        return (self.constraints.T @ multipliers).T.reshape(values.shape)


class Projection:
    """``f - W C' (C W C')⁻¹ C f``, by the Woodbury identity."""

    def __init__(self, hierarchy: Hierarchy, covariance: Covariance) -> None:
        self.hierarchy, self.covariance = hierarchy, covariance
        self.labels: Any = hierarchy.labels
        self.is_sum = ~hierarchy.is_series
        self.diagonal = DiagonalProjection(hierarchy, covariance.diagonal[None])
        loadings = np.empty((hierarchy.n_aggregates, len(covariance.factor)))
        for column, error in enumerate(covariance.factor):  # spares a transposed copy of U
            loadings[:, column] = hierarchy.constraint_matrix @ error
        self.solved = self.diagonal.normal.solve(loadings)
        capacitance = np.eye(loadings.shape[1]) + loadings.T @ self.solved
        self.capacitance, self.pivots = linalg.lu_factor(capacitance, check_finite=False)

    def with_variances(self, diagonals: Floats) -> Callable[[Floats], Floats]:
        """Give the `DiagonalProjection.force` for other variances, with a row for each period."""
        return DiagonalProjection(self.hierarchy, diagonals).force

    def from_below(self, variances: Floats) -> Floats:
        """Give each node the sum of its series' variances."""
        return np.asarray(abs(self.hierarchy.summing_matrix) @ variances[~self.is_sum])

    def on_series(self, force: Floats) -> Floats:
        """Add up, for each series, the forces on all the nodes that it is part of."""
        return np.asarray(force @ self.hierarchy.summing_matrix)

    def common_errors(self, rhs: Floats) -> Floats:
        """Solve ``(I + U' C' (C D C')⁻¹ C U) z = rhs`` for each row."""
        # SciPy shifts the pivots in place while it solves, so each thread needs its own.
        return linalg.lu_solve((self.capacitance, self.pivots.copy()), rhs.T, check_finite=False).T

    def __call__(self, base: Floats) -> Floats:
        """Reconcile each row of `base`."""
        if len(self.covariance.factor):
            gaps = (self.hierarchy.constraint_matrix @ base.T).T
            base = base - self.common_errors(gaps @ self.solved) @ self.covariance.factor
        change = self.diagonal.force(base)
        change *= self.covariance.diagonal
        return np.subtract(base, change, out=change)


def _block_diagonal(matrix: sparse.csr_array, copies: int) -> sparse.csr_array:
    if copies == 1:
        return matrix
    shift = np.arange(copies, dtype=np.int32)[:, None]
    indices = (matrix.indices + shift * matrix.shape[1]).ravel()
    pointers = np.insert((matrix.indptr[1:] + shift * matrix.nnz).ravel(), 0, 0)
    shape = (copies * matrix.shape[0], copies * matrix.shape[1])
    return sparse.csr_array((np.tile(matrix.data, copies), indices, pointers), shape)
