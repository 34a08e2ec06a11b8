"""Writing a file all at once, and reading one of bounded size."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` only if the block finishes."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(text: str, path: FilePath) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def has_locks(path: FilePath) -> bool:
    """Whether the mount that holds this file can lock it. Some NFS and Lustre mounts cannot."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with Path(path).open("rb") as stream:
            fcntl.lockf(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
    return True


def read_at_most(path: FilePath, limit: int) -> bytes:
    """The bytes of a file, which is refused once it proves longer than ``limit``."""
    with Path(path).open("rb") as stream:
        content = stream.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"the file is larger than the limit of {limit / 1e6:g} MB")
    return content


@contextmanager
def naming(part: object) -> Iterator[None]:
    """Put the name of a file, or of a part of one, before any ``ValueError`` from the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{part}: {error}") from None
