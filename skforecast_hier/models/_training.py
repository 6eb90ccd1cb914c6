"""Which cells of a history a lag model trains on, and from which origins.

The cells are a systematic sample: evenly spaced marks along the running sum of each cell's chance
(Madow, 1949, "On the theory of systematic sampling, II"). The chance is::

    sqrt(mean sales of the series) * 0.5 ** (age of the period / two years)

The weights undo the first factor, so that large sellers are seen more often but count no more. The
second stays, so that recent periods count more.
"""

from collections.abc import Sequence

import numpy as np

from skforecast_hier._panel import blocks, has_sale, hashed, latest, observed_mean, ratio
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.features._examples import Examples
from skforecast_hier.features._trailing import usual_lengths
from skforecast_hier.models._history import History

#: How often a small panel's cells are used, each time with another step ahead.
_REPEATS = 3
#: The default rows are this many times the root of the number of cells, within these limits.
_ROWS_PER_ROOT, _ROW_LIMITS = 40, (60_000, 500_000)
#: The share of the rows for the fit that is only weighed on the holdout, which need not be as good.
_HOLDOUT_ROW_SHARE = 0.4
#: A seasonal model skips the periods without a yearly index, if at least this share have one.
_INDEXED_SHARE = 0.3


def training_examples(
    history: History, steps: Sequence[int], max_rows: int | None, seasonal: bool
) -> tuple[Examples, Floats]:
    """Sample observed cells, each with one of `steps`, and give their weights."""
    usable = _usable_periods(history, seasonal)
    observed = ~np.isnan(history.sales) & usable
    n_rows = min(_row_budget(history, max_rows), int(observed.sum()) * min(len(steps), _REPEATS))
    seed = history.seed + seasonal  # the two default lag models then see different rows
    recency = 0.5 ** (
        np.arange(history.n_periods, 0, -1) / (2 * usual_lengths(history.calendar).year)
    )
    volume, mass = np.empty((2, history.n_series))
    for block in blocks(*observed.shape):
        volume[block] = observed_mean(np.abs(history.sales[block], dtype=float), default=0)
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
        series, period = np.divmod(cells, history.n_periods)
        repeat = np.arange(len(cells)) - np.searchsorted(cells, cells)
        draw = hashed(seed, series + block.start, period) + repeat * (len(steps) // _REPEATS | 1)
        origin = period - np.asarray(steps)[draw % len(steps)]
        last_sale = latest(has_sale(history.sales[block]))
        kept = (origin >= 0) & observed[block][series, period] & usable[origin.clip(0)]
        kept &= last_sale[series, origin.clip(0)] >= 0
        # An outage is no target, unless it had begun by the origin: from those, the model learns
        # how often a series that has gone quiet comes back.
        kept &= ~history.outage[block][series, period] | (last_sale[series, period] < origin)
        parts.append(np.array([series + block.start, period, origin])[:, kept])
    examples = Examples(*np.hstack(parts))
    return examples, 1 / chance[examples.series].astype(np.float64)


def _row_budget(history: History, max_rows: int | None) -> int:
    """Give the number of rows. By default it grows with the root of the panel's size.

    Accuracy gains little from more rows than that, and the time grows in proportion to them.
    """
    n_cells = history.n_series * (history.n_periods + history.n_held_out)
    n_rows = max_rows or int(np.clip(_ROWS_PER_ROOT * np.sqrt(n_cells), *_ROW_LIMITS))
    return int(n_rows * (_HOLDOUT_ROW_SHARE if history.n_held_out else 1)) + 1


def _usable_periods(history: History, seasonal: bool) -> Mask:
    """Flag the periods that may be a row's own or its origin."""
    periods = np.arange(history.n_periods)
    year = min(history.calendar.years_back(history.n_periods), default=history.n_periods)
    has_other_year = (periods >= year) | (periods < history.n_periods - year)
    return has_other_year | (not seasonal or has_other_year.mean() < _INDEXED_SHARE)
