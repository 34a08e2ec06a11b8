"""One policy in one world: what its values, occupancy and successor features have in common."""

from collections.abc import Sequence

import numpy as np

from ..arrays import States
from ..world.policies import Policy
from ..world.world import World
from .detail import Sharpness
from .limits import check_limits
from .operator import Operator, Operators
from .solver import Backup, Process
from .visits import probe_states

FINENESS = (0.5, 0.85, 1.4, 2.3)  # of each level's mesh
EXAMINED = 128  # probes of each kind
FEW_ACTIONS = 36
SHARP = 0.01  # the probability of one heading
HELD = 0.97  # the probability of being blocked
JAGGED_SHARE = 0.25  # of the probes have a likely move


class Chain:
    """A policy's Markov chain: the states that probe it, its kind, and its operators."""

    def __init__(self, world: World, gamma: float, policy: Policy) -> None:
        check_limits(world.layout)
        self.world, self.policy = world, policy
        self.process = Process(world.dynamics, gamma, world.heading_policy(policy))
        self.probes = [states for states in probe_states(world, policy) if len(states)]
        steps = [Backup(self.process, [], states[:EXAMINED]) for states in self.probes]
        likely = np.concatenate([step.moves.likeliest > step.likely for step in steps])
        self.jagged = bool(likely.mean() > JAGGED_SHARE)
        self.few_actions = all(len(step.moves.ends) <= FEW_ACTIONS * EXAMINED for step in steps)
        sharp = max(step.moves.likeliest.max() for step in steps) > SHARP
        # Its walkers are never held for long in a place that is smaller than a mesh's cell.
        self.diffusive = not sharp and all(step.moves.blocked.max() < HELD for step in steps)
        # A jagged policy is followed exactly near the zones, and needs no smaller cells there.
        sharpness = Sharpness(sharp, sharp and not self.jagged)
        self._operators = Operators(*self.process[:3], sharpness)

    def operator(self, level: int, marked: Sequence[States]) -> Operator:
        """At a level, with detail at the sets of points that the levels from 2 on have marked."""
        return self._operators.get(FINENESS[level], marked[: max(level - 1, 0)])
