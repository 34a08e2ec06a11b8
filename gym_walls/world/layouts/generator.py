"""Random layouts of rooms and doors, in which every zone can be reached."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from shapely import Point, Polygon

from ...arrays import Floats
from ...checks import finite_number, finite_point, whole_number
from .floor_plan import Cut, NoFit, cut_rooms, place_doors
from .layout import Layout, Zone

MAX_PARTS = 1000  # of each kind: rooms, zones and pillars
_STEP = 20.0
_OVERLAP = 0.05  # walls run this far into what they meet, so that rounding opens no crack
_CANDIDATES = 256


def generate_layout(
    seed: int,
    *,
    rooms: int = 4,
    door_width: float = 50,
    wall_thickness: float = 4,
    slant: float = 0,
    size: tuple[float, float] = (400, 300),
    loops: int = 0,
    sealed_rooms: int = 0,
    pillars: int = 0,
    cut_corners: int = 0,
    zones: int = 2,
    negative_zones: int = 0,
    zone_radius: float = 10,
    reward: float = 30,
    start_in_one_room: bool = False,
    scale: float = 1,
    origin: tuple[float, float] = (0, 0),
) -> Layout:
    """A random layout. Zones lie near walls and far from doors, so values jump across walls.

    Lengths are in the units of the three maps, in which a step is 20. ``scale`` then multiplies
    all of them, the step included, and the lower left corner moves to ``origin``.

    Args:
        rooms: convex rooms, each at least two steps across.
        door_width: the gap that each door leaves in its wall.
        wall_thickness: 0 makes the walls lines.
        slant: the most, in degrees up to 45, by which a wall leans away from an axis.
        size: the arena's width and height.
        loops: doors beyond the fewest that join the rooms.
        sealed_rooms: how many of the rooms have no door and no zone.
        pillars: holes in the arena, each at least a step from walls and other pillars.
        cut_corners: how many of the arena's four corners are cut off.
        zones: zones that pay ``reward``, spread over the rooms.
        negative_zones: further zones that pay ``-reward``.
        start_in_one_room: episodes start in one room with a door, and not anywhere free.
    """
    _require_count("rooms", rooms, 1, MAX_PARTS)
    _require_count("loops", loops, 0, 2 * rooms)
    _require_count("sealed_rooms", sealed_rooms, 0, rooms - 1)
    _require_count("pillars", pillars, 0, MAX_PARTS)
    _require_count("cut_corners", cut_corners, 0, 4)
    _require_count("zones", zones, 0, MAX_PARTS)
    _require_count("negative_zones", negative_zones, 0, MAX_PARTS)
    _require_between("door_width", door_width, _STEP / 4, 1e5)
    _require_between("slant", slant, 0, 45)
    _require_between("zone_radius", zone_radius, 1, 1e5)
    _require_between("scale", scale, 1e-6, 1e6)
    if wall_thickness != 0:
        _require_between("wall_thickness, unless 0,", wall_thickness, 0.2, 1e5)
    size, origin = finite_point("size", size), finite_point("origin", origin)
    for side in size:
        _require_between("size", side, 3 * _STEP, 1e5)

    rng = np.random.default_rng(whole_number("seed", seed, 0))
    rewards = [reward] * zones + [-reward] * negative_zones
    failures: Counter[str] = Counter()
    for _ in range(max(3, 600 // (rooms + pillars + len(rewards)))):
        try:
            outline = _outline(rng, size, cut_corners)
            cells, cuts = cut_rooms(rng, outline, rooms, slant, 2 * _STEP + wall_thickness)
            margin = 2 + 1.5 * wall_thickness  # clears a wall that joins at the sharpest angle
            doors, joined = place_doors(rng, cells, door_width, margin, loops, sealed_rooms)
            site = _Site(outline, shapely.MultiLineString(doors), wall_thickness)
            centers = site.zone_centers(rng, joined, len(rewards), zone_radius)
            holes = site.pillars(rng, cells, pillars, [c.buffer(zone_radius) for c in centers])
            break
        except NoFit as failure:
            failures[str(failure)] += 1
    else:
        raise ValueError(
            f"no layout of size {size[0]:g} × {size[1]:g} fits these settings: "
            f"lower {failures.most_common(1)[0][0]}, or raise size"
        )

    decimals = 2 - math.floor(math.log10(scale))

    def moved(points: Floats) -> Floats:
        return np.round(points * scale, decimals) + origin

    def placed(geometry: Any) -> Any:
        return shapely.transform(geometry, lambda points: np.round(moved(points), decimals + 6))

    return Layout(
        arena=placed(Polygon(outline.exterior, [hole.exterior for hole in holes])),
        walls=[placed(wall) for wall in site.walls(cuts)],
        zones=[
            Zone(center=placed(center).coords[0], radius=zone_radius * scale, reward=payment)
            for center, payment in zip(centers, rewards, strict=True)
        ],
        # Set back from the walls, so that rounding puts no sliver of it in the next room.
        start=placed(joined[0].buffer(-wall_thickness / 2 - 1)) if start_in_one_room else None,
        step_length=_STEP * scale,
    )


@dataclass(frozen=True)
class _Site:
    """An outline with its doors chosen, in which walls, zones and pillars are then placed."""

    outline: Polygon
    doors: shapely.MultiLineString
    thickness: float

    def walls(self, cuts: list[Cut]) -> list[Any]:
        half = self.thickness / 2
        pieces = [
            (cut.line.buffer(half, cap_style="flat") if half else cut.line)
            & cut.room.buffer(_OVERLAP, join_style="mitre")
            for cut in cuts
        ]
        gaps = shapely.union_all(
            shapely.buffer(shapely.get_parts(self.doors), half + _OVERLAP, cap_style="flat")
        )
        if half and pieces:
            pieces = [shapely.union_all(pieces)]
        walls = [((piece & self.outline.envelope) - gaps).simplify(1e-6) for piece in pieces]
        return list(shapely.get_parts(walls))

    def zone_centers(
        self, rng: np.random.Generator, rooms: list[Polygon], count: int, radius: float
    ) -> list[Point]:
        centers: list[Point] = []
        clearance = self.thickness / 2 + radius
        for index in np.resize(rng.permutation(len(rooms)), count):
            room = rooms[index]
            if room.buffer(-clearance - _STEP / 4).is_empty:
                raise NoFit("zone_radius")
            spots = _spots(rng, room, clearance + _STEP / 4, centers, 2 * radius + _STEP, "zones")
            inner_walls = room.exterior - self.outline.exterior.buffer(_OVERLAP)
            # Near a wall, but far from a door or another zone, which would even out its two sides.
            # An empty geometry is at distance NaN, and then has no say.
            to_wall, to_door, to_zone = (
                np.nan_to_num(shapely.distance(spots, other))
                for other in (inner_walls, self.doors, shapely.MultiPoint(centers))
            )
            merit = np.minimum(to_door, 5 * _STEP) + np.minimum(to_zone, 6 * _STEP)
            merit -= 3 * np.maximum(to_wall, clearance + _STEP)
            centers.append(spots[merit.argmax()])
        return centers

    def pillars(
        self, rng: np.random.Generator, rooms: list[Polygon], count: int, zones: list[Polygon]
    ) -> list[Polygon]:
        pillars: list[Polygon] = []
        areas = shapely.area(rooms)
        for _ in range(count):
            room = rooms[areas.argmax()]
            areas[areas.argmax()] /= 2
            radius = rng.uniform(0.7, 1.5) * _STEP
            clearance = radius + _STEP
            spots = _spots(
                rng, room, clearance + self.thickness / 2, zones + pillars, clearance, "pillars"
            )
            sides = rng.choice([3, 4, 4, 6, 12])
            angles = 2 * np.pi * (rng.uniform() + np.arange(sides) / sides)
            rim = radius * np.column_stack([np.cos(angles), np.sin(angles)])
            pillars.append(Polygon(shapely.get_coordinates(spots[0]) + rim))
        return pillars


def _outline(rng: np.random.Generator, size: tuple[float, float], cut_corners: int) -> Polygon:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    cut = rng.permutation(4) < cut_corners
    points = []
    for index, corner in enumerate(corners):
        if cut[index]:
            neighbours = corners[[index - 1, (index + 1) % 4]]
            points.extend(np.round(corner + (neighbours - corner) * rng.uniform(0.2, 0.35, (2, 1))))
        else:
            points.append(corner)
    return Polygon(points)


def _spots(
    rng: np.random.Generator, room: Polygon, inset: float, others: list[Any], gap: float, part: str
) -> Any:
    """Random points at least ``inset`` inside a room and ``gap`` from each of the ``others``."""
    inside = room.buffer(-inset)
    if inside.is_empty:
        raise NoFit(part)
    draws = rng.uniform(inside.bounds[:2], inside.bounds[2:], size=(_CANDIDATES, 2))
    spots: Any = shapely.points(draws)
    usable: Any = shapely.contains(inside, spots)
    usable[shapely.STRtree(others).query(spots, "dwithin", gap)[0]] = False
    if not usable.any():
        raise NoFit(part)
    return spots[usable]


def _require_between(name: str, value: float, low: float, high: float) -> None:
    if not low <= finite_number(name, value) <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, got {value}")


def _require_count(name: str, value: int, low: int, high: int) -> None:
    _require_between(name, whole_number(name, value, low), low, high)
