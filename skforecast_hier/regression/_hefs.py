"""Hierarchical ensemble-based feature selection (Karaca, Tumay, Koc and Kozat, 2026)."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel._tables import (
    TableReader,
    read_target,
    read_weights,
    time_blocks,
    time_order,
)
from skforecast_hier._params import (
    COUNT,
    REGRESSOR,
    Constraints,
    has_methods,
    interval,
    one_of,
    validated,
)
from skforecast_hier._typing import Floats, Ints
from skforecast_hier._wrapping import seeded, takes_nan
from skforecast_hier.regression._corrections import LOSSES, PAPER_GRID, Loss, best_corrections
from skforecast_hier.regression._groups import found_groups, given_groups
from skforecast_hier.regression._layers import Layer, Linear, Trees

_LAYER = [REGRESSOR, one_of({"blend", "lightgbm"}), None]


class HEFSRegressor(RegressorMixin, BaseEstimator):
    """Predict from the dominant columns, and correct that from the others.

    The first layer predicts f from the first group of columns. Each further layer learns, from
    its own group and f, the factor a that each row needed, and f becomes ``(1 + â) f``. It suits
    short, wide tables, where one model of all columns overfits. The defaults differ from the
    paper's, which :meth:`from_paper` gives.

    Missing values, text columns and weights are taken as they are. A target without negative
    values never gets a negative forecast.

    Parameters
    ----------
    feat_split : tuple, optional
        The groups, dominant first: their sizes, to take the columns in order, or a list of names
        or positions for each. There is a layer per group, and other columns are not used. By
        default, two groups are found from the training rows.
    first_estimator, second_estimator : regressor, "blend" or "lightgbm", optional
        The model of the first layer, and of the others. ``"blend"``, the default, weighs ridge and
        small boosted trees by their out-of-fold error. ``"lightgbm"`` has LightGBM's defaults.
    beta : float, default=1.0
        The largest correction that a row is taught.
    loss : {"absolute_error", "squared_error"} or callable, default="absolute_error"
        What each row's correction minimises. ``loss(y, forecast)`` returns an array, in the units
        of `y`, and needs no gradient. Under the absolute error, the ridge of ``"blend"`` also
        discounts outliers in tables of under 5,000 rows.
    grid_size : int, optional
        How many corrections to try on each side of zero. By default the built-in losses are
        solved exactly, and a callable gets 30.
    correction : {"multiplicative", "additive"}, default="multiplicative"
        ``"additive"`` is the paper's ablation: later layers learn the residual.
    scale : bool, default=True
        Whether to scale the columns and the target to [0, 1]. The product is taken on that scale.
    cv : int, splitter, list of splits or None, default=5
        The number of folds, cut on time, or splits whose test sets hold each row once. Corrections
        are then learned from out-of-fold forecasts, weighted by how much they move a forecast, and
        damped to what they gain out of fold. None learns them in sample and unweighted.
    shift_corrections : bool, default=False
        Whether each row is taught the previous row's correction, as the authors' code does.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Attributes
    ----------
    groups_ : list of ndarray
        The positions in `X` of each layer's columns.
    layers_ : list
        Each has the fitted ``estimators_`` and their ``weights_``.

    See Also
    --------
    HEFSRegressorK3 : The same with three layers.

    References
    ----------
    Karaca, Tumay, Koc and Kozat (2026), on hierarchical ensemble-based feature selection.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> level, promo = rng.uniform(10, 50, 300), rng.integers(2, size=300)
    >>> model = HEFSRegressor(feat_split=(1, 1)).fit(np.c_[level, promo], level * (1 + promo / 2))
    >>> [layer.round(-1) for layer in model.staged_predict([[40, 0], [40, 1]])]
    [array([50., 50.]), array([40., 60.])]
    """

    _period_uses = ("needs",)
    _keeps_thread_budget = True
    _n_layers: ClassVar[int | None] = None
    _parameter_constraints: ClassVar[Constraints] = {
        "feat_split": [tuple, list, None],
        "first_estimator": _LAYER,
        "second_estimator": _LAYER,
        "beta": [interval(Real, 0, None, closed="left")],
        "loss": [one_of(set(LOSSES)), callable],
        "grid_size": [COUNT, None],
        "correction": [one_of({"multiplicative", "additive"})],
        "scale": ["boolean"],
        "cv": [
            interval(Integral, 2, None, closed="left"),
            has_methods(["split"]),
            list,
            tuple,
            None,
        ],
        "shift_corrections": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        feat_split: Sequence[Any] | None = None,
        *,
        first_estimator: Any = None,
        second_estimator: Any = None,
        beta: float = 1.0,
        loss: str | Loss = "absolute_error",
        grid_size: int | None = None,
        correction: str = "multiplicative",
        scale: bool = True,
        cv: Any = 5,
        shift_corrections: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.feat_split = feat_split
        self.first_estimator = first_estimator
        self.second_estimator = second_estimator
        self.beta = beta
        self.loss = loss
        self.grid_size = grid_size
        self.correction = correction
        self.scale = scale
        self.cv = cv
        self.shift_corrections = shift_corrections
        self.random_state = random_state

    @classmethod
    def from_paper(cls, feat_split: Sequence[Any] | None = None, **params: Any) -> Self:
        """Give the published method, as the authors' code has it; `params` override it.

        Parameters
        ----------
        feat_split : tuple, optional
            The groups of columns, as in :class:`HEFSRegressor`.
        **params
            Parameters to use in place of the paper's.
        """
        layers = {name: "lightgbm" for name in cls._get_param_names() if name.endswith("estimator")}
        paper = {"beta": 0.33, "grid_size": PAPER_GRID, "cv": None, "shift_corrections": True}
        return cls(feat_split).set_params(**layers | paper | params)

    @validated
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the layers in turn.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Its rows are in time order, unless it has the reserved period column.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. By default all count the same.
        """
        self._reader = TableReader.fit(self, X)
        values, target = self._reader.read(self, X), read_target(self, X, y)
        weights, order = read_weights(sample_weight, len(target)), time_order(X)
        fold = (
            None
            if self.cv is None or isinstance(self.cv, Integral)
            else _test_folds(self.cv, X, target)
        )
        order = order if fold is None else fold
        if not weights.all():
            values, target, weights, order = (
                a[weights > 0] for a in (values, target, weights, order)
            )
        if fold is None:
            folds = time_blocks(order, self.cv) if self.cv and len(target) >= 2 * self.cv else None
        else:
            folds = np.unique(order, return_inverse=True)[1] if np.ptp(order) else None
        self._groups = self._find_groups(values, target, folds)
        self.groups_ = [self._reader.learned[group] for group in self._groups]
        self._fit_scales(values, target)
        target = (target - self._low) / self._range

        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.layers_ = [self._layer(number, seed) for number in range(len(self._groups))]
        forecast = self.layers_[0].fit_predict(self._inputs(values, 0), target, weights, folds)
        for number, layer in enumerate(self.layers_[1:], 1):
            reach = self._reach(forecast)
            emphasis = weights if self.cv is None else weights * (reach**2 + 1e-12)
            needed = self._needed(target, forecast)
            inputs = self._inputs(values, number, forecast)
            forecast = forecast + reach * layer.fit_predict(inputs, needed, emphasis, folds)
        return self

    def staged_predict(self, X: Any) -> list[Floats]:
        """Give the forecast after each layer.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        check_is_fitted(self)
        values = self._reader.read(self, X)
        stages = [self.layers_[0].predict(self._inputs(values, 0))]
        for number, layer in enumerate(self.layers_[1:], 1):
            correction = layer.predict(self._inputs(values, number, stages[-1]))
            stages.append(stages[-1] + self._reach(stages[-1]) * correction)
        return [np.maximum(self._low + self._range * stage, self._floor) for stage in stages]

    def predict(self, X: Any) -> Floats:
        """Give the forecast after the last layer.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        """
        return self.staged_predict(X)[-1]

    def _find_groups(self, values: Floats, target: Floats, folds: Ints | None) -> list[Ints]:
        if self.feat_split is None:
            return found_groups(
                values, target, self._reader.categorical, folds, self._n_layers or 2
            )
        if len(self.feat_split) != (self._n_layers or max(len(self.feat_split), 1)):
            raise ValueError(
                f"feat_split={self.feat_split!r} must have {self._n_layers or 2} groups."
            )
        names = getattr(self, "feature_names_in_", None)
        return given_groups(self.feat_split, names, ~self._reader.is_period, bool(self._n_layers))

    def _fit_scales(self, values: Floats, target: Floats) -> None:
        self._floor = 0.0 if target.min() >= 0 else -np.inf
        self._low, self._range = (
            (float(target.min()), float(np.ptp(target)) or 1.0) if self.scale else (0.0, 1.0)
        )
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        scaled = self.scale & ~self._reader.categorical & (high > low)
        self._column_low = np.where(scaled, low, 0)
        self._column_range = np.where(scaled, high - low, 1)

    def _inputs(self, values: Floats, number: int, forecast: Floats | None = None) -> Floats:
        """A layer's own columns, and the forecast so far."""
        group = self._groups[number]
        inputs = np.empty((len(values), len(group) + bool(number)), values.dtype)
        own = np.subtract(values[:, group], self._column_low[group], out=inputs[:, : len(group)])
        own /= self._column_range[group]
        if number:
            inputs[:, -1] = forecast
        return inputs

    def _reach(self, forecast: Floats) -> Floats:
        """How far a correction of 1 moves each forecast."""
        return forecast if self.correction == "multiplicative" else np.ones(len(forecast))

    def _needed(self, target: Floats, forecast: Floats) -> Floats:
        if self.correction == "additive":
            needed = target - forecast
        else:
            loss = self.loss if isinstance(self.loss, str) else self._loss_in_units
            needed = best_corrections(target, forecast, self.beta, loss, self.grid_size)
        if self.shift_corrections:
            needed = np.append(needed[-1] if len(self._groups) == 2 else 0, needed[:-1])
        return needed

    def _loss_in_units(self, target: Floats, forecast: Floats) -> Floats:
        return self.loss(*(self._low + self._range * v for v in (target, forecast)))  # type: ignore[operator]

    def _estimators(self) -> list[Any]:
        return [self.first_estimator, self.second_estimator]

    def _layer(self, number: int, seed: int) -> Layer:
        estimator = self._estimators()[min(number, len(self._estimators()) - 1)]
        categorical = (
            np.append(self._reader.categorical[self._groups[number]], [False] * bool(number)) > 0
        )
        if estimator is None or estimator == "blend":
            members = [
                Linear(categorical, robust=self.loss == "absolute_error"),
                Trees(categorical, random_state=seed),
            ]
        elif estimator == "lightgbm":
            members = [Trees(categorical, plain=True, random_state=seed)]
        else:
            members = [seeded(estimator, seed)]
        return Layer(members, shrink=number > 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        given = [estimator for estimator in self._estimators() if hasattr(estimator, "fit")]
        tags.input_tags.allow_nan = all(map(takes_nan, given))
        return tags


def _test_folds(cv: Any, X: Any, y: Floats) -> Ints:
    """Give the number of the split in which each row is tested."""
    tests = [np.arange(len(y))[test] for _, test in check_cv(cv).split(X, y)]
    if not np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(y))):
        raise ValueError(
            "cv must test each row exactly once, as KFold does, because every row needs an "
            "out-of-fold forecast. Pass a number of folds, which are cut on time."
        )
    return np.repeat(np.arange(len(tests)), list(map(len, tests)))[
        np.argsort(np.concatenate(tests))
    ]


