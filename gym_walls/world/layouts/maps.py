"""The published maps, and the ways to name a layout."""

import json
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from shapely import box

from ...registration import MAP_OF_ID
from .layout import Layout, Zone

LayoutSpec: TypeAlias = str | PathLike[str] | Layout

_PAPER_MAPS = {
    "s-shape": ([(0, 198, 300, 202), (100, 98, 400, 102)], [(80, 240), (300, 60)], None),
    "two-room": ([(0, 168, 400, 172)], [(160, 135)], None),
    "u-shape": ([(0, 198, 400, 202), (0, 98, 300, 102)], [(100, 60)], (0, 0, 400, 198)),
}
MAPS = tuple(_PAPER_MAPS)
SUITE = tuple(f"generated-{index}" for index in range(10))


def published_name(spec: LayoutSpec) -> str | None:
    """The name of the published map that a name or Gymnasium id stands for, if any."""
    if not isinstance(spec, str):
        return None
    name = MAP_OF_ID.get(spec.removeprefix("gym_walls:"), spec)
    return name if name in (*MAPS, *SUITE) else None


def resolve_layout(spec: LayoutSpec) -> Layout:
    """The layout for a map's name, a Gymnasium id, a layout file's path or text, or itself."""
    if isinstance(spec, Layout):
        return spec
    if name := published_name(spec):
        return _published(name)
    if not isinstance(spec, str | PathLike):
        raise TypeError(f"expected a map's name, a Layout or a file, got {type(spec).__name__}")
    if isinstance(spec, str) and spec.lstrip().startswith("{"):
        return _from_json(spec)
    if not Path(spec).is_file():
        raise ValueError(
            f"{str(spec)!r} is neither a layout file nor a map: the maps are "
            f"{', '.join(MAPS)} and {SUITE[0]} to {SUITE[-1]}"
        )
    return Layout.load(spec)


@cache
def _published(name: str) -> Layout:
    if name in SUITE:
        suite = json.loads((files(__package__) / "suite.json").read_bytes())
        return _from_json(json.dumps(suite[name]))
    walls, centers, start = _PAPER_MAPS[name]
    return Layout(
        arena=box(0, 0, 400, 300),
        walls=[box(*wall) for wall in walls],
        zones=[Zone(center, radius=10, reward=30) for center in centers],
        start=box(*start) if start else None,
    )


def _from_json(text: str) -> Layout:
    from .layout_file import layout_from_json  # pydantic is slow to import

    return layout_from_json(text)
