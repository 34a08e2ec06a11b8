"""Layouts from mazes drawn as text or given as PointMaze's nested lists."""

import re
import textwrap
from collections.abc import Container, Iterable, Mapping
from functools import cache
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ...arrays import Bools
from ...checks import finite_number
from ...files import FilePath, naming, read_at_most
from .limits import MAX_SEGMENTS

Grid: TypeAlias = FilePath | Iterable[Iterable[Any]]

MAX_CELLS = 100_000
WALLS = ("#", "1")
FLOORS = (".", "0", "O")
STARTS = ("S", "R", "C")  # PointMaze's "r" is a reset cell, and its "c" a reset and goal cell
REWARDS = {"G": 30.0, "X": -30.0}
_SEPARATORS = (" ", ",", ";", "\t")
# Minigrid prints a cell as its object and its colour, and the agent as an arrow twice.
_MINIGRID_CELLS = {"W.": "#", "F.|__|  ": ".", "G.": "G", r">>|<<|\^\^|VV": "S", "V.": "X"}


def parts_from_grid(
    grid: Grid,
    *,
    cell_size: float = 40.0,
    step_length: float | None = None,
    zone_radius: float | None = None,
    rewards: Mapping[str, float] | None = None,
    terminal: Iterable[str] = (),
) -> dict[str, Any]:
    """A layout's arguments from a grid, as ``Layout.from_grid`` describes."""
    if finite_number("cell_size", cell_size) <= 0:
        raise ValueError(f"cell_size must be positive, got {cell_size}")
    given = {_symbol(key): reward for key, reward in (rewards or {}).items()}
    if len(given) < len(rewards or {}):
        raise ValueError("rewards: a symbol is given twice, as case is ignored")
    if taken := given.keys() & {*WALLS, *FLOORS, *_SEPARATORS, "S", "R"}:
        raise ValueError(f"rewards: {min(taken)!r} already means a wall, floor or start")
    payments = REWARDS | {"C": (REWARDS | given)["G"]} | given
    endings = {_symbol(key) for key in terminal}
    endings |= {"C"} if "G" in endings else set()
    if unknown := endings - payments.keys():
        raise ValueError(f"terminal: {min(unknown)!r} is not a zone's symbol")

    cells = _cells(_rows(grid, payments), [*WALLS, *FLOORS, *STARTS, *payments])
    height, width = cells.shape
    zones = [
        {
            "center": ((column + 0.5) * cell_size, (height - row - 0.5) * cell_size),
            "radius": cell_size / 4 if zone_radius is None else zone_radius,
            "reward": payments[cells[row, column]],
            "terminal": cells[row, column] in endings,
        }
        for row, column in np.argwhere(np.isin(cells, list(payments))).tolist()
    ]
    walls, starts = (_merged(np.isin(cells, kind), cell_size) for kind in (WALLS, STARTS))
    return {
        "arena": shapely.box(0, 0, width * cell_size, height * cell_size),
        "walls": list(shapely.get_parts(walls)),
        "zones": zones,
        "start": None if starts.is_empty else starts,
        "step_length": cell_size / 2 if step_length is None else step_length,
    }


def _symbol(cell: object) -> str:
    if isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1):
        return "1" if cell else "0"
    return str(cell).upper()


def _rows(grid: Grid, zones: Container[str]) -> list[Any]:
    """Rows of cells. A symbol that the user gave to a zone marks no other format."""
    if isinstance(grid, PathLike):
        with naming(grid):
            try:
                grid = read_at_most(grid, 10 * MAX_CELLS).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise ValueError("not UTF-8 text: save it as UTF-8") from None
    if isinstance(grid, str):
        if "\\" not in zones:  # D4RL ends a row with a backslash
            grid = re.sub(r"\\+[ \t]*(\r\n?|\n)?", "\n", grid)
        lines = "\n".join(line.rstrip() for line in grid.splitlines())
        grid = textwrap.dedent(lines).strip("\n").splitlines()
    rows: list[Any] = list(grid)
    if not all(hasattr(row, "__len__") for row in rows):
        raise ValueError("a grid is text, or a list of rows that are each a list of cells")
    as_text = rows and all(isinstance(row, str) for row in rows)
    if as_text and "W" not in zones and re.fullmatch("(W[A-Z])+", rows[0].upper()):
        return [[_from_minigrid(cell) for cell in re.findall("..?", row.upper())] for row in rows]
    return rows


@cache
def _from_minigrid(cell: str) -> str:
    for pattern, symbol in _MINIGRID_CELLS.items():
        if re.fullmatch(pattern, cell):
            return symbol
    raise ValueError(
        f"the Minigrid cell {cell!r} is not a wall, floor, open door, goal, lava or the agent: "
        "there are no closed doors, keys, balls or boxes here, so replace it with two spaces"
    )


def _cells(rows: list[Any], known: list[str]) -> NDArray[np.object_]:
    """(height, width) upper-case symbols."""
    if not 0 < (count := sum(map(len, rows))) <= MAX_CELLS:
        raise ValueError(f"a grid has 1 to {MAX_CELLS:,} cells, got {count:,}")
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"row {number} of the grid has {len(row)} cells and row 1 has {len(rows[0])} "
                "(blanks at a row's end do not count: write floor there as '.')"
            )
    cells = np.array([[_symbol(cell) for cell in row] for row in rows], dtype=object)
    if cells.shape[1] > 2 and np.isin(cells[:, 1::2], _SEPARATORS).all():
        if not np.isin(cells, FLOORS).any():
            raise ValueError(
                "every second column of the grid is blank, which could be spacing or floor: "
                "write floor as '.'"
            )
        cells = cells[:, ::2]
    for row, column in np.argwhere(~np.isin(cells, [*known, " "])):
        raise ValueError(
            f"unknown symbol {cells[row, column][:20]!r} in row {row + 1}, column {column + 1} of "
            f"the grid (the symbols are {' '.join(dict.fromkeys(known))})"
            + ("; a file's name must be given as a pathlib.Path" if len(rows) == 1 else "")
        )
    return cells


def _merged(chosen: Bools, cell_size: float) -> BaseGeometry:
    """The chosen cells as polygons with no vertex in the middle of a straight edge."""
    # An outline has a segment for each corner, and counting is far quicker than merging.
    if np.abs(np.diff(np.diff(np.pad(chosen, 1).astype(int)), axis=0)).sum() > MAX_SEGMENTS:
        raise ValueError(f"the grid's outlines are past the limit of {MAX_SEGMENTS:,} segments")
    rows, columns = np.nonzero(np.diff(chosen[::-1], axis=1, prepend=False, append=False))
    runs = shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)
    # Whole coordinates keep the union exact, so scaling comes last.
    outline = shapely.union_all(runs).simplify(0)
    return shapely.transform(outline, lambda points: points * cell_size)
