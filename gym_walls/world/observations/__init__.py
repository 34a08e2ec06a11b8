"""What an agent sees at a position."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...arrays import States
from ..layouts.layout import Layout

Observation: TypeAlias = str | Callable[[States], Any]


@dataclass(frozen=True, eq=False)
class Sensor:
    """Maps (n, 2) free positions to fresh (n, ...) observations between ``low`` and ``high``."""

    observe: Callable[[States], NDArray[Any]]
    low: NDArray[Any]  # (...) in one observation's shape and dtype
    high: NDArray[Any]
    one_to_one: bool  # whether no two positions are known to look the same


def make_sensor(layout: Layout, observation: Observation, size: int | None) -> Sensor:
    """The sensor that a world's ``observation`` and ``observation_size`` name."""
    if observation != "position" or size is not None:
        raise ValueError(f"unknown observation {observation!r}")
    bounds = np.array(layout.bounds, dtype=np.float32)
    return Sensor(np.array, bounds[:2], bounds[2:], one_to_one=True)
