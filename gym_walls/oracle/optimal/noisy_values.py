"""The greedy policy's values with heading noise, and rollouts that sharpen and check them."""

from itertools import pairwise

import numpy as np

from ...arrays import Floats, States
from ...progress import track
from ...world.noise import heading_matrix
from ...world.policies import pick_columns
from ...world.streams import open_streams
from ..moves import chunks
from .iteration import corrected
from .lookahead import CHUNK, Estimate, Lookahead

TOLERANCE = 1.2e-3  # on the RMS error, as a share of the value's range
PROBES, ROLLOUTS = 128, (6, 24, 96)  # a state's total, for as long as it is too uncertain
CHECKED_STATES, CHECK_ROLLOUTS, CHECK_STREAM = 48, 16, 2**32
ROULETTE = 0.3  # below this weight, a rollout plays Russian roulette
HORIZON = 2_000


class NoisyValues:
    """Values from one exact step, or from rollouts if (n, 2) live ``probes`` show the need.

    Slight noise leaves steps in the value that a mesh blurs. Rollouts then sum Bellman residuals,
    with the mesh as a control variate, until the first reward, where the mesh is fine enough.
    """

    def __init__(self, estimate: Estimate, probes: States) -> None:
        self._estimate, self._corrected = estimate, corrected(estimate)
        values = self._one_step(probes)
        self._tolerance = TOLERANCE * max(np.ptp(values), np.abs(values).max() / 10)
        samples = self._sampled(estimate, probes[:PROBES], range(ROLLOUTS[0]), whole=False)
        self._needs_rollouts = _proven_error(samples, values[:PROBES]) > self._tolerance

    def mean(self, states: States) -> float:
        """The mean value of many (n, 2) live states, for which one rollout from each is enough."""
        if not self._needs_rollouts or len(np.unique(states, axis=0)) < len(states):
            distinct, counts = np.unique(states, axis=0, return_counts=True)
            return float(np.average(self(distinct), weights=counts))
        return float(self._sampled(self._estimate, states, range(1), whole=False).mean())

    def _one_step(self, states: States) -> Floats:
        values = np.empty(len(states))
        for part in chunks(len(states), CHUNK):
            matrix, paid = Lookahead(self._estimate, states[part]).greedy_equations()
            values[part] = paid + matrix @ self._corrected.values
        return values

    def __call__(self, states: States) -> Floats:
        """(n,) at (n, 2) live states. Each state's random numbers come from its own bits."""
        if not self._needs_rollouts:
            return self._one_step(states)
        values = np.empty(len(states))
        for part in track(chunks(len(states)), "Rolling out optimal values"):
            rows = np.arange(len(states))[part]
            samples = np.empty((len(rows), 0))
            for used, total in pairwise((0, *ROLLOUTS)):
                more = self._sampled(self._estimate, states[rows], range(used, total), whole=False)
                samples = np.hstack([samples, more])
                values[rows] = samples.mean(axis=1)
                unsure = samples.var(axis=1, ddof=1) > total * self._tolerance**2
                rows, samples = rows[unsure], samples[unsure]
        return values

    def error(self, states: States) -> float:
        """The RMS error over a random sample of (n, 2) live states.

        It is what whole rollouts prove, which are unbiased on any mesh: those of this policy, or
        those of the policy that is greedy on this one's values, where that earns more.
        """
        states, numbers = (
            states[:CHECKED_STATES],
            range(CHECK_STREAM, CHECK_STREAM + CHECK_ROLLOUTS),
        )
        values = self(states)
        own, improved = (
            self._sampled(estimate, states, numbers, whole=True)
            for estimate in (self._estimate, self._corrected)
        )
        rivals = [own, improved] if improved.mean() > own.mean() else [own]
        # Rollouts cannot show an error that is under their own noise.
        least = np.sqrt(own.var(axis=1, ddof=1).mean() / CHECK_ROLLOUTS) * (2 / len(states)) ** 0.25
        return max(float(least), *(_proven_error(samples, values) for samples in rivals))

    def _sampled(self, estimate: Estimate, states: States, numbers: range, whole: bool) -> Floats:
        """(n, rollouts) samples of the value of the policy that is greedy on ``estimate``."""
        seeds = open_streams(np.ascontiguousarray(states).view(np.uint64)[:, 0].copy())
        keys = np.add.outer(seeds, np.array(numbers, dtype=np.uint64)).ravel()
        problem, states = estimate.problem, states.repeat(len(numbers), axis=0)
        totals, going, weights = np.zeros(len(keys)), np.arange(len(keys)), np.ones(len(keys))
        here = np.zeros(len(keys))
        for _ in track(range(HORIZON), "Rolling out the optimal policy"):
            if len(going) == 0:
                break
            keys = open_streams(keys)
            for_move, for_roulette = (keys.view(np.uint32).reshape(-1, 2) / 2**32).T
            for part in chunks(len(going), CHUNK):
                step = Lookahead(estimate, states[part])
                actions, values, _ = step.best()
                totals[going[part]] += weights[part] * (values - here[part])
                probabilities = heading_matrix(problem.noise)[actions]
                staying = np.einsum("ij,ij->i", probabilities, step.blocked)
                probabilities[step.blocked | step.terminal] = 0
                moving = probabilities.sum(axis=1)
                headings = pick_columns(probabilities, moving * for_move[part])
                states[part] = step.ends[np.arange(len(moving)), headings]
                weights[part] *= problem.gamma * moving / (1 - problem.gamma * staying)
            here = estimate.at(states)
            if not whole:
                ended = (problem.dynamics.payoff(states)[0] > 0) | (np.abs(here) <= self._tolerance)
                totals[going] += ended * weights * (self._corrected.at(states) - here)
                weights[ended] = 0
            kept = weights > ROULETTE * for_roulette
            going, states, keys, here = going[kept], states[kept], keys[kept], here[kept]
            weights = np.maximum(weights[kept], ROULETTE)
        return totals.reshape(-1, len(numbers))


def _proven_error(samples: Floats, values: Floats) -> float:
    """The RMS error of (n,) values, from (n, k) unbiased samples, with their noise taken out."""
    noise = samples.var(axis=1, ddof=1) / samples.shape[1]
    return float(np.sqrt(max(np.mean((samples.mean(axis=1) - values) ** 2 - noise), 0)))
