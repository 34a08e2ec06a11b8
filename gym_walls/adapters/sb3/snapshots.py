"""A model's policy and critic as plain functions, which later training leaves alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import VecNormalize

from ...arrays import Floats
from ...world.layouts.maps import LayoutSpec
from ...world.policies import EpsilonMix, Policy, one_hot
from ...world.world import WorldOptions
from ..actors import (
    ContinuousPolicy,
    DeterministicPolicy,
    GaussianPolicy,
    checked_headings,
    critic_predictor,
    observed,
)
from .model_inputs import (
    ACTOR_CRITIC,
    ON_POLICY,
    Q_LEARNING,
    Agent,
    Normalizer,
    algorithm_of,
    is_continuous,
    normalizer_of,
    require_supported,
    world_of,
)
from .networks import Networks


def policy_from_model(
    model: Agent,
    layout: LayoutSpec | None = None,
    *,
    deterministic: bool | None = None,
    vec_normalize: Normalizer = None,
    **world: Unpack[WorldOptions],
) -> Policy:
    """The policy that ``model.predict(..., deterministic=)`` follows now, at (n, 2) positions.

    By default it is the one whose value the critic estimates: sampled for PPO, A2C, TRPO and SAC,
    greedy for DQN and QRDQN, and with the target's smoothing noise for TD3.
    """
    require_supported(model)
    networks = Networks(model, world_of(model, layout, world), normalizer_of(model, vec_normalize))
    if is_continuous(model):
        return _continuous_policy(model, networks, deterministic)
    if networks.algorithm in ON_POLICY:
        return _DiscretePolicy(networks, greedy=bool(deterministic))
    greedy = _DiscretePolicy(networks, greedy=True)
    if deterministic is None or deterministic:
        return greedy
    return EpsilonMix(greedy, model.exploration_rate)  # type: ignore[union-attr]


def critic_from_model(
    model: Agent,
    layout: LayoutSpec | None = None,
    *,
    quantity: str | None = None,
    vec_normalize: Normalizer = None,
    norm_reward: bool | None = None,
    **world: Unpack[WorldOptions],
) -> Callable[..., Floats]:
    """The model's critic now, from the env's (n, ...) observations to (n,) in units of reward.

    SAC, TD3 and DDPG give action values, and so take (n,) headings too. DQN and QRDQN give the
    largest action values, unless ``quantity="q"``. ``norm_reward`` says whether ``VecNormalize``
    scaled the rewards in training, and is needed only if it has since been set up for evaluation.
    """
    require_supported(model)
    quantity, normalizer = critic_quantity(model, quantity), normalizer_of(model, vec_normalize)
    networks = Networks(model, world_of(model, layout, world), normalizer)
    scale = _reward_scale(normalizer, norm_reward)
    if quantity == "value":
        return _Critic(networks, scale)
    if networks.algorithm in Q_LEARNING:
        return _DiscreteActionCritic(networks, scale)
    return critic_predictor(
        _ActionCritic(networks, scale),
        _continuous_policy(model, networks, None),
        entropy_coefficient=scale * _entropy_coefficient(model),
    )


def critic_quantity(model: Agent, asked: str | None) -> str:
    """What the model's critic is scored as."""
    algorithm = algorithm_of(model)
    offered = ["value"] * (algorithm not in ACTOR_CRITIC) + ["q"] * (algorithm not in ON_POLICY)
    if asked not in (None, *offered):
        raise ValueError(
            f"{type(model).__name__}'s critic estimates the quantity "
            f"{' or '.join(map(repr, offered))}, not {asked!r}"
        )
    return asked or offered[0]


def _continuous_policy(
    model: Any, networks: Networks, deterministic: bool | None
) -> ContinuousPolicy:
    if networks.algorithm == "TD3":
        std, limit = model.target_policy_noise, model.target_noise_clip
        if deterministic is None and std > 0 and limit > 0:  # DDPG's limit is 0
            return GaussianPolicy(_Smoothed(networks, std), "clip", float(limit), networks.world)
    elif not deterministic:
        tanh = networks.algorithm == "SAC"
        return GaussianPolicy(networks.gaussian, "tanh" if tanh else "clip", world=networks.world)
    return DeterministicPolicy(networks.actions, networks.world)


def _entropy_coefficient(model: Any) -> float:
    if algorithm_of(model) != "SAC":
        return 0.0
    learned = model.log_ent_coef
    return float(model.ent_coef_tensor if learned is None else learned.detach().exp())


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


@dataclass(frozen=True)
class _Smoothed:
    networks: Networks
    std: float

    def __call__(self, observations: ArrayLike) -> tuple[Floats, float]:
        return self.networks.actions(observations), self.std


@dataclass(frozen=True, repr=False)
class _DiscretePolicy:
    networks: Networks
    greedy: bool

    def __call__(self, positions: ArrayLike) -> Floats:
        seen = observed(self.networks.world, positions)
        if not self.greedy:
            return self.networks.probabilities(seen)
        preferences = self.networks.preferences(seen)
        if not np.isfinite(preferences).all():  # argmax would pass NaN off as action 0
            raise ValueError(f"{self.networks} has diverged: its outputs are not finite")
        return one_hot(preferences.argmax(axis=1))

    def __repr__(self) -> str:
        return f"<{'greedy ' * self.greedy}policy of {self.networks}>"


@dataclass(frozen=True, repr=False)
class _Scaled:
    networks: Networks
    reward_scale: float

    def __repr__(self) -> str:
        return f"<critic of {self.networks}>"


class _Critic(_Scaled):
    def __call__(self, observations: ArrayLike) -> Floats:
        return self.reward_scale * self.networks.values(observations)


class _ActionCritic(_Scaled):
    def __call__(self, observations: ArrayLike, actions: Any) -> Floats:
        return self.reward_scale * self.networks.action_values(observations, actions)


class _DiscreteActionCritic(_ActionCritic):
    def __call__(self, observations: Any, actions: Any) -> Floats:
        return super().__call__(observations, checked_headings(actions, len(observations)))
