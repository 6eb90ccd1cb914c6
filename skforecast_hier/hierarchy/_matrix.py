"""Read a summing matrix that was built elsewhere."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skforecast_hier._panel import as_table, as_text, is_frame, listing, positions
from skforecast_hier._typing import Array, Ints
from skforecast_hier.hierarchy._levels import BOTTOM, TOTAL

#: A frame is made sparse this many columns at a time, so that no dense copy of it exists.
_COLUMNS_AT_ONCE = 512


def read_matrix(S: Any, labels: Sequence[str] | None) -> tuple[sparse.csr_array, Array]:
    """Return the aggregates' rows, and the labels of those rows and then of the series."""
    series = None
    if is_frame(S):
        S, row_labels, series = _read_frame(S)
        labels = row_labels if labels is None else labels
    matrix = sparse.csr_array(S, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    n_rows, n_series = matrix.shape
    names = as_text(np.arange(n_rows) if labels is None else np.asarray(labels))
    if len(names) != n_rows or len(set(names)) != n_rows:
        raise ValueError(f"S has {n_rows} rows, so labels must hold {n_rows} different values.")
    if not np.isfinite(matrix.data).all():
        raise ValueError("S has empty or infinite entries. Fill them with 0.")
    sizes = np.diff(matrix.indptr)
    if (sizes == 0).any():
        raise ValueError(f"The row {listing(names[sizes == 0])} of S sums no series. Drop it.")

    # A series' own row is the one named after its column, or else the last that picks it alone.
    alone = np.flatnonzero((sizes == 1) & (matrix.data[matrix.indptr[:-1]] == 1))
    own = np.full(n_series, -1)
    own[matrix.indices[matrix.indptr[alone]]] = alone
    if series is not None:
        named = positions(series, names)
        if (named < 0).all() and (own < 0).any():  # only the aggregates' rows were given
            return matrix, np.concatenate([names, series])
        own = np.where(np.isin(named, alone), named, own)
    if (own < 0).any():
        raise ValueError(
            f"S has no row for the series in column {own.argmin()} alone. A summing matrix has a "
            "row per node: stack an identity matrix under the aggregates' rows."
        )
    aggregates = np.setdiff1d(np.arange(n_rows), own)
    return matrix[aggregates], names[np.concatenate([aggregates, own])]


def _read_frame(frame: Any) -> tuple[sparse.csr_array, Any, Array]:
    """Split a frame into its matrix, its row labels (a text column or the index) and its names."""
    table = as_table(frame, "S")
    first, *others = table.columns
    labels: Any
    if first == "unique_id" or table[first].to_numpy().dtype.kind in "OUT":
        labels, table = table[first].to_numpy(), table[:, 1:]
    else:
        labels, others = getattr(frame, "index", None), table.columns
    parts = [
        sparse.csc_array(table[:, start : start + _COLUMNS_AT_ONCE].to_numpy().astype(np.float32))
        for start in range(0, len(others), _COLUMNS_AT_ONCE)
    ]
    return sparse.hstack(parts, format="csr"), labels, as_text(np.asarray(others, dtype=object))


def tagged_levels(
    tags: Mapping[str, Sequence[str]], labels: Array, n_aggregates: int
) -> tuple[Ints, list[str]]:
    """Number each node's level from a mapping of level names to labels."""
    level = np.full(len(labels), -1)
    names: list[str] = []
    bottom = BOTTOM
    for name, listed in tags.items():
        members = as_text(np.asarray(listed))
        nodes = positions(members, labels)
        if (nodes < 0).any():
            unknown = members[nodes < 0]
            raise ValueError(f"tags[{name!r}] lists {listing(unknown)}, which is not a row of S.")
        if (nodes >= n_aggregates).all():
            bottom = name
        else:
            level[nodes] = len(names)
            names.append(name)
    level[n_aggregates:] = len(names)
    if (level < 0).any():
        raise ValueError(f"The node {listing(labels[level < 0])} is in no level. Add it to tags.")
    return level, [*names, bottom]


def implied_levels(aggregation: sparse.csr_array) -> tuple[Ints, list[str]]:
    """Number each node's level: a new one starts at each row that overlaps the current one."""
    n_aggregates, n_series = aggregation.shape
    columns = aggregation.tocsc()
    above, below = columns.indices[:-1], columns.indices[1:]
    same_series = np.diff(np.repeat(np.arange(n_series), np.diff(columns.indptr))) == 0
    clash = np.full(n_aggregates + 1, n_aggregates)
    np.minimum.at(clash, above[same_series], below[same_series])
    following = np.minimum.accumulate(clash[::-1])[::-1]
    starts = [0]
    while starts[-1] < n_aggregates:
        starts.append(following[starts[-1]])
    level = np.searchsorted(starts, np.arange(n_aggregates + n_series), side="right") - 1
    names = [f"level_{number}" for number in range(len(starts) - 1)]
    if n_aggregates and aggregation.indptr[1] == n_series:
        names[0] = TOTAL
    return level, [*names, BOTTOM]
