"""Where states lie in relation to walls: how far from one, and what is on its other side."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, States
from ..world.dynamics import dynamics_of
from ..world.layouts.layout import Layout

MAX_BANDS = 24
MAX_WALL_SAMPLES = 20_000
CLEARANCE = 0.02  # in steps: how far from a wall's face its value is read


class Bands:
    """Groups (n,) distances into bands a quarter of a step wide, or wider on a large map."""

    def __init__(self, distances: Floats, weights: Floats, step_length: float) -> None:
        width = max(step_length / 4, float(distances.max()) / MAX_BANDS)
        band = np.minimum(distances // width, MAX_BANDS - 1)
        self._index = np.unique(band, return_inverse=True)[1]
        self._shares = weights / np.bincount(self._index, weights)[self._index]
        self.centres = self.means(distances)

    def means(self, values: Floats) -> Floats:
        """The weighted mean of (n,) ``values`` in each band that holds a state, nearest first."""
        return np.asarray(np.bincount(self._index, self._shares * values), np.float64)


def wall_distances(layout: Layout, states: States) -> Floats:
    """(n,) distances to the nearest wall. The outer edge counts only if there is nothing else."""
    edges = layout.segment_lines
    hull = layout.arena.convex_hull.buffer(-1e-6 * layout.step_length)
    inner = edges[shapely.intersects(edges, hull)]
    _, distances = shapely.STRtree(inner if len(inner) else edges).query_nearest(
        shapely.points(states), return_distance=True, all_matches=False
    )
    return np.asarray(distances, np.float64)


@dataclass(frozen=True)
class Crossings:
    """Pairs of free points that face each other through a wall."""

    near: States  # (m, 2) just off a face
    far: States  # (m, 2) the first free point straight through the wall
    faces: Floats  # (m, 4) the edge beside each near point

    def __len__(self) -> int:
        return len(self.near)

    def take(self, rows: Ints) -> "Crossings":
        return Crossings(self.near[rows], self.far[rows], self.faces[rows])

    def depths(self, states: States) -> Floats:
        """(m,) the distance from each of (m, 2) states to the face in its row."""
        faces = shapely.linestrings(self.faces.reshape(-1, 2, 2))
        return np.asarray(shapely.distance(shapely.points(states), faces), np.float64)


def find_crossings(layout: Layout) -> Crossings:
    """Crossings from both sides of every wall, evenly spaced and in order along each face."""
    points, normals, faces = _face_samples(layout)
    dynamics = dynamics_of(layout)
    gap = CLEARANCE * layout.step_length
    near = (points + gap * normals).astype(np.float32)
    far = near.copy()
    thickness = np.full(len(points), np.inf)

    x0, y0, x1, y1 = layout.bounds
    searching = np.flatnonzero(dynamics.is_free(near))
    offset = gap
    while len(searching) and offset < np.hypot(x1 - x0, y1 - y0):
        far[searching] = points[searching] - offset * normals[searching]
        through = dynamics.is_free(far[searching])
        thickness[searching[through]] = offset
        searching = searching[~through]
        offset += max(gap, 0.1 * offset)

    found = np.isfinite(thickness)
    if found.any():
        # From its end cap, the way through a wall runs along its whole length: that is no crossing.
        found &= thickness <= 2 * max(layout.step_length, float(np.median(thickness[found])))
    return Crossings(near[found], far[found], faces[found])


def nearest_visible(layout: Layout, points: States, targets: States, reach: float = np.inf) -> Ints:
    """(n,) each point's nearest target in plain sight, among the closest few; -1 if none."""
    ranks = list(range(1, min(4, len(targets)) + 1))
    distances, candidates = KDTree(targets).query(points, k=ranks)
    chosen = np.full(len(points), -1)
    for distance, candidate in zip(np.transpose(distances), np.transpose(candidates), strict=True):
        rows = np.flatnonzero((chosen < 0) & (distance <= reach))
        rows = rows[~dynamics_of(layout).blocked(points[rows], targets[candidate[rows]])]
        chosen[rows] = candidate[rows]
    return chosen


def _face_samples(layout: Layout) -> tuple[Floats, Floats, Floats]:
    """Points (m, 2) along both sides of all edges, their unit normals (m, 2) and edges (m, 4)."""
    edges = layout.segments
    along = edges[:, 2:] - edges[:, :2]
    lengths = np.hypot(along[:, 0], along[:, 1])
    ends = np.cumsum(lengths)
    count = int(np.clip(4 * ends[-1] / layout.step_length, 256, MAX_WALL_SAMPLES))
    travelled = (np.arange(count) + 0.5) * ends[-1] / count
    edge = np.searchsorted(ends, travelled)
    tangents = along[edge] / lengths[edge, None]
    points = edges[edge, 2:] - (ends[edge] - travelled)[:, None] * tangents
    normals = tangents[:, ::-1] * [-1, 1]
    return np.tile(points, (2, 1)), np.vstack([normals, -normals]), np.tile(edges[edge], (2, 1))
