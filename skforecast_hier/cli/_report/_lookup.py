"""The data with which the report looks any node up, packed into the page."""

import base64
import gzip
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from skforecast_hier._typing import Floats, Ints
from skforecast_hier.cli._report._outlook import Outlook

#: The page is at most 10 MB, of which all else takes far less than this leaves.
_MOST_BYTES = 9_500_000
#: About this many numbers fit, at the two or so bytes that each takes once packed.
_MOST_VALUES = 4_000_000
#: The past gives way first, down to this many periods. Only then are the smallest series left out.
_FEWEST_PERIODS = 8


def lookup(outlook: Outlook) -> dict[str, Any]:
    """Pack as many nodes as fit: the aggregates, and then the largest series."""
    hierarchy, names = (
        outlook.hierarchy,
        [name for name in ("forecast", "q10", "q90", "uplift") if name in outlook.values],
    )
    n_ahead = outlook.periods.size * len(names)
    n_past = min(max(_MOST_VALUES // hierarchy.n_nodes - n_ahead, _FEWEST_PERIODS), outlook.n_shown)
    n_periods = outlook.history.shape[1]
    first = min(n_periods - n_past, outlook.periods.min())
    nodes = np.lexsort((-np.abs(outlook.total()), hierarchy.is_series))
    nodes = nodes[: 2 * _MOST_VALUES // (n_periods - first + n_ahead)]
    while len(packed := _packed(outlook, nodes, names, first)) > _MOST_BYTES:
        nodes = nodes[: int(0.97 * len(nodes) * _MOST_BYTES / len(packed))]
    dates = outlook.dates(np.arange(first, max(outlook.periods.max() + 1, n_periods)))
    return {
        "packed": packed,
        "n_shown": len(nodes),
        "n_nodes": hierarchy.n_nodes,
        "layout": {
            "dates": [str(date)[:16] for date in dates],
            "runs": (outlook.periods - first).tolist(),
        },
    }


def _packed(outlook: Outlook, nodes: Ints, names: Sequence[str], first: int) -> str:
    """Write a JSON object for each node, and compress them to text."""
    columns = {"sales": outlook.history[nodes, first:]}
    columns |= {name: outlook.values[name][..., nodes].reshape(-1, len(nodes)).T for name in names}
    frame = pl.DataFrame(
        [pl.Series("label", outlook.hierarchy.labels[nodes].tolist())]
        + [
            pl.Series(name, np.ascontiguousarray(_rounded(values)))
            for name, values in columns.items()
        ]
    )
    return base64.b64encode(gzip.compress(frame.write_json().encode(), 5, mtime=0)).decode()


def _rounded(values: Floats) -> Floats:
    """Keep whole units of hundreds, a decimal of tens, and two of the rest."""
    size = np.abs(values)
    return np.select([size >= 100, size >= 10], [values.round(), values.round(1)], values.round(2))
