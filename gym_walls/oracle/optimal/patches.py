"""Divides a mesh's pieces into patches, over each of which the optimal value can be interpolated.

A patch is the part of a piece that is of one kind: it pays one reward and, in a paying zone without
noise, has one best reward for the next step. Its four nodes are the corners of the piece's bounding
box, but a corner that is hidden or of another kind gives way to the nearest point of the patch. So
a value is a mean over real states of its own kind, and cannot be paid more often than an agent can.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ...arrays import Floats, Ints, States
from ..mesh import Mesh
from ..moves import chunks
from .problem import Problem

INSET = 0.02  # how far a piece's vertices are drawn towards its centre, so that they lie in it
EDGE_POINTS = 8  # on a zone's edge, for each piece that it crosses
DIAGONALS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]], dtype=np.float32)


class Patches(NamedTuple):
    """The p patches of a mesh, in order of piece and then of kind."""

    boxes: Floats  # (pieces, 4) the low corner, and 1 / size
    firsts: Ints  # (pieces + 1,) where each piece's patches begin
    kinds: Floats  # (p, 2) the reward, and the best next reward or 0
    corners: States  # (p, 4, 2)


def patches_of(
    problem: Problem, mesh: Mesh, edge_size: float, pieces_of: Callable[[States], Ints]
) -> Patches:
    """``edge_size`` is about the width of the pieces on a zone's edge."""
    dynamics, count, centres = problem.dynamics, len(mesh.frames), mesh.frames[:, :2]
    first_quads = np.searchsorted(mesh.piece_of_quad, np.arange(count))
    low = np.minimum.reduceat(mesh.quads.min(axis=1), first_quads)
    high = np.maximum.reduceat(mesh.quads.max(axis=1), first_quads)
    corners = np.hstack([low, high])[:, [[0, 1], [2, 1], [0, 3], [2, 3]]].astype(np.float32)

    padded = shapely.box(*(low - problem.rounding).T, *(high + problem.rounding).T)
    walled = np.unique(shapely.STRtree(problem.layout.segment_lines).query(padded, "intersects")[0])
    hidden = np.zeros((count, 4), dtype=np.bool_)
    sights = centres[walled].repeat(4, axis=0), corners[walled].reshape(-1, 2)
    hidden[walled] = dynamics.blocked(*sights).reshape(-1, 4)
    corner_kinds = np.full((count, 4), np.nan, dtype=np.complex128)
    corner_kinds[~hidden] = _kinds(problem, corners[~hidden])

    # Points that show which kinds a piece has, and can stand in for its corners.
    plain = (corner_kinds == corner_kinds[:, :1]).all(axis=1)
    quads = ~plain[mesh.piece_of_quad]
    inset = (1 - INSET) * mesh.quads[quads] + INSET * centres[mesh.piece_of_quad[quads], None]
    doubtful = [centres[~plain], inset.reshape(-1, 2), *_edge_points(problem, edge_size)]
    spares = np.vstack(doubtful).astype(np.float32)
    spares = spares[dynamics.is_free(spares)]
    kinds = np.append(_kinds(problem, spares), corner_kinds[plain, 0])
    pieces = np.append(pieces_of(spares), np.flatnonzero(plain))
    spares = np.vstack([spares, corners[plain, 0]])
    order = np.lexsort((kinds.imag, kinds.real, pieces))
    order = order[(pieces[order] >= 0) & ~np.isnan(kinds[order])]
    spares, pieces, kinds = spares[order], pieces[order], kinds[order]

    opens = np.append(True, (np.diff(pieces) != 0) | (np.diff(kinds) != 0))
    patch_of_spare, piece_of_patch, kinds = np.cumsum(opens), pieces[opens], kinds[opens]
    points = corners[piece_of_patch]
    for corner in range(4):
        distances = np.hypot(*(spares - corners[pieces, corner]).T)
        nearest = np.lexsort((distances, patch_of_spare))[opens]
        unusable = corner_kinds[piece_of_patch, corner] != kinds
        points[unusable, corner] = spares[nearest[unusable]]
    firsts = np.searchsorted(piece_of_patch, np.arange(count + 1))
    boxes = np.column_stack([low, 1 / (high - low)])
    return Patches(boxes, firsts, np.column_stack([kinds.real, kinds.imag]), points)


def best_next_rewards(problem: Problem, states: States) -> Floats:
    """(n,) the most that a step from each of (n, 2) states pays without ending the episode."""
    best = np.empty(len(states))
    for part in chunks(len(states)):
        _, rewards, terminal = problem.dynamics.step_all(states[part])
        best[part] = rewards.max(axis=1, initial=0, where=~terminal)
    return best


def _kinds(problem: Problem, states: States) -> NDArray[np.complex128]:
    """(n,) each kind as one number. It is NaN in a terminal zone, and on a zone's very edge."""
    keys, rows = np.unique(np.ascontiguousarray(states).view(np.uint64)[:, 0], return_inverse=True)
    states = keys.view(np.float32).reshape(-1, 2)
    rewards, unusable = problem.dynamics.payoff(states)
    for shift in DIAGONALS * problem.rounding / 2:
        unusable |= problem.dynamics.payoff(states + shift)[0] != rewards
    kinds = np.where(unusable, np.nan, rewards).astype(np.complex128)
    if not problem.noise:
        kinds.imag[rewards > 0] = best_next_rewards(problem, states[rewards > 0])
    return np.asarray(kinds[rows])


def _edge_points(problem: Problem, size: float) -> list[Floats]:
    """Points just inside and just outside each zone, as far as its edge is within the bounds."""
    rings, (x0, y0, x1, y1) = [], problem.layout.bounds
    for zone in problem.layout.zones:
        count = int(np.clip(EDGE_POINTS * 2 * np.pi * zone.radius / size, 360, 1e6))
        turns = np.exp(2j * np.pi * np.arange(count) / count)
        for side in (-1, 1):
            ring = complex(*zone.center) + (zone.radius + side * problem.rounding) * turns
            ring = ring[(ring.real > x0) & (ring.real < x1) & (ring.imag > y0) & (ring.imag < y1)]
            rings.append(np.column_stack([ring.real, ring.imag]))
    return rings
