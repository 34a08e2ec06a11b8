"""How wrong an estimate is, and where. ``docs/scores.md`` defines every figure."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, States, as_floats, as_states, frozen
from ..world.dynamics import dynamics_of
from ..world.policies import Policy, sample_actions
from ..world.world import World
from .contracts import Diverged, Predict
from .leakage import LeakageGauge
from .wall_geometry import Bands, wall_distances

SCALARS = (
    "msve",
    "relative_msve",
    "bias",
    "oracle_error",
    "dirichlet",
    "mixed_loss",
    "leakage",
    "sampling_error",
    "least_msve",
)
PROFILES = ("wall_distance", "wall_msve", "leakage_depth", "leakage_profile")

# True values can be costly, so the extra ones are rationed as shares of the evaluation states.
MOVES_SHARE = 3 / 8
CROSSINGS_SHARE = 1 / 16  # two values each


@dataclass(frozen=True, kw_only=True)
class Score:
    """The error of one estimate, where error means estimate minus true value."""

    msve: float
    relative_msve: float  # over the variance of the true value; NaN if that is 0
    bias: float  # the mean signed error
    oracle_error: float  # the RMS error of the true values themselves
    dirichlet: float  # half the mean squared change in the error over one step
    mixed_loss: float  # gamma × dirichlet + (1 − gamma) × msve
    leakage: float  # the share of the jump at a wall that has crossed it; NaN with no jump
    sampling_error: float
    least_msve: float
    wall_distance: tuple[float, ...] = field(repr=False)
    wall_msve: tuple[float, ...] = field(repr=False)  # at each wall_distance
    leakage_depth: tuple[float, ...] = field(repr=False)
    leakage_profile: tuple[float, ...] = field(repr=False)  # at each leakage_depth

    def scalars(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in SCALARS}

    def profiles(self) -> dict[str, list[float]]:
        return {name: list(getattr(self, name)) for name in PROFILES}


class Scorer:
    """Scores estimates on fixed, equally weighted ``states`` (n, 2) with true ``values`` (n,).

    All that needs the layout, the policy or the oracle is done here, once. Afterwards a scorer
    holds only arrays, so it is cheap to send to another process.
    """

    def __init__(
        self,
        *,
        world: World,
        gamma: float,
        policy: Policy,
        states: ArrayLike,
        value: Callable[[States], Floats],
        oracle_error: float,
    ) -> None:
        layout, self._world = world.layout, world
        self.gamma = float(gamma)
        self.oracle_error = float(oracle_error)
        self._states = as_states(states)
        self._values = np.array(value(self.states), dtype=np.float64)
        n = len(self._states)

        # A random subset: every k-th point of a low-discrepancy set covers only part of the map.
        rng = np.random.default_rng(0)
        origins = np.sort(rng.choice(n, int(np.ceil(n * MOVES_SHARE)), replace=False))
        actions, _ = sample_actions(world.heading_policy(policy), self._states[origins], rng)
        landings, _, ended = dynamics_of(layout).step(self._states[origins], actions)
        moved = (landings != self._states[origins]).any(axis=1) & ~ended
        self._moves = len(origins)
        self._moved_from, self._ended_from = origins[moved], origins[ended]
        self._landings = landings[moved]
        self._landing_values = value(self._landings) if moved.any() else np.zeros(0)

        self._wall_bands = Bands(wall_distances(layout, self._states), layout.step_length)
        self._leakage = LeakageGauge.build(
            layout,
            self._states,
            self._values,
            value,
            oracle_error=self.oracle_error,
            max_crossings=int(np.ceil(n * CROSSINGS_SHARE)),
        )

    @property
    def states(self) -> States:
        """(n, 2) the evaluation states, read-only."""
        return frozen(self._states)

    @property
    def weights(self) -> Floats:
        """(n,) their weights, which sum to 1."""
        return np.full(len(self._states), 1 / len(self._states))

    @property
    def values(self) -> Floats:
        """(n,) their true values, read-only."""
        return frozen(self._values)

    def score(self, predict: Predict | Iterator[tuple[int, Predict]]) -> Score:
        """Score a predictor, or the last checkpoint of an evaluator that yields them."""
        return self.evaluate(predict)[0]

    def evaluate(self, predict: Predict | Iterator[tuple[int, Predict]]) -> tuple[Score, Floats]:
        """The score and the (n,) predictions at ``states``, from one call of ``predict``."""
        estimates = _ask(predict, self._world, np.concatenate([self._states, self._landings]))
        predictions, at_landings = np.split(estimates, [len(self._states)])
        return self._score(predictions, at_landings), predictions

    def score_values(self, predictions: Any) -> Score:
        """Score (n,) predictions at ``states``. ``dirichlet`` and ``mixed_loss`` are NaN."""
        return self._score(checked_predictions(predictions, self._states), None)

    def predictions(self, predict: Predict | Iterator[tuple[int, Predict]]) -> Floats:
        """(n,) the checked predictions at ``states``."""
        return _ask(predict, self._world, self._states)

    def msve(self, predict: Predict | Iterator[tuple[int, Predict]]) -> float:
        """The MSVE alone, for learning curves."""
        return sum_of_squares(self.predictions(predict) - self._values) / len(self._values)

    def _score(self, predictions: Floats, at_landings: Floats | None) -> Score:
        errors = predictions - self._values
        msve = sum_of_squares(errors) / len(errors)
        dirichlet = np.nan if at_landings is None else self._dirichlet(errors, at_landings)
        gauge = self._leakage
        leakage, profile = gauge.measure(errors) if gauge else (np.nan, np.zeros(0))
        return Score(
            msve=msve,
            relative_msve=msve / self._variance(),
            bias=float(errors.mean()),
            oracle_error=self.oracle_error,
            dirichlet=dirichlet,
            mixed_loss=self.gamma * dirichlet + (1 - self.gamma) * msve,
            leakage=leakage,
            sampling_error=float(np.std(errors**2) / np.sqrt(len(errors))),
            least_msve=np.nan,
            wall_distance=tuple(self._wall_bands.centres.tolist()),
            wall_msve=tuple(self._wall_bands.means(errors**2).tolist()),
            leakage_depth=tuple(gauge.depths.tolist()) if gauge else (),
            leakage_profile=tuple(profile.tolist()),
        )

    def _variance(self) -> float:
        """The variance of the true value, or NaN if all of it is the solver's rounding."""
        variance = float(self._values.var())
        return variance if variance > 1e-12 * np.mean(self._values**2) else np.nan

    def _dirichlet(self, errors: Floats, at_landings: Floats) -> float:
        # A blocked move changes nothing, and after termination the error is 0.
        changes = at_landings - self._landing_values - errors[self._moved_from]
        total = sum_of_squares(np.concatenate([changes, errors[self._ended_from]]))
        return total / (2 * self._moves)


