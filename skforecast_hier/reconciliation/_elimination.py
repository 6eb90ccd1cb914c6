"""A direct solver for the sparse, positive definite systems that hierarchies give."""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from skforecast_hier._typing import Floats, Ints

#: A system of this many unknowns is solved fastest as a dense one.
_SMALL = 200
#: So is a matrix with this share of its entries filled.
_DENSE = 0.05
#: A product of two matrices is faster dense from this share on.
_DENSE_PRODUCT = 0.4
#: A round of elimination pays if it removes at least this share of the unknowns.
_LEAST_PIVOTS = 0.1


class Elimination:
    """Gaussian elimination, a whole level at a time.

    Unknowns that do not touch each other, like the nodes of one level, form a diagonal block,
    and a few sparse products eliminate them all. Taking the smallest nodes first keeps the fill
    low. What is left at the end is small or dense, and goes to a library.

    Parameters
    ----------
    matrix : sparse array of shape (n, n)
        Symmetric and positive definite.
    rank : ndarray of shape (n,)
        Distinct integers: an unknown is eliminated before its neighbours of higher rank.
    """

    def __init__(self, matrix: sparse.csr_array, rank: Ints) -> None:
        self.stages = []
        while len(rank) > _SMALL:
            is_pivot = np.minimum.reduceat(rank[matrix.indices], matrix.indptr[:-1]) == rank
            if is_pivot.mean() < _LEAST_PIVOTS:
                break
            pivots, rest = np.flatnonzero(is_pivot), np.flatnonzero(~is_pivot)
            inverse = 1 / matrix.diagonal()[pivots]
            below = matrix[rest]
            border = below[:, pivots]
            lower = scale_columns(border, inverse)
            self.stages.append((pivots, rest, inverse[:, None], lower))
            matrix, rank = below[:, rest] - _product(lower, border), rank[rest]

        self.order = np.argsort(rank)
        matrix = matrix[self.order][:, self.order]
        if len(rank) <= _SMALL or _density(matrix) >= _DENSE:
            factor = linalg.lu_factor(matrix.toarray(), overwrite_a=True, check_finite=False)
            self.solve_rest = partial(linalg.lu_solve, factor, check_finite=False)
        else:
            self.solve_rest = splu(matrix.tocsc(), "NATURAL", diag_pivot_thresh=0).solve

    def solve(self, rhs: Floats) -> Floats:
        """Solve for each column of `rhs`."""
        heads = []
        for pivots, rest, _, lower in self.stages:
            heads.append(rhs[pivots])
            rhs = rhs[rest] - lower @ heads[-1]
        solution = np.empty_like(rhs)
        if len(rhs):
            solution[self.order] = self.solve_rest(rhs[self.order])
        for pivots, rest, inverse, lower in reversed(self.stages):
            wider = np.empty((len(pivots) + len(rest), rhs.shape[1]))
            wider[rest] = solution
            wider[pivots] = inverse * heads.pop() - lower.T @ solution
            solution = wider
        return solution


def _density(matrix: sparse.csr_array) -> float:
    return float(matrix.nnz / max(matrix.shape[0] * matrix.shape[1], 1))


def _product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """Compute ``left @ right.T``, by BLAS if they are nearly full, as crossed levels are."""
    if _density(left) < _DENSE_PRODUCT:
        return left @ right.T
    return sparse.csr_array(left.toarray() @ right.toarray().T)


def scale_columns(matrix: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    """Compute ``matrix @ diag(factors)``."""
    scaled = matrix.data * factors[matrix.indices]
    return sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
