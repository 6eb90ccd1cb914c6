"""The user's regressor, trained on the features of a panel over each series' level."""

from dataclasses import replace
from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import clone

from skforecast_hier._panel._columns import new_frame
from skforecast_hier._panel._grids import blocks, observed_mean, zero_filled
from skforecast_hier._panel._panel import Panel
from skforecast_hier._panel._reserved import PERIOD, STEP
from skforecast_hier._threads import thread_count
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier.features._examples import Examples, Features, in_blocks, joined, safe_name
from skforecast_hier.features._lag_columns import sales_level
from skforecast_hier.features._trailing import SalesAsOf
from skforecast_hier.forecasting._estimators import loss_power, parts_of, reads_period
from skforecast_hier.forecasting._recipe import Recipe
from skforecast_hier.forecasting._seasons import has_other_year
from skforecast_hier.forecasting._smoothing import adjusted_levels
from skforecast_hier.forecasting._training import training_examples
from skforecast_hier.regression import DemandRegressor
from skforecast_hier.regression._wrapping import fit_weighted, seeded, takes_nan

LEVEL = "level"
#: A tag with more values than this would be memorised, and is not a feature.
MOST_CATEGORIES = 100
_FEWEST_ROWS = 10
_QUICK_ROWS, _QUICK_TREES = 0.4, {"n_estimators": 70, "learning_rate": 0.15}
_ROWS_AT_ONCE = 250_000


