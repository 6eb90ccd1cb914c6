"""Declared constraints on parameters, in the manner of scikit-learn, whose own are private.

An estimator maps each parameter to a list in ``_parameter_constraints``, and a value must meet one
entry of it. An entry is a `Constraint`, a type, None, ``callable`` or a name in `_NAMED`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

Constraints = dict[str, Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Constraint(NamedTuple):
    """What a value may be, in words and as a test."""

    text: str
    is_met: Callable[[Any], bool]


class ParameterError(ValueError, TypeError):
    """A parameter has a value or a type that it cannot take."""


def interval(kind: type, low: float, high: float | None, *, closed: str) -> Constraint:
    """Allow finite numbers in a range that is `closed` "left", "right", "both" or "neither"."""
    has_low, has_high = closed in ("left", "both"), closed in ("right", "both") and high is not None
    top = np.inf if high is None else high

    def is_met(value: Any) -> bool:
        return isinstance(value, kind) and (
            low < value < top or (has_low and value == low) or (has_high and value == top)  # type: ignore[operator]
        )

    ends = f"{'[' if has_low else '('}{low}, {top}{']' if has_high else ')'}"
    return Constraint(f"{'an int' if kind is Integral else 'a float'} in the range {ends}", is_met)


def one_of(options: Collection[Any]) -> Constraint:
    """Allow some strings or numbers."""
    text = ", ".join(map(repr, sorted(options)))
    return Constraint(
        text if len(options) == 1 else f"one of {text}",
        lambda value: isinstance(value, str | Real) and value in options,
    )


def has_methods(names: Sequence[str]) -> Constraint:
    """Allow any object that has these methods."""
    return Constraint(
        f"an object with {' and '.join(names)}",
        lambda value: all(callable(getattr(value, name, None)) for name in names),
    )


def _is_array_like(value: Any) -> bool:
    has_items = any(hasattr(value, name) for name in ("__len__", "shape", "__array__"))
    return has_items and not np.isscalar(value)


def _constraints(entry: Any) -> list[Constraint]:
    """Give the alternatives that an entry stands for."""
    if isinstance(entry, Constraint):
        return [entry]
    if isinstance(entry, str):
        return [found for own in _NAMED[entry] for found in _constraints(own)]
    if entry is None:
        return [Constraint("None", lambda value: value is None)]
    if entry is callable:
        return [Constraint("a function", callable)]
    name = "int" if entry is Integral else entry.__name__
    return [Constraint(f"an instance of {name}", lambda value: isinstance(value, entry))]


COUNT = interval(Integral, 1, None, closed="left")
FRACTION = interval(Real, 0, 1, closed="both")
NON_NEGATIVE = interval(Real, 0, None, closed="left")
REGRESSOR = has_methods(["fit", "predict"])
PANEL_COLUMNS: Constraints = {
    "id_col": [str, list, tuple],
    "time_col": [str],
    "freq": [str, COUNT, None],
}
_NAMED: dict[str, list[Any]] = {
    "array-like": [Constraint("an array-like", _is_array_like)],
    "boolean": [Constraint("True or False", lambda value: isinstance(value, bool | np.bool_))],
    "cv_object": [
        interval(Integral, 2, None, closed="left"),
        has_methods(["split", "get_n_splits"]),
        Constraint("a list of splits", lambda v: np.iterable(v) and not isinstance(v, str)),
        None,
    ],
    # NumPy's seeds have 32 bits.
    "random_state": [interval(Integral, 0, 2**32 - 1, closed="both"), np.random.RandomState, None],
}


def _check(values: Mapping[str, Any], constraints: Constraints, owner: str) -> None:
    for name, value in values.items():
        if (entries := constraints.get(name, "no_validation")) == "no_validation":
            continue
        allowed = [found for entry in entries for found in _constraints(entry)]
        if not any(constraint.is_met(value) for constraint in allowed):
            *others, last = (constraint.text for constraint in allowed)
            choices = f"{', '.join(others)} or {last}" if others else last
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {choices}. Got {value!r} instead."
            )


def check_params(estimator: Any) -> None:
    """Check an object's parameters against its ``_parameter_constraints``."""
    values = estimator.get_params(deep=False)
    _check(values, estimator._parameter_constraints, type(estimator).__name__)


def validated(fit: _Function) -> _Function:
    """Decorate a ``fit``, so that it first checks the estimator's parameters."""

    @wraps(fit)
    def checked(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        check_params(estimator)
        return fit(estimator, *args, **kwargs)

    return cast(_Function, checked)


def validate_params(constraints: Constraints) -> Callable[[_Function], _Function]:
    """Decorate a function, so that it first checks the arguments that it is given."""

    def decorate(function: _Function) -> _Function:
        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            given = signature(function).bind(*args, **kwargs).arguments
            _check(given, constraints, function.__name__)
            return function(*args, **kwargs)

        return cast(_Function, checked)

    return decorate
