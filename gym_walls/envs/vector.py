"""Many agents on one layout, stepped in one compiled call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..arrays import Bools, Floats, Ints, States, as_floats
from ..checks import whole_number
from ..world.dynamics import dynamics_of
from ..world.layouts.maps import LayoutSpec
from ..world.published import EPISODE_LENGTH
from ..world.starts import open_streams, starts_of, stream_key
from . import common

if TYPE_CHECKING:
    from .rendering import Viewer

NO_LIMIT = 2**62


class WallsVectorEnv(VectorEnv[States, Any, Any]):
    """``num_envs`` copies of :class:`WallsEnv`, equal seed for seed to a ``SyncVectorEnv`` of them.

    As in ``gymnasium.make``, a ``max_episode_steps`` of None is the default and -1 is no limit.
    ``options["start"]`` is one (x, y) for all, or (num_envs, 2).
    """

    metadata = common.METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        layout: LayoutSpec | None = None,
        render_mode: str | None = None,
        continuous: bool = False,
        max_episode_steps: int | None = EPISODE_LENGTH,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        disable_env_checker: bool | None = None,
    ) -> None:
        del disable_env_checker  # make_vec passes it on, and there is no checker to disable
        self.num_envs = whole_number("num_envs", num_envs)
        self.layout = common.required_layout(layout)
        self.render_mode = common.checked_render_mode(render_mode)
        self.continuous = continuous
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = common.METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = common.observation_space(self.layout)
        self.single_action_space = common.action_space(continuous)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        limit = EPISODE_LENGTH if max_episode_steps is None else max_episode_steps
        self._limit = NO_LIMIT if limit == -1 else whole_number("max_episode_steps", limit)

        self._dynamics = dynamics_of(self.layout)
        self._starts = starts_of(self.layout)
        self._can_terminate = self.layout.terminates
        self._states: States = np.zeros((self.num_envs, 2), dtype=np.float32)
        self._streams = np.zeros(self.num_envs, dtype=np.uint64)
        self._stream_source: np.random.Generator | None = None
        # One clock with a deadline for each env spares a pass over all of them at every step.
        self._clock = 0
        self._deadlines = np.zeros(self.num_envs, dtype=np.int64)
        self._first_deadline = 0
        self._ended: Bools | None = None  # the envs that await a reset, if any
        self._viewer: Viewer | None = None

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[States, dict[str, Any]]:
        mask = self._reset_mask((options or {}).get("reset_mask"))
        start = (options or {}).get("start")
        if start is not None:
            start = as_floats(start)
            if start.shape not in ((2,), self._states.shape):
                raise ValueError(f"start must have shape (2,) or {self._states.shape}")
            start = self._starts.chosen(start[None] if start.ndim == 1 else start[mask])
        self._seed(seed, mask)
        self._restart(np.flatnonzero(mask), start)
        if self._ended is not None:
            waiting = self._ended & ~mask
            self._ended = waiting if waiting.any() else None
        if self.render_mode:
            self._show(mask, only_restarted=True)
        return self._states.copy(), {}

    def step(self, actions: Any) -> tuple[States, Floats, Bools, Bools, dict[str, Any]]:
        if self._stream_source is None:
            raise ResetNeeded("call reset() before step()")
        restarted = self._ended
        if restarted is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"env {restarted.argmax()} has ended: reset it with a reset_mask")
        if self.continuous:
            actions = common.snapped(actions, (self.num_envs, 2))
        self._states, rewards, terminated = self._dynamics.step(self._states, actions)
        self._clock += 1
        if restarted is not None:
            self._restart(np.flatnonzero(restarted))
            rewards[restarted], terminated[restarted] = 0.0, False
            self._ended = None

        info: dict[str, Any] = {}
        due = self._clock >= self._first_deadline
        truncated = (
            self._deadlines <= self._clock if due else np.zeros(self.num_envs, dtype=np.bool_)
        )
        if due or (self._can_terminate and terminated.any()):
            ended = terminated | truncated
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info, restarted = self._final_info(ended), ended
                self._restart(np.flatnonzero(ended))
            else:
                self._ended = ended
        if self.render_mode:
            self._show(np.zeros_like(terminated) if restarted is None else restarted)
        return self._states.copy(), rewards, terminated, truncated, info

    def render(self) -> Any:
        """A tuple with an (h, w, 3) uint8 frame for each env in ``rgb_array`` mode."""
        if self.render_mode is None:
            return (None,) * self.num_envs
        if self._viewer is None:
            raise ResetNeeded("call reset() before render()")
        return self._viewer.render()

    def close_extras(self, **kwargs: Any) -> None:
        if self._viewer is not None:
            self._viewer.close()

    def _reset_mask(self, mask: Any) -> Bools:
        if mask is None:
            return np.ones(self.num_envs, dtype=np.bool_)
        given: Bools = np.asarray(mask)
        if given.shape != (self.num_envs,) or given.dtype != np.bool_ or not given.any():
            raise ValueError(
                f"reset_mask must be {self.num_envs} booleans, at least one of them True"
            )
        if self._stream_source is None and not given.all():
            raise ResetNeeded("the first reset must cover every env")
        return given

    def _seed(self, seed: Any, mask: Bools) -> None:
        keys = np.zeros(self.num_envs, dtype=np.uint64)
        seeded = np.zeros(self.num_envs, dtype=np.bool_)
        if np.ndim(seed) > 0:
            if len(seed) != self.num_envs:
                raise ValueError(f"got {len(seed)} seeds for {self.num_envs} envs")
            seeded[:] = [one is not None for one in seed]
            keys[seeded] = [stream_key(whole_number("seed", s, 0)) for s in seed if s is not None]
        elif seed is not None:
            first = whole_number("seed", seed, 0)
            if first + self.num_envs < 2**64:
                keys = np.uint64(first) + np.arange(self.num_envs, dtype=np.uint64)
            else:
                keys[:] = [stream_key(first + index) for index in range(self.num_envs)]
            seeded[:] = True
            if self._stream_source is None or mask.all():
                self._np_random, self._np_random_seed = seeding.np_random(first)
        if self._stream_source is not self.np_random:  # the first reset, or a new generator
            self._streams = self.np_random.integers(2**64, size=self.num_envs, dtype=np.uint64)
            self._stream_source = self.np_random
        self._streams[seeded & mask] = open_streams(keys[seeded & mask])

    def _restart(self, rows: Ints, starts: States | None = None) -> None:
        if starts is None:
            streams = self._streams[rows]
            starts = self._starts.draw(streams)
            self._streams[rows] = streams
        self._states[rows] = starts
        self._deadlines[rows] = self._clock + self._limit
        self._first_deadline = int(self._deadlines.min())

    def _final_info(self, ended: Bools) -> dict[str, Any]:
        final = np.full(self.num_envs, None, dtype=object)
        for row in np.flatnonzero(ended):
            final[row] = self._states[row].copy()
        masks = {"_final_obs": ended.copy(), "_final_info": ended.copy()}
        return {"final_obs": final, "final_info": {}, **masks}

    def _show(self, restarted: Bools, only_restarted: bool = False) -> None:
        if self._viewer is None:
            from .rendering import Viewer

            fps = self.metadata["render_fps"]
            self._viewer = Viewer(self.layout, self.num_envs, self.render_mode, fps)
        self._viewer.record(self._states, restarted, advance=not only_restarted)
