"""One step of a policy from many states: the moves that it may make, and their probabilities."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, States
from ..compiled import kernel
from ..world.dynamics import Dynamics
from ..world.policies import SUM_TOLERANCE, Policy, Uniform, policy_output, refuse_probabilities

CHUNK = 256  # states at a time; their 360 moves each stay in the processor's cache
NEGLIGIBLE = 1e-14  # a probability too small to be worth a step
SPACING = 2**0.5 - 1  # between the offsets of consecutive states' draws, which spreads them evenly


@dataclass(frozen=True)
class Moves:
    """The m moves from n states that are not blocked and do not terminate, in order of state."""

    firsts: Ints  # (n + 1,) where each state's moves begin
    ends: States  # (m, 2)
    rewards: Floats  # (m,)
    probabilities: Floats  # (m,)
    blocked: Floats  # (n,) the probability of staying put
    moving_reward: Floats  # (n,) Σ probability × reward over unblocked moves, terminal or not
    likeliest: Floats  # (n,) the largest of a state's ``probabilities``

    @staticmethod
    def of(dynamics: Dynamics, policy: Policy, states: States, draws: int | None = None) -> "Moves":
        """From (n, 2) states, which callers pass a chunk at a time.

        With ``draws``, that many stand for each state's unlikely actions. That leaves a sum over
        many neighbouring states with little noise and no bias.
        """
        table = policy_output(policy, states[:1] if isinstance(policy, Uniform) else states)
        table = np.require(table, requirements=["C", "W"])
        firsts, starts, actions, probabilities, sums = _listed(np.array(states), table)
        if not np.abs(sums - 1).max() <= SUM_TOLERANCE:
            refuse_probabilities(table, states)
        if draws:
            count = _thin(firsts, starts, actions, probabilities, draws)
            starts, actions = starts[:count], actions[:count]
        ends, rewards, terminated = dynamics.step(starts, actions)
        totals = _compact(firsts, starts, ends, rewards, terminated, probabilities)
        count = firsts[-1]
        return Moves(firsts, ends[:count], rewards[:count], probabilities[:count], *totals)

    @staticmethod
    def certain(ends: States, rewards: Floats) -> "Moves":
        """One sure move to each of (n, 2) ``ends``, where (n,) ``rewards`` are paid."""
        ones, zeros = np.ones(len(ends)), np.zeros(len(ends))
        return Moves(np.arange(len(ends) + 1), ends, rewards, ones, zeros, rewards, ones)


@kernel
def _listed(states: States, table: Floats) -> tuple[Ints, States, Ints, Floats, Floats]:
    """The actions that have a probability, and each row's sum, which is NaN if one is negative.

    One row of ``table`` serves every state.
    """
    size = len(states) * table.shape[1]
    firsts, sums = np.zeros(len(states) + 1, dtype=np.int64), np.empty(len(table))
    starts, actions = np.empty((size, 2), dtype=np.float32), np.empty(size, dtype=np.int64)
    probabilities, count = np.empty(size), 0
    for i in range(len(states)):
        row, x, y, total = table[min(i, len(table) - 1)], states[i, 0], states[i, 1], 0.0
        for action in range(len(row)):
            if row[action] > NEGLIGIBLE:
                at = np.uint64(count)
                starts[at, 0], starts[at, 1] = x, y
                actions[at], probabilities[at] = action, row[action]
                total, count = total + row[action], count + 1
            elif not row[action] >= 0:
                total = np.nan
        probabilities[firsts[i] : count] *= 1 / total
        firsts[i + 1], sums[min(i, len(table) - 1)] = count, total
    return firsts, starts[:count], actions[:count], probabilities[:count], sums


@kernel
def _thin(firsts: Ints, starts: States, actions: Ints, probabilities: Floats, draws: int) -> int:
    """Systematic sampling, in place, of each state's actions under 1 / ``draws``, if it has more.

    Returns how many actions are left in all.
    """
    first, kept, limit = 0, np.uint64(0), 1 / draws
    for i in range(len(firsts) - 1):
        listed, unlikely, many = probabilities[first : firsts[i + 1]], 0.0, 0
        for probability in listed:
            unlikely += probability * (probability < limit)
            many += probability < limit
        share = unlikely / draws
        running = share * ((i + 1) * SPACING % 1)
        for at, probability in enumerate(listed):
            if probability < limit and many > draws:
                running += probability
                if running < share:
                    continue
                probability = np.floor(running / share) * share
                running -= probability
            starts[kept, 0], starts[kept, 1] = starts[first + at, 0], starts[first + at, 1]
            actions[kept], probabilities[kept] = actions[first + at], probability
            kept += np.uint64(1)
        first, firsts[i + 1] = firsts[i + 1], kept
    return int(kept)


@kernel
def _compact(
    firsts: Ints,
    starts: States,
    ends: States,
    rewards: Floats,
    terminated: Bools,
    probabilities: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Drop blocked and terminal moves in place. Returns the last three fields of ``Moves``."""
    states = len(firsts) - 1
    blocked, moving_reward, likeliest = np.empty(states), np.empty(states), np.empty(states)
    first, kept = 0, np.uint64(0)
    for i in range(states):
        staying, paid, largest = 0.0, 0.0, 0.0
        for signed in range(first, firsts[i + 1]):
            move = np.uint64(signed)
            x, y, probability = ends[move, 0], ends[move, 1], probabilities[move]
            if x == starts[move, 0] and y == starts[move, 1]:
                staying += probability
                continue
            paid += probability * rewards[move]
            if not terminated[move]:
                ends[kept, 0], ends[kept, 1] = x, y
                rewards[kept], probabilities[kept] = rewards[move], probability
                largest = max(largest, probability)
                kept += np.uint64(1)
        first, firsts[i + 1] = firsts[i + 1], kept
        blocked[i], moving_reward[i], likeliest[i] = staying, paid, largest
    return blocked, moving_reward, likeliest


def chunks(count: int, size: int = CHUNK) -> list[slice]:
    return [slice(first, first + size) for first in range(0, count, size)]


def distinct(states: States) -> tuple[States, Ints]:
    """The different ones of (n, 2) states, and (n,) each row's place among them."""
    keys, rows = np.unique(np.ascontiguousarray(states).view(np.uint64)[:, 0], return_inverse=True)
    return keys.view(np.float32).reshape(-1, 2), rows
