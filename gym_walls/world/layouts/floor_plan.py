"""Random floor plans: a convex outline cut into convex rooms, with doors between them."""

from dataclasses import dataclass

import numpy as np
import shapely
import shapely.ops
from scipy.cluster.hierarchy import DisjointSet
from shapely import LineString, Polygon

_SHARPEST_CORNER = np.radians(40)
_TOUCHING = 1e-6
_TRIES = 30


class NoFit(Exception):
    """This draw left no space for the part that the message names. Another draw may."""


@dataclass(frozen=True)
class Cut:
    """A line that reaches well past both sides of the room that it divided."""

    line: LineString
    room: Polygon


def cut_rooms(
    rng: np.random.Generator, outline: Polygon, count: int, slant: float, narrowest: float
) -> tuple[list[Polygon], list[Cut]]:
    """Halve the largest room until there are ``count``, each at least ``narrowest`` across."""
    rooms, areas, cuts = [outline], [outline.area], []
    while len(rooms) < count:
        largest = int(np.argmax(areas))
        room, _ = rooms.pop(largest), areas.pop(largest)
        for _ in range(_TRIES):
            line = _line_across(rng, room, slant)
            halves = shapely.get_parts(shapely.ops.split(room, line))
            if len(halves) == 2 and all(_is_roomy(half, narrowest) for half in halves):
                break
        else:
            raise NoFit("rooms")
        # GEOS promises no order, and a seed should mean the same in every version.
        halves = halves[np.argsort([half.centroid.x + half.centroid.y * np.pi for half in halves])]
        rooms.extend(halves)
        areas.extend(shapely.area(halves))
        cuts.append(Cut(line, room))
    return rooms, cuts


def place_doors(
    rng: np.random.Generator,
    rooms: list[Polygon],
    width: float,
    margin: float,
    extra: int,
    sealed: int,
) -> tuple[list[LineString], list[Polygon]]:
    """Doors that join all but ``sealed`` rooms, with ``extra`` loops; and the rooms so joined."""
    borders = _borders(rooms, width + 2 * margin)
    pairs = list(borders)
    joined = DisjointSet(range(len(rooms)))
    tree: list[tuple[int, int]] = []
    spare: list[tuple[int, int]] = []
    for index in rng.permutation(len(pairs)):
        (tree if joined.merge(*pairs[index]) else spare).append(pairs[index])
    if joined.n_subsets > 1:
        raise NoFit("door_width")

    shut: set[int] = set()
    for _ in range(sealed):  # shutting a dead end leaves the other rooms joined
        dead_ends = np.flatnonzero(np.bincount(np.ravel(tree)) == 1)
        shut.add(int(min(dead_ends, key=lambda room: rooms[room].area)))
        tree = [pair for pair in tree if shut.isdisjoint(pair)]
    spare = [pair for pair in spare if shut.isdisjoint(pair)]
    if len(spare) < extra:
        raise NoFit("loops")

    doors = []
    for pair in tree + spare[:extra]:
        # A door near one end of its wall makes the way round long, and so the jump in value large.
        offset = margin + rng.beta(0.5, 0.5) * (borders[pair].length - width - 2 * margin)
        doors.append(LineString(borders[pair].interpolate([offset, offset + width])))
    return doors, [room for index, room in enumerate(rooms) if index not in shut]


def _line_across(rng: np.random.Generator, room: Polygon, slant: float) -> LineString:
    low, high = np.reshape(room.bounds, (2, 2))
    extent = high - low
    upright = extent[0] * rng.uniform(0.7, 1.4) > extent[1]
    tilt = slant * rng.uniform(0.3, 1) * rng.choice([-1, 1])
    reach = extent.sum() * np.array([np.cos(np.radians(tilt)), np.sin(np.radians(tilt))])
    if upright:
        reach = reach[::-1]
    through = np.round(low + extent * rng.uniform(0.33, 0.67, size=2))
    return LineString([through - reach, through + reach])


def _is_roomy(room: Polygon, narrowest: float) -> bool:
    edges = np.diff(shapely.get_coordinates(room), axis=0)
    lengths = np.linalg.norm(edges, axis=1)
    if lengths.min() < narrowest / 2:
        return False
    directions = edges / lengths[:, None]
    corner_cosines = -(directions * np.roll(directions, 1, axis=0)).sum(axis=1)
    blunt = corner_cosines.max() < np.cos(_SHARPEST_CORNER)
    return bool(blunt and not room.buffer(-narrowest / 2).is_empty)


def _borders(rooms: list[Polygon], shortest: float) -> dict[tuple[int, int], LineString]:
    """The stretch of wall that each pair of rooms shares, where it is long enough."""
    grown = [room.buffer(_TOUCHING, join_style="mitre") for room in rooms]
    borders = {}
    for first, second in sorted(shapely.STRtree(grown).query(rooms, "intersects").T.tolist()):
        if first < second:
            shared = shapely.get_coordinates(rooms[first].exterior & grown[second])
            along = shared[:, np.ptp(shared, axis=0).argmax()]
            border = LineString(shared[[along.argmin(), along.argmax()]])
            if border.length >= shortest:
                borders[first, second] = border
    return borders
