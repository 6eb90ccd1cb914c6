"""Non-negative weights for rival predictions.

The forecaster's ensemble, the sources of the seasonal index and the layers of HEFS all weigh a few
candidates by least squares. Each passes the candidates' Gram matrix, whose size does not depend on
the number of rows.

References
----------
Lawson and Hanson (1974), *Solving Least Squares Problems*, chapter 23, for the solver. Bates and
Granger (1969), "The combination of forecasts", for weights of least error variance.
"""

import numpy as np
from scipy.optimize import nnls

from skforecast_hier._typing import Floats

#: Added to a Gram matrix's diagonal, as a share of its size, so that equal candidates still solve.
_TIE_BREAKER = 1e-10


def nonnegative_weights(gram: Floats, moments: Floats, ridge: float = _TIE_BREAKER) -> Floats:
    """Minimise ``|y - X w|² + ridge trace(X'X) |w|²`` over ``w ≥ 0``, from ``X'X`` and ``X'y``."""
    if not gram.trace() > 0:
        return np.zeros(len(gram))
    root = np.linalg.cholesky(gram + ridge * gram.trace() * np.eye(len(gram)))
    return np.asarray(nnls(root.T, np.linalg.solve(root, moments))[0])


def convex_weights(gram: Floats) -> Floats:
    """Minimise ``w' G w`` over weights that are not negative and sum to 1.

    G is the Gram matrix of the candidates' errors. The minimum of ``w' G w + (1 - sum(w))²`` over
    ``w ≥ 0`` is a multiple of the answer, and is a non-negative least-squares problem.
    """
    weights = nonnegative_weights(gram / (gram.trace() or 1) + 1, np.ones(len(gram)))
    return weights / weights.sum()
