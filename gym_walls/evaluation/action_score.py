"""How wrong an estimate of action values is, at the actions that the policy takes."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Floats, Ints, States, frozen
from ..oracle.oracle import Oracle
from ..oracle.visits import Sample
from ..world.policies import Policy, sample_actions
from ..world.world import World
from .action_values import action_values
from .contracts import final_result
from .error_summary import error_summary
from .predictions import FAR_OUTSIDE, ValueRange

Bonus: TypeAlias = Callable[[States], Floats]  # (n, 2) positions -> (n,) rewards for acting there

REPEATED_PAIRS = 128  # whose values are found twice, to measure the error from sampled headings


@dataclass(frozen=True, kw_only=True)
class ActionScore:
    """The error of one estimate of action values, where error means estimate minus true value."""

    msve: float
    relative_msve: float  # over the variance of the true action value; NaN if that is 0
    bias: float  # the mean signed error
    oracle_error: float  # the RMS error of the true values themselves
    sampling_error: float  # the standard error of msve that comes from sampling the pairs

    def scalars(self) -> dict[str, float]:
        return asdict(self)

    def profiles(self) -> dict[str, list[float]]:
        return {}


class ActionScorer:
    """Scores ``predict(states, actions)`` at fixed states, each with one action of the policy's.

    With a ``bonus``, which the oracle must share, the values are soft: they include the bonus of
    every state after the first.
    """

    def __init__(
        self,
        world: World,
        gamma: float,
        policy: Policy,
        sample: Sample,
        oracle: Oracle,
        bonus: Bonus | None = None,
    ) -> None:
        self._world, self._bonus = world, bonus
        states, weights, _ = sample
        rng = np.random.default_rng(0)
        actions, _ = sample_actions(policy, states, rng)
        values = action_values(world, gamma, oracle, states, actions)
        self._sample, self._states, self._actions, self._values = sample, states, actions, values

        headings = actions
        if world.heading_noise:
            headings, _ = sample_actions(world.heading_policy(policy), states, rng)
        landings, _, ended = world.dynamics.step(states, headings)
        squared = 0.0
        if going := weights[~ended].sum():
            squared = going * (gamma * oracle.error(landings[~ended], weights[~ended] / going)) ** 2
        if world.heading_noise:
            rows = rng.choice(len(states), REPEATED_PAIRS, p=weights)
            again = action_values(world, gamma, oracle, states[rows], actions[rows], seed=1)
            squared += np.mean((again - values[rows]) ** 2) / 2
        self.oracle_error = float(np.sqrt(squared))

        self._range = ValueRange.of(world, gamma)
        if bonus is not None:
            totals = np.append(bonus(states), 0) / (1 - gamma)
            self._range = replace(
                self._range,
                low=self._range.low + totals.min(),
                high=self._range.high + totals.max(),
                margin=self._range.margin + FAR_OUTSIDE * np.ptp(totals),
            )

    @property
    def states(self) -> States:
        """(n, 2) the evaluation states, which are positions, read-only."""
        return frozen(self._states)

    @property
    def actions(self) -> Ints:
        """(n,) the action at each, read-only."""
        return frozen(self._actions)

    @property
    def weights(self) -> Floats:
        """(n,) their weights, which sum to 1, read-only."""
        return frozen(self._sample.weights)

    @property
    def values(self) -> Floats:
        """(n,) their true action values, read-only."""
        return frozen(self._values)

    def score(self, predict: Any) -> ActionScore:
        """Score a predictor, or the last checkpoint of an evaluator that yields them."""
        return self.evaluate(predict)[0]

    def evaluate(self, estimate: Any) -> tuple[ActionScore, Floats]:
        """The score and the (n,) predictions, from one call of the predictor."""
        if not callable(predict := final_result(estimate)):
            raise TypeError(
                "expected a function from n states and (n,) actions to (n,) values, "
                f"got {type(predict).__name__}"
            )
        if self._bonus is None and getattr(predict, "bonus", None) is not None:
            raise ValueError(
                "this critic's values include an entropy bonus, which would count as error: "
                "use task.action_scorer(bonus=predict.bonus).score(predict)"
            )
        given = predict(self._world.sensor.observe(self._states), self._actions.copy())
        predictions = self._range.checked(given, self._states)
        summary = error_summary(self._sample, self._values, predictions - self._values)
        return ActionScore(**summary, oracle_error=self.oracle_error), predictions
