"""Checks that transitions from elsewhere can have come from a given world and behaviour policy."""

import numpy as np

from ..arrays import Bools
from ..world.policies import HEADINGS, Policy, action_probabilities, nearest_heading
from ..world.world import World
from .dataset import Dataset


def require_steps_of(world: World, data: Dataset) -> None:
    """Refuse data that ``world`` cannot have produced. Only positions can be replayed."""
    kind, shape = world.sensor.kind, world.sensor.low.shape
    if (data.observation, data.state_shape) != (kind, shape):
        raise ValueError(
            f"its observations are {data.observation} of shape {data.state_shape}, "
            f"and the world's are {kind} of shape {shape}"
        )
    if not world.shows_position:
        return
    states, later = world.dynamics.require_free(data.states), data.next_states
    stayed = (later == states).all(axis=1)
    headings = (
        nearest_heading(later - states.astype(float)) if world.heading_noise else data.actions
    )
    landed = (world.dynamics.step(states, headings)[0] == later).all(axis=1)
    _require(landed | (stayed & (world.heading_noise > 0)), "is not a move of this world")
    rewards, terminated = world.dynamics.payoff(later)
    _require(terminated == data.terminated, "does not terminate as this world does")
    if not world.reward_noise:
        _require(np.isclose(data.rewards, rewards, 1e-6, 0), "does not pay what this world pays")


def require_one_step_length(data: Dataset) -> None:
    """Refuse positions that no layout can have produced."""
    lengths = np.linalg.norm(data.next_states - data.states.astype(float), axis=1)
    if lengths.any():
        usual = np.median(lengths[lengths > 0])
        same = np.isclose(lengths, usual, 0.002, 0)  # a layout keeps rounding to step / 1000
        _require(same | (lengths == 0), f"is not a move of the usual length, {usual:.4g}")


def strays_from(behavior: Policy, data: Dataset) -> bool:
    """Whether the headings taken drift away from those expected, overall or in or out.

    Under the true behaviour each sum is a martingale whose steps span at most 2, so by Azuma's
    inequality the probability of a false alarm is below one in a million.
    """
    surprises = HEADINGS[data.actions]
    for rows in np.array_split(np.arange(len(data)), len(data) // 4096 + 1):
        surprises[rows] -= action_probabilities(behavior, data.states_at(rows)) @ HEADINGS
    weights = np.ones((len(data), 1))
    if data.observation == "position":
        sides = np.sign(data.states - data.states[data.timesteps == 0].mean(axis=0))
        weights = np.hstack([weights, sides])
    return bool(np.abs(weights.T @ surprises).max() > 6 * np.sqrt(len(data)))


def _require(holds: Bools, fault: str) -> None:
    if not holds.all():
        raise ValueError(f"the step in row {holds.argmin()} {fault}")
