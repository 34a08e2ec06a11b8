"""Reading observations of any shape, without holding a dataset's pictures twice or as floats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gym_walls.arrays import Floats, Ints, Observations, as_observations
from gym_walls.data.dataset import Dataset

_CHUNK_ROWS = 4096  # few enough for a network's hidden layers to stay in the cache
_CHUNK_NUMBERS = 2**22
_FEWEST_SAMPLED = 1024
_LONGEST_AXIS = 36  # of a picture whose principal components are taken as it is


class Visits:
    """Each visited state once: an episode's rows, then its final state. Indexing reads them."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self.shape: tuple[int, ...] = data.state_shape  # of one observation
        self.size = prod(self.shape)
        self.are_pictures = data.states_at([0]).dtype == np.uint8 or len(self.shape) > 1
        ends, rows = data.episode_ends, np.arange(len(data), dtype=np.int32)
        episodes = np.repeat(np.arange(data.episodes, dtype=np.int32), data.episode_lengths)
        self.of_row = rows + episodes  # (n,) each row's state; its next state is the one after
        self._rows = np.insert(rows, ends + 1, ends)
        self._final = np.insert(np.zeros(len(data), dtype=np.int8), ends + 1, 1)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, visits: Ints | slice) -> Observations:
        return self._data.states_at(self._rows[visits], self._final[visits])

    def sample(self) -> Observations:
        """Evenly spaced visits, as many as fit in one chunk unless those are too few."""
        count = min(len(self), max(_rows_per_chunk(self.shape), _FEWEST_SAMPLED))
        return self[np.arange(count) * len(self) // count]


def in_chunks(
    function: Callable[[Observations], NDArray[Any]], observations: Any, shape: tuple[int, ...]
) -> NDArray[Any]:
    """``function`` of (m, *shape) ``observations``, of which it is given a few MB at a time."""
    rows = _rows_per_chunk(shape)
    starts = range(0, max(len(observations), 1), rows)
    return np.concatenate([function(_checked(observations[i : i + rows], shape)) for i in starts])


def flat(observations: Observations) -> NDArray[Any]:
    """(m, d) each observation's numbers."""
    return observations.reshape(len(observations), prod(observations.shape[1:]))


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """Maps (m, ...) observations to (m, k) coordinates along their directions of most variance."""

    mean: Floats  # (d,)
    basis: Floats  # (d, k)

    def __call__(self, observations: Observations) -> Floats:
        return np.asarray((flat(observations) - self.mean) @ self.basis)

    @staticmethod
    def of(visits: Visits, count: int) -> PrincipalComponents:
        """The leading ``count`` of them, or all if an observation has fewer numbers.

        A vector's entries are standardised first, since their units may differ. Pixels are not:
        that would magnify those that almost never change. A large picture is blurred and shrunk
        first, or a small moving object would spread its variance over thousands of directions.
        """
        shrink = [_shrinking(length) for length in visits.shape] if visits.are_pictures else []
        sample = in_chunks(partial(_along_axes, shrink), visits.sample(), visits.shape)
        shape, sample = sample.shape[1:], flat(sample).astype(np.float64)
        scale = np.ones(sample.shape[1])
        if not visits.are_pictures:
            scale = np.where(np.ptp(sample, axis=0) == 0, 1.0, sample.std(axis=0))
        sample -= sample.mean(axis=0)
        sample /= scale
        directions = (_leading_directions(sample, count) / scale[:, None]).T.reshape(-1, *shape)
        enlarge = [None if matrix is None else matrix.T for matrix in shrink]
        mean = flat(visits.sample()).mean(axis=0, dtype=np.float64)
        return PrincipalComponents(mean, flat(_along_axes(enlarge, directions)).T.copy())


def _shrinking(length: int) -> Floats | None:
    """(length, 36) weights that fall to 0 two new pixels away, or None for a short axis."""
    if length <= _LONGEST_AXIS:
        return None
    places = (np.arange(length) + 0.5) * _LONGEST_AXIS / length
    return np.maximum(1 - np.abs(places[:, None] - np.arange(_LONGEST_AXIS) - 0.5) / 2, 0)


def _along_axes(matrices: Sequence[Floats | None], pictures: NDArray[Any]) -> NDArray[Any]:
    """(m, ...) ``pictures`` with each axis multiplied by its matrix, if it has one."""
    with threadpool_limits(1, "blas"):
        for axis, matrix in enumerate(matrices, start=1):
            if matrix is not None:
                pictures = np.moveaxis(np.tensordot(pictures, matrix, (axis, 0)), -1, axis)
    return pictures


def _leading_directions(sample: Floats, count: int) -> Floats:
    """(d, count) orthonormal columns for centred (m, d) rows, by subspace iteration."""
    span = np.random.default_rng(0).normal(size=(sample.shape[1], count + 16))
    with threadpool_limits(1, "blas"):  # or the last bits would depend on the number of cores
        for _ in range(4):
            span = np.linalg.qr(sample.T @ (sample @ span))[0]
        inside = sample @ span
        directions: Floats = span @ np.linalg.eigh(inside.T @ inside)[1][:, ::-1][:, :count]
    return directions


def _rows_per_chunk(shape: tuple[int, ...]) -> int:
    return min(_CHUNK_ROWS, max(_CHUNK_NUMBERS // prod(shape), 1))


def _checked(given: Any, shape: tuple[int, ...]) -> Observations:
    observations = as_observations(given)
    if observations.shape[1:] != shape:
        wanted = ", ".join(map(str, ("n", *shape)))
        raise ValueError(
            f"states must have shape ({wanted}), as in the dataset, but each has shape "
            f"{observations.shape[1:]}"
        )
    return observations
