"""From any library's continuous actor to a policy, and from its critic to a predictor."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Observations, States, as_floats, as_observations, as_states
from ..checks import number_between
from ..world.dynamics import checked_actions
from ..world.layouts.maps import LayoutSpec, resolve_layout
from ..world.policies import HEADINGS, N_ACTIONS, nearest_heading, one_hot
from ..world.world import World, WorldOptions
from .gaussian_headings import heading_probabilities

__all__ = ["critic_predictor", "deterministic_policy", "gaussian_policy"]

Actor: TypeAlias = Callable[[Observations], Any]
Critic: TypeAlias = Callable[[Observations, Any], Any]
Squash: TypeAlias = Literal["clip", "tanh"] | None

CANDIDATES, ROWS_AT_ONCE = 256, 256  # for finding an action with a given heading
LOG_EPSILON = 1e-6  # in log(1 − tanh² + ε), as SAC's implementations have it
_NODES = np.linspace(-5, 5, 41)  # of the trapezoid rule, in standard deviations
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True)
class DeterministicPolicy:
    """Takes the heading of the actor's action. With no ``world``, the actor sees positions."""

    actor: Actor
    world: World | None = field(default=None, repr=False)

    def __call__(self, positions: ArrayLike) -> Floats:
        return one_hot(nearest_heading(self._actions(observed(self.world, positions))))

    def candidates(self, observations: Observations, headings: Ints) -> Floats:
        """(n, 1, 2) the actor's actions."""
        return self._actions(observations)[:, None]

    def _actions(self, observations: Observations) -> Floats:
        return _pairs("actions", self.actor(observations), len(observations))


@dataclass(frozen=True)
class GaussianPolicy:
    """Takes the heading of ``squash(mean + std × noise)``, as :func:`gaussian_policy` describes."""

    actor: Actor
    squash: Squash
    noise_clip: float = math.inf
    world: World | None = field(default=None, repr=False)

    def __call__(self, positions: ArrayLike) -> Floats:
        means, stds = self._parameters(observed(self.world, positions))
        bound = 1.0 if self.squash == "clip" else math.inf
        return heading_probabilities(means, stds, self.noise_clip, bound, self.squash == "tanh")

    def candidates(self, observations: Observations, headings: Ints) -> Floats:
        """(n, k, 2) actions, from the fixed noise that belongs to each of (n,) headings."""
        means, stds = self._parameters(observations)
        noise = (stds[:, None] * _fixed_noise()[headings]).clip(-self.noise_clip, self.noise_clip)
        actions: Floats = means[:, None] + noise
        if self.squash is None:
            return actions
        return np.tanh(actions) if self.squash == "tanh" else actions.clip(-1, 1)

    def entropy(self, positions: ArrayLike) -> Floats:
        """(n,) the differential entropy of the action, after any tanh and before any clipping."""
        means, stds = self._parameters(observed(self.world, positions))
        entropies = np.log(stds) + math.log(2 * math.pi * math.e) / 2
        if self.squash == "tanh":
            actions = np.tanh(means[..., None] + stds[..., None] * _NODES)
            entropies += np.log(1 + LOG_EPSILON - actions**2) @ _NODE_WEIGHTS
        return np.asarray(entropies.sum(axis=1))

    def _parameters(self, observations: Observations) -> tuple[Floats, Floats]:
        given, n = self.actor(observations), len(observations)
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise TypeError(f"the actor must return (means, stds), got {type(given).__name__}")
        stds = as_floats(given[1])
        if stds.shape in ((), (2,), (1, 2), (n, 1)):
            stds = np.broadcast_to(stds, (n, 2))
        if (stds <= 0).any():
            raise ValueError(
                f"the actor's stds must be positive, and not their logarithms: got {stds.min():g}"
            )
        return _pairs("means", given[0], n), _pairs("stds", stds, n)


ContinuousPolicy: TypeAlias = DeterministicPolicy | GaussianPolicy


@dataclass(frozen=True)
class EntropyBonus:
    """What a soft critic adds to the reward for acting at each of (n, 2) positions."""

    policy: GaussianPolicy
    coefficient: float

    def __call__(self, positions: States) -> Floats:
        return self.coefficient * self.policy.entropy(positions)


