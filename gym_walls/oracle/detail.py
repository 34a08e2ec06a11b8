"""Where the value function has fine detail, and so where the mesh needs it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..arrays import Bools, Floats, Ints, States
from ..world.dynamics import Dynamics
from ..world.layouts.layout import Layout
from ..world.policies import UNIFORM
from .mesh import Mesh, build_mesh
from .moves import Moves, chunks

CELLS_PER_STEP = 3
MIN_CELLS = 1_000
# (share of headings that are open, halvings of a cell). A square corner has a quarter open.
CRAMPED_HALVINGS = ((0.2, 1), (0.1, 2), (0.05, 3))


class Sharpness(NamedTuple):
    """How a policy's backup is rough. The default is for a smooth policy."""

    everywhere: bool = False  # which needs more quadrature points
    near_zones: bool = False  # which needs smaller cells there


class Spots(NamedTuple):
    """Cells within ``reach`` of these places may be no larger than ``size``."""

    places: KDTree
    reach: float
    size: float


def detailed_mesh(
    dynamics: Dynamics, fineness: float, sharp: Sharpness, marked: Sequence[States] = ()
) -> tuple[Mesh, Ints]:
    """A mesh with cells 1 / ``fineness`` of the usual size, and each piece's quadrature rule.

    Cells are an eighth as wide at the first set of (n, 2) ``marked`` points, and so on by halves.
    """
    layout = dynamics.layout
    step = layout.step_length
    cell = min(step / CELLS_PER_STEP, (layout.free_space.area / MIN_CELLS) ** 0.5)
    cell = max(cell, step / 50, (layout.arena.envelope.area / 1e6) ** 0.5) / fineness
    spots = [Spots(_jutting_corners(layout), cell / 2, cell / 2)]
    spots += [Spots(KDTree(points), cell / 2**n, cell / 2**n) for n, points in enumerate(marked, 3)]
    for zone in layout.zones if sharp.near_zones else ():
        size = step / CELLS_PER_STEP / 4 / fineness
        spots.append(Spots(KDTree([zone.center]), min(zone.radius, step) + step, size))
    wanted = partial(_wanted_size, layout, cell, fineness, spots)
    mesh = build_mesh(layout, cell, wanted)

    # Only pieces that hug a wall can be cramped.
    edges = shapely.STRtree(layout.segment_lines)
    hugging = mesh.frames[_within(edges, mesh, step / 4), :2]
    shares = _open_shares(dynamics, hugging.astype(np.float32))
    if (shares < CRAMPED_HALVINGS[0][0]).any():
        spots += [
            Spots(KDTree(hugging[shares < share]), cell / 2, cell / 2**n)
            for share, n in CRAMPED_HALVINGS
        ]
        mesh = build_mesh(layout, cell, wanted)

    # The Bellman residual is rough within a step of a wall or a zone, and needs more points there.
    rules = np.where(_within(edges, mesh, step + cell / 2), 2, 0)
    pieces = KDTree(mesh.frames[:, :2])
    for steps_away, rule in ((2, 2), (1, 3)):
        for zone in layout.zones:
            reach = zone.radius + steps_away * step + cell / 2
            rules[pieces.query_ball_point(zone.center, reach)] = rule
    is_small = 2 / mesh.frames[:, 2] < 0.3 * cell
    rules = np.where(is_small, rules - 2, rules)
    return mesh, rules.clip(min=np.where(is_small, 1, 2) if sharp.everywhere else 0)


def _within(edges: shapely.STRtree, mesh: Mesh, distance: float) -> Bools:
    """(pieces,) whether a piece's centre is that near to an edge."""
    near, _ = edges.query(
        shapely.points(mesh.frames[:, :2]), predicate="dwithin", distance=distance
    )
    return np.bincount(near, minlength=len(mesh.frames)) > 0


def _open_shares(dynamics: Dynamics, states: States) -> Floats:
    """(n,) the share of headings that are not blocked at each of (n, 2) states."""
    parts = [states[part] for part in chunks(len(states))]
    return np.concatenate([[], *(1 - Moves.of(dynamics, UNIFORM, part).blocked for part in parts)])


def _wanted_size(
    layout: Layout,
    cell: float,
    fineness: float,
    spots: list[Spots],
    centres: Floats,
    radius: float,
) -> Floats:
    wanted = np.full(len(centres), cell)
    for places, reach, size in spots:
        near = np.isfinite(places.query(centres, distance_upper_bound=radius + reach)[0])
        wanted[near] = np.minimum(wanted[near], size)
    boxes, step = KDTree(centres), layout.step_length
    for zone in layout.zones:
        # The ring from which some moves land in the zone and others do not.
        rows = np.array(boxes.query_ball_point(zone.center, zone.radius + step + radius), dtype=int)
        ring = rows[np.hypot(*(centres[rows] - zone.center).T) > abs(zone.radius - step) - radius]
        wanted[ring] = np.minimum(wanted[ring], min(cell / 2, zone.radius / 2 / fineness))
    return wanted


def _jutting_corners(layout: Layout) -> KDTree:
    """The corners of walls that stick out into free space."""
    corners = []
    for ring in shapely.get_rings(shapely.get_parts(shapely.orient_polygons(layout.free_space))):
        path = shapely.get_coordinates(ring)[:-1]
        arriving, leaving = path - np.roll(path, 1, axis=0), np.roll(path, -1, axis=0) - path
        turn = arriving[:, 0] * leaving[:, 1] - arriving[:, 1] * leaving[:, 0]
        corners.append(path[turn < -1e-6 * np.hypot(*arriving.T) * np.hypot(*leaving.T)])
    return KDTree(np.concatenate(corners))
