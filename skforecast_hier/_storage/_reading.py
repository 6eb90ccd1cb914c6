"""From the JSON that a `Writer` gave back to values."""

import json
from collections.abc import Callable, Iterable, Iterator
from pkgutil import resolve_name
from typing import Any
from zipfile import ZipFile

import lightgbm
import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from skforecast_hier._extras import require_extra
from skforecast_hier._panel import Coded, new_frame
from skforecast_hier._storage._trust import CLONED, UntrustedError, full_name, known_class
from skforecast_hier._typing import Array
from skforecast_hier._wording import Message

#: The tags whose content is, or begins with, the name of a class or a function.
_NAMING = ("estimator", "object", "record", "function")
_COLUMN_TYPES = {
    name: getattr(nw, name)
    for name in ["Date", "Datetime", "String"]
    + [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64, 128)]
}
#: How to make a value from its content, once that has been read.
_MAKERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "ellipsis": lambda _: ...,
    "dtype": np.dtype,
    "library": nw.Implementation,
    "column_type": lambda content: _COLUMN_TYPES[content[0]](*content[1:]),
    "pairs": dict,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "slice": lambda content: slice(*content),
    "range": lambda content: range(*content),
    "message": lambda content: Message(*content),
    "csr": lambda content: sparse.csr_array(*content),
    "csc": lambda content: sparse.csc_array(*content),
}


class Reader:
    """Turns JSON into values, with the arrays of an archive.

    `trusted` has the user's own classes and functions, and the full names of any parts of a
    library.
    """

    def __init__(self, archive: ZipFile, trusted: Iterable[Any] = ()) -> None:
        self._archive = archive
        self._given = [thing for thing in trusted if not isinstance(thing, str)]
        self._names = [own if isinstance(own, str) else full_name(own) for own in trusted]
        self._arrays: dict[str, Array] = {}

    def check_trust(self, node: Any) -> None:
        """Refuse JSON that names anything which is not trusted, and name all of it at once."""
        if untrusted := set(self._untrusted(node)):
            raise UntrustedError(untrusted)

    def read(self, node: Any) -> Any:
        """Give the value of some JSON."""
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag in _MAKERS:
            return _MAKERS[tag](self.read(content))
        return getattr(self, f"_read_{tag}")(content)

    def _read_dict(self, content: dict[str, Any]) -> dict[str, Any]:
        return {name: self.read(value) for name, value in content.items()}

    def _read_array(self, name: str) -> Array:
        if name not in self._arrays:
            with self._archive.open(name) as file:
                if name.endswith(".json"):
                    items = self.read(json.load(file))
                    self._arrays[name] = np.fromiter(items, object, len(items))
                else:
                    self._arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
        return self._arrays[name]

    def _read_scalar(self, name: str) -> Any:
        return self._read_array(name)[()]

    def _read_frame(self, content: list[Any]) -> Any:
        columns = {name: Coded(**own) for name, own in self._read_dict(content[1]).items()}
        return new_frame(columns, content[0])

    def _read_booster(self, content: list[Any]) -> lightgbm.Booster:
        booster = lightgbm.Booster(model_str=content[0])
        booster.best_iteration = content[1]
        return booster

    def _read_function(self, name: str) -> Any:
        if (found := self._find(name)) is None:
            raise UntrustedError([name])
        return found

    def _read_estimator(self, content: list[Any]) -> Any:
        if not (
            isinstance(cls := self._read_function(content[0]), type)
            and issubclass(cls, BaseEstimator)
        ):
            raise KeyError(f"{content[0]} is no estimator")
        params = self._read_dict(content[1])
        estimator = cls(**{name: value for name, value in params.items() if name not in CLONED})
        vars(estimator).update({name: params[name] for name in CLONED if name in params})
        return estimator

    def _read_record(self, content: list[Any]) -> Any:
        return tuple.__new__(self._read_function(content[0]), self.read(content[1]))

    def _read_object(self, content: list[Any]) -> Any:
        found, state = object.__new__(self._read_function(content[0])), self._read_dict(content[1])
        getattr(found, "__setstate__", vars(found).update)(state)
        return found

    def _read_skops(self, name: str) -> Any:
        skops = require_extra("skops.io", "skops")
        return skops.loads(self._archive.read(name), trusted=self._names)

    def _find(self, name: str) -> Any:
        """Give the class or the function of a name, which the user may since have moved."""
        same = [thing for thing in self._given if full_name(thing) == name]
        moved = [thing for thing in self._given if thing.__name__ == name.rpartition(".")[2]]
        found = known_class(name) or next(iter(same or moved), None)
        return resolve_name(name) if found is None and name in self._names else found

    def _untrusted(self, node: Any) -> Iterator[str]:
        if isinstance(node, list):
            for item in node:
                yield from self._untrusted(item)
        elif isinstance(node, dict):
            ((tag, content),) = node.items()
            if tag == "skops":
                skops = require_extra("skops.io", "skops")
                names = skops.get_untrusted_types(data=self._archive.read(content))
                yield from set(names) - set(self._names)
            elif (
                tag in _NAMING
                and self._find(name := content if tag == "function" else content[0]) is None
            ):
                yield name
            by_name = content[1] if tag in ("estimator", "object", "frame") else content
            yield from self._untrusted(
                list(by_name.values()) if isinstance(by_name, dict) else by_name
            )
