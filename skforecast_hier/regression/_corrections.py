"""The correction that each training row would have needed."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats

Loss: TypeAlias = Callable[[Floats, Floats], Floats]
LOSSES: dict[str, Loss] = {
    "absolute_error": lambda y, forecast: np.abs(y - forecast),
    "squared_error": lambda y, forecast: (y - forecast) ** 2,
}
#: The authors' code tries this many corrections on each side of zero.
PAPER_GRID = 30


def best_corrections(
    y: Floats, forecast: Floats, beta: float, loss: str | Loss, grid_size: int | None
) -> Floats:
    """Find the a in [-β, β] that minimises ``loss(y, (1 + a) f)``, for each row.

    Both built-in losses are least at ``(y - f) / f``, so they need no grid.
    """
    if isinstance(loss, str) and grid_size is None:
        return np.clip(ratio(y - forecast, forecast, 0), -beta, beta)
    function = LOSSES[loss] if isinstance(loss, str) else loss
    best, least = np.zeros(len(y)), np.asarray(function(y, forecast))
    if least.shape != y.shape:
        raise ValueError("loss(y, forecast) must return an array with the loss of each row.")
    for size in np.linspace(0, beta, (grid_size or PAPER_GRID) + 1)[1:]:
        for candidate in (size, -size):
            losses = function(y, (1 + candidate) * forecast)
            best, least = np.where(losses < least, candidate, best), np.fmin(losses, least)
    return best
