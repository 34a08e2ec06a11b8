"""Heading and reward noise for environments, apart from the streams that draw their starts."""

from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..world import streams
from ..world.dynamics import checked_actions
from ..world.noise import OFFSETS, offset_probabilities
from ..world.policies import N_ACTIONS
from ..world.world import World

_GUIDE_LENGTH = 4096
_SALT = np.uint64(0x6E6F697365)


class StepNoise:
    """The noise of ``count`` envs. A step's two draws do not depend on which noises are on."""

    def __init__(self, world: World, count: int) -> None:
        by_offset = np.zeros(N_ACTIONS)
        by_offset[OFFSETS % N_ACTIONS] = (
            offset_probabilities(world.heading_noise) if world.heading_noise else OFFSETS == 0
        )
        self._cumulative = by_offset.cumsum()
        self._cumulative /= self._cumulative[-1]
        self._guide = self._cumulative.searchsorted(np.arange(_GUIDE_LENGTH) / _GUIDE_LENGTH)
        self._scale = world.reward_noise
        self._streams = np.zeros(count, dtype=np.uint64)

    @staticmethod
    def of(world: World, count: int) -> "StepNoise | None":
        """The world's noise, or None if it has none."""
        return StepNoise(world, count) if world.heading_noise or world.reward_noise else None

    def seed(self, start_streams: streams.Streams, rows: Bools | slice) -> None:
        """Derive the streams at ``rows`` from those of the starts, which were just opened."""
        self._streams[rows] = streams.open_streams(start_streams[rows] ^ _SALT)

    def draw_one(self, action: int) -> tuple[int, float]:
        """A single env's heading, and the noise to add to its reward."""
        heading, normal = streams.noisy_step(self._streams, action, self._cumulative, self._guide)
        return heading, self._scale * normal

    def headings(self, actions: Any) -> Ints:
        """(count,) the headings that this step's actions take."""
        whole = checked_actions(actions, len(self._streams))
        return streams.noisy_headings(self._streams, whole, self._cumulative, self._guide)

    def finish_step(self, rewards: Floats, idle: Bools | None) -> None:
        """Add noise to (count,) rewards, and advance the streams of the envs that are not idle."""
        if self._scale:
            streams.add_normals(self._streams, self._scale, rewards)
        self._streams += streams.INCREMENT
        if idle is not None:
            self._streams[idle] -= streams.INCREMENT
