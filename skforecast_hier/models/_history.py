"""What a base model is given."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from skforecast_hier._panel import LEAST_INDEX, Panel, has_sale, latest
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.effects._effects import Effects
from skforecast_hier.features._trailing import usual_lengths
from skforecast_hier.models._seasons import seasonal_index

#: Dividing by a small effect magnifies the noise. So a cell is unobserved if its effect is under
#: this share of 1, and of the mean in this many weeks around it, as a lasting state must stay in
#: sight.
_MUTED_SHARE, _MUTED_CYCLES = 0.5, 9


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
        where it was unobserved. Returns are floored at zero, unless the sales are `signed`. They
        are divided by `effect`, so a model forecasts sales without promotions and holidays.
    raw_sales : ndarray of shape (n_series, n_periods)
        The same with the effects, without the floor, and with the values that the rules did not
        believe.
    outage : ndarray of shape (n_series, n_periods)
        True for the zeros of `sales` that turned out to be a stock-out or a long closure.
    season : ndarray of shape (n_series, n_periods + horizon) or wider
        The :func:`seasonal_index` of each cell, which is 1 where there is no season.
    effect : ndarray of shape (n_series, n_periods) or wider
        The factor of :class:`KnownEffects` on each cell, by which the forecaster multiplies a
        model's forecast. In ``predict``, it runs on through the horizon.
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
    effect: Floats
    horizon: int
    signed: bool
    seed: int
    n_held_out: int = 0

    @classmethod
    def build(
        cls,
        cleaned: Panel,
        raw_sales: Floats,
        task: Task,
        effect: Floats,
        season: Floats | None = None,
    ) -> Self:
        """Floor and divide the `cleaned` sales in place, and compute their season if need be."""
        if not task.signed:
            cleaned.sales.clip(0, out=cleaned.sales)
        cleaned = _without(cleaned, effect)
        season = _season(cleaned, task.horizon, task.signed) if season is None else season
        fields = {name: getattr(cleaned, name) for name in Panel.__annotations__}
        return cls(**fields, **task._asdict(), raw_sales=raw_sales, season=season, effect=effect)

    @property
    def volume(self) -> Floats:
        """Each series' absolute sales in the last horizon that was observed, to weigh errors."""
        recent = slice(max(self.n_periods - 2 * self.horizon, 0), self.n_periods)
        sold = np.abs(self.sales[:, recent] * self.effect[:, recent])
        last, before = sold[:, -self.horizon :], np.nansum(sold[:, : -self.horizon], axis=1)
        return np.where(np.isnan(last).all(axis=1), before, np.nansum(last, axis=1))

    def recent_season(self, series: Ints) -> Floats:
        """Give some series' mean seasonal index over the recent periods.

        Parameters
        ----------
        series : ndarray of int
            The positions of the series.
        """
        return self.season[series, : self.n_periods][
            :, -usual_lengths(self.calendar).recent :
        ].mean(axis=1)

    def hold_out(self, start: int, effects: Effects) -> tuple[Self, Self]:
        """Give the history before `start` to fit on, and all of it to forecast the rest from.

        The seasonal index of both comes from the periods before `start` alone, as `effects` must.
        """
        n_held_out = self.n_periods - start
        n_ahead = max(n_held_out, self.horizon)  # the latter if the history is under three horizons
        replay = self.with_future(n_ahead - n_held_out) if n_held_out < n_ahead else self
        replay = replace(
            replay, n_held_out=n_held_out, effect=effects.factors(replay, start + n_ahead)
        )
        if effects.sets:
            gross = replace(replay, sales=self.sales * self.effect)
            replay = _without(gross, replay.effect[:, : self.n_periods])
        replay = replace(replay, season=_season(replay.until(start), n_ahead, self.signed))
        return replay.until(start), replay

    def take(self, series: Any) -> Self:
        """Select series.

        Parameters
        ----------
        series : slice, mask or ndarray of int
            The series to keep.
        """
        selected = super().take(series)
        return replace(
            selected,
            raw_sales=self.raw_sales[series],
            season=self.season[series],
            effect=self.effect[series],
        )

    def until(self, n_periods: int) -> Self:
        """Forget the sales from a period on.

        Parameters
        ----------
        n_periods : int
            The number of periods to keep.
        """
        return replace(super().until(n_periods), raw_sales=self.raw_sales[:, :n_periods])

    def as_of(self, origin: int) -> Self:
        """Give the history as it looked at an earlier origin.

        An outage that had not ended by then could not be told from a delisting, so it is not one.

        Parameters
        ----------
        origin : int
            The last period that is to be known, counted from 0.
        """
        past = self.until(origin + 1)
        ended = np.arange(origin + 1) < latest(has_sale(past.sales))[:, -1:]
        return replace(past, outage=past.outage & ended)


def _without(panel: Any, effect: Floats) -> Any:
    """Divide a panel's sales by their effect, in place."""
    sales, is_muted = panel.sales, effect < _MUTED_SHARE
    series = np.flatnonzero(is_muted.any(axis=1))
    width = _MUTED_CYCLES * panel.calendar.short_cycle(panel.n_periods)
    around = uniform_filter1d(effect[series].clip(None, 1), width)
    is_muted[series] = effect[series] < np.maximum(_MUTED_SHARE * around, LEAST_INDEX)
    sales /= effect
    sales[is_muted] = np.nan
    return replace(panel, outage=panel.outage & ~is_muted) if is_muted.any() else panel


def _season(panel: Panel, n_ahead: int, signed: bool) -> Floats:
    """A factor means nothing for sales that cross zero, so their index is 1."""
    shape = panel.n_series, panel.n_periods + n_ahead
    return np.ones(shape, np.float32) if signed else seasonal_index(panel, n_ahead)
