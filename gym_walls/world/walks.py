"""Many walkers following a policy."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, States
from ..progress import track
from .noise import OFFSETS, offset_probabilities
from .policies import N_ACTIONS, Policy, Uniform, sample_actions
from .world import World

_DRAWS_AT_ONCE = 65_536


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
        next_states, rewards, terminated = dynamics.step(
            states, _turned(world, actions, for_headings)
        )
        _add_noise(world, rewards, for_rewards)
        yield Transitions(walkers, states, actions, probs, rewards, next_states, terminated)
        states = next_states
        if can_end and terminated.any():
            walkers, states = walkers[~terminated], states[~terminated]


def record_walks(
    world: World, policy: Policy, starts: States, steps: int, rng: np.random.Generator
) -> tuple[Transitions, Ints]:
    """All that :func:`walk` yields as one table in time order, and (m,) each row's time step."""
    size = len(starts) * steps  # rows that are never written take no memory
    times, walkers, actions = (np.empty(size, dtype=np.int64) for _ in range(3))
    states, next_states = (np.empty((size, 2), dtype=np.float32) for _ in range(2))
    probs, rewards, terminated = np.empty(size), np.empty(size), np.empty(size, dtype=np.bool_)
    rows = Transitions(walkers, states, actions, probs, rewards, next_states, terminated)
    if isinstance(policy, Uniform):
        count = _record_uniform(world, policy, starts, steps, rng, rows, times)
    else:
        count = 0
        columns: tuple[Any, ...] = rows
        for time, step in enumerate(
            track(walk(world, policy, starts, steps, rng), "Collecting", steps)
        ):
            part = slice(count, count + len(step.walkers))
            for column, values in zip(columns, step, strict=True):
                column[part] = values
            times[part], count = time, part.stop
    return Transitions._make(column[:count] for column in rows), times[:count]


def _record_uniform(
    world: World,
    policy: Uniform,
    starts: States,
    steps: int,
    rng: np.random.Generator,
    rows: Transitions,
    times: Ints,
) -> int:
    """Fill ``rows`` in compiled code, as no draw depends on a state. Returns how many there are."""
    for_headings, for_rewards = rng.spawn(2)
    head, tail = 0, len(starts)
    rows.walkers[:tail], times[:tail], rows.states[:tail] = np.arange(tail), 0, starts
    queue = rows.walkers, times, rows.states, rows.next_states, rows.rewards, rows.terminated
    for first in track(range(0, len(times), _DRAWS_AT_ONCE), "Collecting"):
        part = slice(first, first + _DRAWS_AT_ONCE)
        rows.actions[part], rows.probs[part] = sample_actions(policy, rows.states[part], rng)
        headings = _turned(world, rows.actions[part], for_headings)
        head, tail = world.dynamics.step_queue(queue, head, tail, headings, steps)
        _add_noise(world, rows.rewards[first:head], for_rewards)
        if head == tail:
            break
    return head


def _turned(world: World, actions: Ints, rng: np.random.Generator) -> Ints:
    """(n,) the headings that (n,) actions take."""
    if not world.heading_noise:
        return actions
    offsets: Ints = rng.choice(OFFSETS, len(actions), p=offset_probabilities(world.heading_noise))
    return (actions + offsets) % N_ACTIONS


def _add_noise(world: World, rewards: Floats, rng: np.random.Generator) -> None:
    if world.reward_noise:
        rewards += rng.normal(0, world.reward_noise, len(rewards))
