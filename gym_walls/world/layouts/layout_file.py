"""Layout files: versioned JSON with WKT geometry."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import pydantic
import shapely
from shapely.geometry.base import BaseGeometry

from .limits import MAX_SEGMENTS, MAX_ZONES

VERSION = 1

# GEOS stops reading at a NUL, and recurses into collections until the stack overflows.
_PLANAR_WKT = re.compile(
    r"(?:geometrycollection|multi|polygon|linestring|linearring|point|empty|[-+.,()e\d\s])*+",
    re.IGNORECASE | re.ASCII,
)
_MAX_COLLECTIONS = 100
_Number = Annotated[float, pydantic.Field(strict=True, allow_inf_nan=False)]


class _ZoneEntry(pydantic.BaseModel, extra="forbid"):
    center: tuple[_Number, _Number]
    radius: _Number
    reward: _Number
    terminal: pydantic.StrictBool = False


class _LayoutEntry(pydantic.BaseModel, extra="forbid"):
    version: _Number = VERSION
    arena: str
    walls: Annotated[list[str], pydantic.Field(fail_fast=True)] = []
    zones: Annotated[list[_ZoneEntry], pydantic.Field(fail_fast=True)] = []
    start: str | None = None
    step_length: _Number = 20


def parts_to_json(
    arena: BaseGeometry,
    walls: Sequence[BaseGeometry],
    zones: list[dict[str, Any]],
    start: BaseGeometry | None,
    step_length: float,
) -> str:
    """The text of a layout file, from which every coordinate is read back exactly."""
    entry = {
        "version": VERSION,
        "arena": _to_wkt(arena),
        "walls": [_to_wkt(wall) for wall in walls],
        "zones": zones,
        "start": None if start is None else _to_wkt(start),
        "step_length": step_length,
    }
    return json.dumps(entry, indent=2) + "\n"


def parts_from_json(text: str | bytes) -> dict[str, Any]:
    """A layout's arguments from a file's text, with each zone as a dict."""
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply to be a layout") from None
    entry = _validated(document)
    return {
        "arena": _from_wkt("arena", entry.arena),
        "walls": [_from_wkt(f"walls[{index}]", wall) for index, wall in enumerate(entry.walls)],
        "zones": [zone.model_dump() for zone in entry.zones],
        "start": None if entry.start is None else _from_wkt("start", entry.start),
        "step_length": entry.step_length,
    }


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > 100:  # or each of a million unknown keys would get its own error
        raise ValueError(f"an object has {len(pairs):,} keys, far more than any in a layout")
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears {count} times in one object")
    return dict(pairs)


def _validated(document: object) -> _LayoutEntry:
    if not isinstance(document, dict):
        raise ValueError("a layout file holds one JSON object, with at least the key 'arena'")
    # Checked first, since a later version's new keys would otherwise be reported as mistakes.
    if isinstance(version := document.get("version"), int | float) and version != VERSION:
        raise ValueError(f"version is {version!r}, but this gym-walls reads version {VERSION}")
    for key, limit in (("walls", MAX_SEGMENTS), ("zones", MAX_ZONES)):
        if isinstance(parts := document.get(key), list) and len(parts) > limit:
            raise ValueError(f"{len(parts):,} {key} are past the limit of {limit:,}")
    try:
        return _LayoutEntry.model_validate(document)
    except pydantic.ValidationError as error:
        faults = [_describe(fault["loc"], fault["type"], fault["msg"]) for fault in error.errors()]
        raise ValueError("; ".join(faults[:5])) from None


def _describe(location: tuple[int | str, ...], kind: str, message: str) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    keys = ", ".join((_LayoutEntry if len(location) == 1 else _ZoneEntry).model_fields)
    plainer = {
        "extra_forbidden": f"unknown key (the keys are {keys})",
        "missing": "missing",
        "model_type": f"expected an object with the keys {keys}",
        "tuple_type": "expected [x, y]",
        "string_type": 'expected WKT text, such as "LINESTRING (0 0, 100 50)"',
    }
    return f"{where}: {plainer.get(kind, message)}"


def _to_wkt(geometry: BaseGeometry) -> str:
    # The precision caps the decimals of the shortest exact form. "Full" precision caps them at 16.
    return shapely.to_wkt(geometry, rounding_precision=30)


def _from_wkt(part: str, text: str) -> Any:
    if stray := _PLANAR_WKT.sub("", text, count=1):
        raise ValueError(
            f"{part}: expected WKT polygons, lines or points made of x y pairs, "
            f"but found {stray[:40]!r}"
        )
    if text.lower().count("collection") > _MAX_COLLECTIONS:
        raise ValueError(f"{part}: past the limit of {_MAX_COLLECTIONS} geometry collections")
    try:
        with np.errstate(all="ignore"):  # Layout names a coordinate that overflows
            return shapely.from_wkt(text)
    except shapely.errors.ShapelyError as error:
        raise ValueError(f"{part}: not valid WKT ({str(error).strip()[:200]})") from None
