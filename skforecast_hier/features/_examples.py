"""The cells of a panel that features are wanted for, and the table that they make."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np

from skforecast_hier._panel import Panel, for_blocks
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.features._trailing import SalesAsOf

Features: TypeAlias = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Examples:
    """A series and a period for each row of a feature table.

    Attributes
    ----------
    origin : ndarray
        The last period whose sales each row may know.
    scale : ndarray or 1
        Features in units of sales are divided by it.
    """

    series: Ints
    period: Ints
    origin: Ints
    scale: Any = 1
    _looked_back: list[SalesAsOf] = field(default_factory=list, repr=False)

    def __len__(self) -> int:
        return len(self.series)

    def sales_as_of(self, sales: Floats, outage: Mask | None) -> SalesAsOf:
        """Look back from the rows' origins, with running sums that all features of them share."""
        same = (
            own for own in self._looked_back if own.values is sales and own.origin is self.origin
        )
        if (found := next(same, None)) is None:
            self._looked_back.append(found := SalesAsOf(sales, outage, self.series, self.origin))
        return found

    def take(self, rows: Any, series: Ints | None = None) -> Self:
        """Select rows, and give them other numbers of `series` if the panel is cut too."""
        scale = self.scale[rows] if np.ndim(self.scale) else self.scale
        series = self.series[rows] if series is None else series
        return type(self)(series, self.period[rows], self.origin[rows], scale)


def in_blocks(
    function: Callable[[Any, Examples], Features], panel: Panel, examples: Examples
) -> Features:
    """Compute features for a few series at a time, so that their running sums stay in the cache."""
    is_sorted = not (examples.series[1:] < examples.series[:-1]).any()
    order = None if is_sorted else np.argsort(examples.series, kind="stable")
    series = examples.series if order is None else examples.series[order]
    names = function(panel.take(slice(1)), examples.take(slice(0)))
    table = np.empty((len(names), len(examples)), dtype=np.float32)

    edges = np.searchsorted(series, np.arange(panel.n_series + 1, dtype=series.dtype))
    wanted = np.flatnonzero(counts := np.diff(edges))

    def fill(block: slice) -> None:
        own = wanted[block]
        rows: Any = slice(edges[own[0]], edges[own[-1] + 1])
        rows = rows if order is None else order[rows]
        in_a_row = own[-1] - own[0] < len(own)  # those can be viewed, and need no copy
        features = function(
            panel.take(slice(own[0], own[-1] + 1) if in_a_row else own),
            examples.take(rows, np.arange(len(own)).repeat(counts[own])),
        )
        for column, values in zip(table, features.values(), strict=True):
            column[rows] = values

    for_blocks(fill, len(wanted), panel.n_periods + len(examples) // max(len(wanted), 1))
    return dict(zip(names, table, strict=True))


def joined(tables: Iterable[Features]) -> Features:
    """Put tables side by side, under distinct names that LightGBM accepts."""
    result: Features = {}
    for table in tables:
        for name, values in table.items():
            name = safe_name(name)
            while name in result:
                name += "_"
            result[name] = values
    return result


def safe_name(name: object) -> str:
    """Replace the characters that LightGBM refuses in a column's name."""
    return re.sub(r'[\[\]{}":,\s]', "_", str(name))
