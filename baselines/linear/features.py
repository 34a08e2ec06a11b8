"""Sparse feature maps on a square lattice: (n, 2) states to (n, d) rows that sum to 1."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import ndimage, sparse

from gym_walls.arrays import Floats, Ints, States, as_floats
from gym_walls.checks import number_between
from gym_walls.evaluation.contracts import UnsupportedData

MAX_CELLS = 4_000_000


class Tiles:
    """One-hot squares of side ``size``, laid from the low corner of ``bounds`` (x0, y0, x1, y1).

    A state outside the bounds counts as the nearest one inside.
    """

    # Cross-validation tries no lattice with fewer transitions than this to a cell.
    rows_per_cell = 5

    def __init__(self, bounds: Sequence[float], size: float) -> None:
        self.low, high = np.asarray(bounds, dtype=float).reshape(2, 2)
        self.size = number_between("size", size, 0, ends="()")
        counts = np.maximum(np.ceil((high - self.low) / size - 1e-9), 1)
        if counts.prod() > MAX_CELLS:
            raise ValueError(f"size {size} gives {counts.prod():.3g} cells; at most {MAX_CELLS:,}")
        self.shape = (int(counts[0]), int(counts[1]))
        self.width = self.shape[0] * self.shape[1]
        self._feature_of_cell: Ints = np.arange(self.width).reshape(self.shape)

    def __call__(self, states: States) -> sparse.csr_array:
        features, weights = self._active(self._positions(states))
        starts = np.arange(len(features) + 1) * features.shape[1]
        shape = (len(features), self.width)
        return sparse.csr_array((weights.ravel(), features.ravel(), starts), shape=shape)

    def restricted_to(self, states: States) -> Self:
        """A copy in which a cell with none of ``states`` shares the nearest cell that has some."""
        empty = np.ones(self.shape, dtype=bool)
        empty[self._cells(self._positions(states))] = False
        nearest = ndimage.distance_transform_edt(empty, return_distances=False, return_indices=True)
        restricted = copy.copy(self)
        restricted.width = int((~empty).sum())
        restricted._feature_of_cell = (np.cumsum(~empty) - 1).reshape(self.shape)[tuple(nearest)]
        return restricted

    def _positions(self, states: States) -> Floats:
        """(2, n) coordinates in cells."""
        points = as_floats(states)
        if points.shape[1:] != (2,):
            raise UnsupportedData(f"a lattice needs (n, 2) positions, got shape {points.shape}")
        if not np.isfinite(points).all():
            raise ValueError("states must be finite")
        return np.array(
            [
                np.clip((points[:, axis] - self.low[axis]) / self.size, 0, cells - 1e-6)
                for axis, cells in enumerate(self.shape)
            ]
        )

    @staticmethod
    def _cells(positions: Floats) -> tuple[Ints, Ints]:
        return positions[0].astype(np.int64), positions[1].astype(np.int64)

    def _active(self, positions: Floats) -> tuple[Ints, Floats]:
        """(n, k) the features that each state switches on, and their weights."""
        features = self._feature_of_cell[self._cells(positions)][:, None]
        return features, np.ones(features.shape)


class RadialBases(Tiles):
    """A bell (1 − r²)³ at each cell's centre, reaching 1.5 cells, normalised to sum to 1."""

    rows_per_cell = 40

    def _active(self, positions: Floats) -> tuple[Ints, Floats]:
        around = np.array(self._cells(positions))[:, :, None] + np.arange(-1, 2)
        across, up = ((around + 0.5 - positions[:, :, None]) / 1.5) ** 2
        height = np.maximum(1 - across[:, :, None] - up[:, None, :], 0).reshape(-1, 9)
        bells = height * height * height
        padded = np.pad(self._feature_of_cell, 1, mode="edge")
        features = padded[around[0, :, :, None] + 1, around[1, :, None, :] + 1]
        return features.reshape(-1, 9), bells / bells.sum(axis=1, keepdims=True)
