"""Features of the date."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from skforecast_hier._panel import Panel, date_parts, listing
from skforecast_hier._params import COUNT, Constraints
from skforecast_hier._typing import Array
from skforecast_hier.features._base import DateFeatures
from skforecast_hier.features._examples import Examples, Features


def _easter(dates: Array) -> Array:
    days = date_parts.days_from_easter(dates)
    return np.where(np.abs(days) <= 31, days, 99)


PARTS: dict[str, Callable[[Array], Array]] = {
    "hour": date_parts.hour,
    "day_of_week": date_parts.day_of_week,
    "day_of_month": date_parts.day_of_month,
    "day_of_year": date_parts.day_of_year,
    "week_of_month": date_parts.week_of_month,
    "iso_week": date_parts.iso_week,
    "iso_year": date_parts.iso_year,
    "month": date_parts.month,
    "year": date_parts.year,
    "days_from_easter": _easter,
}
#: The default parts, each with the lengths of a period, in days, that it suits.
_DEFAULTS = {
    "hour": (0, 1),
    "day_of_week": (0, 7),
    "day_of_month": (0, 28),
    "day_of_year": (0, 28),
    "days_from_easter": (0, 32),
    "month": (0, 365),
}


class CalendarFeatures(DateFeatures):
    """Add parts of each row's date, by the local clock.

    Parameters
    ----------
    parts : list of str, optional
        Any of ``hour``, ``day_of_week`` (0 is Monday), ``day_of_month``, ``day_of_year``,
        ``week_of_month``, ``iso_week``, ``iso_year``, ``month``, ``year`` and
        ``days_from_easter`` (99 beyond 31 days). By default, those that recur and suit the length
        of a period; with integer time there are none.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Attributes
    ----------
    parts_ : list of str

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"ds": pd.to_datetime(["2019-12-23", "2019-12-30"])})
    >>> CalendarFeatures(["iso_year", "iso_week"]).fit_transform(X)
       iso_year  iso_week  _period
    0    2019.0      52.0  18253.0
    1    2020.0       1.0  18260.0
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "parts": [list, tuple, None],
        "time_col": [str],
        "freq": [str, COUNT, None],
    }

    def __init__(
        self,
        parts: Sequence[str] | None = None,
        *,
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.parts = parts
        self.time_col = time_col
        self.freq = freq

    def fit_panel(self, panel: Panel) -> None:
        if self.parts is None:
            length = panel.calendar.days
            suited = [part for part, (low, high) in _DEFAULTS.items() if low <= length < high]
            self.parts_ = [part for part in suited if part not in panel.explained]
            return
        super().fit_panel(panel)
        if unknown := set(self.parts) - set(PARTS):
            raise ValueError(f"parts has {listing(unknown)}. Choose from {listing(PARTS, 20)}.")
        self.parts_ = list(self.parts)

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        first, last = examples.period.min(initial=0), examples.period.max(initial=0)
        dates = panel.calendar.dates(np.arange(first, last + 1))
        return {part: PARTS[part](dates)[examples.period - first] for part in self.parts_}
