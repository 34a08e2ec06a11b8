"""Rollouts that sum a solution's Bellman residuals, with the solution as a control variate.

The true value is the solution's, plus the expected discounted sum of its residuals. That holds for
any solution, so the estimate is unbiased; a good solution makes it precise too. A state's random
numbers come from its own bits, so its value does not depend on the other states in the call.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, States
from ..compiled import kernel
from ..progress import track
from ..world.streams import open_streams
from .moves import chunks
from .solver import Backup, Process, Solution

STATES_AT_ONCE = 512
ROLLOUTS = (12, 48, 192, 768, 3072)  # a state's total, for as long as it is too uncertain
# Rollouts from each state, and the standard errors that count. The first finds only gross errors.
CHECKS = ((2, 1.5), (8, 1.5), (48, 4.0))
CHECK_HORIZON, CHECKED_SHARE = 2_000, 0.95  # in moves, and of the discounted future
ROULETTE = 0.5  # below this weight, a rollout plays Russian roulette


def corrected_values(
    process: Process, solution: Solution, states: States, tolerance: Floats, stream: int = 0
) -> Floats:
    """(d, n) unbiased values at (n, 2) live states, aiming at (d, 1) standard errors."""
    counts, (sums, squares) = np.zeros(len(states)), np.zeros((2, len(tolerance), len(states)))
    for part in track(chunks(len(states), STATES_AT_ONCE), "Rolling out true values"):
        rows = np.arange(len(states))[part]
        for used, total in itertools.pairwise((0, *ROLLOUTS)):
            numbers = range(stream * ROLLOUTS[-1] + used, stream * ROLLOUTS[-1] + total)
            samples = sampled_values(process, solution, states[rows], numbers)
            counts[rows] = total
            sums[:, rows] += samples.sum(axis=2)
            squares[:, rows] += (samples**2).sum(axis=2)
            variances = (squares[:, rows] - sums[:, rows] ** 2 / total) / (total - 1)
            rows = rows[(variances > total * tolerance**2).any(axis=0)]
    means: Floats = sums / counts
    return means


class ErrorBounds(NamedTuple):
    """What rollouts say of (d,) RMS errors."""

    proven: Floats  # their estimate, or 0 unless they show the error to be real
    at_most: Floats  # an upper confidence bound


def error_bounds(
    process: Process,
    solution: Solution,
    states: States,
    values: Floats,
    small: Floats,
    checks: Sequence[tuple[int, float]],
) -> ErrorBounds:
    """Bounds on the RMS errors of (d, n) values at (n, 2) states.

    A first, cheap look settles most cases: errors under (d,) ``small``, or no sign of one.
    """
    if len(states) < 2:
        return ErrorBounds(np.zeros(len(values)), np.full(len(values), np.inf))
    horizon = min(1 + int(math.log(1 - CHECKED_SHARE, max(process.gamma, 1e-9))), CHECK_HORIZON)
    for count, standard_errors in checks:
        numbers = range(2**32 * count, 2**32 * count + count)  # none that gave a value
        gaps = sampled_values(process, solution, states, numbers, horizon) - values[..., None]
        noise = gaps.var(axis=2, ddof=1) / count
        squares = gaps.mean(axis=2) ** 2 - noise  # unbiased for each state's squared error
        squared = squares.mean(axis=1).clip(min=0)
        at_most = np.sqrt(squared + 2 * squares.std(axis=1) / np.sqrt(len(states)))
        uncertainty = np.sqrt(2 * np.sum(noise**2, axis=1)) / len(states)  # if there is no error
        real = squared > np.maximum(standard_errors * uncertainty, small**2)
        if not real.any():
            break
    return ErrorBounds(np.sqrt(squared) * real, at_most)


def sampled_values(
    process: Process, solution: Solution, states: States, numbers: range, horizon: int | None = None
) -> Floats:
    """(d, n, rollouts) an estimate from each rollout with these ``numbers``, at (n, 2) states.

    After ``horizon`` moves, the solution stands in for the rest.
    """
    seeds = open_streams(np.ascontiguousarray(states).view(np.uint64)[:, 0].copy())
    keys = np.add.outer(seeds, np.array(numbers, dtype=np.uint64)).ravel()
    shape = len(solution.coefficients), len(states), len(numbers)
    states, totals = states.repeat(len(numbers), axis=0), np.zeros((shape[0], len(keys)))
    going, weights = np.arange(len(states)), np.ones(len(states))
    for time in itertools.count() if horizon is None else range(horizon):
        if len(going) == 0:
            break
        keys = open_streams(keys)
        for_move, for_roulette = (keys.view(np.uint32).reshape(-1, 2) / 2**32).T.copy()
        for part in chunks(len(states)):
            backup = Backup(process, [solution], states[part])
            terms = backup.residuals if time else backup.values
            totals[:, going[part]] += weights[part] * terms[0]
            moves = backup.moves
            moving = _draw(
                moves.firsts, moves.ends, moves.probabilities, for_move[part], states[part]
            )
            weights[part] *= backup.discounts * moving
        kept = weights > for_roulette * ROULETTE
        going, states, keys = going[kept], states[kept], keys[kept]
        weights = np.maximum(weights[kept], ROULETTE)
    return totals.reshape(shape)


@kernel
def _draw(
    firsts: Ints, ends: States, probabilities: Floats, draws: Floats, states: States
) -> Floats:
    """Move each of (n, 2) states in place, and return (n,) the probability of making any move."""
    moving = np.zeros(len(states))
    for i in range(len(states)):
        moving[i] = probabilities[firsts[i] : firsts[i + 1]].sum()
        remaining = draws[i] * moving[i]
        for move in range(firsts[i], firsts[i + 1]):
            remaining -= probabilities[move]
            if remaining < 0 or move == firsts[i + 1] - 1:
                states[i, 0], states[i, 1] = ends[move, 0], ends[move, 1]
                break
    return moving
