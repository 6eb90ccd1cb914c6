"""Train on the series that matter, and on a sample of the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skforecast_hier._panel import Keys, as_list, as_table, group
from skforecast_hier._panel._tables import read_target
from skforecast_hier._params import FRACTION, validate_params
from skforecast_hier._typing import Floats, Frame


@validate_params({"top": [FRACTION], "share": [FRACTION], "fraction": [FRACTION]})
def sample_series(
    X: Frame,
    y: Any,
    *,
    top: float = 0.03,
    within: str | Sequence[str] | None = None,
    share: float = 0.05,
    fraction: float = 0.02,
    id_col: str | Sequence[str] = "unique_id",
    random_state: Any = 0,
) -> Floats:
    """Choose whole series to train on, with weights that keep the sample unbiased.

    The large sellers are always kept, with weight 1. Each of the others is kept with the same
    chance, and weighs as much as the series that it stands for. Without those weights, a model
    learns from a panel that sells more than the real one.

    Parameters
    ----------
    X : DataFrame
        A row per series and period.
    y : array-like of shape (n_rows,)
        The sales.
    top : float, default=0.03
        The share of all series that is kept for its volume.
    within : str or list of str, optional
        Tags, such as store and sub-department, in whose groups `share` is measured.
    share : float, default=0.05
        A series with more than this share of its group's volume is kept.
    fraction : float, default=0.02
        The share of the other series that is drawn.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    random_state : int, RandomState or None, default=0
        Seeds what is drawn at random, so that the same input gives the same result.

    Returns
    -------
    ndarray of shape (n_rows,)
        Each row's sample weight, which is 0 for the series that are left out.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"unique_id": list("abcde")})
    >>> sample_series(X, [90, 1, 2, 3, 4], top=0.2, fraction=0.5)
    array([1., 0., 0., 2., 2.])
    """
    keys, series = Keys.read(as_table(X), as_list(id_col), as_list(within))
    volume = np.bincount(series, read_target(sample_series, X, y))
    kept = np.zeros(len(keys), dtype=bool)
    kept[np.argsort(-volume, kind="stable")[: int(np.ceil(top * len(keys)))]] = True
    if within is not None:
        groups, _ = group([keys.columns[name].codes for name in as_list(within)], len(keys))
        kept |= volume > share * np.bincount(groups, volume)[groups]
    weights, others = kept.astype(np.float64), np.flatnonzero(~kept)
    if n_drawn := int(np.ceil(fraction * len(others))):
        drawn = check_random_state(random_state).choice(others, n_drawn, replace=False)
        weights[drawn] = len(others) / n_drawn
    return weights[series]
