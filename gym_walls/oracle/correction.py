"""Removes a mesh solution's error at chosen states, by rollouts that sum its Bellman residuals.

The true worth of a landing is the mesh's, plus the expected discounted sum of the residuals from
there on. That holds for any mesh, so the estimate is unbiased; a good mesh makes it precise too.
A state's random numbers come from its own bits, so its value does not depend on its company.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import Policy, pick_columns
from ..world.starts import Streams, open_streams
from .landings import CHUNK, Landings
from .solver import Solution

STATES_AT_ONCE = 512
WALKERS = (1, 12, 48, 192, 768)  # a state's total, for as long as it is too uncertain
# A walker below this weight is either dropped or raised to it, at fair odds. One that has never
# had a choice goes on for longer, since it alone gives its state's exact value.
FLOOR, FLOOR_WITHOUT_CHOICES = 0.2, 1e-4


class _Turn(NamedTuple):
    """What the mesh expects at n states, and one onward step drawn from each."""

    worth: Floats
    stay: Floats
    moving: Floats
    had_choice: Bools
    next_states: States
    next_rewards: Floats
    next_worth: Floats  # the mesh's, of that landing


@dataclass(frozen=True)
class Corrector:
    """Estimates m(s), as :mod:`.solver` defines it."""

    dynamics: Dynamics
    gamma: float
    policy: Policy
    solution: Solution
    effort: int = 1  # multiplies the walkers, and gives them other random numbers

    def moving_worth(self, states: States, tolerances: Floats) -> Floats:
        """(n,) m at (n, 2) states, aiming at (n,) standard errors."""
        worth = np.empty(len(states))
        for first in track(range(0, len(states), STATES_AT_ONCE), "Rolling out true values"):
            part = slice(first, first + STATES_AT_ONCE)
            worth[part] = self._estimate(states[part], tolerances[part])
        return worth

    def _estimate(self, states: States, tolerances: Floats) -> Floats:
        bits = np.ascontiguousarray(states).view(np.uint64)[:, 0]
        keys = open_streams(open_streams(bits) + np.uint64(self.effort))
        counts, sums, squares = np.zeros((3, len(states)))
        rows, used = np.arange(len(states)), 0
        for total in WALKERS:
            added = total * self.effort - used if used else total
            own_keys = np.add.outer(keys[rows], np.arange(used, used + added, dtype=np.uint64))
            samples, chose = self._walk(states[rows].repeat(added, axis=0), own_keys.ravel())
            samples, used = samples.reshape(len(rows), added), used + added
            counts[rows] = used
            sums[rows] += samples.sum(axis=1)
            squares[rows] += (samples**2).sum(axis=1)
            if used == 1:
                rows = rows[chose]
            else:
                # Walkers in proportion to a state's spread give the least error for the effort.
                variances = (squares[rows] - sums[rows] ** 2 / used) / (used - 1)
                rows = rows[variances * WALKERS[1] > (total * tolerances[rows]) ** 2]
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
            for_action, for_survival = (keys.view(np.uint32).reshape(-1, 2) / 2**32).T
            parts = [slice(first, first + CHUNK) for first in range(0, len(states), CHUNK)]
            turns = [self._turn(states[part], for_action[part]) for part in parts]
            turn = _Turn(*map(np.concatenate, zip(*turns, strict=True)))
            if rewards is not None:  # landing here is worth (r + γ m) / (1 − γ b)
                weights = weights / (1 - self.gamma * turn.stay)
                totals[walkers] += weights * rewards
                weights = weights * self.gamma
            totals[walkers] += weights * turn.worth
            chose[walkers] |= turn.had_choice

            weights = weights * turn.moving
            floors = np.where(chose[walkers], FLOOR, FLOOR_WITHOUT_CHOICES)
            going = weights > for_survival * floors
            walkers, weights = walkers[going], np.maximum(weights, floors)[going]
            states, rewards, keys = turn.next_states[going], turn.next_rewards[going], keys[going]
            # The next pass adds this landing's backed-up worth in place of the mesh's.
            totals[walkers] -= weights * turn.next_worth[going]
        return totals, chose

    def _turn(self, states: States, draws: Floats) -> _Turn:
        landings = Landings.of(self.dynamics, self.policy, states)
        moving = landings.onward.sum(axis=1)
        taken = landings.taken(pick_columns(landings.onward, draws * moving))
        return _Turn(
            worth=landings.final_reward + self.solution.onward_worth(landings),
            stay=landings.stay,
            moving=moving,
            had_choice=landings.onward.max(axis=1) < (1 - 1e-9) * moving,
            next_states=taken.states[:, 0],
            next_rewards=taken.rewards[:, 0],
            next_worth=self.solution.onward_worth(taken),
        )
