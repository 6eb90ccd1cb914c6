"""What a base model is given."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skforecast_hier._panel import Panel, has_sale, latest
from skforecast_hier._typing import Floats, Mask
from skforecast_hier.models._seasons import seasonal_index


class Task(NamedTuple):
    """What is to be forecast, in the same way for every partition. See :class:`History`."""

    horizon: int
    signed: bool
    seed: int


@dataclass(frozen=True, eq=False, kw_only=True)
class History(Panel):
    """The sales up to an origin, as arrays with a row per series and a column per period.

    The forecaster builds it, and a model only reads it. The last column of `sales` is the origin.

    Attributes
    ----------
    sales : ndarray of shape (n_series, n_periods)
        The sales to learn from. They are NaN before a series' first sale, where it was closed and
        where it was unobserved. Returns are floored at zero, unless the sales are `signed`.
    raw_sales : ndarray of shape (n_series, n_periods)
        The same without the floor, and with the values that the rules did not believe.
    outage : ndarray of shape (n_series, n_periods)
        True for the zeros of `sales` that turned out to be a stock-out or a long closure.
    season : ndarray of shape (n_series, n_periods + horizon) or wider
        The :func:`seasonal_index` of each cell, which is 1 where there is no season.
    covariates : dict
        Each has ``at(series, period)``, which looks cells up. In ``predict``, they run on through
        the horizon.
    keys
        Its ``labels`` are the series' ids.
    calendar
        Its ``dates(periods)`` gives the date of each period.
    horizon : int
        The number of periods to forecast. It exceeds the forecaster's own where the table may end
        just before closed days.
    signed : bool
        Whether negative values are part of the quantity, and so may be forecast.
    seed : int
        The seed for anything random.
    n_held_out : int
        How many later periods were held out to weigh the models. It is 0 in the final fit.

    Examples
    --------
    >>> from skforecast_hier import BaseModel, HierarchicalForecaster, make_retail_panel
    >>> class Printer(BaseModel):
    ...     def predict(self, history):
    ...         print(history.sales.shape, history.horizon)
    ...         return np.ones((history.horizon, history.n_series))
    >>> sales = make_retail_panel(n_items=4, n_stores=1, n_periods=30)
    >>> forecaster = HierarchicalForecaster(levels=[], horizon=10, models=[("ones", Printer())])
    >>> plan = forecaster.fit(sales.drop(columns="y"), sales["y"]).forecast()
    (4, 20) 10
    (4, 30) 10
    """

    outage: Mask
    raw_sales: Floats
    season: Floats
    horizon: int
    signed: bool
    seed: int
    n_held_out: int = 0

    @classmethod
    def build(
        cls, cleaned: Panel, raw_sales: Floats, task: Task, season: Floats | None = None
    ) -> Self:
        """Floor the `cleaned` sales in place, and compute their seasonal index if need be."""
        if not task.signed:
            cleaned.sales.clip(0, out=cleaned.sales)
        season = _season(cleaned, task.horizon, task.signed) if season is None else season
        fields = {name: getattr(cleaned, name) for name in Panel.__annotations__}
        return cls(**fields, **task._asdict(), raw_sales=raw_sales, season=season)

    @property
    def volume(self) -> Floats:
        """Each series' absolute sales in the last horizon that was observed, to weigh errors."""
        last = np.abs(self.sales[:, -self.horizon :])
        before = np.nansum(np.abs(self.sales[:, -2 * self.horizon : -self.horizon]), axis=1)
        return np.where(np.isnan(last).all(axis=1), before, np.nansum(last, axis=1))

    def hold_out(self, start: int) -> tuple[Self, Self]:
        """Give the history before `start` to fit on, and all of it to forecast the rest from.

        The seasonal index of both comes from the periods before `start` alone.
        """
        n_held_out = self.n_periods - start
        season = _season(self.until(start), max(n_held_out, self.horizon), self.signed)
        replay = replace(self, season=season, n_held_out=n_held_out)
        if n_held_out < self.horizon:  # the history is shorter than three horizons
            replay = replay.with_future(self.horizon - n_held_out)
        return replay.until(start), replay

    def take(self, series: Any) -> Self:
        """Select series."""
        selected = super().take(series)
        return replace(selected, raw_sales=self.raw_sales[series], season=self.season[series])

    def until(self, n_periods: int) -> Self:
        """Forget the sales from a period on."""
        return replace(super().until(n_periods), raw_sales=self.raw_sales[:, :n_periods])

    def as_of(self, origin: int) -> Self:
        """Give the history as it looked at an earlier origin.

        An outage that had not ended by then could not be told from a delisting, so it is not one.
        """
        past = self.until(origin + 1)
        ended = np.arange(origin + 1) < latest(has_sale(past.sales))[:, -1:]
        return replace(past, outage=past.outage & ended)


def _season(panel: Panel, n_ahead: int, signed: bool) -> Floats:
    """A factor means nothing for sales that cross zero, so their index is 1."""
    shape = panel.n_series, panel.n_periods + n_ahead
    return np.ones(shape, np.float32) if signed else seasonal_index(panel, n_ahead)
