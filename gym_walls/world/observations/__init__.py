"""What an agent sees at a position."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from ...arrays import States, frozen
from ...checks import whole_number
from ..layouts.layout import Layout
from .features import feature_sensor
from .function import function_sensor
from .pixels import pixel_sensor
from .rays import ray_sensor
from .sensor import Sensor

__all__ = ["KINDS", "Observation", "Sensor", "make_sensor"]

Observation: TypeAlias = str | Callable[[States], Any]

# Each kind's builder, and its smallest, default and largest size.
_SIZED: dict[str, tuple[Callable[[Layout, int], Sensor], int, int, int]] = {
    "rays": (ray_sensor, 1, 16, 360),
    "features": (feature_sensor, 2, 64, 1024),
    "pixels": (pixel_sensor, 16, 36, 256),
}
KINDS = ("position", *_SIZED, "function")


def make_sensor(layout: Layout, observation: Observation, size: int | None) -> Sensor:
    """The sensor that a world's ``observation`` and ``observation_size`` name."""
    if isinstance(observation, str) and observation in _SIZED:
        _, smallest, default, largest = _SIZED[observation]
        size = default if size is None else whole_number("observation_size", size, smallest)
        if size > largest:
            raise ValueError(f"observation_size is at most {largest} for {observation}, got {size}")
        return _shared_sensor(layout, observation, size)
    if not (callable(observation) or (isinstance(observation, str) and observation == "position")):
        raise ValueError(
            f"observation must be one of {KINDS[:-1]} or a function of (n, 2) positions, "
            f"got {observation!r}"
        )
    if size is not None:
        raise ValueError(f"observation_size applies only to {', '.join(_SIZED)}")
    if callable(observation):
        return function_sensor(layout, observation)
    bounds = frozen(np.array(layout.bounds, dtype=np.float32))
    return Sensor("position", np.array, bounds[:2], bounds[2:], one_to_one=True)


@lru_cache(maxsize=16)
def _shared_sensor(layout: Layout, kind: str, size: int) -> Sensor:
    return _SIZED[kind][0](layout, size)
