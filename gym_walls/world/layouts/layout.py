"""What a map is made of, and what makes one valid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ...arrays import Floats, frozen
from ...checks import finite_number, finite_point
from ...files import FilePath, naming, read_at_most, replacing
from .limits import MAX_SEGMENTS, MAX_SIDE_IN_STEPS, MAX_ZONES
from .text_grid import Grid, parts_from_grid

MAX_FILE_BYTES = 20_000_000
HAIRLINE = 1e-7  # half the width, in steps, that a zero-thickness wall takes out of free space
DISC_QUARTER_SEGMENTS = 64


@dataclass(frozen=True)
class Zone:
    """A closed disc that pays ``reward`` for each step that ends in it, and may end the episode."""

    center: tuple[float, float]
    radius: float
    reward: float
    terminal: bool = False

    def __post_init__(self) -> None:
        center = self.center.coords[0] if isinstance(self.center, shapely.Point) else self.center
        object.__setattr__(self, "center", finite_point("a zone's center", center))
        object.__setattr__(self, "radius", finite_number("a zone's radius", self.radius))
        object.__setattr__(self, "reward", finite_number("a zone's reward", self.reward))
        if self.radius <= 0:
            raise ValueError(f"a zone's radius must be positive, got {self.radius}")
        if not isinstance(self.terminal, bool | np.bool_):
            raise ValueError(f"a zone's terminal must be True or False, got {self.terminal!r}")
        object.__setattr__(self, "terminal", bool(self.terminal))


@dataclass(frozen=True)
class Layout:
    """An arena with walls and reward zones.

    Args:
        arena: A polygon or several, holes allowed.
        walls: Any shapely geometries. A line has no thickness, and still blocks.
        zones: They may overlap, and their rewards add up.
        start: Polygons or points, or None for anywhere. Episodes start uniformly in its free part,
            outside terminal zones.
        step_length: The length of a move.
    """

    arena: BaseGeometry
    walls: Sequence[BaseGeometry] = ()
    zones: Sequence[Zone] = ()
    start: BaseGeometry | None = None
    step_length: float = 20.0

    def __post_init__(self) -> None:
        walls = [self.walls] if isinstance(self.walls, BaseGeometry) else self.walls
        zones = [self.zones] if isinstance(self.zones, Zone) else self.zones
        object.__setattr__(self, "walls", tuple(walls))
        object.__setattr__(self, "zones", tuple(zones))
        object.__setattr__(self, "step_length", finite_number("step_length", self.step_length))
        if self.step_length <= 0:
            raise ValueError(f"step_length must be positive, got {self.step_length}")
        self._check_parts()
        self._check_scale()
        self._check_placement()

    def _check_parts(self) -> None:
        _check_geometry("arena", self.arena, ("Polygon", "MultiPolygon"))
        if self.start is not None:
            _check_geometry("start", self.start, ("Polygon", "MultiPolygon", "Point", "MultiPoint"))
        for index, wall in enumerate(self.walls):
            _check_geometry(f"walls[{index}]", wall)
        for index, zone in enumerate(self.zones):
            if not isinstance(zone, Zone):
                raise ValueError(f"zones[{index}] must be a Zone, got {type(zone).__name__}")
        if len(self.zones) > MAX_ZONES:
            raise ValueError(f"{len(self.zones):,} zones are past the limit of {MAX_ZONES:,}")
        if len(self.segments) > MAX_SEGMENTS:
            raise ValueError(
                f"the walls and arena have {len(self.segments):,} segments, "
                f"past the limit of {MAX_SEGMENTS:,}"
            )

    def _check_scale(self) -> None:
        x0, y0, x1, y1 = self.bounds
        side = max(x1 - x0, y1 - y0) / self.step_length
        if side > MAX_SIDE_IN_STEPS:
            raise ValueError(
                f"the arena is {side:,.0f} steps across, past the limit of {MAX_SIDE_IN_STEPS:,}"
            )
        if side * 1000 < 1:
            raise ValueError(f"step_length {self.step_length:g} is far longer than the whole arena")
        farthest = max(map(abs, self.bounds))
        if not 1e-30 < farthest < 1e30:
            raise ValueError("the arena's coordinates do not fit float32 states: rescale it")
        spacing = float(np.spacing(np.float32(farthest)))
        sizes = {"step_length": self.step_length}
        sizes |= {f"zones[{i}]'s radius": zone.radius for i, zone in enumerate(self.zones)}
        for name, size in sizes.items():
            if spacing > size / 1000:
                raise ValueError(
                    f"float32 states are {spacing:g} apart at coordinate {farthest:g}, more than a "
                    f"thousandth of {name} ({size:g}): recentre the layout on the origin"
                )

    def _check_placement(self) -> None:
        if self._floor.is_empty:
            raise ValueError("the walls cover the whole arena, so there is no free start")
        for index, zone in enumerate(self.zones):
            center = shapely.Point(zone.center)
            if self._floor.distance(center) >= zone.radius:
                where = "inside a wall" if self.arena.intersects(center) else "outside the arena"
                raise ValueError(f"zones[{index}] at {zone.center} lies wholly {where}")
        if self.start_outline.is_empty:
            raise ValueError(
                "there is no free start: start lies in walls, terminal zones or outside the arena"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Layout:
        return self

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The arena's (x0, y0, x1, y1)."""
        return self.arena.bounds

    @property
    def terminates(self) -> bool:
        """Whether any zone ends an episode."""
        return any(zone.terminal for zone in self.zones)

    @cached_property
    def wall_parts(self) -> tuple[BaseGeometry, ...]:
        """The walls as single polygons, lines and points."""
        return tuple(part for wall in self.walls for part in simple_parts(wall))

    @cached_property
    def segments(self) -> Floats:
        """(m, 4) the edges (ax, ay, bx, by) of the arena and the walls; a point has a = b."""
        edges = []
        for part in (*simple_parts(self.arena), *self.wall_parts):
            for line in shapely.get_rings(part) if part.geom_type == "Polygon" else [part]:
                path = shapely.get_coordinates(line)
                edges.append(np.hstack([path[:-1], path[1:]] if len(path) > 1 else [path, path]))
        return frozen(np.concatenate(edges))

    @cached_property
    def segment_lines(self) -> NDArray[np.object_]:
        """(m,) the segments as shapely lines."""
        return np.asarray(shapely.linestrings(self.segments.reshape(-1, 2, 2)))

    @cached_property
    def thin_walls(self) -> tuple[BaseGeometry, ...]:
        """The walls' lines and points."""
        return tuple(part for part in self.wall_parts if part.area == 0)

    @cached_property
    def free_space(self) -> BaseGeometry:
        """The arena less the walls. Each of its polygons is sealed off from the others."""
        if not self.thin_walls:
            return self._floor
        hairline = HAIRLINE * self.step_length
        solids = [
            part if part.area > 0 else part.buffer(hairline, quad_segs=1, cap_style="square")
            for part in self.wall_parts
        ]
        return self.arena.difference(shapely.union_all(solids))

    @cached_property
    def start_region(self) -> BaseGeometry:
        """Where episodes start: the free part of ``start``, outside terminal zones."""
        return self._starts_in(self.free_space) if self.thin_walls else self.start_outline

    @cached_property
    def start_outline(self) -> BaseGeometry:
        """The start region without the cuts along thin walls, which are slow where many cross."""
        return self._starts_in(self._floor)

    @cached_property
    def _floor(self) -> BaseGeometry:
        return self.arena.difference(shapely.union_all([p for p in self.wall_parts if p.area > 0]))

    def _starts_in(self, space: BaseGeometry) -> BaseGeometry:
        # Polygons drawn around the discs, so that no start is inside one.
        around = 1 / np.cos(np.pi / 4 / DISC_QUARTER_SEGMENTS)
        endings = [
            shapely.Point(zone.center).buffer(zone.radius * around, quad_segs=DISC_QUARTER_SEGMENTS)
            for zone in self.zones
            if zone.terminal
        ]
        region = space.difference(shapely.union_all(endings))
        if self.start is None:
            return region
        if self.start.area > 0:
            pieces = simple_parts(region.intersection(self.start))
            return shapely.MultiPolygon([p for p in pieces if isinstance(p, shapely.Polygon)])
        coordinates = shapely.get_coordinates(self.start).astype(np.float32).astype(np.float64)
        points = np.asarray(shapely.points(coordinates))
        kept, walls = shapely.contains(region, points), shapely.STRtree(self.thin_walls)
        kept[walls.query(points, "dwithin", HAIRLINE * self.step_length)[0]] = False
        return shapely.MultiPoint(coordinates[kept])

    def to_json(self) -> str:
        """The text of a layout file."""
        from .layout_file import parts_to_json  # pydantic is slow to import

        zones = [asdict(zone) for zone in self.zones]
        return parts_to_json(self.arena, self.walls, zones, self.start, self.step_length)

    def save(self, path: FilePath) -> None:
        """Write a layout file."""
        with replacing(path) as stream:
            stream.write(self.to_json().encode())

    @staticmethod
    def from_json(text: str | bytes) -> Layout:
        """The layout that a file's text describes. A ``ValueError`` names the part at fault."""
        from .layout_file import parts_from_json

        return _assembled(**parts_from_json(text))

    @staticmethod
    def load(path: FilePath) -> Layout:
        """Read a layout file."""
        with naming(path):
            return Layout.from_json(read_at_most(path, MAX_FILE_BYTES))

    @staticmethod
    def from_grid(grid: Grid, **options: Any) -> Layout:
        """Build a layout from a text maze, a ``Path`` to one, or PointMaze's nested lists.

        The first row is the top, and the lower left corner is (0, 0). Case is ignored. So are
        indentation and blanks at the end of a line, so write floor at the edge as ``.``.

        | Symbol | Cell |
        |---|---|
        | ``#``, ``1`` | Wall |
        | ``.``, ``0``, ``O``, a space | Floor |
        | ``S``, ``R`` | Start. With none, episodes start anywhere |
        | ``G``, ``X`` | A zone that pays 30, or −30 |
        | ``C`` | Both ``S`` and ``G``. It pays as ``G`` does, unless ``rewards`` names it |

        D4RL's maze strings load as they are. So does the text of Minigrid's ``pprint_grid()``: its
        agent is ``S``, a goal ``G``, lava ``X`` and an open door floor, and other objects are
        refused. Pass ``terminal="GX"`` for goals and lava to end an episode, as they do there.

        Keyword Args:
            cell_size (float): A cell's side; by default 40.
            step_length (float): By default half a cell.
            zone_radius (float): By default a quarter of a cell.
            rewards (dict): New or repriced zone symbols, such as ``{"T": 100}``.
            terminal (str): The zone symbols that end an episode.
        """
        return _assembled(**parts_from_grid(grid, **options))


