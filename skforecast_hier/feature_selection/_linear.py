"""A linear view of the columns, which tells apart what a rank coefficient cannot."""

import numpy as np

from skforecast_hier._panel._grids import ratio
from skforecast_hier._typing import Floats, Ints


def forward_order(columns: Floats, y: Floats, most: int) -> Ints:
    """List the columns that forward selection adds to a linear model, while they still help.

    `columns` is centred, and has shape (n_columns, n_rows).
    """
    chosen: list[int] = []
    basis, residual = np.empty((0, len(y)), columns.dtype), (y - y.mean()).astype(columns.dtype)
    whole = np.einsum("ki,ki->k", columns, columns)
    left = whole.copy()
    for _ in range(most):
        gains = ratio((columns @ residual) ** 2, left * (left > 1e-5 * whole), 0)
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
        axis = columns[chosen[-1]] - (basis @ columns[chosen[-1]]) @ basis
        axis /= np.linalg.norm(axis)
        basis, residual = np.vstack([basis, axis]), residual - (axis @ residual) * axis
        left -= (columns @ axis) ** 2
        left[chosen] = 0
    return np.array(chosen, dtype=np.intp)


def linear_bic(columns: Floats, y: Floats) -> float:
    """The Bayesian information criterion of a linear model of the centred `columns`."""
    centred = y - y.mean()
    residual = centred - np.linalg.lstsq(columns.T.astype(np.float64), centred)[0] @ columns
    unexplained = max(float(ratio(residual @ residual, centred @ centred, 1)), 1e-10)
    return float(len(y) * np.log(unexplained) + len(columns) * np.log(len(y)))
