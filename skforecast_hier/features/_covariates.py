"""Features of covariates that are known in advance, against their own past."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from skforecast_hier._panel import (
    STEP,
    Covariate,
    Panel,
    Rows,
    Table,
    as_list,
    is_number,
    latest,
    listing,
    other_columns,
    ratio,
    require_columns,
    zero_filled,
)
from skforecast_hier._params import PANEL_COLUMNS, Constraints
from skforecast_hier.features._base import PanelFeatures, resolve
from skforecast_hier.features._examples import Examples, Features
from skforecast_hier.features._trailing import Trailing, usual_lengths


class KnownInAdvance(PanelFeatures):
    """Base class of the transformers that compare a covariate with its earlier values.

    Those come from the rows of `fit`, and for later periods from the frame being transformed.
    """

    #: What the columns are declared to be. By default it is guessed.
    _kind: ClassVar[str | None] = None

    def _wanted(self, names: Sequence[str]) -> list[str]:
        """Choose the columns to use, among `names`."""
        raise NotImplementedError

    def _read_history(self, table: Table, rows: Rows, y: Any) -> Panel:
        others = other_columns(table, self.time_col, *rows.keys.id_cols)
        names = self._wanted([name for name in others if is_number(table[name])])
        require_columns(table, names, f"{type(self).__name__} needs it.")
        everywhere = np.ones(len(rows), dtype=bool)
        covariates = {
            name: Covariate.read(table[name], rows, everywhere, kind=self._kind) for name in names
        }
        return Panel(rows.keys, rows.calendar, np.broadcast_to(np.nan, rows.shape), covariates)

    def _examples(self, table: Table, rows: Rows) -> tuple[Panel, Examples]:
        panel, examples = super()._examples(table, rows)
        rows.check_within(0, 2 * panel.n_periods + 1000, "the span around the dates seen in fit")
        later = np.flatnonzero(rows.period >= panel.n_periods)
        ahead = rows.take(later).shifted(panel.n_periods)
        covariates = {
            name: past.ahead(table[name][later], ahead, ahead.shape[1]) if len(later) else past
            for name, past in panel.covariates.items()
        }
        return replace(panel, covariates=covariates), examples

    def _numeric(self, panel: Panel) -> list[str]:
        names = [name for name, grid in panel.covariates.items() if grid.categories is None]
        wanted = self._wanted(names)
        if absent := [name for name in wanted if name not in names]:
            raise ValueError(
                f"{type(self).__name__} needs {listing(absent)} among the numeric covariates, "
                f"which are {names}."
            )
        return wanted


class CovariateFeatures(KnownInAdvance):
    """Add how each covariate differs from its own past.

    A quantity that persists, such as a price, is divided by its previous value and by its means
    over the last quarter and year. An event, such as a promotion, gets its difference from the
    last quarter's mean, its previous value, and how long it has been on.

    Parameters
    ----------
    columns : list of str, optional
        By default, every numeric covariate that changes within a series.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Attributes
    ----------
    columns_ : list of str

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"unique_id": "tea", "ds": [1, 2, 3, 4], "promo": [0, 1, 1, 0]})
    >>> CovariateFeatures().fit_transform(X)["promo_run"].tolist()
    [0.0, 1.0, 2.0, 0.0]
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "columns": [list, tuple, None],
        **PANEL_COLUMNS,
    }

    def __init__(
        self,
        columns: Sequence[str] | None = None,
        *,
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.columns = columns
        self.id_col = id_col
        self.time_col = time_col
        self.freq = freq

    def _read_history(self, table: Table, rows: Rows, y: Any) -> Panel:
        if self.columns is None and STEP in table.columns:
            raise ValueError(
                "After LagFeatures, CovariateFeatures would take the lags for covariates known in "
                "advance, and leak later sales. Put it first, or list the covariates in columns=."
            )
        return super()._read_history(table, rows, y)

    def _wanted(self, names: Sequence[str]) -> list[str]:
        return (
            list(names)
            if self.columns is None
            else [resolve(names, c) for c in as_list(self.columns)]
        )

    def fit_panel(self, panel: Panel) -> None:

        def changes(name: str) -> bool:
            values = panel.covariates[name].values
            return bool((np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).any())

        self.columns_ = [
            name
            for name in self._numeric(panel)
            if self.columns or (changes(name) and name not in panel.explained)
        ]

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        features, period, length = {}, examples.period, usual_lengths(panel.calendar)
        for name in self.columns_:
            covariate = panel.covariates[name]
            series = examples.series * (len(covariate.values) > 1)
            values = covariate.values if covariate.rest is None else zero_filled(covariate.values)
            past = Trailing(values, series)
            now, before = past.value(period), past.value(period - 1)
            recent = past.mean(period - 1, length.recent)
            if covariate.rest is None:
                features[f"{name}_over_previous"] = ratio(now, before)
                features[f"{name}_over_recent"] = ratio(now, recent)
                features[f"{name}_over_usual"] = ratio(now, past.mean(period - 1, length.year))
            else:
                features[f"{name}_minus_recent"] = now - recent
                features[f"{name}_previous"] = before
                features[f"{name}_run"] = period - latest(values == 0)[series, period]
        return features
