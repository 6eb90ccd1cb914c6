"""One forecast of every node, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import (
    Backend,
    Rows,
    as_list,
    new_frame,
    physical_memory,
    quantile_name,
    ratio,
    zero_filled,
)
from skforecast_hier._typing import Floats, Frame, Ints, Mask
from skforecast_hier.forecasting._distribution import Distribution
from skforecast_hier.forecasting._intervals import NodeNoise
from skforecast_hier.forecasting._lifts import effect_variance
from skforecast_hier.forecasting._paths import draw_paths
from skforecast_hier.forecasting._source import Source
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._layout import read_node_values
from skforecast_hier.reconciliation import ReconcilerTransformer, round_coherent
from skforecast_hier.reconciliation._limits import node_limits
from skforecast_hier.sales._findings import Finding

#: A path's value is held three times over: as drawn, in the long order, and in the frame.
_BYTES_PER_PATH_CELL = 24


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """A forecast as arrays, from which the plan, its paths and its explanations all come.

    :meth:`HierarchicalForecaster.forecast_result` makes it. Explanations take it in place of
    the forecaster, and then share its work.

    Attributes
    ----------
    hierarchy : Hierarchy
        The nodes, with any new series.
    forecast, base_forecast : ndarray of shape (n_steps, n_nodes)
        After and before reconciliation.
    model_forecasts : dict of ndarray of shape (n_steps, n_known_series)
        Each base model's own forecast, as if every series were open. It is NaN where the model has
        no weight.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4)
    >>> result = forecaster.fit(sales.drop(columns="y"), sales["y"]).forecast_result()
    >>> result.forecast.shape, result.to_frame(quantiles=[0.9]).shape
    ((4, 19), (76, 7))
    """

    hierarchy: Hierarchy
    forecast: Floats = field(repr=False)
    base_forecast: Floats = field(repr=False)
    model_forecasts: dict[str, Floats] = field(repr=False)
    is_shut: Mask = field(repr=False)  # the series that cannot sell at each step
    asked: tuple[Ints, Ints, Ints] = field(repr=False)  # the cells of each of the user's rows
    found: list[Finding] = field(repr=False)
    rows: Rows = field(repr=False)  # the future's rows, with period 0 just after the origin
    time_col: str = field(repr=False)
    backend: Backend = field(repr=False)
    seed: int = field(repr=False)
    doubts: Floats = field(repr=False)  # the shared and the own variance of each series' log effect
    source: Source = field(repr=False)
    unheld: Floats | None = field(default=None, repr=False)  # the series' forecast before overrides

    @property
    def series_forecast(self) -> Floats:
        """The columns of `forecast` that are series."""
        return self.forecast[:, self.hierarchy.n_aggregates :]

    @property
    def row_forecasts(self) -> Floats:
        """The forecast of each row of the future's table. That of a group's row is their sum."""
        row, series, step = self.asked
        return np.bincount(row, self.series_forecast[step, series])

    def std(self) -> Floats:
        """Give the standard deviation of the sales at each step and node."""
        return np.sqrt(self._distribution.variance)

    @cached_property
    def _noise(self) -> NodeNoise:
        return self.source.fitted.noise(self.hierarchy)

    @cached_property
    def _distribution(self) -> Distribution:
        added = effect_variance(self.hierarchy, self.series_forecast, *self.doubts)
        spread = self.source.fitted.spread
        return spread.distribution(self.hierarchy, self._noise, self.forecast, added)

    def uplift(self) -> Floats:
        """Give the forecast less that with events off and regular prices, at each step and node.

        An override changes a series' uplift in proportion to its forecast.
        """
        if (regular := self.source.regular) is None:
            return np.zeros_like(self.forecast)
        unheld = self.series_forecast if self.unheld is None else self.unheld
        uplift = (unheld - regular.series_forecast) * ratio(self.series_forecast, unheld, 1)
        return self.hierarchy.sum_up(uplift)

    def explain(self, series: Ints, steps: Ints, *, detail: bool = False) -> dict[str, Floats]:
        """Split some cells' blended forecast into the terms of :func:`explain_forecast`.

        It takes an array of positions among the series and one of steps from 0, and gives an amount
        for each cell by the name of each term.
        """
        return self.source.explain(series, steps, detail)

    def columns(
        self,
        quantiles: Sequence[float] | None = None,
        whole_units: bool = False,
        uplift: bool = False,
    ) -> dict[str, Floats]:
        """Give the plan's columns of values, each of shape (n_steps, n_nodes)."""
        probabilities = np.unique([] if quantiles is None else quantiles).tolist()
        if not all(0 < p < 1 for p in probabilities):
            raise ValueError(
                f"quantiles must lie between 0 and 1, such as [0.1, 0.9]: {quantiles}."
            )
        forecast = round_coherent(self.forecast, self.hierarchy) if whole_units else self.forecast
        columns = {"forecast": forecast, "base_forecast": self.base_forecast}
        if uplift:
            columns["uplift"] = self.uplift()
        for probability in probabilities:
            values = self._distribution.quantile(probability)
            columns[quantile_name(probability)] = values.round() if whole_units else values
        return columns

    def to_frame(
        self,
        quantiles: Sequence[float] | None = None,
        whole_units: bool = False,
        uplift: bool = False,
    ) -> Frame:
        """Write the plan, as :meth:`HierarchicalForecaster.forecast` returns it."""
        return self._write(
            self.columns(quantiles, whole_units, uplift), np.arange(self.hierarchy.n_nodes)
        )

    def sample_paths(self, n_paths: int = 100, levels: Sequence[Any] | None = None) -> Frame:
        """Draw possible futures, as :meth:`HierarchicalForecaster.sample_paths` returns them."""
        hierarchy = self.hierarchy
        chosen = as_list(hierarchy.levels if levels is None else levels)
        nodes = np.unique(np.concatenate([hierarchy.find_level(level) for level in chosen]))
        needed = _BYTES_PER_PATH_CELL * n_paths * len(self.forecast) * len(nodes)
        if needed > physical_memory():
            raise MemoryError(
                f"{n_paths:,} paths of {len(nodes):,} nodes need about {needed / 1e9:,.0f} GB. "
                "Lower n_paths, or choose levels=."
            )
        rng = np.random.default_rng(self.seed)
        paths = draw_paths(hierarchy, self._distribution, self._noise.lasting_share, rng)
        columns = {
            f"path_{i}": hierarchy.sum_up(p)[:, nodes] for i, p in enumerate(islice(paths, n_paths))
        }
        return self._write(columns, nodes)

    def overridden(self, overrides: Frame) -> Self:
        """Hold the cells of a long frame at its ``forecast``."""
        fixed = read_node_values(
            overrides,
            "overrides",
            self.hierarchy,
            self.rows.calendar,
            len(self.forecast),
            self.time_col,
        )
        nodes = np.flatnonzero(~np.isnan(fixed).all(axis=0))
        held = self.within({self.hierarchy.labels[i]: (fixed[:, i],) * 2 for i in nodes})
        return replace(held, unheld=self.series_forecast if self.unheld is None else self.unheld)

    def within(self, bounds: Mapping[str, Any]) -> Self:
        """Meet bounds, as :class:`ReconcilerTransformer` takes them. Series give way by size."""
        hierarchy = self.hierarchy
        lower, upper = node_limits(
            hierarchy, self.forecast, nonnegative=False, fixed=None, bounds=bounds
        )
        # Shut series take no part, unless a node of nothing else is told to sell.
        is_opened = ((lower > 0) | (upper < 0)) & (hierarchy.sum_up(~self.is_shut) == 0)
        is_shut = self.is_shut & (is_opened @ hierarchy.summing_matrix == 0)
        series_only = np.full(self.forecast.shape, np.nan)
        series_only[:, hierarchy.is_series] = np.where(is_shut, np.nan, self.series_forecast)
        reconciler = ReconcilerTransformer(
            hierarchy,
            method="wls_volume",
            nonnegative=not self.source.fitted.task.signed,
            bounds=bounds,
        )
        series = reconciler.fit(self.forecast).transform(series_only)[:, hierarchy.is_series]
        return replace(self, forecast=hierarchy.sum_up(zero_filled(series)), is_shut=is_shut)

    def _write(self, values: dict[str, Floats], nodes: Ints) -> Frame:
        """Make a long frame of `nodes`, from arrays with a column for each of them."""
        n_steps = len(self.forecast)
        columns = self.hierarchy.node_columns(nodes.repeat(n_steps))
        columns[self.time_col] = self.rows.calendar.write(
            np.tile(np.arange(n_steps), len(nodes)), self.backend
        )
        return new_frame(
            columns | {name: wide.T.ravel() for name, wide in values.items()}, self.backend
        )
