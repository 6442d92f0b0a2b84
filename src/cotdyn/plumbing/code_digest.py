"""Hash what a user's function computes with, so that an edit is noticed and a restart is not."""

import hashlib
import inspect
import pickle
import site
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from cotdyn.plumbing.hashing import digest, file_digest

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def code_digest(function: object) -> str:
    """Hash a function's code, and the values and the user's other code that it refers to.

    A library's code counts by its name alone. Comments, line numbers and paths do not count.
    """
    return digest(_described(function, within=()))


def _described(value: Any, within: tuple[int, ...]) -> object:
    """Return a JSON value that stands for this one. `within` has the ids of what led to it."""
    if id(value) in within:
        return "itself"
    describe = partial(_described, within=(*within, id(value)))
    match value:
        case None | bool() | int() | float() | str() | bytes():
            return repr(value)
        case list() | tuple():
            return [describe(item) for item in value]
        case set() | frozenset():
            return sorted(digest(describe(item)) for item in value)
        case dict():
            return describe(list(value.items()))
        case CodeType():
            return describe([value.co_code, value.co_names, value.co_consts])
        case ModuleType():
            is_own = _is_own(value.__name__) and getattr(value, "__file__", None)
            return file_digest(Path(str(value.__file__))) if is_own else value.__name__
        case MethodType():
            return describe([value.__func__, value.__self__])
        case partial():
            return describe([value.func, value.args, value.keywords])
        case property():
            return describe(value.fget)
        case FunctionType() if _is_own(value.__module__):
            return describe(_parts_of(value))
        case type() if _is_own(value.__module__):
            members = {name: each for name, each in vars(value).items() if _is_written(name, each)}
            return describe([members, value.__bases__])
    if inspect.getattr_static(value, "__wrapped__", None):
        return describe(value.__wrapped__)
    if _is_own(type(value).__module__) and hasattr(value, "__dict__"):
        return describe([type(value), vars(value)])
    return _pickled(value)


def _is_own(module_name: str | None) -> bool:
    """Say whether a module is the user's. A notebook's has no file."""
    if (module_name or "").partition(".")[0] in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module_name or ""), "__file__", None)
    return module_name == "__main__" or not (file and file.startswith(_LIBRARIES))


def _is_written(name: str, member: object) -> bool:
    """Tell the members that a class's author wrote from those that Python adds."""
    return not name.startswith("__") or isinstance(member, FunctionType)


def _parts_of(function: FunctionType) -> list[object]:
    names = sorted(_names_in(function.__code__) & function.__globals__.keys())
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            enclosed.append(cell.cell_contents)
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        enclosed,
        {name: function.__globals__[name] for name in names},
    ]


def _names_in(code: CodeType) -> set[str]:
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return set(code.co_names).union(*inner)


def _pickled(value: object) -> str:
    """Hash a library's object. One that has no state to save, such as a client, gives its type."""
    hasher = hashlib.sha256()
    try:
        pickle.dump(value, SimpleNamespace(write=hasher.update))
    except Exception:  # noqa: BLE001 - An object may refuse with any error.
        return type(value).__qualname__
    return hasher.hexdigest()
