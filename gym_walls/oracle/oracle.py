"""True values: exact steps over a mesh solution, and rollouts wherever that is in doubt."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ..arrays import Bools, Floats, States
from ..progress import track
from ..world.noise import heading_matrix
from ..world.policies import N_ACTIONS, Uniform
from .chain import Chain
from .graph import Estimates, estimate
from .limits import finest_level
from .moves import Moves, chunks, distinct
from .residual_rollouts import CHECKS, ErrorBounds, corrected_values, error_bounds
from .solver import Backup, Solution, solve
from .visits import early_visits

BUDGETS = tuple(2**power for power in range(4, 16))  # points in a state's graph
PROBING_BUDGET = 256  # while the mesh is chosen
GENEROUS_BUDGET = 4_096  # for a few actions, where too few graphs were cut short to choose by
LARGER, LEAST_LARGER = 4, 1_024  # a budget is judged against one this much larger, and this large
# As shares of the value's range: the RMS gap allowed to the next coarser mesh or to rollouts, and
# to a larger graph; the gap between meshes at any one state; and the rollouts' standard error.
MESH_GAP, GRAPH_GAP, STATE_GAP, STANDARD_ERROR = 2e-3, 1.2e-3, 1e-2, 1.5e-3
REFINED_GAIN = 2  # the gap to a mesh that was refined at its residuals, over its error, at least
# How many states each kind of check is made at.
MESH_SAMPLE, GRAPH_SAMPLE, LARGER_GRAPH_SAMPLE, ROLLOUT_SAMPLE = 4_096, 128, 32, 48
CHEAP_GRAPH = 32  # points
MARKING_EPISODES, MARKED = 512, 2_000


class Oracle:
    """The value function of one policy, with its effort chosen at probe states.

    ``bonus`` maps (n, 2) states to (d, n) rewards for acting there. With the zones' rewards it
    gives soft values, and in their place successor features. Meshes have detail at the points that
    another oracle has ``marked``, so that its operators serve.
    """

    def __init__(
        self,
        chain: Chain,
        bonus: Callable[[States], Floats] | None = None,
        zones_pay: bool = True,
        marked: Sequence[States] = (),
    ) -> None:
        self.chain, self._world, self.marked = chain, chain.world, list(marked)
        self._process = chain.process._replace(bonus=bonus, zones_pay=zones_pay)
        self._solutions: dict[int, Solution] = {}
        self._choose_budget(self._choose_level(chain.probes))

    def value(self, states: States) -> Floats:
        """(n,) values at (n, 2) free states."""
        return np.asarray(self.values(states)[:, 0])

    def values(self, states: States) -> Floats:
        """(n, d) values at (n, 2) free states."""
        states, rows = distinct(states)
        values, live = np.zeros((len(states), len(self._range))), self._is_live(states)
        values[live] = self._live_values(states[live])[0][0].T
        return values[rows]

    def rough_value(self, states: States) -> Floats:
        """(n,) the mesh's own values at (n, 2) free states: quick, and right only on average."""
        return np.asarray(self._rough_values(states)[0])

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
        """The RMS error over (n, 2) live states with (n,) weights, and over the d values.

        It is the gap to a better estimate of the same kind or, if that is more, what rollouts
        prove, which see what all meshes and graphs miss alike.
        """
        count = MESH_SAMPLE if self.is_cheap else GRAPH_SAMPLE
        sample = np.random.default_rng(0).choice(states, count, p=weights)
        # Only the uniform policy's steps are cheap enough to solve a finer mesh for this alone.
        finer = self.level == 1 and isinstance(self.chain.policy, Uniform)
        other = [2] if finer else [self.level - 2] * (self.level > 1)
        estimates, rolled_out, cut_short = self._live_values(sample, *other)
        values = estimates[0]
        proven, at_most = self._bounds(sample, values)

        def squared_gap(one: int, another: int) -> Floats:
            gaps = (estimates[one] - estimates[another]) * ~rolled_out
            return np.asarray(np.mean(gaps**2, axis=1))

        squared = squared_gap(0, 2 if finer else 1)
        if not finer:  # A coarser mesh overstates the error.
            if other:  # Richardson's estimate, from the rate at which the gaps have fallen.
                rate = np.sqrt(squared_gap(1, 2) / squared.clip(min=1e-300))
                squared = squared / (rate - 1).clip(1, REFINED_GAIN) ** 2
            squared = np.minimum(squared, at_most**2)
        if len(rows := np.flatnonzero(cut_short & ~rolled_out)):
            some = rows[:LARGER_GRAPH_SAMPLE]
            larger = self._estimates(sample[some], [self.level], _larger(self._budget)).values[0]
            squared += len(rows) / count * np.mean((larger - values[:, some]) ** 2, axis=1)
        if len(rows := np.flatnonzero(rolled_out)):
            some = rows[:ROLLOUT_SAMPLE]
            again = self._rolled_out(sample[some], stream=1)
            squared += len(rows) / count * np.mean((again - values[:, some]) ** 2, axis=1) / 2
        return float(np.sqrt(np.maximum(squared, proven**2).mean()))

    def _choose_level(self, probes: list[States]) -> States:
        """Refine until a mesh agrees with the one before it, and rollouts do not contradict it.

        Both must hold on each set of ``probes``. Returns those whose graphs were cut short.
        """
        layout, everywhere = self._world.layout, np.concatenate(probes)
        jagged, few_actions = self.chain.jagged, self.chain.few_actions
        if jagged:  # Graphs cost far more than single steps, so fewer probes have to do.
            probes = [one[:GRAPH_SAMPLE] for one in probes]
        states = np.concatenate(probes)
        sets = np.split(np.arange(len(states)), np.cumsum([len(one) for one in probes])[:-1])
        # Probes can miss the few states from which a heading lands in a small zone.
        one_hit = max((abs(zone.reward) for zone in layout.zones), default=0) / N_ACTIONS
        for self.level in range(1, finest_level(layout) + 1):
            levels, last = [self.level, self.level - 1], self.level == finest_level(layout)
            (fine, coarse), exact, sizes = self._estimates(states, levels, PROBING_BUDGET)
            values = np.hstack([fine, self._rough_values(everywhere)]) if jagged else fine
            spread = np.maximum(np.ptp(values, axis=1), np.abs(values).max(axis=1) / 10)
            spread = spread.clip(min=one_hit * self._process.zones_pay)
            self._range = np.where(spread > 0, spread, 1.0)[:, None]  # (d, 1)
            gap = max(self._relative_rms((fine - coarse)[:, rows]) for rows in sets)
            cut_short = ~exact & (sizes >= PROBING_BUDGET)
            # A finer mesh is cheap for a few actions, and saves more in graphs than it costs.
            # Otherwise one that was refined at its residuals is far better than the one before.
            agree = gap <= MESH_GAP * (1 / 8 if few_actions else 3 if self.level > 1 else 1)
            converged = all(self._solution(level).converged for level in levels)
            self._trusted = converged and (agree or last)
            # Rollouts see the uniform policy's errors, such as rare hits, less well than a mesh.
            if self._trusted and not isinstance(self.chain.policy, Uniform):
                checked = (rows[~exact[rows] & ~(cut_short[rows] & few_actions)] for rows in sets)
                proven = [self._bounds(states[rows], fine[:, rows]).proven for rows in checked]
                self._trusted = bool((np.transpose(proven) <= MESH_GAP * self._range).all())
            if self._trusted or last:
                break
            # The residuals of a few actions are large everywhere.
            if not few_actions and len(self.marked) < self.level:
                self._mark_largest_residuals()
        self.is_cheap = bool((self._trusted or exact.all()) and sizes.mean() <= CHEAP_GRAPH)
        return np.random.default_rng(0).permutation(states[cut_short])

    def _mark_largest_residuals(self) -> None:
        """Ask for detail at the visited states with the largest Bellman residuals."""
        visits = early_visits(self._world, self.chain.policy, MARKING_EPISODES)
        solutions = [self._solution(self.level)]
        steps = (Backup(self._process, solutions, visits[part]) for part in chunks(len(visits)))
        sizes = [np.abs(step.residuals[0] / self._range).max(axis=0) for step in steps]
        self.marked.append(visits[np.argsort(-np.concatenate(sizes))[:MARKED]])

    def _choose_budget(self, probes: States) -> None:
        """The least budget that agrees with a larger one at (n, 2) probes."""
        self._budget = GENEROUS_BUDGET if self.chain.few_actions else PROBING_BUDGET
        probes = probes[:LARGER_GRAPH_SAMPLE]
        if len(probes) < LARGER_GRAPH_SAMPLE:
            return

        @cache
        def values(budget: int) -> Floats:
            return np.asarray(self._estimates(probes, [self.level], budget).values[0])

        for self._budget in BUDGETS:
            gaps = values(self._budget) - values(_larger(self._budget))
            if self._relative_rms(gaps) <= GRAPH_GAP:
                break

    def _live_values(self, states: States, *other_levels: int) -> tuple[Floats, Bools, Bools]:
        """(k, d, n) values at live states, best first; (n,) which are rolled out, and cut short."""
        levels = [self.level, self.level - 1, *other_levels]
        values, exact, sizes = self._estimates(states, levels, self._budget)
        allowed = STATE_GAP * self._range * (REFINED_GAIN if self.marked else 1)
        disputed = (np.abs(values[0] - values[1]) > allowed).any(axis=0)
        doubtful = ~exact & (disputed | (not self._trusted))
        values[0][:, doubtful] = self._rolled_out(states[doubtful])
        return values, doubtful, ~exact & (sizes >= self._budget)

    def _estimates(self, states: States, levels: Sequence[int], budget: int) -> Estimates:
        """With (k, d, n) values, from the mesh at each of k levels."""
        solutions = [self._solution(level) for level in levels]
        step = partial(Backup, self._process, solutions)
        shape = len(levels), len(solutions[0].coefficients)
        layout, rows = self._world.layout, shape[0] * shape[1]
        found = estimate(layout, step, rows, states, budget, "Computing true values")
        return found._replace(values=found.values.reshape(*shape, len(states)))

    def _rough_values(self, states: States) -> Floats:
        moves = Moves.certain(states, self._world.dynamics.payoff(states)[0])
        return self._solution(self.level).expected(moves)

    def _bounds(self, states: States, values: Floats) -> ErrorBounds:
        rows = slice(ROLLOUT_SAMPLE)
        solution, small = self._solution(self.level), MESH_GAP * self._range[:, 0] / 2
        checks = CHECKS if self.chain.diffusive else CHECKS[1:]
        return error_bounds(self._process, solution, states[rows], values[:, rows], small, checks)

    def _rolled_out(self, states: States, stream: int = 0) -> Floats:
        tolerance = STANDARD_ERROR * self._range
        return corrected_values(
            self._process, self._solution(self.level), states, tolerance, stream
        )

    def _relative_rms(self, gaps: Floats) -> float:
        """The largest of the d RMS gaps in (d, n), as a share of that value's range."""
        return float(np.sqrt(np.mean((gaps / self._range) ** 2, axis=1)).max())

    def _is_live(self, states: States) -> Bools:
        return ~self._world.dynamics.payoff(states)[1]

    def _solution(self, level: int) -> Solution:
        if level not in self._solutions:
            self._solutions[level] = solve(self._process, self.chain.operator(level, self.marked))
        return self._solutions[level]


def _larger(budget: int) -> int:
    return max(LARGER * budget, LEAST_LARGER)
