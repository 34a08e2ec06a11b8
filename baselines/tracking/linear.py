"""Linear TD(0) that learns at every step, with a fixed step size or with IDBD."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from gym_walls.arrays import Floats, Observations, as_floats
from gym_walls.checks import finite_number, number_between
from gym_walls.compiled import kernel
from gym_walls.evaluation.contracts import Encode
from gym_walls.evaluation.fixed_point import Matrix, Transitions, feature_matrix

from .learner import OnlineLearner


class OnlineTD(OnlineLearner):
    """Estimates ``offset + features(states) @ weights``, for dense or sparse (n, d) features.

    ``weights`` start at 0 unless given. With a ``meta_step`` μ above 0, IDBD gives each feature a
    step size of its own. With δ the importance-weighted TD error and ρ the ratio, in order:

        β += μδxh;  α = exp(β);  w += αδx;  h = h·max(0, 1 − αρx²) + αδx
    """

    def __init__(
        self,
        features: Encode,
        *,
        step_size: float = 0.1,
        meta_step: float = 0.0,
        weights: ArrayLike | None = None,
        offset: float = 0.0,
    ) -> None:
        self.features, self.offset = features, finite_number("offset", offset)
        self.meta_step = number_between("meta_step", meta_step, 0)
        self._first_step_size = number_between("step_size", step_size, 0)
        self._begin(np.zeros(0) if weights is None else as_floats(weights).copy())

    def predict(self, states: Observations) -> Floats:
        """(n,) values at (n, ...) observations."""
        return np.asarray(self._encode(states) @ self.weights + self.offset)

    def _begin(self, weights: Floats) -> None:
        self.weights, self.traces = weights, np.zeros(weights.shape)
        self.step_sizes = np.full(weights.shape, self._first_step_size)

    def _encode(self, states: Observations) -> Matrix:
        encoded = feature_matrix(self.features, states)
        if not self.weights.size:  # only now is the number of features known
            self._begin(np.zeros(encoded.shape[1]))
        for part in (self.weights, self.step_sizes, self.traces):
            if part.shape != encoded.shape[1:]:
                raise ValueError(f"{encoded.shape[1]} features need as many weights: {part.shape}")
        return encoded

    def _learn(self, steps: Transitions) -> Floats:
        rows = sparse.csr_array(self._encode(np.concatenate([steps.states, steps.next_states])))
        if self.meta_step and not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()  # IDBD is not linear in a feature, so each has to appear once
        rewards = steps.rewards - (1 - steps.discounts) * self.offset
        return self.offset + _learn(
            (self.weights, self.step_sizes, self.traces),
            (rows.indptr, rows.indices, rows.data),
            np.column_stack([rewards, steps.discounts, steps.ratios]),
            self.meta_step,
        )


@kernel
def _learn(
    state: tuple[Floats, Floats, Floats],
    rows: tuple[NDArray[Any], NDArray[Any], Floats],
    steps: Floats,
    meta_step: float,
) -> Floats:
    """``rows`` is a CSR matrix of the n states' features, followed by the n next states'."""
    (weights, step_sizes, traces), (starts, columns, entries) = state, rows
    values = np.zeros(len(steps))
    for here in range(len(steps)):
        there, next_value = here + len(steps), 0.0
        for k in range(starts[here], starts[here + 1]):
            values[here] += weights[columns[k]] * entries[k]
        for k in range(starts[there], starts[there + 1]):
            next_value += weights[columns[k]] * entries[k]
        reward, discount, ratio = steps[here, 0], steps[here, 1], steps[here, 2]
        error = ratio * (reward + discount * next_value - values[here])
        for k in range(starts[here], starts[here + 1]):
            i, x = columns[k], entries[k]
            if meta_step:
                step_sizes[i] *= np.exp(meta_step * error * x * traces[i])
                kept = max(0.0, 1 - step_sizes[i] * ratio * x * x)
                traces[i] = kept * traces[i] + step_sizes[i] * error * x
            weights[i] += step_sizes[i] * error * x
    return values
