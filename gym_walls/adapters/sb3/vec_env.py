"""The native vector env behind Stable-Baselines3's own interface."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ...arrays import Observations, as_floats
from ...envs.common import FixedSettings, reset_options
from ...envs.vector import WallsVectorEnv
from ...world.layouts.maps import LayoutSpec
from ...world.published import EPISODE_LENGTH
from ...world.world import WorldOptions

_SETTINGS = tuple(name for name in vars(FixedSettings) if not name.startswith("_"))
_SHARED = (*_SETTINGS, "render_mode", "observation_space", "action_space", "metadata")


class WallsVecEnv(FixedSettings, VecEnv):
    """``num_envs`` agents on one layout, equal seed for seed to a ``DummyVecEnv`` of them.

    Wrap it in ``VecMonitor`` for episode returns in the training log.
    ``set_options({"start": (x, y)})`` chooses the starts of the next reset. There are no single
    envs behind it, so ``set_attr`` raises, as does ``env_method`` for anything but ``render``.
    """

    def __init__(
        self,
        num_envs: int,
        layout: LayoutSpec,
        *,
        render_mode: str | None = None,
        continuous: bool = False,
        max_episode_steps: int | None = EPISODE_LENGTH,
        **world: Unpack[WorldOptions],
    ) -> None:
        self._envs = WallsVectorEnv(
            num_envs,
            layout,
            render_mode=render_mode,
            continuous=continuous,
            max_episode_steps=max_episode_steps,
            autoreset_mode=AutoresetMode.SAME_STEP,
            **world,
        )
        self._world, self._continuous, self.render_mode = self._envs.world, continuous, render_mode
        self._actions: Any = None
        super().__init__(
            self._envs.num_envs, self._envs.single_observation_space, self._envs.single_action_space
        )
        self.metadata = {key: self._envs.metadata[key] for key in ("render_modes", "render_fps")}

    def reset(self) -> Observations:
        starts = [reset_options(options, "start")[0] for options in self._options]
        chosen = np.array([start is not None for start in starts])
        options: dict[str, Any] = {}
        if chosen.any():
            given = as_floats([start for start in starts if start is not None])
            if given.shape[1:] != (2,):
                raise ValueError(f"each env's start must be (x, y), got shape {given.shape[1:]}")
            options["start"] = np.resize(given[0], (self.num_envs, 2))
            options["start"][chosen] = given
        states, _ = self._envs.reset(seed=self._seeds, options=options)
        if chosen.any() and not chosen.all():
            # A chosen start draws no random number, so the others still get their first draw.
            states, _ = self._envs.reset(options={"reset_mask": ~chosen})
        self.reset_infos = [{} for _ in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return states

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        states, rewards, terminated, truncated, final = self._envs.step(self._actions)
        # Wrappers and callbacks keep and edit these, so each env gets a dict of its own.
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(self.num_envs)]
        dones = terminated | truncated
        if final:
            for index in np.flatnonzero(dones).tolist():
                infos[index]["TimeLimit.truncated"] = not terminated[index]
                infos[index]["terminal_observation"] = final["final_obs"][index]
        return states, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return list(self._envs.render()) if self.render_mode == "rgb_array" else self._each(None)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name not in _SHARED:
            raise AttributeError(f"the envs have no {attr_name!r}, only {', '.join(_SHARED)}")
        return self._each(getattr(self, attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: build a new WallsVecEnv to change it")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise AttributeError(
                f"cannot call {method_name!r} on single envs, as they are stepped together"
            )
        frames = self._envs.render() or self._each(None)
        return [frames[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._each(False, indices)

    def _each(self, value: Any, indices: VecEnvIndices = None) -> list[Any]:
        return [value for _ in self._get_indices(indices)]
