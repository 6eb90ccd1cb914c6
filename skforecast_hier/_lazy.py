"""Packages whose names are imported on first use, so that a small job starts at once."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module


def lazy_exports(
    package: str, exports: Mapping[str, Sequence[str]]
) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """Give a package's ``__all__``, ``__getattr__`` and ``__dir__``, from each module's names."""
    modules = {name: module for module, names in exports.items() for name in names}

    def find(name: str) -> object:
        if name in exports:
            return import_module(f"{package}.{name}")
        if name in modules:
            return getattr(import_module(f"{package}.{modules[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return sorted(modules), find, lambda: sorted(modules)
