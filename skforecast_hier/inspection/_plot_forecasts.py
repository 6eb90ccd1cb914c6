"""Plots of forecasts, their accounts and their errors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import as_table
from skforecast_hier._typing import Array, Floats, Frame, Mask
from skforecast_hier.forecasting import ForecastResult, HierarchicalForecaster
from skforecast_hier.forecasting._forecaster import as_result, assortment_of
from skforecast_hier.inspection._account import explain_forecast, step_of
from skforecast_hier.inspection._display import (
    BLUE,
    GREY,
    ORANGE,
    Display,
    concise_dates,
    grouped_bars,
    legend_below,
    plain,
)
from skforecast_hier.metrics import evaluate


def node_history(
    forecaster: HierarchicalForecaster, result: ForecastResult, node: str, n_periods: int
) -> tuple[int, Array, Floats]:
    """Give a node's position, the dates of its latest sales and its forecast, and those sales."""
    (at,) = result.hierarchy.find_labels([node], "node")
    past = assortment_of(forecaster).history(n_periods)
    members = result.hierarchy.series_under(at)
    sales = past.sales[members[members < past.n_series]]
    history = np.where(np.isnan(sales).all(axis=0), np.nan, np.nansum(sales, axis=0))
    return at, result.rows.calendar.dates(np.arange(-len(history), len(result.forecast))), history


