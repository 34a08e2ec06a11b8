"""The interface that every kind of observation has."""

from collections.abc import Callable
from dataclasses import dataclass

from ...arrays import Observations, States


@dataclass(frozen=True, eq=False)
class Sensor:
    """Maps (n, 2) float32 free positions to fresh (n, ...) observations in ``low`` to ``high``."""

    kind: str
    observe: Callable[[States], Observations]
    low: Observations  # (...) in one observation's shape and dtype
    high: Observations
    one_to_one: bool  # whether the position is known to be recoverable from an observation
