"""Policies: functions from (n, 2) states to (n, 360) action probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ..arrays import Floats, Ints, States, as_floats, frozen
from ..checks import finite_number, finite_point, number_between
from ..compiled import kernel

Policy: TypeAlias = Callable[[States], Any]

N_ACTIONS = 360
_ANGLES = np.deg2rad(np.arange(N_ACTIONS))
HEADINGS: Floats = frozen(np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1))  # (360, 2)
SUM_TOLERANCE = 1e-4  # room for a float32 softmax


@dataclass(frozen=True)
class Uniform:
    """Takes every action with the same probability."""

    def __call__(self, states: States) -> Floats:
        return np.full((len(states), N_ACTIONS), 1 / N_ACTIONS)


UNIFORM = Uniform()


def as_policy(policy: object, name: str = "policy") -> Policy:
    """A user's policy as a function: ``"uniform"`` and None stand for ``Uniform()``."""
    if policy is None or isinstance(policy, Uniform):
        return UNIFORM
    if callable(policy):
        return policy
    if not isinstance(policy, str):
        raise TypeError(f"{name} must be a function of states or 'uniform', got {policy!r}")
    if policy != "uniform":
        raise ValueError(f"{name} must be a policy or 'uniform', got {policy!r}")
    return UNIFORM


def policy_output(policy: Policy, states: States) -> Floats:
    """(n, 360) what the policy returns at (n, 2) states, with only its shape checked."""
    given, shape = as_floats(policy(np.array(states, dtype=np.float32))), (len(states), N_ACTIONS)
    if given.shape != shape:
        raise ValueError(
            f"the policy must return probabilities of shape {shape}, got {given.shape}"
        )
    return given


def action_probabilities(policy: Policy, states: States) -> Floats:
    """(n, 360) the policy at (n, 2) states, checked, with rows that sum to 1."""
    if isinstance(policy, Uniform) or len(states) == 0:
        return np.broadcast_to(1 / N_ACTIONS, (len(states), N_ACTIONS))
    given, scales = _checked_output(policy, states)
    probabilities: Floats = np.multiply(given, scales[:, None], order="C")
    return probabilities


def _checked_output(policy: Policy, states: States) -> tuple[Floats, Floats]:
    """(n, 360) what the policy returns, and the (n,) factors that make its rows sum to 1."""
    given = policy_output(policy, states)
    totals = given.sum(axis=1)
    if not (np.abs(totals - 1).max(initial=0) <= SUM_TOLERANCE and given.min(initial=0) >= 0):
        refuse_probabilities(given, states)
    return given, 1 / totals


def refuse_probabilities(given: Floats, states: States) -> NoReturn:
    """Raise the error that names what is wrong with (n, 360) probabilities at (n, 2) states."""
    totals = given.sum(axis=1)
    faults = {
        "are not finite": ~np.isfinite(totals),
        "include a negative one": (given < 0).any(axis=1),
        "do not sum to 1": np.abs(totals - 1) >= np.abs(totals - 1).max(),
    }
    fault, row = next((fault, rows.argmax()) for fault, rows in faults.items() if rows.any())
    raise ValueError(
        f"the policy's probabilities at state {tuple(states[row].tolist())} {fault} "
        f"(their sum is {totals[row]:g})"
    )


def sample_actions(policy: Policy, states: States, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """(n,) actions drawn at (n, 2) states, and the (n,) probability of each."""
    draws = rng.random(len(states))
    if isinstance(policy, Uniform) or len(states) == 0:
        draws *= N_ACTIONS
        actions = draws.astype(np.int64)
        draws.fill(1 / N_ACTIONS)
        return actions, draws
    given, scales = _checked_output(policy, states)
    actions = pick_columns(np.require(given, requirements=["C", "W"]), draws / scales)
    return actions, given[np.arange(len(states)), actions] * scales


@kernel
def pick_columns(weights: Floats, draws: Floats) -> Ints:
    """(n,) where the running sum of each row of (n, k) weights passes its draw; never a zero."""
    picks = np.zeros(len(weights), dtype=np.int64)
    for row in range(len(weights)):
        total = 0.0
        for column in range(weights.shape[1]):
            if weights[row, column] > 0:
                picks[row] = column
                total += weights[row, column]
                if total > draws[row]:
                    break
    return picks


def nearest_heading(directions: Floats) -> Ints:
    """(...,) the action nearest to each of (..., 2) directions. The zero vector is action 0."""
    x, y = directions[..., 0] + 0.0, directions[..., 1]  # adding 0 clears the sign of -0
    return np.asarray(np.rint(np.degrees(np.arctan2(y, x))).astype(np.int64) % N_ACTIONS)


def _softmax(logits: Floats) -> Floats:
    logits -= logits.max(axis=-1, keepdims=True)
    weights = np.exp(logits, out=logits)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


@dataclass(frozen=True)
class Drift:
    """Prefers ``heading``, in degrees: probabilities go as exp(strength · cos(angle off))."""

    heading: float = 0.0
    strength: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "heading", finite_number("heading", self.heading))
        object.__setattr__(self, "strength", finite_number("strength", self.strength))

    def __call__(self, states: States) -> Floats:
        row = _softmax(self.strength * np.cos(_ANGLES - np.deg2rad(self.heading)))
        return np.tile(row, (len(states), 1))


@dataclass(frozen=True)
class GoalSeeking:
    """Heads for ``goal`` in a straight line, walls or not.

    Probabilities are proportional to exp(cos(angle off) / temperature); 0 is deterministic.
    """

    goal: tuple[float, float]
    temperature: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "goal", finite_point("goal", self.goal))
        object.__setattr__(self, "temperature", number_between("temperature", self.temperature, 0))

    def __call__(self, states: States) -> Floats:
        offsets = np.asarray(self.goal) - states
        if self.temperature == 0:
            return one_hot(nearest_heading(offsets))
        bearings = np.arctan2(offsets[:, 1], offsets[:, 0])
        pull = np.stack([np.cos(bearings), np.sin(bearings)], axis=1) / self.temperature
        return _softmax(pull @ HEADINGS.T)


@dataclass(frozen=True)
class EpsilonMix:
    """Follows ``policy``, but acts uniformly at random with probability ``epsilon``."""

    policy: Policy
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "policy", as_policy(self.policy))
        object.__setattr__(self, "epsilon", number_between("epsilon", self.epsilon, 0, 1))

    def __call__(self, states: States) -> Floats:
        given, scales = _checked_output(self.policy, states)
        mixed: Floats = np.multiply(given, (1 - self.epsilon) * scales[:, None], order="C")
        mixed += self.epsilon / N_ACTIONS
        return mixed


def one_hot(actions: Ints) -> Floats:
    """(n, 360) the probabilities of taking (n,) actions for certain."""
    probabilities = np.zeros((len(actions), N_ACTIONS))
    probabilities[np.arange(len(actions)), actions] = 1
    return probabilities
