"""Range sensors: the distance to the nearest wall or arena edge along evenly spaced headings."""

from functools import partial

import numpy as np

from ...arrays import Floats, Ints, Observations, States, frozen
from ...compiled import inlined, kernel
from ..layouts.layout import Layout
from ..spatial_index import cell_centers, segment_lists
from .sensor import Sensor

MAX_CELLS_PER_SIDE = 256


def ray_sensor(layout: Layout, count: int) -> Sensor:
    """``count`` rays, the first along +x and the rest counter-clockwise from it."""
    angles = 2 * np.pi * np.arange(count) / count
    # Rounding makes the axes and diagonals exact, so that a ray along a thin wall meets its end.
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1).round(12)
    low, high = np.reshape(layout.bounds, (2, 2))
    extent = high - low
    size = max(np.sqrt(extent.prod() / len(layout.segments)) / 2, extent.max() / MAX_CELLS_PER_SIDE)
    centers, columns = cell_centers(low - size, high + size, size)
    # A ray advances a cell's width at a time, and looks up the cell at the middle of each stretch.
    # That cell lists all within half its diagonal and half a stretch, so no hit is missed.
    segments, starts = segment_lists(layout, centers, 1.21 * size)
    longest = np.hypot(*extent)
    grid = np.array([*(low - size), size, columns, longest])
    least, most = (frozen(np.full(count, bound, dtype=np.float32)) for bound in (0, longest))
    return Sensor(
        "rays", partial(_cast, grid, segments, starts, directions), least, most, one_to_one=False
    )


@inlined
def _distance(segments: Floats, row: int, x: float, y: float, dx: float, dy: float) -> float:
    """How far the ray from (x, y) along (dx, dy) goes before it touches a segment."""
    ax, ay = segments[row, 0] - x, segments[row, 1] - y
    bx, by = segments[row, 2] - x, segments[row, 3] - y
    # Segments that share an end agree on its side, so no ray slips between them.
    side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
    if min(side_a, side_b) > 0 or max(side_a, side_b) < 0:
        return np.inf
    along_a, along_b = dx * ax + dy * ay, dx * bx + dy * by
    if side_a == side_b:  # the segment lies on the ray's line
        distance = min(along_a, along_b)
    else:
        distance = along_a + (along_b - along_a) * side_a / (side_a - side_b)
    return float(distance) if distance >= 0 else np.inf


@kernel
def _cast(
    grid: Floats, segments: Floats, starts: Ints, directions: Floats, positions: States
) -> Observations:
    """(n, rays) distances. ``grid`` is (x0, y0, a cell's width, cells in a row, longest ray)."""
    x0, y0, size, columns, longest = grid[0], grid[1], grid[2], int(grid[3]), grid[4]
    distances = np.empty((len(positions), len(directions)), dtype=np.float32)
    for i in range(len(positions)):
        x, y = np.float64(positions[i, 0]), np.float64(positions[i, 1])
        column, line = (x - x0) / size, (y - y0) / size
        for ray in range(len(directions)):
            dx, dy = directions[ray, 0], directions[ray, 1]
            nearest, stretch = longest, 0
            while stretch * size < nearest:
                middle = stretch + 0.5
                cell = int(line + middle * dy) * columns + int(column + middle * dx)
                cell = min(max(cell, 0), len(starts) - 2)  # a stray position reads nothing foreign
                for row in range(starts[cell], starts[cell + 1]):
                    nearest = min(nearest, _distance(segments, row, x, y, dx, dy))
                stretch += 1
            distances[i, ray] = nearest
    return distances
