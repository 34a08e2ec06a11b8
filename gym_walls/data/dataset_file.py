"""Datasets on disk: a versioned ``.npz`` to read back, and a CSV for other languages."""

import io
import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..files import FilePath, naming, replacing
from .collection import MAX_TRANSITIONS
from .dataset import COLUMNS, Dataset

VERSION = 1
_MAX_ARRAY_BYTES = 8 * MAX_TRANSITIONS + 1024  # the widest row, and the header
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,  # a seek to before the file's start
    OverflowError,
    RuntimeError,  # encryption, or a zip feature that Python lacks
)


def write_npz(data: Dataset, path: FilePath) -> None:
    """Write each column, ``gamma`` and ``version`` to exactly ``path``, all at once."""
    if len(data) > MAX_TRANSITIONS:
        raise ValueError(f"a file holds at most {MAX_TRANSITIONS:,} transitions, got {len(data):,}")
    arrays = {"version": VERSION} | {name: getattr(data, name) for name in (*COLUMNS, "gamma")}
    # np.savez_compressed has no way to ask for the fastest level, which packs these nearly as well.
    with (
        replacing(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)


def read_npz(path: FilePath) -> Dataset:
    """Read a file made by :func:`write_npz`, or by ``np.savez`` with the same arrays."""
    with naming(path), Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                arrays = _read_arrays(archive)
        except _DAMAGE as error:
            raise ValueError(f"not an .npz file, or a damaged one ({error})") from None
        return Dataset(**arrays)


def write_csv(data: Dataset, path: FilePath) -> None:
    """Write one row per transition, with flags as 0 and 1."""
    import pandas as pd

    from ..spreadsheet import write_table

    columns = {
        "episode_id": data.episode_ids,
        "timestep": data.timesteps,
        "x": data.states[:, 0],
        "y": data.states[:, 1],
        "action": data.actions,
        "reward": data.rewards,
        "next_x": data.next_states[:, 0],
        "next_y": data.next_states[:, 1],
        "terminated": data.terminated.astype(np.int8),
        "truncated": data.truncated.astype(np.int8),
        "behavior_prob": data.behavior_probs,
        "target_prob": data.target_probs,
        "gamma": data.gamma,
    }
    write_table(pd.DataFrame(columns), path)


def _read_arrays(archive: zipfile.ZipFile) -> dict[str, Any]:
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    if "version" not in members:
        raise ValueError("not a gym-walls dataset: it has no 'version' array")
    for name, info in members.items():
        if info.file_size > _MAX_ARRAY_BYTES:
            raise ValueError(f"{name} is larger than the limit of {MAX_TRANSITIONS:,} transitions")
    if (version := _read_number(archive, members["version"])) != VERSION:
        raise ValueError(f"version is {version:g}, but this gym-walls reads version {VERSION}")
    if missing := [name for name in (*COLUMNS, "gamma") if name not in members]:
        raise ValueError(f"missing arrays: {', '.join(missing)}")
    columns = {name: _read_array(archive, members[name]) for name in COLUMNS}
    return {**columns, "gamma": _read_number(archive, members["gamma"])}


def _read_number(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> float:
    array = _read_array(archive, info)
    if array.size != 1:
        raise ValueError(f"{info.filename} must hold one number, got shape {array.shape}")
    return float(array.item())


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    """Unlike ``np.load``, this allocates what the file holds and not what its header claims."""
    with naming(info.filename):
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("compressed in a way that NumPy does not use")
        with archive.open(info) as member:
            content = member.read(info.file_size)
        header = io.BytesIO(content)
        if npy.read_magic(header) != (1, 0):
            raise ValueError("not in version 1.0 of NumPy's array format")
        try:
            shape, fortran_order, dtype = npy.read_array_header_1_0(header)
        except (SyntaxError, TypeError, IndexError, MemoryError, tokenize.TokenError):
            raise ValueError("its header is damaged") from None
        if dtype.kind not in "biuf":
            raise ValueError(f"must hold plain numbers, got dtype {dtype}")
        if math.prod(shape) * dtype.itemsize != len(content) - header.tell():
            raise ValueError(f"its length does not match its shape {shape}")
        flat = np.frombuffer(content, dtype, offset=header.tell())
        return flat.reshape(shape, order="F" if fortran_order else "C")
