"""The trailing periods that give honest errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skforecast_hier._typing import Floats, Ints, Mask

_CELLS = 60_000  # forecasts from further origins are made only while they are this few


@dataclass(frozen=True, eq=False)
class Holdout:
    """Origins whose forecasts can be checked against the history.

    Attributes
    ----------
    start : int
        The first period that the models which forecast them do not learn from.
    origins : ndarray of shape (n_origins,)
    inside : ndarray of shape (n_origins, horizon)
        Which steps from each origin lie within the history.
    """

    start: int
    origins: Ints
    inside: Mask

    @classmethod
    def plan(cls, n_series: int, n_periods: int, horizon: int) -> Self:
        """Hold out two horizons or 8 periods, as far as the history and the budget allow."""
        affordable = max(
            _CELLS // (n_series * horizon), -(-3 // horizon), 2 if n_series < 20_000 else 1
        )
        length = min(max(2 * horizon, 8), affordable * horizon, max(n_periods // 3, 1))
        spread = max(length - horizon, 0)
        offsets = np.unique(
            np.linspace(0, spread, min(affordable, 5 if horizon > 1 else 8)).round()
        )
        origins = n_periods - length - 1 + offsets.astype(np.intp)
        inside = origins[:, None] + np.arange(1, horizon + 1) < n_periods
        return cls(n_periods - length, origins, inside)

    @property
    def steps(self) -> Ints:
        """The step ahead of each row, from 0."""
        return np.nonzero(self.inside)[1]

    @property
    def periods(self) -> Ints:
        """The period of each row."""
        origin, step = np.nonzero(self.inside)
        return self.origins[origin] + step + 1

    @property
    def row_origins(self) -> Ints:
        """The origin of each row."""
        return self.origins[np.nonzero(self.inside)[0]]

    def rows(self, forecast: Floats) -> Floats:
        """Flatten (n_origins, horizon, n_series) to a row for each step that can be checked."""
        return forecast[self.inside]
