"""Removes a mesh solution's error at chosen states, by rollouts that sum its Bellman residuals.

The true worth of a landing is the mesh's, plus the expected discounted sum of the residuals from
there on. That holds for any mesh, so the estimate is unbiased; a good mesh makes it precise too.
A state's random numbers come from its own bits, so its value does not depend on its company.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import Policy, pick_columns
from ..world.starts import Streams, open_streams
from .landings import CHUNK, Landings
from .solver import Solution

BATCHES = (1, 11, 36, 144, 576)  # walkers added to a state while it is still too uncertain
# A walker below this weight is either dropped or raised to it, at fair odds. One that has never
# had a choice goes on for longer, since it alone gives its state's exact value.
FLOOR, FLOOR_WITHOUT_CHOICES = 0.2, 1e-4


@dataclass(frozen=True)
class Corrector:
    """Estimates m(s), as :mod:`.solver` defines it, to a standard error of ``tolerance``."""

    dynamics: Dynamics
    gamma: float
    policy: Policy | None
    solution: Solution
    tolerance: float
    effort: int = 1  # multiplies the walkers, and gives them other random numbers

    def moving_worth(self, states: States, leaving: Floats) -> Floats:
        """(n,) m at (n, 2) states, whose values divide it by (n,) ``leaving``."""
        worth = np.empty(len(states))
        for first in track(range(0, len(states), CHUNK), "Rolling out true values"):
            part = slice(first, first + CHUNK)
            worth[part] = self._estimate(states[part], self.tolerance * leaving[part])
        return worth

    def _estimate(self, states: States, tolerances: Floats) -> Floats:
        keys = open_streams(np.ascontiguousarray(states).view(np.uint64)[:, 0] + np.uint64(self.effort))
        counts, sums, squares = np.zeros((3, len(states)))
        rows, used = np.arange(len(states)), 0
        for batch in BATCHES:
            walkers = batch * self.effort if used else batch
            own_keys = keys[rows, None] + np.arange(used, used + walkers, dtype=np.uint64)
            totals, chose = self._walk(states[rows].repeat(walkers, axis=0), own_keys.ravel())
            totals = totals.reshape(len(rows), walkers)
            used += walkers
            counts[rows] = used
            sums[rows] += totals.sum(axis=1)
            squares[rows] += (totals**2).sum(axis=1)
            spread = squares[rows] - sums[rows] ** 2 / used
            unsure = chose if used == 1 else spread > used * (used - 1) * tolerances[rows] ** 2
            rows = rows[unsure]
            if len(rows) == 0:
                break
        means: Floats = sums / counts
        return means

    def _walk(self, states: States, keys: Streams) -> tuple[Floats, Bools]:
        """One estimate of m from each of (n, 2) states, and whether chance had any say in it."""
        totals, chose = np.zeros(len(states)), np.zeros(len(states), dtype=np.bool_)
        walkers, weights, rewards = np.arange(len(states)), np.ones(len(states)), None
        while len(walkers):
            keys = open_streams(keys)
            draws = keys.view(np.uint32).reshape(-1, 2) / 2**32
            parts = [self._step(states[i : i + CHUNK], draws[i : i + CHUNK, 0]) for i in range(0, len(states), CHUNK)]
            worth, stay, moving, forked, states, next_rewards, believed = map(np.concatenate, zip(*parts, strict=True))
            if rewards is not None:
                weights = weights / (1 - self.gamma * stay)
                totals[walkers] += weights * rewards
                weights = weights * self.gamma
            totals[walkers] += weights * worth
            chose[walkers] |= forked

            weights = weights * moving
            floors = np.where(chose[walkers], FLOOR, FLOOR_WITHOUT_CHOICES)
            going = weights > draws[:, 1] * floors
            walkers, weights = walkers[going], np.maximum(weights, floors)[going]
            states, rewards, keys = states[going], next_rewards[going], keys[going]
            # The next turn of the loop adds this landing's backed-up worth in its place.
            totals[walkers] -= weights * believed[going]
        return totals, chose

    def _step(self, states: States, draws: Floats) -> tuple[np.ndarray, ...]:
        landings = Landings.of(self.dynamics, self.policy, states)
        worth = landings.final_reward + self.solution.onward_worth(landings)
        taken = landings.taken(pick_columns(landings.onward, draws * landings.moving))
        forked = landings.onward.max(axis=1) < (1 - 1e-9) * landings.moving
        arrival = taken.states[:, 0], taken.rewards[:, 0], self.solution.onward_worth(taken)
        return worth, landings.stay, landings.moving, forked, *arrival
