"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

States: TypeAlias = NDArray[np.float32]  # (n, 2)
Observations: TypeAlias = NDArray[Any]  # (n, ...) float32, or uint8 for pictures
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


def as_floats(values: Any) -> Floats:
    """A float64 array from anything array-like, including a torch tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
        return np.asarray(values.numpy())
    if np.iscomplexobj(values):
        raise ValueError("expected real numbers, got complex ones")
    return np.asarray(np.ma.filled(values, np.nan) if np.ma.isMA(values) else values, np.float64)


def as_states(states: ArrayLike) -> States:
    """``states`` as a fresh (n, 2) float32 array."""
    points = as_floats(states)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"states must have shape (n, 2), got {points.shape}")
    with np.errstate(over="ignore"):
        return points.astype(np.float32, order="C")


def as_observations(observations: ArrayLike) -> Observations:
    """``observations`` as an (n, ...) array: float32, unless they are uint8 pictures."""
    given = np.asarray(observations)
    return given if given.dtype == np.uint8 and given.ndim > 2 else given.astype(np.float32)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A copy whose write flag cannot be switched back on."""
    return np.frombuffer(array.tobytes(), dtype=array.dtype).reshape(array.shape)
