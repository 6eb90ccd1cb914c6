"""Ready-made feature sets."""

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from skforecast_hier.features._calendar import CalendarFeatures
from skforecast_hier.features._lags import LagFeatures
from skforecast_hier.features._price import PriceFeatures


def make_short_features(horizon: int, price_col: str | None = None, **columns: Any) -> Pipeline:
    """Give the short weekly feature set, after the one that won a retailer's study.

    It has lag 1, last month's mean, and the mean of the last half year as the baseline quantity;
    the month, the week of the year and the week of the month; and the price features. The study
    does not list its whole set, so this is an approximation.

    Parameters
    ----------
    horizon : int
        The number of periods to forecast.
    price_col : str, optional
        Without it, there are no price features.
    **columns
        ``id_col``, ``time_col`` and ``freq``.

    Returns
    -------
    Pipeline
        A step for another Pipeline, or ``features=`` of :class:`HierarchicalForecaster`.

    Examples
    --------
    >>> list(make_short_features(8, "price").named_steps)
    ['lagfeatures', 'calendarfeatures', 'pricefeatures']
    """
    dates = {name: value for name, value in columns.items() if name != "id_col"}
    return make_pipeline(
        LagFeatures(horizon, lags=[1], windows=[4, 26], extras=[], **columns),
        CalendarFeatures(["month", "iso_week", "week_of_month"], **dates),
        *([PriceFeatures(price_col, **columns)] if price_col else []),
    )
