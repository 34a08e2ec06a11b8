"""The privileged embedding, which is shown the walls and pulls their two sides apart."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gym_walls.arrays import Floats, as_states
from gym_walls.checks import number_between
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Encode, require_positions
from gym_walls.world.layouts.layout import Layout

from .floor_graph import FloorGraph

ROOM_GAP = 0.5  # between sealed rooms, as a share of the square root of the free area
MAX_SWEEPS = 200
SETTLED = 0.01  # in grid cells: the largest move in a sweep at which the unfolding stops


@dataclass(frozen=True, kw_only=True)
class OracleEmbedding:
    """Unfold the layout, so that straight-line distances match walking distances. Privileged.

    It reads the walls, and neither the zones nor the data. About 800 points cover the free space,
    and stress majorisation moves them until their distances match the shortest walks as nearly as
    the plane allows. Sealed rooms slide apart. A state follows the nearest point that it can see. A
    maze whose branches do not fit in the plane is opened only in part.

    Args:
        alpha: The share of the way that each state moves. 0 is the identity.

    Raises:
        UnsupportedData: Unless states are positions, or if the layout needs over 4,000 points.
    """

    name: ClassVar[str] = "oracle"
    privileged: ClassVar[bool] = True

    alpha: float = 1.0

    def __post_init__(self) -> None:
        number_between("alpha", self.alpha, 0, 1)

    def __call__(self, data: Dataset | None = None, seed: int = 0, *, layout: Layout) -> Encode:
        if data is not None:
            require_positions(data, "the oracle embedding")
        return partial(_unfolding(layout).encode, alpha=self.alpha)


@dataclass(frozen=True, eq=False)
class _Unfolding:
    graph: FloorGraph
    shifts: Floats  # (m, 2) how far each node moves
    slopes: Floats  # (m, 2, 2) how that shift changes along x, and along y

    def encode(self, states: ArrayLike, alpha: float) -> Floats:
        points = as_states(states)
        node = self.graph.nearest(points)
        offsets = points - self.graph.nodes[node]
        shifts = self.shifts[node] + np.einsum("ni,nij->nj", offsets, self.slopes[node])
        return np.asarray(points + alpha * shifts)


@lru_cache(maxsize=16)
def _unfolding(layout: Layout) -> _Unfolding:
    graph = FloorGraph.of(layout)
    _, room_of = connected_components(graph.edges)
    places = graph.nodes.copy()
    placed = np.zeros(len(places), dtype=bool)
    gap = ROOM_GAP * np.sqrt(layout.free_space.area)
    for room in np.argsort(-np.bincount(room_of), kind="stable"):
        inside = room_of == room
        walking = dijkstra(graph.edges[inside][:, inside])
        places[inside] = _straightened(graph.nodes[inside], walking, SETTLED * graph.spacing)
        if placed.any():
            places[inside] = _slid_clear(places[inside], places[placed], gap)
        placed |= inside
    shifts = places - graph.nodes
    return _Unfolding(graph, shifts, _slopes(graph, shifts))


def _straightened(points: Floats, walking: Floats, tolerance: float) -> Floats:
    """Stress majorisation from (k, 2) ``points``, then turned to lie as near them as it can."""
    centre = points.mean(axis=0)
    places = points - centre
    for _ in range(MAX_SWEEPS):
        ratios = walking / np.maximum(cdist(places, places), tolerance)
        before, places = places, (ratios.sum(1)[:, None] * places - ratios @ places) / len(places)
        if np.abs(places - before).max() < tolerance:
            break
    return np.asarray(places @ orthogonal_procrustes(places, points - centre)[0] + centre)


def _slid_clear(room: Floats, others: Floats, gap: float) -> Floats:
    """(k, 2) ``room`` moved straight away from ``others`` until it is ``gap`` from all of them."""
    away = room.mean(axis=0) - others.mean(axis=0)
    angle = np.arctan2(away[1], away[0])  # defined even for a room in the very middle
    stride, tree = gap / 20 * np.array([np.cos(angle), np.sin(angle)]), KDTree(others)
    while np.min(tree.query(room)[0]) < gap:
        room = room + stride
    return room


def _slopes(graph: FloorGraph, shifts: Floats) -> Floats:
    """(m, 2, 2) least-squares gradients of (m, 2) ``shifts`` over each node's edges."""
    node, neighbour = graph.edges.nonzero()
    offsets = graph.nodes[neighbour] - graph.nodes[node]
    changes = shifts[neighbour] - shifts[node]
    weighted = (offsets / (offsets**2).sum(axis=1, keepdims=True))[:, :, None]
    gram, moments = np.zeros((2, len(shifts), 2, 2))
    np.add.at(gram, node, weighted * offsets[:, None])
    np.add.at(moments, node, weighted * changes[:, None])
    # The ridge is for a node in a slit, whose neighbours all lie along one line.
    return np.asarray(np.linalg.solve(gram + 0.01 * np.eye(2), moments), np.float64)
