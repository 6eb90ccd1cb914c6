"""The protocol that every base model follows."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from skforecast_hier._params import Constraints
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.models._history import History

#: The term of an explanation under which every model reports the season.
SEASON_TERM = "seasonal index"


class BaseModel(BaseEstimator):
    """Base class of the models that :class:`HierarchicalForecaster` blends.

    A new model needs only :meth:`predict`, and :meth:`fit` if it learns anything. The other methods
    have defaults. As in scikit-learn, the constructor only stores its parameters.

    The forecaster fits two clones of each model. One does not see the holdout, and its forecasts
    of it decide the model's weight. The other sees everything, and makes the plan.

    A model keeps no origin of its own. After the forecaster's ``update``, :meth:`predict` gets the
    longer history, and :meth:`fit` is not called again. Known series keep their rows in that
    history, and new ones follow them.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, default_models, make_retail_panel
    >>> class RecentMean(BaseModel):
    ...     def __init__(self, window=8):
    ...         self.window = window
    ...
    ...     def predict(self, history):
    ...         mean = np.nan_to_num(history.sales[:, -self.window :]).mean(axis=1)
    ...         return np.tile(mean, (history.horizon, 1))
    >>> models = [*default_models(), ("mean", RecentMean())]
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2, models=models)
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> list(forecaster.fit(sales.drop(columns="y"), sales["y"]).blend_)
    ['level', 'season', 'smoothing', 'mean']
    """

    _parameter_constraints: ClassVar[Constraints] = {}

    def fit(self, history: History) -> Self:
        """Learn from the history. By default there is nothing to learn.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        return self

    def predict(self, history: History) -> Floats:
        """Forecast the periods after the history, as if every series were open.

        Parameters
        ----------
        history : History
            The sales up to the origin.

        Returns
        -------
        ndarray of shape (history.horizon, history.n_series)
            The values for series that have never sold are ignored.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method predict(history).")

    def predict_from(self, history: History, origins: Sequence[int]) -> Floats:
        """Forecast from each of several periods of the history, with no sales after that period.

        The default calls :meth:`predict` for each origin. Override it only to share work.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        origins : list of int
            The periods to forecast from, counted from 0.

        Returns
        -------
        ndarray of shape (n_origins, history.horizon, history.n_series)
        """
        return np.array([self.predict(history.as_of(origin)) for origin in origins])

    def explain(
        self, history: History, series: Ints, steps: Ints, start: Floats, forecast: Floats
    ) -> dict[str, Floats]:
        """Split the way from `start`, the recent sales per period, to this model's `forecast`.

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

        Returns
        -------
        dict
            An amount in units of sales for each cell, by the name of a term. What they leave
            unexplained, which by default is everything, is shown under the model's own name.
        """
        return {}

    def prior_weight(self, history: History) -> float:
        """Give the model's weight before the holdout is seen, relative to the others'.

        A model that gives 0 is not fitted, unless ``blend=`` asks for it or all the others give 0.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        return 1.0

    def required_tags(self) -> list[str]:
        """Name the columns that describe a series and that the model needs in ``history.keys``."""
        return []

    def runs_in_threads(self) -> bool:
        """Whether the model may work beside others, as it keeps to its share of the cores."""
        return False
