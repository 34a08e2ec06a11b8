"""A model's policy and critic as plain functions, which later training leaves alone."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3 import DQN
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.vec_env import VecNormalize

from ...arrays import Floats, Observations, as_floats, as_states
from ...world.layouts.maps import LayoutSpec
from ...world.policies import N_ACTIONS, EpsilonMix, Policy, one_hot
from ...world.world import World, WorldOptions
from .model_inputs import Agent, Normalizer, normalizer_of, require_supported, world_of

_BATCH_ROWS, _BATCH_NUMBERS = 8192, 2**20


def policy_from_model(
    model: Agent,
    layout: LayoutSpec | None = None,
    *,
    deterministic: bool | None = None,
    vec_normalize: Normalizer = None,
    **world: Unpack[WorldOptions],
) -> Policy:
    """The policy that ``model.predict(..., deterministic=)`` follows now, at (n, 2) positions.

    By default it is the one whose value the critic estimates: sampled for PPO and A2C, and greedy
    for DQN, whose exploring policy is ``deterministic=False``.
    """
    require_supported(model)
    network = _Network(model, world_of(model, layout, world), normalizer_of(model, vec_normalize))
    if not isinstance(model, DQN):
        return _Actor(network, greedy=bool(deterministic))
    greedy = _Actor(network, greedy=True)
    if deterministic is None or deterministic:
        return greedy
    return EpsilonMix(greedy, model.exploration_rate)


def critic_from_model(
    model: Agent,
    layout: LayoutSpec | None = None,
    *,
    vec_normalize: Normalizer = None,
    norm_reward: bool | None = None,
    **world: Unpack[WorldOptions],
) -> Callable[[ArrayLike], Floats]:
    """The model's values now, from the env's (n, ...) observations to (n,) in units of reward.

    For DQN they are the largest action values. ``norm_reward`` says whether ``VecNormalize`` scaled
    the rewards in training, and is needed only if it has since been set up for evaluation.
    """
    require_supported(model)
    normalizer = normalizer_of(model, vec_normalize)
    network = _Network(model, world_of(model, layout, world), normalizer)
    return _Critic(network, _reward_scale(normalizer, norm_reward))


def _reward_scale(normalizer: VecNormalize | None, norm_reward: bool | None) -> float:
    if normalizer is None:
        if norm_reward:
            raise ValueError("norm_reward=True needs the VecNormalize that scaled the rewards")
        return 1.0
    if norm_reward is None:
        if not (normalizer.training or normalizer.norm_reward):
            raise ValueError(
                "this VecNormalize is set up for evaluation, which hides whether it scaled the "
                "rewards in training: pass norm_reward=True (its default) or False"
            )
        norm_reward = normalizer.norm_reward
    return float(np.sqrt(normalizer.ret_rms.var + normalizer.epsilon)) if norm_reward else 1.0


class _BareLogits(CategoricalDistribution):
    """Stands in for the action distribution, which keeps its last result and is slow to build."""

    def proba_distribution(self, action_logits: torch.Tensor) -> Any:
        return SimpleNamespace(distribution=SimpleNamespace(logits=action_logits))


class _Network:
    """A CPU copy of a model's networks, with the observation statistics of that moment."""

    def __init__(self, model: Agent, world: World | None, normalizer: VecNormalize | None) -> None:
        self._world = None if world is None or world.shows_position else world
        self._shape = (2,) if world is None else world.sensor.low.shape
        self._transposed = self._shape != model.observation_space.shape
        self.name = f"{type(model).__name__} after {model.num_timesteps:,} steps"
        self.has_q_values = isinstance(model, DQN)
        source: Any = model.q_net if isinstance(model, DQN) else model.policy
        swaps: dict[int, Any] = {}
        if not self.has_q_values:
            swaps = {id(source.optimizer): None, id(source.action_dist): _BareLogits(N_ACTIONS)}
        self._module = copy.deepcopy(source, swaps).cpu().eval().requires_grad_(False)
        self._statistics = None
        if normalizer is not None and normalizer.norm_obs:
            moments: Any = normalizer.obs_rms
            spread = np.sqrt(moments.var + normalizer.epsilon)
            self._statistics = moments.mean.copy(), spread, normalizer.clip_obs

    def preferences(self, observations: torch.Tensor) -> Any:
        """(n, 360) logits or action values."""
        if self.has_q_values:
            return self._module(observations)
        return self._module.get_distribution(observations).distribution.logits

    def values(self, observations: torch.Tensor) -> Any:
        """(n,) in the units of the rewards that the model was given."""
        if self.has_q_values:
            return self._module(observations).amax(dim=1)
        return self._module.predict_values(observations)[:, 0]

    def observe(self, positions: ArrayLike) -> Observations:
        """(n, ...) what the model's env shows at (n, 2) positions."""
        points = as_states(positions)
        return points if self._world is None else self._world.sensor.observe(points)

    def apply(self, function: Callable[[torch.Tensor], Any], observations: ArrayLike) -> Floats:
        """``function`` of the env's (n, ...) observations, as the wrappers would pass them on."""
        seen = np.asarray(observations)
        if seen.shape[1:] != self._shape:
            raise ValueError(
                f"{self.name} takes observations of shape {('n', *self._shape)}, "
                f"got {seen.shape}: task.observe(positions) gives them"
            )
        rows = min(_BATCH_ROWS, _BATCH_NUMBERS // math.prod(self._shape))
        with torch.no_grad():
            firsts = range(0, max(len(seen), 1), rows)
            parts = [function(self._inputs(seen[first : first + rows])) for first in firsts]
        return as_floats(parts[0] if len(parts) == 1 else torch.cat(parts))

    def _inputs(self, observations: Observations) -> torch.Tensor:
        inputs = observations.transpose(0, 3, 1, 2) if self._transposed else observations
        inputs = inputs.astype(np.float32, order="C")
        if self._statistics is not None:
            mean, spread, limit = self._statistics
            inputs = np.clip((inputs - mean) / spread, -limit, limit).astype(np.float32)
        return torch.from_numpy(inputs)


@dataclass(frozen=True, repr=False)
class _Actor:
    network: _Network
    greedy: bool

    def __call__(self, positions: ArrayLike) -> Floats:
        network, seen = self.network, self.network.observe(positions)
        if not self.greedy:
            return network.apply(lambda inputs: network.preferences(inputs).softmax(1), seen)
        preferences = network.apply(network.preferences, seen)
        if not np.isfinite(preferences).all():  # argmax would pass NaN off as action 0
            raise ValueError(f"{self.network.name} has diverged: its outputs are not finite")
        return one_hot(preferences.argmax(axis=1))

    def __repr__(self) -> str:
        return f"<{'greedy ' * self.greedy}policy of {self.network.name}>"


@dataclass(frozen=True, repr=False)
class _Critic:
    network: _Network
    reward_scale: float

    def __call__(self, observations: ArrayLike) -> Floats:
        return self.reward_scale * self.network.apply(self.network.values, observations)

    def __repr__(self) -> str:
        return f"<critic of {self.network.name}>"
