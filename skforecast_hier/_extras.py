"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require_extra(module: str, extra: str) -> Any:
    """Import `module`, or name the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {error.name}, which comes with the {extra!r} extra of skforecast-hier. "
            f'From a checkout, run: pip install ".[{extra}]"'
        ) from error
