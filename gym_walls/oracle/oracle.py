"""True values: one exact backup over a mesh solution, and rollouts wherever that is in doubt."""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import N_ACTIONS, UNIFORM, Policy
from .correction import Corrector
from .landings import CHUNK, Landings
from .solver import Solution, solve
from .visits import spread_over

MAX_AREA_IN_STEPS = 30_000  # free area over step_length², a hundred times the paper's
MAX_BOUNDING_AREA_IN_STEPS = 100_000
FINENESS = (0.5, 0.85, 1.4, 2.3)  # the last one only measures the error of the one before
PROBES, ERROR_SAMPLE, ERROR_SAMPLE_OF_ROLLOUTS = 2_048, 4_096, 256
# As shares of the value's scale: how far a mesh may differ from the one before it, in RMS at each
# level and at any one state; and the standard error at which rollouts begin to stop.
RMS_GAPS, STATE_GAP, STANDARD_ERROR = {1: 2e-3, 2: 4e-3}, 1e-2, 1e-3
# No mesh can hold the value where fewer headings than this are open, or one move is this likely.
CRAMPED, DECIDED = 0.05, 0.5


class Backup(NamedTuple):
    """One exact step from n states, over each of several solutions."""

    values: Floats  # (solutions, n)
    stay: Floats  # (n,) the chance of being blocked
    jagged: Bools  # (n,)


class Oracle:
    """The value function of one policy, solved on ever finer meshes until two agree."""

    def __init__(self, dynamics: Dynamics, gamma: float, policy: Policy) -> None:
        _check_size(dynamics)
        self._dynamics, self._gamma, self._policy = dynamics, gamma, policy
        self._solutions: dict[int, Solution] = {}
        probes = spread_over(dynamics.layout, dynamics.layout.free_space, PROBES)
        # Probes can miss the few states from which a heading lands in a tiny zone.
        one_hit = max((abs(zone.reward) for zone in dynamics.layout.zones), default=0) / N_ACTIONS
        for level, allowed in RMS_GAPS.items():
            pair = [self._solution(level - 1), self._solution(level)]
            (coarse, fine), _, jagged = self.backup(probes, pair)
            self._level, self._scale = level, float(max(np.ptp(fine), np.abs(fine).max(), one_hit))
            gap = np.sqrt(np.mean((fine - coarse) ** 2 * ~jagged))
            self._settled = all(s.converged for s in pair) and gap <= allowed * self._scale
            if self._settled:
                break
        if policy is UNIFORM:
            # Its meshes differ only over rare events, such as hitting a tiny zone, which rollouts
            # see even less well. The finest one stands, and `error` says how good it is.
            self._settled = self._solution(self._level).converged

    def value(self, states: States) -> Floats:
        """(n,) values at (n, 2) free states."""
        states, rows = _distinct(states)
        values, stay, doubtful = self._mesh_values(states)
        values[doubtful] = self._rolled_out(states[doubtful], stay[doubtful], effort=1)
        return values[rows]

    def q_values(self, states: States) -> Floats:
        """(n, 360) action values at (n, 2) free states."""
        q = np.zeros((len(states), N_ACTIONS))
        live = np.flatnonzero(~self._dynamics.payoff(states)[1])
        for first in track(range(0, len(live), CHUNK), "Computing action values"):
            rows = live[first : first + CHUNK]
            next_states, rewards, _ = self._dynamics.step_all(states[rows])
            later = self.value(next_states.reshape(-1, 2)).reshape(rewards.shape)
            q[rows] = rewards + self._gamma * later
        return q

    def error(self, states: States) -> float:
        """The RMS gap over (n, 2) states to a better estimate: a finer mesh, or more rollouts."""
        sample = np.random.default_rng(0).permutation(states)[:ERROR_SAMPLE]
        values, stay, doubtful = self._mesh_values(sample)
        squared = 0.0
        if not doubtful.all():
            finer = self.backup(sample[~doubtful], [self._solution(self._level + 1)]).values[0]
            squared += np.mean(~doubtful) * np.mean((values[~doubtful] - finer) ** 2)
        if doubtful.any():
            rows = np.flatnonzero(doubtful)[:ERROR_SAMPLE_OF_ROLLOUTS]
            usual, better = (self._rolled_out(sample[rows], stay[rows], n) for n in (1, 3))
            squared += np.mean(doubtful) * np.mean((usual - better) ** 2)
        return float(np.sqrt(squared))

    def backup(self, states: States, solutions: list[Solution]) -> Backup:
        """The values that each solution gives (n, 2) free states, after one exact step."""
        worth, stay = np.empty((len(solutions), len(states))), np.empty(len(states))
        jagged = np.empty(len(states), dtype=np.bool_)
        for first in track(range(0, len(states), CHUNK), "Computing true values"):
            part = slice(first, first + CHUNK)
            landings = Landings.of(self._dynamics, self._policy, states[part])
            worth[:, part] = [landings.final_reward + s.onward_worth(landings) for s in solutions]
            stay[part] = landings.stay
            jagged[part] = (landings.open_share < CRAMPED) | (landings.onward.max(axis=1) > DECIDED)
        return Backup(self._from_worth(states, worth, stay), stay, jagged)

    def _solution(self, level: int) -> Solution:
        if level not in self._solutions:
            problem = self._dynamics, self._gamma, self._policy
            self._solutions[level] = solve(*problem, FINENESS[level])
        return self._solutions[level]

    def _mesh_values(self, states: States) -> tuple[Floats, Floats, Bools]:
        """(n,) the mesh's values, the chances of being blocked, and which values are in doubt."""
        # The uniform policy's values are rough only where it is cramped; others' can be anywhere.
        levels = [self._level] if self._policy is UNIFORM else [self._level, self._level - 1]
        values, stay, jagged = self.backup(states, [self._solution(level) for level in levels])
        disputed = np.ptp(values, axis=0) > STATE_GAP * self._scale
        return values[0], stay, jagged | disputed | (not self._settled)

    def _rolled_out(self, states: States, stay: Floats, effort: int) -> Floats:
        problem = self._dynamics, self._gamma, self._policy
        corrector = Corrector(*problem, self._solution(self._level), effort)
        tolerances = STANDARD_ERROR * self._scale * (1 - self._gamma * stay)
        return self._from_worth(states, corrector.moving_worth(states, tolerances), stay)

    def _from_worth(self, states: States, worth: Floats, stay: Floats) -> Floats:
        rewards, ended = self._dynamics.payoff(states)
        return np.where(ended, 0.0, (stay * rewards + worth) / (1 - self._gamma * stay))


def _distinct(states: States) -> tuple[States, Ints]:
    """The different states, and each row's place among them. Blocked moves repeat states."""
    keys, rows = np.unique(np.ascontiguousarray(states).view(np.uint64)[:, 0], return_inverse=True)
    return keys.view(np.float32).reshape(-1, 2), rows


def _check_size(dynamics: Dynamics) -> None:
    layout = dynamics.layout
    areas = {
        "free area": (layout.free_space.area, MAX_AREA_IN_STEPS),
        "bounding box": (layout.arena.envelope.area, MAX_BOUNDING_AREA_IN_STEPS),
    }
    for name, (area, limit) in areas.items():
        if (steps := area / layout.step_length**2) > limit:
            raise ValueError(
                f"the layout's {name} is {steps:,.0f} square steps, past the oracle's limit of "
                f"{limit:,}; Task.rollout_value has no such limit"
            )
