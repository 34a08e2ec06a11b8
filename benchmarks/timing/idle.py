"""An evaluator that does no work, so that a study's time is all the runner's own."""

from typing import Any

import numpy as np


def idle(data: Any, seed: int, value: float = 0.0) -> Any:
    return lambda states: np.full(len(states), value)
