"""One exact step backwards in time: the density at a state, from that at its predecessors.

Moves are translations, so with b the probability of being blocked and u_a the move of heading a,

    d(s) = (source(s) + discount × Σ π(a | s − u_a) d(s − u_a)) / (1 − discount × b(s)),

summed over the headings that are not blocked on their way to s.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, States
from ..world.policies import N_ACTIONS, Uniform, action_probabilities
from ..world.world import World
from .basis import expected_values
from .chain import Chain
from .mesh import Mesh
from .moves import Moves, chunks
from .solver import LIKELY

POLICY_BATCH = 1_024


class MeshDensity(NamedTuple):
    """An approximate density. Its source is ``start_weight`` × p_0 plus a function on the mesh."""

    mesh: Mesh
    coefficients: Floats  # (2, 6 × pieces) of the density, and of that function
    start_weight: float

    def at(self, states: States) -> Floats:
        """(2, n) the density and the mesh's part of the source, at (n, 2) states."""
        here = Moves.certain(states, np.zeros(len(states)))
        return expected_values(self.mesh, self.coefficients, here)


def start_density(world: World, states: States) -> Floats:
    """(n,) p_0 at (n, 2) states."""
    return np.asarray(world.starts.holds(states) / world.layout.start_region.area)


class Arrivals:
    """The step at (n, 2) free states, over k approximations. Its ``moves`` lead to predecessors.

    The policy is called at one predecessor for every ``stride`` headings, and 1 is exact.
    """

    def __init__(
        self,
        chain: Chain,
        discount: float,
        stride: int,
        densities: Sequence[MeshDensity],
        states: States,
    ) -> None:
        dynamics, _, policy, *_ = chain.process
        # A move is blocked just when its reverse is.
        ends, _, _ = dynamics.step_all(states)
        live = ~dynamics.payoff(states)[1]
        is_open = (ends != states[:, None]).any(axis=2) & live[:, None]
        blocked = np.sum(action_probabilities(policy, states) * ~is_open, axis=1)
        owners, headings = np.nonzero(is_open)
        origins, back = ends[is_open], (headings + N_ACTIONS // 2) % N_ACTIONS

        probabilities = np.full(len(origins), 1 / N_ACTIONS)
        if not isinstance(policy, Uniform):
            groups = owners * N_ACTIONS + headings // stride
            bounds = np.append(np.flatnonzero(np.diff(groups, prepend=-1)), len(groups))
            for part in chunks(len(bounds) - 1, POLICY_BATCH):
                edges = bounds[part.start : part.stop + 1]
                table = action_probabilities(policy, origins[(edges[:-1] + edges[1:]) // 2])
                rows, moves = np.arange(len(table)).repeat(np.diff(edges)), slice(*edges[[0, -1]])
                probabilities[moves] = table[rows, back[moves]]

        kept = probabilities > 0
        owners, origins, probabilities = owners[kept], origins[kept], probabilities[kept]
        firsts, likeliest = np.searchsorted(owners, np.arange(len(states) + 1)), np.zeros(len(live))
        np.maximum.at(likeliest, owners, probabilities)
        unpaid = np.zeros(len(origins)), np.zeros(len(states))
        self.moves = Moves(firsts, origins, unpaid[0], probabilities, blocked, unpaid[1], likeliest)
        leaving = 1 - discount * blocked
        self.discounts: Floats = discount / leaving
        self.likely: Floats = np.full(len(states), LIKELY)

        starts = start_density(chain.world, states)
        self.values, self.residuals = np.empty((2, len(densities), len(states)))
        for row, density in enumerate(densities):
            own, source = density.at(states)
            arriving = expected_values(density.mesh, density.coefficients[:1], self.moves)[0]
            inflow = density.start_weight * starts + source + discount * arriving
            self.values[row] = live * inflow / leaving
            self.residuals[row] = self.values[row] - own
