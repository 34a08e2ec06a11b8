"""The Black and White world: stationary, yet what was just seen says much about what comes next."""

from dataclasses import dataclass

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.checks import number_between, whole_number

STATES = 20


@dataclass(frozen=True, kw_only=True)
class BlackAndWhite:
    """A walk round ten black states and ten white ones.

    Each step looks at the colour with probability ``look``, or else moves left or right. Where the
    world is not ``coherent``, every look is at a state drawn afresh.
    """

    look: float = 0.5
    coherent: bool = True

    def __post_init__(self) -> None:
        number_between("look", self.look, 0, 1, "(]")

    def colours(self, looks: int, seed: int = 0) -> Floats:
        """(looks,) what a walk from a random state sees: 0 for black and 1 for white."""
        rng, looks = np.random.default_rng(seed), whole_number("looks", looks)
        if self.coherent:
            moves = rng.geometric(self.look, looks) - 1  # between one look and the next
            states = rng.integers(STATES) + np.cumsum(2 * rng.binomial(moves, 0.5) - moves)
        else:
            states = rng.integers(STATES, size=looks)
        return np.asarray(states % STATES >= STATES // 2, dtype=np.float64)
