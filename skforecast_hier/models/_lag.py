"""Any regressor as a base model, trained on features of the past."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from skforecast_hier._composition import DefaultEstimatorMixin
from skforecast_hier._panel import PERIOD, blocks, new_frame, observed_mean
from skforecast_hier._params import COUNT, REGRESSOR, Constraints, validated
from skforecast_hier._typing import Floats, Frame, Ints
from skforecast_hier._wrapping import (
    Hints,
    adapt,
    fit_with,
    keeps_thread_budget,
    loss_power,
    seeded,
    takes_nan,
    wants_period,
)
from skforecast_hier.features._examples import Examples, Features
from skforecast_hier.features._steps import feature_steps
from skforecast_hier.models._base import SEASON_TERM, BaseModel
from skforecast_hier.models._history import History
from skforecast_hier.models._smoothing import SmoothingModel
from skforecast_hier.models._table import SCALE, TableBuilder
from skforecast_hier.models._training import training_examples
from skforecast_hier.regression import DemandRegressor
from skforecast_hier.regression._contributions import Contributions, NoTreesError

#: Fewer training rows than this teach nothing, so smoothing forecasts in the regressor's place.
_FEWEST_ROWS = 10
#: With fewer missing values in a column, a regressor cannot learn what one means, and LightGBM
#: reads it as 0. So such a column is filled, and an unobserved last period does not look like no
#: sales.
_FEWEST_GAPS = 50
#: A fit on more rows than this takes long enough for fewer rounds to pay.
_SLOW_ROWS = 2_000
#: However many series there are, a regressor sees only one shared shock a period. Its prior weight
#: doubles between these numbers of periods, as those shocks average out.
_PRIOR_PERIODS = 75, 200
#: Predictions are made this many rows at a time, which keeps their features under 50 MB.
_ROWS_AT_ONCE = 120_000


def default_regressor() -> DemandRegressor:
    """Give what ``estimator=None`` stands for. The forecaster's seed fills its own in."""
    return DemandRegressor(random_state=None)