def _assembled(zones: list[dict[str, Any]], **parts: Any) -> Layout:
    """A layout from a reader's parts, in which each zone is a dict of its arguments."""
    built = []
    for index, zone in enumerate(zones):
        with naming(f"zones[{index}]"):
            built.append(Zone(**zone))
    return Layout(zones=built, **parts)


def simple_parts(geometry: BaseGeometry) -> list[BaseGeometry]:
    """The single, non-empty polygons, lines and points in a geometry."""
    if hasattr(geometry, "geoms"):
        return [part for member in shapely.get_parts(geometry) for part in simple_parts(member)]
    return [] if geometry.is_empty else [geometry]


def _check_geometry(name: str, geometry: object, kinds: tuple[str, ...] = ()) -> None:
    if not isinstance(geometry, BaseGeometry):
        raise ValueError(f"{name} must be a shapely geometry, got {type(geometry).__name__}")
    if kinds and geometry.geom_type not in kinds:
        raise ValueError(f"{name} must be a {' or '.join(kinds)}, got a {geometry.geom_type}")
    if geometry.is_empty:
        raise ValueError(f"{name} is empty")
    if geometry.has_z:
        raise ValueError(f"{name} has z coordinates; shapely.force_2d removes them")
    coordinates = shapely.get_coordinates(geometry)
    if len(coordinates) > 2 * MAX_SEGMENTS:
        raise ValueError(f"{name} alone is past the limit of {MAX_SEGMENTS:,} segments")
    if not (np.abs(coordinates) < 1e30).all():
        raise ValueError(f"{name} has a coordinate that is not finite, or too large for float32")
    if not geometry.is_valid:
        raise ValueError(f"{name} is not a valid shape: {shapely.is_valid_reason(geometry)}")
