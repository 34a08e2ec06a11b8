"""Compiled libraries on disk. A file appears whole or not at all, and a damaged one is ignored."""

import getpass
import os
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from gym_walls.files import replacing


def cache_folder() -> Path:
    """Our own folder inside torch's cache."""
    user = "unknown"
    with suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    default = Path(tempfile.gettempdir(), f"torchinductor_{user}")
    return Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR", default), "gym-walls")


def find(folder: Path, key: str) -> Path | None:
    """An intact library that was stored under ``key``, if there is one."""
    for path in sorted(folder.glob(f"{key}-*")):
        with suppress(OSError):
            if path.name == _name(key, path.read_bytes(), path.suffix):
                return path
    return None


def store(folder: Path, key: str, library: Path) -> Path:
    """Copy ``library`` into the cache. Processes that do so at once need no lock."""
    content = library.read_bytes()
    path = folder / _name(key, content, library.suffix)
    with replacing(path) as stream:
        stream.write(content)
    return path


def _name(key: str, content: bytes, suffix: str) -> str:
    return f"{key}-{sha256(content).hexdigest()[:16]}{suffix}"
