"""Online logistic regression, whose step sizes IDBD can learn."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from gym_walls.arrays import Floats, as_floats
from gym_walls.checks import number_between, whole_number
from gym_walls.compiled import kernel
from gym_walls.evaluation.contracts import Diverged


class LogisticIDBD:
    """Predicts y = σ(w·x), with a step size α = exp(β) for each feature. With δ = z − y, in order:

        β += μδxh;  α = exp(β);  w += αδx;  h = h(1 − αx²y(1 − y)) + αδx

    ``meta_step`` is μ. At 0, its default, every step size stays at ``step_size``.
    """

    def __init__(self, features: int = 1, *, step_size: float, meta_step: float = 0.0) -> None:
        self.meta_step = number_between("meta_step", meta_step, 0)
        self.weights = np.zeros(whole_number("features", features))
        self.step_sizes = np.full(features, number_between("step_size", step_size, 0))
        self.traces = np.zeros(features)  # h, the slope of each weight in its own β

    def predict(self, inputs: ArrayLike) -> Floats:
        """(n,) the probability of a 1 for (n, features) inputs."""
        return np.asarray(expit(self._rows(inputs) @ self.weights))

    def learn(self, inputs: ArrayLike, targets: ArrayLike) -> Floats:
        """Learn from (n, features) inputs and (n,) targets in order.

        Returns (n,) the cross-entropy of each prediction, made before its target was seen.
        """
        rows, labels = self._rows(inputs), as_floats(targets)
        if labels.shape != (len(rows),):
            raise ValueError(f"targets must have shape ({len(rows)},), got {labels.shape}")
        if not ((labels >= 0) & (labels <= 1)).all():
            raise ValueError("targets must be from 0 to 1")
        state = self.weights, self.step_sizes, self.traces
        losses = _learn(*state, self.meta_step, rows, np.ascontiguousarray(labels))
        if not (np.isfinite(losses).all() and np.isfinite(state).all()):
            raise Diverged("the weights are no longer finite: lower meta_step or step_size")
        return losses

    def _rows(self, inputs: ArrayLike) -> Floats:
        rows = as_floats(inputs)
        if rows.ndim != 2 or rows.shape[1] != len(self.weights):
            raise ValueError(f"inputs must have shape (n, {len(self.weights)}), got {rows.shape}")
        if not np.isfinite(rows).all():
            raise ValueError("inputs must be finite")
        return np.ascontiguousarray(rows)


@kernel
def _learn(
    weights: Floats, steps: Floats, traces: Floats, meta_step: float, rows: Floats, targets: Floats
) -> Floats:
    losses = np.empty(len(rows))
    for row in range(len(rows)):
        logit = 0.0
        for i in range(len(weights)):
            logit += weights[i] * rows[row, i]
        odds = np.exp(-abs(logit))  # of the less likely outcome, so that nothing overflows
        y = (1.0 if logit > 0 else odds) / (1 + odds)
        losses[row] = max(logit, 0.0) + np.log1p(odds) - targets[row] * logit
        error = targets[row] - y
        for i in range(len(weights)):
            x = rows[row, i]
            if meta_step:
                steps[i] *= np.exp(meta_step * error * x * traces[i])
            weights[i] += steps[i] * error * x
            traces[i] = traces[i] * (1 - steps[i] * x * x * y * (1 - y)) + steps[i] * error * x
    return losses
