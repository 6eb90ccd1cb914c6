"""Early stopping on a set that is cut inside ``fit``."""

from typing import Any, ClassVar, Self

import lightgbm
import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_tweedie_deviance
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from skforecast_hier._panel import (
    PERIOD,
    STEP,
    as_table,
    is_frame,
    is_reserved,
    select_rows,
    to_floats,
)
from skforecast_hier._panel._tables import read_target, read_weights, time_order
from skforecast_hier._params import COUNT, REGRESSOR, Constraints, one_of, validated
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.model_selection import LastYearTimeSeriesSplit
from skforecast_hier.model_selection._last_year import NoLastYearError
from skforecast_hier.model_selection._periods import row_periods
from skforecast_hier.regression._base import Wrapper
from skforecast_hier.regression._demand import DemandRegressor
from skforecast_hier.regression._lightgbm import Stopper, without_aliases

Rows = tuple[Any, Floats, Floats]  # X, y and the weights
Stop = tuple[Floats, int]  # the metric after each round, and the best number of rounds


class EarlyStoppingRegressor(Wrapper):
    """Boost until a held-out set stops improving.

    The set is cut inside `fit`, so it moves with each fold of an outer search.

    Parameters
    ----------
    estimator : regressor or Pipeline, optional
        A :class:`DemandRegressor` (the default), ``LGBMRegressor`` or
        ``HistGradientBoostingRegressor``, or a Pipeline that ends in one. Its own number of
        rounds is the most that are tried. A Pipeline's transformers are fitted on all rows, so
        that the stopping set leaves no holes in the lags.
    cv : int or splitter, optional
        Its last split gives the stopping set. By default a :class:`LastYearTimeSeriesSplit`, or
        the latest periods if there is less than a year of dated history. Their horizon is the
        largest step of :class:`LagFeatures`, or else a tenth of the periods.
    patience : int, default=50
        Stop after this many rounds without a gain.
    refit : bool or "auto", default="auto"
        Whether to fit the best number of rounds again on all rows. ``"auto"`` does if the last
        period would otherwise not be learned from.

    Attributes
    ----------
    estimator_ : regressor
        The fitted booster.
    transformer_ : Pipeline or None
        The fitted steps before it.
    best_iteration_ : int
        The best number of rounds.
    validation_curve_ : ndarray
        The metric on the stopping set after each round.
    stopping_rows_ : ndarray of int
        The positions of the stopping set.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((1000, 3))
    >>> model = EarlyStoppingRegressor().fit(X, rng.poisson(5 * X[:, 0]))
    >>> model.best_iteration_ == len(model.validation_curve_) - model.patience
    True
    """

    _period_uses = ("needs",)
    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [REGRESSOR, None],
        "cv": ["cv_object"],
        "patience": [COUNT],
        "refit": ["boolean", one_of({"auto"})],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = None,
        patience: int = 50,
        refit: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.patience = patience
        self.refit = refit

    @validated
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Cut the stopping set, and boost on the other rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. By default all count the same.
        """
        X = validate_data(self, X, skip_check_array=is_frame(X), ensure_all_finite="allow-nan")
        target = read_target(self, X, y)
        weights = read_weights(sample_weight, len(target))
        booster = self._new_estimator()
        steps = []
        while isinstance(booster, Pipeline):
            steps += booster.steps[:-1]
            booster = booster[-1]
        stop, rounds = _stopping_rule(booster)
        self.transformer_ = Pipeline(steps) if steps else None
        table = self.transformer_.fit_transform(X, target) if steps else X  # type: ignore[union-attr]

        timed = table if _column(table, PERIOD) is not None else X
        train, self.stopping_rows_ = self._split(timed, target)
        table = _without_period(table)
        parts = [
            (select_rows(table, i), target[i], weights[i]) for i in (train, self.stopping_rows_)
        ]
        self.validation_curve_, self.best_iteration_ = stop(booster, *parts, self.patience)

        order = time_order(timed)
        refit = order[train].max() < order.max() if self.refit == "auto" else self.refit
        if refit or isinstance(booster, HistGradientBoostingRegressor):  # it cannot drop trees
            again = (table, target, weights) if refit else parts[0]
            booster = clone(booster).set_params(**{rounds: self.best_iteration_})
            if given := getattr(booster, "lightgbm_params", None):  # they would overrule the rounds
                booster.lightgbm_params = without_aliases(given) | {rounds: self.best_iteration_}
            booster.fit(*again[:2], sample_weight=again[2])
        self.estimator_ = booster
        return self

    def predict(self, X: Any) -> Floats:
        """Predict with the best number of rounds.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict(self._inner_input(X)))

    def _inner_input(self, X: Any) -> Any:
        """What the booster sees of `X`."""
        if self.transformer_ is not None:
            return _without_period(self.transformer_.transform(X))
        options = {"skip_check_array": is_frame(X), "ensure_all_finite": "allow-nan"}
        return _without_period(validate_data(self, X, reset=False, **options))

    def _split(self, X: Any, y: Floats) -> tuple[Ints, Ints]:
        if self.cv is not None:
            return list(check_cv(self.cv).split(X, y))[-1]
        if len(y) < 2:
            raise ValueError("A stopping set cannot be cut from 1 sample. Pass more rows.")
        period, _ = row_periods(X, None, "ds", None)
        period = period if period.any() else np.arange(len(y))
        n_periods, step = period.max() + 1, _column(X, STEP)
        horizon = max(n_periods // 10 if step is None else _largest_step(to_floats(step)), 1)
        try:
            return next(LastYearTimeSeriesSplit(horizon).split(X))
        except NoLastYearError:
            latest = period >= n_periods - min(horizon, max(n_periods // 4, 1))
            return np.flatnonzero(~latest), np.flatnonzero(latest)


def _largest_step(steps: Floats) -> int:
    """If a scaler has changed the steps, there are as many as they have distinct values."""
    return max(len(np.unique(steps)), int(steps.max()))


def _column(X: Any, name: str) -> Any:
    found = is_reserved(X.columns if is_frame(X) else [], name)
    return as_table(X)[:, int(found.argmax())] if found.any() else None


def _without_period(X: Any) -> Any:
    period = _column(X, PERIOD)
    return X if period is None else as_table(X).drop(period.name).to_native()


def _stopping_rule(booster: Any) -> tuple[Any, str]:
    """Give the function that fits and stops `booster`, and its parameter for the rounds."""
    if isinstance(booster, DemandRegressor):
        return _stop_demand, "n_estimators"
    if isinstance(booster, lightgbm.LGBMRegressor):
        return _stop_lightgbm, "n_estimators"
    if isinstance(booster, HistGradientBoostingRegressor):
        return _stop_histogram, "max_iter"
    raise TypeError(
        f"{booster!r} cannot be stopped early. Pass a DemandRegressor, an LGBMRegressor, a "
        "HistGradientBoostingRegressor, or a Pipeline that ends in one."
    )


def _stop_demand(booster: DemandRegressor, train: Rows, stopping: Rows, patience: int) -> Stop:
    booster._fit(*train, stopping, patience)
    return booster.validation_curve_, booster.best_iteration_


def _stop_lightgbm(booster: Any, train: Rows, stopping: Rows, patience: int) -> Stop:
    X, y, weights = stopping
    stopper = Stopper(patience)
    since_4_7 = has_fit_parameter(booster, "eval_X")
    booster.fit(
        *train,
        **({"eval_X": X, "eval_y": y} if since_4_7 else {"eval_set": [(X, y)]}),
        eval_sample_weight=[weights],
        callbacks=[stopper],
    )
    return np.array(stopper.curve), stopper.best + 1


def _stop_histogram(booster: Any, train: Rows, stopping: Rows, patience: int) -> Stop:
    """Double the rounds until the best lies far enough back, which works in every version."""
    X, y, weights = stopping

    def loss(forecast: Floats) -> float:
        if booster.loss == "quantile":
            return mean_pinball_loss(y, forecast, sample_weight=weights, alpha=booster.quantile)
        if booster.loss == "absolute_error":
            return mean_absolute_error(y, forecast, sample_weight=weights)
        power = {"poisson": 1, "gamma": 2}.get(booster.loss, 0)
        return mean_tweedie_deviance(y, forecast, sample_weight=weights, power=power)

    booster.set_params(early_stopping=False)
    growing, rounds = clone(booster).set_params(warm_start=True), patience
    while True:
        rounds = min(2 * rounds, booster.max_iter)
        growing.set_params(max_iter=rounds).fit(*train[:2], sample_weight=train[2])
        curve = np.array([loss(forecast) for forecast in growing.staged_predict(X)])
        if rounds == booster.max_iter or rounds - curve.argmin() > patience:
            return curve[: curve.argmin() + 1 + patience], int(curve.argmin()) + 1
