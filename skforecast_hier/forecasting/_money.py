"""The prices that a forecast used, and the latest sales with theirs."""

import numpy as np

from skforecast_hier._panel import carry_forward, listing, zero_filled
from skforecast_hier._typing import Floats
from skforecast_hier._wording import argument, parameter
from skforecast_hier.forecasting._fitting import FittedHierarchy
from skforecast_hier.forecasting._partition import FittedPartition
from skforecast_hier.sales._future import Future
from skforecast_hier.sales._partition import FutureRows

#: Prices are kept in single precision. Those with at most this many decimals come back exactly.
_DECIMALS = 4


def latest_sales(fitted: FittedHierarchy, n_periods: int, n_series: int) -> Floats:
    """Give the last periods' sales as they were read, with 0 for the unobserved and the new."""
    if not n_periods:
        return np.zeros((0, n_series))
    sales = fitted.assortment.history(n_periods).sales.T
    return np.pad(zero_filled(sales), [(0, 0), (0, n_series - sales.shape[1])])


def prices_used(fitted: FittedHierarchy, future: Future, n_past: int, sales: Floats) -> Floats:
    """Give the prices of the last `n_past` periods and the steps ahead, whose `sales` are given.

    Where the future has no price, that is the regular one. A new series has its own nearest price,
    or else its predecessor's.
    """
    assortment, rows, name = fitted.assortment, future.rows, fitted.settings.schema.price
    found = assortment.partitions.collect(
        _prices, lambda key: (future.parts.get(key), name, n_past, len(sales) - n_past)
    )
    (known,) = assortment.side_by_side(found)
    prices = np.full(sales.shape, np.nan)
    decimal = known.astype(np.float64).round(_DECIMALS)
    prices[:, : known.shape[1]] = np.where(decimal.astype(known.dtype) == known, decimal, known)
    is_given = future.prices > 0
    prices[n_past + rows.period[is_given], rows.series[is_given]] = future.prices[is_given]
    prices = carry_forward(carry_forward(prices.T)[:, ::-1])[:, ::-1].T
    heir, predecessor, _ = future.successions
    prices[:, heir] = np.where(np.isnan(prices[:, heir]), prices[:, predecessor], prices[:, heir])

    if name is None and np.isnan(prices).all():
        raise ValueError(
            "Revenue needs a price, and the forecaster has none. Fit it on a table with a "
            "column of prices, name that in "
            + parameter("price_col")
            + ", and keep it among any "
            + parameter("covariates")
            + "."
        )
    if (is_unpriced := (np.isnan(prices) & (sales != 0)).any(axis=0)).any():
        raise ValueError(
            "Revenue needs a price for the series "
            f"{listing(rows.keys.labels[is_unpriced])}, which has none. Give it a "
            f"{name or 'price'!r} in " + argument("X_future") + "."
        )
    return zero_filled(prices)


def _prices(
    partition: FittedPartition,
    future: FutureRows | None,
    name: str | None,
    n_past: int,
    n_steps: int,
) -> list[Floats]:
    panel, name = partition.panel, name or next(iter(partition.effects.prices), None)
    if name is None:
        return [np.full((n_past + n_steps, panel.n_series), np.nan, dtype=np.float32)]
    prices = partition.ahead(panel, future, partition.task.horizon).covariates[name].values
    prices = prices[:, panel.n_periods - n_past : panel.n_periods + n_steps]
    return [np.broadcast_to(prices, (panel.n_series, prices.shape[1])).T]
