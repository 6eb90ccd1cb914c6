"""What scoring needs to know of the sales up to an origin."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from skforecast_hier._panel import Calendar, Keys, Panel, carry_forward, zero_filled
from skforecast_hier._typing import Floats
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.metrics._scales import SCALES, past_scales
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._partition import SalesPartition


class SalesSoFar(NamedTuple):
    """A history that is asked for only what is needed, so that it can stay on Dask's workers.

    Attributes
    ----------
    latest : callable
        Gives the sales of up to so many of the latest periods, with a row for each series.
    scales : callable
        Gives the `past_scales` of a hierarchy's nodes, for a horizon.
    """

    keys: Keys
    calendar: Calendar
    n_periods: int
    latest: Callable[[int], Floats]
    scales: Callable[[Hierarchy, int], dict[str, Floats]]

    @classmethod
    def of_panel(cls, panel: Panel) -> Self:
        """Take sales that are all in this process."""

        def latest(n_periods: int) -> Floats:
            return panel.sales[:, max(panel.n_periods - n_periods, 0) :].astype(np.float64)

        def scales(hierarchy: Hierarchy, horizon: int) -> dict[str, Floats]:
            above = hierarchy.sum_to_aggregates(panel.sales.T).T
            return _joined(past_scales(above, horizon), past_scales(panel.sales, horizon))

        return cls(panel.keys, panel.calendar, panel.n_periods, latest, scales)

    @classmethod
    def of_assortment(cls, assortment: Assortment) -> Self:
        """Take a forecaster's history, whose scales are those of its own hierarchy."""

        def scales(_: Hierarchy, horizon: int) -> dict[str, Floats]:
            found = assortment.partitions.collect(_series_scales, lambda _: (horizon,))
            series = dict(zip(SCALES, assortment.side_by_side(found), strict=True))
            return _joined(past_scales(assortment.aggregate_history(), horizon), series)

        def latest(n_periods: int) -> Floats:
            return assortment.history(n_periods).sales

        return cls(assortment.keys, assortment.calendar, assortment.n_periods, latest, scales)

    def seasonal_naive(self, n_steps: int) -> Floats:
        """Repeat the shortest season, or the last value where that is not observed."""
        season = min(self.calendar.seasons, default=1)
        recent = self.latest(season)
        last = zero_filled(carry_forward(recent)[:, -1:])
        if season > self.n_periods:
            return np.tile(last.T, (n_steps, 1))
        repeated = recent[:, np.arange(n_steps) % season]
        return np.where(np.isnan(repeated), last, repeated).T


def _series_scales(partition: SalesPartition, horizon: int) -> list[Floats]:
    return list(past_scales(partition.panel.sales, horizon).values())


def _joined(above: dict[str, Floats], series: dict[str, Floats]) -> dict[str, Floats]:
    return {name: np.concatenate([above[name], series[name]]) for name in SCALES}
