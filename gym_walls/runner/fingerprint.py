"""A digest of what an evaluator or a policy would compute, the same in every process.

A pickle will not do: it holds addresses, line numbers and the order of sets. A library's code
counts by its name. A user's code counts by its bytecode and by every value that it captures.
"""

import copyreg
import dis
import hashlib
import inspect
import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .execution.shipping import CachedFunction, is_users_file, is_users_module

_PLAIN = (type(None), bool, int, float, complex, str, range, slice, type(...))


def fingerprint(value: object) -> str:
    """Sixteen hex digits that change with ``value``'s code, settings and captured values."""
    return _Digester().digest(value).hex()[:16]


class _Digester:
    def __init__(self) -> None:
        # Each value is kept beside its digest so that its id is not reused.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(b"bytes " + value).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"
            parts = b"".join(self.digest(part) for part in self._parts(value))
            self._seen[id(value)] = value, hashlib.sha256(b"parts " + parts).digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterable[Any]:
        if type(value) in (list, tuple):
            return type(value).__name__, *value
        if type(value) is dict:
            return "dict", *value.keys(), *value.values()
        if isinstance(value, set | frozenset):
            return "set", *sorted(self.digest(item) for item in value)
        if isinstance(value, np.ndarray) and type(value) is np.ndarray:
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return str(value.dtype), value.shape, content
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            numbers = value.detach().cpu().to_dense()
            return str(value.dtype), (
                numbers.double() if value.is_floating_point() else numbers
            ).numpy()
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
        if isinstance(value, ModuleType):
            if not is_users_module(value.__name__):
                return "module", value.__name__
            return "module", {k: v for k, v in vars(value).items() if not k.startswith("__")}
        if inspect.isclass(value):
            return _class_parts(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        return _instance_parts(value)


def _in_library(value: Any) -> bool:
    """Whether a function or class is one that a library has under that very name."""
    if is_users_module(value.__module__):
        return False
    found: Any = sys.modules[value.__module__]
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


def _class_parts(kind: type) -> Iterable[Any]:
    if not is_users_module(kind.__module__) and "<locals>" not in kind.__qualname__:
        return kind.__module__, kind.__qualname__
    # Other special names hold bookkeeping: line numbers, caches, a docstring with addresses.
    body = {
        name: member
        for name, member in vars(kind).items()
        if name != "_abc_impl" and (not name.startswith("__") or inspect.isfunction(member))
    }
    return kind.__qualname__, kind.__bases__, body


def _function_parts(function: FunctionType) -> Iterable[Any]:
    if _in_library(function):
        return function.__module__, function.__qualname__
    used = []  # A library's closure differs by what it captures; its globals are only caches.
    if is_users_module(function.__globals__.get("__name__")):
        blocks = list(_blocks(function.__code__))
        names = sorted({name for code in blocks for name in code.co_names})
        used = [_used(function.__globals__, names, ()), *map(_imported_sources, blocks)]
    captured = [_content(cell) for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, defaults, captured, used, vars(function)


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _imported_sources(code: CodeType) -> list[bytes]:
    """The text of the user's own modules and packages that ``code`` imports when it runs."""
    files: list[Path] = []
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            name = step.argval.partition(".")[0]
            spec = PathFinder.find_spec(name)
            if spec and spec.origin and is_users_file(name, spec.origin):
                file = Path(spec.origin)
                files += sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    return [file.read_bytes() for file in files]


def _used(namespace: Mapping[str, Any], names: list[str], within: tuple[str, ...]) -> Any:
    """The globals that code reads. Of a user's module, only the attributes that it names."""
    used = {name: namespace[name] for name in names if name in namespace and name[:2] != "__"}
    for name, value in used.items():
        if isinstance(value, ModuleType) and is_users_module(value.__name__):
            repeat = value.__name__ in within
            used[name] = None if repeat else _used(vars(value), names, (*within, value.__name__))
    return used


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that is not assigned yet
        return None


def _instance_parts(value: Any) -> Iterable[Any]:
    if isinstance(value, CachedFunction | staticmethod | classmethod):
        return type(value), value.__wrapped__
    if isinstance(value, property):
        return "property", value.fget
    if isinstance(value, cached_property):
        return "property", value.func
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return "compiled", value.py_func
    if isinstance(value, io.IOBase):
        return (type(value),)
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock or the like, which holds no setting
        return type(value), dict(value) if isinstance(value, Mapping) else None
    if isinstance(recipe, str):
        return type(value), recipe
    make, arguments, state, items, entries = (*recipe, None, None, None)[:5]
    if isinstance(state, dict):
        state = {k: v for k, v in state.items() if not _is_cache(type(value), k)} or None
    return make, arguments, state, list(items or ()), list(entries or ())


def _is_cache(kind: type, attribute: object) -> bool:
    return isinstance(getattr(kind, str(attribute), None), cached_property)
