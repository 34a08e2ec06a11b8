"""What the single and vector environments share: spaces and the reading of their inputs."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ..arrays import Ints, as_floats
from ..world.layouts.layout import Layout
from ..world.layouts.maps import LayoutSpec, resolve_layout
from ..world.policies import N_ACTIONS, nearest_heading

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 30}


def required_layout(spec: LayoutSpec | None) -> Layout:
    if spec is None:
        raise TypeError("Walls-v0 needs layout=: a Layout, a map's name or a layout file")
    return resolve_layout(spec)


def checked_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in METADATA["render_modes"]:
        raise ValueError(f"render_mode must be one of {METADATA['render_modes']}, got {mode!r}")
    return mode


def observation_space(layout: Layout) -> spaces.Space[Any]:
    bounds = np.array(layout.bounds, dtype=np.float32)
    return spaces.Box(bounds[:2], bounds[2:], dtype=np.float32)


def action_space(continuous: bool) -> spaces.Space[Any]:
    return spaces.Box(-1, 1, (2,), dtype=np.float32) if continuous else spaces.Discrete(N_ACTIONS)


def snapped(actions: Any, shape: tuple[int, ...]) -> Ints:
    """The headings nearest to continuous actions, which must have the given (..., 2) shape."""
    directions = as_floats(actions)
    if directions.shape != shape:
        raise ValueError(f"continuous actions must have shape {shape}, got {directions.shape}")
    if not np.abs(directions).max() <= 1:
        stray = directions[~(np.abs(directions) <= 1)][0]
        raise ValueError(f"continuous actions must be between -1 and 1, got {stray}")
    return nearest_heading(directions)
