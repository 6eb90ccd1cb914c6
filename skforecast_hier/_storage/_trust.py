"""Which classes and functions a file may name.

A file only ever names them. It may name the classes of this package and the public estimators of
scikit-learn and LightGBM. Any other, and every function, must be handed over by whoever reads it.
"""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

import lightgbm
from sklearn.utils import all_estimators

from skforecast_hier._panel import listing

PACKAGE = "skforecast_hier"
#: What ``clone`` keeps of an estimator besides its parameters: ``set_output`` and any routing.
CLONED = "_sklearn_output_config", "_metadata_request"


class UntrustedError(ValueError):
    """A file names classes or functions that its reader has not handed over."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(
            f"The forecaster uses {listing(sorted(names), 30)}, and loading runs no code that you "
            "have not vouched for. Pass trusted=[...] to load_forecaster, with your own classes "
            "and functions themselves, and the names of any parts of a library."
        )


def full_name(thing: Any) -> str:
    """Name a class or a function by its module and itself."""
    return f"{thing.__module__}.{thing.__qualname__}"


def is_ours(cls: type) -> bool:
    """Whether a class is this package's."""
    return cls.__module__.partition(".")[0] == PACKAGE


def known_class(name: str) -> type | None:
    """Give the class of a name if any file may name it.

    Our public classes and the libraries' estimators go by their package and name, which last.
    """
    module, _, own = name.rpartition(".")
    if module in ("sklearn", "lightgbm"):
        return _library_estimators().get(name)
    if module.partition(".")[0] != PACKAGE or module.startswith(f"{PACKAGE}.cli"):
        return None
    cls = getattr(import_module(module), own)
    return cls if isinstance(cls, type) and is_ours(cls) else None


def stored_name(thing: Any) -> str:
    """Give the name under which a class or a function is stored."""
    package = thing.__module__.partition(".")[0]
    short = f"{package}.{thing.__qualname__}"
    if package == PACKAGE and getattr(import_module(PACKAGE), thing.__qualname__, None) is thing:
        return short
    if package in ("sklearn", "lightgbm") and _library_estimators().get(short) is thing:
        return short
    return full_name(thing)


@cache
def _library_estimators() -> dict[str, type]:
    found = {f"sklearn.{name}": cls for name, cls in all_estimators()}
    return found | {"lightgbm.LGBMRegressor": lightgbm.LGBMRegressor}
