"""A world, a discount and a policy: the problem that an evaluator solves."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from numpy.typing import ArrayLike

from ..arrays import Floats, Observations, States, frozen
from ..checks import number_between
from ..data.collection import collect
from ..data.dataset import Dataset
from ..world.layouts.layout import Layout
from ..world.layouts.maps import LayoutSpec, published_name, resolve_layout
from ..world.policies import Policy, as_policy
from ..world.published import EPISODE_LENGTH
from ..world.world import World, WorldOptions
from .policy_checks import PolicyWatch, batched
from .quantities import DEFAULT_QUANTITY, quantity_named
from .quantity import PolicyChoice, Weighting

if TYPE_CHECKING:  # these load SciPy, which collecting data does not need
    from ..oracle.optimal.optimum import Optimum
    from ..oracle.rollouts import Estimate
    from .action_score import ActionScorer, Bonus
    from .features import Features
    from .online import OnlineScore
    from .score import Score, Scorer
    from .scorers import Scorers
    from .truths import Truths

MAX_GAMMA = 0.9999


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
        self._watch = PolicyWatch(self._world)

    @property
    def world(self) -> World:
        """The layout with its noise and observation."""
        return self._world

    @property
    def layout(self) -> Layout:
        """The arena, walls and zones."""
        return self.world.layout

    @property
    def gamma(self) -> float:
        """The discount."""
        return self._gamma

    @property
    def policy(self) -> Policy:
        """The policy that is evaluated."""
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
        return self._current().oracle.value(points)

    def q_values(self, states: ArrayLike) -> Floats:
        """(n, 360) true action values at (n, 2) free positions."""
        points = self.world.dynamics.require_free(states)
        return self._current().oracle.q_values(points)

    def rollout_value(self, states: ArrayLike, rollouts: int = 1000, seed: int = 0) -> Estimate:
        """The paper's estimate at (n, 2) free positions: (n,) mean returns and standard errors."""
        from ..oracle.rollouts import rollout_values

        points = self.world.dynamics.require_free(states)
        return rollout_values(self.world, self.gamma, batched(self.policy), points, rollouts, seed)

    @property
    def oracle_error(self) -> float:
        """The RMS error of :meth:`value` over the evaluation states, measured on first use."""
        return self._current().oracle_error

    @property
    def expected_return(self) -> float:
        """The mean of :meth:`value` over the start distribution."""
        return float(self._current().start_values.mean())

    @property
    def expected_return_error(self) -> float:
        """The error of :attr:`expected_return`, measured on first use."""
        return self._current().return_error

    def occupancy(self, positions: ArrayLike) -> Floats:
        """(n,) (1 − γ) Σ γ^t p_t from t = 0, per unit area, at (n, 2) free positions.

        It counts the states at which the agent acts, so it is 0 inside a terminal zone.
        """
        points = self.world.dynamics.require_free(positions)
        return self._current().occupancy.at(points)

    @property
    def occupancy_error(self) -> float:
        """The RMS error of :meth:`occupancy` over free space, measured on first use."""
        return self._current().occupancy.error

    def occupancy_ratio(
        self,
        positions: ArrayLike,
        behavior: PolicyChoice = None,
        episode_length: int = EPISODE_LENGTH,
    ) -> Floats:
        """(n,) :meth:`occupancy` over the density of the states that :meth:`collect` gives.

        It is 0 where the task's policy never goes, and infinite where only that policy goes.
        """
        points = self.world.dynamics.require_free(positions)
        return self._current().ratio(behavior, episode_length).at(points)

    def successor_features(self, positions: ArrayLike, features: Features | None = None) -> Floats:
        """(n, d) E Σ γ^t φ(S_t) from t = 0, at (n, 2) free positions. No terminal state counts.

        ``features`` is φ, from (n, 2) positions to (n, d) numbers, and by default (x, y).
        """
        points = self.world.dynamics.require_free(positions)
        return self._current().successors(features).values(points)

    @property
    def optimal_return(self) -> float:
        """The mean of :meth:`optimal_value` over the start distribution."""
        return self._optimum.expected_return

    @property
    def regret(self) -> float:
        """:attr:`optimal_return` less :attr:`expected_return`."""
        regret = self.optimal_return - self.expected_return
        # The errors are costly, so they are measured only for a regret that is clearly negative.
        is_negative = -regret > 1e-3 * abs(self.optimal_return)
        if is_negative and -regret > 3 * (self.optimal_error + self.expected_return_error):
            warnings.warn(
                f"the policy earns {-regret:.4g} more than optimal_return: it may exploit float32 "
                "rounding at a zone's edge, which the optimum leaves out",
                stacklevel=2,
            )
        return regret

    def optimal_value(self, positions: ArrayLike) -> Floats:
        """(n,) the most that a policy can earn from (n, 2) free positions, in exact arithmetic."""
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
        return frozen(self._current().sample(weighting).states)

    def evaluation_weights(self, weighting: Weighting = None) -> Floats:
        """(n,) the weight of each of :meth:`evaluation_states`. They sum to 1."""
        return frozen(self._current().sample(weighting).weights)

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

    @overload
    def scorer(
        self, weighting: Weighting = None, *, quantity: Literal["value"] = ...
    ) -> Scorer: ...
    @overload
    def scorer(
        self,
        weighting: Weighting = None,
        *,
        quantity: str,
        behavior: PolicyChoice = ...,
        episode_length: int = ...,
        features: Features | None = ...,
    ) -> Any: ...
    def scorer(
        self,
        weighting: Weighting = None,
        *,
        quantity: str = DEFAULT_QUANTITY,
        behavior: PolicyChoice = None,
        episode_length: int = EPISODE_LENGTH,
        features: Features | None = None,
    ) -> Any:
        """All the truth that scoring a quantity needs, computed once, and its ``oracle_error``.

        ``behavior`` and ``episode_length`` are those of the data, which define a ratio. Successor
        features are those of ``features``, and by default of the observation.
        """
        self._current()
        name = quantity_named(quantity).name
        if features is not None and name != "successor":
            raise ValueError(f"features= is for quantity='successor', not {name!r}")
        match name:
            case "q":
                return self._scorers.action_value(weighting, None)
            case "return":
                return self._scorers.expected_return
            case "ratio":
                return self._scorers.ratio(weighting, behavior, episode_length)
            case "successor":
                return self._scorers.successor(weighting, features)
        return self._scorers.value(weighting)

    def action_scorer(
        self, weighting: Weighting = None, bonus: Bonus | None = None
    ) -> ActionScorer:
        """The scorer of action values. With a ``bonus`` for acting at each state, they are soft."""
        self._current()
        return self._scorers.action_value(weighting, bonus)

    @overload
    def score(
        self, predict: Any, weighting: Weighting = None, *, quantity: Literal["value"] = ...
    ) -> Score: ...
    @overload
    def score(
        self, predict: Any, weighting: Weighting = None, *, quantity: str, **options: Any
    ) -> Any: ...
    def score(
        self,
        predict: Any,
        weighting: Weighting = None,
        *,
        quantity: str = DEFAULT_QUANTITY,
        **options: Any,
    ) -> Any:
        """Score an estimate against the truth, with the ``options`` of :meth:`scorer`.

        By default it is ``predict``, from (n, ...) observations to (n,) values. Action values can
        be scored as state values too, and either as a return.
        """
        from .derivation import derive

        estimate = derive(predict, quantity_named(quantity).name, self)
        return self.scorer(weighting, quantity=quantity, **options).score(estimate)

    def score_online(self, learner: Any, **options: Any) -> OnlineScore:
        """Score a learner at each state that it visits, before it learns from that state."""
        from .online import score_online

        return score_online(self, learner, **options)

    @cached_property
    def _truths(self) -> Truths:
        from .truths import Truths

        return Truths(self.world, self.gamma, self.policy, self._watch)

    @cached_property
    def _scorers(self) -> Scorers:
        from .scorers import Scorers

        return Scorers(self._truths)

    @cached_property
    def _optimum(self) -> Optimum:
        from ..oracle.optimal.optimum import optimum_of

        return optimum_of(self.world, self.gamma)

    def _current(self) -> Truths:
        self._watch.require_unchanged(self.policy)
        return self._truths

    def _collect(
        self, world: World, episodes: int, episode_length: int, seed: int, behavior: PolicyChoice
    ) -> Dataset:
        acting = self.policy if behavior is None else as_policy(behavior, "behavior")
        self._watch.require_unchanged(self.policy)
        return collect(world, self.gamma, self.policy, acting, episodes, episode_length, seed)


def _default_name(spec: LayoutSpec) -> str:
    if isinstance(spec, Layout) or str(spec).lstrip().startswith("{"):
        return "custom"
    return published_name(spec) or Path(spec).stem
