"""Pickling the user's code by value, as it is in memory, and digests of it."""

import ast
import hashlib
import io
import marshal
import operator
import sys
import threading
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.resources import files
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle

from ..user_modules import OUR_PACKAGES, SCRIPT_NAMES, users_place

CANNOT_SEND = "{} cannot be sent to a worker process ({}): create that object inside a function"
_CachedFunction = type(cache(len))
_LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}
# These say where code is, or are caches. They do not change what it computes.
_BOOKKEEPING = {"__file__", "__cached__", "__path__", "__spec__", "__loader__", "__firstlineno__"}
_BOOKKEEPING |= {"__doc__", "__slotnames__", "__warningregistry__", "_cloudpickle_submodules"}
_BOOKKEEPING |= {f"__pydantic_{part}__" for part in ("core_schema", "validator", "serializer")}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Copies a function with the globals that it names, and a module of the user's whole."""

    def __init__(self) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream)
        self.files: list[str] = []  # of the code that was copied
        self.modules: dict[str, _Recipe] = {}  # the copies that belong in sys.modules
        self._copies: dict[int, _Recipe] = {}
        self._trial: Pickler | None = None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name from tracebacks.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, _CachedFunction):  # It would send this by its name alone.
            if value.__module__ == "__main__" or users_place(sys.modules.get(value.__module__)):
                decorator = _Recipe(lru_cache, (*value.cache_parameters().values(),))
                return operator.call, (decorator, value.__wrapped__)
        elif type(value) in _LOCKS:
            return _LOCKS[type(value)], ()
        elif _is_log(value):
            return open, (Path(value.name).absolute(), "a", 1, value.encoding)
        elif isinstance(value, ModuleType) and users_place(value):
            copy = self._copy_of(vars(value))
            self.modules.setdefault(value.__name__, copy)
            return operator.getitem, ([copy], 0), self._globals_of(value)
        recipe = super().reducer_override(value)
        if recipe is NotImplemented or len(recipe) == 2:
            return recipe
        make, arguments, *rest = recipe
        if isinstance(value, FunctionType):  # Its globals must be its module's, not a second copy.
            code, _, *others = arguments
            return make, (code, _Recipe(vars, (self._copy_of(value.__globals__),)), *others), *rest
        # Without its id, a class is made anew each time, so no run leaves a trace on it.
        return make, (*arguments[:-2], None, arguments[-1]), *rest

    def _copy_of(self, names: dict[str, Any]) -> "_Recipe":
        if id(names) not in self._copies:
            identity = {k: names[k] for k in ("__name__", "__package__", "__file__") if k in names}
            self._copies[id(names)] = _Recipe(ModuleType, ("",), identity)
            self.files.append(names.get("__file__") or "")
            if names.get("__name__") in SCRIPT_NAMES:  # A process pool finds functions there.
                self.modules |= dict.fromkeys(SCRIPT_NAMES, self._copies[id(names)])
        return self._copies[id(names)]

    def _globals_of(self, module: ModuleType) -> dict[str, Any]:
        """One that cannot be pickled is left out, and raises an error if it is used."""
        kept = {name: value for name, value in vars(module).items() if name != "__builtins__"}
        faults = {}
        for name, value in list(kept.items()):
            self._trial = self._trial or _Trial()  # It is reused, to try each object once.
            try:
                self._trial.dump(value)
            except Exception as error:
                faults[name] = CANNOT_SEND.format(f"{module.__name__}.{name}", error)
                self._trial = None
                del kept[name]
        return kept | ({"__getattr__": partial(_refuse, faults)} if faults else {})


class _Trial(Pickler):
    def _globals_of(self, module: ModuleType) -> dict[str, Any]:
        return {}


class Digester(Pickler):
    """Its pickle is for hashing: it has no line numbers, paths, addresses or order of sets."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # A pickle also says whether equal strings are one object.
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) is dict and not _BOOKKEEPING.isdisjoint(value):
            return [item for item in value.items() if item[0] not in _BOOKKEEPING]
        if isinstance(value, TypeVar):  # cloudpickle gives it a random id.
            return value.__name__.encode()
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames
            return value.co_code, value.co_consts, names, value.co_exceptiontable
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            content = value.detach().cpu().to_dense().contiguous().view(-1).view(torch.uint8)
            return str(value.dtype), value.shape, value.requires_grad, content.numpy()
        if str(type(value).__module__).startswith("numba.") and hasattr(value, "py_func"):
            return value.py_func, value.targetoptions
        return b"log" if _is_log(value) else None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def source_digest(file: str | Path) -> str:
    """A digest of a source file's syntax tree, which has no comments; empty if there is none."""
    with suppress(OSError, SyntaxError):
        return _syntax_digest(Path(file).read_bytes())
    return ""


def our_digest() -> str:
    """Of our code, less what only shows results: an edit to a checkout changes no version."""
    sources = [f for name in OUR_PACKAGES for f in sorted(Path(str(files(name))).rglob("*.py"))]
    used = (file for file in sources if file.parent.name not in ("cli", "plotting", "study"))
    return digest(b"".join(map(Path.read_bytes, used)))  # parsing them would be slow


@cache
def _syntax_digest(source: bytes) -> str:
    return digest(ast.dump(ast.parse(source)).encode())


class _Recipe:
    """Is unpickled as whatever a ``__reduce__`` tuple describes."""

    def __init__(self, *recipe: Any) -> None:
        self._recipe = recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe


def _is_log(value: Any) -> bool:
    is_text = isinstance(value, io.TextIOWrapper) and not (value.closed or value.readable())
    return is_text and Path(str(getattr(value, "name", ""))).is_file()


def _refuse(faults: dict[str, str], name: str) -> None:
    raise TypeError(faults[name]) if name in faults else AttributeError(name)
