"""The published maps, and the ways to name a layout."""

import json
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from shapely import LineString, box

from ..published import MAP_OF_ID
from .layout import Layout, Zone

LayoutSpec: TypeAlias = str | PathLike[str] | Layout

WALL_THICKNESS = 4
# Each wall as (left end, right end, y), the zones' centres, and the y below which episodes start.
_PAPER_MAPS = {
    "s-shape": ([(0, 300, 200), (100, 400, 100)], [(80, 240), (300, 60)], None),
    "two-room": ([(0, 400, 170)], [(160, 135)], None),
    "u-shape": ([(0, 400, 200), (0, 300, 100)], [(100, 60)], 200),
}
MAPS = tuple(_PAPER_MAPS)
"""The names of the leakage paper's three maps."""
THIN_MAPS = tuple(f"{name}-thin" for name in MAPS)
"""The names of the same maps with walls of zero thickness."""
SUITE = tuple(f"generated-{index}" for index in range(10))
"""The names of the ten stored, generated layouts."""


def published_name(spec: LayoutSpec) -> str | None:
    """The name of the published map that a name or Gymnasium id stands for, if any."""
    if not isinstance(spec, str):
        return None
    name = MAP_OF_ID.get(spec.removeprefix("gym_walls:"), spec)
    return name if name in (*MAPS, *THIN_MAPS, *SUITE) else None


def resolve_layout(spec: LayoutSpec) -> Layout:
    """The layout for a map's name, a Gymnasium id, a layout file's path or text, or itself."""
    if isinstance(spec, Layout):
        return spec
    if name := published_name(spec):
        return _published(name)
    if not isinstance(spec, str | PathLike):
        raise TypeError(f"expected a map's name, a Layout or a file, got {type(spec).__name__}")
    if isinstance(spec, str) and spec.lstrip().startswith("{"):
        return Layout.from_json(spec)
    if not Path(spec).is_file():
        raise ValueError(
            f"{str(spec)!r} is neither a layout file nor a map: the maps are "
            f"{', '.join((*MAPS, *THIN_MAPS))} and {SUITE[0]} to {SUITE[-1]}"
        )
    return Layout.load(spec)


@cache
def _published(name: str) -> Layout:
    if name in SUITE:
        suite = json.loads((files(__package__) / "suite.json").read_bytes())
        return Layout.from_json(json.dumps(suite[name]))
    return paper_layout(name.removesuffix("-thin"), 0 if name in THIN_MAPS else WALL_THICKNESS)


def paper_layout(name: str, thickness: float) -> Layout:
    """One of ``MAPS``, with walls of any thickness, zero included."""
    walls, centers, ceiling = _PAPER_MAPS[name]
    half = thickness / 2
    return Layout(
        arena=box(0, 0, 400, 300),
        walls=[
            box(left, y - half, right, y + half) if half else LineString([(left, y), (right, y)])
            for left, right, y in walls
        ],
        zones=[Zone(center, radius=10, reward=30) for center in centers],
        start=box(0, 0, 400, ceiling - half) if ceiling else None,
    )
