"""Any forecasting function as a base model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from skforecast_hier._panel import (
    Keys,
    Rows,
    Times,
    as_table,
    is_frame,
    listing,
    new_frame,
    positions,
    to_floats,
)
from skforecast_hier._params import Constraints
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.models._base import BaseModel
from skforecast_hier.models._history import History


class FunctionModel(BaseModel):
    """A base model from a function of long frames: the way in for other forecasting libraries.

    The function is called once for each origin of the holdout, and once for each forecast.

    Parameters
    ----------
    func : callable
        ``func(history, future)`` gets two frames of the library that the forecaster was fitted
        on, sorted by series and date, with ``unique_id``, ``ds``, the tags and the covariates.
        `history` runs from each series' first sale to the origin, and has the raw sales as ``y``,
        which is empty where they were unobserved. `future` has the horizon of the same series.

        It returns the finished forecast: either a number for each row of `future`, in its order,
        or a frame of ``unique_id``, ``ds`` and one further column, in any order.
    net_of_effects : bool, default=False
        Whether ``y`` is divided by the known effects, and the function's forecast multiplied by
        them. Set it for a model that reads no covariates, which would otherwise dilute promotions.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> def median(history, future):
    ...     return future["unique_id"].map(history.groupby("unique_id")["y"].median())
    >>> models = [("median", FunctionModel(median))]
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2, models=models)
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster.fit(sales.drop(columns="y"), sales["y"]).blend_
    {'median': 1.0}
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "func": [callable],
        "net_of_effects": ["boolean"],
    }

    def __init__(
        self, func: Callable[[Frame, Frame], Any], *, net_of_effects: bool = False
    ) -> None:
        self.func = func
        self.net_of_effects = net_of_effects

    def predict(self, history: History) -> Floats:
        """Call the function on the series that have sold.

        Parameters
        ----------
        history : History
            The sales up to the origin.
        """
        forecast = np.zeros((history.horizon, history.n_series))
        order = np.argsort(history.keys.labels)
        live = order[history.launch[order] < history.n_periods]
        if len(live):
            history = history.take(live)
            result = self.func(_past_frame(history, self.net_of_effects), _future_frame(history))
            effect = history.effect[:, history.n_periods :][:, : history.horizon]
            forecast[:, live] = (
                _read_result(result, history) / (1 if self.net_of_effects else effect)
            ).T
        return forecast


def _past_frame(history: History, net_of_effects: bool) -> Frame:
    series, period = np.nonzero(np.arange(history.n_periods) >= history.launch[:, None])
    sales = np.where(
        np.isnan(history.sales) | history.outage,
        np.nan,
        history.sales if net_of_effects else history.raw_sales,
    )
    columns = history.cell_columns(series, period)
    columns["y"] = sales[series, period]
    return new_frame(columns, history.calendar.backend)


def _future_frame(history: History) -> Frame:
    series, step = np.divmod(np.arange(history.n_series * history.horizon), history.horizon)
    columns = history.cell_columns(series, history.n_periods + step)
    return new_frame(columns, history.calendar.backend)


def _read_result(result: Any, history: History) -> Floats:
    """Read what the function returned, as an array of shape (n_series, horizon)."""
    shape = (history.n_series, history.horizon)
    if np.shape(result)[:1] != (np.prod(shape),):
        raise ValueError(
            f"Its function must return a forecast for each of the {np.prod(shape):,} rows of "
            f"future, which are {shape[0]:,} series by {shape[1]} periods, but it returned "
            f"{type(result).__name__} of shape {np.shape(result)}."
        )
    if not is_frame(result) or result.shape[1] == 1:
        return np.asarray(result, dtype=np.float64).reshape(shape)
    table = as_table(result)
    values = [name for name in table.columns if name not in ("unique_id", "ds")]
    if len(values) != 1 or len(table.columns) != 3:
        raise ValueError(
            "Its function must return 'unique_id', 'ds' and one column of forecasts, but it "
            f"returned {listing(table.columns, 12)}. Select those three."
        )
    found, series = Keys.read(table, ["unique_id"])
    series = positions(found.labels, history.keys.labels)[series]
    calendar = history.calendar.shifted(history.n_periods)
    rows = Rows.place(history.keys, series, calendar, Times.read(table, "ds"))
    rows.check_within(0, history.horizon, "future", "Return the rows of future.")
    # A row that the function left out stays NaN, and the forecaster names its series.
    known = replace(rows.take(series >= 0), n_periods=history.horizon)
    return known.grid(to_floats(table[values[0]])[series >= 0])
