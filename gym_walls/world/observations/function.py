"""A user's own function of positions as an observation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Observations, States, as_floats
from ..layouts.layout import Layout
from ..starts import starts_of
from .sensor import Sensor

# A predictor is given up to 26,624 observations at once. This allows a 256 × 256 colour picture.
MAX_OBSERVATION_BYTES = 200_000
_NUMBERS_AT_ONCE = 2**24


def function_sensor(layout: Layout, function: Callable[[States], Any]) -> Sensor:
    """A sensor whose shape and dtype, uint8 or else float32, come from a few trial calls."""
    probes = starts_of(layout).sample(5, np.random.default_rng(0))
    together = _call(function, probes)
    if not 0 < together[0].nbytes <= MAX_OBSERVATION_BYTES:
        raise ValueError(
            f"an observation takes at least 1 and at most {MAX_OBSERVATION_BYTES:,} bytes, "
            f"got {together.dtype} of shape {together.shape[1:]}"
        )
    is_picture = together.dtype == np.uint8
    low, high = (
        np.full_like(together[0], x) for x in ((0, 255) if is_picture else (-np.inf, np.inf))
    )
    observe = partial(_observe, function, low)
    apart = np.concatenate([observe(probe[None]) for probe in probes])
    # A network's rounding may vary with the size of the batch.
    rounding = 1 if is_picture else 1e-4 * np.abs(together).max()
    if np.abs(apart.astype(np.float64) - together).max() > rounding:
        raise ValueError(
            "the observation function must depend on the position alone, but its output is random "
            "or depends on the other positions in the batch"
        )
    return Sensor("function", observe, low, high, one_to_one=False)


def _observe(function: Callable[[States], Any], like: Observations, positions: States) -> Any:
    """(n, ...) from blocks of positions, since a function's temporary arrays can be far larger."""
    observations = np.empty((len(positions), *like.shape), like.dtype)
    rows = _NUMBERS_AT_ONCE // like.size
    for first in range(0, len(positions), rows):
        seen = _call(function, positions[first : first + rows])
        if (seen.shape[1:], seen.dtype) != (like.shape, like.dtype):
            raise ValueError(
                f"the observation function first gave {like.dtype} observations of shape "
                f"{like.shape}, and now {seen.dtype} ones of shape {seen.shape[1:]}"
            )
        observations[first : first + rows] = seen
    return observations


def _call(function: Callable[[States], Any], positions: States) -> Observations:
    """(n, ...) the function's output, fresh and checked. (n,) becomes (n, 1)."""
    given = function(np.array(positions, dtype=np.float32))
    try:
        numbers = as_floats(given)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the observation function must return an array ({error})") from None
    if numbers.shape[:1] != (len(positions),):
        raise ValueError(
            f"the observation function must return one row for each of {len(positions)} "
            f"positions, got shape {numbers.shape}"
        )
    is_picture = str(getattr(given, "dtype", "")).endswith("uint8")  # NumPy's or torch's
    with np.errstate(all="ignore"):
        seen = numbers.astype(np.uint8 if is_picture else np.float32, order="C")
    if not (finite := np.isfinite(seen)).all():
        position = tuple(positions[np.argwhere(~finite)[0, 0]].tolist())
        raise ValueError(f"the observation at {position} is not finite")
    return seen[:, None] if seen.ndim == 1 else seen
