"""Many agents on one layout, stepped in one compiled call."""

import secrets
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..arrays import Bools, Floats, Ints, Observations, States, as_floats
from ..checks import require_memory, whole_number
from ..world.layouts.maps import LayoutSpec
from ..world.published import EPISODE_LENGTH
from ..world.streams import Streams, open_streams, stream_key
from ..world.world import WorldOptions
from . import common
from .step_noise import StepNoise

NO_LIMIT = 2**62
# For each env: its own arrays, and an observation with the bounds and masks of the batched space.
_ENV_BYTES, _OBSERVATION_COPIES = 100, 8


class WallsVectorEnv(common.GymnasiumShell, VectorEnv[Observations, Any, Any]):
    """Copies of ``WallsEnv`` that step in one call: the env behind ``gymnasium.make_vec``.

    It equals a ``SyncVectorEnv`` of them, seed for seed. In ``reset``, ``options["start"]`` is one
    (x, y) for all or (num_envs, 2), and ``options["reset_mask"]`` says which envs to reset. A
    window follows the first env.

    Args:
        max_episode_steps: As in ``gymnasium.make``, None is 2,000 and -1 is no limit.
        autoreset_mode: Any of Gymnasium's three.
    """

    metadata = common.METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    num_envs = common.fixed("_num_envs")
    autoreset_mode = common.fixed("_autoreset_mode")

    def __init__(
        self,
        num_envs: int = 1,
        layout: LayoutSpec | None = None,
        render_mode: str | None = None,
        continuous: bool = False,
        max_episode_steps: int | None = EPISODE_LENGTH,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        disable_env_checker: bool | None = None,
        **world: Unpack[WorldOptions],
    ) -> None:
        del disable_env_checker  # make_vec passes it on, and there is no checker to disable
        super().__init__(layout, render_mode, continuous, world)
        self._num_envs = whole_number("num_envs", num_envs)
        row_bytes = self._world.sensor.low.nbytes
        require_memory(
            f"{self.num_envs:,} envs, at {row_bytes:,} bytes an observation,",
            self.num_envs * (_ENV_BYTES + _OBSERVATION_COPIES * row_bytes),
        )
        self._autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = common.METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = common.observation_space(self._world)
        self.single_action_space = common.action_space(continuous, self.heading_noise)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        limit = EPISODE_LENGTH if max_episode_steps is None else max_episode_steps
        self._limit = NO_LIMIT if limit == -1 else whole_number("max_episode_steps", limit)

        self._noise = StepNoise.of(self._world, self.num_envs)
        self._can_terminate = self.layout.terminates
        self._states: States = np.zeros((self.num_envs, 2), dtype=np.float32)
        self._streams = np.zeros(self.num_envs, dtype=np.uint64)
        self._stream_source: np.random.Generator | None = None
        # One clock with a deadline for each env spares a pass over all of them at every step.
        self._clock = 0
        self._deadlines = np.zeros(self.num_envs, dtype=np.int64)
        self._first_deadline = 0
        self._ended: Bools | None = None  # the envs that await a reset, if any

    @property
    def positions(self) -> States:
        """(num_envs, 2) where the agents are, whatever they observe."""
        return self._states.copy()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, dict[str, Any]]:
        start, mask = common.reset_options(options, "start", "reset_mask")
        mask = self._reset_mask(mask)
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
            self._show(self._states, mask, advance=False)
        return self._world.sensor.observe(self._states), {}

    def step(self, actions: Any) -> tuple[Observations, Floats, Bools, Bools, dict[str, Any]]:
        if self._stream_source is None:
            raise ResetNeeded("call reset() before step()")
        restarted = self._ended
        if restarted is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"env {restarted.argmax()} has ended: reset it with a reset_mask")
        if self._continuous:
            actions = common.snapped(actions, (self.num_envs, 2))
        headings = actions if self._noise is None else self._noise.headings(actions)
        self._states, rewards, terminated = self._dynamics.step(self._states, headings)
        if self._noise is not None:
            self._noise.finish_step(rewards, idle=restarted)
        self._clock += 1
        if restarted is not None:
            self._restart(np.flatnonzero(restarted))
            rewards[restarted], terminated[restarted] = 0.0, False
            self._ended = None

        info: dict[str, Any] = {}
        due = self._clock >= self._first_deadline
        truncated = (
            self._deadlines <= self._clock if due else np.zeros(self._num_envs, dtype=np.bool_)
        )
        if due or (self._can_terminate and terminated.any()):
            ended = terminated | truncated
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info, restarted = self._final_info(ended), ended
                self._restart(np.flatnonzero(ended))
            else:
                self._ended = ended
        if self.render_mode:
            self._show(self._states, np.zeros_like(terminated) if restarted is None else restarted)
        return self._world.sensor.observe(self._states), rewards, terminated, truncated, info

    def render(self) -> Any:
        """A tuple with an (h, w, 3) uint8 frame for each env in ``rgb_array`` mode."""
        if self.render_mode is None:
            return (None,) * self.num_envs
        if self._viewer is None:
            raise ResetNeeded("call reset() before render()")
        return self._viewer.render()

    def close_extras(self, **kwargs: Any) -> None:
        self._close_viewer()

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
            keys, seeded[:] = self._keys_from(first), True
            if self._stream_source is None or mask.all():
                self._np_random, self._np_random_seed = seeding.np_random(first)
        if self._np_random is None:  # a seed that fits 64 bits needs no hash for each env
            self._np_random, self._np_random_seed = seeding.np_random(secrets.randbits(63))
        opened = seeded & mask
        if self._stream_source is not self.np_random:  # the first reset, or a new generator
            if (known := self.np_random_seed) is None or known == -1:  # the generator was assigned
                self._streams = self.np_random.integers(2**64, size=self.num_envs, dtype=np.uint64)
            else:
                self._streams = open_streams(self._keys_from(known))
            self._stream_source, opened = self.np_random, np.ones_like(mask)
        self._streams[seeded & mask] = open_streams(keys[seeded & mask])
        if self._noise is not None:
            self._noise.seed(self._streams, opened)

    def _keys_from(self, first: int) -> Streams:
        """(num_envs,) the keys of consecutive seeds."""
        if first + self.num_envs < 2**64:
            return np.uint64(first) + np.arange(self.num_envs, dtype=np.uint64)
        return np.array([stream_key(first + i) for i in range(self.num_envs)], dtype=np.uint64)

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
        seen = self._world.sensor.observe(self._states[ended])
        for row, observation in zip(np.flatnonzero(ended), seen, strict=True):
            final[row] = observation
        masks = {"_final_obs": ended.copy(), "_final_info": ended.copy()}
        return {"final_obs": final, "final_info": {}, **masks}
