"""Possible futures of a plan, and the quantiles of sums that only they can give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skforecast_hier._panel import Periods, blocks, physical_memory
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.forecasting._finishing import Finisher
from skforecast_hier.forecasting._paths import path_drawer
from skforecast_hier.forecasting._series_paths import SeriesPaths

#: Quantiles take as many paths as make this many cells, which is a few seconds, within these
#: counts.
_CELLS, _FEWEST_PATHS, _MOST_PATHS = 40_000_000, 200, 2000
#: Holding a path within bounds takes as long as drawing this many cells.
_CELLS_PER_HOLD = 100_000
#: Below this many cells in a path, threads only wait for each other.
_THREADED_CELLS = 10_000


@dataclass(frozen=True, eq=False)
class Simulation:
    """The distribution of every step and node, and the seed of its paths."""

    finisher: Finisher
    distribution: Distribution
    lasting_share: Floats
    seed: int

    @cached_property
    def _draw(self) -> Callable[[np.random.Generator], Floats]:
        return path_drawer(self.finisher.hierarchy, self.distribution, self.lasting_share)

    def series_paths(self, n_paths: int) -> SeriesPaths:
        """Prepare paths of the series, each on its own."""
        series = slice(self.finisher.hierarchy.n_aggregates, None)
        cells = self.distribution.take((slice(None), series))
        return SeriesPaths(cells, self.lasting_share[series], n_paths, self.seed)

    def each_path(self, n_paths: int, use: Callable[[int, Floats], None]) -> None:
        """Call `use` with the number of each path, and its sales by step and series."""
        draw, is_large = self._draw, self.distribution.mean.size > _THREADED_CELLS
        in_threads(
            lambda i: use(i, draw(np.random.default_rng([self.seed, i]))), range(n_paths), is_large
        )

    def paths(
        self, n_paths: int, nodes: Mask, periods: Periods | None, in_money: bool, whole_units: bool
    ) -> Floats:
        """Draw finished paths, of shape (n_paths, n_periods, n_chosen_nodes)."""
        finisher, limits = self.finisher, self.finisher.limits
        so_far = np.empty(0) if periods is None else finisher.so_far(periods, in_money)
        # Counts stay whole, unless an override could then not hold exactly.
        cells = limits.spans.are_made_of(finisher.steps) & ~limits.is_money
        is_count = self.distribution.is_whole.all() and np.all(
            (limits.lower < limits.upper) | (cells & (np.fmod(limits.lower.clip(-1e18), 1) == 0))
        )
        # A path's value is held three times over: as drawn, in the long order, and in the frame.
        shape = n_paths, len(finisher.steps if periods is None else periods), int(nodes.sum())
        found = _allocate(shape, np.float64, 3, "Lower n_paths, or choose levels=.")

        def finish(number: int, path: Floats) -> None:
            path = finisher.hold(path)
            if (whole_units or is_count) and (path % 1).any():
                path = finisher.round(path)
            found[number] = finisher.totals(
                path, periods, so_far, in_money=in_money, whole=whole_units
            )[:, nodes]

        self.each_path(n_paths, finish)
        return found

    def quantiles(
        self,
        probabilities: Sequence[float],
        periods: Periods | None,
        prices: Sequence[Floats | None],
        n_paths: int | None,
        is_counted: Mask | None = None,
    ) -> Floats:
        """Give quantiles of shape (n_prices, n_probabilities, n_periods, n_nodes).

        Each of `prices` is None for units. Without `periods` only the aggregates are given, as a
        series' single steps need no paths. The paths keep the bounds, and stray from an override as
        from any forecast. Only the cells that `is_counted` are summed.
        """
        finisher, hierarchy = self.finisher.without_overrides(), self.finisher.hierarchy
        cost = finisher.planned.size + _CELLS_PER_HOLD * bool(len(finisher.limits))
        usual = np.clip(_CELLS // cost, _FEWEST_PATHS, _MOST_PATHS)
        size = (
            (len(finisher.steps), hierarchy.n_aggregates)
            if periods is None
            else (len(periods), hierarchy.n_nodes)
        )
        shape = n_paths or int(usual), len(prices), *size
        found = _allocate(shape, np.float32, 1, "Lower n_paths, or use a longer period.")

        def add_up(number: int, path: Floats) -> None:
            path = finisher.hold(path)
            path = path if is_counted is None else path[: len(is_counted)] * is_counted
            for own, price in zip(found[number], prices, strict=True):
                values = path if price is None else path * price
                own[:] = hierarchy.sum_up(values if periods is None else periods.sum(values))[
                    :, : size[1]
                ]

        self.each_path(len(found), add_up)
        # The least value that is not exceeded with each probability, so that counts stay whole.
        ranks = np.ceil(np.multiply(probabilities, len(found)) - 1e-9).astype(np.intp).clip(1) - 1
        draws = found.reshape(len(found), -1)
        quantiles = np.empty((len(ranks), draws.shape[1]))
        for block in blocks(*draws.T.shape):
            quantiles[:, block] = np.sort(np.ascontiguousarray(draws[:, block].T))[:, ranks].T
        stacks = quantiles.reshape(len(ranks), *found.shape[1:]).swapaxes(0, 1)
        if periods is not None:
            for own, price in zip(stacks, prices, strict=True):
                own += hierarchy.sum_up(finisher.so_far(periods, price is not None))
        return stacks


def _allocate(shape: tuple[int, ...], dtype: type, copies: int, remedy: str) -> Floats:
    """Make room for paths, or refuse at once if the machine has none."""
    needed = copies * np.dtype(dtype).itemsize * np.prod(shape, dtype=np.float64)
    if needed > physical_memory():
        raise MemoryError(
            f"{shape[0]:,} paths of {shape[-1]:,} nodes need about {needed / 1e9:,.0f} GB. {remedy}"
        )
    return np.empty(shape, dtype=dtype)
