"""A layout's free space as a graph of nearby points that are not parted by a wall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree

from gym_walls.arrays import Bools, Floats, Ints, States
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.world.dynamics import dynamics_of
from gym_walls.world.layouts.layout import Layout

CELLS = 800  # over the free space, before walls cut them up
MAX_NODES = 4000  # the distances between all of them are held at once
MAX_GRID = 250_000
REACH = 2.4  # of an edge, in cells: 16 directions, so that a path is within 3% of straight
CANDIDATES = 12


@dataclass(frozen=True, eq=False)
class FloorGraph:
    """A node in each piece that the walls leave of each cell of a square grid."""

    layout: Layout
    nodes: Floats  # (m, 2)
    edges: csr_array  # (m, m) lengths, symmetric
    spacing: float

    @staticmethod
    def of(layout: Layout) -> "FloorGraph":
        spacing = float(np.sqrt(layout.free_space.area / CELLS))
        pieces = _pieces(layout, spacing)
        nodes = shapely.get_coordinates(shapely.point_on_surface(pieces))
        near = KDTree(nodes).query_pairs(REACH * spacing, output_type="ndarray")
        in_sight = near[~dynamics_of(layout).blocked(nodes[near[:, 0]], nodes[near[:, 1]])]
        # Pieces that touch are joined too, so that a narrow door is never taken for a wall.
        touching = shapely.STRtree(pieces).query(pieces, predicate="intersects").T
        pairs = np.unique(np.vstack([in_sight, in_sight[:, ::-1], touching]), axis=0)
        first, second = pairs[pairs[:, 0] != pairs[:, 1]].T
        lengths = np.linalg.norm(nodes[first] - nodes[second], axis=1)
        edges = coo_array((lengths, (first, second)), shape=(len(nodes), len(nodes)))
        return FloorGraph(layout, nodes, edges.tocsr(), spacing)

    def nearest(self, states: States) -> Ints:
        """(n,) for each state, the nearest node that it can see, or failing that the nearest."""
        distances, chosen = map(np.asarray, self._tree.query(states))
        doubtful = np.flatnonzero(distances >= self._clearance[chosen])
        doubtful = doubtful[self._hidden(states[doubtful], chosen[doubtful])]
        ranks = list(range(1, min(CANDIDATES, len(self.nodes)) + 1))
        candidates = np.asarray(self._tree.query(states[doubtful], k=ranks)[1])
        for rank in ranks[:-1]:
            hidden = self._hidden(states[doubtful], candidates[:, rank])
            chosen[doubtful[~hidden]] = candidates[~hidden, rank]
            doubtful, candidates = doubtful[hidden], candidates[hidden]
        return chosen

    def _hidden(self, states: States, nodes: Ints) -> Bools:
        return dynamics_of(self.layout).blocked(states, self.nodes[nodes])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.nodes)

    @cached_property
    def _clearance(self) -> Floats:
        """(m,) within this distance of a node, nothing can hide a state from it."""
        # The outer edge of a convex arena never comes between two free points.
        barriers = self.layout.arena.convex_hull.difference(self.layout.free_space)
        if barriers.is_empty:
            return np.full(len(self.nodes), np.inf)
        return np.asarray(0.99 * shapely.distance(shapely.points(self.nodes), barriers))


def _pieces(layout: Layout, spacing: float) -> np.ndarray:
    x0, y0, x1, y1 = layout.bounds
    columns, rows = (int(np.ceil(side / spacing)) for side in (x1 - x0, y1 - y0))
    if columns * rows <= MAX_GRID:
        xs, ys = np.linspace(x0, x1, columns + 1), np.linspace(y0, y1, rows + 1)[:, None]
        cells = shapely.box(xs[:-1], ys[:-1], xs[1:], ys[1:]).ravel()
        cells = cells[shapely.STRtree(cells).query(layout.free_space, predicate="intersects")]
        pieces = shapely.get_parts(shapely.intersection(cells, layout.free_space))
        pieces = pieces[shapely.area(pieces) > 0]
        if len(pieces) <= MAX_NODES:
            return np.asarray(pieces)
    raise UnsupportedData(
        f"this layout is too intricate for the oracle embedding's {MAX_NODES:,} grid points"
    )
