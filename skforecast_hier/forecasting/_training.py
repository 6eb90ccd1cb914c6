"""Which cells of a panel to train on, and from which origins."""

from collections.abc import Sequence

import numpy as np

from skforecast_hier._panel._grids import blocks, latest, observed_mean, ratio
from skforecast_hier._panel._panel import Panel
from skforecast_hier._panel._sales import has_sale
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.features._examples import Examples, hashed
from skforecast_hier.features._trailing import spans

_REPEATS = 3  # how often a small panel's cells are used, each time with another step


def row_budget(panel: Panel) -> int:
    """The default number of training rows, which grows with the root of the panel's size."""
    return int(np.clip(100 * np.sqrt(panel.sales.size), 100_000, 1_000_000))


def training_examples(
    panel: Panel, steps: Sequence[int], n_rows: int, usable: Mask, seed: int
) -> tuple[Examples, Floats]:
    """Sample observed cells evenly, with more of the recent ones and of the larger series.

    Returns the examples, and the weights that undo the preference for larger series. Both an
    example's period and its origin are among the `usable` periods.
    """
    observed = ~np.isnan(panel.sales) & usable
    n_rows = min(n_rows, int(observed.sum()) * min(len(steps), _REPEATS))
    recency = 0.5 ** (np.arange(panel.n_periods, 0, -1) / (2 * spans(panel.calendar).year))
    volume, mass = np.empty((2, panel.n_series))
    for block in blocks(*observed.shape):
        volume[block] = observed_mean(np.abs(panel.sales[block]), default=0)
        mass[block] = (observed[block] * recency).sum(axis=1)
    chance = np.sqrt(ratio(volume, volume.mean(), 0)).astype(np.float32)
    ends = np.cumsum(mass * chance)
    marks = (np.arange(n_rows) + hashed(seed) / 2**31) * (ends[-1] / max(n_rows, 1))

    parts = []
    for block in blocks(*observed.shape):
        start = ends[block.start - 1] if block.start else 0
        inside = marks[slice(*np.searchsorted(marks, [start, ends[block.stop - 1]]))] - start
        running = np.cumsum(observed[block] * recency * chance[block, None])
        cells = np.searchsorted(running, inside, side="right").clip(None, len(running) - 1)
        series, period = np.divmod(cells, panel.n_periods)
        repeat = np.arange(len(cells)) - np.searchsorted(cells, cells)
        draw = hashed(seed, series + block.start, period) + repeat * (len(steps) // _REPEATS | 1)
        origin = period - np.asarray(steps)[draw % len(steps)]
        last_sale = latest(has_sale(panel.sales[block]))
        kept = (origin >= 0) & observed[block][series, period] & usable[origin.clip(0)]
        kept &= last_sale[series, origin.clip(0)] >= 0
        if panel.outage is not None:
            # An outage is no target, unless it had begun by the origin: from those, the model
            # learns how often a series that has gone quiet comes back.
            kept &= ~panel.outage[block][series, period] | (last_sale[series, period] < origin)
        parts.append(np.array([series + block.start, period, origin])[:, kept])
    examples = Examples(*np.hstack(parts))
    return examples, 1 / chance[examples.series].astype(np.float64)
