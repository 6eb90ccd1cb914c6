"""A table that is to be scored against, and a forecaster's way through its origins."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from skforecast_hier._panel import Rows
from skforecast_hier._typing import Frame, Ints
from skforecast_hier.forecasting._forecaster import HierarchicalForecaster, assortment_of
from skforecast_hier.forecasting._result import ForecastResult
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.metrics._outcome import Outcome
from skforecast_hier.metrics._past import SalesSoFar
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._findings import refuse, warn_if_material
from skforecast_hier.sales._reading import read_sales, unloaded_cells
from skforecast_hier.sales._rules import checked_rules
from skforecast_hier.sales._sources import LocalRows, WorkerRows, column_names, rows_of


@dataclass(frozen=True, eq=False)
class Rolling:
    """What forecasts from past origins are made of.

    Attributes
    ----------
    forecaster : HierarchicalForecaster
        It gives no warnings, as those about the whole table have been given.
    rows : LocalRows or WorkerRows
        The table, without any stray rows.
    unloaded : Rows
        The cells at its end that are no actuals, as they are incomplete.
    """

    forecaster: HierarchicalForecaster
    rows: LocalRows | WorkerRows
    unloaded: Rows

    def forecasts(
        self, folds: Iterable[tuple[Ints, Ints]]
    ) -> Iterator[tuple[Outcome, ForecastResult]]:
        """Fit at the first origin, update for the others, and give what happened after each."""
        forecaster, seen = clone(self.forecaster), None
        columns: Any = forecaster.time_col, forecaster.gaps, forecaster.available_col
        for train, test in folds:
            if seen is None:
                forecaster.fit(*self.rows.take(train).X_and_y)
            else:
                forecaster.update(*self.rows.take(train[~np.isin(train, seen)]).X_and_y)
            past, seen = SalesSoFar.of_assortment(assortment_of(forecaster)), train
            outcome = Outcome.read(past, *self.rows.take(test).gathered().X_and_y, *columns)
            result = forecaster.forecast_result(outcome.X, hindsight=True)
            yield outcome.without(self.unloaded), result


def read_table_as(forecaster: HierarchicalForecaster, X: Frame, y: Any) -> Assortment:
    """Read a table as a forecaster would, without fitting or refusing anything."""
    settings = Settings.resolve(forecaster.get_params(deep=False), column_names(X))
    return read_sales(X, y, settings.schema)


def read_for_scoring(
    forecaster: HierarchicalForecaster, X: Frame, y: Any, where: str
) -> tuple[Rolling, Assortment]:
    """Read the whole table, and warn once of its findings, all of which can be seen `where`.

    The whole table shows which of its last rows are no actuals. No forecast learns any of that.
    """
    whole = read_table_as(forecaster, X, y)
    schema, rows = whole.schema, rows_of(X, y, whole.schema)
    refuse(whole.findings)
    if schema.rules.warn:
        warn_if_material(whole.findings, whole.volume, where)
    if any(finding.kind == "stray_date" for finding in whole.findings):
        dates = Rows.read_dates(rows.dates, [], schema.time_col, whole.calendar)
        rows = rows.take(np.flatnonzero(dates.period < whole.n_periods))
    quiet = clone(forecaster).set_params(rules=checked_rules(schema.rules, warn=False))
    return Rolling(quiet, rows, unloaded_cells(whole)), whole
