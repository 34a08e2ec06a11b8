"""Which models are supported, and what stood between a model and the world in training."""

import re
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from ...envs.common import action_space
from .vec_env import WallsVecEnv

Model: TypeAlias = PPO | A2C | DQN
# None finds the model's own VecNormalize, and False says that it was trained without one.
Normalizer: TypeAlias = VecNormalize | Literal[False] | None

_HARMLESS = (VecNormalize, VecMonitor, VecCheckNan, VecVideoRecorder)
_HARMLESS_ON_ONE_ENV = (
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "TimeLimit",
)


def require_supported(model: Model) -> None:
    """Refuse, by name, a model or wrapper whose policy or critic would be misread."""
    name = type(model).__name__
    if not isinstance(model, Model):
        raise TypeError(f"{name} is not supported: expected a PPO, A2C or DQN model")
    if model.action_space != action_space(False) or model.observation_space.shape != (2,):
        raise ValueError(
            f"this {name} is not supported: it must map (x, y) to Discrete(360), "
            f"but maps {model.observation_space} to {model.action_space}"
        )
    sampler = type(getattr(model.policy, "action_dist", None))
    if not isinstance(model, DQN) and sampler is not CategoricalDistribution:
        raise ValueError(f"this {name} is not supported: it draws actions by {sampler.__name__}")
    if (env := model.get_env()) is None:
        return
    wrappers = list(_wrappers(env))
    unknown = [type(wrapper).__name__ for wrapper in wrappers if not isinstance(wrapper, _HARMLESS)]
    if not isinstance(env.unwrapped, WallsVecEnv):
        # "<Monitor<TimeLimit<WallsEnv<id>>>>" names the wrappers, even those in a subprocess.
        for text in env.env_method("__str__"):
            names = re.findall(r"<(\w+)", text.partition("<WallsEnv")[0])
            unknown += [name for name in names if name not in _HARMLESS_ON_ONE_ENV]
    if sum(isinstance(wrapper, VecNormalize) for wrapper in wrappers) > 1:
        raise ValueError(f"this {name} is behind more than one VecNormalize")
    if unknown:
        raise ValueError(
            f"this {name} is behind a {unknown[0]}, which may change what it sees, does or earns. "
            "Of such wrappers only VecNormalize is supported; if this one changes nothing, load "
            "the model without its env and pass layout="
        )


def normalizer_of(model: Model, given: Normalizer) -> VecNormalize | None:
    """The ``VecNormalize`` that a model was trained behind, if any."""
    if given is False:
        return None
    if given is not None and not isinstance(given, VecNormalize):
        raise TypeError(f"vec_normalize must be a VecNormalize or False, got {given!r}")
    found = model.get_vec_normalize_env() if given is None else given
    # A saved model omits the statistics. PPO and A2C keep a raw observation only behind
    # VecNormalize, which gives it away. DQN always keeps one, so only the env that it last trained
    # on can tell, and a change of env clears its last observation.
    if isinstance(model, DQN):
        seen, raw = model._last_obs, model._last_original_obs
        in_doubt = model.get_env() is None or not np.array_equal(seen, raw)  # type: ignore[arg-type]
    else:
        in_doubt = model._last_original_obs is not None
    if found is None and in_doubt:
        raise ValueError(
            f"this {type(model).__name__} may have been trained behind VecNormalize, whose "
            "statistics are saved apart: pass vec_normalize=VecNormalize.load(...), "
            "or vec_normalize=False if there was none"
        )
    return found


def _wrappers(env: Any) -> Iterator[VecEnvWrapper]:
    while isinstance(env, VecEnvWrapper):
        yield env
        env = env.venv
