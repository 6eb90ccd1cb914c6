"""A linear view of the columns, which tells apart what a rank coefficient cannot."""

import numpy as np

from skforecast_hier._panel import observed_mean, ratio, zero_filled
from skforecast_hier._typing import Floats, Ints

#: Donors are chosen among this many of the fullest columns, on this many rows, to bound the cost.
_DONORS, _DONOR_ROWS = 100, 20_000


class Donors:
    """Fills each column's missing values by a line through the fuller column most like it.

    In a lag table, a young series' missing "last year" is far closer to its own recent mean than
    to the mean of all series.
    """

    def __init__(self, values: Floats) -> None:
        values = values[:: 1 + len(values) // _DONOR_ROWS].astype(np.float64)
        self.mean = observed_mean(values, axis=0, default=0)
        self.donor, self.slope = np.arange(values.shape[1]), np.zeros(values.shape[1])
        seen = ~np.isnan(values)
        counts, centred = seen.sum(axis=0), zero_filled(values - self.mean)
        gappy, fullest = (
            np.flatnonzero(counts < len(values)),
            np.argsort(-counts, kind="stable")[:_DONORS],
        )
        products = centred[:, gappy].T @ centred[:, fullest]
        slopes = ratio(products, seen[:, gappy].T @ centred[:, fullest] ** 2, 0)
        slopes *= counts[fullest] - counts[gappy, None] > (len(values) - counts[gappy, None]) / 2
        best = (slopes * products).argmax(axis=1)
        self.donor[gappy], self.slope[gappy] = fullest[best], slopes[np.arange(len(gappy)), best]

    def fill(self, values: Floats) -> Floats:
        """Give the values without NaN; where the donor is missing too, the mean."""
        rows, columns = np.nonzero(np.isnan(values))
        if len(rows):
            values, donors = values.copy(), self.donor[columns]
            offset = zero_filled(values[rows, donors] - self.mean[donors])
            values[rows, columns] = self.mean[columns] + self.slope[columns] * offset
        return values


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
