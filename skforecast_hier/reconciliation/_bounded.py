"""The exact projection under bounds: non-negativity, fixed nodes and capacities alike.

The method of multipliers ties each node that breaks a bound to it with a stiff spring. A spring
only shrinks that node's variance and moves its base forecast, so each Newton step is the same
sparse projection as without bounds. Full steps are a primal-dual active set, which settles in a
few rounds but can cycle. A period that has not settled starts again with softer springs and a
line search, which cannot.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import blocks, ratio
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier._wording import joined, parameter
from skforecast_hier.reconciliation._projection import Projection

#: Full steps settle in under ten rounds, so after this many they are taken to cycle.
FULL_STEPS = 20
#: After this many rounds the solver gives up with an error.
MAX_ROUNDS = 1000
#: After this many rounds, weaker evidence is enough to call the bounds a conflict.
_MANY_ROUNDS = 200
#: The variance of a bounded sum without a forecast, over that of its series together.
UNINFORMED = 1e12
#: A message names at most this many of the constraints that conflict.
_MOST_SHOWN = 10
REMEDY = "Free or relax one of them in " + parameter("fixed") + ", bounds= or nonnegative=."
#: Springs on series cost no digits, so they start stiff enough to need no second round.
_STIFF, _STIFF_ON_SERIES, _SOFT, _STIFFEST = 1e7, 1e11, 1.0, 1e12
#: Conjugate gradients end at the first share of their energy. At the second, they show which
#: springs are wrong, and then there is no use in going on.
_EXACT, _ROUGH = 1e-26, 1e-5
_TOLERANCE, _ROUNDING = 1e-12, 1e-9  # as shares of a period's largest forecast
#: Periods are solved together up to the first number of cells, which stay in the processor's cache.
#: Each group reads all of W's low rank, so with a long history of residuals it takes a cell for
#: each `_FACTOR_CELLS` of that, up to the second number.
_CELLS_AT_ONCE, _FACTOR_CELLS = (130_000, 1_500_000), 8


class ConflictError(ValueError):
    """No coherent forecast meets all the constraints."""

    def __init__(self, message: str, period: int = 0, nodes: Any = ()) -> None:
        super().__init__(message)
        self.period, self.nodes = period, nodes


def conflict(names: Iterable[Any], lower: Floats, upper: Floats, remedy: str = REMEDY) -> str:
    """Describe constraints that cannot all hold."""

    def describe(name: Any, low: float, high: float) -> str:
        limits = [
            f"{sign} {at:.10g}" for sign, at in [(">=", low), ("<=", high)] if np.isfinite(at)
        ]
        name = name if isinstance(name, str) else str(name)
        return "'" + name + " " + (f"= {low:.10g}" if low == high else " and ".join(limits)) + "'"

    shown = joined(", ", islice(map(describe, names, lower, upper), _MOST_SHOWN))
    more = ", ..." * (len(lower) > _MOST_SHOWN)
    return "These constraints conflict, so they cannot all hold: " + shown + f"{more}. " + remedy


@dataclass
class _Periods:
    """The state of the periods that are still being solved, a row each."""

    index: Ints
    base: Floats
    lower: Floats
    upper: Floats
    forecast: Floats
    gradient: Floats  # W⁻¹ (forecast - base)
    shift: Floats  # each bound's multiplier, over its spring's stiffness
    common: Floats  # z
    stiffness: Floats
    violation: Floats

    def take(self, rows: Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def excess(self, forecast: Floats) -> Floats:
        """How far each spring is stretched."""
        position = forecast + self.shift
        return position - np.clip(position, self.lower, self.upper)

    def size(self, forecast: Floats) -> Floats:
        """Each period's largest forecast, of which the tolerances are shares."""
        return np.maximum(np.abs(self.base).max(axis=1), np.abs(forecast).max(axis=1))

    def is_settled(self, excess: Floats, held: Mask, bound: Floats, forecast: Floats) -> Mask:
        """Flag the periods whose `forecast` needs just the springs that were `held` for it."""
        is_outside = np.abs(self.excess(forecast)) > _TOLERANCE * self.size(forecast)[:, None]
        # A spring that is slack by no more than rounding stays on, or ties would never settle.
        slack = np.sign(excess) * (bound - forecast - self.shift) > 1e-15 * np.abs(bound)
        return np.asarray(
            ~np.where(held, slack & (self.lower < self.upper), is_outside).any(axis=1)
        )


