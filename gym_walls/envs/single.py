"""One agent on one layout, as a Gymnasium environment."""

import operator
from typing import Any, Unpack

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from ..arrays import Observations, States, as_floats
from ..world.kernels import ENDS, UNSURE
from ..world.layouts.maps import LayoutSpec
from ..world.policies import N_ACTIONS
from ..world.streams import Streams, open_streams, stream_key
from ..world.world import WorldOptions
from . import common
from .step_noise import StepNoise


class WallsEnv(common.GymnasiumShell, gymnasium.Env[Observations, Any]):
    """Fixed-length steps among walls: the env behind ``gymnasium.make``.

    An action is a heading of 0 to 359 degrees, and a move that touches a wall leaves the agent in
    place. ``reset(options={"start": (x, y)})`` chooses the start. Copies and pickles continue
    identically, and ``reset(seed=env.np_random_seed)`` replays an unseeded first episode.

    These raise: an action out of range, an unknown reset option, a step after termination, and
    setting the layout or an option of an existing env. Stable-Baselines3's ``DummyVecEnv.set_attr``
    reaches only the outermost wrapper, where it changes nothing.

    Args:
        layout: A map's name, a ``Layout`` or a layout file. The env's ``spec`` holds a ``Layout``
            as JSON text, so that other tools can store it.
        render_mode: ``"rgb_array"``, or ``"human"`` with the ``render`` extra. Frames show the
            walls, the zones, the agent and its last 50 states.
        continuous: Actions are ``Box(-1, 1, (2,))`` directions, snapped to the nearest heading. Any
            finite vector is a direction, and the zero vector is heading 0.
        **world: ``heading_noise``, ``reward_noise``, ``observation`` and ``observation_size``.
    """

    metadata = common.METADATA

    def __init__(
        self,
        layout: LayoutSpec | None = None,
        render_mode: str | None = None,
        continuous: bool = False,
        **world: Unpack[WorldOptions],
    ) -> None:
        super().__init__(layout, render_mode, continuous, world)
        self.metadata = dict(common.METADATA)
        self.observation_space = common.observation_space(self._world)
        self.action_space = common.action_space(continuous, self.heading_noise)
        self._noise = StepNoise.of(self._world, 1)
        self._shows_position = self._world.shows_position
        self._state: States = np.zeros(2, dtype=np.float32)
        self._running = False
        self._stream: Streams | None = None
        self._stream_source: np.random.Generator | None = None

    @property
    def position(self) -> States:
        """(2,) where the agent is, whatever it observes."""
        return self._state.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        (start,) = common.reset_options(options, "start")
        if start is not None:
            start = as_floats(start)
            if start.shape != (2,):
                raise ValueError(f"start must be one pair (x, y), got shape {start.shape}")
            start = self._starts.chosen(start[None])
        super().reset(seed=None if seed is None else operator.index(seed))
        # Assigning to np_random reseeds the starts too.
        if self._stream is None or self._stream_source is not self.np_random:
            known = self.np_random_seed  # -1 for a generator that was assigned
            key = self.np_random.integers(2**63) if known == -1 else stream_key(known)
            self._stream = open_streams(np.array([key], dtype=np.uint64))
            self._stream_source = self.np_random
            if self._noise is not None:
                self._noise.seed(self._stream, slice(None))
        self._state = (self._starts.draw(self._stream) if start is None else start)[0]
        self._running = True
        if self.render_mode:
            self._show(self._state[None], np.array([True]))
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded("call reset() before step(), and again after an episode terminates")
        if self._continuous:
            action = common.snapped(action, (2,))
        try:
            heading = operator.index(action)
        except TypeError:
            heading = -1
        if not 0 <= heading < N_ACTIONS:
            raise ValueError(f"the action must be an integer from 0 to 359, got {action!r}")
        if (noise := self._noise) is not None:
            heading, reward_noise = noise.draw_one(heading)
        reward, outcome = self._dynamics.try_step_one(self._state, heading)
        if outcome:
            if outcome == UNSURE:
                states, rewards, ended = self._dynamics.step(self._state[None], np.array([heading]))
                self._state, reward, outcome = states[0], float(rewards[0]), int(ended[0])
            self._running = outcome != ENDS
        if noise is not None:
            reward += reward_noise
        if self.render_mode:
            self._show(self._state[None], np.array([False]))
        seen = self._state.copy() if self._shows_position else self._observe()
        return seen, reward, not self._running, False, {}

    def render(self) -> Any:
        """An (h, w, 3) uint8 frame in ``rgb_array`` mode, and None otherwise."""
        if self.render_mode is None:
            gymnasium.logger.warn("render() needs a render_mode: pass one to gymnasium.make")
            return None
        if self._viewer is None:
            raise ResetNeeded("call reset() before render()")
        return self._viewer.render()[0]

    def close(self) -> None:
        self._close_viewer()

    def _observe(self) -> Observations:
        seen: Observations = self._world.sensor.observe(self._state[None])[0]
        return seen
