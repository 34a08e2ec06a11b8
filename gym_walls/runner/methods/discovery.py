"""Finding an evaluator or a policy from its name, its import path or its file."""

import importlib
import importlib.util
import sys
from functools import cache, reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

ENTRY_POINT_GROUP = "gym_walls.evaluators"
HOW_TO_GET_TORCH = "pip install 'gym-walls[baselines]'"
DEFAULT_EVALUATORS = (
    "mc",
    "td",
    "lstd",
    "mc-oracle-embedding",
    "td-oracle-embedding",
    "td-successor",
    "td-proximity",
    "learned-model",
)


class NeedsTorch(ImportError):
    """An evaluator is registered, but cannot be imported without torch."""


def registered_evaluators() -> dict[str, EntryPoint]:
    """Every evaluator that an installed package offers, by name."""
    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


def load_evaluator(source: str) -> Any:
    """The function, class or instance that a name, ``module:name`` or ``file.py:name`` gives."""
    registered = registered_evaluators()
    if source not in registered:
        if ":" in source or source.endswith(".py"):
            return load_object(source)
        raise ValueError(
            f"unknown evaluator {source!r}: give file.py:name, module:name or one of "
            + ", ".join(sorted(registered))
        )
    try:
        return registered[source].load()
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] == "torch":
            raise NeedsTorch(f"{source} needs torch: {HOW_TO_GET_TORCH}") from error
        raise


def load_available(names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the registered ``names`` that can run here, with or without torch."""
    available = {}
    for name in names:
        try:
            available[name] = load_evaluator(name)
        except NeedsTorch:
            continue
    return available


def load_object(source: str) -> Any:
    """The object at ``module:name`` or ``file.py:name``."""
    place, _, name = source.rpartition(":")
    if not place or not name or name.endswith(".py"):
        raise ValueError(f"{source!r} must be written as file.py:name or module:name")
    if place.endswith(".py") and not Path(place).expanduser().is_file():
        raise FileNotFoundError(f"there is no file {place}")
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    except (Exception, SystemExit) as error:
        raise ImportError(f"importing {place} raised {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise ValueError(f"{place} defines no {name!r}") from None


def _import_module(name: str) -> ModuleType:
    _allow_imports_from(Path.cwd())  # Python does this for a script, but not for a command.
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    return _execute(path, path.read_bytes())


@cache
def _execute(path: Path, source: bytes) -> ModuleType:
    """Run a file once for all the names taken from it, and again if it has been edited."""
    _allow_imports_from(path.parent)
    name = path.stem.replace(".", "_")
    while _stands_for_another_file(name, path):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode misses an edit made within the same second.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _stands_for_another_file(name: str, path: Path) -> bool:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) != str(path)
    found = importlib.util.find_spec(name)
    return found is not None and found.origin != str(path)


def _allow_imports_from(folder: Path) -> None:
    # Last, so that a file of the user's cannot shadow a library that we import later.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
