"""One agent on one layout, as a Gymnasium environment."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from ..arrays import States, as_floats
from ..world.dynamics import dynamics_of
from ..world.kernels import ENDS, UNSURE
from ..world.layouts.maps import LayoutSpec
from ..world.policies import N_ACTIONS
from ..world.starts import Streams, open_streams, starts_of, stream_key
from . import common

if TYPE_CHECKING:
    from .rendering import Viewer


class WallsEnv(gymnasium.Env[States, Any]):
    """Fixed-length steps among walls.

    - Observation: the state itself, the float32 pair (x, y).
    - Action: a heading of 0 to 359 degrees, counter-clockwise from +x. With ``continuous=True``, a
      direction in [-1, 1]², snapped to the nearest heading.
    - Transition: a move that touches a wall or the arena's edge leaves the agent where it is.
    - Reward: the sum over the zones that hold the agent after the step. A terminal zone ends the
      episode. ``gymnasium.make`` truncates it at 2,000 steps.
    - Start: uniform over the start region, or ``options={"start": (x, y)}``.
    """

    metadata = common.METADATA

    def __init__(
        self,
        layout: LayoutSpec | None = None,
        render_mode: str | None = None,
        continuous: bool = False,
    ) -> None:
        self.layout = common.required_layout(layout)
        self.metadata = dict(common.METADATA)
        self.render_mode = common.checked_render_mode(render_mode)
        self.continuous = continuous
        self.observation_space = common.observation_space(self.layout)
        self.action_space = common.action_space(continuous)
        self._dynamics = dynamics_of(self.layout)
        self._starts = starts_of(self.layout)
        self._state: States = np.zeros(2, dtype=np.float32)
        self._running = False
        self._stream: Streams | None = None
        self._stream_source: np.random.Generator | None = None
        self._viewer: Viewer | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[States, dict[str, Any]]:
        start = (options or {}).get("start")
        if start is not None:
            start = as_floats(start)
            if start.shape != (2,):
                raise ValueError(f"start must be one pair (x, y), got shape {start.shape}")
            start = self._starts.chosen(start[None])
        super().reset(seed=None if seed is None else operator.index(seed))
        # Assigning to np_random reseeds the starts too.
        if self._stream is None or self._stream_source is not self.np_random:
            key = self.np_random.integers(2**63) if seed is None else stream_key(seed)
            self._stream = open_streams(np.array([key], dtype=np.uint64))
            self._stream_source = self.np_random
        self._state = (self._starts.draw(self._stream) if start is None else start)[0]
        self._running = True
        if self.render_mode:
            self._show(restarted=True)
        return self._state.copy(), {}

    def step(self, action: Any) -> tuple[States, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded("call reset() before step(), and again after an episode terminates")
        if self.continuous:
            action = common.snapped(action, (2,))
        try:
            heading = operator.index(action)
        except TypeError:
            heading = -1
        if not 0 <= heading < N_ACTIONS:
            raise ValueError(f"the action must be an integer from 0 to 359, got {action!r}")
        reward, outcome = self._dynamics.try_step_one(self._state, heading)
        if outcome:
            if outcome == UNSURE:
                states, rewards, ended = self._dynamics.step(self._state[None], np.array([heading]))
                self._state, reward, outcome = states[0], float(rewards[0]), int(ended[0])
            self._running = outcome != ENDS
        if self.render_mode:
            self._show(restarted=False)
        return self._state.copy(), reward, not self._running, False, {}

    def render(self) -> Any:
        """An (h, w, 3) uint8 frame in ``rgb_array`` mode, and None otherwise."""
        if self.render_mode is None:
            gymnasium.logger.warn("render() needs a render_mode: pass one to gymnasium.make")
            return None
        if self._viewer is None:
            raise ResetNeeded("call reset() before render()")
        return self._viewer.render()[0]

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()

    def _show(self, restarted: bool) -> None:
        if self._viewer is None:
            from .rendering import Viewer

            self._viewer = Viewer(self.layout, 1, self.render_mode, self.metadata["render_fps"])
        self._viewer.record(self._state[None], np.array([restarted]))
