"""A reward-free random walk whose first state's estimate is pinned to a wrong value."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gym_walls.arrays import Floats, as_floats
from gym_walls.checks import finite_number, number_between, whole_number

MAX_STATES = 2000  # the matrices are dense


@dataclass(frozen=True, kw_only=True)
class PinnedChain:
    """State 0 steps to 1. Any other steps up with probability ``p`` and down with ``q = 1 - p``.

    No step pays, so every true value is 0, but the estimate at state 0 is held at ``alpha``.
    Arrays cover the first ``states`` states, the last of which stays put in place of stepping up.
    That keeps the walk reversible, with the endless chain's stationary proportions.
    """

    p: float = 0.25
    gamma: float = 0.99
    alpha: float = 1.0
    states: int = 100

    def __post_init__(self) -> None:
        number_between("p", self.p, 0, 0.5, "()")
        number_between("gamma", self.gamma, 0, 1, "[)")
        finite_number("alpha", self.alpha)
        number_between("states", whole_number("states", self.states), 2, MAX_STATES)

    @property
    def q(self) -> float:
        return 1 - self.p

    @property
    def decay(self) -> float:
        """r₁, the smaller root of pγr² − r + qγ: the error ratio of neighbouring states."""
        # This form of the root loses no digits as pγ nears 0.
        return 2 * self.q * self.gamma / (1 + math.sqrt(1 - 4 * self.p * self.q * self.gamma**2))

    @property
    def closed_form(self) -> Floats:
        """(states,) α·r₁ˢ, where TD settles on the endless chain.

        The finite chain departs from it near its last state, so raise ``states`` (to at most 2,000)
        as p nears ½ and γ nears 1.
        """
        return self.alpha * self.decay ** np.arange(self.states, dtype=np.float64)

    @property
    def best_fit(self) -> Floats:
        """(states,) the allowed estimate nearest the truth, where Monte Carlo settles."""
        return np.append(self.alpha, np.zeros(self.states - 1))

    @property
    def transitions(self) -> Floats:
        """(states, states) the probability of stepping from each row to each column."""
        matrix = self.p * np.eye(self.states, k=1) + self.q * np.eye(self.states, k=-1)
        matrix[0, 1] = 1
        matrix[-1, -1] = self.p
        return matrix

    @property
    def stationary(self) -> Floats:
        """(states,) μ, in proportion to q, 1, p/q, (p/q)², ..."""
        weights = np.append(self.q, (self.p / self.q) ** np.arange(self.states - 1))
        return np.asarray(weights / weights.sum())

    def as_values(self, values: ArrayLike) -> Floats:
        """``values`` as a fresh (states,) array."""
        array = as_floats(values).copy()
        if array.shape != (self.states,):
            raise ValueError(f"values must have shape ({self.states},), got {array.shape}")
        if not np.isfinite(array).all():
            raise ValueError("values must be finite")
        return array
