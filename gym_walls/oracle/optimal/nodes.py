"""Bilinear interpolation between nodes, which never crosses a wall or a zone's edge.

A patch is the part of a mesh piece that pays one reward. Its four nodes are the corners of the
piece's bounding box, but a corner that is hidden or pays differently gives way to the nearest point
of the patch. So a value is an average of values at real states that pay the same, and a solution
cannot be paid more often than an agent can.
"""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from ...arrays import Bools, Floats, Ints, States
from ...compiled import kernel
from ...world.dynamics import Dynamics
from ...world.layouts.layout import Layout
from ..basis import _leaf
from ..mesh import Mesh

INSET = 0.02  # how far a piece's vertices are drawn towards its centre, so that they are free
EDGE_POINTS = 8  # on a zone's edge, for each piece that it crosses
GAUSS_POINTS = 0.5 + np.array([-1, 1]) / 12**0.5
DIAGONALS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]], dtype=np.float32)


class Places(NamedTuple):
    """Where m points lie."""

    patches: Ints  # (m,) -1 where the value is 0, as it is in a terminal zone
    offsets: Floats  # (m, 2) in the piece's bounding box, from 0 to 1
    rewards: Floats  # (m,) in a sliver with no patch of its own, no more than the one it borrows


class Nodes:
    """The nodes of a mesh whose pieces on a zone's edge are about ``edge_size`` wide."""

    def __init__(self, dynamics: Dynamics, mesh: Mesh, edge_size: float) -> None:
        self._dynamics = dynamics
        self._tree = mesh.grid, mesh.lines, mesh.children, mesh.piece_of_node
        count, centres = len(mesh.frames), mesh.frames[:, :2]
        firsts = np.searchsorted(mesh.piece_of_quad, np.arange(count))
        low = np.minimum.reduceat(mesh.quads.min(axis=1), firsts)
        high = np.maximum.reduceat(mesh.quads.max(axis=1), firsts)
        self._boxes = np.column_stack([low, 1 / (high - low)])
        corners = np.hstack([low, high])[:, [[0, 1], [2, 1], [0, 3], [2, 3]]].astype(np.float32)

        walls = shapely.STRtree(dynamics.layout.segment_lines)
        pad = _rounding(dynamics.layout)
        boxes = shapely.box(*(low - pad).T, *(high + pad).T)
        walled = np.bincount(walls.query(boxes, "intersects")[0], minlength=count) > 0
        corner_rewards = self._live_rewards(corners.reshape(-1, 2)).reshape(-1, 4)
        hidden = dynamics.blocked(centres[walled].repeat(4, axis=0), corners[walled].reshape(-1, 2))
        corner_rewards[walled] += np.where(hidden, np.nan, 0).reshape(-1, 4)

        chosen = walled[mesh.piece_of_quad]
        inset = (1 - INSET) * mesh.quads[chosen] + INSET * centres[mesh.piece_of_quad[chosen], None]
        spares = np.vstack(
            [centres[walled], inset.reshape(-1, 2), *_edge_points(dynamics.layout, edge_size)]
        ).astype(np.float32)
        spares = np.vstack([centres[~walled].astype(np.float32), spares[dynamics.is_free(spares)]])
        pieces, rewards = _pieces(*self._tree, spares), self._live_rewards(spares)
        order = np.lexsort((rewards, pieces))
        order = order[(pieces[order] >= 0) & ~np.isnan(rewards[order])]
        spares, pieces, rewards = spares[order], pieces[order], rewards[order]

        opens = np.append(True, (np.diff(pieces) != 0) | (np.diff(rewards) != 0))
        patch_of_spare, piece_of_patch = np.cumsum(opens) - 1, pieces[opens]
        self._firsts = np.searchsorted(piece_of_patch, np.arange(count + 1))
        self._rewards = rewards[opens]
        points = corners[piece_of_patch]
        for corner in range(4):
            distances = np.hypot(*(spares - corners[pieces, corner]).T)
            nearest = np.lexsort((distances, patch_of_spare))[opens]
            unusable = corner_rewards[piece_of_patch, corner] != self._rewards
            points[unusable, corner] = spares[nearest[unusable]]
        keys, ids = np.unique(np.ascontiguousarray(points).view(np.uint64), return_inverse=True)
        self._corners = ids.reshape(-1, 4).astype(np.int32)
        self.states: States = keys.view(np.float32).reshape(-1, 2)

    def locate(self, states: States, payoff: tuple[Floats, Bools] | None = None) -> Places:
        """Place (m, 2) free states. A caller that has their (m,) payoffs can pass them."""
        rewards, terminal = payoff or self._dynamics.payoff(states)
        patches = self._boxes, self._firsts, self._rewards
        return Places(*_locate(_pieces(*self._tree, states), *patches, states, rewards, terminal))

    def interpolate(self, values: Floats, places: Places) -> Floats:
        """(m,) from the nodes' values."""
        return _interpolate(self._corners, values, places.patches, places.offsets)

    def expectation(self, places: Places, weights: Floats) -> sparse.csr_array:
        """(n, nodes) takes the nodes' values to weighted sums, for (n, k) weights of n k places."""
        entries = _rows(self._corners, len(self.states), places.patches, places.offsets, weights)
        return sparse.csr_array(entries, shape=(len(weights), len(self.states)))

    def quadrature(self) -> tuple[States, Floats]:
        """(q, 2) free Gauss points on the diagonal of each piece's box, and (q,) their areas."""
        low, size = self._boxes[:, None, :2], 1 / self._boxes[:, None, 2:]
        points = (low + size * GAUSS_POINTS[:, None]).reshape(-1, 2).astype(np.float32)
        pieces = np.arange(len(points)) // 2
        kept = (_pieces(*self._tree, points) == pieces) & self._dynamics.is_free(points)
        return points[kept], size.prod(axis=2)[pieces[kept], 0] / 2

    def _live_rewards(self, states: States) -> Floats:
        """(m,) NaN in a terminal zone, and on a zone's very edge, where values are not typical."""
        rewards, unusable = self._dynamics.payoff(states)
        for shift in DIAGONALS * _rounding(self._dynamics.layout) / 2:
            unusable |= self._dynamics.payoff(states + shift)[0] != rewards
        return np.where(unusable, np.nan, rewards)


