"""A dataset's fields in a versioned ``.npz`` file."""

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

from ..arrays import Ints
from ..files import FilePath, naming, replacing
from .columns import COLUMNS, STATE_COLUMNS, STEP_COLUMNS
from .limits import MAX_STATE_BYTES, MAX_TRANSITIONS
from .packed_rows import PackedRows, blocks
from .recorded_policy import RecordedPolicy

VERSIONS = (1, 2)  # 1 holds positions, and 2 adds other observations
_HEADER_BYTES = 1024
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,  # a seek to before the file's start
    OverflowError,
    RuntimeError,  # encryption, or a zip feature that Python lacks
)


def write_npz(fields: dict[str, Any], places: Ints, path: FilePath) -> None:
    """Write a dataset's ``fields``, whose (n,) rows have their packed states at ``places``."""
    visited, policy = fields["states"], fields["policy"]
    tables = {"states": (visited, places), "next_states": (visited, places + 1)}
    if isinstance(policy, RecordedPolicy):
        tables["target_policy"] = policy.table, np.arange(policy.table.count)
    arrays = {"version": 1} | {name: fields[name] for name in (*STEP_COLUMNS, "gamma")}
    if fields["observation"] != "position":
        arrays |= {"version": 2, "observation": fields["observation"]}
    if len(places) > MAX_TRANSITIONS:
        raise ValueError(f"a file holds at most {MAX_TRANSITIONS:,} transitions")
    if any(len(rows) * table.row_bytes > MAX_STATE_BYTES for table, rows in tables.values()):
        raise ValueError(f"a file holds at most {MAX_STATE_BYTES / 1e9:g} GB of states")
    # np.savez_compressed has no way to ask for the fastest level, which packs these nearly as well.
    with (
        replacing(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)
        for name, (table, rows) in tables.items():
            _write_rows(archive, name, table, rows)


def _write_rows(archive: zipfile.ZipFile, name: str, table: PackedRows, rows: Ints) -> None:
    """Write one array a block at a time, so that it is never unpacked whole."""
    header = {"descr": table.dtype.str, "fortran_order": False, "shape": (len(rows), *table.shape)}
    large = len(rows) * table.row_bytes > 2**30
    with archive.open(f"{name}.npy", "w", force_zip64=large) as member:
        npy.write_array_header_1_0(member, header)
        for block in blocks(len(rows), table.row_bytes, f"Writing {name}"):
            member.write(table.take(rows[block]).tobytes())


def read_npz(path: FilePath) -> dict[str, Any]:
    """The fields in a file made by :func:`write_npz`, or by ``np.savez`` with the same arrays."""
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                return _read_fields(archive)
        except _DAMAGE as error:
            raise ValueError(f"not an .npz file, or a damaged one ({error})") from None


def _read_fields(archive: zipfile.ZipFile) -> dict[str, Any]:
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    if "version" not in members:
        raise ValueError("not a gym-walls dataset: it has no 'version' array")
    for name, info in members.items():
        if name in (*STATE_COLUMNS, "target_policy"):
            limit, words = MAX_STATE_BYTES, f"{MAX_STATE_BYTES / 1e9:g} GB"
        else:
            limit, words = 8 * MAX_TRANSITIONS, f"{MAX_TRANSITIONS:,} transitions"
        if info.file_size > limit + _HEADER_BYTES:
            raise ValueError(f"{name} is larger than the limit of {words}")
    if (version := _read_number(archive, members["version"])) not in VERSIONS:
        raise ValueError(f"version is {version:g}, but this gym-walls reads versions 1 and 2")
    needed = (*COLUMNS, "gamma", *["observation"] * (version == 2))
    if missing := [name for name in needed if name not in members]:
        raise ValueError(f"missing arrays: {', '.join(missing)}")
    fields: dict[str, Any] = {name: _read_array(archive, members[name]) for name in COLUMNS}
    fields["gamma"] = _read_number(archive, members["gamma"])
    if version == 2:
        kind = _read_array(archive, members["observation"], text=True)
        fields["observation"] = "".join(kind.astype(str).flat)
        if "target_policy" in members:
            probabilities = _read_array(archive, members["target_policy"])
            fields["policy"] = RecordedPolicy.from_array(probabilities)
    return fields


def _read_number(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> float:
    array = _read_array(archive, info)
    if array.size != 1:
        raise ValueError(f"{info.filename} must hold one number, got shape {array.shape}")
    return float(array.item())


def _read_array(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, text: bool = False
) -> NDArray[Any]:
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
        if dtype.kind not in ("US" if text else "biuf"):
            raise ValueError(f"must hold {'text' if text else 'plain numbers'}, got dtype {dtype}")
        if math.prod(shape) * dtype.itemsize != len(content) - header.tell():
            raise ValueError(f"its length does not match its shape {shape}")
        flat = np.frombuffer(content, dtype, offset=header.tell())
        return flat.reshape(shape, order="F" if fortran_order else "C")
