"""A layout with its noise and its observation: what envs, collection and the oracle share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypedDict

from ..checks import number_between
from .dynamics import Dynamics, dynamics_of
from .layouts.layout import Layout
from .noise import NoisyHeadings
from .observations import Observation, Sensor, make_sensor
from .policies import Policy, Uniform
from .starts import Starts, starts_of

MAX_NOISE = 1e12  # squared returns then stay within single precision


class WorldOptions(TypedDict, total=False):
    """The keyword arguments that envs and tasks pass on to :class:`World`."""

    heading_noise: float
    reward_noise: float
    observation: Observation
    observation_size: int | None


@dataclass(frozen=True)
class World:
    """``heading_noise`` is in degrees, and ``reward_noise`` is a standard deviation."""

    layout: Layout
    heading_noise: float = 0.0
    reward_noise: float = 0.0
    observation: Observation = "position"
    observation_size: int | None = None  # the rays, the features or the picture's side

    def __post_init__(self) -> None:
        for name in ("heading_noise", "reward_noise"):
            object.__setattr__(self, name, number_between(name, getattr(self, name), 0, MAX_NOISE))
        self.sensor  # noqa: B018  (a bad observation is refused now)

    def __reduce__(self) -> tuple[Callable[..., World], tuple[Any, ...]]:
        return World, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {field: getattr(self, field.name) for field in fields(self)[1:]}
        return {field.name: value for field, value in values.items() if value != field.default}

    @property
    def dynamics(self) -> Dynamics:
        """The transition rule, which takes headings and pays rewards without noise."""
        return dynamics_of(self.layout)

    @property
    def starts(self) -> Starts:
        return starts_of(self.layout)

    @cached_property
    def sensor(self) -> Sensor:
        return make_sensor(self.layout, self.observation, self.observation_size)

    @property
    def shows_position(self) -> bool:
        return isinstance(self.observation, str) and self.observation == "position"

    def heading_policy(self, policy: Policy) -> Policy:
        """The policy that moves in ``dynamics`` as ``policy`` does in this world."""
        if self.heading_noise == 0 or isinstance(policy, Uniform):
            return policy
        return NoisyHeadings(policy, self.heading_noise)
