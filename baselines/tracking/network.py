"""A small tanh network that learns by TD(0) at every step, and can first be trained offline."""

import numpy as np
from numpy.typing import ArrayLike

from gym_walls.arrays import Floats, Ints, States, as_floats, as_states
from gym_walls.checks import number_between, whole_number
from gym_walls.compiled import kernel
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.evaluation.fixed_point import Transitions

from .learner import OnlineLearner

BATCH = 16
PEAK_LEARNING_RATE = 0.01


class OnlineNetwork(OnlineLearner):
    """Two tanh layers of ``width`` units, updated by plain gradient steps of ``step_size``.

    ``bounds``, (x0, y0, x1, y1), is the box that is scaled to [-1, 1]² for input.
    """

    def __init__(
        self, bounds: ArrayLike, *, step_size: float = 1e-4, width: int = 16, seed: int = 0
    ) -> None:
        box = as_floats(bounds)
        if box.shape != (4,) or not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
            raise ValueError(f"bounds must be (x0, y0, x1, y1) with x0 < x1, y0 < y1, got {box}")
        self._centre, self._half = (box[2:] + box[:2]) / 2, (box[2:] - box[:2]) / 2
        self.step_size = number_between("step_size", step_size, 0)
        width = whole_number("width", width)
        self._rng = np.random.default_rng(seed)
        # Rows: the first layer's x, y and bias; the second's weights and bias; the output's.
        self.weights = np.zeros((width + 6, width))
        self.weights[:3] = self._rng.normal(size=(3, width))
        self.weights[3:-3] = self._rng.normal(size=(width, width)) / np.sqrt(width)
        self.weights[-2] = self._rng.normal(size=width) / np.sqrt(width)

    def predict(self, states: States) -> Floats:
        """(n,) values at (n, 2) positions."""
        return _predict(self.weights, self._inputs(states))

    def converge(self, data: Dataset, updates: int) -> None:
        """Seek TD's fixed point: Adam on shuffled transitions, with a rate that falls to 0."""
        self._train(Transitions.of(data), updates)

    def regress(self, states: States, values: ArrayLike, updates: int) -> None:
        """Fit (n,) given values at (n, 2) states, in the same way."""
        targets = as_floats(values)
        if targets.shape != (len(states),) or not len(targets):
            raise ValueError(f"expected a value for each of {len(states)} states: {targets.shape}")
        ones = np.ones_like(targets)
        self._train(Transitions(states, states, targets, 0 * ones, ones, ones == 0), updates)

    def _learn(self, steps: Transitions) -> Floats:
        return _learn(self.weights, self._table(steps), float(self.step_size))

    def _train(self, steps: Transitions, updates: int) -> None:
        rows = self._rng.integers(
            len(steps.rewards), size=(whole_number("updates", updates), BATCH)
        )
        _adam(self.weights, self._table(steps), rows)

    def _inputs(self, states: States) -> Floats:
        if np.shape(states)[1:] != (2,):
            raise UnsupportedData(f"states must be positions of shape (n, 2): {np.shape(states)}")
        return (as_states(states) - self._centre) / self._half

    def _table(self, steps: Transitions) -> Floats:
        """(n, 7) x, y, the next x and y, reward, discount and ratio: a row is one memory read."""
        places = self._inputs(steps.states), self._inputs(steps.next_states)
        return np.column_stack([*places, steps.rewards, steps.discounts, steps.ratios])


@kernel
def _forward(weights: Floats, x: float, y: float, hidden: Floats) -> float:
    """The value at (x, y), leaving the two layers' activity in (2, width) ``hidden``."""
    width = weights.shape[1]
    for j in range(width):
        # tanh, by way of the much faster exp
        hidden[0, j] = 1 - 2 / (
            1 + np.exp(2 * (weights[0, j] * x + weights[1, j] * y + weights[2, j]))
        )
        hidden[1, j] = weights[-3, j]
    for i in range(width):
        activity = hidden[0, i]
        for j in range(width):
            hidden[1, j] += activity * weights[3 + i, j]
    value: float = weights[-1, 0]
    for j in range(width):
        hidden[1, j] = 1 - 2 / (1 + np.exp(2 * hidden[1, j]))
        value += hidden[1, j] * weights[-2, j]
    return value


@kernel
def _td_step(weights: Floats, row: Floats, hidden: Floats, scale: float, into: Floats) -> float:
    """Add ``scale`` times the TD update to ``into``, which may be ``weights``; return the value."""
    x, y, reward, discount, ratio = row[0], row[1], row[4], row[5], row[6]
    target = reward + (discount * _forward(weights, row[2], row[3], hidden) if discount else 0.0)
    value = _forward(weights, x, y, hidden)
    push = scale * ratio * (target - value)
    width = weights.shape[1]
    into[-1, 0] += push
    for j in range(width):
        activity = hidden[1, j]
        hidden[1, j] = push * weights[-2, j] * (1 - activity * activity)
        into[-2, j] += push * activity
        into[-3, j] += hidden[1, j]
    for i in range(width):
        activity, back = hidden[0, i], 0.0
        for j in range(width):
            back += weights[3 + i, j] * hidden[1, j]
        for j in range(width):
            into[3 + i, j] += activity * hidden[1, j]
        back *= 1 - activity * activity
        into[0, i] += back * x
        into[1, i] += back * y
        into[2, i] += back
    return value


@kernel
def _predict(weights: Floats, inputs: Floats) -> Floats:
    hidden, values = np.empty((2, weights.shape[1])), np.empty(len(inputs))
    for row in range(len(inputs)):
        values[row] = _forward(weights, inputs[row, 0], inputs[row, 1], hidden)
    return values


@kernel
def _learn(weights: Floats, table: Floats, step_size: float) -> Floats:
    hidden, values = np.empty((2, weights.shape[1])), np.empty(len(table))
    for row in range(len(table)):
        values[row] = _td_step(weights, table[row], hidden, step_size, weights)
    return values


@kernel
def _adam(weights: Floats, table: Floats, batches: Ints) -> None:
    hidden = np.empty((2, weights.shape[1]))
    total, mean, square = np.zeros(weights.shape), np.zeros(weights.shape), np.zeros(weights.shape)
    for update in range(len(batches)):
        for row in batches[update]:
            _td_step(weights, table[row], hidden, 1 / BATCH, total)
        rate = PEAK_LEARNING_RATE * (1 - update / len(batches))
        rate *= np.sqrt(1 - 0.999 ** (update + 1.0)) / (1 - 0.9 ** (update + 1.0))
        for i in range(weights.shape[0]):
            for j in range(weights.shape[1]):
                mean[i, j] += 0.1 * (total[i, j] - mean[i, j])
                square[i, j] += 0.001 * (total[i, j] ** 2 - square[i, j])
                weights[i, j] += rate * mean[i, j] / (np.sqrt(square[i, j]) + 1e-8)
                total[i, j] = 0