def project_within(projection: Projection, base: Floats, lower: Floats, upper: Floats) -> Floats:
    """Reconcile each row of `base` subject to ``lower <= forecast <= upper``."""
    lower, upper = np.broadcast_to(lower, base.shape), np.broadcast_to(upper, base.shape)
    forecast = projection(base)
    outside = np.flatnonzero(((forecast < lower) | (forecast > upper)).any(axis=1))
    stiffness = np.where(projection.is_sum, _STIFF, _STIFF_ON_SERIES)

    def solve(block: slice) -> None:
        rows = outside[block]
        state = _Periods(
            rows,
            base[rows],
            lower[rows],
            upper[rows],
            forecast[rows],
            gradient=np.zeros((len(rows), base.shape[1])),
            shift=np.zeros((len(rows), base.shape[1])),
            common=np.zeros((len(rows), len(projection.covariance.factor))),
            stiffness=np.tile(stiffness, (len(rows), 1)),
            violation=np.full(len(rows), np.inf),
        )
        _solve(projection, state, out=forecast)

    cells = np.clip(projection.covariance.factor.size // _FACTOR_CELLS, *_CELLS_AT_ONCE)
    in_threads(solve, blocks(len(outside), base.shape[1], int(cells)))
    return np.clip(forecast, lower, upper)


def _solve(projection: Projection, state: _Periods, out: Floats) -> None:
    variances = projection.covariance.diagonal
    # A spring of 1 is as strong as the node's own evidence.
    unit = 1 / np.minimum(variances, projection.from_below(variances))
    unit[projection.is_sum] *= 1e-3  # as stiff springs there make the system singular

    for number in range(MAX_ROUNDS):
        if number == FULL_STEPS:
            state.shift[:], state.stiffness[:], state.violation[:] = 0, _SOFT, np.inf
        springs = state.stiffness * unit
        excess = state.excess(state.forecast)
        held = (excess != 0) | (state.lower == state.upper)
        bound = np.where(excess > 0, state.upper, np.where(held, state.lower, 0))
        is_settled = partial(state.is_settled, excess, held, bound)
        forecast, gradient = _newton(
            projection,
            state,
            held * springs,
            bound - state.shift,
            is_settled if number < FULL_STEPS else None,
        )
        size, stretched, settled = (
            state.size(forecast),
            state.excess(forecast),
            is_settled(forecast),
        )
        if number >= FULL_STEPS:
            step = np.where(settled[:, None], 1, _line_search(state, springs, forecast, gradient))
            forecast = state.forecast + step * (forecast - state.forecast)
            gradient = state.gradient + step * (gradient - state.gradient)
        state.forecast, state.gradient = forecast, gradient

        if settled.any():
            moved = np.where(settled[:, None], stretched - state.shift, 0)
            violation = np.abs(moved).max(axis=1)
            slow = settled & (violation > np.maximum(0.01 * state.violation, _TOLERANCE * size))
            stalled = violation >= state.violation
            done = settled & (violation <= np.where(stalled, _ROUNDING, _TOLERANCE) * size)
            _check_feasible(projection, state, springs * moved, settled & ~done, size, number)
            lagging = slow[:, None] & (np.abs(moved) > 0.01 * violation[:, None])
            growth = np.where(lagging & (state.stiffness < _STIFFEST), 10.0, 1.0)
            state.shift, state.stiffness = (state.shift + moved) / growth, state.stiffness * growth
            state.violation[settled] = violation[settled]
            out[state.index[done]] = forecast[done]
            if done.all():
                return
            state = state.take(~done) if done.any() else state
    raise RuntimeError(
        f"The constrained reconciliation did not converge in {MAX_ROUNDS} rounds. Check for "
        "bounds that barely fit, or use a diagonal method such as 'wls_struct'."
    )


def _newton(
    projection: Projection,
    state: _Periods,
    springs: Floats,
    anchors: Floats,
    is_settled: Callable[[Floats], Mask] | None,
) -> tuple[Floats, Floats]:
    """Minimise the distance plus ``Σ springs (y - anchors)²``; return y and the gradient there.

    Given `is_settled`, the result is only rough if it shows that every period needs other springs.
    """
    variances, factor = projection.covariance.diagonal, projection.covariance.factor
    free = 1 / (1 + springs * variances)
    pull = springs * free
    force_on = projection.with_variances(free * variances)
    # Only springs on aggregates can repeat each other, which costs the factorisation digits.
    refinements = 2 * springs[:, projection.is_sum].any()

    def respond(centre: Floats, anchors: Floats | float) -> tuple[Floats, Floats]:
        compromise = free * centre + pull * variances * anchors
        force = free * force_on(compromise)
        forecast = compromise - variances * force
        for _ in range(refinements):
            correction = free * force_on(forecast)
            forecast, force = forecast - variances * correction, force + correction
        return forecast, pull * (anchors - centre) - force

    if not len(factor):
        return respond(state.base, anchors)

    # Conjugate gradients on z = U' gradient(z), preconditioned by the problem without bounds.
    common = state.common
    forecast, gradient = respond(state.base + common @ factor, anchors)
    residual = gradient @ factor.T - common
    direction = projection.common_errors(residual)
    energy = _dot(residual, direction)
    start = energy + _dot(common, common)
    target = _EXACT * start
    for _ in range(100 + 20 * len(factor)):
        if (energy <= target).all():
            return forecast, gradient
        if is_settled and (energy <= _ROUGH * start).all():
            if not is_settled(forecast).any():
                return forecast, gradient
            is_settled = None
        forecast_change, gradient_change = respond(direction @ factor, 0.0)
        image = direction - gradient_change @ factor.T
        step = ratio(energy, _dot(direction, image), 0) * (energy > target)
        common += step * direction
        forecast += step * forecast_change
        gradient += step * gradient_change
        residual -= step * image
        preconditioned = projection.common_errors(residual)
        previous, energy = energy, _dot(residual, preconditioned)
        direction = preconditioned + ratio(energy, previous, 0) * direction * (energy > target)
    raise RuntimeError(
        "The constrained reconciliation did not converge, as the residuals' covariance is "
        "nearly singular. Use " + parameter("method", "mint_shrink") + " or 'wls_var'."
    )


def _line_search(state: _Periods, springs: Floats, forecast: Floats, gradient: Floats) -> Floats:
    """Bisect for the step in [0, 1] towards `forecast` that lowers the convex objective most."""
    change = forecast - state.forecast
    slope, curvature = _dot(state.gradient, change), _dot(gradient - state.gradient, change)
    low, high = np.zeros_like(slope), np.ones_like(slope)
    for _ in range(50):
        step = (low + high) / 2
        tension = springs * state.excess(state.forecast + step * change)
        rising = slope + step * curvature + _dot(tension, change) > 0
        low, high = np.where(rising, low, step), np.where(rising, step, high)
    return high


def _check_feasible(
    projection: Projection, state: _Periods, forces: Floats, rows: Mask, size: Floats, n_rounds: int
) -> None:
    """Raise if the bounds only push against each other: by Farkas' lemma, they conflict.

    The proof is lost in rounding error if they miss each other by very little. After many rounds,
    it is enough that their forces on the series cancel.
    """
    for row in np.flatnonzero(rows & forces[:, projection.is_sum].any(axis=1)):
        force, lower, upper = forces[row], state.lower[row], state.upper[row]
        bound = np.where(force > 0, upper, lower)
        force = np.where(np.isfinite(bound), force, 0)
        net = np.abs(projection.on_series(force)).sum()
        gap = -force[force != 0] @ bound[force != 0]
        cancels = (
            n_rounds > _MANY_ROUNDS
            and net < 1e-4 * np.abs(projection.on_series(np.abs(force))).sum()
        )
        if gap > size[row] * (1e3 * net * (not cancels) + _TOLERANCE * np.abs(force).sum()):
            nodes = np.flatnonzero(np.abs(force) > 1e-3 * np.abs(force).max())
            message = conflict((projection.labels[i] for i in nodes), lower[nodes], upper[nodes])
            raise ConflictError(message, state.index[row], nodes)


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->i", left, right)[:, None]
