"""From a lag model's ``features=`` to a flat list of transformers."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from skforecast_hier._errors import naming_failures
from skforecast_hier._panel import Panel, as_table, is_frame, is_number, new_frame, to_floats
from skforecast_hier._params import check_params
from skforecast_hier._typing import Frame, Ints
from skforecast_hier._wrapping import steps_of
from skforecast_hier.features._base import PanelFeatures
from skforecast_hier.features._calendar import CalendarFeatures
from skforecast_hier.features._covariates import CovariateFeatures
from skforecast_hier.features._examples import Examples, Features
from skforecast_hier.features._lags import LagFeatures

#: A user's transformer is fitted on at most this many of the history's cells.
_FITTED_CELLS = 1_000_000


def feature_steps(features: Any, horizon: int) -> list[PanelFeatures]:
    """Read ``features=``: a transformer, or a list, Pipeline or union of them."""
    if features is None:
        return [LagFeatures(horizon), CalendarFeatures(), CovariateFeatures()]
    if _has_hook(features):
        check_params(features)
        return [clone(features)]
    parts = [step for _, step in getattr(features, "transformer_list", [])] or steps_of(features)
    if isinstance(features, list | tuple):
        parts = list(features)
    elif not any(map(_has_hook, [features, *getattr(features, "get_params", dict)().values()])):
        if not hasattr(features, "transform"):
            raise TypeError(f"features takes transformers, but got {features!r}.")
        return [FrameFeatures(clone(features))]
    elif not parts or (steps_of(features) and not all(_has_hook(p) or steps_of(p) for p in parts)):
        raise TypeError(
            f"features cannot pass this package's features on to another step: {features!r}. "
            "Put that one in a Pipeline with the regressor, and pass the Pipeline as estimator."
        )
    return [
        step
        for part in parts
        if part not in ("drop", "passthrough")
        for step in feature_steps(part, horizon)
    ]


def _has_hook(step: Any) -> bool:
    return hasattr(step, "transform_panel")


class FrameFeatures(PanelFeatures):
    """Any transformer of long frames, as a step of ``features=``.

    It gets ``unique_id``, ``ds``, the tags and the covariates of some cells, and never the sales.
    Its output's new or changed columns of numbers become features.
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit_panel(self, panel: Panel) -> None:
        """Fit on the observed cells, and find out which columns to keep."""
        series, period = np.nonzero(~np.isnan(panel.sales))
        rows = np.sort(np.random.default_rng(0).permutation(len(series))[:_FITTED_CELLS])
        self._kept: list[str] = []
        if len(rows):
            given = self._frame(panel, series[rows], period[rows])
            with naming_failures("transformer", repr(self.transformer)):
                self.transformer.fit(given)
            own, before = self._transform(given), self._numbers(given)
            unchanged = [
                k for k in before if k in own and np.array_equal(own[k], before[k], equal_nan=True)
            ]
            self._kept = [name for name in own if name not in unchanged]

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        """Transform the frame of the examples' cells."""
        if not len(examples) or not self._kept:
            return dict.fromkeys(self._kept, np.empty(0))
        own = self._transform(self._frame(panel, examples.series, examples.period))
        return {name: own[name] for name in self._kept}

    def _frame(self, panel: Panel, series: Ints, period: Ints) -> Frame:
        return new_frame(panel.cell_columns(series, period), panel.calendar.backend)

    def _transform(self, frame: Frame) -> Features:
        with naming_failures("transformer", repr(self.transformer)):
            output = self.transformer.transform(as_table(frame).clone().to_native())
            if output.shape[0] != len(frame):
                raise ValueError(f"It returned {output.shape[0]:,} rows for {len(frame):,}.")
            return self._numbers(output)

    def _numbers(self, table: Any) -> Features:
        if is_frame(table):
            columns = map(as_table(table).get_column, table.columns)
            return {str(c.name): to_floats(c) for c in columns if is_number(c)}
        values = np.asarray(table.toarray() if issparse(table) else table, dtype=np.float64)
        name = type(self.transformer).__name__.lower()
        return {f"{name}{i}": column for i, column in enumerate(values.reshape(len(values), -1).T)}