@dataclass(eq=False)
class ForecastDisplay(Display):
    """A node's history, its forecast and an interval.

    A cross marks a period in which most of the node's series count as unobserved, such as a
    stock-out, a closure or a spike.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[["store"]], horizon=4)
    >>> forecaster = forecaster.fit(sales.drop(columns="y"), sales["y"])
    >>> ForecastDisplay.from_forecaster(forecaster, "store=S1").ax_.get_title()
    'store=S1'
    """

    node: str
    dates: Array
    history: Floats
    is_set_aside: Mask
    forecast: Floats
    base_forecast: Floats
    interval: Floats
    coverage: float

    @classmethod
    def from_forecaster(
        cls,
        forecaster: HierarchicalForecaster,
        node: str = "total",
        X_future: Frame = None,
        *,
        coverage: float = 0.8,
        n_periods: int = 120,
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
        coverage : float, default=0.8
            The chance that the interval holds the sales.
        n_periods : int, default=120
            How many of the latest periods of sales to show.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        result = forecaster.forecast_result(X_future)
        at, dates, history = node_history(forecaster, result, node, n_periods)
        columns = result.columns([(1 - coverage) / 2, (1 + coverage) / 2])
        forecast, base, *interval = (values[:, at] for values in columns.values())
        flags = assortment_of(forecaster).set_aside(len(history))
        members = result.hierarchy.series_under(at)
        is_set_aside = 2 * flags[members[members < len(flags)]].sum(axis=0) > len(members)
        shown = history, is_set_aside, forecast, base, np.array(interval)
        return cls(node, dates, *shown, coverage).plot(ax)

    def _draw(self, ax: Any) -> None:
        past, ahead = np.split(self.dates, [len(self.history)])
        if not np.isnan(self.history).all():
            ax.plot(past, self.history, color=GREY, linewidth=1.2, label="sales")
        if (aside := self.is_set_aside).any():
            ax.plot(past[aside], self.history[aside], "x", color="crimson", label="set aside")
        ax.fill_between(
            ahead,
            *self.interval,
            color=BLUE,
            alpha=0.2,
            linewidth=0,
            label=f"{self.coverage:.0%} interval",
        )
        ax.plot(ahead, self.base_forecast, color=ORANGE, linestyle=":", label="base forecast")
        ax.plot(ahead, self.forecast, color=BLUE, marker=".", label="forecast")
        ax.set_title(plain(self.node))
        legend_below(ax)
        concise_dates(ax, self.dates)


@dataclass(eq=False)
class ExplanationDisplay(Display):
    """The result of :func:`explain_forecast`, as a waterfall.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=4)
    >>> forecaster = forecaster.fit(sales.drop(columns="y"), sales["y"])
    >>> display = ExplanationDisplay.from_forecaster(forecaster)
    >>> display.ax_.get_yticklabels()[-1].get_text()
    'forecast'
    """

    account: Frame
    max_terms: int = 10

    @classmethod
    def from_forecaster(
        cls,
        forecaster: HierarchicalForecaster | ForecastResult,
        node: str = "total",
        date: Any = None,
        X_future: Frame = None,
        *,
        detail: bool = False,
        max_terms: int = 10,
        ax: Any = None,
    ) -> Self:
        """Explain one node and date, with the `max_terms` largest terms apart.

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
        detail : bool, default=False
            Whether to open up the base models, as in :func:`explain_forecast`.
        max_terms : int, default=10
            How many of the largest terms get a bar of their own. The others share one.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        result = as_result(forecaster, X_future)
        display = cls(explain_forecast(result, node, date, detail=detail), max_terms).plot(ax)
        display.ax_.set_title(plain(f"{node}, {result.rows.calendar.show(step_of(result, date))}"))
        return display

    def _draw(self, ax: Any) -> None:
        table = as_table(self.account)
        first, *middle, base, change, last = zip(table["term"], table["amount"], strict=True)
        middle.sort(key=lambda term: -abs(term[1]))
        if rest := middle[self.max_terms :]:
            middle[self.max_terms :] = [(f"{len(rest)} others", sum(amount for _, amount in rest))]
        total, terms = 0.0, [first, *middle, base, change, last]
        decimals = 1 if abs(first[1]) >= 100 else 2
        for row, term in enumerate(terms):
            total += (amount := term[1])
            if term in (first, base, last):
                ax.plot(total, row, "D", color=GREY)
                text, right = f"{total:,.{decimals}f}", total
            else:
                ax.barh(row, amount, left=total - amount, color=BLUE if amount > 0 else ORANGE)
                text, right = f"{amount:+z,.{decimals}f}", max(total, total - amount)
            ax.annotate(text, (right, row), (7, 0), textcoords="offset points", va="center")
        ax.set_yticks(range(len(terms)), [plain(name) for name, _ in terms])
        ax.use_sticky_edges = False
        ax.margins(x=0.15)
        ax.invert_yaxis()
        ax.set_xlabel("sales")


@dataclass(eq=False)
class ErrorDisplay(Display):
    """One score from :func:`evaluate`, by level and selling class.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, backtest, make_retail_panel
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=4)
    >>> results = backtest(forecaster, sales.drop(columns="y"), sales["y"], cv=1)
    >>> ErrorDisplay.from_backtest(results, "bias").ax_.get_xlabel()
    'bias'
    """

    scores: Frame
    metric: str = "wape"
    within: str = "selling_class"

    @classmethod
    def from_backtest(
        cls, results: Frame, metric: str = "wape", *, within: str = "selling_class", ax: Any = None
    ) -> Self:
        """Plot a backtest's `metric` by level, with a bar for each group of `within`.

        Parameters
        ----------
        results : DataFrame
            The result of :func:`backtest` or :func:`track`.
        metric : str, default="wape"
            A column of :func:`evaluate`, such as ``"bias"`` or ``"wrmsse"``.
        within : str, default="selling_class"
            What each level is broken down by, such as ``"step"``.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        return cls(evaluate(results, by=["level", within]), metric, within).plot(ax)

    def _draw(self, ax: Any) -> None:
        table = as_table(self.scores)
        values = {
            (level, bar): value
            for level, bar, value in table.select("level", self.within, self.metric).rows()
        }
        levels = list(dict.fromkeys(level for level, _ in values))
        shown = sorted({bar for _, bar in values} - {"none"})
        grouped_bars(
            ax,
            levels,
            {str(bar): [values.get((level, bar)) or 0 for level in levels] for bar in shown},
        )
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set_xlabel(self.metric)
        ax.legend(title=self.within.replace("_", " "), frameon=False)
