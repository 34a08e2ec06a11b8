"""One task's truths and evaluation states, each solved on first use and then kept."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..checks import whole_number
from ..oracle.chain import Chain
from ..oracle.density import Density, StartDensity, require_density
from ..oracle.optimal.optimum import STARTS
from ..oracle.oracle import Oracle
from ..oracle.ratio import Ratio
from ..oracle.visit_sample import Horizon, visit_sample
from ..oracle.visits import Sample, keeps_start_distribution, start_sample
from ..world.policies import UNIFORM, Policy, as_policy
from ..world.world import World
from .error_summary import standard_error
from .features import CheckedFeatures, Features
from .policy_checks import PolicyWatch, batched
from .quantity import PolicyChoice, Weighting

STATES, COSTLY_STATES = 16_384, 2_048  # evaluation states, by what a true value costs


class Truths:
    """Policies need not be hashable, so keys hold their ids, which the watch keeps taken."""

    def __init__(self, world: World, gamma: float, policy: Policy, watch: PolicyWatch) -> None:
        self.world, self.gamma, self.policy, self._watch = world, gamma, policy, watch
        self._chains: dict[int, Chain] = {}
        self._oracles: dict[int, Oracle] = {}
        self._samples: dict[int | str, Sample] = {}
        self._ratios: dict[tuple[int, int], Ratio] = {}
        self._successors: tuple[CheckedFeatures, Oracle] | None = None  # the latest features'

    @property
    def oracle(self) -> Oracle:
        return self._oracle(self.policy)

    @cached_property
    def oracle_error(self) -> float:
        return self.oracle.error(*self.sample(None)[:2])

    @cached_property
    def starts(self) -> Sample:
        """The starts over which every expected return is a mean."""
        return start_sample(self.world, STARTS)

    @cached_property
    def start_values(self) -> Floats:
        """(n,) the true values at :attr:`starts`."""
        return self.oracle.value(self.starts.states)

    @cached_property
    def return_error(self) -> float:
        """The values' RMS error at the starts, with the standard error of their mean."""
        sampling = standard_error(self.starts, self.start_values)
        return float(np.hypot(self.oracle.error(*self.starts[:2]), sampling))

    @cached_property
    def occupancy(self) -> Density | StartDensity:
        return self._density(self.policy, None)

    def ratio(self, behavior: PolicyChoice, episode_length: int) -> Ratio:
        policy = self.chosen(behavior, "behavior")
        key = id(policy), whole_number("episode_length", episode_length)
        if key not in self._ratios:
            self._ratios[key] = Ratio(self.occupancy, self._density(policy, key[1]))
        return self._ratios[key]

    def successors(self, features: Features | None) -> Oracle:
        """The oracle whose values are these features' successor features."""
        checked = CheckedFeatures(self.world, features)
        if self._successors is None or self._successors[0] != checked:
            chain, marked = self.oracle.chain, self.oracle.marked
            self._successors = checked, Oracle(chain, checked, zones_pay=False, marked=marked)
        return self._successors[1]

    def sample(self, weighting: Weighting) -> Sample:
        """The evaluation states for a weighting."""
        if (key := self.key(weighting)) not in self._samples:
            policy = self.policy if isinstance(key, str) else self.chosen(weighting, "weighting")
            count = STATES if self.policy is UNIFORM or self.oracle.is_cheap else COSTLY_STATES
            if key == "start" or keeps_start_distribution(self.world.layout, policy):
                self._samples[key] = start_sample(self.world, count)
            else:
                horizon = Horizon.discounted(self.gamma) if key == "discounted" else Horizon()
                rough = self.oracle.rough_value
                self._samples[key] = visit_sample(self._chain(policy), horizon, count, rough)
        return self._samples[key]

    def data_sample(self, behavior: PolicyChoice, episode_length: int) -> Sample:
        """The evaluation states for a ratio: they stand for the states of the behaviour's data."""
        policy, ratio = self.chosen(behavior, "behavior"), self.ratio(behavior, episode_length)
        count = STATES if ratio.is_cheap else COSTLY_STATES
        if keeps_start_distribution(self.world.layout, policy):
            return start_sample(self.world, count)
        return visit_sample(self._chain(policy), Horizon(episode_length), count, ratio.rough)

    def key(self, weighting: Weighting) -> int | str:
        if isinstance(weighting, str) and weighting != "uniform":
            if weighting not in ("start", "discounted"):
                raise ValueError(
                    "weighting must be a policy, 'uniform', 'start' or 'discounted', "
                    f"got {weighting!r}"
                )
            return weighting
        return id(self.chosen(weighting, "weighting"))

    def chosen(self, choice: Weighting, name: str) -> Policy:
        """The policy that an argument names, which must be as it was when first used."""
        if choice is None:
            return self.policy
        self._watch.require_unchanged(policy := as_policy(choice, name))
        return policy

    def _chain(self, policy: Policy) -> Chain:
        if id(policy) not in self._chains:
            self._chains[id(policy)] = Chain(self.world, self.gamma, batched(policy))
        return self._chains[id(policy)]

    def _oracle(self, policy: Policy) -> Oracle:
        if id(policy) not in self._oracles:
            self._oracles[id(policy)] = Oracle(self._chain(policy))
        return self._oracles[id(policy)]

    def _density(self, policy: Policy, steps: int | None) -> Density | StartDensity:
        require_density(self.world.layout)
        if keeps_start_distribution(self.world.layout, policy):
            return StartDensity(self.world)
        return Density(self._oracle(policy), steps)
