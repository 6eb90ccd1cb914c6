"""The seasonal index, which the forecaster computes once and gives to every base model."""

import numpy as np

from skforecast_hier._panel import LEAST_INDEX, Panel, cycle_profile, for_blocks, profile_drift
from skforecast_hier._typing import Floats
from skforecast_hier.models._first_year import first_year_excess
from skforecast_hier.models._yearly import YearlyIndex

#: So that nothing jumps, the first year's index fades in and then gives way to the tested one.
#: These are the shares of the two at these lengths of the history in years.
_YEARS, _SHARES = (0.75, 1, 1.125), [(0, 1, 0), (0, 0, 1)]


def seasonal_index(history: Panel, n_ahead: int) -> Floats:
    """Give the factor by which the season moves each series, in each period.

    It is the product of a profile over the week, for days and hours, and of a yearly index, which
    fades in from nine months of history. Each borrows from the series' groups as far as that helps.

    Parameters
    ----------
    history : History, or a forecaster's ``history_``
        Sales that are not signed.
    n_ahead : int
        The number of periods after the history.

    Returns
    -------
    ndarray of shape (n_series, n_periods + n_ahead)

    Examples
    --------
    >>> import pandas as pd
    >>> from skforecast_hier import HierarchicalForecaster
    >>> X = pd.DataFrame({"unique_id": "tea", "ds": pd.date_range("2024-01-01", periods=28)})
    >>> y = [5, 5, 5, 5, 10, 30, 10] * 4
    >>> forecaster = HierarchicalForecaster(levels=[], horizon=1).fit(X, y)
    >>> seasonal_index(forecaster.history_, n_ahead=7)[0, -7:].round(1)
    array([0.5, 0.5, 0.5, 0.5, 1. , 3. , 1. ], dtype=float32)
    """
    sales = np.where(False if history.outage is None else history.outage, np.nan, history.sales)
    clock = history.calendar.clock_periods(history.n_periods + n_ahead)
    if clock is None:
        return _index(sales, history, n_ahead)
    # Shoppers follow the local clock, so the index is made on that, and then looked up.
    past = clock[: history.n_periods]
    local = np.full((history.n_series, past.max() + 1), np.nan)
    local[:, past] = sales
    return _index(local, history, clock.max() - past.max())[:, clock]


def _index(sales: Floats, history: Panel, n_ahead: int) -> Floats:
    calendar, n_periods = history.calendar, sales.shape[1]
    cycle = calendar.short_cycle(n_periods)
    index = np.ones((history.n_series, n_periods + n_ahead), dtype=np.float32)
    if cycle > 1:
        index[:] = cycle_profile(sales, cycle)[:, np.arange(index.shape[1]) % cycle]
        index *= profile_drift(sales / index[:, :n_periods], cycle, n_ahead)
        sales /= index[:, :n_periods]
    if not calendar.seasons:
        return index
    year = calendar.seasons[-1]
    untested, tested = (np.interp(n_periods / year, _YEARS, shares) for shares in _SHARES)
    if untested:
        excess = first_year_excess(sales, history.keys.groupings(), year, n_ahead)
    yearly = YearlyIndex(sales, history, n_ahead, cycle) if tested else None

    def apply(block: slice) -> None:
        factor = 1 + untested * excess[block] if untested else 1
        factor = factor + tested * (yearly.index(block) - 1) if yearly else factor
        index[block] *= np.maximum(factor, LEAST_INDEX)

    for_blocks(apply, *index.shape)
    return index
