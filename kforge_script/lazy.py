"""Packages that load a name on first use, since imports are most of a small command's time."""

import sys
from collections.abc import Callable
from importlib import import_module


def exports(package: str, homes: dict[str, str]) -> tuple[list[str], Callable[[str], object]]:
    """A package's `__all__` and `__getattr__`, given the names that each of its modules holds.

    A name that is its module's own stands for the module.
    """
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def load(name: str) -> object:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(f"{package}.{home_of[name]}")
        value = home if name == home_of[name] else getattr(home, name)
        setattr(sys.modules[package], name, value)
        return value

    return sorted(home_of), load
