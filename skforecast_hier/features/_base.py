"""What the transformers of long frames share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skforecast_hier._panel import (
    CUTOFF,
    PERIOD,
    SKIPPED,
    Coded,
    Panel,
    Rows,
    Table,
    as_list,
    as_table,
    is_number,
    new_frame,
    require_columns,
    to_floats,
    with_index_of,
)
from skforecast_hier._params import Constraints, validated
from skforecast_hier._typing import Array, Frame
from skforecast_hier.features._examples import Examples, Features, in_blocks, joined, safe_name


class PanelFeatures(TransformerMixin, BaseEstimator):
    """Base class of the transformers that add features to a long frame.

    The output is all numbers. Text and keys become codes, with -1 for what is empty or new. The
    time column becomes the reserved period, which the next transformer reads in its place, so
    they chain in any order.

    To write your own for ``features=`` of the forecaster or a :class:`LagModel`, subclass this and
    define :meth:`transform_panel`. The model calls it on the history that it has already decoded,
    and only for the cells that it needs.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, LagFeatures, make_retail_panel
    >>> class Peak(PanelFeatures):
    ...     def transform_panel(self, panel, examples):
    ...         peak = np.fmax.accumulate(panel.sales, axis=1)  # it only looks back
    ...         return {"peak": peak[examples.series, examples.origin] / examples.scale}
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=60)
    >>> features = [LagFeatures(2), Peak()]
    >>> forecaster = HierarchicalForecaster(levels=[[]], horizon=2, features=features)
    >>> "peak" in forecaster.fit(sales.drop(columns="y"), sales["y"]).estimator_.feature_names_in_
    True
    """

    id_col: str | Sequence[str] = "unique_id"
    time_col: str = "ds"
    freq: str | int | None = None
    _parameter_constraints: ClassVar[Constraints] = {}

    def fit_panel(self, panel: Panel) -> None:
        """Learn what the features need from the :class:`History`. By default, nothing.

        Parameters
        ----------
        panel : History
            The sales and the covariates to learn from.
        """

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        """Compute this transformer's own columns, for a block of the series at a time.

        Parameters
        ----------
        panel : History
            In training it has sales after a row's origin too, which the row must not use.
        examples
            It has arrays with a value per row, of which there may be none. ``series`` and
            ``period`` say which cell is to be forecast, ``origin`` is the last period whose sales
            the row may know, and ``scale`` is what to divide an amount of sales by.

        Returns
        -------
        dict
            An array of numbers with a value per row, by the name of its column.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method transform_panel.")

    def _read_history(self, table: Table, rows: Rows, y: Any) -> Panel:
        """Keep what later rows need of the training rows."""
        return Panel(rows.keys, rows.calendar, np.empty((len(rows.keys), 0)), {})

    def _examples(self, table: Table, rows: Rows) -> tuple[Panel, Examples]:
        """Give the panel that the features of these rows come from."""
        return self._past.extended(rows.keys), Examples(rows.series, rows.period, rows.period - 1)

    def required_tags(self) -> list[str]:
        """Name the columns that describe a series and are needed in ``panel.keys``."""
        return []

    @validated
    def _fit(self, X: Frame, y: Any) -> tuple[Table, Rows, dict[str, Coded]]:
        table = as_table(X)
        validate_data(self, X, skip_check_array=True)
        rows = self._read_rows(table)
        self._past = self._read_history(table, rows, y)
        self.fit_panel(self._past)
        rows = replace(rows, keys=self._past.keys)
        unused = {self.time_col, PERIOD, CUTOFF, SKIPPED}
        self._passed = [name for name in table.columns if name not in unused]
        text = self._read_text(table, rows)
        self._vocabulary = {name: column.take(slice(0)) for name, column in text.items()}
        panel, examples = self._examples(table[:1], rows.take(slice(1)))
        own = self.transform_panel(panel.take(slice(1)), examples.take(slice(0)))
        self._names = list(joined([dict.fromkeys(self._passed), own, {PERIOD: None}]))  # type: ignore[list-item,dict-item]
        return table, rows, text

    def fit(self, X: Frame, y: Any = None) -> Self:
        """Learn the calendar and the codes, and keep the history that the features need.

        Parameters
        ----------
        X : DataFrame
            A row per series and period.
        y : array-like of shape (n_rows,), optional
            The sales. Only :class:`LagFeatures` uses them.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: Frame, y: Any = None) -> Frame:
        """Do as ``fit(X, y).transform(X)``, but decode the frame only once.

        Parameters
        ----------
        X : DataFrame
            A row for each series and period, with the id, the date, the tags and the covariates.
        y : array-like of shape (n_rows,), optional
            The sales. An empty value is unobserved.
        """
        return self._output(*self._fit(X, y))

    def transform(self, X: Frame) -> Frame:
        """Give a frame of numbers with the rows of `X`: its columns, and the features.

        Parameters
        ----------
        X : DataFrame
            A row for each series and period, with the id, the date, the tags and the covariates.
        """
        check_is_fitted(self)
        table = as_table(X)
        require_columns(table, self._passed, "It was there in fit, so it is needed here too.")
        rows = self._locate_rows(table)
        return self._output(table, rows, self._read_text(table, rows, self._vocabulary))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of the output.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the columns that came in. By default, those seen in `fit`.
        """
        check_is_fitted(self)
        return np.array(self._names, dtype=object)

    def _read_rows(self, table: Table) -> Rows:
        id_cols = [resolve(table, name) for name in as_list(self.id_col)]
        return Rows.read(table, id_cols, self.time_col, self.required_tags(), self.freq)

    def _locate_rows(self, table: Table) -> Rows:
        keys = self._past.keys.only(self.required_tags())
        return Rows.locate(table, keys, self._past.calendar, self.time_col)

    def _read_text(self, table: Table, rows: Rows, names: Any = None) -> dict[str, Coded]:
        names = [n for n in self._passed if not is_number(table[n])] if names is None else names
        known = rows.keys.columns
        return {
            n: known[n].spread(rows.series) if n in known else Coded.read(table[n]) for n in names
        }

    def _columns(self, table: Table, rows: Rows, text: dict[str, Coded]) -> Features:
        passed = {}
        for name in self._passed:
            if name in text:
                vocabulary = self._vocabulary[name]
                codes = vocabulary.extended(text[name]).codes
                if name not in rows.keys.id_cols:  # new series must stay apart for the next step
                    codes[codes >= len(vocabulary.values)] = -1
                passed[name] = codes
            else:
                values = table[name].to_numpy()
                plain = values.dtype.kind in "iuf" and not np.isinf(values).any()
                passed[name] = values if plain else rows.finite(to_floats(table[name]), name)
        own = self._table(*self._examples(table, rows))
        return joined([passed, own, {PERIOD: rows.calendar.numbers(rows.period)}])

    def _table(self, panel: Panel, examples: Examples) -> Features:
        return in_blocks(self.transform_panel, panel, examples)

    def _output(self, table: Table, rows: Rows, text: dict[str, Coded]) -> Frame:
        frame = new_frame(self._columns(table, rows, text), table.implementation, keep_nan=True)
        return with_index_of(frame, table.to_native())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_names")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class DateFeatures(PanelFeatures):
    """Base class of the transformers that need no series: their rows may be any at all."""

    def _read_rows(self, table: Table) -> Rows:
        return Rows.read_dates(table, self.required_tags(), self.time_col, self.freq)

    def _locate_rows(self, table: Table) -> Rows:
        return Rows.read_dates(table, self.required_tags(), self.time_col, self._past.calendar)

    def _examples(self, table: Table, rows: Rows) -> tuple[Panel, Examples]:
        panel = replace(self._past, keys=rows.keys, sales=np.empty((len(rows.keys), 0)))
        return panel, Examples(rows.series, rows.period, rows.period - 1)

    def _table(self, panel: Panel, examples: Examples) -> Features:
        return {k: v.astype(np.float32) for k, v in self.transform_panel(panel, examples).items()}

    def fit_panel(self, panel: Panel) -> None:
        if not panel.calendar.dated:
            raise ValueError(
                f"{type(self).__name__} needs dates in {self.time_col!r}, not integers."
            )


def resolve(names: Any, name: str) -> str:
    """Find a column under its own name, or under the one that an earlier transformer gave it."""
    names = names.columns if hasattr(names, "columns") else names
    return name if name in names or safe_name(name) not in names else safe_name(name)
