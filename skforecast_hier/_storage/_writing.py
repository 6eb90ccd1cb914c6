"""From values to JSON, with each array as a member of the archive.

None, numbers, text and lists are themselves. Anything else is ``{tag: content}``.
"""

import json
import math
from functools import cached_property
from types import FunctionType
from typing import Any
from zipfile import ZipFile

import lightgbm
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_index, is_pandas_series
from narwhals.dtypes import DType
from scipy import sparse
from sklearn.base import BaseEstimator

from skforecast_hier._extras import require_extra
from skforecast_hier._panel import Coded, as_table, is_frame
from skforecast_hier._storage._trust import CLONED, full_name, is_ours, stored_name
from skforecast_hier._typing import Array
from skforecast_hier._wording import Message


class Writer:
    """Turns values into JSON, and writes each of their arrays to an archive once."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        # The arrays are kept, as a freed one's id could be given to another.
        self._arrays: dict[int, tuple[str, Array]] = {}
        self._named: dict[str, Any] = {}
        self._n_members = 0
        # A frame is stored without its index and its types, which only our own classes can spare.
        self._in_foreign_state = False

    def write(self, value: Any, fitted: bool = False) -> Any:
        """Give the JSON of a value. Estimators are their parameters, unless they are `fitted`."""
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is list:
            return [self.write(item, fitted) for item in value]
        tag, content = self._as_data(value) or self._as_parts(value, fitted)
        return {tag: content}

    def _as_data(self, value: Any) -> tuple[str, Any] | None:
        """Write what holds no further objects, or else give None."""
        if type(value) is float:
            return "float", repr(value)
        if value is Ellipsis:
            return "ellipsis", None
        if type(value) is np.ndarray:
            return "array", self._array(value)
        if isinstance(value, np.generic):
            return "scalar", self._array(np.asarray(value))
        if isinstance(value, np.dtype) and value.names is None:
            return "dtype", value.str
        if isinstance(value, nw.Implementation):
            return "library", value.value
        if isinstance(value, DType):
            if value == nw.Datetime:
                return "column_type", ["Datetime", value.time_unit, value.time_zone]  # type: ignore[attr-defined]
            is_kept = value == nw.Date or value.is_integer()
            return "column_type", [type(value).__name__ if is_kept else "String"]
        if type(value) is lightgbm.Booster:
            return "booster", [value.model_to_string(num_iteration=-1), value.best_iteration]
        if isinstance(value, FunctionType):
            return "function", self._name(value)
        return None

    def _as_parts(self, value: Any, fitted: bool) -> tuple[str, Any]:
        """Write a container or an object by what it holds."""

        def each(items: Any) -> list[Any]:
            return [self.write(item, fitted) for item in items]

        def by_name(items: dict[str, Any]) -> dict[str, Any]:
            return dict(zip(items, each(items.values()), strict=True))

        cls = type(value)
        if cls is dict:
            if all(type(key) is str for key in value):
                return "dict", by_name(value)
            return "pairs", [each(pair) for pair in value.items()]
        if cls in (tuple, set, frozenset):
            return cls.__name__, each(value)
        if cls in (slice, range):
            return cls.__name__, each([value.start, value.stop, value.step])
        if cls is Message:
            return "message", each(value.parts)
        if cls in (sparse.csr_array, sparse.csc_array):
            return value.format, each([(value.data, value.indices, value.indptr), value.shape])
        if (is_pandas_index(value) or is_pandas_series(value)) and not self._in_foreign_state:
            return "tuple", each(value.tolist())
        if is_frame(value) and not self._in_foreign_state:
            table = as_table(value)
            columns = {name: _plain_column(table[name]) for name in table.columns}
            return "frame", [table.implementation.value, by_name(columns)]
        if isinstance(value, BaseEstimator) and not fitted:
            settings = {name: getattr(value, name) for name in CLONED if hasattr(value, name)}
            return "estimator", [self._name(cls), by_name(value.get_params(deep=False) | settings)]
        if is_ours(cls) and isinstance(value, tuple):
            return "record", [self._name(cls), each(value)]
        if is_ours(cls) or isinstance(value, BaseEstimator):
            state = {
                name: own
                for name, own in (value.__getstate__() or {}).items()
                if not isinstance(getattr(cls, name, None), cached_property)
            }
            outer, self._in_foreign_state = self._in_foreign_state, not is_ours(cls)
            written, self._in_foreign_state = by_name(state), outer
            return "object", [self._name(cls), written]
        return "skops", self._foreign(value)

    def _name(self, thing: Any) -> str:
        """Name a class or a function. The reader will find it by its own name, in any module."""
        if self._named.setdefault(stored_name(thing), thing) is not thing:
            raise TypeError(
                f"The forecaster uses two functions or classes called {full_name(thing)!r}, which "
                "could not be told apart on loading. Define each under a name of its own."
            )
        return stored_name(thing)

    def _array(self, values: Array) -> str:
        if id(values) not in self._arrays:
            name = self._member("json" if values.dtype == object else "npy")
            if values.dtype == object:
                items = self.write(values.tolist(), fitted=True)
                self._archive.writestr(name, json.dumps(items))
            else:
                with self._archive.open(name, "w", force_zip64=True) as file:
                    np.save(file, values, allow_pickle=False)
            self._arrays[id(values)] = name, values
        return self._arrays[id(values)][0]

    def _foreign(self, value: Any) -> str:
        """Leave any other object to skops, and make sure that it can be read back."""
        skops = require_extra("skops.io", "skops")
        try:
            data = skops.dumps(value)
            skops.loads(data, trusted=skops.get_untrusted_types(data=data))
        except Exception as error:
            raise TypeError(
                f"The forecaster holds a {full_name(type(value))}, which cannot be saved without "
                f"running code on loading ({error}). Keep arrays in its place, or pickle the "
                "forecaster."
            ) from error
        self._archive.writestr(name := self._member("skops"), data)
        return name

    def _member(self, extension: str) -> str:
        self._n_members += 1
        return f"parts/{self._n_members}.{extension}"


def _plain_column(column: nw.Series[Any]) -> dict[str, Array]:
    """Give a frame's column as codes into its values, with times by their local clock."""
    if getattr(column.dtype, "time_zone", None):
        column = column.dt.replace_time_zone(None)
    coded = Coded.read(column)
    return {"codes": coded.codes, "values": coded.values}
