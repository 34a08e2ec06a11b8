"""The linear TD(λ) fixed point of a batch of transitions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gcrotmk, splu

from ..arrays import Bools, Floats, Observations, as_floats, as_observations
from ..data.dataset import Dataset, accumulate_backwards
from .contracts import Diverged, Encode, UnsupportedData

Matrix: TypeAlias = Any  # (n, d), a NumPy array or a SciPy sparse array

DEFAULT_RIDGE = 1e-3


@dataclass(frozen=True)
class Transitions:
    """What linear TD reads from a dataset: (n, ...) states and next states, and the rest (n,)."""

    states: Observations
    next_states: Observations
    rewards: Floats
    discounts: Floats  # 0 at termination
    ratios: Floats
    continues: Bools  # whether the next row belongs to the same episode

    @classmethod
    def of(cls, data: Dataset, *, corrected: bool = True) -> Transitions:
        return cls(
            data.states_at(slice(None)),
            data.states_at(slice(None), 1),
            data.rewards,
            np.where(data.terminated, 0.0, data.gamma),
            data.ratios if corrected else np.ones(len(data)),
            ~(data.terminated | data.truncated),
        )

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, rows: Bools) -> Transitions:
        return Transitions(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def mean_value(self) -> float:
        """The fixed point when every state has the same value."""
        stopping = float(self.ratios @ (1 - self.discounts))
        if stopping == 0:
            raise UnsupportedData(
                "these transitions fix no value: the target policy takes none of their actions, "
                "or gamma is 1 and none of them terminates"
            )
        return float(self.ratios @ self.rewards) / stopping

    def traced(self, errors: Floats, decay: Floats) -> Floats:
        """(n,) importance-weighted TD ``errors``, summed forward from each row at ``decay``."""
        sums = (self.ratios * errors)[:, None]
        accumulate_backwards(sums, self.discounts * self.continues * decay)
        return sums[:, 0]


@dataclass(frozen=True)
class LinearValue:
    """``offset + encode(states) @ weights``, as a function from (n, ...) states to (n,) values."""

    encode: Encode
    weights: Floats
    offset: float

    def __call__(self, states: Observations) -> Floats:
        return np.asarray(self.offset + feature_matrix(self.encode, states) @ self.weights)


def feature_matrix(encode: Encode, states: Observations) -> Matrix:
    """(n, d) features of the states, checked, and sparse if ``encode`` makes them so."""
    encoded = encode(as_observations(states))
    is_sparse = sparse.issparse(encoded)
    features: Matrix = sparse.csr_array(encoded, dtype=float) if is_sparse else as_floats(encoded)
    if features.ndim != 2 or features.shape[0] != len(states):
        raise ValueError(f"features must have shape ({len(states)}, d), got {features.shape}")
    if not np.isfinite(features.data if is_sparse else features).all():
        raise Diverged("the features are not finite")
    return features


def fixed_point(
    encode: Encode, batch: Transitions, *, lam: float = 0.0, ridge: float = DEFAULT_RIDGE
) -> LinearValue:
    """Solve LSTD(λ). ``ridge``, in visits, pulls the values towards the batch's mean value.

    The equations are Φᵀ traced(r + γΦ′w − Φw) = ridge · w. With traces their matrix is dense, so
    it is never formed: each product is one backward pass over the transitions.
    """
    if not 0 <= lam <= 1:
        raise ValueError(f"lam must be between 0 and 1, got {lam}")
    here, there = (feature_matrix(encode, points) for points in (batch.states, batch.next_states))
    size = here.shape[1]
    offset, decay = batch.mean_value, lam * batch.ratios
    drops = here - sparse.diags_array(batch.discounts) @ there
    weighted = (sparse.diags_array(batch.ratios) @ here).T
    penalty = ridge * sparse.eye_array(size)

    def traced_product(weights: Floats) -> Floats:
        return np.asarray(here.T @ batch.traced(drops @ weights, decay) + ridge * weights)

    product = traced_product if lam else (sparse.csr_array(weighted @ drops) + penalty).dot
    target = here.T @ batch.traced(batch.rewards - (1 - batch.discounts) * offset, decay)
    return LinearValue(encode, solve(product, target, gram_solver(weighted @ here, ridge)), offset)


def gram_solver(gram: Matrix, ridge: float) -> Callable[[Floats], Floats]:
    """Multiplication by the inverse of a (d, d) Gram matrix plus ``ridge``, even if singular."""
    matrix = sparse.csc_array(gram)
    diagonal = matrix.diagonal()
    floor = ridge + 1e-12 * diagonal + (diagonal == 0)
    return splu(sparse.csc_array(matrix + sparse.diags_array(floor)), "MMD_AT_PLUS_A").solve


def solve(
    product: Callable[[Floats], Floats], target: Floats, precondition: Callable[[Floats], Floats]
) -> Floats:
    """The x with ``product(x) = target``, given an approximate inverse of ``product``."""
    shape = (len(target), len(target))
    operator, inverse = (LinearOperator(shape, f, dtype=float) for f in (product, precondition))
    solution, unfinished = gcrotmk(operator, target, M=inverse, rtol=1e-7, maxiter=300)
    if unfinished:
        raise Diverged("the Bellman equations have no solution that the solver could find")
    return np.asarray(solution)
