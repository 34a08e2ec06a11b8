"""A model's policy and critic as plain functions of states, which later training leaves alone."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3 import DQN
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.vec_env import VecNormalize

from ...arrays import Floats, as_floats, as_states
from ...world.policies import N_ACTIONS, EpsilonMix, Policy, one_hot
from .model_inputs import Model, Normalizer, normalizer_of, require_supported

_BATCH = 8192


def policy_from_model(
    model: Model, *, deterministic: bool | None = None, vec_normalize: Normalizer = None
) -> Policy:
    """The policy that ``model.predict(..., deterministic=)`` follows now, on raw states.

    By default it is the one whose value the critic estimates: sampled for PPO and A2C, and greedy
    for DQN, whose exploring policy is ``deterministic=False``.
    """
    require_supported(model)
    network = _Network(model, normalizer_of(model, vec_normalize))
    if not isinstance(model, DQN):
        return _Actor(network, greedy=bool(deterministic))
    greedy = _Actor(network, greedy=True)
    if deterministic is None or deterministic:
        return greedy
    return EpsilonMix(greedy, model.exploration_rate)


def critic_from_model(
    model: Model, *, vec_normalize: Normalizer = None, norm_reward: bool | None = None
) -> Callable[[ArrayLike], Floats]:
    """The model's values now, from raw (n, 2) states to (n,) in the units of the rewards.

    For DQN they are the largest action values. ``norm_reward`` says whether ``VecNormalize`` scaled
    the rewards in training, and is needed only if it has since been set up for evaluation.
    """
    require_supported(model)
    normalizer = normalizer_of(model, vec_normalize)
    return _Critic(_Network(model, normalizer), _reward_scale(normalizer, norm_reward))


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

    def __init__(self, model: Model, normalizer: VecNormalize | None) -> None:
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

    def apply(self, function: Callable[[torch.Tensor], Any], states: ArrayLike) -> Floats:
        points = as_states(states)
        if self._statistics is not None:
            mean, spread, limit = self._statistics
            points = np.clip((points - mean) / spread, -limit, limit).astype(np.float32)
        with torch.no_grad():
            parts = [function(batch) for batch in torch.split(torch.from_numpy(points), _BATCH)]
        return as_floats(parts[0] if len(parts) == 1 else torch.cat(parts))


@dataclass(frozen=True, repr=False)
class _Actor:
    network: _Network
    greedy: bool

    def __call__(self, states: ArrayLike) -> Floats:
        if not self.greedy:
            return self.network.apply(
                lambda seen: self.network.preferences(seen).softmax(1), states
            )
        preferences = self.network.apply(self.network.preferences, states)
        if not np.isfinite(preferences).all():  # argmax would pass NaN off as action 0
            raise ValueError(f"{self.network.name} has diverged: its outputs are not finite")
        return one_hot(preferences.argmax(axis=1))

    def __repr__(self) -> str:
        return f"<{'greedy ' * self.greedy}policy of {self.network.name}>"


@dataclass(frozen=True, repr=False)
class _Critic:
    network: _Network
    reward_scale: float

    def __call__(self, states: ArrayLike) -> Floats:
        return self.reward_scale * self.network.apply(self.network.values, states)

    def __repr__(self) -> str:
        return f"<critic of {self.network.name}>"
