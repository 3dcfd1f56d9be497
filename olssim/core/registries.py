"""Filling a registry, so that adding to it takes one new file and no list of imports."""

from importlib import import_module
from pkgutil import iter_modules


def import_all(package: str) -> None:
    for module in iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
