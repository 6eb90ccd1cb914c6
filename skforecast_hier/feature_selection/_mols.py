"""Multi-objective lag selection (Linares-Barrera and others, 2024)."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags, check_random_state

from skforecast_hier._callbacks import CallbackSupportMixin, reporting, with_callbacks
from skforecast_hier._panel._tables import named_columns, read_target, time_blocks, time_order
from skforecast_hier._params import (
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    Constraints,
    interval,
    one_of,
    validated,
)
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.feature_selection._base import Selector
from skforecast_hier.feature_selection._fitness import Fitness
from skforecast_hier.feature_selection._linear import Donors, forward_order
from skforecast_hier.feature_selection._nsga import (
    one_step,
    pareto_ranks,
    sparse_masks,
    survivors,
    two_point_crossover,
)

#: The first masks include those of forward selection, up to this many columns.
_LINEAR_SEEDS = 8
_AT_LEAST_TWO = interval(Integral, 2, None, closed="left")


class MOLSSelector(CallbackSupportMixin, Selector):
    """Select few columns on which the target depends most.

    NSGA-II searches the masks of columns for the largest :func:`codec` and the smallest size. No
    model is fitted. The defaults search among sparse masks; :meth:`from_paper` gives the
    published search. Missing values and text are taken as they are, and the reserved columns
    are always kept. From scikit-learn 1.9, ``set_callbacks(ProgressBar())`` shows progress.

    Parameters
    ----------
    population_size : int, default=24
        The number of masks that survive each generation.
    n_offspring : int, default=24
        The number of masks that are bred in each generation.
    n_generations : int, default=12
        The number of generations after the first.
    crossover_probability, mutation_probability : float, default=0.2 and 0.8
        The chances that an offspring comes from two-point crossover, and from mutation. The rest
        are clones.
    flip_probability : float, optional
        The chance that a mutation flips each column. By default it adds, drops or swaps one.
    init : {"sparse", "uniform"}, default="sparse"
        Whether the first masks are small and favour the columns that are best alone or in a linear
        model, or hold each column with chance 1/2.
    unique : bool, default=True
        Whether the population is kept free of duplicates.
    tolerance : float or None, default=2.0
        Masks whose CODEC is within this many standard errors of the best are equally good, and the
        answer is the one with the least BIC as a linear model: the smallest, unless a further
        column clearly helps. None takes the smallest mask on the front.
    time_blocks : int or None, default=20
        Time is cut into this many blocks, and a row's neighbour must come from a block of the
        other parity. So rows that are alike only because they are adjacent show no dependence.
        None allows any neighbour.
    max_samples : int, default=4000
        Masks are scored on at most this many random rows. The cost grows with its square.
    keep : list of str or int, optional
        Columns that are in every mask.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
    score_ : float
        The CODEC of the selection.
    pareto_front_ : ndarray of shape (n_masks, n_features)
        The masks that no other beats in both size and CODEC, smallest first.
    pareto_scores_ : ndarray of shape (n_masks,)
    generations_ : list of dict
        The ``masks`` and ``scores`` of the first population and of each later one.

    See Also
    --------
    codec : The measure of dependence that is maximised.
    ParetoFrontDisplay : Plots the masks that were tried.

    References
    ----------
    Linares-Barrera, Jiménez Navarro, Riquelme and Martínez-Ballesteros (2024), for the method.
    Deb, Pratap, Agarwal and Meyarivan (2002), "A fast and elitist multiobjective genetic
    algorithm".

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(600, 30))
    >>> MOLSSelector().fit(X, X[:, 4] + np.abs(X[:, 17])).get_support(indices=True)
    array([ 4, 17])
    """

    _period_uses = ("needs",)
    _parameter_constraints: ClassVar[Constraints] = {
        "population_size": [_AT_LEAST_TWO],
        "n_offspring": [COUNT],
        "n_generations": [interval(Integral, 0, None, closed="left")],
        "crossover_probability": [FRACTION],
        "mutation_probability": [FRACTION],
        "flip_probability": [FRACTION, None],
        "init": [one_of({"sparse", "uniform"})],
        "unique": ["boolean"],
        "tolerance": [NON_NEGATIVE, None],
        "time_blocks": [_AT_LEAST_TWO, None],
        "max_samples": [interval(Integral, 2, 20_000, closed="both")],
        "keep": ["array-like", None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        population_size: int = 24,
        n_offspring: int = 24,
        n_generations: int = 12,
        crossover_probability: float = 0.2,
        mutation_probability: float = 0.8,
        flip_probability: float | None = None,
        init: str = "sparse",
        unique: bool = True,
        tolerance: float | None = 2.0,
        time_blocks: int | None = 20,
        max_samples: int = 4000,
        keep: Sequence[str | int] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.population_size = population_size
        self.n_offspring = n_offspring
        self.n_generations = n_generations
        self.crossover_probability = crossover_probability
        self.mutation_probability = mutation_probability
        self.flip_probability = flip_probability
        self.init = init
        self.unique = unique
        self.tolerance = tolerance
        self.time_blocks = time_blocks
        self.max_samples = max_samples
        self.keep = keep
        self.random_state = random_state

    @classmethod
    def from_paper(cls, **params: Any) -> Self:
        """Give the published search; `params` override it.

        Parameters
        ----------
        **params
            Parameters to use in place of the paper's.
        """
        paper: dict[str, Any] = {
            "population_size": 50,
            "n_offspring": 50,
            "n_generations": 20,
            "crossover_probability": 0.5,
            "mutation_probability": 0.5,
            "flip_probability": 0.2,
            "init": "uniform",
            "unique": False,
            "tolerance": None,
            "time_blocks": None,
            "max_samples": 2500,
        }
        return cls(**paper | params)

    @with_callbacks
    @validated
    def fit(self, X: Any, y: Any) -> Self:
        """Search for the front, and choose a mask on it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Its rows are in time order, unless it has the reserved period column.
        y : array-like of shape (n_samples,)
            The target.
        """
        if self.crossover_probability + self.mutation_probability > 1 + 1e-12:
            raise ValueError(
                "crossover_probability and mutation_probability must sum to 1 or less."
            )
        rng = check_random_state(self.random_state)
        values, rows, columns = self._sample(X, self.max_samples, rng)
        target = read_target(self, X, y)[rows]
        if len(rows) < 2:
            raise ValueError("Neighbours cannot be found among 1 sample. Pass more rows.")
        side = (
            time_blocks(time_order(X)[rows], self.time_blocks) % 2 == 1
            if self.time_blocks
            else None
        )
        fitness = Fitness(Donors(values).fill(values), target, side, rng)
        kept, reserved = named_columns(self, self.keep, "keep"), self._reserved()
        free = ~(kept | reserved)[columns]
        free &= fitness.varies | ~(free & fitness.varies).any()

        def scored(genes: Mask) -> Mask:
            mask = kept[columns]
            mask[free] = genes
            return mask

        def widened(population: Mask) -> Mask:
            masks = np.tile(kept | reserved, (len(population), 1))
            masks[:, columns[free]] = population
            return masks

        seeds = []
        if self.init == "sparse" and free.any():
            order = forward_order(fitness.columns * free[:, None], fitness.y, _LINEAR_SEEDS)
            seeds = [np.isin(np.flatnonzero(free), order[: n + 1]) for n in range(len(order))]
        history = self._evolve(
            lambda genes: fitness(scored(genes)), fitness.alone[free], seeds, bool(kept.any()), rng
        )
        self.generations_ = [
            {"masks": widened(genes), "scores": scores} for genes, scores in history
        ]
        genes, scores = history[-1]
        front = np.flatnonzero(pareto_ranks(_costs(genes, scores)) == 0)
        front = front[np.unique(genes[front].sum(axis=1), return_index=True)[1]]
        self.pareto_front_, self.pareto_scores_ = widened(genes[front]), scores[front]
        chosen = genes[front[0]]
        if self.tolerance is not None:
            rivals = np.vstack([genes[front], *(population for population, _ in history), *seeds])
            rivals = rivals[list({row.tobytes(): i for i, row in enumerate(rivals)}.values())]
            chosen = rivals[
                fitness.best_within_noise(np.array([scored(row) for row in rivals]), self.tolerance)
            ]
        self.support_, self.score_ = widened(chosen[None])[0], fitness(scored(chosen))
        return self

    def _evolve(
        self,
        score: Any,
        merit: Floats,
        seeds: list[Mask],
        may_be_empty: bool,
        rng: np.random.RandomState,
    ) -> list[tuple[Mask, Floats]]:
        """Run the generations, and give each one's masks and scores."""

        def select(genes: Mask) -> tuple[Mask, Floats]:
            if not may_be_empty and len(merit):
                empty = np.flatnonzero(~genes.any(axis=1))
                genes[empty, rng.randint(len(merit), size=len(empty))] = True
            if self.unique:
                genes = genes[list({row.tobytes(): i for i, row in enumerate(genes)}.values())]
            scores = np.array([score(row) for row in genes])
            best = survivors(_costs(genes, scores), self.population_size)
            return genes[best], scores[best]

        if self.init == "sparse" and len(merit):
            history = [select(np.vstack([sparse_masks(merit, self.population_size, rng), *seeds]))]
        else:
            history = [select(rng.rand(self.population_size, len(merit)) < 0.5)]
        with reporting(self, self.n_generations) as advance:
            for _ in range(self.n_generations if len(merit) else 0):
                parents = history[-1][0]
                offspring = [self._offspring(parents, merit, rng) for _ in range(self.n_offspring)]
                history.append(select(np.vstack([parents, offspring])))
                advance()
        return history

    def _offspring(self, parents: Mask, merit: Floats, rng: np.random.RandomState) -> Mask:
        first, second = parents[rng.choice(len(parents), 2, replace=len(parents) < 2)]
        draw = rng.rand()
        if draw < self.crossover_probability:
            return two_point_crossover(first, second, rng)
        if draw >= self.crossover_probability + self.mutation_probability:
            return first
        if self.flip_probability is None:
            return one_step(first, merit, rng)
        return first ^ (rng.rand(len(first)) < self.flip_probability)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _costs(genes: Mask, scores: Floats) -> Floats:
    return np.column_stack([-scores, genes.sum(axis=1)])
