"""Hash what a user's function computes with, so that an edit is noticed and a restart is not."""

import dis
import hashlib
import importlib.util
import inspect
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, MappingView
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from cotdyn.plumbing.hashing import digest

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def code_digest(function: object) -> str:
    """Hash a function's code, and the values and the user's other code that it refers to.

    A library's code counts by its name alone. Comments, line numbers and paths do not count.
    """
    return _Hasher().digest(function)


class _Hasher:
    def __init__(self) -> None:
        # Each value's digest by its id. The value is kept too, so that no other can take that id.
        self._known: dict[int, tuple[object, str]] = {}

    def digest(self, value: object) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"  # This stands for it wherever it holds itself.
            self._known[id(value)] = value, digest(self._described(value))
        return self._known[id(value)][1]

    def _described(self, value: Any) -> object:
        if type(value) in (list, tuple):
            return [self.digest(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(self.digest(item) for item in value)
        parts = _parts_of(value)
        if parts is not None:
            return self.digest(parts)
        hasher = hashlib.sha256()
        try:
            _Pickler(hasher.update, self).dump(value)
        except Exception:  # noqa: BLE001 - An object, such as a client, may refuse with any error.
            return type(value).__qualname__
        return hasher.hexdigest()


class _Pickler(pickle.Pickler):
    """Pickles a library's object, with a digest in place of any code or set inside it."""

    def __init__(self, write: Callable[[bytes], None], hasher: _Hasher) -> None:
        super().__init__(SimpleNamespace(write=write))
        self._hasher = hasher

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, set | frozenset) or (callable(value) and _parts_of(value)):
            return self._hasher.digest(value)
        return None


def _parts_of(value: Any) -> list[object] | None:
    """Take apart the user's own code and objects, and the containers that may hold them."""
    match value:
        case dict() | MappingProxyType():
            return list(value.items())
        case MappingView():
            return list(value)  # type: ignore[call-overload]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case ModuleType():
            return [_members(value) if _is_own(value.__name__) else value.__name__]
        case MethodType():
            return [value.__func__, value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
        case property():
            return [value.fget]
        case FunctionType() if _is_own(value.__module__):
            return _parts_of_function(value)
        case type() if _is_own(value.__module__):
            # A pydantic class keeps its defaults, and the descriptions that a model reads, apart.
            return [_members(value), value.__bases__, repr(getattr(value, "model_fields", None))]
    if inspect.getattr_static(value, "__wrapped__", None) and callable(value):
        return [value.__wrapped__]
    if _is_own(type(value).__module__):
        items = list(value) if isinstance(value, list | tuple) else None
        return [type(value), object.__getstate__(value), items]
    return None


def _parts_of_function(function: FunctionType) -> list[object]:
    referred: dict[str, object] = {}
    for instruction in _instructions(function.__code__):
        name = instruction.argval
        if instruction.opname == "LOAD_GLOBAL" and name in function.__globals__:
            referred[name] = function.__globals__[name]
        elif instruction.opname == "IMPORT_NAME" and _is_own(name):
            with suppress(Exception):  # The function itself will meet that error, and report it.
                referred[name] = importlib.import_module(name)
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            enclosed.append(cell.cell_contents)
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, defaults, vars(function), enclosed, referred]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _members(owner: type | ModuleType) -> dict[str, object]:
    """Return the members that its author wrote, without those that Python adds."""
    return {
        name: member
        for name, member in vars(owner).items()
        if not name.startswith("__") or isinstance(member, FunctionType)
    }


def _is_own(module_name: str | None) -> bool:
    """Say whether a module is the user's, and not a library's. A notebook's has no file."""
    package = (module_name or "__main__").partition(".")[0]
    if package == "__main__":
        return True
    if package in sys.stdlib_module_names or package == "cotdyn":
        return False
    if package in sys.modules:
        file = getattr(sys.modules[package], "__file__", None)
    else:
        file = getattr(importlib.util.find_spec(package), "origin", None)
    return not (file and file.startswith(_LIBRARIES))
