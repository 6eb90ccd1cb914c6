"""The default base models."""

from typing import Any

from sklearn.base import clone

from skforecast_hier.models._base import BaseModel
from skforecast_hier.models._lag import LagModel
from skforecast_hier.models._smoothing import SmoothingModel


def default_models(estimator: Any = None, **options: Any) -> list[tuple[str, BaseModel]]:
    """Give the named base models that ``models=None`` stands for.

    They are unlike on purpose, so that their errors differ. ``"level"`` is a :class:`LagModel`,
    ``"season"`` is a seasonal one, and ``"smoothing"`` is a :class:`SmoothingModel`.

    Parameters
    ----------
    estimator : regressor or Pipeline, optional
        The regressor of the two lag models, each of which gets its own copy.
    **options
        Their ``features``, ``scale``, ``per_step`` and ``max_train_rows``.

    Examples
    --------
    >>> default_models(per_step=True)[1:]
    [('season', LagModel(per_step=True, seasonal=True)), ('smoothing', SmoothingModel())]
    """
    return [
        ("level", clone(LagModel(estimator, **options))),
        ("season", clone(LagModel(estimator, seasonal=True, **options))),
        ("smoothing", SmoothingModel()),
    ]
