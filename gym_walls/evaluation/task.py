"""A world, a discount and a policy: the problem that an evaluator solves."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Observations, States, frozen
from ..checks import number_between
from ..data.collection import collect
from ..data.dataset import Dataset
from ..world.layouts.layout import Layout
from ..world.layouts.maps import LayoutSpec, published_name, resolve_layout
from ..world.policies import UNIFORM, Policy, as_policy
from ..world.world import World, WorldOptions
from .policy_checks import FixedBatches, PolicyRecord, is_built_in
from .quantities import DEFAULT_QUANTITY, quantity_named

if TYPE_CHECKING:  # these load SciPy, which collecting data does not need
    from ..oracle.optimal.optimum import Optimum
    from ..oracle.oracle import Oracle
    from ..oracle.rollouts import Estimate
    from ..oracle.visits import Sample
    from .action_score import ActionScorer, Bonus
    from .online import OnlineScore
    from .score import Score, Scorer

MAX_GAMMA = 0.9999
STATES, COSTLY_STATES = 16_384, 2_048  # evaluation states, by what a true value costs

PolicyChoice: TypeAlias = Policy | Literal["uniform"] | None  # None is the task's own
Weighting: TypeAlias = PolicyChoice | Literal["start", "discounted"]


class Task:
    """Policy evaluation in one world, with the right answer known.

    ``layout`` is a map's name, a Gymnasium id, a ``Layout`` or a layout file. ``policy`` maps
    (n, 2) positions to (n, 360) probabilities, and is uniform by default. The world's options are
    ``heading_noise``, ``reward_noise``, ``observation`` and ``observation_size``. True values are
    solved on first use and then kept, so a policy that has changed since is refused.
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
        if not any(zone.reward for zone in self.layout.zones):
            warnings.warn(f"{self.name} has no zone that pays: every true value is 0", stacklevel=2)
        # Policies need not be hashable, so keys hold their ids, which _records keeps taken.
        self._records: dict[int, tuple[Policy, PolicyRecord | None]] = {}
        self._samples: dict[int | str, Sample] = {}
        self._scorers: dict[int | str, Scorer] = {}
        self._action_scorers: dict[tuple[int | str, int], ActionScorer] = {}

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
        options = "".join(f", {name}={value!r}" for name, value in self.world.options.items())
        return f"Task({self.name!r}, gamma={self.gamma}, policy={self.policy!r}{options})"

    def __reduce__(self) -> tuple[Callable[..., Task], tuple[Any, ...]]:
        arguments = self.layout, self.gamma, self.policy, self.name
        return partial(Task, **self.world.options), arguments

    def observe(self, positions: ArrayLike) -> Observations:
        """(n, ...) what an agent or an evaluator sees at (n, 2) free positions."""
        return self.world.sensor.observe(self.world.dynamics.require_free(positions))

    def value(self, states: ArrayLike) -> Floats:
        """(n,) true values at (n, 2) free positions. Inside a terminal zone the value is 0."""
        points = self.world.dynamics.require_free(states)
        return self._current_oracle().value(points)

    def q_values(self, states: ArrayLike) -> Floats:
        """(n, 360) true action values at (n, 2) free positions."""
        points = self.world.dynamics.require_free(states)
        return self._current_oracle().q_values(points)

    def rollout_value(self, states: ArrayLike, rollouts: int = 1000, seed: int = 0) -> Estimate:
        """The paper's estimate at (n, 2) free positions: (n,) mean returns and standard errors."""
        from ..oracle.rollouts import rollout_values

        points = self.world.dynamics.require_free(states)
        return rollout_values(self.world, self.gamma, _batched(self.policy), points, rollouts, seed)

    @cached_property
    def oracle_error(self) -> float:
        """The RMS error of :meth:`value` over the evaluation states, measured on first use."""
        states, weights, _ = self._sample(None)
        return self._oracle.error(states, weights)

    @cached_property
    def expected_return(self) -> float:
        """The mean of :meth:`value` over the start distribution."""
        from ..oracle.optimal.optimum import start_states

        return float(self._current_oracle().value(start_states(self.world)).mean())

    @property
    def optimal_return(self) -> float:
        """The mean of :meth:`optimal_value` over the start distribution."""
        return self._optimum.expected_return

    @property
    def regret(self) -> float:
        """:attr:`optimal_return` less :attr:`expected_return`."""
        return self.optimal_return - self.expected_return

    def optimal_value(self, positions: ArrayLike) -> Floats:
        """(n,) the most that a policy can earn from (n, 2) free positions.

        Policies that must hit a zone's edge to within float32 rounding are left out.
        """
        return self._optimum.value(self.world.dynamics.require_free(positions))

    def optimal_q_values(self, positions: ArrayLike) -> Floats:
        """(n, 360) optimal action values at (n, 2) free positions."""
        return self._optimum.q_values(self.world.dynamics.require_free(positions))

    @property
    def optimal_error(self) -> float:
        """The RMS error of :meth:`optimal_value` over free space, measured on first use."""
        return self._optimum.error

    def optimal_policy(self) -> Policy:
        """The deterministic policy that earns :meth:`optimal_value`."""
        from ..oracle.optimal.policies import OptimalPolicy

        return OptimalPolicy(self._optimum)

    def policy_ladder(self, n: int) -> list[Task]:
        """``n`` tasks whose policies run from uniform to nearly optimal, evenly in return."""
        from ..oracle.optimal.policies import ladder

        return [
            Task(self.layout, self.gamma, policy, f"{self.name}-rung-{rung}", **self.world.options)
            for rung, policy in enumerate(ladder(self._optimum, n))
        ]

    def evaluation_states(self, weighting: Weighting = None) -> States:
        """(n, 2) the fixed positions on which estimates are scored, with their weights.

        Together they stand for a policy's visits in one 2,000-step episode, by default the task's;
        or for the ``"start"`` distribution; or for the task's ``"discounted"`` visits.
        """
        return frozen(self._sample(weighting).states)

    def evaluation_weights(self, weighting: Weighting = None) -> Floats:
        """(n,) the weight of each of :meth:`evaluation_states`. They sum to 1."""
        return frozen(self._sample(weighting).weights)

    def collect(
        self,
        episodes: int = 100,
        episode_length: int = 2000,
        seed: int = 0,
        behavior: PolicyChoice = None,
    ) -> Dataset:
        """Gather transitions under the task's policy, or under ``behavior`` for off-policy data."""
        return self._collect(self.world, episodes, episode_length, seed, behavior)

    def collect_positions(
        self,
        episodes: int = 100,
        episode_length: int = 2000,
        seed: int = 0,
        behavior: PolicyChoice = None,
    ) -> Dataset:
        """The transitions of :meth:`collect` with positions as states, for pictures and truths."""
        world = replace(self.world, observation="position", observation_size=None)
        return self._collect(world, episodes, episode_length, seed, behavior)

    def scorer(self, weighting: Weighting = None) -> Scorer:
        """All the truth that scoring state values needs, computed once for each weighting."""
        from .score import Scorer

        sample, key = self._sample(weighting), self._key(weighting)
        if key not in self._scorers:
            own = key == id(self.policy)
            self._scorers[key] = Scorer(
                world=self.world,
                gamma=self.gamma,
                policy=_batched(self.policy),
                sample=sample,
                value=self._oracle.value,
                oracle_error=self.oracle_error if own else self._oracle.error(*sample[:2]),
            )
        return self._scorers[key]

    def action_scorer(
        self, weighting: Weighting = None, bonus: Bonus | None = None
    ) -> ActionScorer:
        """The same for action values. With a ``bonus`` for acting at each state, they are soft."""
        from ..oracle.oracle import Oracle
        from .action_score import ActionScorer

        sample, key = self._sample(weighting), (self._key(weighting), id(bonus))
        if key not in self._action_scorers:
            process = self.world, self.gamma, _batched(self.policy)
            oracle = self._oracle if bonus is None else Oracle(*process, bonus)
            self._action_scorers[key] = ActionScorer(*process, sample, oracle, bonus)
        return self._action_scorers[key]

    def score(
        self, predict: Any, weighting: Weighting = None, *, quantity: str = DEFAULT_QUANTITY
    ) -> Score:
        """Score ``predict``, from (n, ...) observations to (n,) values, against the truth."""
        score: Any = quantity_named(quantity).scorer(self, weighting).evaluate(predict)[0]
        return score  # type: ignore[no-any-return]

    def score_online(self, learner: Any, **options: Any) -> OnlineScore:
        """Score a learner at each state that it visits, before it learns from that state."""
        from .online import score_online

        return score_online(self, learner, **options)

    @cached_property
    def _oracle(self) -> Oracle:
        from ..oracle.oracle import Oracle

        return Oracle(self.world, self.gamma, _batched(self.policy))

    @cached_property
    def _optimum(self) -> Optimum:
        from ..oracle.optimal.optimum import optimum_of

        return optimum_of(self.world, self.gamma)

    def _current_oracle(self) -> Oracle:
        self._require_unchanged(self.policy)
        return self._oracle

    def _collect(
        self, world: World, episodes: int, episode_length: int, seed: int, behavior: PolicyChoice
    ) -> Dataset:
        policies = self.policy, self._chosen(behavior, "behavior")
        self._require_unchanged(self.policy)
        return collect(world, self.gamma, *policies, episodes, episode_length, seed)

    def _sample(self, weighting: Weighting) -> Sample:
        from ..oracle.visits import keeps_start_distribution, start_sample, visit_sample

        key = self._key(weighting)
        policy = self.policy if isinstance(key, str) else self._chosen(weighting, "weighting")
        for used in {id(one): one for one in (self.policy, policy)}.values():
            self._require_unchanged(used)
        if key not in self._samples:
            count = STATES if self.policy is UNIFORM or self._oracle.is_cheap else COSTLY_STATES
            if key == "start" or keeps_start_distribution(self.layout, policy):
                self._samples[key] = start_sample(self.world, count)
            else:
                gamma = self.gamma if key == "discounted" else None
                self._samples[key] = visit_sample(
                    self.world, _batched(policy), gamma, count, self._oracle.rough_value
                )
        return self._samples[key]

    def _key(self, weighting: Weighting) -> int | str:
        if isinstance(weighting, str) and weighting != "uniform":
            if weighting not in ("start", "discounted"):
                raise ValueError(
                    "weighting must be a policy, 'uniform', 'start' or 'discounted', "
                    f"got {weighting!r}"
                )
            return weighting
        return id(self._chosen(weighting, "weighting"))

    def _chosen(self, choice: Weighting, name: str) -> Policy:
        return self.policy if choice is None else as_policy(choice, name)

    def _require_unchanged(self, policy: Policy) -> None:
        if id(policy) not in self._records:
            self._records[id(policy)] = policy, self._record(policy)
        elif record := self._records[id(policy)][1]:
            record.require_unchanged()

    def _record(self, policy: Policy) -> PolicyRecord | None:
        if is_built_in(policy):
            return None
        from ..oracle.visits import probe_states

        return PolicyRecord(
            _batched(policy), np.concatenate(probe_states(self.world, _batched(policy)))
        )


def _batched(policy: Policy) -> Policy:
    return policy if is_built_in(policy) else FixedBatches(policy)


def _default_name(spec: LayoutSpec) -> str:
    if isinstance(spec, Layout) or str(spec).lstrip().startswith("{"):
        return "custom"
    return published_name(spec) or Path(spec).stem
