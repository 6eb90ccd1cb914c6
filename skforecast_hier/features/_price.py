"""Features of the price in the forecast period."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.ndimage import maximum_filter1d

from skforecast_hier._panel import Panel, as_list, latest, ratio, zero_filled
from skforecast_hier._params import COUNT, FRACTION, PANEL_COLUMNS, Constraints
from skforecast_hier.features._base import resolve
from skforecast_hier.features._covariates import KnownInAdvance
from skforecast_hier.features._examples import Examples, Features
from skforecast_hier.features._trailing import usual_lengths


class PriceFeatures(KnownInAdvance):
    """Add each row's own price against its reference price.

    The columns are the ``price_reference``; the ``price_ratio`` to it; the ``price_change``, as a
    ratio to the previous period's price; and the ``price_type``: 0 for regular, 1 for a promotion,
    and 2 for a markdown, which is a discount that has lasted more than a third of the `window`.

    Parameters
    ----------
    price_col : str, default="price"
        The column of prices.
    reference_col : str, optional
        A column of regular prices. By default, the reference is the highest price in the `window`.
    window : int, optional
        How many periods, up to the row's own, the reference looks at. By default about a quarter,
        or a year for months.
    discount : float, default=0.05
        How far below its reference a price must be not to count as regular.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"unique_id": "tea", "ds": [1, 2, 3], "price": [4.0, 3.0, 4.0]})
    >>> PriceFeatures().fit_transform(X)[["price_ratio", "price_type"]]
       price_ratio  price_type
    0         1.00         0.0
    1         0.75         1.0
    2         1.00         0.0
    """

    _kind = "price"
    _parameter_constraints: ClassVar[Constraints] = {
        "price_col": [str],
        "reference_col": [str, None],
        "window": [COUNT, None],
        "discount": [FRACTION],
        **PANEL_COLUMNS,
    }

    def __init__(
        self,
        price_col: str = "price",
        *,
        reference_col: str | None = None,
        window: int | None = None,
        discount: float = 0.05,
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.price_col = price_col
        self.reference_col = reference_col
        self.window = window
        self.discount = discount
        self.id_col = id_col
        self.time_col = time_col
        self.freq = freq

    def _wanted(self, names: Sequence[str]) -> list[str]:
        return [resolve(names, name) for name in (self.price_col, *as_list(self.reference_col))]

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        grids = [panel.covariates[name].values for name in self._numeric(panel)]
        price, *given = (np.broadcast_to(grid, (panel.n_series, grid.shape[1])) for grid in grids)
        window = self.window or usual_lengths(panel.calendar).recent
        trailing = {"size": window, "origin": (window - 1) // 2, "mode": "nearest"}
        reference = given[0] if given else maximum_filter1d(zero_filled(price), **trailing)
        share = ratio(price, reference)
        cells = examples.series, examples.period
        discounted_for = examples.period - latest(~(share < 1 - self.discount))[cells]
        return {
            "price_reference": np.where(np.isnan(price[cells]), np.nan, reference[cells]),
            "price_ratio": share[cells],
            "price_change": ratio(
                price[cells], price[examples.series, (examples.period - 1).clip(0)]
            ),
            "price_type": np.digitize(discounted_for, [0, max(window / 3, 1)], right=True),
        }
