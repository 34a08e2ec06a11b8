"""True values: exact steps over a mesh solution, and rollouts wherever that is in doubt."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, States
from ..progress import track
from ..world.noise import heading_matrix
from ..world.policies import N_ACTIONS, Policy, Uniform
from ..world.world import World
from .graph import CLOSED, follow
from .limits import check_limits, finest_level
from .moves import Moves, chunks
from .residual_rollouts import ErrorBounds, corrected_values, error_bounds
from .solver import Backup, Process, Solution, solve
from .visits import early_visits, probe_states

FINENESS = (0.5, 0.85, 1.4, 2.3)  # of each level
BUDGETS = tuple(2**power for power in range(4, 16))  # points in a state's graph
PROBING_BUDGET = 256  # while the mesh is chosen
GENEROUS_BUDGET = 4_096  # for a few actions, where too few graphs were cut short to choose by
LARGER, LEAST_LARGER = 4, 1_024  # a budget is judged against one this much larger, and this large
# As shares of the value's range: the RMS gap allowed to the next coarser mesh or to rollouts, and
# to a larger graph; the gap between meshes at any one state; and the rollouts' standard error.
MESH_GAP, GRAPH_GAP, STATE_GAP, STANDARD_ERROR = 2e-3, 1.2e-3, 1e-2, 1.5e-3
# How many states each kind of check is made at.
MESH_SAMPLE, GRAPH_SAMPLE, LARGER_GRAPH_SAMPLE, ROLLOUT_SAMPLE = 4_096, 128, 32, 48
CHEAP_GRAPH = 32  # points
FEW_ACTIONS = 36
SHARP = 0.01  # the probability of one heading
JAGGED_SHARE = 0.25  # of the probes have a likely move
MARKING_EPISODES, MARKED = 512, 2_000


class Estimates(NamedTuple):
    """Values at n states, from each of k meshes."""

    values: Floats  # (k, n)
    exact: Bools  # (n,) whether no mesh had a part in them
    sizes: Ints  # (n,) the points in each state's graph; 0 with no likely move


class Oracle:
    """The value function of one policy, with its effort chosen at probe states.

    ``bonus`` maps (n, 2) states to (n,) rewards for acting there, which gives soft values.
    """

    def __init__(
        self,
        world: World,
        gamma: float,
        policy: Policy,
        bonus: Callable[[States], Floats] | None = None,
    ) -> None:
        check_limits(world.layout)
        self._world, self._policy, self._uniform = world, policy, isinstance(policy, Uniform)
        self._process = Process(world.dynamics, gamma, world.heading_policy(policy), bonus)
        self._solutions: dict[int, Solution] = {}
        self._marked: list[States] = []
        probes = [states for states in probe_states(world, policy) if len(states)]
        steps = [Backup(self._process, [], states[:GRAPH_SAMPLE]) for states in probes]
        self._jagged = (
            np.concatenate([step.has_likely_move for step in steps]).mean() > JAGGED_SHARE
        )
        # A sharp policy's backup is rough everywhere, and needs more quadrature points.
        self._sharp = max(step.moves.likeliest.max() for step in steps) > SHARP
        self._few_actions = all(
            len(step.moves.ends) <= FEW_ACTIONS * GRAPH_SAMPLE for step in steps
        )
        self._choose_budget(self._choose_level(probes))

    def value(self, states: States) -> Floats:
        """(n,) values at (n, 2) free states."""
        states, rows = _distinct(states)
        values, live = np.zeros(len(states)), self._is_live(states)
        values[live] = self._live_values(states[live])[0][0]
        return values[rows]

    def rough_value(self, states: States) -> Floats:
        """(n,) the mesh's own values at (n, 2) free states: quick, and right only on average."""
        moves = Moves.certain(states, self._world.dynamics.payoff(states)[0])
        return self._solution(self._level).expected(moves)

    def q_values(self, states: States) -> Floats:
        """(n, 360) action values at (n, 2) free states."""
        q, live = np.zeros((len(states), N_ACTIONS)), np.flatnonzero(self._is_live(states))
        for part in track(chunks(len(live)), "Computing action values"):
            next_states, rewards, _ = self._world.dynamics.step_all(states[live[part]])
            later = self.value(next_states.reshape(-1, 2)).reshape(rewards.shape)
            q[live[part]] = rewards + self._process.gamma * later
        noise = self._world.heading_noise
        return q @ heading_matrix(noise).T if noise else q

    def error(self, states: States, weights: Floats) -> float:
        """The RMS error over (n, 2) live states with (n,) weights.

        It is the gap to a better estimate of the same kind or, if that is more, what rollouts
        prove, which see what all meshes and graphs miss alike.
        """
        count = MESH_SAMPLE if self.is_cheap else GRAPH_SAMPLE
        sample = np.random.default_rng(0).choice(states, count, p=weights)
        other = 2 if self._level == 1 else self._level - 1
        (values, _, others), rolled_out, cut_short = self._live_values(sample, other)
        squared = np.sum((others - values) ** 2 * ~rolled_out) / count
        proven, at_most = self._bounds(sample, values)
        if other < self._level:  # A finer mesh is too costly, and a coarser overstates the error.
            squared = min(squared, at_most**2)
        if len(rows := np.flatnonzero(cut_short & ~rolled_out)):
            some = rows[:LARGER_GRAPH_SAMPLE]
            larger = self._estimates(sample[some], [self._level], _larger(self._budget)).values[0]
            squared += len(rows) / count * np.mean((larger - values[some]) ** 2)
        if len(rows := np.flatnonzero(rolled_out)):
            some = rows[:ROLLOUT_SAMPLE]
            again = self._rolled_out(sample[some], stream=1)
            squared += len(rows) / count * np.mean((again - values[some]) ** 2) / 2
        return max(float(np.sqrt(squared)), proven)

    def _choose_level(self, probes: list[States]) -> States:
        """Refine until a mesh agrees with the one before it, and rollouts do not contradict it.

        Both must hold on each set of ``probes``. Returns those whose graphs were cut short.
        """
        layout, everywhere = self._world.layout, np.concatenate(probes)
        if self._jagged:  # Graphs cost far more than single steps, so fewer probes have to do.
            probes = [one[:GRAPH_SAMPLE] for one in probes]
        states = np.concatenate(probes)
        sets = np.split(np.arange(len(states)), np.cumsum([len(one) for one in probes])[:-1])
        # Probes can miss the few states from which a heading lands in a small zone.
        one_hit = max((abs(zone.reward) for zone in layout.zones), default=0) / N_ACTIONS
        for self._level in range(1, finest_level(layout) + 1):
            levels, last = [self._level, self._level - 1], self._level == finest_level(layout)
            (fine, coarse), exact, sizes = self._estimates(states, levels, PROBING_BUDGET)
            values = np.append(fine, self.rough_value(everywhere) if self._jagged else [])
            self._range = float(max(np.ptp(values), np.abs(values).max() / 10, one_hit))
            gap = max(_rms(fine[rows] - coarse[rows]) for rows in sets) / (self._range or 1)
            cut_short = ~exact & (sizes >= PROBING_BUDGET)
            # A finer mesh is cheap for a few actions, and saves more in graphs than it costs.
            # Otherwise one that was refined at its residuals is far better than the one before.
            agree = gap <= MESH_GAP * (1 / 8 if self._few_actions else 3 if self._marked else 1)
            converged = all(self._solution(level).converged for level in levels)
            self._trusted = converged and (agree or last)
            # Rollouts see the uniform policy's errors, such as rare hits, less well than a mesh.
            if self._trusted and not self._uniform:
                checked = (
                    rows[~exact[rows] & ~(cut_short[rows] & self._few_actions)] for rows in sets
                )
                proven = max(self._bounds(states[rows], fine[rows]).proven for rows in checked)
                self._trusted = proven <= MESH_GAP * self._range
            if self._trusted or last:
                break
            if not self._few_actions:  # their residuals are large everywhere
                self._mark_largest_residuals()
        self.is_cheap = bool((self._trusted or exact.all()) and sizes.mean() <= CHEAP_GRAPH)
        return np.random.default_rng(0).permutation(states[cut_short])

    def _mark_largest_residuals(self) -> None:
        """Ask for detail at the visited states with the largest Bellman residuals."""
        visits = early_visits(self._world, self._policy, MARKING_EPISODES)
        solutions = [self._solution(self._level)]
        steps = (Backup(self._process, solutions, visits[part]) for part in chunks(len(visits)))
        sizes = np.abs(np.concatenate([step.residuals[0] for step in steps]))
        self._marked.append(visits[np.argsort(-sizes)[:MARKED]])

    def _choose_budget(self, probes: States) -> None:
        """The least budget that agrees with a larger one at (n, 2) probes."""
        self._budget = GENEROUS_BUDGET if self._few_actions else PROBING_BUDGET
        probes = probes[:LARGER_GRAPH_SAMPLE]
        if len(probes) < LARGER_GRAPH_SAMPLE:
            return

        @cache
        def values(budget: int) -> Floats:
            return np.asarray(self._estimates(probes, [self._level], budget).values[0])

        for self._budget in BUDGETS:
            gaps = values(self._budget) - values(_larger(self._budget))
            if _rms(gaps) <= GRAPH_GAP * self._range:
                break

    def _live_values(self, states: States, *other_levels: int) -> tuple[Floats, Bools, Bools]:
        """(k, n) values at live states, best first; (n,) which are rolled out, and cut short."""
        levels = [self._level, self._level - 1, *other_levels]
        values, exact, sizes = self._estimates(states, levels, self._budget)
        disputed = np.abs(values[0] - values[1]) > STATE_GAP * self._range
        doubtful = ~exact & (disputed | (not self._trusted))
        values[0, doubtful] = self._rolled_out(states[doubtful])
        return values, doubtful, ~exact & (sizes >= self._budget)

    def _estimates(self, states: States, levels: Sequence[int], budget: int) -> Estimates:
        solutions = [self._solution(level) for level in levels]
        values, jagged = np.empty((len(levels), len(states))), np.empty(len(states), dtype=np.bool_)
        exact, sizes = np.empty_like(jagged), np.zeros(len(states), dtype=np.int64)
        for part in track(chunks(len(states)), "Computing true values"):
            backup = Backup(self._process, solutions, states[part])
            values[:, part] = backup.values
            jagged[part], exact[part] = backup.has_likely_move, backup.moves.likeliest == 0
        if jagged.any():
            followed = follow(self._process, solutions, states[jagged], budget)
            values[:, jagged] += followed.corrections
            exact[jagged], sizes[jagged] = followed.left_to_mesh < 10 * CLOSED, followed.sizes
        return Estimates(values, exact, sizes)

    def _bounds(self, states: States, values: Floats) -> ErrorBounds:
        rows = slice(ROLLOUT_SAMPLE)
        solution, small = self._solution(self._level), MESH_GAP * self._range / 2
        return error_bounds(self._process, solution, states[rows], values[rows], small)

    def _rolled_out(self, states: States, stream: int = 0) -> Floats:
        tolerance = STANDARD_ERROR * self._range
        return corrected_values(
            self._process, self._solution(self._level), states, tolerance, stream
        )

    def _is_live(self, states: States) -> Bools:
        return ~self._world.dynamics.payoff(states)[1]

    def _solution(self, level: int) -> Solution:
        if level not in self._solutions:
            self._solutions[level] = solve(
                self._process, FINENESS[level], 2 if self._sharp else 0, self._marked
            )
        return self._solutions[level]


def _larger(budget: int) -> int:
    return max(LARGER * budget, LEAST_LARGER)


def _rms(gaps: Floats) -> float:
    return float(np.sqrt(np.mean(gaps**2)))


def _distinct(states: States) -> tuple[States, Ints]:
    """The different states, and each row's place among them. Blocked moves repeat states."""
    keys, rows = np.unique(np.ascontiguousarray(states).view(np.uint64)[:, 0], return_inverse=True)
    return keys.view(np.float32).reshape(-1, 2), rows
