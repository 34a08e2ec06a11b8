"""Keeps each env's recent trail, and shows frames or hands them back."""

from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

from ..arrays import Bools, States
from ..world.layouts.layout import Layout
from .painting import Frame, painter_of

TRAIL_LENGTH = 50


class Viewer:
    """The rendering of ``count`` envs. In ``human`` mode a window follows the first."""

    def __init__(self, layout: Layout, count: int, mode: str | None, fps: int) -> None:
        self._layout, self.mode, self._fps = layout, mode, fps
        self._trails = np.zeros((count, TRAIL_LENGTH, 2), dtype=np.float32)  # rings
        self._newest = 0
        self._window: _Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_window": None}

    def record(self, states: States, restarted: Bools, advance: bool = True) -> None:
        """Add (n, 2) states to the trails, and begin anew those that ``restarted``."""
        self._newest = (self._newest + advance) % TRAIL_LENGTH
        self._trails[:, self._newest] = states
        if restarted.any():
            self._trails[restarted] = states[restarted, None]
        if self.mode == "human":
            self.render()

    def render(self) -> tuple[Frame | None, ...]:
        if self.mode != "human":
            return tuple(self._frame(index) for index in range(len(self._trails)))
        frame = self._frame(0)
        self._window = self._window or _Window(frame)
        self._window.show(frame, self._fps)
        return (None,) * len(self._trails)

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def _frame(self, index: int) -> Frame:
        ring, split = self._trails[index], self._newest + 1
        return painter_of(self._layout).frame(np.concatenate([ring[split:], ring[:split]]))


class _Window:
    def __init__(self, frame: Frame) -> None:
        try:
            import pygame
        except ImportError as error:
            raise DependencyNotInstalled(
                'render_mode="human" needs pygame: install gym-walls with its "render" extra'
            ) from error
        pygame.display.init()
        self._window = pygame.Window("gym-walls", (frame.shape[1], frame.shape[0]))
        self._clock = pygame.time.Clock()

    def show(self, frame: Frame, fps: int) -> None:
        import pygame

        pygame.event.pump()
        image = pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB")
        self._window.get_surface().blit(image)
        self._window.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        self._window.destroy()
