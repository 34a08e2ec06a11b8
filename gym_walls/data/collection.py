"""Gathers a dataset by following a policy."""

from typing import Any

import numpy as np

from ..arrays import Floats, Ints, States
from ..checks import require_memory, whole_number
from ..progress import track
from ..world.policies import UNIFORM, Policy, Uniform, action_probabilities
from ..world.walks import record_walks
from ..world.world import World
from .dataset import Dataset
from .limits import MAX_TRANSITIONS
from .packed_rows import PackedRows
from .recorded_policy import ROW_BYTES, RecordedPolicy

# Keeps the data's random stream apart from an evaluator's default_rng(seed) and its children.
_DATA_STREAM = (0x77616C6C, 0x64617461)


def check_size(world: World, episodes: int, episode_length: int, target: Policy = UNIFORM) -> None:
    """Refuse a dataset that would be past a limit, without collecting it."""
    episodes = whole_number("episodes", episodes)
    episode_length = whole_number("episode_length", episode_length)
    size = f"{episodes:,} episodes of {episode_length:,} steps"
    if episodes * episode_length > MAX_TRANSITIONS:
        raise ValueError(f"{size} are past the limit of {MAX_TRANSITIONS:,} transitions")
    row_bytes = state_bytes(world, target)
    require_memory(
        f"{size}, at {row_bytes:,} bytes a state,", episodes * (episode_length + 1) * row_bytes
    )


def state_bytes(world: World, target: Policy) -> int:
    """The size of one observation as a plain array, with any recorded policy."""
    return world.sensor.low.nbytes + ROW_BYTES * _is_recorded(world, target)


def collect(
    world: World,
    gamma: float,
    target: Policy,
    behavior: Policy,
    episodes: int,
    episode_length: int,
    seed: int,
) -> Dataset:
    """Run ``episodes`` under ``behavior``, with each action's probability under both policies."""
    check_size(world, episodes, episode_length, target)
    entropy = np.random.SeedSequence(whole_number("seed", seed, 0), spawn_key=_DATA_STREAM)
    rng = np.random.default_rng(entropy)
    starts = world.starts.sample(episodes, rng)
    rows, times = record_walks(world, behavior, starts, episode_length, rng)

    lengths = np.bincount(rows.walkers)
    firsts = np.cumsum(lengths) - lengths
    order = np.empty_like(times)
    order[firsts[rows.walkers] + times] = np.arange(len(times))
    for column in (*rows, times):  # from time order to episode order
        column[:] = column.take(order, axis=0)
    del order
    on_policy = behavior is target
    wanted = rows.probs if on_policy else target_probs(target, behavior, rows.states, rows.actions)
    ends = firsts + lengths
    positions = np.insert(rows.states, ends, rows.next_states[ends - 1], axis=0)
    visited: Any = PackedRows(lambda part: world.sensor.observe(positions[part]), len(positions))
    return Dataset(
        states=visited,
        actions=rows.actions,
        rewards=rows.rewards,
        next_states=visited,
        terminated=rows.terminated,
        truncated=(times == episode_length - 1) & ~rows.terminated,
        episode_ids=rows.walkers,
        timesteps=times,
        behavior_probs=rows.probs,
        target_probs=wanted,
        gamma=gamma,
        policy=_kept_policy(world, target, positions),
        observation=world.sensor.kind,
    )


def _is_recorded(world: World, target: Policy) -> bool:
    return not (world.shows_position or isinstance(target, Uniform))


def _kept_policy(world: World, target: Policy, positions: States) -> Policy | None:
    """The target, or where it would give positions away, only its probabilities at (m, 2) ones."""
    if not _is_recorded(world, target):
        return None if isinstance(target, Uniform) else target
    table = PackedRows(
        lambda part: action_probabilities(target, positions[part]).astype(np.float32),
        len(positions),
    )
    return RecordedPolicy(table)


def target_probs(target: Policy, behavior: Policy, states: States, actions: Ints) -> Floats:
    """(n,) the target's probability of each action taken, which the behaviour must cover."""
    probs = np.empty(len(actions))
    for first in track(range(0, len(probs), 512), "Checking coverage"):
        part = slice(first, first + 512)
        wanted = action_probabilities(target, states[part])
        if not isinstance(behavior, Uniform):
            uncovered = (wanted > 0) & (action_probabilities(behavior, states[part]) == 0)
            if uncovered.any():
                row, action = np.argwhere(uncovered)[0]
                raise ValueError(
                    f"the behaviour policy never takes action {action} at state "
                    f"{tuple(states[first + row].tolist())}, but the target policy does"
                )
        probs[part] = wanted[np.arange(len(wanted)), actions[part]]
    return probs
