"""TD(0) on the pinned chain, in expectation and from a sampled walk."""

import numpy as np
from numpy.typing import ArrayLike

from gym_walls.arrays import Floats
from gym_walls.checks import number_between, whole_number
from gym_walls.compiled import kernel

from .chain import PinnedChain

# Steps of visits ** -STEP_DECAY sum to infinity and their squares do not, so TD converges.
STEP_DECAY = 0.6


def expected_td(
    chain: PinnedChain, sweeps: int = 5000, step_size: float = 1.0, start: ArrayLike | None = None
) -> Floats:
    """(states,) the estimate after ``sweeps`` average updates of every state but the first."""
    number_between("step_size", step_size, 0, 1, "(]")
    whole_number("sweeps", sweeps, 0)
    values, backup = _pinned(chain, start), chain.gamma * chain.transitions[1:]
    for _ in range(sweeps):
        values[1:] += step_size * (backup @ values - values[1:])
    return values


def sampled_td(
    chain: PinnedChain, steps: int = 1_000_000, seed: int = 0, start: ArrayLike | None = None
) -> Floats:
    """(states,) the estimate after one walk from state 0, with step sizes that shrink per state.

    Visits fall off as (p/q)ˢ, so far states keep their ``start`` values: compare in the μ norm.
    """
    whole_number("steps", steps, 0)
    values = _pinned(chain, start)
    _walk(values, float(chain.p), float(chain.gamma), steps, np.random.default_rng(seed))
    return values


def _pinned(chain: PinnedChain, start: ArrayLike | None) -> Floats:
    values = np.zeros(chain.states) if start is None else chain.as_values(start)
    values[0] = chain.alpha
    return values


@kernel
def _walk(values: Floats, p: float, gamma: float, steps: int, rng: np.random.Generator) -> None:
    visits = np.zeros(len(values))
    state = 0
    for _ in range(steps):
        if state == 0:
            state = 1
            continue
        following = min(state + 1, len(values) - 1) if rng.random() < p else state - 1
        visits[state] += 1
        values[state] += visits[state] ** -STEP_DECAY * (gamma * values[following] - values[state])
        state = following