def _rounding(layout: Layout) -> float:
    """A distance that rounding to float32 cannot cover."""
    return 4 * float(np.spacing(np.float32(np.abs(layout.bounds).max())))


def _edge_points(layout: Layout, size: float) -> list[Floats]:
    """Points just inside and just outside each zone, as far as its edge is within the bounds."""
    rings, (x0, y0, x1, y1) = [], layout.bounds
    for zone in layout.zones:
        count = int(np.clip(EDGE_POINTS * 2 * np.pi * zone.radius / size, 360, 1e6))
        turns = np.exp(2j * np.pi * np.arange(count) / count)
        for side in (-1, 1):
            ring = complex(*zone.center) + (zone.radius + side * _rounding(layout)) * turns
            ring = ring[(ring.real > x0) & (ring.real < x1) & (ring.imag > y0) & (ring.imag < y1)]
            rings.append(np.column_stack([ring.real, ring.imag]))
    return rings


@kernel
def _pieces(grid: Floats, lines: Floats, children: Ints, piece_of_node: Ints, at: States) -> Ints:
    pieces = np.empty(len(at), dtype=np.int64)
    for i in range(len(at)):
        x, y = np.float64(at[i, 0]), np.float64(at[i, 1])
        pieces[i] = piece_of_node[_leaf(grid, lines, children, x, y)]
    return pieces


@kernel
def _locate(
    pieces: Ints,
    boxes: Floats,
    firsts: Ints,
    patch_rewards: Floats,
    at: States,
    rewards: Floats,
    terminal: Bools,
) -> tuple[Ints, Floats, Floats]:
    patches, offsets, paid = np.full(len(at), -1), np.empty((len(at), 2)), rewards.copy()
    for i in range(len(at)):
        if terminal[i] or pieces[i] < 0:
            continue
        piece = np.uint64(pieces[i])
        patch, last = firsts[piece], firsts[piece + np.uint64(1)] - 1
        if patch > last:
            continue
        while patch < last and patch_rewards[np.uint64(patch)] != rewards[i]:
            patch += 1
        patches[i], paid[i] = patch, min(rewards[i], patch_rewards[np.uint64(patch)])
        offsets[i, 0] = (at[i, 0] - boxes[piece, 0]) * boxes[piece, 2]
        offsets[i, 1] = (at[i, 1] - boxes[piece, 1]) * boxes[piece, 3]
    return patches, offsets, paid


@kernel
def _interpolate(
    corners: NDArray[np.int32], values: Floats, patches: Ints, offsets: Floats
) -> Floats:
    blended = np.zeros(len(patches))
    for i in range(len(patches)):
        if patches[i] >= 0:
            patch, u, v = np.uint64(patches[i]), offsets[i, 0], offsets[i, 1]
            a, b = values[np.uint32(corners[patch, 0])], values[np.uint32(corners[patch, 1])]
            c, d = values[np.uint32(corners[patch, 2])], values[np.uint32(corners[patch, 3])]
            below, above = a + u * (b - a), c + u * (d - c)
            blended[i] = below + v * (above - below)
    return blended


@kernel
def _rows(
    corners: NDArray[np.int32], nodes: int, patches: Ints, offsets: Floats, weights: Floats
) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
    """CSR arrays, with one entry for each node that a row reaches."""
    size = 4 * np.count_nonzero(weights)
    entries, columns = np.empty(size), np.empty(size, dtype=np.int32)
    row_starts, slots = np.zeros(len(weights) + 1, dtype=np.int32), np.empty(nodes, dtype=np.int32)
    filled = 0
    for row in range(len(weights)):
        for k in range(weights.shape[1]):
            i = row * weights.shape[1] + k
            if weights[row, k] == 0 or patches[i] < 0:
                continue
            u, v = offsets[i, 0], offsets[i, 1]
            shares = (1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v
            for corner in range(4):
                node = corners[patches[i], corner]
                slot = slots[node]  # left uninitialised, so it counts only if it points back
                if not (row_starts[row] <= slot < filled and columns[slot] == node):
                    slot = slots[node] = filled
                    entries[slot], columns[slot], filled = 0.0, node, filled + 1
                entries[slot] += weights[row, k] * shares[corner]
        row_starts[row + 1] = filled
    return entries[:filled].copy(), columns[:filled].copy(), row_starts