@dataclass(frozen=True)
class CriticPredictor:
    """``predict(states, actions)``, as :func:`critic_predictor` describes."""

    critic: Critic
    policy: ContinuousPolicy
    bonus: EntropyBonus | None

    def __call__(self, observations: ArrayLike, actions: ArrayLike) -> Floats:
        seen = as_observations(observations)
        headings = checked_headings(actions, len(seen))
        vectors = np.empty((len(seen), 2), dtype=np.float32)
        for first in range(0, len(seen), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            candidates = self.policy.candidates(seen[rows].copy(), headings[rows])
            vectors[rows] = _with_headings(candidates, headings[rows])
        return as_floats(self.critic(seen, vectors))


def deterministic_policy(
    actor: Actor, layout: LayoutSpec | None = None, **world: Unpack[WorldOptions]
) -> DeterministicPolicy:
    """The policy of ``actor``, which maps (n, ...) observations to the env's (n, 2) actions.

    Unless it observes positions, give ``layout`` and the world's options.
    """
    return DeterministicPolicy(actor, _world(layout, world))


def gaussian_policy(
    actor: Actor,
    layout: LayoutSpec | None = None,
    *,
    squash: Squash,
    noise_clip: float | None = None,
    **world: Unpack[WorldOptions],
) -> GaussianPolicy:
    """The policy of ``actor``, which maps (n, ...) observations to (n, 2) means and stds.

    ``squash`` is what a sample passes through on its way to the env: ``"tanh"``, ``"clip"`` to
    [−1, 1], or None. ``noise_clip`` first limits its distance from the mean, as TD3's target does.
    """
    if squash not in ("clip", "tanh", None):
        raise ValueError(f"squash must be 'clip', 'tanh' or None, got {squash!r}")
    limit = math.inf
    if noise_clip is not None:
        limit = number_between("noise_clip", noise_clip, 0, ends="()")
    return GaussianPolicy(actor, squash, limit, _world(layout, world))


def critic_predictor(
    critic: Critic, policy: ContinuousPolicy, *, entropy_coefficient: float = 0.0
) -> CriticPredictor:
    """``predict(states, actions)`` from ``critic``, of (n, ...) observations and (n, 2) actions.

    For each heading, the critic is given an action of the actor's own that has it. A soft critic's
    ``entropy_coefficient``, in units of reward, becomes the predictor's ``bonus``.
    """
    if not isinstance(policy, ContinuousPolicy):
        raise TypeError("policy must come from deterministic_policy or gaussian_policy")
    if number_between("entropy_coefficient", entropy_coefficient, 0) == 0:
        return CriticPredictor(critic, policy, None)
    if not isinstance(policy, GaussianPolicy):
        raise ValueError("entropy_coefficient needs a Gaussian policy")
    return CriticPredictor(critic, policy, EntropyBonus(policy, float(entropy_coefficient)))


def observed(world: World | None, positions: ArrayLike) -> Observations:
    """(n, ...) what an agent sees at (n, 2) positions."""
    points = as_states(positions)
    return points if world is None or world.shows_position else world.sensor.observe(points)


def checked_headings(actions: ArrayLike, count: int) -> Ints:
    """``actions`` as (count,) headings, or an error."""
    headings = checked_actions(actions, count)
    if ((headings < 0) | (headings >= N_ACTIONS)).any():
        raise ValueError(f"actions must be headings from 0 to {N_ACTIONS - 1}")
    return headings


def _world(layout: LayoutSpec | None, options: WorldOptions) -> World | None:
    if layout is None and options:
        raise ValueError(f"{next(iter(options))}= needs layout= too")
    return None if layout is None else World(resolve_layout(layout), **options)


def _pairs(name: str, given: Any, n: int) -> Floats:
    pairs = np.array(as_floats(given), order="C")
    if pairs.shape != (n, 2):
        raise ValueError(f"the actor's {name} must have shape {(n, 2)}, got {pairs.shape}")
    if not (np.abs(pairs) <= np.finfo(np.float32).max).all():
        raise ValueError(f"the actor has diverged: its {name} are not finite")
    return pairs


@cache
def _fixed_noise() -> Floats:
    return np.random.default_rng(0).standard_normal((N_ACTIONS, CANDIDATES, 2))


def _with_headings(candidates: Floats, headings: Ints) -> Floats:
    """(n, 2) the first of (n, k, 2) actions that has each of (n,) headings: rejection sampling.

    If none has it, the nearest is turned to it, and keeps the size of its larger coordinate.
    """
    turns = np.abs((nearest_heading(candidates) - headings[:, None] + 180) % N_ACTIONS - 180)
    nearest = candidates[np.arange(len(headings)), turns.argmin(axis=1)]
    sizes = np.abs(nearest).max(axis=1) / np.abs(HEADINGS[headings]).max(axis=1)
    turned: Floats = sizes[:, None] * HEADINGS[headings]
    return np.where(turns.min(axis=1)[:, None] == 0, nearest, turned)
