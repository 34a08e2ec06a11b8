"""Solves the Bellman equation on a mesh, by Galerkin projection onto piecewise linear functions.

With b(s) the probability of being blocked, and m(s) the sum of probability × (reward + γ × next
value) over the moves that are not,

    V(s) = (b r(s) + m(s)) / (1 − γ b) = F(s) + r(s) G(s).

Values have d rows: one for the rewards, or one for each feature that stands in their place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, States
from ..world.dynamics import Dynamics
from ..world.policies import Policy
from .basis import expected_values
from .mesh import Mesh
from .moves import Moves
from .operator import Operator

# A move is likely if its discounted probability is above the first of these or, counting the tries
# after blocked steps too, above the second.
LIKELY, CRAMPED = 1 / 32, 1 / 8
BONUS_RULE, FEATURE_RULE = 2, 3  # of quadrature; a feature may jump anywhere


class Process(NamedTuple):
    """A Markov reward process. ``policy`` gives the headings that are taken, noise included."""

    dynamics: Dynamics
    gamma: float
    policy: Policy
    bonus: Callable[[States], Floats] | None = None  # (n, 2) -> (d, n), paid on acting at a state
    zones_pay: bool = True

    def expected_reward(self, states: States, rewards: Floats, moves: Moves) -> Floats:
        """(d, n) what a step pays from (n, 2) states, at which zones pay (n,) ``rewards``."""
        zones = (moves.blocked * rewards + moves.moving_reward)[None] * self.zones_pay
        return zones if self.bonus is None else zones + self.bonus(states)


@dataclass(frozen=True)
class Solution:
    """An approximate value function on a mesh."""

    mesh: Mesh
    coefficients: Floats  # (d, 6 × pieces)
    converged: bool

    def expected(self, moves: Moves) -> Floats:
        """(d, n) each state's Σ probability × value at the move's end."""
        return expected_values(self.mesh, self.coefficients, moves)


class Backup:
    """One exact step from (n, 2) live states, over k solutions."""

    def __init__(self, process: Process, solutions: Sequence[Solution], states: States) -> None:
        dynamics, gamma, policy, *_ = process
        self.moves = moves = Moves.of(dynamics, policy, states)
        self._solutions, self._here = solutions, Moves.certain(states, dynamics.payoff(states)[0])
        leaving = 1 - gamma * moves.blocked
        # (n,) the discount on a move, which allows for the blocked steps before it
        self.discounts: Floats = gamma / leaving
        with np.errstate(divide="ignore"):  # (n,) the probability above which a move is likely
            self.likely: Floats = np.minimum(LIKELY, CRAMPED * leaving) / gamma
        paid = process.expected_reward(states, self._here.rewards, moves) / leaving
        later = np.reshape([solution.expected(moves) for solution in solutions], (-1, *paid.shape))
        self.values: Floats = paid + self.discounts * later  # (k, d, n)

    @property
    def residuals(self) -> Floats:
        """(k, d, n) the Bellman residuals: ``values`` less each solution's own."""
        own: Floats = np.array([solution.expected(self._here) for solution in self._solutions])
        return self.values - own


def solve(process: Process, operator: Operator) -> Solution:
    """The process's values on the mesh of its policy's ``operator``."""
    g = operator.blocked_fit * process.zones_pay
    paid = (operator.reward_fit * process.zones_pay + operator.reward_backup(g))[None]
    if process.bonus is not None:
        paid = paid + operator.fit(process.bonus, BONUS_RULE if process.zones_pay else FEATURE_RULE)
    f, converged = operator.solve(operator.backup, paid, 1e-5)
    return Solution(operator.mesh, np.hstack([f, np.broadcast_to(g, f.shape)]), converged)
