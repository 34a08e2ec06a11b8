"""Scoring from other languages: evaluation states out, and a CSV of estimates back in."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, States, as_states
from ..data.csv_export import observation_table
from ..data.packed_rows import blocks
from ..files import FilePath, naming, read_at_most
from ..spreadsheet import write_blocks

MAX_BYTES = 300_000_000  # enough for 512 successor features, or a default picture, in each row
_DELIMITERS = ",;\t| "
_TITLE_LINES = 100
_WIDEST_HEADER = 100_000
_ROUNDING = 0.002  # how far a row may lie from its state, as a share of the states' extent
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
# What is meant as a number, even if it is then refused.
_NUMERAL = re.compile(r"[+\-−]?([.,]?\d[\d.,\s]*(e[+-]?\d+)?|nan?|inf)$", re.IGNORECASE)


def write_states(
    states: ArrayLike,
    path: FilePath,
    observations: ArrayLike | None = None,
    actions: ArrayLike | None = None,
) -> None:
    """Write (n, 2) states as a CSV of ``x,y``, with digits that give back each float32.

    Their (n,) ``actions`` follow, and then their (n, ...) ``observations`` as ``obs_0``, ``obs_1``
    and so on.
    """
    table = pd.DataFrame(as_states(states), columns=["x", "y"])
    if actions is not None:
        table["action"] = np.asarray(actions)
    if observations is not None:
        if len(seen := np.asarray(observations)) != len(table):
            raise ValueError(f"got {len(seen)} observations for {len(table)} states")
        table = table.join(observation_table(seen))
    parts = blocks(len(table), table.shape[1], "Writing the states")
    write_blocks((table.iloc[rows] for rows in parts), path)


def read_predictions(
    path: FilePath, states: ArrayLike, actions: ArrayLike | None = None, width: int | None = None
) -> Floats:
    """(n,) the file's ``value`` column in the order of the (n, 2) ``states``, one row for each.

    With (n,) ``actions``, a row must name its ``action`` too. With a ``width``, the result is
    (n, width), from the columns ``value_0``, ``value_1`` and so on.
    """
    keys, key_names = as_states(states), ["x", "y"]
    if actions is not None:
        keys, key_names = (
            np.column_stack([keys, np.asarray(actions, keys.dtype)]),
            [*"xy", "action"],
        )
    names = key_names + (["value"] if width is None else [f"value_{i}" for i in range(width)])
    with naming(path):
        lines = _lines(path)
        header = _find_header(lines, names)[2]
        if actions is None and "action" in header:
            raise ValueError("its column 'action' is for action values: give --quantity q")
        if width is not None and f"value_{width}" in header:
            raise ValueError(
                f"it has a column 'value_{width}', but there are {width} features, counted from 0: "
                "give the --observation for which it was written"
            )
        rows = _rows(lines, names, len(keys))
        found, values = np.split(_numbers(rows, names), [len(key_names)], axis=1)
        ordered: Floats = values[_order(list(rows), found, keys)]
        return ordered[:, 0] if width is None else ordered


def read_return(path: FilePath) -> float | tuple[float, ...]:
    """The file's one row: a ``value``, or a ``value`` with its interval's ``low`` and ``high``."""
    with naming(path):
        lines, names = _lines(path), ["value"]
        if {"low", "high"} & set(_find_header(lines, names)[2]):
            names += "low", "high"
        rows = _rows(lines, names, 1)
        numbers = _numbers(rows, names)[0].tolist()
        if len(rows) > 1:
            raise ValueError(f"a return is one row, and line {max(rows)} is a second")
        # With so few numbers, the others may not show which mark is the decimal one.
        marked = [cell for cell in rows[min(rows)] if "," in cell]
        if marked and all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in marked):
            raise ValueError(f"the comma in {marked[0]!r} may separate thousands: write a point")
        return tuple(numbers) if len(numbers) > 1 else float(numbers[0])


def _lines(path: FilePath) -> list[str]:
    # Only titles and notes can hold anything but ASCII, so their encoding does not matter.
    text = read_at_most(path, MAX_BYTES).decode("utf-8-sig", errors="replace")
    return re.split(r"\r\n?|\n", text)


def _rows(lines: list[str], names: Sequence[str], wanted: int) -> dict[int, list[str]]:
    """By line number, the named cells of each row. One row too many is enough to find a fault."""
    skipped, delimiter, header = _find_header(lines, names)
    columns, rows = [header.index(name) for name in names], dict[int, list[str]]()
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
        rows[number] = [cells[column].replace("−", "-") for column in columns]
        if len(rows) > wanted:
            break
    if not rows:
        raise ValueError("there are no rows below the header")
    return rows


def _find_header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """How many lines come before the data, the delimiter, and the names of the columns."""
    for (index, line), delimiter in product(enumerate(lines[:_TITLE_LINES]), _DELIMITERS):
        names = _as_names(_cells(line.lstrip("#"), delimiter))
        # A title may mention the columns in passing, but it has no numbers beneath it.
        if set(wanted) <= set(names) and _has_numbers_below(lines, index, delimiter, len(wanted)):
            if doubled := [name for name in wanted if names.count(name) > 1]:
                raise ValueError(f"line {index + 1} has two columns named {doubled[0]!r}")
            return index + 1, delimiter, names[: max(np.flatnonzero(names)) + 1]
    first = next((line for line in lines if line.strip()), "")
    for delimiter in _DELIMITERS if len(wanted) > 1 else ",":
        cells = _cells(first, delimiter)
        if len(cells) == len(wanted) and all(map(_NUMBER.fullmatch, cells)):
            return 0, delimiter, list(wanted)
    *others, last = wanted if len(wanted) < 6 else [*wanted[:3], f"so on to {wanted[-1]}"]
    raise ValueError(
        "expected CSV text in UTF-8 (not UTF-16 or a workbook) with numbers below a header that "
        f"names {', '.join(others)}{' and ' * bool(others)}{last}, "
        f"but the file starts with {first[:60]!r}"
    )


def _has_numbers_below(lines: list[str], index: int, delimiter: str, columns: int) -> bool:
    below = (_cells(line, delimiter) for line in lines[index + 1 : index + _TITLE_LINES])
    counts = (sum(bool(_NUMERAL.match(cell)) for cell in cells) for cells in below)
    return any(count >= min(columns, 2) for count in counts)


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


def _numbers(rows: dict[int, list[str]], names: Sequence[str]) -> Floats:
    """(m, names). A file has one decimal mark, so that 1,234 beside 5.6 is never guessed at."""
    numbers = []
    first_with: dict[str, str] = {}
    for line, cells in rows.items():
        for name, cell in zip(names, cells, strict=True):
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
    return np.reshape(numbers, (-1, len(names)))


def _order(lines: list[int], found: Floats, keys: States) -> Ints:
    """(n,) the row for each of (n, k) ``keys``, which are x, y and perhaps an action.

    Each of the (m, k) rows ``found`` goes to the key nearest it. Rounding keeps the order of
    coordinates, so it cannot swap two rows. At worst it sends both to one key, which is reported.
    """
    distinct, kinds = np.unique(keys.astype(np.float64), axis=0, return_inverse=True)
    waiting = defaultdict(list)  # a state may be listed more than once
    for position, kind in reversed(list(enumerate(kinds.ravel().tolist()))):
        waiting[kind].append(position)
    points = distinct[:, :2]
    reach = max(_ROUNDING * np.ptp(points, axis=0).max(), 1e-6 * np.abs(points).max())
    scale = np.array([1, 1, 1000 * reach + 1])[: keys.shape[1]]  # An action must be exact.
    distances, nearest = KDTree(distinct * scale).query(found * scale)

    order = np.full(len(keys), -1)
    taken_by: dict[int, int] = {}
    for row, kind in enumerate(np.ravel(nearest).tolist()):
        if not np.ravel(distances)[row] <= reach:
            raise ValueError(
                f"line {lines[row]}: {_shown(found[row])} is not one of the evaluation states; "
                "use the states written for this task, and keep their digits"
            )
        if not waiting[kind]:
            raise ValueError(
                f"lines {taken_by[kind]} and {lines[row]} are both for the state at "
                f"{_shown(found[row])}: remove a doubled row, or keep more digits of x and y"
            )
        order[waiting[kind].pop()], taken_by[kind] = row, lines[row]
    if (missing := np.flatnonzero(order < 0)).size:
        x, y = keys[missing[0], :2]
        raise ValueError(
            f"{missing.size} of the {len(keys)} evaluation states have no row; the first is "
            f"({x!s}, {y!s}), on line {missing[0] + 2} of the states file"
        )
    return order


def _shown(key: Floats) -> str:
    return f"({key[0]:.9g}, {key[1]:.9g})" + "".join(f" with action {a:g}" for a in key[2:])
