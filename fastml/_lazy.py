"""Exports that are imported on first use, so that importing a package costs nothing."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def lazy_exports(
    package: str, homes: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a package's `__getattr__` and `__dir__`, given each name's submodule."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = module = importlib.import_module(f"{package}.{homes[name]}")
        if homes[name] != name:
            value = getattr(module, name)
            # Pickles then name the public home, and outlive private renames.
            value.__module__ = package
        setattr(sys.modules[package], name, value)
        return value

    return load, lambda: sorted({*homes, *vars(sys.modules[package])})
