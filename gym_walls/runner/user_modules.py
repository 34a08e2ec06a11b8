"""Telling the user's modules from libraries, and choosing which of them an import finds."""

import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

OUR_PACKAGES = ("gym_walls", "gym_walls_baselines")
SCRIPT_NAMES = ("__main__", "__mp_main__")  # The second is multiprocessing's.
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), site.USER_SITE)
_LIBRARY_NAMES = {"site-packages", "dist-packages", "debugpy", "pydev"}  # the last two: debuggers

# The folder of each file that was loaded by its path, with its modules whose names were taken.
loaded_folders: dict[Path, dict[str, ModuleType]] = {}


@cache
def is_users(name: str, place: str) -> bool:
    """Whether a module's source file, or a namespace package's folder, is outside the libraries."""
    path = Path(place)
    return (
        name.partition(".")[0] not in (*OUR_PACKAGES, "__main__")
        and not _LIBRARY_NAMES.intersection(path.parts)
        and not any(path.is_relative_to(folder) for folder in _LIBRARY_FOLDERS if folder)
        and (path.is_file() if path.suffix == ".py" else path.is_dir())
    )


def users_place(module: object) -> Path | None:
    """Where a module of the user's is, or None for any other."""
    names = getattr(module, "__dict__", {})  # Reading an attribute would load a lazy module.
    place = names.get("__file__") or next(iter(names.get("__path__") or ()), None)
    return Path(place) if isinstance(place, str) and is_users(names["__name__"], place) else None


def users_modules(folder: Path | None = None) -> dict[str, ModuleType]:
    """The user's loaded modules. For a file in ``folder``, that folder's own replace namesakes."""
    found = {}
    for name, module in sys.modules.copy().items():
        place = users_place(module)
        if place and module.__name__ == name and not _has_namesake(folder, name, place):
            found[name] = module
    return found | (loaded_folders[folder] if folder else {})


@contextmanager
def only_modules(modules: dict[str, ModuleType], folder: Path | None) -> Iterator[None]:
    """Make ``modules`` the user's only loaded ones, and look for others in ``folder`` first."""
    before = {name: sys.modules[name] for name in SCRIPT_NAMES if name in sys.modules}
    before |= {name: sys.modules.pop(name) for name in users_modules()}
    sys.modules.update(modules)
    if folder:
        sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        for name in [*users_modules(), *modules]:
            sys.modules.pop(name, None)
        sys.modules.update(before)
        if folder:
            sys.path.remove(str(folder))


def _has_namesake(folder: Path | None, name: str, place: Path) -> bool:
    if folder is None:
        return False
    top = name.partition(".")[0]
    package, file = folder / top, folder / f"{top}.py"
    is_another = place != file and not place.is_relative_to(package)
    return is_another and (file.exists() or any(package.glob("*.py")))
