"""The standard benchmark's tracks, as data. ``docs/reference/tracks.md`` describes them.

Published results depend on every number here and in ``layouts.json``: a change needs a new version.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from types import MappingProxyType
from typing import Literal

from ...evaluation.task import Task
from ...world.layouts.layout import Layout
from ...world.layouts.maps import published_name, resolve_layout
from ...world.policies import Drift, Policy


@dataclass(frozen=True)
class TrackTask:
    """The arguments of a ``Task``. ``layout`` names a published map or one in ``layouts.json``."""

    label: str
    layout: str
    gamma: float = 0.99
    policy: Policy | None = None
    heading_noise: float = 0.0
    reward_noise: float = 0.0
    observation: str = "position"

    def build(self) -> Task:
        """The ``Task``."""
        return Task(
            _stored_layout(self.layout),
            self.gamma,
            self.policy,
            self.label,
            heading_noise=self.heading_noise,
            reward_noise=self.reward_noise,
            observation=self.observation,
        )


@dataclass(frozen=True, kw_only=True)
class Track:
    """Tasks that share one difficulty. The other fields are arguments of ``benchmark``."""

    name: str
    version: int
    difficulty: str
    tasks: tuple[TrackTask, ...]
    tuning_tasks: tuple[TrackTask, ...]
    episodes: int
    episode_length: int
    behavior: Literal["uniform"] | None = None
    weighting: Literal["uniform"] | None = None
    seeds: tuple[int, ...] = tuple(range(10))
    tuning_seeds: tuple[int, ...] = tuple(range(1000, 1005))


def _stored_layout(name: str) -> Layout:
    if published_name(name):
        return resolve_layout(name)
    layouts = json.loads((files(__package__) / "layouts.json").read_bytes())
    return Layout.from_json(json.dumps(layouts[name]))


def _plain(*layouts: str) -> tuple[TrackTask, ...]:
    return tuple(TrackTask(layout, layout) for layout in layouts)


def _noisy(*layouts: str) -> tuple[TrackTask, ...]:
    return tuple(
        TrackTask(f"{layout}-noisy", layout, heading_noise=30, reward_noise=10)
        for layout in layouts
    )


def _far_sighted(*layouts: str) -> tuple[TrackTask, ...]:
    return tuple(TrackTask(layout, layout, gamma=0.999) for layout in layouts)


def _drifting(layout: str, heading: float) -> tuple[TrackTask, ...]:
    return tuple(
        TrackTask(f"{layout}-drift-{strength:g}", layout, policy=Drift(heading, strength))
        for strength in (0.25, 0.75, 1.5)
    )


def _observed(observation: str, *layouts: str) -> tuple[TrackTask, ...]:
    return tuple(
        TrackTask(f"{layout}-{observation}", layout, observation=observation) for layout in layouts
    )


_TRACKS = (
    Track(
        name="walls",
        version=1,
        difficulty="jumps in value at thin walls",
        tasks=_plain("s-shape-thin", "generated-1", "generated-9"),
        tuning_tasks=_plain("tuning-0", "tuning-1", "tuning-2"),
        episodes=100,
        episode_length=500,
    ),
    Track(
        name="scarce",
        version=1,
        difficulty="little data",
        tasks=_plain("u-shape", "generated-2"),
        tuning_tasks=_plain("tuning-3", "tuning-4"),
        episodes=100,
        episode_length=100,
    ),
    Track(
        name="noisy",
        version=1,
        difficulty="noisy rewards and headings",
        tasks=_noisy("s-shape", "generated-2"),
        tuning_tasks=_noisy("tuning-3", "tuning-4"),
        episodes=100,
        episode_length=500,
    ),
    Track(
        name="horizon",
        version=1,
        difficulty="γ = 0.999, and far terminal goals",
        tasks=_far_sighted("goal-s-shape", "goal-rooms"),
        tuning_tasks=_far_sighted("tuning-goal-0", "tuning-goal-1"),
        episodes=100,
        episode_length=500,
    ),
    Track(
        name="off-policy",
        version=1,
        difficulty="targets at growing distance from the behaviour",
        tasks=_drifting("generated-0", 180),
        tuning_tasks=_drifting("tuning-3", 180),
        episodes=100,
        episode_length=500,
        behavior="uniform",
        weighting="uniform",
    ),
    Track(
        name="sensors",
        version=1,
        difficulty="rays and features in place of positions",
        tasks=_observed("rays", "generated-2") + _observed("features", "s-shape"),
        tuning_tasks=_observed("rays", "tuning-4") + _observed("features", "tuning-3"),
        episodes=100,
        episode_length=300,
    ),
    Track(
        name="pixels",
        version=1,
        difficulty="pictures in place of positions",
        tasks=_observed("pixels", "s-shape"),
        tuning_tasks=_observed("pixels", "tuning-4"),
        episodes=100,
        episode_length=200,
    ),
)
TRACKS: Mapping[str, Track] = MappingProxyType({track.name: track for track in _TRACKS})
"""The tracks by name."""