class HEFSRegressorK3(HEFSRegressor):
    """HEFS with three layers.

    Parameters
    ----------
    feat_split : tuple of length 3, optional
        The groups, which must cover the columns exactly. By default they are found from the
        training rows, and there are fewer layers if there are fewer than three columns.
    first_estimator : regressor, "blend" or "lightgbm", optional
        As in :class:`HEFSRegressor`.
    second_estimator : regressor, "blend" or "lightgbm", optional
        As in :class:`HEFSRegressor`.
    third_estimator : regressor, "blend" or "lightgbm", optional
        The model of the third layer.
    beta : float, default=1.0
        As in :class:`HEFSRegressor`.
    loss : str or callable, default="absolute_error"
        As in :class:`HEFSRegressor`.
    grid_size : int, optional
        As in :class:`HEFSRegressor`.
    correction : {"multiplicative", "additive"}, default="multiplicative"
        As in :class:`HEFSRegressor`.
    scale : bool, default=True
        As in :class:`HEFSRegressor`.
    cv : int, splitter, list of splits or None, default=5
        As in :class:`HEFSRegressor`.
    shift_corrections : bool, default=False
        As in :class:`HEFSRegressor`.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((100, 4))
    >>> HEFSRegressorK3(feat_split=(2, 1, 1)).fit(X, X.sum(axis=1)).groups_
    [array([0, 1]), array([2]), array([3])]
    """

    _n_layers = 3
    _parameter_constraints: ClassVar[Constraints] = {
        **HEFSRegressor._parameter_constraints,
        "third_estimator": _LAYER,
    }

    def __init__(
        self,
        feat_split: Sequence[Any] | None = None,
        *,
        first_estimator: Any = None,
        second_estimator: Any = None,
        third_estimator: Any = None,
        beta: float = 1.0,
        loss: str | Loss = "absolute_error",
        grid_size: int | None = None,
        correction: str = "multiplicative",
        scale: bool = True,
        cv: Any = 5,
        shift_corrections: bool = False,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            feat_split,
            first_estimator=first_estimator,
            second_estimator=second_estimator,
            beta=beta,
            loss=loss,
            grid_size=grid_size,
            correction=correction,
            scale=scale,
            cv=cv,
            shift_corrections=shift_corrections,
            random_state=random_state,
        )
        self.third_estimator = third_estimator

    def _estimators(self) -> list[Any]:
        return [*super()._estimators(), self.third_estimator]
