"""Plots of what promotions and prices do to a forecast."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skforecast_hier._typing import Array, Floats, Frame
from skforecast_hier.forecasting import ForecastResult, HierarchicalForecaster
from skforecast_hier.forecasting._forecaster import as_result
from skforecast_hier.inspection._account import step_of
from skforecast_hier.inspection._display import (
    BLUE,
    GREY,
    ORANGE,
    Display,
    concise_dates,
    legend_below,
    plain,
)
from skforecast_hier.inspection._plot_forecasts import node_history


@dataclass(eq=False)
class UpliftDisplay(Display):
    """A node's forecast as bars of its baseline and its uplift, after its latest sales.

    The baseline is the forecast with events off and regular prices, as in
    ``forecast(uplift=True)``.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=64)
    >>> X, is_past = sales.drop(columns="y"), sales["ds"] < "2023-02-27"
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=4)
    >>> forecaster = forecaster.fit(X[is_past], sales["y"][is_past])
    >>> UpliftDisplay.from_forecaster(forecaster, "total", X[~is_past]).uplift.shape
    (4,)
    """

    node: str
    dates: Array
    history: Floats
    baseline: Floats
    uplift: Floats

    @classmethod
    def from_forecaster(
        cls,
        forecaster: HierarchicalForecaster,
        node: str = "total",
        X_future: Frame = None,
        *,
        n_periods: int = 26,
        ax: Any = None,
    ) -> Self:
        """Plot the last `n_periods` of the node with the label `node`, and its forecast.

        Parameters
        ----------
        forecaster : HierarchicalForecaster
            A fitted forecaster.
        node : str, default="total"
            The label of a series or a group, such as ``"store=North"``.
        X_future : DataFrame, optional
            As in :meth:`HierarchicalForecaster.forecast`.
        n_periods : int, default=26
            How many of the latest periods of sales to show.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        result = forecaster.forecast_result(X_future)
        at, dates, history = node_history(forecaster, result, node, n_periods)
        uplift = result.uplift()[:, at]
        return cls(node, dates, history, result.forecast[:, at] - uplift, uplift).plot(ax)

    def _draw(self, ax: Any) -> None:
        past, ahead = np.split(self.dates, [len(self.history)])
        width = np.diff(self.dates).min() * 0.8
        gain, loss = self.uplift.clip(0), (-self.uplift).clip(0)
        ax.bar(past, self.history, width, color=GREY, alpha=0.5, label="sales")
        ax.bar(ahead, self.baseline - loss, width, color=BLUE, label="baseline")
        ax.bar(ahead, gain, width, self.baseline, color=ORANGE, label="uplift")
        if loss.any():
            style = {"fill": False, "hatch": "////", "edgecolor": BLUE, "linewidth": 0}
            ax.bar(ahead, loss, width, self.baseline - loss, label="baseline that is lost", **style)
        ax.set_ylim(
            top=1.05 * max(np.nanmax(self.history, initial=1e-9), (self.baseline + gain).max())
        )
        ax.set_title(plain(self.node))
        legend_below(ax)
        concise_dates(ax, self.dates)


@dataclass(eq=False)
class PriceResponseDisplay(Display):
    """A node's forecast for one date, if the prices of all its series changed by the same share.

    Everything else stays as planned, the prices of other series included.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=4)
    >>> forecaster = forecaster.fit(sales.drop(columns="y"), sales["y"])
    >>> display = PriceResponseDisplay.from_forecaster(forecaster, "I1_S1")
    >>> bool(display.forecast[0] > display.forecast[-1])
    True
    """

    node: str
    date: str
    changes: Floats
    forecast: Floats

    @classmethod
    def from_forecaster(
        cls,
        forecaster: HierarchicalForecaster | ForecastResult,
        node: str = "total",
        date: Any = None,
        X_future: Frame = None,
        *,
        max_change: float = 0.4,
        ax: Any = None,
    ) -> Self:
        """Plot cuts and rises of up to `max_change` from the planned price, on `date`.

        Parameters
        ----------
        forecaster : HierarchicalForecaster
            A fitted forecaster.
        node : str, default="total"
            The label of a series or a group, such as ``"store=North"``.
        date : date or int, optional
            The period to look at. By default, the first after the origin.
        X_future : DataFrame, optional
            As in :meth:`HierarchicalForecaster.forecast`.
        max_change : float, default=0.4
            The largest cut and the largest rise, as a share of the planned price.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        if not 0 < max_change < 1:
            raise ValueError(f"max_change must lie between 0 and 1, such as 0.4: {max_change}.")
        result = as_result(forecaster, X_future)
        (at,), step = result.hierarchy.find_labels([node], "node"), step_of(result, date)
        series, changes = result.hierarchy.series_under(at), max_change * np.arange(-8, 9) / 8
        factors = result.source.price_response(series, step, (1 + changes).tolist())
        forecast = factors @ result.series_forecast[step, series]
        return cls(node, result.rows.calendar.show(step), changes, forecast).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(self.changes, self.forecast, color=BLUE)
        ax.plot(0, np.interp(0, self.changes, self.forecast), "o", color=ORANGE, label="as planned")
        ax.xaxis.set_major_formatter(
            lambda change, _: f"{change:+.0%}" if abs(change) > 1e-9 else "0"
        )
        ax.set(xlabel="change from the planned price", ylabel="forecast", ylim=(0, None))
        ax.set_title(plain(f"{self.node}, {self.date}"))
        ax.legend(frameon=False)
