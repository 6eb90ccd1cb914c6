"""Mend the few rules that a rounding has broken, with small integer programmes.

The rules that are broken are taken a batch at a time. Each programme may change only a sample of
the cells in and around them, so its size does not depend on the plan's.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skforecast_hier._typing import Floats, Ints, Mask

#: What it costs to break a rule by one unit, from the most binding to the least: a limit, a cell
#: within a unit of its exact value, a node likewise, a series' sum over time, and a near target.
LIMIT, _CELL, NODE, SUM_OVER_TIME, TARGET = 1e6, 1e4, 1e3, 1e2, 10.0
#: What it costs to take the farther of a cell's two neighbouring whole numbers, for each unit.
_REGRET = 0.05
#: A programme takes as many broken rules as have about this many cells in their samples.
_CELLS_AT_ONCE = 1200
#: A rule gets this many more cells for each unit that it is off, as many are of no use.
_CELLS_PER_UNIT = 12
#: In each attempt, the cells to sample from a broken rule, and from each rule that those touch.
_ATTEMPTS = (24, 0), (48, 0), (96, 0), (48, 6), (256, 24)
#: The search stops after this many branches. A time limit would make results depend on the machine.
_MOST_BRANCHES = 50
#: It also stops within this share of the least cost, as the last of the regret takes longest.
_GOOD_ENOUGH = 0.3
#: A rule that is off by fewer units than this has only rounding error.
_TOLERANCE = 1e-6


class Rules(NamedTuple):
    """``lower <= matrix @ cells <= upper``, and what each unit outside that costs."""

    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    cost: Floats

    def gaps(self, cells: Floats) -> Floats:
        """Give how far each rule is broken."""
        sums = self.matrix @ cells
        return np.asarray(np.abs(sums - sums.clip(self.lower, self.upper)))


def repair(rounded: Floats, exact: Floats, is_open: Mask, rules: Rules) -> Floats:
    """Change some of the `rounded` cells so that they break the rules at the least cost.

    At first no other rule may give way, and a cell stays next to its `exact` value. Only the last
    attempt, which is for limits alone, may do either.
    """
    rounded, by_cell, rng = rounded.copy(), rules.matrix.tocsc(), np.random.default_rng(0)
    for attempt, (n_own, n_around) in enumerate(_ATTEMPTS, 1):
        is_last, gaps = attempt == len(_ATTEMPTS), rules.gaps(rounded)
        broken = np.flatnonzero((gaps > _TOLERANCE) & (rules.cost >= is_last * LIMIT))
        can_move = is_open & (is_last | (exact % 1 > 0))
        wanted = n_own + _CELLS_PER_UNIT * gaps
        sizes = np.minimum(wanted, np.diff(rules.matrix.indptr))[broken] * (1 + n_around / 2)
        number = (np.cumsum(sizes) - sizes) // _CELLS_AT_ONCE
        for batch in np.split(broken, np.flatnonzero(np.diff(number)) + 1):
            cells = _sample(rules.matrix, batch, wanted[batch], can_move, rng)
            around = np.unique(by_cell[:, cells].indices)
            cells = np.union1d(cells, _sample(rules.matrix, around, n_around, can_move, rng))
            if len(cells):
                columns = by_cell[:, cells].tocsr()
                rounded[cells] += _solve(rules, batch, columns, rounded, exact, cells, is_last)
    return rounded


def _sample(
    matrix: sparse.csr_array,
    rows: Ints,
    most: Floats | int,
    can_move: Mask,
    rng: np.random.Generator,
) -> Ints:
    """Draw about `most` of the cells of each row that can move."""
    chosen = matrix[rows]
    row, cells = np.repeat(np.arange(len(rows)), np.diff(chosen.indptr)), chosen.indices
    row, cells = row[can_move[cells]], cells[can_move[cells]]
    chance = most / np.bincount(row, minlength=len(rows)).clip(1)
    return np.unique(cells[rng.random(len(cells)) < chance[row]])


def _solve(
    rules: Rules,
    batch: Ints,
    columns: sparse.csr_array,
    rounded: Floats,
    exact: Floats,
    cells: Ints,
    is_last: bool,
) -> Floats:
    """Give the best change to `cells`, whose `columns` of the rules' matrix are given."""
    rows = np.flatnonzero(np.diff(columns.indptr))
    matrix, sums, in_batch = columns[rows], rules.matrix[rows] @ rounded, np.isin(rows, batch)
    lower, upper = rules.lower[rows] - sums, rules.upper[rows] - sums
    # A broken rule of another batch is left to that one, but must not get worse.
    lower, upper = np.where(in_batch, [lower, upper], [lower.clip(None, 0), upper.clip(0)])
    may_break = np.flatnonzero(in_batch | (is_last & (rules.cost[rows] < LIMIT)))
    slack, costs = (
        sparse.eye_array(len(rows), format="csc")[:, may_break],
        rules.cost[rows[may_break]],
    )

    # Each kind of variable has its direction for each cell, its cost and its greatest value.
    error, ones = rounded[cells] - exact[cells], np.ones(len(cells))
    kinds = [(-np.sign(error), _REGRET * (1.01 - 2 * np.abs(error).clip(0, 0.5)), ones)]
    if is_last:
        above_zero = np.minimum(rounded[cells], np.floor(exact[cells]))
        kinds += [
            (ones, _CELL * ones, np.inf * ones),
            (-ones, _CELL * ones, np.where(exact[cells] < 0, np.inf, above_zero)),
        ]
    moves = sparse.hstack([sparse.diags_array(direction) for direction, _, _ in kinds])
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import, and seldom needed

    found = milp(
        np.concatenate([*(cost for _, cost, _ in kinds), costs, costs]),
        constraints=LinearConstraint(sparse.hstack([matrix @ moves, slack, -slack]), lower, upper),
        integrality=np.repeat([1, 0], [moves.shape[1], 2 * len(costs)]),
        bounds=Bounds(
            0, np.concatenate([*(most for *_, most in kinds), np.full(2 * len(costs), np.inf)])
        ),
        options={"node_limit": _MOST_BRANCHES, "mip_rel_gap": 0 if is_last else _GOOD_ENOUGH},
    )
    return 0 * ones if found.x is None else np.asarray(moves @ found.x[: moves.shape[1]].round())
