"""Which models are supported, and what stood between a model and the world in training."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.distributions import (
    CategoricalDistribution,
    DiagGaussianDistribution,
    SquashedDiagGaussianDistribution,
)
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
    VecVideoRecorder,
)

from ...envs.common import PASSIVE_WRAPPERS, action_space, observation_space
from ...world.layouts.maps import LayoutSpec, resolve_layout
from ...world.world import World, WorldOptions
from .vec_env import WallsVecEnv

Agent: TypeAlias = OnPolicyAlgorithm | OffPolicyAlgorithm
# None finds the model's own VecNormalize, and False says that it was trained without one.
Normalizer: TypeAlias = VecNormalize | Literal[False] | None

# By name, because sb3-contrib need not be installed. DDPG is a TD3.
ON_POLICY, Q_LEARNING, ACTOR_CRITIC = ("PPO", "A2C", "TRPO"), ("DQN", "QRDQN"), ("SAC", "TD3")
_PACKAGES = ("stable_baselines3.", "sb3_contrib.")
_UNDERSTOOD = (VecNormalize, VecTransposeImage, VecMonitor, VecCheckNan, VecVideoRecorder)


def algorithm_of(model: Agent) -> str:
    """The name of the supported algorithm that the model is, or derives from."""
    supported = (*ON_POLICY, *Q_LEARNING, *ACTOR_CRITIC)
    for kind in type(model).__mro__:
        if kind.__name__ in supported and kind.__module__.startswith(_PACKAGES):
            return kind.__name__
    raise TypeError(
        f"{type(model).__name__} is not supported: expected a {', '.join(supported)} or DDPG model"
    )


def is_continuous(model: Agent) -> bool:
    return bool(model.action_space == action_space(True))


def require_supported(model: Agent) -> None:
    """Refuse, by name, a model or wrapper whose policy or critic would be misread."""
    _require_readable(model)
    name = type(model).__name__
    if (env := model.get_env()) is None:
        return
    wrappers = list(_wrappers(env))
    unknown = [
        type(wrapper).__name__ for wrapper in wrappers if not isinstance(wrapper, _UNDERSTOOD)
    ]
    if not isinstance(env.unwrapped, WallsVecEnv):
        # "<Monitor<TimeLimit<WallsEnv<id>>>>" names the wrappers, even those in a subprocess.
        for text in env.env_method("__str__"):
            names = re.findall(r"<(\w+)", text.partition("<WallsEnv")[0])
            unknown += [name for name in names if name not in PASSIVE_WRAPPERS]
    if sum(isinstance(wrapper, VecNormalize) for wrapper in wrappers) > 1:
        raise ValueError(f"this {name} is behind more than one VecNormalize")
    if unknown:
        raise ValueError(
            f"this {name} is behind a {unknown[0]}, which may change what it sees, does or earns. "
            "Of such wrappers only VecNormalize is supported; if this one changes nothing, load "
            "the model without its env and pass layout="
        )


def world_of(model: Agent, layout: LayoutSpec | None, options: WorldOptions) -> World | None:
    """The world of the model's env, with any of its settings replaced by those given.

    It is None if there is neither an env nor a layout, which is enough for a model of positions.
    """
    settings: dict[str, Any] = {} if layout is None else {"layout": resolve_layout(layout)}
    settings |= options
    space: Any = model.observation_space
    if (env := model.get_env()) is not None:
        # Read from the innermost envs, since set_attr can leave another value on a wrapper.
        inner: Any = env.unwrapped
        envs = [inner] if isinstance(inner, WallsVecEnv) else env.get_attr("unwrapped")
        world, *others = (replace(e.world, **settings) if settings else e.world for e in envs)
        if any(_settings(other) != _settings(world) for other in others):
            raise ValueError(
                "the model's envs have different worlds: pass layout=, and any option that differs"
            )
    elif layout is not None:
        noise = getattr(model.action_space, "heading_noise", 0)
        if noise and "heading_noise" not in options:
            raise ValueError(
                f"the model has no env, and was made with heading_noise={noise:g}: pass that or "
                "another heading_noise with layout="
            )
        world = World(**settings)
    elif not options and space.shape == (2,) and space.is_bounded():
        return None
    else:
        raise ValueError(
            f"the model has no env, and observes {space}: pass layout= and the world's options. "
            "A model that was trained behind a wrapper of observations is not supported"
        )
    shown: Any = observation_space(world)
    allowed = [shown]
    if is_image_space(shown) and not is_image_space_channels_first(shown):
        allowed.append(VecTransposeImage.transpose_space(shown))
    # VecNormalize changes the bounds and the dtype of pictures, and of nothing else.
    normalized = (
        is_image_space(shown)
        and space.dtype != np.uint8
        and np.all(space.low == -space.high)
        and space.is_bounded()
    )
    if not any(space == one or (normalized and space.shape == one.shape) for one in allowed):
        raise ValueError(
            f"this world's observation, {shown}, is not the one that the model observes, {space}: "
            "check layout=, observation= and observation_size="
        )
    return world


def normalizer_of(model: Agent, given: Normalizer) -> VecNormalize | None:
    """The ``VecNormalize`` that a model was trained behind, if any."""
    name, attached = type(model).__name__, model.get_vec_normalize_env()
    if given is False:
        return None
    if given is not None:
        if not isinstance(given, VecNormalize):
            raise TypeError(f"vec_normalize must be a VecNormalize or False, got {given!r}")
        if given is not attached and model.num_timesteps and given.ret_rms.count < 1:
            raise ValueError("vec_normalize has seen no step: use VecNormalize.load(...)")
        return given
    advice = "pass vec_normalize=VecNormalize.load(...), or vec_normalize=False if there was none"
    if attached is None and not _trained_on_raw_inputs(model):
        raise ValueError(
            f"this {name} may have been trained behind VecNormalize, whose statistics are saved "
            f"apart: {advice}"
        )
    if attached is not None and model.num_timesteps:
        seen = attached.ret_rms.count
        if seen < model.num_timesteps or model._last_original_obs is None:
            raise ValueError(
                f"this {name} may not have been trained behind its present VecNormalize, which has "
                f"seen {seen:,.0f} steps to the model's {model.num_timesteps:,}: {advice}"
            )
    return attached


def _require_readable(model: Agent) -> None:
    algorithm, refusal = algorithm_of(model), f"this {type(model).__name__} is not supported"
    if model.action_space not in (action_space(False), action_space(True)) or not isinstance(
        model.observation_space, spaces.Box
    ):
        raise ValueError(
            f"{refusal}: it must map a Box to {action_space(False)} or {action_space(True)}, "
            f"but maps {model.observation_space} to {model.action_space}"
        )
    if model.use_sde:
        raise ValueError(
            f"{refusal}: gSDE (use_sde=True) keeps its noise from step to step, so its policy "
            "is not a function of the state"
        )
    if algorithm == "SAC" and getattr(model, "n_steps", 1) > 1:
        raise ValueError(f"{refusal}: with n_steps above 1, its targets omit some entropy bonuses")
    if algorithm in (*ON_POLICY, "SAC"):
        actor: Any = model.policy.actor if algorithm == "SAC" else model.policy
        gaussian = (
            SquashedDiagGaussianDistribution if algorithm == "SAC" else DiagGaussianDistribution
        )
        sampler = type(getattr(actor, "action_dist", None))
        if sampler is not (gaussian if is_continuous(model) else CategoricalDistribution):
            raise ValueError(f"{refusal}: it draws actions by {sampler.__name__}")


def _trained_on_raw_inputs(model: Agent) -> bool:
    """Whether it is certain that the model's last training step had no ``VecNormalize``."""
    seen, kept = model._last_obs, model._last_original_obs
    if kept is None:  # On-policy models keep a raw observation only behind VecNormalize
        return True
    # The others keep the raw present observation behind VecNormalize, or else the previous one.
    buffer: Any = getattr(model, "replay_buffer", None)
    if buffer is None or buffer.size() == 0 or not isinstance(seen, np.ndarray):
        return False
    last, going = buffer.pos - 1, buffer.dones[buffer.pos - 1] == 0
    shared = buffer.optimize_memory_usage
    later = buffer.observations[buffer.pos] if shared else buffer.next_observations[last]
    return bool((kept == buffer.observations[last]).all() and (seen == later)[going].all())


def _settings(world: World) -> tuple[Any, ...]:
    """What to compare worlds by. Each env has its own copy of a function, so its output counts."""
    probes = world.starts.sample(8, np.random.default_rng(0))
    seen = world.sensor.observe(probes).tobytes()
    return world.layout, world.heading_noise, world.reward_noise, seen


def _wrappers(env: Any) -> Iterator[VecEnvWrapper]:
    while isinstance(env, VecEnvWrapper):
        yield env
        env = env.venv