def _ask(predict: Predict | Iterator[tuple[int, Predict]], world: World, states: States) -> Floats:
    if isinstance(predict, Iterator):
        last = deque(predict, maxlen=1)
        if not (last and isinstance(last[0], tuple | list) and len(last[0]) == 2):
            raise ValueError("an evaluator that yields must yield (updates, predict) pairs")
        predict = last[0][1]
    if not callable(predict):
        raise TypeError(
            f"expected a function from (n, 2) states to (n,) values, got {type(predict).__name__}"
        )
    return checked_predictions(predict(world.sensor.observe(states)), states)


def checked_predictions(predictions: Any, states: States) -> Floats:
    """A fresh (n,) array of finite predictions for (n, 2) ``states``, or an error."""
    n = len(states)
    if predictions is None:
        raise ValueError(f"predictions must have shape ({n},) or ({n}, 1), got None")
    values = as_floats(predictions)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(f"predictions must have shape ({n},) or ({n}, 1), got {values.shape}")
    values = values.flatten()  # a copy, because a predictor may reuse its buffer
    if (bad := ~np.isfinite(values)).any():
        x, y = states[bad.argmax()]
        raise Diverged(
            f"{bad.sum()} of {n} predictions are not finite, "
            f"such as {values[bad.argmax()]} at ({x:g}, {y:g})"
        )
    return values


def sum_of_squares(errors: Floats) -> float:
    """The sum of squares; an overflow counts as divergence."""
    with np.errstate(over="ignore"):
        total = float(np.sum(errors**2))
    if not np.isfinite(total):
        raise Diverged(f"errors of up to {np.abs(errors).max():.3g} overflow when squared")
    return total