class Learner:
    """One way to scale the target, and the regressors that are trained on it.

    Parameters
    ----------
    recipe : Recipe
    seasonal : bool
        Whether the level includes the seasonal index of the row's period. Trees then only learn
        what the index misses, and can forecast a peak that they have seen but once.

    Attributes
    ----------
    estimators_ : list
        One, or one per step ahead. None at all if there were too few rows.
    """

    def __init__(self, recipe: Recipe, seasonal: bool) -> None:
        self.recipe, self.seasonal = recipe, seasonal

    def fit(self, panel: Panel, n_rows: int, quick: bool = False) -> Self:
        """Train on a sample of the panel's cells; if `quick`, with a third of the work."""
        recipe = self.recipe
        recent = np.abs(panel.sales[:, -100:]).reshape(1, -1)
        self.unit = float(observed_mean(recent, default=0)[0]) or 1.0
        self.features = [clone(step) for step in recipe.features]
        for step in self.features:
            step._settle(panel)
        sizes = {name: len(np.unique(panel.keys.columns[name].codes)) for name in panel.keys.tags}
        self.tags = sorted(name for name, size in sizes.items() if 1 < size <= MOST_CATEGORIES)
        usable = has_other_year(panel)
        usable |= not self.seasonal or usable.mean() < 0.3

        n_rows = int(n_rows * (_QUICK_ROWS if quick else 1)) + 1
        steps = range(1, recipe.horizon + 1)
        self.estimators_: list[Any] = []
        self.fill: dict[str, float] = {}
        for group in [[step] for step in steps] if recipe.per_step else [steps]:
            examples, weights = training_examples(
                panel, group, n_rows, usable, recipe.seed + self.seasonal
            )
            if len(examples) < _FEWEST_ROWS:
                self.estimators_ += self.estimators_[-1:]
                continue
            table = self.table(panel, examples)
            if not self.fill:
                means = {name: observed_mean(values[None])[0] for name, values in table.items()}
                self.fill = {name: mean for name, mean in means.items() if not np.isnan(mean)}
            estimator = self._estimator(panel)
            if (
                quick
                and isinstance(estimator, DemandRegressor)
                and len(examples) > 10_000
                and not (estimator.n_estimators or estimator.learning_rate)
            ):
                estimator.set_params(**_QUICK_TREES)
            if recipe.scale:
                weights *= table[LEVEL].astype(np.float64) ** (2 - loss_power(estimator))
            target = panel.sales[examples.series, examples.period] / self.level(table)
            X = self.frame(table, panel, examples)
            self.estimators_.append(fit_weighted(estimator, X, target, weights / weights.mean()))
        return self

    def predict(self, panel: Panel, examples: Examples) -> Floats:
        """Forecast the examples, which are sorted by series, a chunk at a time."""

        def chunk(rows: slice) -> Floats:
            series = examples.series[rows]
            part = panel.take(slice(series[0], series[-1] + 1))
            cells = examples.take(rows, series[0])
            table = self.table(part, cells)
            forecast = np.empty(len(cells))
            for estimator, own in self.assign(cells):
                X = self.frame({k: v[own] for k, v in table.items()}, part, cells.take(own))
                forecast[own] = np.ravel(estimator.predict(X))
            return forecast * self.level(table)

        forecast = np.concatenate([chunk(rows) for rows in blocks(len(examples), 1, _ROWS_AT_ONCE)])
        if not np.isfinite(forecast).all():
            label = panel.keys.labels[examples.series[np.isfinite(forecast).argmin()]]
            raise ValueError(f"The estimator's forecast for the series {label!r} is not finite.")
        return forecast if self.recipe.signed else forecast.clip(0)

    def assign(self, examples: Examples) -> list[tuple[Any, Ints | slice]]:
        """Pair each estimator with the rows that it serves."""
        if len(self.estimators_) == 1:
            return [(self.estimators_[0], slice(None))]
        step = examples.period - examples.origin
        return [(self.estimators_[n - 1], np.flatnonzero(step == n)) for n in np.unique(step)]

    def level(self, table: Features) -> Floats:
        """What the estimator's target was divided by."""
        return (
            table[LEVEL].astype(np.float64) * self.unit
            if self.recipe.scale
            else np.ones(len(table[LEVEL]))
        )

    def table(self, panel: Panel, examples: Examples) -> Features:
        """Compute every feature."""
        return in_blocks(self._columns, panel, examples)

    def frame(self, table: Features, panel: Panel, examples: Examples) -> Frame:
        """Put the features in the form that the estimator takes."""
        columns = {name: table[name] for name in self.fill}
        if not takes_nan(self.recipe.estimator):
            columns = {
                k: np.where(np.isnan(v), self.fill[k], v.astype(np.float64))
                for k, v in columns.items()
            }
        if reads_period(self.recipe.estimator):
            columns[PERIOD] = panel.calendar.numbers(examples.period)
        return new_frame(columns, self.recipe.backend)

    def _columns(self, panel: Panel, examples: Examples) -> Features:
        amounts = np.abs(panel.sales) if self.recipe.signed else panel.sales
        sales = SalesAsOf(amounts, panel.outage, examples.series, examples.origin)
        floor, own = 1e-6 * self.unit, {}
        if self.seasonal:
            levels = adjusted_levels(panel, sales, examples.series)
            ever = zero_filled(sales.mean(examples.origin, panel.n_periods))
            adjusted = np.maximum(
                0.3 * levels[2] + 0.4 * levels[3] + 0.3 * levels[4], 0.1 * ever
            ).clip(floor)
            own = {
                f"smoothed{number + 1}": values / adjusted for number, values in enumerate(levels)
            }
            own["seasonal_index"] = panel.season[examples.series, examples.period]  # type: ignore[index]
            level = adjusted * own["seasonal_index"]
        else:
            level = sales_level(sales, panel.calendar).clip(floor)
            if (
                panel.season is not None and len(panel.calendar.seasons) > 1
            ):  # the week's profile drifts
                own["seasonal_index"] = panel.season[examples.series, examples.period]
        scaled = replace(examples, level=level) if self.recipe.scale else examples
        given = {name: panel.keys.columns[name].codes[examples.series] for name in self.tags}
        for name, covariate in sorted(panel.covariates.items()):
            values = covariate.at(examples.series, examples.period)
            given[name] = (
                values if covariate.categories is None else np.nan_to_num(values, nan=-1) + 1
            )
        features = [step._features(panel, scaled) for step in self.features]
        steps = (
            {}
            if any(STEP in table for table in features)
            else {STEP: examples.period - examples.origin}
        )
        return joined([{LEVEL: level / self.unit}, given, own, *features, steps])

    def _estimator(self, panel: Panel) -> Any:
        estimator = seeded(self.recipe.estimator, self.recipe.seed)
        for part in parts_of(estimator):
            if isinstance(part, DemandRegressor) and self.recipe.signed:
                part.set_params(power=0)
            if isinstance(part, lightgbm.LGBMRegressor) and part.n_jobs is None:
                part.set_params(n_jobs=thread_count())
        if isinstance(estimator, DemandRegressor) and estimator.categorical_features is None:
            text = [name for name, grid in panel.covariates.items() if grid.categories is not None]
            names = [safe_name(name) for name in self.tags + text]
            estimator.set_params(categorical_features=[name for name in names if name != LEVEL])
        return estimator
