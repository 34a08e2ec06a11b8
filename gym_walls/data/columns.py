"""A dataset's columns, and the checks on what is given for them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Ints
from .packed_rows import PackedRows

STEP_COLUMNS: dict[str, type[np.generic]] = {
    "actions": np.int64,
    "rewards": np.float64,
    "terminated": np.bool_,
    "truncated": np.bool_,
    "episode_ids": np.int64,
    "timesteps": np.int64,
    "behavior_probs": np.float64,
    "target_probs": np.float64,
}
STATE_COLUMNS = ("states", "next_states")
COLUMNS = (*STATE_COLUMNS, *STEP_COLUMNS)


def checked_column(
    name: str, values: ArrayLike, dtype: type[np.generic], shape: tuple[int, ...]
) -> NDArray[Any]:
    """``values`` as finite numbers of the given type and shape, or an error that names them."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, got dtype {given.dtype}")
    if given.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {given.shape}")
    with np.errstate(all="ignore"):
        column = given.astype(dtype, copy=False)
    rounds = column.dtype.kind == "f"
    broken = ~np.isfinite(column) if rounds else column != given
    if broken.any():
        fault = "is not finite" if rounds else f"must hold {column.dtype} values"
        raise ValueError(f"{name} {fault} (row {np.argwhere(broken)[0, 0]})")
    return column


def packed_states(
    states: ArrayLike, next_states: ArrayLike, ends: Ints, observation: str
) -> PackedRows:
    """Each episode's T + 1 states, from (n, ...) columns whose episodes stop at rows ``ends``."""
    given = np.asarray(states)
    shape = (int(ends[-1]) + 1, *((2,) if observation == "position" else given.shape[1:] or (1,)))
    if 0 in shape:
        raise ValueError(f"states are empty: their shape is {shape}")
    as_bytes = observation == "pixels" or (observation == "function" and given.dtype == np.uint8)
    here, there = (
        checked_column(name, column, np.uint8 if as_bytes else np.float32, shape)
        for name, column in zip(STATE_COLUMNS, (given, next_states), strict=True)
    )
    jumps = np.setdiff1d(np.nonzero(there[:-1] != here[1:])[0], ends)
    if len(jumps):
        raise ValueError(
            f"next_states must equal the following row's states within an episode (row {jumps[0]})"
        )
    visited = np.insert(here, ends + 1, there[ends], axis=0)
    return PackedRows(visited.__getitem__, len(visited))
