"""A small grey picture from above, with the agent as a bright spot.

The spot is added to the map, never saturates and is never cut off by the picture's edge. So its
centroid is the position, to about a hundredth of a pixel, next to walls and over zones too.
"""

from functools import partial

import numpy as np
import shapely

from ...arrays import Floats, Observations, States, frozen
from ...compiled import kernel
from ..layouts.layout import Layout
from ..spatial_index import cell_centers
from .sensor import Sensor

GAIN, LOSS, WALL = 45, 70, 95  # grey levels, on a floor of 0
SPOT = 255 - WALL
REACH = 2  # pixels from the spot's peak to its foot, and from the arena to the picture's edge
THINNEST = 0.5  # the least half-width, in pixels, with which anything is drawn


def pixel_sensor(layout: Layout, side: int) -> Sensor:
    """(side, side, 1) uint8 pictures, with y up and the arena in the middle."""
    low, high = np.reshape(layout.bounds, (2, 2))
    pixel = (high - low).max() / (side - 2 * REACH)
    corner = (low + high - side * pixel) / 2
    frame = np.array([corner[0], corner[1] + side * pixel, pixel])
    observe = partial(_draw, frame, _background(layout, corner, pixel, side))
    least, most = (frozen(np.full((side, side, 1), bound, dtype=np.uint8)) for bound in (0, 255))
    # With a pixel wider than a step, the grey levels may no longer separate states that differ.
    return Sensor("pixels", observe, least, most, one_to_one=bool(pixel <= layout.step_length))


def _background(layout: Layout, corner: Floats, pixel: float, side: int) -> Observations:
    """(side, side) the map, as the mean of several samples in each pixel."""
    samples = max(2, 144 // side)
    spacing = pixel / samples
    tree, _ = cell_centers(corner, corner + side * pixel - spacing / 2, spacing)
    grey = np.zeros(len(tree))
    for zone in layout.zones:
        radius = max(zone.radius, THINNEST * pixel)
        covered = tree.query(shapely.Point(zone.center), predicate="dwithin", distance=radius)
        grey[covered] = GAIN if zone.reward > 0 else LOSS
    solid = np.ones(len(tree), dtype=np.bool_)
    solid[tree.query(layout.free_space, predicate="intersects")] = False
    walls = shapely.STRtree(layout.wall_parts)
    solid[walls.query_nearest(tree.geometries, THINNEST * pixel, all_matches=False)[0]] = True
    grey[solid] = WALL
    means = grey.reshape(side, samples, side, samples).mean(axis=(1, 3))
    return np.ascontiguousarray(np.rint(means[::-1]), dtype=np.uint8)


@kernel
def _draw(frame: Floats, background: Observations, positions: States) -> Observations:
    """(n, side, side, 1) pictures. ``frame`` is (left edge, top edge, a pixel's width)."""
    side, flat = len(background), background.ravel()
    pictures = np.empty((len(positions), side * side), dtype=np.uint8)
    for i in range(len(positions)):
        picture = pictures[i]
        for place in range(len(flat)):
            picture[place] = flat[place]
        u = (positions[i, 0] - frame[0]) / frame[2] - 0.5
        v = (frame[1] - positions[i, 1]) / frame[2] - 0.5
        for row in range(max(int(v) - REACH + 1, 0), min(int(v) + REACH + 1, side)):
            for column in range(max(int(u) - REACH + 1, 0), min(int(u) + REACH + 1, side)):
                height = (1 - abs(row - v) / REACH) * (1 - abs(column - u) / REACH)
                picture[row * side + column] += np.uint8(SPOT * height + 0.5)
    return pictures.reshape(len(positions), side, side, 1)
