"""From ``nonnegative``, ``fixed`` and ``bounds`` to a lower and an upper limit for each node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skforecast_hier._panel import as_list, listing
from skforecast_hier._typing import Floats
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.reconciliation._bounded import ConflictError, conflict


def node_limits(
    hierarchy: Hierarchy,
    base: Floats,
    *,
    nonnegative: bool,
    fixed: Sequence[str] | None,
    bounds: Mapping[str, Any] | None,
) -> tuple[Floats, Floats]:
    """Give the limits of each period and node, which are infinite where there are none."""
    shape = base.shape if len(as_list(fixed)) or bounds else (1, hierarchy.n_nodes)
    lower, upper = np.full(shape, -np.inf), np.full(shape, np.inf)
    if nonnegative:
        lower[:, hierarchy.n_aggregates :] = 0
    for node, pair in zip(
        hierarchy.find_labels(bounds, "bounds"), (bounds or {}).values(), strict=True
    ):
        try:
            low, high = (np.broadcast_to(np.array(side, dtype=float), len(base)) for side in pair)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"bounds[{hierarchy.labels[node]!r}] must be a pair (lower, upper). Each is None, "
                f"a number, or a value for each of the {len(base)} periods. Got {pair!r}."
            ) from error
        lower[:, node] = np.fmax(lower[:, node], low)
        upper[:, node] = np.fmin(upper[:, node], high)
    if (nodes := hierarchy.find_labels(fixed, "fixed")).size:
        if (empty := np.isnan(base[:, nodes]).all(axis=0) & (nodes < hierarchy.n_aggregates)).any():
            raise ValueError(
                f"The fixed node {listing(hierarchy.labels[nodes[empty]])} has no base "
                "forecast to keep. Give it one, or take it out of " + parameter("fixed") + "."
            )
        lower[:, nodes] = np.fmax(lower[:, nodes], base[:, nodes])
        upper[:, nodes] = np.fmin(upper[:, nodes], base[:, nodes])
    if (crossed := lower > upper).any():
        period = int(crossed.any(axis=1).argmax())
        nodes = np.flatnonzero(crossed[period])
        message = conflict(hierarchy.labels[nodes], lower[period, nodes], upper[period, nodes])
        raise ConflictError(message, period)
    return np.broadcast_to(lower, base.shape), np.broadcast_to(upper, base.shape)
