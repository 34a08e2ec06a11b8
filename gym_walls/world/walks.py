"""Many walkers following a policy, one time step at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, States
from .noise import OFFSETS, offset_probabilities
from .policies import N_ACTIONS, Policy, sample_actions
from .world import World


class Transitions(NamedTuple):
    """One transition of each of the m walkers that are still going."""

    walkers: Ints  # (m,) rows of the starts
    states: States
    actions: Ints
    probs: Floats
    rewards: Floats
    next_states: States
    terminated: Bools


def walk(
    world: World, policy: Policy, starts: States, steps: int, rng: np.random.Generator
) -> Iterator[Transitions]:
    """Follow ``policy`` from (n, 2) starts for ``steps`` steps, or until every walker has ended."""
    walkers, states = np.arange(len(starts)), starts
    dynamics, can_end = world.dynamics, world.layout.terminates
    for_headings, for_rewards = rng.spawn(2)  # so that noise leaves the actions' draws as they are
    for _ in range(steps):
        if len(walkers) == 0:
            return
        actions, probs = sample_actions(policy, states, rng)
        headings = actions
        if world.heading_noise:
            spread = offset_probabilities(world.heading_noise)
            headings = (actions + for_headings.choice(OFFSETS, len(states), p=spread)) % N_ACTIONS
        next_states, rewards, terminated = dynamics.step(states, headings)
        if world.reward_noise:
            rewards += for_rewards.normal(0, world.reward_noise, len(states))
        yield Transitions(walkers, states, actions, probs, rewards, next_states, terminated)
        states = next_states
        if can_end and terminated.any():
            walkers, states = walkers[~terminated], states[~terminated]
