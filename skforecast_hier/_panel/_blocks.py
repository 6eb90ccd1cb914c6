"""Work on large grids and long columns in blocks, which fit the cache and share the cores."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Array, Floats, Ints

#: A block of this many cells, with its temporary arrays, stays in a processor's cache.
_BLOCK_CELLS = 250_000
#: The sums of this many blocks are held at once, before they are added up in a fixed order.
_BLOCKS_AT_ONCE = 32


def blocks(n_series: int, n_periods: int, cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Cut the series into blocks whose temporary arrays stay small."""
    size = max(cells // max(n_periods, 1), 1)
    for start in range(0, n_series, size):
        yield slice(start, min(start + size, n_series))


def in_series_blocks(function: Callable[..., Array], *grids: Array) -> Array:
    """Apply a function of grids to blocks of their series at once, and stack what it gives."""
    parts = list(blocks(*grids[0].shape[:2]))
    if len(parts) <= 1:
        return function(*grids)
    return np.concatenate(in_threads(lambda own: function(*(g[own] for g in grids)), parts))


def for_blocks(work: Callable[[slice], None], n_series: int, n_periods: int) -> None:
    """Call a function that writes its own results with each block of series, in threads."""
    in_threads(work, blocks(n_series, n_periods))


def take_in_threads(values: Array, positions: Ints) -> Array:
    """Give ``values[positions]`` for the rows of a long table. Position -1 is the last value."""
    taken = np.empty(len(positions), values.dtype)

    def fill(rows: slice) -> None:
        values.take(positions[rows], out=taken[rows], mode="wrap")  # this mode needs no buffer

    for_blocks(fill, len(positions), 1)
    return taken


def tally(codes: Ints, n_values: int) -> Ints:
    """Count each code, a block at a time, as ``bincount`` would first copy them all to 64 bits."""
    parts = blocks(len(codes), 1, max(_BLOCK_CELLS, 8 * n_values))
    counts = in_threads(lambda rows: np.bincount(codes[rows], minlength=n_values), parts)
    return sum(counts, np.zeros(n_values, dtype=np.intp))


def group_sums(members: sparse.sparray, values: Callable[[slice], Array], n_periods: int) -> Floats:
    """Give ``members @ grid``, for a grid that only ever exists a block of series at a time.

    `values` gives a block's part of the grid, which may have further axes.
    """
    members = members.tocsc()
    parts = list(blocks(members.shape[1], n_periods))

    def of_block(series: slice) -> tuple[Ints, Floats]:
        own, block = members[:, series], values(series)
        groups, rows = np.unique(own.indices, return_inverse=True)
        own = sparse.csc_array((own.data, rows, own.indptr), (len(groups), len(block)))
        sums = own @ block.reshape(len(block), -1)
        return groups, sums.reshape(len(groups), *block.shape[1:])

    total = None
    for start in range(0, len(parts), _BLOCKS_AT_ONCE):
        for groups, sums in in_threads(of_block, parts[start : start + _BLOCKS_AT_ONCE]):
            if total is None:
                total = np.zeros((members.shape[0], *sums.shape[1:]))
            total[groups] += sums
    return np.asarray(total)
