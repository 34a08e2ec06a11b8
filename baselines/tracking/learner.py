"""What the online TD learners share: one rule, fed a step or a whole dataset at a time."""

from abc import ABC, abstractmethod

import numpy as np

from gym_walls.arrays import Floats, Observations, as_observations
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.fixed_point import Transitions
from gym_walls.evaluation.online import Transition


class OnlineLearner(ABC):
    """A learner for ``task.score_online``, with a compiled short cut through a dataset."""

    @abstractmethod
    def predict(self, states: Observations) -> Floats:
        """(n,) values at (n, ...) states."""

    @abstractmethod
    def _learn(self, steps: Transitions) -> Floats:
        """Learn from each step in turn, and return (n,) the estimate just before each."""

    def update(self, transition: Transition) -> None:
        """Learn from one step."""
        step = Transitions(
            states=as_observations([transition.state]),
            next_states=as_observations([transition.next_state]),
            rewards=np.array([transition.reward], np.float64),
            discounts=np.array([transition.discount], np.float64),
            ratios=np.array([transition.ratio], np.float64),
            continues=np.array([False]),
        )
        self._learn(step)

    def replay(self, data: Dataset) -> Floats:
        """(n,) what ``predict`` and then ``update`` on each row in turn would have given."""
        return self._learn(Transitions.of(data))
