"""Copies of a model's networks, as functions of the env's own observations."""

import copy
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.vec_env import VecNormalize

from ...arrays import Floats, Observations, as_floats
from ...world.policies import N_ACTIONS
from ...world.world import World
from .model_inputs import ACTOR_CRITIC, Q_LEARNING, Agent, algorithm_of, is_continuous

_BATCH_ROWS, _BATCH_NUMBERS = 8192, 2**20


class Networks:
    """A CPU copy of a model's networks, with the observation statistics of that moment.

    The methods take the env's (n, ...) observations. Values are of the rewards that the model was
    given, which ``VecNormalize`` may have scaled.
    """

    def __init__(self, model: Agent, world: World | None, normalizer: VecNormalize | None) -> None:
        self.world, self.algorithm = world, algorithm_of(model)
        self.name = f"{type(model).__name__} after {model.num_timesteps:,} steps"
        self._shape = (2,) if world is None else world.sensor.low.shape
        self._transposed = self._shape != model.observation_space.shape
        self._module = _copied(model).cpu().eval().requires_grad_(False)
        self._statistics = None
        if normalizer is not None and normalizer.norm_obs:
            moments: Any = normalizer.obs_rms
            spread = np.sqrt(moments.var + normalizer.epsilon)
            self._statistics = moments.mean.copy(), spread, normalizer.clip_obs

    def __repr__(self) -> str:
        return self.name

    def preferences(self, observations: ArrayLike) -> Floats:
        """(n, 360) a discrete model's logits or action values."""
        return self._apply(self._preferences, observations)

    def probabilities(self, observations: ArrayLike) -> Floats:
        """(n, 360) a categorical actor's."""
        return self._apply(lambda inputs: self._preferences(inputs).softmax(1), observations)

    def gaussian(self, observations: ArrayLike) -> tuple[Floats, Floats]:
        """A Gaussian actor's (n, 2) means and standard deviations, before it squashes or clips."""

        def both(inputs: torch.Tensor) -> Any:
            if self.algorithm == "SAC":
                means, log_stds, _ = self._module.actor.get_action_dist_params(inputs)
            else:
                means, log_stds = self._module.get_distribution(inputs).distribution
            return torch.stack([means, log_stds.exp().expand_as(means)], dim=1)

        parameters = self._apply(both, observations)
        return parameters[:, 0], parameters[:, 1]

    def actions(self, observations: ArrayLike) -> Floats:
        """(n, 2) a continuous actor's, with no noise."""
        if self.algorithm == "TD3":
            return self._apply(self._module.actor, observations)
        means, _ = self.gaussian(observations)
        return np.tanh(means) if self.algorithm == "SAC" else means.clip(-1, 1)

    def values(self, observations: ArrayLike) -> Floats:
        """(n,) the value head's, or the largest action values."""
        if self.algorithm in Q_LEARNING:
            return self._apply(lambda inputs: self._preferences(inputs).amax(dim=1), observations)
        return self._apply(self._module.predict_values, observations)[:, 0]

    def action_values(self, observations: ArrayLike, actions: Any) -> Floats:
        """(n,) at (n,) headings, or the least of a continuous model's critics at (n, 2) actions."""

        def chosen(inputs: torch.Tensor, taken: torch.Tensor) -> Any:
            if self.algorithm in Q_LEARNING:
                return self._preferences(inputs).gather(1, taken[:, None])[:, 0]
            return torch.cat(self._module.critic(inputs, taken), dim=1).amin(dim=1)

        return self._apply(chosen, observations, torch.tensor(actions))

    def _preferences(self, inputs: torch.Tensor) -> Any:
        if self.algorithm in Q_LEARNING:
            return self._module(inputs).reshape(-1, N_ACTIONS)
        return self._module.get_distribution(inputs).distribution.logits

    def _apply(
        self, function: Callable[..., Any], observations: ArrayLike, *columns: torch.Tensor
    ) -> Floats:
        """``function`` of the observations, as wrappers would pass them on, and of ``columns``."""
        seen = np.asarray(observations)
        if seen.shape[1:] != self._shape:
            raise ValueError(
                f"{self.name} takes observations of shape {('n', *self._shape)}, "
                f"got {seen.shape}: task.observe(positions) gives them"
            )
        size = min(_BATCH_ROWS, _BATCH_NUMBERS // math.prod(self._shape))
        with torch.no_grad():
            batches = [slice(first, first + size) for first in range(0, max(len(seen), 1), size)]
            parts = [
                function(self._inputs(seen[rows]), *(column[rows] for column in columns))
                for rows in batches
            ]
        return as_floats(parts[0] if len(parts) == 1 else torch.cat(parts))

    def _inputs(self, observations: Observations) -> torch.Tensor:
        inputs = observations.transpose(0, 3, 1, 2) if self._transposed else observations
        inputs = inputs.astype(np.float32, order="C")
        if self._statistics is not None:
            mean, spread, limit = self._statistics
            inputs = np.clip((inputs - mean) / spread, -limit, limit).astype(np.float32)
        return torch.from_numpy(inputs)


class _BareLogits(CategoricalDistribution):
    """Stands in for the action distribution, which keeps its last result and is slow to build."""

    def proba_distribution(self, action_logits: torch.Tensor) -> Any:
        return SimpleNamespace(distribution=SimpleNamespace(logits=action_logits))


class _BareGaussian(DiagGaussianDistribution):
    def proba_distribution(self, mean_actions: torch.Tensor, log_std: torch.Tensor) -> Any:
        return SimpleNamespace(distribution=(mean_actions, log_std))


def _copied(model: Agent) -> Any:
    """The networks that act and estimate, without their optimisers or target networks."""
    policy: Any = model.policy
    algorithm = algorithm_of(model)
    if algorithm == "DQN":
        return copy.deepcopy(policy.q_net)
    if algorithm == "QRDQN":
        return _mean_of_quantiles(copy.deepcopy(policy.quantile_net))
    if algorithm in ACTOR_CRITIC:
        actor, critic = policy.actor, policy.critic
        dropped = actor.optimizer, critic.optimizer, getattr(actor, "action_dist", None)
        both = torch.nn.ModuleDict({"actor": actor, "critic": critic})
        return copy.deepcopy(both, dict.fromkeys(map(id, dropped)))
    bare = _BareGaussian(2) if is_continuous(model) else _BareLogits(N_ACTIONS)
    return copy.deepcopy(policy, {id(policy.optimizer): None, id(policy.action_dist): bare})


def _mean_of_quantiles(network: Any) -> Any:
    """Average in the last layer's weights, or each state would have 200 × 360 outputs."""
    last = network.quantile_net[-1]
    if type(last) is not torch.nn.Linear:
        raise ValueError(f"this QRDQN is not supported: it ends in a {type(last).__name__}")
    for parameter in last.parameters():
        parameter.grad = None
        parameter.data = parameter.data.view(-1, N_ACTIONS, *parameter.shape[1:]).mean(dim=0)
    network.n_quantiles, last.out_features = 1, N_ACTIONS
    return network
