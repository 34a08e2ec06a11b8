"""Scoring from other languages: evaluation states out, and a CSV of ``x,y,value`` back in."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..arrays import Floats, States, as_states
from ..data.csv_export import observation_table
from ..files import FilePath, naming, read_at_most
from ..spreadsheet import write_table

MAX_BYTES = 20_000_000
_NAMES = ("x", "y", "value")
_DELIMITERS = ",;\t| "
_TITLE_LINES = 100
_WIDEST_HEADER = 10_000
_ROUNDING = 0.002  # how far a row may lie from its state, as a share of the states' extent
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


def write_states(states: ArrayLike, path: FilePath, observations: ArrayLike | None = None) -> None:
    """Write (n, 2) states as a CSV of ``x,y``, with digits that give back each float32.

    Their (n, ...) ``observations`` follow as ``obs_0``, ``obs_1`` and so on.
    """
    table = pd.DataFrame(as_states(states), columns=["x", "y"])
    if observations is not None:
        if len(seen := np.asarray(observations)) != len(table):
            raise ValueError(f"got {len(seen)} observations for {len(table)} states")
        table = table.join(observation_table(seen))
    write_table(table, path)


def read_predictions(path: FilePath, states: ArrayLike) -> Floats:
    """(n,) the file's values in the order of the (n, 2) ``states``, each of which needs one row."""
    points = as_states(states)
    with naming(path):
        # Only titles and notes can hold anything but ASCII, so their encoding does not matter.
        text = read_at_most(path, MAX_BYTES).decode("utf-8-sig", errors="replace")
        # One row too many is enough to find a fault.
        rows = dict(islice(_rows(re.split(r"\r\n?|\n", text)), len(points) + 1))
        if not rows:
            raise ValueError("there are no rows below the header")
        return _in_order(list(rows), _numbers(rows), points)


def _rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each data row's line number, and its x, y and value as written."""
    skipped, delimiter, header = _find_header(lines)
    columns = [header.index(name) for name in _NAMES]
    for number, cells in _records(lines, skipped, delimiter):
        repeats_header = _as_names(cells[: len(header)]) == header  # as joined files do
        is_comment = cells[0].partition(" ")[0] == "#"  # unlike a spreadsheet's #N/A
        if not any(cells) or is_comment or repeats_header:
            continue
        # A decimal comma in a comma-separated row would shift or cut the numbers unnoticed.
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise ValueError(
                f"line {number} has {len(cells)} cells and the header has {len(header)}: "
                f"{lines[number - 1][:80]!r}"
            )
        yield number, [cells[column].replace("−", "-") for column in columns]


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines come before the data, the delimiter, and the names of the columns."""
    top = [
        (index, line, mark)
        for index, line in enumerate(lines[:_TITLE_LINES])
        for mark in _DELIMITERS
    ]
    for index, line, delimiter in top:
        names = _as_names(_cells(line.lstrip("#"), delimiter))
        # A title may mention the columns in passing, but it has no numbers beneath it.
        if set(_NAMES) <= set(names) and _has_numbers_below(lines, index, delimiter):
            for name in _NAMES:
                if names.count(name) > 1:
                    raise ValueError(f"line {index + 1} has two columns named {name!r}")
            return index + 1, delimiter, names[: max(np.flatnonzero(names)) + 1]
    first = next((line for line in lines if line.strip()), "")
    for delimiter in _DELIMITERS:
        cells = _cells(first, delimiter)
        if len(cells) == len(_NAMES) and all(map(_NUMBER.fullmatch, cells)):
            return 0, delimiter, list(_NAMES)
    raise ValueError(
        "expected CSV text in UTF-8 (not UTF-16 or a workbook) with rows below a header that names "
        f"x, y and value, but the file starts with {first[:60]!r}"
    )


def _has_numbers_below(lines: list[str], index: int, delimiter: str) -> bool:
    below = (_cells(line, delimiter) for line in lines[index + 1 : index + _TITLE_LINES])
    return any(sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 2 for cells in below)


def _records(lines: list[str], skipped: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    trimmed = (line.strip(" ") for line in lines[skipped:])
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in filter(None, reader):
            yield skipped + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ValueError(f"line {skipped + reader.line_num}: {error}") from None


def _cells(line: str, delimiter: str) -> list[str]:
    """One line split on trial, while the delimiter is still unknown."""
    return next((cells for _, cells in _records([line[:_WIDEST_HEADER]], 0, delimiter)), [])


def _as_names(cells: list[str]) -> list[str]:
    return [cell.lower() for cell in cells]


def _numbers(rows: dict[int, list[str]]) -> Floats:
    """(m, 3). A file has one decimal mark, so that 1,234 beside 5.6 is never guessed at."""
    numbers = []
    first_with: dict[str, str] = {}
    for line, cells in rows.items():
        for name, cell in zip(_NAMES, cells, strict=True):
            number = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
            if not math.isfinite(number):
                raise ValueError(
                    f"line {line}: {name} is {cell[:40]!r}, and must be a finite number "
                    "with no unit or thousands separator"
                )
            for mark in ".,":
                if mark in cell and mark not in first_with:
                    first_with[mark] = f"{cell!r} on line {line}"
            numbers.append(number)
    if len(first_with) > 1:
        raise ValueError(
            f"{' and '.join(first_with.values())} use different marks: "
            "write one decimal mark throughout, and no thousands separators"
        )
    return np.reshape(numbers, (-1, 3))


def _in_order(lines: list[int], table: Floats, states: States) -> Floats:
    """Give each row to the state nearest it.

    Rounding keeps the order of coordinates, so it cannot swap two rows. At worst it sends both to
    one state, which is then reported.
    """
    distinct, kinds = np.unique(states.astype(np.float64), axis=0, return_inverse=True)
    waiting = defaultdict(list)  # a state may be listed more than once
    for position, kind in reversed(list(enumerate(kinds.ravel().tolist()))):
        waiting[kind].append(position)
    reach = max(_ROUNDING * np.ptp(distinct, axis=0).max(), 1e-6 * np.abs(distinct).max())
    distances, nearest = KDTree(distinct).query(table[:, :2])

    values = np.full(len(states), np.nan)
    taken_by: dict[int, int] = {}
    for line, (x, y, value), distance, kind in zip(
        lines, table, np.ravel(distances), np.ravel(nearest).tolist(), strict=True
    ):
        if not distance <= reach:
            raise ValueError(
                f"line {line}: ({x:.9g}, {y:.9g}) is not one of the evaluation states; "
                "use the states written for this task, and keep their digits"
            )
        if not waiting[kind]:
            raise ValueError(
                f"lines {taken_by[kind]} and {line} are both for the state at ({x:.9g}, {y:.9g}): "
                "remove a doubled row, or keep more digits of x and y"
            )
        values[waiting[kind].pop()], taken_by[kind] = value, line
    if (missing := np.flatnonzero(np.isnan(values))).size:
        x, y = states[missing[0]]
        raise ValueError(
            f"{missing.size} of the {len(states)} evaluation states have no row; the first is "
            f"({x!s}, {y!s}), on line {missing[0] + 2} of the states file"
        )
    return values