class LagModel(DefaultEstimatorMixin, BaseModel):
    """One regressor for all series and steps ahead, on lags, the calendar and the covariates.

    Parameters
    ----------
    estimator : regressor or Pipeline, optional
        By default, a :class:`DemandRegressor`. It receives a frame of numeric features, without
        missing values if it takes none, and weights that suit its loss if it takes weights.
    features : transformer, or list or Pipeline of them, optional
        By default :class:`LagFeatures`, :class:`CalendarFeatures` and :class:`CovariateFeatures`.
        The model supplies their columns and frequency. The covariates, and tags with up to 100
        values, are always added. For features of your own, pass a :class:`PanelFeatures`, or any
        transformer that works row by row on ``unique_id``, ``ds``, the tags and the covariates.
    seasonal : bool, default=False
        Whether the scale includes the seasonal index of the period to forecast. The regressor then
        only learns what the index misses, and can forecast a peak that it has seen only once.
    scale : bool, default=True
        Whether the regressor sees the sales over their scale. Without it, `seasonal` has no effect.
    per_step : bool, default=False
        Whether each step ahead gets its own copy of `estimator`.
    max_train_rows : int, optional
        The most rows that `estimator` is fitted on. By default from 60,000 to 500,000, with the
        size of the table.

    Attributes
    ----------
    estimators_ : list
        The fitted copies of `estimator`: one, or one per step ahead. It is empty if there were
        under ten rows to learn from, and the model then forecasts as :class:`SmoothingModel` does.

    Notes
    -----
    The sales are net of their known effects, so the regressor learns only what those miss. It sees
    no price, and so cannot make a higher one sell more.

    A row's scale is its series' recent sales per period. The target is ``sales / scale``, so that
    one model serves large and small sellers. For a Tweedie loss of power p, the row's weight is
    ``(scale * effect) ** (2 - p)``, which makes the weighted loss equal to that of the sales
    themselves.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> models = [("trees", LagModel()), ("linear", LagModel(Ridge()))]
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2, models=models)
    >>> forecaster.fit(sales.drop(columns="y"), sales["y"]).named_models_["linear"].estimators_
    [Ridge(random_state=...)]
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [REGRESSOR, None],
        "features": "no_validation",
        "seasonal": ["boolean"],
        "scale": ["boolean"],
        "per_step": ["boolean"],
        "max_train_rows": [COUNT, None],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        features: Any = None,
        seasonal: bool = False,
        scale: bool = True,
        per_step: bool = False,
        max_train_rows: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.features = features
        self.seasonal = seasonal
        self.scale = scale
        self.per_step = per_step
        self.max_train_rows = max_train_rows

    @validated
    def fit(self, history: History) -> Self:
        """Train on a sample of the history's cells.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        seasonal = self.seasonal and self.scale and not history.signed
        self._builder = TableBuilder(
            history, feature_steps(self.features, history.horizon), seasonal, self.scale
        )
        self._means: dict[str, float] = {}
        self.estimators_: list[Any] = []
        steps = range(1, history.horizon + 1)
        for group in [[step] for step in steps] if self.per_step else [steps]:
            examples, weights = training_examples(history, group, self.max_train_rows, seasonal)
            if len(examples) >= _FEWEST_ROWS:
                self.estimators_.append(self._train(history, examples, weights))
            else:  # the previous step's regressor serves, if there is one
                self.estimators_ += self.estimators_[-1:]
        return self

    def predict(self, history: History) -> Floats:
        """Forecast from the end of the history.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        return self.predict_from(history, [history.n_periods - 1])[0]

    def predict_from(self, history: History, origins: Sequence[int]) -> Floats:
        """Forecast from each origin, with one table of features for all of them.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        origins : list of int
            The periods to forecast from, counted from 0.
        """
        if not self.estimators_:
            return SmoothingModel().predict_from(history, origins)
        forecast = np.zeros((len(origins), history.horizon, history.n_series))
        had_sold = history.launch[:, None] <= origins
        for block in blocks(history.n_series, forecast[..., 0].size, _ROWS_AT_ONCE):
            series, number, step = np.nonzero(had_sold[block, :, None].repeat(history.horizon, 2))
            origin, part = np.take(origins, number), forecast[..., block]
            examples = Examples(series, origin + step + 1, origin)
            for estimator, own, X, scale in self._inputs(history.take(block), examples):
                part[number[own], step[own], series[own]] = np.ravel(estimator.predict(X)) * scale
        return forecast

    def explain(
        self, history: History, series: Ints, steps: Ints, start: Floats, forecast: Floats
    ) -> dict[str, Floats]:
        """Give the season's part, and each feature's if the regressor ends in LightGBM.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        series : ndarray of shape (n_cells,)
            The position of each cell's series.
        steps : ndarray of shape (n_cells,)
            Each cell's step ahead, counted from 0.
        start : ndarray of shape (n_cells,)
            The recent sales per period of each cell's series.
        forecast : ndarray of shape (n_cells,)
            This model's forecast of each cell.
        """
        origin = np.full(len(series), history.n_periods - 1)
        terms: dict[str, Floats] = defaultdict(lambda: np.zeros(len(series)))
        for estimator, own, X, scale in self._inputs(
            history, Examples(series, origin + 1 + steps, origin)
        ):
            anchor = scale if self._builder.seasonal else start[own]
            terms[SEASON_TERM][own] = anchor - start[own]
            try:
                found = Contributions.of(estimator, X)
            except NoTreesError:
                terms["estimator"][own] = forecast[own] - anchor
                continue
            baseline, amounts = found.in_units()
            terms["trees' baseline"][own] = baseline * scale - anchor
            for name, values in zip(found.names, amounts.T, strict=True):
                terms[name][own] += values * scale
        return terms

    def prior_weight(self, history: History) -> float:
        """Give from 1 for a short history to 2 for a long one, against smoothing's 1.

        Without a season, a seasonal model would only repeat the plain one, so it gives 0.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        is_useful = not self.seasonal or (self.scale and (history.season != 1).any())
        return float(is_useful * np.interp(history.n_periods, _PRIOR_PERIODS, [1, 2]))

    def required_tags(self) -> list[str]:
        """Name the tags that the features need."""
        return [tag for step in feature_steps(self.features, 1) for tag in step.required_tags()]

    def runs_in_threads(self) -> bool:
        """Whether the regressor keeps to its share of the cores, as this package's do."""
        return keeps_thread_budget(self._new_estimator())

    def _default_estimator(self) -> Any:
        return default_regressor()

    def _train(self, history: History, examples: Examples, weights: Floats) -> Any:
        table = self._builder.table(history, examples)
        if not self._means:  # they fill missing values, and a column without any value is dropped
            means = {name: observed_mean(values[None])[0] for name, values in table.items()}
            self._means = {name: float(mean) for name, mean in means.items() if not np.isnan(mean)}
            self._gappy = {name for name, v in table.items() if np.isnan(v).sum() >= _FEWEST_GAPS}
        builder, sold = self._builder, history.sales[examples.series, examples.period]
        hints = Hints(
            signed=history.signed,
            categories=builder.categories,
            quick=len(examples) > _SLOW_ROWS,
            selling_share=float(np.mean(sold != 0)),
            corrects=builder.seasonal,
        )
        estimator = adapt(seeded(self._new_estimator(), history.seed), hints)
        size = history.effect[examples.series, examples.period] * (
            table[SCALE] if self.scale else 1
        )
        weights = weights * size.astype(np.float64) ** (2 - loss_power(estimator))
        target = sold / builder.scale(table)
        X = self._frame(estimator, table, history, examples.period)
        return fit_with(estimator, X, target, sample_weight=weights / weights.mean())

    def _inputs(
        self, history: History, examples: Examples
    ) -> Iterator[tuple[Any, Any, Frame, Floats]]:
        """Yield each fitted regressor, the rows that it serves, their features and their scale."""
        table = self._builder.table(history, examples)
        copy = np.minimum(examples.period - examples.origin, len(self.estimators_)) - 1
        for number, estimator in enumerate(self.estimators_):
            if (served := copy == number).any():
                own = slice(None) if served.all() else served
                rows = {name: values[own] for name, values in table.items()}
                X = self._frame(estimator, rows, history, examples.period[own])
                yield estimator, own, X, self._builder.scale(rows)

    def _frame(self, estimator: Any, table: Features, history: History, period: Ints) -> Frame:
        """Put the features in the form that the regressor takes."""
        columns = {name: table[name] for name in self._means}
        for name in columns.keys() - (self._gappy if takes_nan(estimator) else set()):
            columns[name] = np.where(np.isnan(columns[name]), self._means[name], columns[name])
        if not takes_nan(estimator):  # linear models are better conditioned in double precision
            columns = {name: values.astype(np.float64) for name, values in columns.items()}
        if wants_period(estimator):
            columns[PERIOD] = history.calendar.numbers(period)
        return new_frame(columns, history.calendar.backend, keep_nan=True)
