"""Cuts free space into convex pieces that no wall passes through.

A grid of boxes is halved where detail is wanted, and boxes that a wall enters are then cut along
it. The cuts form a tree under each grid cell, which finds the piece that holds a point.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import shapely

from ..arrays import Floats, Ints
from ..world.layouts.layout import Layout

Point: TypeAlias = tuple[float, float]
Edge: TypeAlias = tuple[float, float, float, float]
Line: TypeAlias = tuple[float, float, float]  # a·x + b·y + c, with (a, b) of unit length

MAX_HALVINGS = 6
MAX_PIECES = 1_000_000
LEAF = -1
# Fibonacci lattices, as (points, stride). No two points share a row or a column, so they integrate
# the kinks that run beside walls far better than Gauss points do.
LATTICES = ((5, 2), (13, 5), (21, 8), (55, 21))


@dataclass(frozen=True)
class Mesh:
    """Convex pieces, each given as one or more quadrilaterals, and the tree that finds them."""

    grid: Floats  # (6,) x0, y0, cells per unit in x and y, columns, rows
    lines: Floats  # (nodes, 3) the cut at each node; the first nodes are the grid's cells
    children: Ints  # (nodes,) the child below the cut, with its sibling next; or LEAF
    piece_of_node: Ints  # (nodes,) -1 unless the node is a free leaf
    frames: Floats  # (pieces, 3) a centre and 1 / size, which define local coordinates
    quads: Floats  # (quads, 4, 2) counter-clockwise corners, in order of piece
    piece_of_quad: Ints

    def quadrature(self, rules: Ints) -> tuple[Floats, Floats, Ints]:
        """Points (q, 2), weights and pieces, in order of piece, for (pieces,) rows of LATTICES."""
        parts = []
        # Mirroring at random stops the errors along a straight wall from adding up.
        mirror = np.random.default_rng(0).choice([-1, 1], (len(self.quads), 1, 1))
        for rule in np.unique(rules):
            chosen = rules[self.piece_of_quad] == rule
            count, stride = LATTICES[rule]
            ranks = np.arange(count).reshape(1, -1, 1) - count // 2
            u = 0.5 + mirror[chosen] * ranks / count
            v = ((ranks * stride + count // 2) % count + 0.5) / count
            a, b, c, d = (self.quads[chosen, corner, None] for corner in range(4))
            along_u, along_v = (1 - v) * (b - a) + v * (c - d), (1 - u) * (d - a) + u * (c - b)
            points = a + u * (b - a) + v * along_v
            stretch = along_u[..., 0] * along_v[..., 1] - along_u[..., 1] * along_v[..., 0]
            pieces = self.piece_of_quad[chosen].repeat(count)
            parts.append((points.reshape(-1, 2), np.abs(stretch).ravel() / count, pieces))
        points, masses, pieces = (np.concatenate(column) for column in zip(*parts, strict=True))
        by_piece = np.argsort(pieces, kind="stable")
        return points[by_piece], masses[by_piece], pieces[by_piece]


def build_mesh(layout: Layout, cell: float, wanted_size: Callable[[Floats, float], Floats]) -> Mesh:
    """Mesh a layout with cells of side about ``cell``.

    ``wanted_size(centres, radius)`` gives the largest side allowed for boxes with (n, 2) centres
    and that half-diagonal.
    """
    low, high = np.array(layout.bounds[:2]), np.array(layout.bounds[2:])
    shape = np.ceil((high - low) / cell).astype(int)
    size = (high - low) / shape
    grid = np.array([*low, *(1 / size), *shape])
    free = copy.copy(layout.free_space)
    shapely.prepare(free)
    tree = _Tree(int(shape.prod()))

    nodes = np.arange(tree.count)
    corners = low + size * np.stack(np.divmod(nodes, shape[0])[::-1], axis=1)
    leaves = []
    for halvings in range(MAX_HALVINGS + 1):
        wanted = wanted_size(corners + size / 2, float(np.hypot(*size)) / 2)
        halve = (wanted < 0.999 * cell / 2**halvings) & (halvings < MAX_HALVINGS)
        leaves.append((nodes[~halve], np.hstack([corners[~halve], corners[~halve] + size])))
        nodes, corners, size = nodes[halve], corners[halve], size / 2
        if len(nodes) == 0:
            break
        if (tree.count - shape.prod()) // 2 + 3 * len(nodes) > MAX_PIECES:
            raise ValueError(
                f"the layout's zones and narrow passages need over {MAX_PIECES:,} mesh pieces, "
                "the oracle's limit; Task.rollout_value has no such limit"
            )
        for axis in np.eye(2):
            lines = np.column_stack([np.tile(axis, (len(nodes), 1)), -(corners + size) @ axis])
            below = tree.split(nodes, lines)
            nodes = np.concatenate([below, below + 1])
            corners = np.concatenate([corners, corners + size * axis])
    nodes, boxes = (np.concatenate(column) for column in zip(*leaves, strict=True))

    nodes, quads = _cut_along_walls(tree, layout, nodes, boxes)
    leaf_nodes, leaf_of_quad = np.unique(nodes, return_inverse=True)
    by_leaf = np.argsort(leaf_of_quad, kind="stable")
    quads, leaf_of_quad = quads[by_leaf], leaf_of_quad[by_leaf]
    firsts = np.searchsorted(leaf_of_quad, np.arange(len(leaf_nodes)))
    centres = np.add.reduceat(quads.mean(axis=1), firsts) / np.bincount(leaf_of_quad)[:, None]
    reach = np.abs(quads - centres[leaf_of_quad, None]).max(axis=(1, 2))
    frames = np.column_stack([centres, 1 / np.maximum.reduceat(reach, firsts)])

    is_free = shapely.contains_xy(free, centres)
    piece_of_leaf = np.where(is_free, np.cumsum(is_free) - 1, -1)
    piece_of_node = np.full(tree.count, -1)
    piece_of_node[leaf_nodes] = piece_of_leaf
    kept = is_free[leaf_of_quad]
    return Mesh(
        grid,
        *tree.arrays(),
        piece_of_node,
        frames[is_free],
        quads[kept],
        piece_of_leaf[leaf_of_quad[kept]],
    )


class _Tree:
    """Records cuts as they are made."""

    def __init__(self, roots: int) -> None:
        self.count = self._roots = roots
        self._parents: list[int] = []
        self._lines: list[Line] = []

    def split(self, nodes: Ints, lines: Floats) -> Ints:
        """Cut (n,) leaves along (n, 3) lines. Returns the children below the lines."""
        self._parents += nodes.tolist()
        self._lines += lines.tolist()
        self.count += 2 * len(nodes)
        return np.arange(self.count - 2 * len(nodes), self.count, 2)

    def arrays(self) -> tuple[Floats, Ints]:
        lines, children = np.zeros((self.count, 3)), np.full(self.count, LEAF)
        lines[self._parents] = np.reshape(self._lines, (-1, 3))
        children[self._parents] = np.arange(self._roots, self.count, 2)
        return lines, children


def _cut_along_walls(
    tree: _Tree, layout: Layout, nodes: Ints, boxes: Floats
) -> tuple[Ints, Floats]:
    """Cut (n, 4) boxes until no segment enters a leaf. Returns (m,) leaves of (m, 4, 2) quads."""
    has_length = (layout.segments[:, :2] != layout.segments[:, 2:]).any(axis=1)
    segments = layout.segments[has_length]
    hair = 1e-9 * layout.step_length
    insides = shapely.box(*(boxes[:, :2] + hair).T, *(boxes[:, 2:] - hair).T)
    walls = shapely.STRtree(layout.segment_lines[has_length])
    box_ids, segment_ids = walls.query(insides, predicate="intersects")
    outlines = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    entered, firsts = np.unique(box_ids, return_index=True)

    pending: list[tuple[int, list[Point], list[Edge]]] = [
        (nodes[box], outlines[box].tolist(), segments[np.sort(ids)].tolist())
        for box, ids in zip(entered, np.split(segment_ids, firsts[1:]), strict=False)
    ]
    cut_nodes, cut_quads = [], []
    while pending:
        node, outline, edges = pending.pop()
        if not edges:
            padded = [*outline, outline[-1]]  # a triangle is a quad with a corner repeated
            for first in range(1, len(outline) - 1, 2):
                cut_nodes.append(node)
                cut_quads.append([outline[0], *padded[first : first + 3]])
            continue
        ax, ay, bx, by = edges.pop(len(edges) // 2)  # the middle of a curve halves the rest
        length = ((bx - ax) ** 2 + (by - ay) ** 2) ** 0.5
        a, b = (ay - by) / length, (bx - ax) / length
        line = (a, b, -a * ax - b * ay)
        heights = [a * x + b * y + line[2] for x, y in outline]
        if min(heights) > -hair or max(heights) < hair:
            pending.append((node, outline, edges))
            continue
        below = int(tree.split(np.array([node]), np.array([line]))[0])
        for child, sign in ((below, -1), (below + 1, 1)):
            reaching = [e for e in edges if max(sign * h for h in _end_heights(line, e)) > hair]
            pending.append((child, _clip(outline, [sign * h for h in heights]), reaching))
    whole = np.setdiff1d(np.arange(len(boxes)), entered)
    quads = np.concatenate([outlines[whole], np.reshape(cut_quads, (-1, 4, 2))])
    return np.concatenate([nodes[whole], np.array(cut_nodes, dtype=np.int64)]), quads


def _end_heights(line: Line, edge: Edge) -> tuple[float, float]:
    a, b, c = line
    return a * edge[0] + b * edge[1] + c, a * edge[2] + b * edge[3] + c


def _clip(outline: list[Point], heights: list[float]) -> list[Point]:
    """The part of a convex outline in which a linear function, given at its corners, is >= 0."""
    kept = []
    for i, (x, y) in enumerate(outline):
        (last_x, last_y), last, height = outline[i - 1], heights[i - 1], heights[i]
        if last * height < 0:
            share = last / (last - height)
            kept.append((last_x + share * (x - last_x), last_y + share * (y - last_y)))
        if height >= 0:
            kept.append((x, y))
    return kept
