"""True values: one exact backup over a mesh solution, and rollouts wherever that is in doubt."""

import numpy as np

from ..arrays import Floats, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import N_ACTIONS, Policy
from .correction import Corrector
from .landings import CHUNK, Landings
from .solver import Solution, solve
from .visits import spread_over

MAX_AREA_IN_STEPS = 30_000  # free area over step_length², a hundred times the paper's
MAX_BOUNDING_AREA_IN_STEPS = 100_000
FINENESS = (0.6, 1.0, 1.65, 2.7)  # the last one only measures the error of the one before
PROBES = 2_048
# As shares of the value's scale: how far two meshes may differ, in RMS and at any one state, before
# the finer is doubted; and the standard error at which rollouts stop.
RMS_GAP, STATE_GAP, STANDARD_ERROR = 2e-3, 1e-2, 1e-3
CRAMPED = 0.05  # with fewer headings open than this, a state's value is too jagged for any mesh


class Oracle:
    """The value function of one policy, solved on ever finer meshes until two agree."""

    def __init__(self, dynamics: Dynamics, gamma: float, policy: Policy | None) -> None:
        _check_size(dynamics)
        self._dynamics, self._gamma, self._policy = dynamics, gamma, policy
        self._solutions: dict[int, Solution] = {}
        probes = spread_over(dynamics.layout, dynamics.layout.free_space, PROBES)
        for self._level in range(1, len(FINENESS) - 1):
            pair = [self._solution(self._level - 1), self._solution(self._level)]
            (coarse, fine), _, open_share = self._backup(probes, pair)
            self._scale = float(max(np.ptp(fine), np.abs(fine).max()))
            gap = _rms((fine - coarse) * (open_share >= CRAMPED))
            self.is_smooth = all(s.converged for s in pair) and gap <= RMS_GAP * self._scale
            if self.is_smooth:
                break

    def value(self, states: States) -> Floats:
        """(n,) values at (n, 2) free states."""
        return self._value(states, self._level, effort=1)

    def q_values(self, states: States) -> Floats:
        """(n, 360) action values at (n, 2) free states."""
        q = np.zeros((len(states), N_ACTIONS))
        live = np.flatnonzero(~self._dynamics.payoff(states)[1])
        for first in track(range(0, len(live), CHUNK), "Computing action values"):
            rows = live[first : first + CHUNK]
            next_states, rewards, _ = self._dynamics.step_all(states[rows])
            q[rows] = rewards + self._gamma * self.value(next_states.reshape(-1, 2)).reshape(rewards.shape)
        return q

    def error(self, states: States) -> float:
        """The RMS gap, over (n, 2) states, to a finer mesh and to more rollouts of their own."""
        count = min(len(states), 4_096 if self.is_smooth else 256)
        sample = states[np.random.default_rng(0).choice(len(states), count, replace=False)]
        better = self._value(sample, self._level + self.is_smooth, effort=3)
        return _rms(self.value(sample) - better)

    def _solution(self, level: int) -> Solution:
        if level not in self._solutions:
            self._solutions[level] = solve(self._dynamics, self._gamma, self._policy, FINENESS[level])
        return self._solutions[level]

    def _value(self, states: States, level: int, effort: int) -> Floats:
        # Visits pile up where an agent is stuck, and blocked actions all end at one state.
        keys, rows = np.unique(np.ascontiguousarray(states).view(np.uint64)[:, 0], return_inverse=True)
        states = keys.view(np.float32).reshape(-1, 2)
        solution = self._solution(level)
        # The uniform policy's values are jagged only where it is cramped; others' can be anywhere.
        checks = [] if self._policy is None else [self._solution(level - 1)]
        (values, *others), stay, open_share = self._backup(states, [solution, *checks])
        doubtful = (open_share < CRAMPED) | (not self.is_smooth) | (not solution.converged)
        for other in others:
            doubtful |= np.abs(values - other) > STATE_GAP * self._scale
        rewards, ended = self._dynamics.payoff(states)
        doubtful &= ~ended
        if doubtful.any():
            tolerance = STANDARD_ERROR * self._scale / effort**0.5
            corrector = Corrector(self._dynamics, self._gamma, self._policy, solution, tolerance, effort)
            leaving = 1 - self._gamma * stay[doubtful]
            worth = corrector.moving_worth(states[doubtful], leaving)
            values[doubtful] = ((stay * rewards)[doubtful] + worth) / leaving
        result: Floats = values[rows]
        return result

    def _backup(self, states: States, solutions: list[Solution]) -> tuple[Floats, Floats, Floats]:
        """(solutions, n) values, and each state's (n,) chance of staying and share of open headings."""
        worth, (stay, open_share) = np.empty((len(solutions), len(states))), np.empty((2, len(states)))
        for first in track(range(0, len(states), CHUNK), "Computing true values"):
            part = slice(first, first + CHUNK)
            landings = Landings.of(self._dynamics, self._policy, states[part])
            worth[:, part] = [landings.final_reward + s.onward_worth(landings) for s in solutions]
            stay[part], open_share[part] = landings.stay, landings.open_share
        rewards, ended = self._dynamics.payoff(states)
        return np.where(ended, 0.0, (stay * rewards + worth) / (1 - self._gamma * stay)), stay, open_share


def _rms(differences: Floats) -> float:
    return float(np.sqrt(np.mean(differences**2)))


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
