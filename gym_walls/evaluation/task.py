"""A layout, a discount and a policy: the problem that an evaluator solves."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, States, frozen
from ..checks import number_between
from ..data.collection import collect
from ..data.dataset import Dataset
from ..world.dynamics import dynamics_of
from ..world.layouts.layout import Layout
from ..world.layouts.maps import LayoutSpec, published_name, resolve_layout
from ..world.policies import UNIFORM, Policy, action_probabilities, as_policy
from ..world.starts import starts_of
from ..world.world import World, WorldOptions

if TYPE_CHECKING:
    from ..oracle.oracle import Oracle
    from ..oracle.rollouts import Estimate
    from .online import OnlineScore
    from .score import Score, Scorer

MAX_GAMMA = 0.9999

# None stands for the task's own policy here, so the uniform policy has a name.
PolicyChoice: TypeAlias = Policy | Literal["uniform"] | None


class Task:
    """Policy evaluation on one layout, with the right answer known.

    ``layout`` is a map's name, a Gymnasium id, a ``Layout`` or a layout file. ``policy`` maps
    (n, 2) states to (n, 360) probabilities; None is uniform. True values are solved on first use
    and then kept, so a policy that has changed since is refused.
    """

    def __init__(
        self,
        layout: LayoutSpec,
        gamma: float = 0.99,
        policy: Policy | None = None,
        name: str | None = None,
        **world: Unpack[WorldOptions],
    ) -> None:
        self._world = World(resolve_layout(layout), **world)
        self._gamma = number_between("gamma", gamma, 0, MAX_GAMMA)
        self._policy = as_policy(policy)
        self.name = name or _default_name(layout)
        # Keyed by identity, as policies need not be hashable; _first_seen keeps their ids taken.
        self._states: dict[int, States] = {}
        self._scorers: dict[int, Scorer] = {}
        self._first_seen: dict[int, tuple[Policy, Floats]] = {}

    @property
    def world(self) -> World:
        return self._world

    @property
    def layout(self) -> Layout:
        return self.world.layout

    @property
    def gamma(self) -> float:
        return self._gamma

    @property
    def policy(self) -> Policy:
        return self._policy

    def __repr__(self) -> str:
        return f"Task({self.name!r}, gamma={self.gamma}, policy={self.policy!r})"

    def __reduce__(self) -> tuple[Callable[..., Task], tuple[Any, ...]]:
        return partial(Task, **self.world.options), (
            self.layout,
            self.gamma,
            self.policy,
            self.name,
        )

    @cached_property
    def _oracle(self) -> Oracle:
        from ..oracle.oracle import Oracle

        return Oracle(self.world.dynamics, self.gamma, self.world.heading_policy(self.policy))

    def observe(self, positions: ArrayLike) -> NDArray[Any]:
        """(n, ...) what an agent or an evaluator sees at (n, 2) free positions."""
        return self.world.sensor.observe(self.world.dynamics.require_free(positions))

    def value(self, states: ArrayLike) -> Floats:
        """(n,) true values at (n, 2) free states. Inside a terminal zone the value is 0."""
        points = dynamics_of(self.layout).require_free(states)
        self._require_unchanged(self.policy)
        return self._oracle.value(points)

    def q_values(self, states: ArrayLike) -> Floats:
        """(n, 360) true action values at (n, 2) free states."""
        points = dynamics_of(self.layout).require_free(states)
        self._require_unchanged(self.policy)
        return self._oracle.q_values(points)

    def rollout_value(self, states: ArrayLike, rollouts: int = 1000, seed: int = 0) -> Estimate:
        """The paper's estimate at (n, 2) free states: (n,) mean returns and standard errors."""
        from ..oracle.rollouts import rollout_values

        dynamics = dynamics_of(self.layout)
        points = dynamics.require_free(states)
        return rollout_values(self.world, self.gamma, self.policy, points, rollouts, seed)

    @cached_property
    def oracle_error(self) -> float:
        """The RMS error of :meth:`value` over the evaluation states, measured on first use."""
        self._require_unchanged(self.policy)
        return self._oracle.error(self.evaluation_states())

    def evaluation_states(self, weighting: PolicyChoice = None) -> States:
        """(n, 2) the fixed, equally weighted states on which estimates are scored.

        They follow a policy's visits in one 2,000-step episode: by default, the task's policy.
        """
        from ..oracle.visits import visited_states

        policy = self._choose(weighting)
        self._require_unchanged(policy)
        if id(policy) not in self._states:
            count = 16_384 if self.policy is UNIFORM else 2_048
            self._states[id(policy)] = frozen(
                visited_states(self.layout, self.world.heading_policy(policy), count)
            )
        return self._states[id(policy)]

    def evaluation_weights(self, weighting: PolicyChoice = None) -> Floats:
        """(n,) the weight of each evaluation state. They sum to 1."""
        count = len(self.evaluation_states(weighting))
        return np.full(count, 1 / count)

    def collect(
        self,
        episodes: int = 100,
        episode_length: int = 2000,
        seed: int = 0,
        behavior: PolicyChoice = None,
    ) -> Dataset:
        """Gather transitions under the task's policy, or under ``behavior`` for off-policy data."""
        policies = self.policy, self._choose(behavior)
        self._require_unchanged(self.policy)
        return collect(self.world, self.gamma, *policies, episodes, episode_length, seed)

    def scorer(self, weighting: PolicyChoice = None) -> Scorer:
        """All the truth that scoring needs, computed once for each weighting."""
        from .score import Scorer

        key = id(self._choose(weighting))
        self._require_unchanged(self.policy)
        states = self.evaluation_states(weighting)
        if key not in self._scorers:
            own = key == id(self.policy)
            self._scorers[key] = Scorer(
                world=self.world,
                gamma=self.gamma,
                policy=self.policy,
                states=states,
                value=self.value,
                oracle_error=self.oracle_error if own else self._oracle.error(states),
            )
        return self._scorers[key]

    def score(self, predict: Any, weighting: PolicyChoice = None) -> Score:
        """Score ``predict``, from (n, 2) states to (n,) values, against the truth."""
        return self.scorer(weighting).score(predict)

    def score_online(self, learner: Any, **options: Any) -> OnlineScore:
        """Score a learner at each state that it visits, before it learns from that state."""
        from .online import score_online

        return score_online(self, learner, **options)

    @cached_property
    def _probes(self) -> States:
        return starts_of(self.layout).sample(32, np.random.default_rng(0))

    def _require_unchanged(self, policy: Policy) -> None:
        """A policy may wrap a network that goes on training, which would leave the truth stale."""
        if policy is UNIFORM:
            return
        now = action_probabilities(policy, self._probes)
        _, first = self._first_seen.setdefault(id(policy), (policy, now))
        if np.abs(now - first).sum(axis=1).max() > 1e-4:
            raise ValueError(
                "the policy's probabilities have changed since this task first used it: make a "
                "new Task for the new policy, and switch off any dropout or noise in it"
            )

    def _choose(self, choice: PolicyChoice) -> Policy:
        return self.policy if choice is None else as_policy(choice)


def _default_name(spec: LayoutSpec) -> str:
    if isinstance(spec, Layout) or str(spec).lstrip().startswith("{"):
        return "custom"
    return published_name(spec) or Path(spec).stem
