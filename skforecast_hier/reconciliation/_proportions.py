"""Meet limits on sums by changing their cells in proportion.

Cells that lie in the same sums form a block, which is scaled as one. So the problem has an unknown
for each block, however many series there are, and is the bounded projection of a small hierarchy::

    minimise  sum(cost * (new - old) ** 2 / old)

A block's cost is what one more unit in it adds to the sums that are held: its mean price under a
budget in money, and the share of its days that lie in the span. With that, one budget multiplies
all its blocks by the same factor.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import UNINFORMED, ConflictError, project_within
from skforecast_hier.reconciliation._covariance import VARIANCE_FLOOR, Covariance
from skforecast_hier.reconciliation._projection import Projection
from skforecast_hier.reconciliation._span_limits import CellLimits

#: A sum that is off by less than this share of itself has only rounding error.
_ROUNDING = 1e-11


class ProportionalHold:
    """Hold cells within `limits`. Those that are not `is_open` stay as they are.

    With `by_price`, cells of different prices are in different blocks, so their mix can change.
    """

    def __init__(
        self, limits: CellLimits, is_open: Mask, nonnegative: bool, by_price: bool = False
    ) -> None:
        self.limits, self.is_open, self.nonnegative = limits, is_open, nonnegative
        self.sums = limits.matrix if by_price else limits.shares
        # Cells are in the same sums if they add up the same random numbers, one for each sum.
        signature = np.random.default_rng(0).uniform(1, 2, len(limits.lower)) @ self.sums
        self.cells = np.flatnonzero(is_open & (signature != 0))
        self.block = np.unique(signature[self.cells], return_inverse=True)[1]

    def __call__(self, values: Floats, stand_ins: Sequence[Floats] = ()) -> Floats:
        """Give the cells' new values.

        A block of zeros that has to sell is split as the first of `stand_ins` that has any sales
        in it, or else evenly.
        """
        limits, sums = self.limits, self.limits.matrix @ values
        gaps = np.abs(sums - sums.clip(limits.lower, limits.upper))
        if not (is_broken := gaps > _ROUNDING * np.abs(sums)).any():
            return values
        old = values[self.cells]
        shares = np.zeros(len(old))
        for source in [values, *stand_ins, np.ones(len(values))]:
            if (is_unsplit := self._total(shares)[self.block] == 0).any():
                size = np.abs(source[self.cells]) * is_unsplit
                shares += ratio(size, self._total(size)[self.block], 0)
        totals = self._total(old)
        spread = sparse.csr_array((shares, (self.cells, self.block)), (len(values), len(totals)))
        matrix = limits.matrix @ spread
        can_move = np.diff(matrix.indptr) > 0
        if (is_broken & ~can_move).any():
            raise limits.conflict(np.flatnonzero(is_broken & ~can_move))

        rows, size = np.flatnonzero(can_move), self._total(np.abs(old))
        matrix, offset = matrix[rows], (sums - matrix @ totals)[rows]
        size = np.maximum(size, VARIANCE_FLOOR * (size.mean() or 1))
        variances = size / self._costs(matrix, (limits.shares @ spread)[rows], rows)
        lower, upper = limits.lower[rows] - offset, limits.upper[rows] - offset
        try:
            change = self._project(matrix, totals, variances, lower, upper) - totals
        except ConflictError as error:
            if self.sums is not limits.matrix:  # units and money may still agree with another mix
                by_price = ProportionalHold(limits, self.is_open, self.nonnegative, by_price=True)
                return by_price(values, stand_ins)
            raise limits.conflict(rows[error.nodes[error.nodes < len(rows)]]) from None
        new = values + spread @ change
        new[np.abs(new) <= _ROUNDING * np.abs(values)] = 0
        return np.asarray(new.clip(0) if self.nonnegative else new)

    def _total(self, values: Floats) -> Floats:
        return np.bincount(self.block, values)

    def _costs(self, matrix: sparse.csr_array, shares: sparse.csr_array, rows: Floats) -> Floats:
        is_held = (self.limits.lower == self.limits.upper)[rows]
        held, is_money = shares * is_held[:, None], abs(matrix - shares).sum(axis=1) > 0
        in_span = held.max(axis=0).toarray().ravel()
        price = ratio(is_money @ matrix, is_money @ shares)
        # Over their mean, prices weigh the same against units in any currency.
        price /= np.nanmean(price) if is_money.any() else 1
        return np.asarray(np.where(in_span > 0, in_span, 1) * np.where(price > 0, price, 1))

    def _project(
        self,
        matrix: sparse.csr_array,
        totals: Floats,
        variances: Floats,
        lower: Floats,
        upper: Floats,
    ) -> Floats:
        n_sums, n_blocks = matrix.shape
        level = np.repeat([0, 1], matrix.shape)
        hierarchy = Hierarchy(np.arange(len(level)), {"sums": (), "blocks": ()}, level, matrix)
        variances = np.append(UNINFORMED * (matrix.power(2) @ variances), variances)
        return project_within(
            Projection(hierarchy, Covariance.from_variances(variances)),
            hierarchy.sum_up(totals[None]),
            np.append(lower, np.full(n_blocks, 0 if self.nonnegative else -np.inf)),
            np.append(upper, np.full(n_blocks, np.inf)),
        )[0, n_sums:]
