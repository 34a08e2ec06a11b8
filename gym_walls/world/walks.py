"""Many walkers following a policy, one time step at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, States
from .dynamics import Dynamics
from .policies import Policy, sample_actions


class Step(NamedTuple):
    """One transition of each of the m walkers that are still going."""

    walkers: Ints  # (m,) rows of the starts
    states: States
    actions: Ints
    probs: Floats
    rewards: Floats
    next_states: States
    terminated: Bools


def walk(
    dynamics: Dynamics, policy: Policy | None, starts: States, steps: int, rng: np.random.Generator
) -> Iterator[Step]:
    """Follow ``policy`` from (n, 2) starts for ``steps`` steps, or until every walker has ended."""
    walkers, states = np.arange(len(starts)), starts
    can_end = dynamics.layout.terminates
    for _ in range(steps):
        if len(walkers) == 0:
            return
        actions, probs = sample_actions(policy, states, rng)
        next_states, rewards, terminated = dynamics.step(states, actions)
        yield Step(walkers, states, actions, probs, rewards, next_states, terminated)
        states = next_states
        if can_end and terminated.any():
            walkers, states = walkers[~terminated], states[~terminated]
