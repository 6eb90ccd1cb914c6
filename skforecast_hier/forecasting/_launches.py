"""Forecasts for series without any sales, from their tags and from earlier launches."""

import numpy as np

from skforecast_hier._panel._grids import ratio
from skforecast_hier._panel._keys import Keys
from skforecast_hier._typing import Floats, Mask

_ROUNDS = 3
_PRIOR_LAUNCHES = 3


def launch_forecasts(
    keys: Keys, forecast: Floats, live: Mask, recent: Floats, opening: Floats
) -> Floats:
    """Give every series the forecast of a new one with its tags.

    The live series' forecasts are fitted as a product of one effect per tag, which gives what an
    established series would sell, season included. That is scaled by how earlier launches in the
    same groups opened, against what their tags suggest.

    Parameters
    ----------
    forecast : ndarray of shape (horizon, n_series)
    live : ndarray of shape (n_series,)
        The series whose forecasts count.
    recent, opening : ndarray of shape (n_series,)
        Mean sales lately, and in the first periods; NaN for a series that was not seen to launch.
    """
    groupings = sorted(keys.groupings(), key=np.max)

    def by_tags(values: Floats) -> Floats:
        fitted = np.ones(len(keys))
        for groups in groupings * _ROUNDS:
            sold, expected = (np.bincount(groups, np.where(live, v, 0)) for v in (values, fitted))
            fitted *= ratio(sold, expected, 1)[groups]
        return fitted

    launched = ~np.isnan(opening)
    expected, scale = by_tags(recent.clip(0)), np.ones(len(keys))
    prior = _PRIOR_LAUNCHES * (expected[launched].mean() if launched.any() else 0)
    for groups in groupings:
        sold, due = (
            np.bincount(groups, np.where(launched, v, 0)) for v in (opening, expected * scale)
        )
        scale *= ratio(sold.clip(0) + prior, due + prior, 1)[groups]
    return np.array([by_tags(period.clip(0)) for period in forecast]) * scale
