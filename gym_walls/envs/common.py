"""What the environments share: fixed settings, spaces, and the reading of their inputs."""

from __future__ import annotations

from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ..arrays import Bools, Ints, States, as_floats
from ..world.layouts.maps import LayoutSpec, published_name, resolve_layout
from ..world.policies import N_ACTIONS, nearest_heading
from ..world.world import World, WorldOptions

if TYPE_CHECKING:
    from .rendering import Viewer

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 30}
# Wrappers of one env that change no observation, action or reward.
PASSIVE_WRAPPERS = (
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
)


def fixed(path: str) -> Any:
    """A property that reads the attribute at a dotted ``path``, and refuses to be set."""

    def refuse(env: object, value: object) -> None:
        name = path.rpartition(".")[2].lstrip("_")
        raise AttributeError(f"cannot set {name!r}: make a new environment to change it")

    return property(attrgetter(path), refuse)


class FixedSettings:
    """The settings that an env was made with. Setting one would not change what is stepped."""

    _world: World
    _continuous: bool
    world: World = fixed("_world")
    layout = fixed("_world.layout")
    heading_noise = fixed("_world.heading_noise")
    reward_noise = fixed("_world.reward_noise")
    observation = fixed("_world.observation")
    observation_size = fixed("_world.observation_size")
    continuous = fixed("_continuous")


class GymnasiumShell(FixedSettings):
    """The construction, spec and rendering of the single and the vector env."""

    metadata: dict[str, Any]
    _spec: EnvSpec | None = None
    _viewer: Viewer | None = None

    def __init__(
        self,
        layout: LayoutSpec | None,
        render_mode: str | None,
        continuous: bool,
        options: WorldOptions,
    ) -> None:
        if layout is None:
            raise TypeError("Walls-v0 needs layout=: a Layout, a map's name or a layout file")
        if render_mode is not None and render_mode not in (modes := METADATA["render_modes"]):
            raise ValueError(f"render_mode must be one of {modes}, got {render_mode!r}")
        self._world = World(resolve_layout(layout), **options)
        self._dynamics, self._starts = self._world.dynamics, self._world.starts
        self._continuous, self.render_mode = bool(continuous), render_mode

    @property
    def spec(self) -> EnvSpec | None:
        """What ``gymnasium.make`` recorded, as JSON values, so that other tools can store it."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            kwargs = plain_values(spec.kwargs)
            if "layout" in kwargs and not published_name(kwargs["layout"]):
                kwargs["layout"] = self.layout.to_json()
            spec = replace(spec, kwargs=kwargs)
        self._spec = spec

    def _show(self, states: States, restarted: Bools, advance: bool = True) -> None:
        if self._viewer is None or self._viewer.mode != self.render_mode:
            from .rendering import Viewer

            self._close_viewer()
            fps = self.metadata["render_fps"]
            self._viewer = Viewer(self.layout, len(states), self.render_mode, fps)
            restarted = np.ones_like(restarted)
        self._viewer.record(states, restarted, advance)

    def _close_viewer(self) -> None:
        if self._viewer is not None:
            self._viewer.close()


def plain_values(arguments: dict[str, Any]) -> dict[str, Any]:
    """``arguments`` with Python's scalars in place of NumPy's, which JSON does not take."""
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in arguments.items()}


def reset_options(options: dict[str, Any] | None, *known: str) -> list[Any]:
    """The value, or None, of each ``known`` option. Any other option is refused."""
    given = options or {}
    for name in given:
        if name not in (*known, "minari_autoseed"):  # Minari's collector passes its own option on
            raise ValueError(f"unknown reset option {name!r}: the options are {', '.join(known)}")
    return [given.get(name) for name in known]


def observation_space(world: World) -> spaces.Space[Any]:
    low, high = world.sensor.low, world.sensor.high
    return spaces.Box(low.copy(), high.copy(), dtype=low.dtype.type)


def action_space(continuous: bool, heading_noise: float = 0.0) -> spaces.Space[Any]:
    space = spaces.Box(-1, 1, (2,), dtype=np.float32) if continuous else spaces.Discrete(N_ACTIONS)
    vars(space)["heading_noise"] = heading_noise  # A saved agent keeps its spaces, and not its env.
    return space


def snapped(actions: Any, shape: tuple[int, ...]) -> Ints:
    """The headings nearest to continuous actions of any length, in the given (..., 2) shape."""
    directions = as_floats(actions)
    if directions.shape != shape:
        raise ValueError(f"continuous actions must have shape {shape}, got {directions.shape}")
    if not (finite := np.isfinite(directions)).all():
        raise ValueError(f"continuous actions must be finite, got {directions[~finite][0]}")
    return nearest_heading(directions)
