"""Solving the learned model, and reading its values at any state."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from gym_walls.arrays import Bools, Floats, States, as_floats, as_states
from gym_walls.evaluation.fixed_point import solve

from .backups import Terrain, back_up, first_seen, transition_rows
from .grid import Grid
from .outcomes import OutcomeMap, nearest_landings

NEIGHBOURS = 6  # a state is in a terminal zone if this many nearest landing points are
FAR_NEIGHBOURS = 64  # beside a thin wall, the nearest few may all be behind it
REACH = 1.0  # in steps: how far from the data free space is taken to extend
LEAST_OPENNESS = 0.05  # a state with fewer of its moves free is taken to be inside a learned wall
_POINTS_AT_ONCE = 1024


def map_terrain(grid: Grid, moves: Floats, walls: Floats, landings: KDTree) -> Terrain:
    """Free space is what can see a nearby landing point; the rest is solid or unknown."""
    nodes = grid.nodes.reshape(-1, 2)
    free = _in_sight(landings, nodes, walls, 1)[0]
    free[~free] = _in_sight(landings, nodes[~free], walls, FAR_NEIGHBOURS)[0]
    near_wall = np.zeros(grid.shape, dtype=bool)
    for x, y, dx, dy in walls:
        count = int(np.hypot(dx, dy) / grid.spacing * 2) + 2
        near_wall[grid.cells(np.linspace((x, y), (x + dx, y + dy), count))] = True
    near_wall = ndimage.binary_dilation(near_wall, np.ones((3, 3), dtype=bool))
    node_of_cell = np.where(free, np.cumsum(free) - 1, -1).reshape(grid.shape)
    return Terrain(grid, moves, walls, node_of_cell, near_wall)


@dataclass(frozen=True, eq=False)
class FittedWorld:
    """The learned world. Its own coordinates are (state − ``origin``) / ``step``."""

    origin: Floats
    step: float
    terrain: Terrain
    outcomes: OutcomeMap
    landings: KDTree
    terminal: Bools  # whether each landing point ended its episode
    gamma: float
    policy: Callable[[States], Floats]

    def with_policy(self, points: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Chunks of (n, 2) points, each with its (n, 360) action probabilities."""
        for chunk in np.array_split(points, 1 + len(points) // _POINTS_AT_ONCE):
            policy = np.array(self.policy(as_states(self.origin + chunk * self.step)), order="C")
            policy /= policy.sum(axis=1, keepdims=True)  # an excess would grow by 1 / (1 − γ)
            yield np.ascontiguousarray(chunk), policy

    def solve(self) -> ModelValue:
        """Solve the Bellman equation at the nodes."""
        free = self.terrain.node_of_cell >= 0
        size = int(free.sum())
        blocks, stays = [], []
        for points, probabilities in self.with_policy(self.terrain.grid.nodes[free]):
            data, columns, starts, stay = transition_rows(self.terrain, points, probabilities, size)
            blocks.append(sparse.csr_array((data, columns, starts), shape=(len(points), size)))
            stays.append(stay)
        moving, staying = sparse.vstack(blocks, format="csr"), np.concatenate(stays)
        rewards, going = self.outcomes.means[free].T
        diagonal = 1 - self.gamma * staying
        values = solve(
            lambda v: diagonal * v - self.gamma * (moving @ (going * v)),
            moving @ rewards + staying * self.outcomes.staying_rewards[free],
            lambda v: v / diagonal,
        )
        return ModelValue(self, values)


@dataclass(frozen=True, eq=False, repr=False)
class ModelValue:
    """A function from (n, 2) states to their (n,) values in the model."""

    model: FittedWorld
    node_values: Floats

    @property
    def walls(self) -> Floats:
        """(k, 2, 2) the two ends of each learned wall, in the states' coordinates."""
        ends = self.model.terrain.walls.reshape(-1, 2, 2).cumsum(axis=1)
        return np.asarray(self.model.origin + ends * self.model.step)

    @property
    def moves(self) -> Floats:
        """(360, 2) the learned displacement of each action."""
        return self.model.terrain.moves * self.model.step

    def __call__(self, states: States) -> Floats:
        model = self.model
        points = (as_floats(as_states(states)) - model.origin) / model.step
        if not np.isfinite(points).all():
            raise ValueError("states must be finite")
        if not len(points):
            return np.empty(0)
        values, openness = self._back_up(points)

        # A true state can fall just behind a learned wall, or far from all data.
        if (lost := openness < LEAST_OPENNESS).any():
            stand_ins = _in_sight(model.landings, points[lost], model.terrain.walls, FAR_NEIGHBOURS)
            values[lost] = self._back_up(stand_ins[1])[0]
        if model.terminal.any():
            nearest = nearest_landings(model.landings, points, NEIGHBOURS)
            values[model.terminal[nearest].all(axis=1)] = 0
        return values

    def _back_up(self, points: Floats) -> tuple[Floats, Floats]:
        model = self.model
        parts = [
            back_up(model.terrain, model.outcomes, self.node_values, model.gamma, *chunk)
            for chunk in model.with_policy(points)
        ]
        values, openness = map(np.concatenate, zip(*parts, strict=True))
        return values, openness


def _in_sight(landings: KDTree, points: Floats, walls: Floats, count: int) -> tuple[Bools, Floats]:
    """Whether each point sees one of its nearest landing points, and that one, or the nearest."""
    nearby = landings.data[nearest_landings(landings, points, count)]
    seen = first_seen(points, nearby, walls, REACH)
    return seen >= 0, nearby[np.arange(len(points)), np.maximum(seen, 0)]
