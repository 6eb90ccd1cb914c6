"""The coherent forecast across series and time at once, for spans of any length.

The single periods have base forecasts f with variances D, and P is the projection that makes each
of them add up. A further row, such as a store's month, has a base forecast g with a variance E, and
the matrix G sums the series' periods to it. The optimum is ``P (f - D G' λ)``, where::

    (E + G P D G') λ = G P f - g

Conjugate gradients solve that, with one sparse projection of the periods in each step. How many
steps they take depends on how the spans overlap, and not on the size of the hierarchy. With ``ols``
or ``wls_struct`` and a row for every node and span, it is at most twice the number of spans.

References
----------
Di Fonzo and Girolimetto (2023), "Cross-temporal forecast reconciliation: Optimal combination method
and heuristic alternatives", for the problem.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from skforecast_hier._panel import zero_filled
from skforecast_hier._typing import Floats, Mask
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import UNINFORMED, ConflictError, project_within
from skforecast_hier.reconciliation._covariance import Covariance
from skforecast_hier.reconciliation._projection import DiagonalProjection, Projection

#: The spans add up to within this share of the largest forecast, which is near rounding error.
_TOLERANCE = 1e-14
#: Conjugate gradients need a few hundred steps at most, unless the problem is singular.
_MOST_STEPS = 5000


def project_across_time(
    hierarchy: Hierarchy,
    shares: sparse.csr_array,
    base: Floats,
    variances: Floats,
    lower: Floats,
    upper: Floats,
) -> Floats:
    """Give the series' coherent forecasts, of shape (n_periods, n_series).

    Parameters
    ----------
    hierarchy : Hierarchy
    shares : sparse array of shape (n_spans, n_periods)
        The share of each period in each span. The first spans are the periods themselves.
    base, variances, lower, upper : ndarray of shape (n_spans, n_nodes)
        `base` is NaN where there is no forecast. A series without any stays NaN.

    Raises
    ------
    ConflictError
        Its `nodes` are positions in the flattened arrays.
    """
    n_periods, given = shares.shape[1], ~np.isnan(base)
    is_limited, has_periods = (
        np.isfinite(lower) | np.isfinite(upper),
        np.asarray(given[:n_periods].all(axis=0)),
    )
    series = has_periods[hierarchy.n_aggregates :]
    has_series = hierarchy.sum_up(series[None])[0] != 0
    is_further = (given | is_limited) & has_series
    has_periods &= has_series
    is_further[:n_periods, has_periods] = False
    if (is_uninformed := is_further & ~given).any():
        below = np.s_[:n_periods, hierarchy.n_aggregates :]
        base = np.where(given, base, hierarchy.sum_up(shares @ zero_filled(base[below])))
        summed = hierarchy.sum_up(shares @ (variances[below] * series))
        variances = np.where(is_uninformed, UNINFORMED * summed, variances)

    projection = SpanProjection(hierarchy, shares, has_periods, is_further, variances)
    forecast = projection.flat(base)[None]
    try:
        if is_limited.any():
            limits = projection.flat(lower), projection.flat(upper)
            forecast = project_within(projection, forecast, *limits)
        else:
            forecast = projection(forecast)
    except ConflictError as error:
        error.nodes = projection.flat(np.arange(base.size).reshape(base.shape))[error.nodes]
        raise
    result = np.full((n_periods, hierarchy.n_series), np.nan)
    result[:, series] = projection.series_of(forecast[0])
    return result


class SpanProjection(Projection):
    """A `Projection` whose one row holds every node's single periods, and then the further rows.

    `has_periods` flags the nodes that have a forecast for every period, and `is_further` the other
    cells of spans by nodes that take part.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        shares: sparse.csr_array,
        has_periods: Mask,
        is_further: Mask,
        variances: Floats,
    ) -> None:
        self.hierarchy, self.has_periods = hierarchy.subset(has_periods), has_periods
        self.spans = np.flatnonzero(is_further.any(axis=1))
        self.shares, self.is_further = shares[self.spans], is_further[self.spans]
        self.summing = hierarchy.summing_matrix[:, has_periods[hierarchy.n_aggregates :]]
        self.shape = shares.shape[1], self.hierarchy.n_nodes
        self.covariance = Covariance.from_variances(self.flat(variances))
        self.labels = range(len(self.covariance.diagonal))
        self.is_sum = np.ones(len(self.labels), dtype=bool)
        self.series_of(self.is_sum)[:] = False

    def flat(self, values: Floats) -> Floats:
        """Lay an array of spans by nodes out as the one row."""
        periods = values[: self.shape[0]].compress(self.has_periods, axis=1)
        return np.concatenate([periods.ravel(), values[self.spans][self.is_further]])

    def series_of(self, row: Floats) -> Floats:
        """Give a view of the series' single periods in the row."""
        return self._split(row)[0][:, self.hierarchy.n_aggregates :]

    def __call__(self, base: Floats) -> Floats:
        variances = self.covariance.diagonal
        return base - variances * self.with_variances(variances[None])(base)

    def with_variances(self, diagonals: Floats) -> Callable[[Floats], Floats]:
        variances, further_variances = self._split(diagonals[0])
        is_constant = (variances == variances[0]).all()
        each_period = DiagonalProjection(
            self.hierarchy, variances[:1] if is_constant else variances
        )
        series = np.s_[:, self.hierarchy.n_aggregates :]

        def summed(periods: Floats) -> Floats:
            """Apply G P."""
            return self._sum(
                periods[series] - variances[series] * each_period.force(periods)[series]
            )

        def pushed(multipliers: Floats) -> Floats:
            """Apply G'."""
            force = np.zeros(self.shape)
            force[series] = self._spread(multipliers)
            return force

        shape = (len(further_variances),) * 2
        system = LinearOperator(
            shape, lambda x: further_variances * x + summed(variances * pushed(x)), dtype=float
        )
        preconditioner = sparse.diags_array(
            1 / (further_variances + self._most_variance(variances))
        )

        def force(values: Floats) -> Floats:
            periods, further = self._split(values[0])
            gaps, allowed = summed(periods) - further, _TOLERANCE * np.abs(values).max()
            multipliers, failed = cg(
                system, gaps, rtol=0, atol=allowed, maxiter=_MOST_STEPS, M=preconditioner
            )
            if failed:
                raise RuntimeError(
                    f"The reconciliation across time did not converge in {_MOST_STEPS} steps. "
                    "Check for fixed rows that repeat each other, or use "
                    + parameter("method", "wls_struct")
                    + "."
                )
            push = pushed(multipliers)
            return np.append(push + each_period.force(periods - variances * push), -multipliers)[
                None
            ]

        return force

    def from_below(self, variances: Floats) -> Floats:
        series = self.series_of(variances)
        return np.append(self.hierarchy.sum_up(series), self._sum(series))

    def on_series(self, force: Floats) -> Floats:
        periods, further = self._split(force)
        return np.asarray(periods @ self.hierarchy.summing_matrix + self._spread(further))

    def _split(self, row: Floats) -> tuple[Floats, Floats]:
        periods, further = np.split(row, [self.shape[0] * self.shape[1]])
        return periods.reshape(self.shape), further

    def _sum(self, series: Floats) -> Floats:
        """Sum the series' periods to the further rows."""
        return np.asarray(self.shares @ series @ self.summing.T)[self.is_further]

    def _spread(self, further: Floats) -> Floats:
        """Apply the transpose of `_sum`."""
        grid = np.zeros(self.is_further.shape)
        grid[self.is_further] = further
        return np.asarray(self.shares.T @ (grid @ self.summing))

    def _most_variance(self, variances: Floats) -> Floats:
        """Bound the diagonal of ``G P D G'``: a node is as sure as its own row, or its series'."""
        most = variances[:, self.hierarchy.n_aggregates :] @ self.summing.T
        most[:, self.has_periods] = np.minimum(most[:, self.has_periods], variances)
        return np.asarray(self.shares.power(2) @ most)[self.is_further]
