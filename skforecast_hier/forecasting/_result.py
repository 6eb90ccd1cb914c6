"""One forecast of every node, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import (
    BEFORE_OVERRIDES,
    CUTOFF,
    Backend,
    Periods,
    Rows,
    as_list,
    new_frame,
    quantile_name,
    ratio,
)
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.forecasting._finishing import Finisher
from skforecast_hier.forecasting._lifts import effect_variance
from skforecast_hier.forecasting._simulation import Simulation
from skforecast_hier.forecasting._source import Source
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales._findings import Finding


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
    ((4, 19), (76, 8))
    """

    hierarchy: Hierarchy
    forecast: Floats = field(repr=False)
    base_forecast: Floats = field(repr=False)
    model_forecasts: dict[str, Floats] = field(repr=False)
    finisher: Finisher = field(repr=False)
    asked: tuple[Ints, Ints, Ints] = field(repr=False)  # the cells of each of the user's rows
    found: list[Finding] = field(repr=False)
    rows: Rows = field(repr=False)  # the future's rows, with period 0 just after the origin
    time_col: str = field(repr=False)
    backend: Backend = field(repr=False)
    seed: int = field(repr=False)
    doubts: Floats = field(repr=False)  # the shared and the own variance of each series' log effect
    source: Source = field(repr=False)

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
        return np.sqrt(self.simulation.distribution.variance)

    @cached_property
    def simulation(self) -> Simulation:
        """The distributions and their paths, which are worked out only when they are needed."""
        fitted = self.source.fitted
        noise = fitted.noise(self.hierarchy)
        added = effect_variance(self.hierarchy, self.series_forecast, *self.doubts)
        distribution = fitted.spread.distribution(self.hierarchy, noise, self.forecast, added)
        lasting_share = fitted.spread.lasting_share(self.hierarchy, noise)
        return Simulation(self.finisher, distribution, lasting_share, self.seed)

    def uplift(self) -> Floats:
        """Give the forecast less that with events off and regular prices, at each step and node.

        An override changes a series' uplift in proportion to its forecast.
        """
        if (regular := self.source.regular) is None:
            return np.zeros_like(self.forecast)
        unheld = self.finisher.planned
        uplift = (unheld - regular.series_forecast) * ratio(self.series_forecast, unheld, 1)
        return self.hierarchy.sum_up(uplift)

    def explain(self, series: Ints, steps: Ints, *, detail: bool = False) -> dict[str, Floats]:
        """Split some cells' blended forecast into the terms of :func:`explain_forecast`.

        It gives an amount for each cell, by the name of each term.

        Parameters
        ----------
        series : ndarray of shape (n_cells,)
            The position of each cell's series.
        steps : ndarray of shape (n_cells,)
            Each cell's step ahead, counted from 0.
        detail : bool, default=False
            Whether to open up the base models, as in :func:`explain_forecast`.
        """
        return self.source.explain(series, steps, detail)

    def columns(
        self,
        quantiles: Sequence[float] | None = None,
        whole_units: bool = False,
        uplift: bool = False,
        *,
        period: Any = None,
        revenue: bool = False,
        n_paths: int | None = None,
    ) -> dict[str, Floats]:
        """Give the plan's columns of values, each with a row per period and a column per node.

        Parameters
        ----------
        quantiles : list of float, optional
            Probabilities, each of which gives a column such as ``q10``.
        whole_units : bool, default=False
            Whether to round to whole units that still add up.
        uplift : bool, default=False
            Whether to add what the planned events and prices contribute.
        period : str, int or DataFrame, optional
            Longer periods to sum over, as in :meth:`HierarchicalForecaster.forecast`.
        revenue : bool, default=False
            Whether to add the revenue.
        n_paths : int, optional
            How many paths to draw, as in :meth:`HierarchicalForecaster.forecast`.
        """
        periods = self.finisher.cut(period)
        return self._columns(quantiles, whole_units, uplift, periods, revenue, n_paths)

    def _columns(
        self,
        quantiles: Sequence[float] | None,
        whole_units: bool,
        uplift: bool,
        periods: Periods | None,
        revenue: bool,
        n_paths: int | None,
    ) -> dict[str, Floats]:
        finisher, probabilities = self.finisher, read_probabilities(quantiles)
        series = self._whole_series if whole_units else self.series_forecast
        columns = {"base_forecast": self.base_forecast}
        if finisher.has_overrides:
            columns[BEFORE_OVERRIDES] = self.hierarchy.sum_up(finisher.planned)
        so_far = 0.0 if periods is None else finisher.so_far(periods)
        if periods is not None:
            sold = self.hierarchy.sum_up(np.asarray(so_far))
            columns = {name: sold + periods.sum(own) for name, own in columns.items()}
        if uplift:
            columns["uplift"] = self.uplift() if periods is None else periods.sum(self.uplift())
        columns = {
            "forecast": finisher.totals(series, periods, so_far, whole=whole_units)
        } | columns
        in_units, in_money = self._quantiles(probabilities, periods, revenue, n_paths)
        names = [quantile_name(probability) for probability in probabilities]
        columns |= zip(names, np.round(in_units) if whole_units else in_units, strict=True)
        if revenue:
            so_far = so_far if periods is None else finisher.so_far(periods, in_money=True)
            columns["revenue"] = finisher.totals(
                series, periods, so_far, in_money=True, whole=whole_units
            )
            columns |= {f"revenue_{name}": own for name, own in zip(names, in_money, strict=True)}
        return columns

    @cached_property
    def _whole_series(self) -> Floats:
        return self.finisher.round(self.series_forecast)

    def _quantiles(
        self,
        probabilities: list[float],
        periods: Periods | None,
        revenue: bool,
        n_paths: int | None,
    ) -> tuple[Any, Any]:
        """Give a stack of quantiles in units, and one in money if `revenue` is asked for."""
        if not probabilities:
            return [], []
        simulation, prices = self.simulation, [self.finisher.prices] if revenue else []
        if periods is not None:
            found = simulation.quantiles(probabilities, periods, [None, *prices], n_paths)
            return found[0], found[-1]
        bounds, distribution = self.finisher.without_overrides().limits, simulation.distribution
        is_whole = distribution.is_whole[bounds.node] & (np.ceil(bounds.lower) <= bounds.upper)
        lower, upper = np.where(
            is_whole, [np.ceil(bounds.lower), np.floor(bounds.upper)], [bounds.lower, bounds.upper]
        )
        bounds, steps = replace(bounds, lower=lower, upper=upper), self.finisher.steps
        in_units = np.array([bounds.clip(distribution.quantile(p), steps) for p in probabilities])
        if not revenue:
            return in_units, []
        (above,) = simulation.quantiles(probabilities, None, prices, n_paths)
        return in_units, np.dstack([above, in_units[:, :, self.hierarchy.is_series] * prices[0]])

    def to_frame(
        self,
        quantiles: Sequence[float] | None = None,
        whole_units: bool = False,
        uplift: bool = False,
        *,
        period: Any = None,
        revenue: bool = False,
        n_paths: int | None = None,
    ) -> Frame:
        """Write the plan, as :meth:`HierarchicalForecaster.forecast` returns it.

        Parameters
        ----------
        quantiles : list of float, optional
            Probabilities, each of which gives a column such as ``q10``.
        whole_units : bool, default=False
            Whether to round to whole units that still add up.
        uplift : bool, default=False
            Whether to add what the planned events and prices contribute.
        period : str, int or DataFrame, optional
            Longer periods to sum over, as in :meth:`HierarchicalForecaster.forecast`.
        revenue : bool, default=False
            Whether to add the revenue.
        n_paths : int, optional
            How many paths to draw, as in :meth:`HierarchicalForecaster.forecast`.
        """
        periods = self.finisher.cut(period)
        columns = self._columns(quantiles, whole_units, uplift, periods, revenue, n_paths)
        return self._write(columns, np.arange(self.hierarchy.n_nodes), periods)

    def sample_paths(
        self,
        n_paths: int = 100,
        levels: Sequence[Any] | None = None,
        *,
        whole_units: bool = False,
        period: Any = None,
        revenue: bool = False,
    ) -> Frame:
        """Draw possible futures, as :meth:`HierarchicalForecaster.sample_paths` returns them.

        Parameters
        ----------
        n_paths : int, default=100
            How many paths to draw.
        levels : list, optional
            The names or the columns of the levels to return. By default, all.
        whole_units : bool, default=False
            Whether to round to whole units that still add up.
        period : str, int or DataFrame, optional
            Longer periods to sum over, as in :meth:`HierarchicalForecaster.forecast`.
        revenue : bool, default=False
            Whether the paths are in money, and not in units.
        """
        hierarchy = self.hierarchy
        is_chosen = np.zeros(hierarchy.n_nodes, dtype=bool)
        for level in as_list(hierarchy.levels if levels is None else levels):
            is_chosen[hierarchy.find_level(level)] = True
        periods = self.finisher.cut(period)
        paths = self.simulation.paths(n_paths, is_chosen, periods, revenue, whole_units)
        columns = {f"path_{i}": path for i, path in enumerate(paths)}
        return self._write(columns, np.flatnonzero(is_chosen), periods)

    def overridden(self, overrides: Frame) -> Self:
        """Hold the ``forecast`` or the ``revenue`` of each row of a long frame.

        Parameters
        ----------
        overrides : DataFrame
            Values to hold exactly, as in :meth:`HierarchicalForecaster.forecast`.
        """
        return self._finished(self.finisher.with_overrides(overrides))

    def within(self, bounds: Mapping[str, Any]) -> Self:
        """Meet bounds, as :class:`ReconcilerTransformer` takes them. Series give way by size.

        Parameters
        ----------
        bounds : dict
            A pair ``(lower, upper)`` for some labels.
        """
        result = self._finished(self.finisher.with_bounds(bounds))
        if self.finisher.has_overrides:
            return result
        return replace(result, finisher=replace(result.finisher, planned=result.series_forecast))

    def _finished(self, finisher: Finisher) -> Self:
        series = finisher.hold(self.series_forecast)
        return replace(self, forecast=finisher.totals(series), finisher=finisher)

    def _write(self, values: dict[str, Floats], nodes: Ints, periods: Periods | None) -> Frame:
        """Make a long frame of `nodes`, from arrays with a column for each of them."""
        n_rows = len(self.forecast if periods is None else periods)
        columns = self.hierarchy.node_columns(nodes.repeat(n_rows))
        row = np.tile(np.arange(n_rows), len(nodes))
        columns[CUTOFF] = self.rows.calendar.write(np.full(len(row), -1), self.backend)
        if periods is None:
            columns[self.time_col] = self.rows.calendar.write(row, self.backend)
        else:
            columns |= periods.columns(row, self.time_col, self.backend)
        return new_frame(
            columns | {name: wide.T.ravel() for name, wide in values.items()}, self.backend
        )


def read_probabilities(quantiles: Sequence[float] | None) -> list[float]:
    """Check ``quantiles=``, and put them in order."""
    probabilities: list[float] = np.unique([] if quantiles is None else quantiles).tolist()
    if not all(0 < p < 1 for p in probabilities):
        raise ValueError(f"quantiles must lie between 0 and 1, such as [0.1, 0.9]: {quantiles}.")
    return probabilities
