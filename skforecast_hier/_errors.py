"""Errors that say which of many parts they came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from skforecast_hier._wording import message_of

_KEPT_KINDS = (ValueError, TypeError, ImportError, MemoryError)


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
