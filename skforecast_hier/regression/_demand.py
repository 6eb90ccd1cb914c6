"""LightGBM with the Tweedie loss, sized to the data."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel import is_signed, select_rows
from skforecast_hier._panel._tables import (
    CodeColumns,
    TableReader,
    read_target,
    read_weights,
    time_blocks,
    time_order,
)
from skforecast_hier._params import (
    COUNT,
    NON_NEGATIVE,
    Constraints,
    interval,
    one_of,
    validated,
)
from skforecast_hier._threads import thread_count
from skforecast_hier._typing import Floats
from skforecast_hier._wrapping import Hints
from skforecast_hier.regression._lightgbm import Stopper, misses_rare_values, without_aliases
from skforecast_hier.regression._tweedie import estimate_tweedie_power

#: The most rounds that are tried when there is a stopping set.
MAX_ROUNDS = 5000
_FEWEST_COLUMNS = 8  # that a tree chooses from by default
#: A lag model's rounds and learning rate. It is one of a blend, where more gain nothing.
_BLENDED_FIT = 70, 0.14
#: A lag model's leaves hold about this many sales. With fewer, the trees learn the rare sales of
#: slow sellers by heart, and forecast all other periods too low.
_SALES_PER_LEAF = 120
#: To correct a forecast, splits are drawn at random (Geurts, Ernst and Wehenkel, 2006, "Extremely
#: randomized trees"). The trees then cannot single out a past week and learn its shock.
_CORRECTING = {"extra_trees": True}
_BINNED_ROWS = "bin_construct_sample_cnt"
_SIZED = ("n_estimators", "learning_rate", "num_leaves", "min_child_samples", "colsample_bytree")
_TIERS = {  # by the most rows that each is for
    2_000: (100, 0.06, 7, 20, 0.8),
    30_000: (150, 0.06, 15, 30, 0.5),
    1_000_000: (150, 0.08, 31, 50, 0.5),
    40_000_000: (400, 0.1, 255, 300, 0.8),
    np.inf: (600, 0.12, 1023, 1000, 0.8),
}


class DemandRegressor(RegressorMixin, BaseEstimator):
    """Gradient boosting for sales: LightGBM with the Tweedie loss and metric.

    It takes missing values, text and categorical columns, and any column name. Occasional
    returns are floored at zero. A target that is really signed gets squared error instead. The
    target and the weights are divided by their means, so no parameter depends on their units.

    Parameters
    ----------
    power : float or "estimate", default=1.3
        The Tweedie power, from 1 (Poisson) to below 2 (gamma). ``"estimate"`` finds it by
        maximum likelihood around a pilot model, and 0 is squared error.
    n_estimators, learning_rate, num_leaves, min_child_samples, colsample_bytree : optional
        As in LightGBM. Each is chosen from the number of rows by default; see `params_`.
    reg_alpha, reg_lambda : float, default=0.0 and 3.0
        The L1 and L2 penalties on the leaves. An L1 penalty leaves slow sellers over-forecast.
    min_split_gain : float, default=0.0
        The least gain for which a leaf is split.
    categorical_features : list of str or int, or callable, optional
        Columns of numbers to treat as categories, besides those of text, or a function that finds
        them in `X`.
    lightgbm_params : dict, optional
        Further LightGBM parameters, under any of their names. They overrule those above.
    n_jobs : int, optional
        The number of threads. By default, this process's share of the cores.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Attributes
    ----------
    booster_ : lightgbm.Booster
        It predicts the target over `unit_`.
    unit_ : float
        The mean absolute target.
    power_ : float
        0 if the target is signed.
    params_ : dict
        What LightGBM was given.
    best_iteration_ : int
        The number of rounds that `predict` uses.
    validation_curve_ : ndarray
        The metric after each round, if there was a stopping set.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> X = pd.DataFrame({"store": ["north", "south"] * 500})
    >>> y = np.tile([0, 8, 1, 12], 250)
    >>> DemandRegressor().fit(X, y).predict(X[:2]).round(0)
    array([ 1., 10.])
    """

    _keeps_thread_budget = True
    _parameter_constraints: ClassVar[Constraints] = {
        "power": [
            interval(Real, 1, 2, closed="left"),
            one_of({0}),
            one_of({"estimate"}),
        ],
        "n_estimators": [COUNT, None],
        "learning_rate": [interval(Real, 0, None, closed="neither"), None],
        "num_leaves": [interval(Integral, 2, None, closed="left"), None],
        "min_child_samples": [COUNT, None],
        "colsample_bytree": [interval(Real, 0, 1, closed="right"), None],
        "reg_alpha": [NON_NEGATIVE],
        "reg_lambda": [NON_NEGATIVE],
        "min_split_gain": [NON_NEGATIVE],
        "categorical_features": ["array-like", callable, None],
        "lightgbm_params": [Mapping, None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        power: float | str = 1.3,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        min_child_samples: int | None = None,
        colsample_bytree: float | None = None,
        reg_alpha: float = 0.0,
        reg_lambda: float = 3.0,
        min_split_gain: float = 0.0,
        categorical_features: Sequence[str | int] | Callable[[Any], list[str]] | None = None,
        lightgbm_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.power = power
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.min_split_gain = min_split_gain
        self.categorical_features = categorical_features
        self.lightgbm_params = lightgbm_params
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the trees. To stop them early, see :class:`EarlyStoppingRegressor`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. By default all count the same.
        """
        return self._fit(X, y, sample_weight)

    @validated
    def _fit(
        self, X: Any, y: Any, sample_weight: Any, stopping: Any = None, patience: int = 0
    ) -> Self:
        """Fit, until the rows ``(X, y, weights)`` in `stopping` have not gained for a while."""
        listed = self.categorical_features
        self._reader = TableReader.fit(self, X, listed(X) if callable(listed) else listed)
        values, target = self._reader.read(self, X), read_target(self, X, y)
        weights = read_weights(sample_weight, len(target))
        self.power_ = self._choose_power(X, target, weights)
        mean_weight = weights[weights > 0].mean()
        self.unit_ = float(np.average(np.abs(self._floored(target)), weights=weights))

        categorical = np.flatnonzero(self._reader.categorical).tolist()

        def dataset(values: Floats, target: Floats, weights: Floats) -> lightgbm.Dataset:
            rows = slice(None) if weights.all() else weights > 0
            label = self._floored(target[rows]) / self.unit_ if self.unit_ else target[rows] * 0 + 1
            options: Any = {
                "weight": weights[rows] / mean_weight,
                "categorical_feature": categorical,
            }
            return lightgbm.Dataset(values[rows], label, params=params, **options)

        n_rows = int(np.count_nonzero(weights))
        self.params_ = self._lightgbm_params(n_rows, values.shape[1], stopping is not None)
        params = {"num_threads": thread_count(self.n_jobs, values.size)} | self.params_
        rounds, train = params.pop("n_estimators"), dataset(values, target, weights).construct()
        if n_rows > params[_BINNED_ROWS] and misses_rare_values(
            train, values if weights.all() else values[weights > 0], params["min_child_samples"]
        ):
            self.params_[_BINNED_ROWS] = params[_BINNED_ROWS] = n_rows
            train = dataset(values, target, weights)
        stopper, stop = Stopper(patience), {}
        if stopping is not None:
            held_out = dataset(self._reader.read(self, stopping[0]), *stopping[1:])
            stop = {"valid_sets": [held_out], "callbacks": [stopper]}
        self.booster_ = lightgbm.train(params, train, rounds, **stop)  # type: ignore[arg-type]
        self.best_iteration_ = self.booster_.best_iteration or self.booster_.current_iteration()
        if stopping is not None:
            self.validation_curve_ = np.array(stopper.curve)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the expected sales of each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        check_is_fitted(self)
        return self.unit_ * self._ask(X)

    def _ask(self, X: Any, **options: Any) -> Floats:
        values = self._reader.read(self, X)
        threads = thread_count(self.n_jobs, values.size * 10)
        return np.asarray(self.booster_.predict(values, num_threads=threads, **options))

    @property
    def _period_uses(self) -> set[str]:
        return {"needs" if self.power == "estimate" else "ignores"}

    def _adapt(self, hints: Hints) -> None:
        if hints.signed:  # a sample of the rows may look unsigned
            self.power = 0
        if self.categorical_features is None:
            self.categorical_features = CodeColumns(hints.categories)
        if hints.quick and not (self.n_estimators or self.learning_rate):
            self.n_estimators, self.learning_rate = _BLENDED_FIT
        if hints.quick and not self.min_child_samples:
            self.min_child_samples = round(_SALES_PER_LEAF / max(hints.selling_share, 1e-3))
        if hints.corrects:
            self.lightgbm_params = _CORRECTING | without_aliases(self.lightgbm_params or {})

    def _floored(self, target: Floats) -> Floats:
        return target.clip(0) if self.power_ else target

    def _choose_power(self, X: Any, target: Floats, weights: Floats) -> float:
        if is_signed(target * weights):
            return 0.0
        if not isinstance(self.power, str):
            return self.power
        if not (target * weights > 0).any():
            return 1.5
        expected = expected_sales(X, target, weights, self.random_state)
        return estimate_tweedie_power(target[weights > 0], expected[weights > 0])

    def _lightgbm_params(self, n_rows: int, n_columns: int, stops: bool) -> dict[str, Any]:
        given = without_aliases(self.lightgbm_params or {})
        *sized, share = next(tier for most, tier in _TIERS.items() if n_rows <= most)
        sized.append(min(max(share, _FEWEST_COLUMNS / n_columns), 1.0))
        params = {
            name: getattr(self, name) or value for name, value in zip(_SIZED, sized, strict=True)
        }
        if stops:
            params["n_estimators"] = self.n_estimators or MAX_ROUNDS
        loss = {"objective": "tweedie", "tweedie_variance_power": self.power_}
        return {
            **params,
            **(loss if self.power_ else {"objective": "regression"}),
            **{name: getattr(self, name) for name in ("reg_alpha", "reg_lambda", "min_split_gain")},
            "max_bin": 63 if n_rows <= 1_000_000 else 255,
            _BINNED_ROWS: 10_000 if n_rows <= 1_000_000 else 200_000,
            "seed": check_random_state(self.random_state).randint(2**31 - 1),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            **({} if "objective" in given else {"metric": "tweedie" if self.power_ else "l2"}),
            **given,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def expected_sales(X: Any, y: Floats, weights: Floats, random_state: Any) -> Floats:
    """Predict each row with a cheap pilot model that has not seen that row's own target."""
    pilot = DemandRegressor(
        n_estimators=40, learning_rate=0.25, colsample_bytree=1.0, random_state=random_state
    )
    X = X if hasattr(X, "shape") else np.asarray(X)
    half = time_blocks(time_order(X), 50) % 2 == 0
    expected = np.full(len(y), np.average(y, weights=weights))
    for train in (half, ~half):
        rows = np.flatnonzero(train & (weights > 0))
        rows = rows[:: 1 + len(rows) // 100_000]
        if len(rows) and not train.all():
            model = clone(pilot).fit(select_rows(X, rows), y[rows], weights[rows])
            expected[~train] = model.predict(select_rows(X, np.flatnonzero(~train)))
    return expected
