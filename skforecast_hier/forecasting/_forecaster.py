"""The forecaster."""

from collections.abc import Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._callbacks import CallbackSupportMixin, reporting, with_callbacks
from skforecast_hier._panel._columns import as_list, as_table, listing, require_columns
from skforecast_hier._panel._panel import Panel
from skforecast_hier._panel._reserved import quantile_name
from skforecast_hier._panel._rows import physical_memory
from skforecast_hier._panel._tables import read_weights
from skforecast_hier._params import (
    COUNT,
    PANEL_COLUMNS,
    REGRESSOR,
    Constraints,
    StrOptions,
    validated,
)
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.forecasting._distributed import is_distributed
from skforecast_hier.forecasting._paths import sample_paths
from skforecast_hier.forecasting._plan import Plan
from skforecast_hier.forecasting._reading import read_history
from skforecast_hier.forecasting._recipe import MEMBERS, Recipe, feature_steps
from skforecast_hier.forecasting._schema import Schema
from skforecast_hier.forecasting._state import State
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._levels import Levels
from skforecast_hier.reconciliation import round_coherent
from skforecast_hier.regression import DemandRegressor


class HierarchicalForecaster(CallbackSupportMixin, RegressorMixin, BaseEstimator):
    """Forecast a long sales table at every level of its hierarchy, so that the levels add up.

    Each series' base forecast blends three unlike models: `estimator` on the sales over their
    recent ``"level"``; the same on the sales over their level and ``"season"``; and seasonal
    exponential ``"smoothing"``. The aggregates get forecasts of their own, and `postprocessor`
    makes them all coherent. The weights, the residuals and the intervals come from a trailing
    holdout. From scikit-learn 1.9, ``set_callbacks(ProgressBar())`` shows the progress of `fit`.

    Parameters
    ----------
    estimator : regressor or Pipeline, optional
        By default, a :class:`DemandRegressor`. It receives a frame of numeric features, without
        missing values if it takes none, and weights that suit its loss if its last step takes them.
    levels : list of lists of str, or dict
        The columns that each aggregate level groups by; ``[]`` is the total.
    horizon : int
        The number of periods to forecast.
    features : transformer, or list or Pipeline of them, optional
        This package's transformers of long frames; the forecaster supplies their columns and
        frequency. By default :class:`LagFeatures`, :class:`CalendarFeatures` and
        :class:`CovariateFeatures`. The covariates, and tags with up to 100 values, are always
        added.
    covariates : list of str, optional
        The columns that are known in advance. By default, all but the keys and the tags.
    postprocessor : "auto", post-processor or None, default="auto"
        A :class:`ReconcilerTransformer` or :class:`TopDownAligner`, without a hierarchy. ``"auto"``
        blends several by their errors on the holdout, and None sums the series.
    partition_by : str or list of str, optional
        Tags whose groups each get their own models. Reconciliation still spans all of them.
    per_step : bool, default=False
        Whether each step ahead gets its own copy of `estimator`.
    blend : dict, optional
        Fixed weights for ``"level"``, ``"season"`` and ``"smoothing"``, in place of those from the
        holdout. ``{"level": 1}`` uses `estimator` alone, once.
    scale : bool, default=True
        Whether `estimator` sees sales over their level. Without it there is no ``"season"`` model.
    max_train_rows : int, optional
        The most rows that `estimator` is fitted on. By default from 100,000 to 1,000,000, with the
        size of the table.
    aggregate_estimator : regressor or Pipeline, optional
        What `estimator` is for the series. By default, the aggregates are only smoothed.
    covariate_aggregation : dict, optional
        What `aggregate_estimator` sees of each numeric covariate: its ``"weighted_mean"`` over the
        node's series by their sales (the default), their ``"mean"``, or their ``"sum"``.
    gaps : {"zero", "missing"}, default="zero"
        Whether a period without a row had no sales, or is unobserved.
    season_length : int, optional
        The length of the season, in place of the calendar's. Integer time has none by default.
    id_col : str or list of str, default="unique_id"
    time_col : str, default="ds"
    freq : str or int, optional
        The length of a period. It is inferred by default.
    n_jobs : int, optional
        How many partitions are worked on at once, or without partitions how many threads are
        used. By default one partition at a time has this process's share of the cores.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    hierarchy_ : Hierarchy
    cutoff_ : date or int
        The last period of the history.
    signed_ : bool
        Whether the target was judged to be really signed, and so is not floored at zero.
    blend_ : dict
        The weight of each base model, averaged over the partitions.
    estimators_ : dict
        The fitted copies of `estimator`: a list for each partition's key and base model.
    estimator_ : regressor
        The first of them.
    postprocessor_weights_ : dict
        The weight of each post-processor.
    postprocessor_ : post-processor
        The one with the most weight, fitted.
    residuals_ : ndarray of shape (n_holdout_rows, n_nodes)
        Actuals minus base forecasts, on the holdout.

    Examples
    --------
    >>> from skforecast_hier import make_retail_panel
    >>> sales = make_retail_panel(n_items=16, n_stores=2, n_periods=80)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=2, covariates=["promo"])
    >>> plan = forecaster.fit(sales.drop(columns="y"), sales["y"]).forecast(quantiles=[0.1, 0.9])
    >>> list(plan.columns)
    ['level', 'unique_id', 'store', 'ds', 'forecast', 'base_forecast', 'q10', 'q90']
    >>> plan.groupby("level")["forecast"].sum().round(6).nunique()
    1
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [REGRESSOR, None],
        "levels": [list, tuple, Mapping],
        "horizon": [COUNT],
        "features": "no_validation",
        "covariates": ["array-like", str, None],
        "postprocessor": [StrOptions({"auto"}), REGRESSOR, None],
        "partition_by": [str, list, tuple, None],
        "per_step": ["boolean"],
        "blend": [Mapping, None],
        "scale": ["boolean"],
        "max_train_rows": [COUNT, None],
        "aggregate_estimator": [REGRESSOR, None],
        "covariate_aggregation": [Mapping, None],
        "gaps": [StrOptions({"zero", "missing"})],
        "season_length": [COUNT, None],
        **PANEL_COLUMNS,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        levels: Levels,
        horizon: int,
        features: Any = None,
        covariates: Sequence[str] | None = None,
        postprocessor: Any = "auto",
        partition_by: str | Sequence[str] | None = None,
        per_step: bool = False,
        blend: Mapping[str, float] | None = None,
        scale: bool = True,
        max_train_rows: int | None = None,
        aggregate_estimator: Any = None,
        covariate_aggregation: Mapping[str, str] | None = None,
        gaps: str = "zero",
        season_length: int | None = None,
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
        freq: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.levels = levels
        self.horizon = horizon
        self.features = features
        self.covariates = covariates
        self.postprocessor = postprocessor
        self.partition_by = partition_by
        self.per_step = per_step
        self.blend = blend
        self.scale = scale
        self.max_train_rows = max_train_rows
        self.aggregate_estimator = aggregate_estimator
        self.covariate_aggregation = covariate_aggregation
        self.gaps = gaps
        self.season_length = season_length
        self.id_col = id_col
        self.time_col = time_col
        self.freq = freq
        self.n_jobs = n_jobs
        self.random_state = random_state

    @with_callbacks
    @validated
    def fit(self, X: Frame, y: Any) -> Self:
        """Learn from the history.

        Parameters
        ----------
        X : DataFrame
            A row per series and period: the id, the date, the tags and the covariates. It may be
            pandas or polars, or Dask if there is a `partition_by`.
        y : array-like of shape (n_rows,)
            The sales. An empty value is unobserved.
        """
        columns = list((X if is_distributed(X) else as_table(X)).columns)
        schema = Schema.of(self, columns)
        history = read_history(X, y, schema, self)
        with reporting(self, len(history.partitions.parts) + 1) as done:
            self._state = State.fit(
                history, schema, self._recipe(history.calendar.backend), self, done
            )
            done()
        self.feature_names_in_, self.n_features_in_ = np.array(columns, dtype=object), len(columns)
        return self

    def update(self, X: Frame, y: Any) -> Self:
        """Move the origin to the end of newer sales, without training again.

        Parameters
        ----------
        X : DataFrame
            The new rows, with the columns of `fit`. A row for a period that is already known
            restates it, and series may be new.
        y : array-like of shape (n_rows,)
        """
        check_is_fitted(self)
        table = as_table(X)
        require_columns(table, self._state.schema.covariates, "It was a covariate in fit.")
        self._state = self._state.updated(table, y)
        return self

    def predict(self, X: Frame) -> Floats:
        """Give the reconciled forecast of each row of `X`, in its order."""
        plan = self._plan(as_table(X).to_native())
        return plan.series[plan.rows.period, plan.rows.series]

    def score(self, X: Frame, y: Any, sample_weight: Any = None) -> float:
        """Give the R² of the observed rows. For every level, see :func:`hierarchical_scorer`."""
        actual = np.asarray(y, dtype=np.float64)
        weights = read_weights(sample_weight, len(actual)) * ~np.isnan(actual)
        return float(r2_score(np.nan_to_num(actual), self.predict(X), sample_weight=weights))

    def forecast(
        self,
        X_future: Frame = None,
        quantiles: Sequence[float] | None = None,
        *,
        aggregate_forecasts: Frame = None,
        overrides: Frame = None,
        whole_units: bool = False,
    ) -> Frame:
        """Forecast every node over the horizon.

        Parameters
        ----------
        X_future : DataFrame, optional
            The covariates of the periods to forecast, and the rows of any new series. Where it has
            no row, events are off and other covariates take their median of the last 13 periods.
        quantiles : list of float, optional
            Probabilities, each of which gives a column such as ``q10``. Quantiles do not add up.
        aggregate_forecasts : DataFrame, optional
            Base forecasts made elsewhere, in place of ours: the columns ``unique_id``, the date and
            ``forecast``. They are reconciled like any other.
        overrides : DataFrame, optional
            Values to hold exactly, in the same form. The series give way in proportion to their
            size.
        whole_units : bool, default=False
            Whether to finish with :func:`round_coherent`.

        Returns
        -------
        DataFrame
            ``level``, ``unique_id``, the key columns, the date, ``forecast``, ``base_forecast`` and
            the quantiles.
        """
        plan = self._plan(X_future, aggregate_forecasts)
        plan = plan if overrides is None else plan.overridden(overrides)
        return plan.write(self._columns(plan, quantiles, whole_units))

    def sample_paths(
        self, X_future: Frame = None, n_paths: int = 100, *, levels: Sequence[Any] | None = None
    ) -> Frame:
        """Draw possible futures, each of which adds up.

        Parameters
        ----------
        X_future : DataFrame, optional
            As in :meth:`forecast`.
        n_paths : int, default=100
        levels : list, optional
            The names or the columns of the levels to return. Paths are drawn one at a time, so
            only these take memory. By default, all.

        Returns
        -------
        DataFrame
            The rows and keys of :meth:`forecast`, and the columns ``path_0``, ``path_1`` and so on.
        """
        plan = self._plan(X_future)
        hierarchy = plan.hierarchy
        chosen = as_list(hierarchy.levels if levels is None else levels)
        nodes = np.unique(np.concatenate([hierarchy.find_level(level) for level in chosen]))
        if (needed := 24 * n_paths * len(plan.base) * len(nodes)) > physical_memory():
            raise MemoryError(
                f"{n_paths:,} paths of {len(nodes):,} nodes need about {needed / 1e9:,.0f} GB. "
                "Lower "
                "n_paths, or choose levels=."
            )
        rng = np.random.default_rng(self._state.recipe.seed)
        paths = islice(
            sample_paths(hierarchy, plan.forecast, plan.spread(), self.signed_, rng), n_paths
        )
        return plan.write(
            {f"path_{i}": hierarchy.sum_up(path)[:, nodes] for i, path in enumerate(paths)}, nodes
        )

    @property
    def hierarchy_(self) -> Hierarchy:
        """The nodes of the series in the history."""
        return self._state.hierarchy

    @property
    def cutoff_(self) -> Any:
        """The last period of the history."""
        history = self._state.history
        return history.calendar.write(np.array([history.n_periods - 1])).item()

    @property
    def signed_(self) -> bool:
        """Whether the target is really signed."""
        return self._state.recipe.signed

    @property
    def blend_(self) -> dict[str, float]:
        """The weight of each base model."""
        parts = dict(self._state.history.partitions.collect(_weights)).values()
        return {name: float(np.mean([part.get(name, 0) for part in parts])) for name in MEMBERS}

    @property
    def estimators_(self) -> dict[tuple[str, str], list[Any]]:
        """The fitted copies of the estimator."""
        found = self._state.history.partitions.collect(_estimators)
        return {(key, name): copies for key, members in found for name, copies in members.items()}

    @property
    def estimator_(self) -> Any:
        """The first fitted copy of the estimator, or None if none was used."""
        return next((copies[0] for copies in self.estimators_.values()), None)

    @property
    def postprocessor_weights_(self) -> dict[str, float]:
        """The weight of each post-processor."""
        return dict(self._state.blend.weights)

    @property
    def postprocessor_(self) -> Any:
        """The fitted post-processor with the most weight."""
        blend = self._state.blend
        return blend.postprocessors[max(blend.weights, key=blend.weights.__getitem__)]

    @property
    def residuals_(self) -> Floats:
        """The base forecasts' errors on the holdout."""
        return self._state.residuals

    @property
    def _history(self) -> Panel:
        """The sales of all series, as they were read."""
        state, history = self._state, self._state.history
        sales = state.assortment.side_by_side(history.partitions.collect(_sales))["sales"].T
        return Panel(history.keys, history.calendar, sales, {})

    def _recipe(self, backend: Any) -> Recipe:
        blend = None if self.blend is None else dict(self.blend)
        if blend is not None and (
            set(blend) - set(MEMBERS)
            or not blend
            or min(blend.values()) < 0
            or not any(blend.values())
        ):
            raise ValueError(
                f"blend must give positive weights to some of {listing(MEMBERS)}: {blend}."
            )
        return Recipe(
            estimator=DemandRegressor(random_state=None)
            if self.estimator is None
            else self.estimator,
            features=feature_steps(self.features, self.horizon),
            horizon=self.horizon,
            blend=blend,
            scale=self.scale,
            per_step=self.per_step,
            max_train_rows=self.max_train_rows,
            signed=False,
            seed=int(check_random_state(self.random_state).randint(2**30)),
            backend=backend,
        )

    def _plan(self, X: Frame, elsewhere: Frame = None) -> Plan:
        check_is_fitted(self)
        return Plan.make(self._state, X.compute() if is_distributed(X) else X, elsewhere)

    def _columns(
        self, plan: Plan, quantiles: Sequence[float] | None, whole_units: bool = False
    ) -> dict[str, Floats]:
        probabilities = np.unique([] if quantiles is None else quantiles).tolist()
        if not all(0 < p < 1 for p in probabilities):
            raise ValueError(
                f"quantiles must lie between 0 and 1, such as [0.1, 0.9]: {quantiles}."
            )
        forecast = round_coherent(plan.forecast, plan.hierarchy) if whole_units else plan.forecast
        columns = {"forecast": forecast, "base_forecast": plan.base}
        if probabilities:
            values = self._state.spread.quantiles(probabilities, plan.forecast, plan.spread())
            columns |= {
                quantile_name(p): q.round() if whole_units else q
                for p, q in zip(probabilities, values, strict=True)
            }
        return columns

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _weights(part: Any) -> dict[str, float]:
    return dict(part.weights)


def _estimators(part: Any) -> dict[str, list[Any]]:
    return {name: learner.estimators_ for name, learner in part.model.learners.items()}


def _sales(part: Any) -> dict[str, Floats]:
    return {"sales": part.panel.sales.T}
