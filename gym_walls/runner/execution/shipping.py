"""Pickling users' code by value, so that a worker needs no copy of their files."""

import io
import marshal
import pickle
import site
import sys
import sysconfig
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

CachedFunction = type(cache(len))
_OURS = ("gym_walls", "gym_walls_baselines")


def is_users_module(name: str | None) -> bool:
    """Whether a module is a script, a notebook or a file of the user's, and not a library."""
    if name is None or name == "__main__" or name not in sys.modules:
        return True
    # Not getattr, which would make a lazy module load itself.
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
    return isinstance(file, str) and is_users_file(name, file)


def pack(value: object, description: str) -> bytes:
    """``value`` as bytes for ``pickle.loads`` in another process."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = {
        name: module
        for name, module in sys.modules.copy().items()
        if name not in already and is_users_module(name) and module.__name__ == name
    }
    for module in modules.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        return _dumps(value)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError):
        pass  # The module holds something like a lock. A worker can still import it.
    finally:
        for module in modules.values():
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return _dumps(value)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
        raise TypeError(
            f"{description} cannot be sent to a worker process ({error}): "
            "create that object inside the function"
        ) from error


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would send a function under @functools.cache by its name alone.
        if isinstance(value, CachedFunction) and is_users_module(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, CodeType):  # It would also drop the file's name from tracebacks.
            return marshal.loads, (marshal.dumps(value),)
        recipe = super().reducer_override(value)
        if isinstance(value, type) and recipe is not NotImplemented and len(recipe) > 2:
            # Under its own id, a class loaded here would overwrite the original's methods.
            make, (*arguments, class_id, extra), *rest = recipe
            return make, (*arguments, f"copy of {class_id}", extra), *rest
        return recipe


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


@cache
def is_users_file(module: str, file: str) -> bool:
    """Whether a module's file is Python source that lies outside the installed libraries."""
    path = Path(file)
    return (
        module.partition(".")[0] not in _OURS
        and path.suffix == ".py"
        and not {"site-packages", "dist-packages"} & set(path.parts)
        and not file.startswith(_library_folders())
        and path.is_file()
    )


@cache
def _library_folders() -> tuple[str, ...]:
    folders = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), site.USER_SITE)
    return tuple(str(Path(folder, "x"))[:-1] for folder in folders if folder)
