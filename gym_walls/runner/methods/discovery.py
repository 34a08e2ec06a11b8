"""Finding an evaluator or a policy from its name, its import path or its file."""

import importlib.util
import sys
from contextlib import suppress
from functools import cache, reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ..user_modules import is_users, loaded_folders, only_modules, users_modules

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
        with suppress(NeedsTorch):
            available[name] = load_evaluator(name)
    return available


def load_object(source: str) -> Any:
    """The object at ``module:name`` or ``file.py:name``."""
    place, _, name = source.rpartition(":")
    if not place or not name or name.endswith(".py"):
        raise ValueError(f"{source!r} must be written as file.py:name or module:name")
    path = Path(place).expanduser()
    if place.endswith(".py") and not path.is_file():
        raise FileNotFoundError(f"there is no file {place}")
    try:
        if place.endswith(".py"):
            module = _execute(path.resolve(), path.read_bytes())
        else:
            _allow_imports_from(Path.cwd())  # Python does this for a script, but not for a command.
            module = importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise ImportError(f"importing {place} raised {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise ValueError(f"{place} defines no {name!r}") from None


@cache
def _execute(path: Path, source: bytes) -> ModuleType:
    """Run a file once for all the names taken from it, and again if it has been edited."""
    _allow_imports_from(path.parent)
    name = path.stem.replace(".", "_")
    while _is_library(name):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    private = loaded_folders.setdefault(path.parent, {})
    with only_modules(users_modules(path.parent) | {name: module}, path.parent):
        # From the source: cached bytecode misses an edit made within the same second.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        loaded = users_modules()
    taken = sys.modules.keys() - users_modules(path.parent).keys() | private.keys()
    for key, each in loaded.items():
        (private if key.partition(".")[0] in taken else sys.modules)[key] = each
    return module


def _is_library(name: str) -> bool:
    found = name == "__main__" or importlib.util.find_spec(name)
    return bool(found) and not is_users(name, getattr(found, "origin", None) or ".")


def _allow_imports_from(folder: Path) -> None:
    # Last, so that a file of the user's cannot shadow a library that we import later.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
