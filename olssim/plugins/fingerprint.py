"""A digest of all that a plug-in's results depend on, so that an edit recomputes them and nothing else."""

import dis
import sys
import sysconfig
from collections.abc import Mapping
from functools import partial
from hashlib import blake2b
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

import joblib
import numpy as np

LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")]


def fingerprint(target: object, by_name: Mapping[str, object]) -> str:
    """Follows the globals, closures and helpers that the code uses. A library counts by its version,
    and a text that is a key of `by_name`, another plug-in's name, counts as that plug-in.
    Comments and line numbers do not count, and neither do files that the code opens."""
    return blake2b(repr(Tracer(by_name).describe(target)).encode(), digest_size=16).hexdigest()


def traced(target: object, by_name: Mapping[str, object]) -> list[object]:
    """Every object that the code reaches."""
    tracer = Tracer(by_name)
    tracer.describe(target)
    return [item for _, item in tracer.seen.values()]


def user_modules(target: object) -> list[ModuleType]:
    """The user's own modules from which the code takes something."""
    names = {
        v.__name__ if isinstance(v, ModuleType) else getattr(v, "__module__", "") for v in traced(target, {})
    }
    own = [name for name in names if isinstance(name, str) and name in sys.modules and name != "__main__"]
    return [sys.modules[name] for name in own if library_version(name) is None]


def library_version(module_name: str | None) -> str | None:
    """None for the user's own code."""
    package = sys.modules.get((module_name or "").partition(".")[0])
    if package is None or package.__name__ == "__main__":
        return None
    file = getattr(package, "__file__", None) or next(iter(getattr(package, "__path__", ())), None)
    installed = file is None or package.__name__ == "olssim" or "site-packages" in Path(file).parts
    if installed or any(Path(str(file)).is_relative_to(folder) for folder in LIBRARY_FOLDERS):
        return str(getattr(package, "__version__", ""))
    return None


class Tracer:
    def __init__(self, by_name: Mapping[str, object]) -> None:
        self.by_name = by_name
        self.seen: dict[int, tuple[int, object]] = {}

    def describe(self, value: Any) -> Any:
        if type(value) is str and value in self.by_name:
            return value, self.describe(self.by_name[value])
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return value
        if type(value) is tuple:
            return [self.describe(item) for item in value]
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        match value:
            case list() if type(value) is list:
                return [self.describe(item) for item in value]
            case set() | frozenset():
                return sorted(repr(self.describe(item)) for item in value)
            case dict() | MappingProxyType() if type(value) in (dict, MappingProxyType):
                return self.describe(tuple(value.items()))
            case ModuleType():
                return self.module(value)
            case CodeType():
                return value.co_code, value.co_names, value.co_varnames, self.describe(value.co_consts)
            case partial():
                return self.describe((value.func, value.args, value.keywords))
            case MethodType():
                return self.describe((value.__func__, value.__self__))
            case property():
                return self.describe(value.fget)
            case staticmethod() | classmethod():
                return self.describe(value.__func__)
            case FunctionType():
                return self.function(value)
            case type():
                return self.kind(value)
        return self.instance(value)

    def module(self, module: ModuleType) -> Any:
        if (version := library_version(module.__name__)) is not None:
            return module.__name__, version
        return self.describe(tuple(item for item in vars(module).items() if not item[0].startswith("__")))

    def function(self, function: FunctionType) -> Any:
        closure = tuple(cell.cell_contents for cell in function.__closure__ or () if is_filled(cell))
        attributes = {key: value for key, value in vars(function).items() if not key.startswith("_")}
        if (version := library_version(function.__globals__.get("__name__"))) is not None:
            # A library's decorator may wrap the user's function.
            wrapped = tuple(item for item in closure if isinstance(item, FunctionType))
            return function.__module__, function.__qualname__, version, self.describe((wrapped, attributes))
        used: list[Any] = []
        for step in instructions(function.__code__):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used.append(function.__globals__[step.argval])
            elif step.opname == "IMPORT_NAME":
                used.append(imported(step.argval))
        return self.describe(
            (function.__code__, function.__defaults__, function.__kwdefaults__, attributes, closure, *used)
        )

    def kind(self, cls: type) -> Any:
        if (version := library_version(cls.__module__)) is not None:
            return cls.__module__, cls.__qualname__, version
        members = [item for item in vars(cls).items() if callable(item[1]) or not item[0].startswith("__")]
        return self.describe((cls.__bases__, *(item for item in members if not item[0].startswith("_abc"))))

    def instance(self, value: Any) -> Any:
        """An object is what pickling would keep of it, but with the code of any function in it."""
        kind = self.describe(type(value))
        if isinstance(value, np.ndarray) and value.dtype != object:
            return kind, joblib.hash(value)
        is_library = library_version(type(value).__module__) is not None
        if is_library and (inner := getattr(value, "py_func", None) or getattr(value, "__wrapped__", None)):
            return kind, self.describe(inner)
        try:
            reduced = value.__reduce_ex__(2)
        except Exception:
            # A lock or an open file is no part of a result. Anything else might have changed.
            return kind if is_library else (kind, uuid4().hex)
        parts = (
            (reduced,)
            if isinstance(reduced, str)
            else (*reduced[1:3], *(list(x or ()) for x in reduced[3:5]))
        )
        return kind, self.describe(parts)


def is_filled(cell: Any) -> bool:
    try:
        return cell.cell_contents is not cell
    except ValueError:
        return False


def instructions(code: CodeType) -> list[dis.Instruction]:
    nested = [step for const in code.co_consts if isinstance(const, CodeType) for step in instructions(const)]
    return [*dis.get_instructions(code), *nested]


def imported(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except (ImportError, ValueError):
        return None
