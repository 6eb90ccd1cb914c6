"""Errors that say which of many parts they came from, and warnings at the user's line."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import currentframe
from traceback import walk_stack

from skforecast_hier._wording import message_of

_KEPT_KINDS = (ValueError, TypeError, ImportError, MemoryError)
#: The packages whose calls stand between a user's code and a warning.
_IN_BETWEEN = {"skforecast_hier", "sklearn", "joblib"}


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that points to the user's own line, however deep it arises."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    is_users = [name.partition(".")[0] not in _IN_BETWEEN for name in callers]
    warnings.warn(message, category, stacklevel=[*is_users, True].index(True) + 1)


@contextmanager
def naming_failures(kind: str, name: str) -> Iterator[None]:
    """Begin any error in the block with "The `kind` `name` failed", unless `name` is empty."""
    try:
        yield
    except Exception as error:
        if not name:
            raise
        kept = next((cls for cls in _KEPT_KINDS if isinstance(error, cls)), None)
        # The text of a KeyError says little by itself.
        cause = message_of(error) if kept else repr(error)
        raise (kept or RuntimeError)(f"The {kind} {name!r} failed: " + cause) from error
