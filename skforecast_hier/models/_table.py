"""The table of features that a lag model's regressor sees."""

from dataclasses import replace

import numpy as np

from skforecast_hier._panel import STEP, in_series_blocks, ratio, zero_filled
from skforecast_hier._typing import Floats
from skforecast_hier.features._base import PanelFeatures
from skforecast_hier.features._examples import Examples, Features, in_blocks, joined, safe_name
from skforecast_hier.features._lag_columns import LIFETIME_FLOOR, recent_rate
from skforecast_hier.models._history import History
from skforecast_hier.models._rates import rates_at_origins

#: The column that holds each row's scale, in units of the panel's mean sales.
SCALE = "level"
#: A tag with more values than this would be memorised, and is not a feature.
_MOST_CATEGORIES = 100
#: The panel's mean sales are taken over this many of the latest periods. Any unit would do: it only
#: makes the features the same in grams as in tonnes.
_UNIT_PERIODS = 100
#: The least scale, in those units, so that a series without sales can still be divided by it.
_LEAST_SCALE = 1e-6
#: The weights of the five smoothed rates in a seasonal scale. The two shortest are too noisy.
_RATE_WEIGHTS = np.array([0, 0, 0.3, 0.4, 0.3])
#: Where the index has the season, or no date has recurred yet, these default features could only
#: tell the past periods apart, and the regressor would forecast their shocks again.
_PLACES_IN_THE_YEAR = frozenset({"day_of_year", "month"})


class TableBuilder:
    """Builds every column for some cells: the scale, the tags, the covariates and the features.

    Parameters
    ----------
    history : History
        What the features are fitted on.
    steps : list of PanelFeatures
    seasonal : bool
        Whether the scale is a smoothed rate times the seasonal index, or else the recent rate.
    scaled : bool
        Whether the target, and the features that are in units of sales, are divided by the scale.
    """

    def __init__(
        self, history: History, steps: list[PanelFeatures], seasonal: bool, scaled: bool
    ) -> None:
        self.steps, self.seasonal, self.scaled = steps, seasonal, scaled
        if seasonal or not history.calendar.years_back(history.n_periods):
            history = replace(history, explained=history.explained | _PLACES_IN_THE_YEAR)
        for step in steps:
            step.fit_panel(history)
        size, count = in_series_blocks(_size_and_count, history.sales[:, -_UNIT_PERIODS:]).sum(0)
        self.unit = float(ratio(size, count, 0)) or 1.0
        sizes = {
            name: len(np.unique(history.keys.columns[name].codes)) for name in history.keys.tags
        }
        self.tags = sorted(name for name, size in sizes.items() if 1 < size <= _MOST_CATEGORIES)
        self.text = [
            name for name, grid in history.covariates.items() if grid.categories is not None
        ]
        self.categories = [safe_name(name) for name in self.tags + self.text if name != SCALE]

    def table(self, history: History, examples: Examples) -> Features:
        """Compute every column."""
        return in_blocks(self._columns, history, examples)

    def scale(self, table: Features) -> Floats:
        """Give what each row's target is divided by."""
        relative = table[SCALE].astype(np.float64)
        return relative * self.unit if self.scaled else np.ones(len(relative))

    def _columns(self, history: History, examples: Examples) -> Features:
        scale, seasonal = self._scale_and_season(history, examples)
        given = {name: history.keys.columns[name].codes[examples.series] for name in self.tags}
        for name, covariate in sorted(history.covariates.items()):
            if name not in history.explained:  # the effects stand for it alone, as for a price
                values = covariate.at(examples.series, examples.period)
                given[name] = np.nan_to_num(values + 1) if name in self.text else values
        examples = replace(examples, scale=scale if self.scaled else 1)
        features = [step.transform_panel(history, examples) for step in self.steps]
        if not any(STEP in table for table in features):
            features.append({STEP: examples.period - examples.origin})
        if self.seasonal:  # for most series the age only counts the periods, and tells them apart
            features = [{k: v for k, v in table.items() if k != "age"} for table in features]
        return joined([{SCALE: scale / self.unit}, given, seasonal, *features])

    def _scale_and_season(self, history: History, examples: Examples) -> tuple[Floats, Features]:
        """Give each row's scale, and the columns that say what the season does."""
        amounts = np.abs(history.sales) if history.signed else history.sales
        sales = examples.sales_as_of(amounts, history.outage)
        index, least = history.season[examples.series, examples.period], _LEAST_SCALE * self.unit
        if not self.seasonal:
            # Days and hours get the index as a feature, because lags miss a weekly profile's drift.
            has_profile = len(history.calendar.seasons) > 1 and not history.signed
            rate = recent_rate(sales, history.calendar).clip(least)
            return rate, {"seasonal_index": index} if has_profile else {}
        rates = rates_at_origins(history, sales, examples)
        lifetime = zero_filled(sales.mean(examples.origin, history.n_periods))
        rate = np.maximum(
            (_RATE_WEIGHTS[:, None] * rates).sum(axis=0), LIFETIME_FLOOR * lifetime
        ).clip(least)
        return rate * index, {f"smoothed{k}": values / rate for k, values in enumerate(rates, 1)}


def _size_and_count(sales: Floats) -> Floats:
    sizes = zero_filled(np.abs(sales)).sum(axis=1, dtype=np.float64)
    return np.column_stack([sizes, np.count_nonzero(~np.isnan(sales), axis=1)])
