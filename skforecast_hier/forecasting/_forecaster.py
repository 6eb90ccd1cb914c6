"""The forecaster."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._callbacks import CallbackSupportMixin, reporting, with_callbacks
from skforecast_hier._composition import DefaultEstimatorMixin, NamedModelsMixin
from skforecast_hier._panel import END, Panel, as_table
from skforecast_hier._panel._tables import read_weights
from skforecast_hier._params import (
    COUNT,
    REGRESSOR,
    Constraints,
    one_of,
    validated,
)
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.effects import KnownEffects
from skforecast_hier.effects._effects import response_frame
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.forecasting._predicting import predict
from skforecast_hier.forecasting._result import ForecastResult
from skforecast_hier.forecasting._saving import write_forecaster
from skforecast_hier.forecasting._settings import Settings
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._levels import Levels
from skforecast_hier.metrics._outcome import observed_rows
from skforecast_hier.model_selection._row_folds import refuse_row_folds
from skforecast_hier.models import BaseModel, default_models
from skforecast_hier.models._lag import default_regressor
from skforecast_hier.sales import SalesRules
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._check import READING_CONSTRAINTS
from skforecast_hier.sales._describing import week_findings
from skforecast_hier.sales._findings import Finding, findings_frame, refuse, warn_if_material
from skforecast_hier.sales._reading import read_sales
from skforecast_hier.sales._sources import column_names
from skforecast_hier.sales._stored import sales_table, stored_history
from skforecast_hier.sales._updating import read_update


class HierarchicalForecaster(
    NamedModelsMixin, DefaultEstimatorMixin, CallbackSupportMixin, RegressorMixin, BaseEstimator
):
    """Forecast a long sales table at every level of its hierarchy, so that the levels add up.

    Each series' base forecast blends several `models`. The aggregates get forecasts of their own,
    and `postprocessor` makes them all coherent. The weights, the residuals and the intervals come
    from a trailing holdout. From scikit-learn 1.9, ``set_callbacks(ProgressBar())`` shows the
    progress of `fit`.

    Parameters
    ----------
    estimator : regressor or Pipeline, optional
        The regressor of the default models. By default, a :class:`DemandRegressor`.
    levels : list of lists of str, or dict
        The columns that each aggregate level groups by; ``[]`` is the total.
    horizon : int
        The number of periods to forecast.
    models : list of (str, BaseModel), optional
        The series' base models, by name. By default they are :func:`default_models`, configured by
        `estimator`, `features`, `scale`, `per_step` and `max_train_rows`; those five cannot be
        given beside a list. As in ``VotingRegressor``, ``set_params`` takes ``name__parameter``,
        and ``name="drop"`` leaves a model out.
    features : transformer, or list or Pipeline of them, optional
        The features of the default models, as in :class:`LagModel`.
    covariates : list of str, optional
        The columns that are known in advance. By default, all but the keys and the tags.
    available_col : str, optional
        A column that says whether the series could be sold: a flag, or the share of the period. In
        the history, sales are scaled to the whole period, or are unobserved under a quarter of it.
        In `X_future`, which may lack it, the forecast is multiplied by it. It is never a feature.
    predecessor_col : str, optional
        A column that names the series whose history this one inherits. The predecessor's demand
        moves to the successor from the successor's first row, which may be in `X_future`.
    price_col : str, default="price"
        The price, if the table has that column. A price of 0 counts as absent. Without that
        column, it is the one that looks like a price and whose cuts most clearly sell.
    holidays : str, DataFrame or list of them, optional
        A code such as ``"US"`` or ``"DE-BY"``, which needs the ``holidays`` extra; a tag that holds
        such codes; or a frame of the date and ``name``, which may have tags to say where each
        holds. Each name gets its own effect, with the two weeks before it and the week after.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day, which decides its holidays and months.
    effects : "auto", KnownEffects or None, default="auto"
        The model of promotions, prices and holidays, whose factors every base model and aggregate
        works with. With None, only the regressors learn from the covariates.
    rules : SalesRules, optional
        The automatic rules for closures, outages, spikes and so on. By default all are on.
    postprocessor : "auto", post-processor or None, default="auto"
        A :class:`ReconcilerTransformer` or :class:`TopDownAligner`, without a hierarchy. ``"auto"``
        mixes several by their errors on the holdout, and None sums the series.
    partition_by : str or list of str, optional
        Tags whose groups each get their own models. Reconciliation still spans all of them.
    per_step : bool, default=False
        Whether each step ahead gets its own copy of `estimator`.
    blend : dict, optional
        Fixed weights for the models, by name, in place of those from the holdout. A model without
        one is not fitted, so ``{"level": 1}`` uses `estimator` alone.
    scale : bool, default=True
        Whether `estimator` sees the sales over their recent mean, as in :class:`LagModel`.
    max_train_rows : int, optional
        The most rows that `estimator` is fitted on. By default from 60,000 to 500,000, with the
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
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.
    n_jobs : int, optional
        How many partitions are worked on at once, or without partitions how many threads are
        used. By default one partition at a time has this process's share of the cores.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Attributes
    ----------
    hierarchy_ : Hierarchy
    cutoff_ : date or int
        The last period of the history.
    findings_ : DataFrame
        What the rules saw in the history, as from :func:`check_sales`, and in the `X_future` of the
        latest :meth:`forecast`.
    effects_ : DataFrame
        The ``unique_id``, the ``covariate`` or holiday, and its ``effect``. For a price that is the
        elasticity, and otherwise the factor for a flag or for one more unit.
    signed_ : bool
        Whether the target was judged to be really signed, and so is not floored at zero.
    blend_ : dict
        The weight of each base model, averaged over the partitions.
    history_ : Panel
        The ``sales`` of shape (n_series, n_periods) as they were read, their ``keys`` and their
        ``calendar``.
    models_ : dict
        The fitted base models, by their partition's key and their name.
    named_models_ : dict
        Those of the first partition, by name. Without `partition_by`, that is all of them.
    aggregate_models_ : dict
        The aggregates' fitted base models, by name.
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
    notes_ : dict
        Your own notes, as JSON values, which :meth:`save` stores. The command line keeps here how
        it reads the sales files.

    See Also
    --------
    backtest : Scores a forecaster from past origins.
    check_sales : Gives the findings about a table without fitting.
    plan_orders : Turns a forecast and the stock into orders.
    load_forecaster : Opens a saved forecaster.

    Examples
    --------
    >>> from skforecast_hier import make_retail_panel
    >>> sales = make_retail_panel(n_items=16, n_stores=2, n_periods=80)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=2, covariates=["promo"])
    >>> plan = forecaster.fit(sales.drop(columns="y"), sales["y"]).forecast(quantiles=[0.1, 0.9])
    >>> list(plan.columns)
    ['level', 'unique_id', 'store', 'cutoff', 'ds', 'forecast', 'base_forecast', 'q10', 'q90']
    >>> plan.groupby("level")["forecast"].sum().round(6).nunique()
    1
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **READING_CONSTRAINTS,
        "estimator": [REGRESSOR, None],
        "horizon": [COUNT],
        "models": [list, tuple, None],
        "features": "no_validation",
        "effects": [one_of({"auto"}), KnownEffects, None],
        "postprocessor": [one_of({"auto"}), REGRESSOR, None],
        "per_step": ["boolean"],
        "blend": [Mapping, None],
        "scale": ["boolean"],
        "max_train_rows": [COUNT, None],
        "aggregate_estimator": [REGRESSOR, None],
        "covariate_aggregation": [Mapping, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        levels: Levels,
        horizon: int,
        models: Sequence[tuple[str, Any]] | None = None,
        features: Any = None,
        covariates: Sequence[str] | None = None,
        available_col: str | None = None,
        predecessor_col: str | None = None,
        price_col: str | None = "price",
        holidays: Any = None,
        label: str = "start",
        effects: Any = "auto",
        rules: SalesRules | None = None,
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
        self.models = models
        self.features = features
        self.covariates = covariates
        self.available_col = available_col
        self.predecessor_col = predecessor_col
        self.price_col = price_col
        self.holidays = holidays
        self.label = label
        self.effects = effects
        self.rules = rules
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
        self._check_model_names()
        settings = Settings.resolve(self.get_params(deep=False), column_names(X))
        assortment = read_sales(X, y, settings.schema)
        refuse(assortment.findings)
        self._warn(assortment, assortment.findings)
        with reporting(self, len(assortment.members) + 1) as done:
            self._keep(FittedHierarchy.fit(assortment, settings, done))
            done()
        self.notes_: dict[str, Any] = getattr(self, "notes_", {})
        return self

    def update(self, X: Frame, y: Any) -> Self:
        """Move the origin to the end of newer sales, without training the regressors again.

        Parameters
        ----------
        X : DataFrame
            The new rows, with the columns of `fit`, in a local or a Dask frame.
            A row for a period that is already known
            restates it, and series may be new.
        y : array-like of shape (n_rows,)
            The sales. An empty value is unobserved.
        """
        check_is_fitted(self)
        old = self._fitted.assortment
        assortment = read_update(old, X, y, self._fitted.task.horizon)
        refuse(assortment.findings)
        self._warn(assortment, assortment.findings_since(old))
        self._keep(self._fitted.update(assortment))
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the parameters, the history and the fitted state to one file, whole or not at all.

        :func:`load_forecaster` opens it, in this release and in every later one.

        Parameters
        ----------
        path : str or path
            By convention, its name ends in ``.skh``.
        """
        check_is_fitted(self)
        if type(self) is not HierarchicalForecaster:
            raise TypeError(
                f"A {type(self).__name__} would be loaded as a plain HierarchicalForecaster. Put "
                "your own code in a base model, or pickle it."
            )
        write_forecaster(Path(path), self.get_params(deep=False), self._fitted, self.notes_)

    def sales_table(self) -> tuple[Frame, Floats]:
        """Give the history, with all its updates, as the X and y of :meth:`fit`.

        It has the columns that are used and each series' latest tags. Empty covariates are filled.
        """
        check_is_fitted(self)
        return sales_table(stored_history(self._fitted.assortment))

    def predict(self, X: Frame) -> Floats:
        """Give the reconciled forecast of each row of `X`, in its order.

        Parameters
        ----------
        X : DataFrame
            The rows to forecast, as `X_future` of :meth:`forecast`.
        """
        return self.forecast_result(as_table(X).to_native()).row_forecasts

    def score(self, X: Frame, y: Any, sample_weight: Any = None) -> float:
        """Give the R² of the observed rows. For every level, see :func:`hierarchical_scorer`.

        Parameters
        ----------
        X : DataFrame
            Rows that follow the history.
        y : array-like of shape (n_rows,)
            The sales. An empty value is unobserved.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. By default all count the same.
        """
        actual, forecast, observed = observed_rows(self, X, y)
        weights = read_weights(sample_weight, len(observed))[observed]
        return float(r2_score(actual, forecast, sample_weight=weights))

    def forecast(
        self,
        X_future: Frame = None,
        quantiles: Sequence[float] | None = None,
        *,
        aggregate_forecasts: Frame = None,
        overrides: Frame = None,
        whole_units: bool = False,
        uplift: bool = False,
        period: Any = None,
        revenue: bool = False,
        n_paths: int | None = None,
    ) -> Frame:
        """Forecast every node over the horizon.

        Parameters
        ----------
        X_future : DataFrame, optional
            The covariates of the periods to forecast, and the rows of any new series. Where it has
            no row, events are off and other covariates take their median of the last 13 periods.
            A row with an empty id applies to all series that have its tags.
        quantiles : list of float, optional
            Probabilities, each of which gives a column such as ``q10``. Quantiles do not add up.
        aggregate_forecasts : DataFrame, optional
            Base forecasts made elsewhere, in place of ours: the columns ``unique_id``, the date and
            ``forecast``. They are reconciled like any other.
        overrides : DataFrame, optional
            Values to hold exactly, in the same form, with a ``forecast`` or a ``revenue`` in each
            row. A row with a ``ds_end`` holds the sum from its date to that day, with any actuals
            so far. The periods and the series give way in proportion to their size.
        whole_units : bool, default=False
            Whether to round as :func:`round_coherent` does, within the overrides and any bounds.
        uplift : bool, default=False
            Whether to add the column ``uplift``: the forecast less that with the events off and
            each price at its median of the last 13 periods. Those of `holidays` stay on.
        period : str, int or DataFrame, optional
            Longer periods to sum over: ``"W"``, ``"MS"``, ``"QS"``, ``"YS"``, an anchored name such
            as ``"W-SAT"`` or ``"YS-APR"``, ``"horizon"``, a number of periods, or a fiscal calendar
            as a frame of the date and ``ds_end``. A week that straddles two is split by its days,
            and a period that has begun includes its actuals so far.
        revenue : bool, default=False
            Whether to add ``revenue``, at the prices that the forecast used, and its quantiles as
            ``revenue_q10`` and so on.
        n_paths : int, optional
            How many paths give the quantiles of longer periods, and of the aggregates' revenue. By
            default from 2,000 for a small hierarchy to 200 for a large one.

        Returns
        -------
        DataFrame
            ``level``, ``unique_id``, the key columns, the origin as ``cutoff``, the date,
            ``forecast``, ``base_forecast`` and the quantiles. With `overrides`, also
            ``before_overrides``. With `period`, also ``ds_end``, and ``complete``, which is False
            for a period that the horizon does not finish.
        """
        result = self.forecast_result(
            X_future, aggregate_forecasts=aggregate_forecasts, overrides=overrides
        )
        self._future_findings = result.found
        if period is not None or (overrides is not None and END in overrides.columns):
            self._future_findings = result.found + week_findings(result.rows.calendar)
        self._warn(self._fitted.assortment, result.found)
        return result.to_frame(
            quantiles, whole_units, uplift, period=period, revenue=revenue, n_paths=n_paths
        )

    def forecast_result(
        self,
        X_future: Frame = None,
        *,
        aggregate_forecasts: Frame = None,
        overrides: Frame = None,
        hindsight: bool = False,
    ) -> ForecastResult:
        """Forecast as :meth:`forecast` does, but give arrays that can be reused and explained.

        Parameters
        ----------
        X_future : DataFrame, optional
            As in :meth:`HierarchicalForecaster.forecast`.
        aggregate_forecasts : DataFrame, optional
            As in :meth:`HierarchicalForecaster.forecast`.
        overrides : DataFrame, optional
            Values to hold exactly, as in :meth:`HierarchicalForecaster.forecast`.
        hindsight : bool, default=False
            Whether the rows of `X_future` come from a sales table, as in a backtest. What they give
            away is then hidden: their availability, and which cells have a row at all.
        """
        check_is_fitted(self)
        result = predict(self._fitted, X_future, aggregate_forecasts, hindsight)
        return result if overrides is None else result.overridden(overrides)

    def sample_paths(
        self,
        X_future: Frame = None,
        n_paths: int = 100,
        *,
        levels: Sequence[Any] | None = None,
        overrides: Frame = None,
        whole_units: bool = False,
        period: Any = None,
        revenue: bool = False,
    ) -> Frame:
        """Draw possible futures, each of which adds up and keeps the bounds and the closures.

        Parameters
        ----------
        X_future : DataFrame, optional
            As in :meth:`forecast`.
        n_paths : int, default=100
            How many paths to draw.
        levels : list, optional
            The names or the columns of the levels to return. Paths are drawn one at a time, so
            only these take memory. By default, all.
        overrides : DataFrame, optional
            As in :meth:`forecast`. They hold in every path.
        whole_units : bool, default=False
            Whether to round to whole units that still add up.
        period : str, int or DataFrame, optional
            Longer periods to sum over, as in :meth:`HierarchicalForecaster.forecast`.
        revenue : bool, default=False
            Whether the paths are in money, and not in units.

        Returns
        -------
        DataFrame
            The rows and keys of :meth:`forecast`, and the columns ``path_0``, ``path_1`` and so on.
        """
        return self.forecast_result(X_future, overrides=overrides).sample_paths(
            n_paths, levels, whole_units=whole_units, period=period, revenue=revenue
        )

    @property
    def hierarchy_(self) -> Hierarchy:
        """The nodes of the series in the history."""
        return self._fitted.assortment.hierarchy

    @property
    def cutoff_(self) -> Any:
        """The last period of the history."""
        assortment = self._fitted.assortment
        return assortment.calendar.write(np.array([assortment.n_periods - 1])).item()

    @property
    def findings_(self) -> Frame:
        """What the rules saw and did."""
        assortment = self._fitted.assortment
        return findings_frame(assortment.findings + self._future_findings, assortment.calendar)

    @property
    def effects_(self) -> Frame:
        """Each series' response to each covariate and holiday."""
        assortment = self._fitted.assortment
        found = assortment.partitions.collect(FittedPartition.responses)
        return response_frame((own for _, own in found), assortment.calendar.backend)

    @property
    def signed_(self) -> bool:
        """Whether the target is really signed."""
        return self._fitted.task.signed

    @property
    def history_(self) -> Panel:
        """The sales of all series, as they were read."""
        return self._fitted.assortment.history()

    @property
    def blend_(self) -> dict[str, float]:
        """The weight of each base model."""
        found = dict(self._fitted.assortment.partitions.collect(attrgetter("ensemble.weights")))
        names = self._fitted.settings.series.models
        return {name: float(np.mean([own[name] for own in found.values()])) for name in names}

    @property
    def models_(self) -> dict[tuple[str, str], BaseModel]:
        """The fitted base models of every partition."""
        found = self._fitted.assortment.partitions.collect(attrgetter("ensemble.models"))
        return {(key, name): model for key, models in found for name, model in models.items()}

    @property
    def named_models_(self) -> dict[str, BaseModel]:
        """The fitted base models of the first partition."""
        return dict(
            next(self._fitted.assortment.partitions.collect(attrgetter("ensemble.models")))[1]
        )

    @property
    def aggregate_models_(self) -> dict[str, BaseModel]:
        """The fitted base models of the aggregates."""
        return dict(self._fitted.aggregates.ensemble.models) if self._fitted.aggregates else {}

    @property
    def estimators_(self) -> dict[tuple[str, str], list[Any]]:
        """The fitted regressors of the base models that have any."""
        return {
            k: own
            for k, model in self.models_.items()
            if (own := getattr(model, "estimators_", []))
        }

    @property
    def estimator_(self) -> Any:
        """The first fitted regressor, or None if none was used."""
        return next((copies[0] for copies in self.estimators_.values()), None)

    @property
    def postprocessor_weights_(self) -> dict[str, float]:
        """The weight of each post-processor."""
        return dict(self._fitted.postprocessors.weights)

    @property
    def postprocessor_(self) -> Any:
        """The fitted post-processor with the most weight."""
        weights = self.postprocessor_weights_
        return self._fitted.postprocessors.fitted[max(weights, key=weights.__getitem__)]

    @property
    def residuals_(self) -> Floats:
        """The base forecasts' errors on the holdout."""
        return self._fitted.residuals

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the default effects put them in the place of ``"auto"``.

        Parameters
        ----------
        **params
            The values to set, by the names of their parameters.
        """
        if (
            any(key.startswith("effects__") for key in params)
            and params.get("effects", self.effects) == "auto"
        ):
            params["effects"] = KnownEffects()
        return super().set_params(**params)

    def _keep(self, fitted: FittedHierarchy) -> None:
        columns = fitted.settings.schema.columns
        self._fitted = fitted
        self._future_findings = []
        self.feature_names_in_, self.n_features_in_ = np.array(columns, dtype=object), len(columns)

    def _warn(self, assortment: Assortment, findings: list[Finding]) -> None:
        if assortment.schema.rules.warn:
            warn_if_material(findings, assortment.volume, "findings_ or check_sales")

    def _default_estimator(self) -> Any:
        return default_regressor()

    def _default_models(self) -> list[tuple[str, Any]]:
        return default_models()

    def __sklearn_clone__(self) -> Self:
        refuse_row_folds(self.horizon)
        return super().__sklearn_clone__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def assortment_of(forecaster: HierarchicalForecaster) -> Assortment:
    """Give a fitted forecaster's table as it was read, for this package's own use."""
    return forecaster._fitted.assortment


def reach_of(forecaster: HierarchicalForecaster) -> int:
    """Give the number of steps for which a fitted forecaster takes rows of ``X_future``."""
    return forecaster._fitted.reach


def as_result(source: Any, X_future: Frame) -> ForecastResult:
    """Forecast with a fitted forecaster, unless `source` is its result already."""
    if isinstance(source, HierarchicalForecaster):
        return source.forecast_result(X_future)
    if not isinstance(source, ForecastResult):
        raise TypeError(
            "This needs the paths and the models of a fitted forecaster, so pass that or its "
            f"forecast_result(), and not a {type(source).__name__}."
        )
    if X_future is not None:
        raise ValueError("A ForecastResult has its X_future already. Leave X_future out.")
    return source
