"""What a forecast came from, which is kept so as to explain it and to vary it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skforecast_hier._panel import ratio
from skforecast_hier._typing import Floats, Ints
from skforecast_hier._wording import parameter
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._money import latest_sales, prices_used
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.sales._future import Future
from skforecast_hier.sales._partition import FutureRows

#: The terms of a plain explanation that are no effects.
BASELINE_TERM, _PLAIN_SEASON_TERM = "baseline", "season"


@dataclass(frozen=True, eq=False)
class Source:
    """The fitted forecaster and the future of one forecast.

    Attributes
    ----------
    by_model : ndarray of shape (n_models, n_steps, n_known_series)
        Each base model's forecast, net of the effects.
    forecast : callable
        Gives the `ForecastResult` of a future.
    """

    fitted: FittedHierarchy
    future: Future
    by_model: Floats
    forecast: Callable[[Future], Any]

    @cached_property
    def regular(self) -> Any:
        """The `ForecastResult` with events off and regular prices, or None if that is this one."""
        future, covariates = self.future, self.fitted.settings.schema.covariates
        return (
            self.forecast(future.at_regular())
            if covariates and (future.parts or future.launches)
            else None
        )

    @property
    def time_col(self) -> str:
        """The name of the column of dates."""
        return self.fitted.settings.schema.time_col

    def latest_sales(self, n_periods: int) -> Floats:
        """Give the last periods of the history, with a column for each series of the forecast."""
        return latest_sales(self.fitted, n_periods, len(self.future.rows.keys))

    def prices(self, n_past: int, sales: Floats) -> Floats:
        """Give the prices of `sales`, whose first `n_past` rows lie before the origin."""
        return prices_used(self.fitted, self.future, n_past, sales)

    def explain(self, series: Ints, steps: Ints, detail: bool) -> dict[str, Floats]:
        """Split some cells' blended forecast into terms, each with an amount for each cell."""
        regular = self if detail or self.regular is None else self.regular.source
        forecasts = np.array([self.by_model, regular.by_model])
        return self._by_partition(
            _explain,
            series,
            lambda cells: (steps[cells], forecasts[:, :, steps[cells], series[cells]], detail),
        )

    def price_response(self, series: Ints, step: int, multipliers: Sequence[float]) -> Floats:
        """Give the factor on each of some series' sales, if all their prices were multiplied."""
        found = self._by_partition(_price_response, series, lambda _: (step, multipliers))
        if not found:
            raise ValueError(
                "These series have no price with an effect. Name its column in "
                + parameter("price_col")
                + "."
            )
        return 1 + np.array(list(found.values()))

    def _by_partition(
        self,
        function: Callable[..., dict[Any, Floats]],
        series: Ints,
        more: Callable[[Ints], tuple[Any, ...]],
    ) -> dict[Any, Floats]:
        """Gather ``function(partition, future, series, *more(cells))``, with 0 for the unsold."""
        assortment, (number, position) = self.fitted.assortment, self.fitted.assortment.places
        has_sold = self.fitted.series.launch < assortment.n_periods
        live = np.flatnonzero(np.isin(series, np.flatnonzero(has_sold)))
        cells = {key: live[number[series[live]] == i] for i, key in enumerate(assortment.members)}

        def arguments(key: str) -> tuple[Any, ...]:
            return self.future.parts.get(key), position[series[cells[key]]], *more(cells[key])

        gathered: dict[Any, Floats] = defaultdict(lambda: np.zeros(len(series)))
        for key, found in assortment.partitions.collect(function, arguments):
            for name, values in found.items():
                gathered[name][cells[key]] = values
        return dict(gathered)


def _explain(
    partition: FittedPartition,
    future: FutureRows | None,
    series: Ints,
    steps: Ints,
    forecasts: Floats,
    detail: bool,
) -> dict[str, Floats]:
    """Explain cells, given each model's `forecasts` of them as they are, and with events off."""
    if not len(series):
        return {}
    history, _ = partition.history_ahead(future)
    cells = series, history.n_periods + steps
    net, regular = (partition.ensemble.blend(own) for own in forecasts)
    logs = partition.effects.log_terms(history, *cells)
    if detail:
        terms = partition.ensemble.explain(history, series, steps, forecasts[0])
    else:
        # The baseline is at the regular price, so a price's term is its difference from that.
        if prices := partition.effects.prices:
            usual = partition.effects.log_terms(
                partition.panel.with_future(history.horizon), *cells
            )
            logs |= {name: logs[name] - usual[name] for name in prices}
            regular = regular * np.exp(sum(usual[name] for name in prices))
        baseline = regular * history.recent_season(series) / history.season[cells]
        terms = {BASELINE_TERM: baseline, _PLAIN_SEASON_TERM: regular - baseline}

    amounts, rest = _as_amounts(logs, regular, net * history.effect[cells])
    # What the models add to the effects belongs to the covariates that are on, if any is.
    seen = history.covariates.keys() - history.explained
    sizes = {
        name: np.abs(values) for name, values in logs.items() if name.partition("=")[0] in seen
    }
    total = sum(sizes.values(), np.zeros(len(series)))
    for name, size in (sizes | {next(iter(terms)): total == 0}).items():
        amounts[name] = amounts.get(name, 0) + rest * size / (total + (total == 0))
    return terms | {name: terms.get(name, 0) + values for name, values in amounts.items()}


def _as_amounts(
    logs: dict[str, Floats], before: Floats, after: Floats
) -> tuple[dict[str, Floats], Floats]:
    """Turn the logarithms of factors into amounts, and give what is left of ``after - before``.

    Each is multiplied by the logarithmic mean of the two, so the order of the factors does not
    matter (Ang, 2005, "The LMDI approach to decomposition analysis").
    """
    growth = np.log(ratio(after, before, 1).clip(1e-12))
    mean = np.where(np.abs(growth) > 1e-6, ratio(after - before, growth), after)
    amounts = {name: values * mean for name, values in logs.items()}
    return amounts, after - before - sum(amounts.values())


def _price_response(
    partition: FittedPartition,
    future: FutureRows | None,
    series: Ints,
    step: int,
    multipliers: Sequence[float],
) -> dict[int, Floats]:
    """Give the relative change in some series' sales at a step, for each multiple of the price."""
    if not len(series) or not partition.effects.prices:
        return {}
    name = partition.effects.prices[0]
    history, outlook = partition.history_ahead(future)
    price, changes = history.covariates[name], {}
    for number, multiplier in enumerate(multipliers):
        values = np.broadcast_to(price.values, (history.n_series, price.values.shape[1])).copy()
        values[series, history.n_periods + step] *= multiplier
        changed = replace(
            history, covariates=history.covariates | {name: replace(price, values=values)}
        )
        changes[number] = (
            partition.effects.outlook(changed, step + 1)[0, :, step] / outlook[0, :, step]
        )[series] - 1
    return changes
