"""From observations to a network's inputs: an embedding or a projection, and then scaling."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_walls.arrays import Observations, as_floats
from gym_walls.evaluation.contracts import Encode

from ..observations import PrincipalComponents, Visits, flat, in_chunks

Singles: TypeAlias = NDArray[np.float32]
Scaling: TypeAlias = Literal["standard", "unit"]

_MOST_TABULATED = 64  # numbers in an observation; larger ones are scaled each time they are drawn


@dataclass(frozen=True, eq=False)
class Inputs:
    """Turns (m, *shape) observations into (m, d) inputs: (their features − shift) / scale."""

    shape: tuple[int, ...]
    encode: Encode | None
    shift: NDArray[Any]  # (d,)
    scale: NDArray[Any]  # (d,)

    def __call__(self, states: ArrayLike | Visits) -> Singles:
        return in_chunks(lambda part: self.scaled(_features(self.encode, part)), states, self.shape)

    def scaled(self, features: NDArray[Any]) -> Singles:
        with np.errstate(all="ignore"):  # a diverged embedding shows as a diverged run
            return np.ascontiguousarray((features - self.shift) / self.scale, np.float32)


def fit_inputs(
    visits: Visits, encode: Encode | None, scaling: Scaling, components: int | None
) -> tuple[Inputs, Singles | None]:
    """Inputs scaled for a dataset, and (visits, d) their table, unless that would be too large."""
    jointly = encode is None and visits.are_pictures
    if encode is None and components is not None and visits.size > components:
        encode, jointly = PrincipalComponents.of(visits, components), True
    if encode is None and visits.size > _MOST_TABULATED:
        shift, scale = _shift_and_scale(flat(visits.sample()), scaling, jointly)
        return Inputs(visits.shape, None, shift.astype(np.float32), scale.astype(np.float32)), None
    features = in_chunks(partial(_features, encode), visits, visits.shape)
    inputs = Inputs(visits.shape, encode, *_shift_and_scale(features, scaling, jointly))
    return inputs, inputs.scaled(features)


def _shift_and_scale(
    features: NDArray[Any], scaling: Scaling, jointly: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """(d,) each, for (m, d) features. Scaled ``jointly``, one that hardly varies stays small."""
    columns = features.T.astype(np.float64, order="C")  # NumPy is slow along a short last axis
    with np.errstate(all="ignore"):
        span = np.ptp(columns, axis=1)
        if jointly:
            span[:] = span.max()
        if scaling == "unit":
            shift, scale = columns.min(axis=1), span
        else:
            shift, variance = columns.mean(axis=1), columns.var(axis=1)
            scale = np.sqrt(variance.mean() if jointly else variance)
    return shift, np.where(span == 0, 1.0, scale)


def _features(encode: Encode | None, states: Observations) -> NDArray[Any]:
    features = flat(states) if encode is None else as_floats(encode(states))
    if features.ndim != 2 or len(features) != len(states) or features.shape[1] == 0:
        raise ValueError(
            f"an embedding must turn {states.shape} states into ({len(states)}, d) features, "
            f"got shape {features.shape}"
        )
    return features
