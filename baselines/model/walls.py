"""Walls, as few line segments that cross every blocked move and no completed one.

This is greedy set cover. Take a blocked move that no wall explains yet, and search the lines
through it. Each line runs both ways until it meets a completed move, and scores the unexplained
blocked moves that it crosses on the way. Explained ones break ties, which draws the search for a
stray move towards the real wall. Lengths are in steps, and coordinates are positive.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_walls.arrays import Floats, Ints
from gym_walls.compiled import inlined, kernel
from gym_walls.evaluation.contracts import UnsupportedData

CELL = 0.25  # of the index of moves
LONGEST_GAP = 1.0  # a wall ends after this far with no blocked move across it
FIRST_GUESSES = 300
PATIENCE = 200  # nudges in a row that gain nothing
SPECK_LENGTH = 0.5


class MoveIndex(NamedTuple):
    """Moves by the cells that they pass: cell c has the entries starts[c] to starts[c + 1]."""

    starts: Ints
    entries: NDArray[np.float32]  # (m, 4): x, y, dx, dy
    numbers: Ints  # (m,) which move each entry is
    columns: int
    rows: int


class Line(NamedTuple):
    """A line through blocked move ``move``, a fraction ``along`` of the way from its start."""

    move: int
    along: float
    angle: float


def learn_walls(completed: Floats, blocked: Floats, rng: np.random.Generator) -> Floats:
    """(k, 4) walls as x, y, dx, dy, from (n, 4) completed and blocked moves in the same form."""
    if not len(blocked):
        return np.empty((0, 4))
    blocked = rng.permutation(np.unique(blocked, axis=0))
    corner = np.array(
        [max(part[:, axis].max() for part in (completed, blocked)) for axis in (0, 1)]
    )
    columns, rows = (int(cells) + 2 for cells in (corner + 1) / CELL)
    passed, stopped = (
        MoveIndex(*_index(moves, columns, rows), columns, rows) for moves in (completed, blocked)
    )
    most_specks = 40 + len(blocked) * 3 // 100
    walls, specks = _cover(passed, stopped, blocked, most_specks, rng)
    if specks > most_specks:
        raise UnsupportedData(
            "the model needs walls to be what stops the agent, but in this dataset it often stays "
            "put where other moves pass freely"
        )
    return walls


@inlined
def _leave(x: float, y: float, dx: float, dy: float, i: int, j: int) -> tuple[float, int, int]:
    """Where the ray (x, y) + t (dx, dy) leaves cell (i, j), and the cell that it enters."""
    across = ((i + (dx > 0)) * CELL - x) / dx if dx != 0 else np.inf
    up = ((j + (dy > 0)) * CELL - y) / dy if dy != 0 else np.inf
    if across < up:
        return across, i + (1 if dx > 0 else -1), j
    return up, i, j + (1 if dy > 0 else -1)


@kernel
def _index(moves: Floats, columns: int, rows: int) -> tuple[Ints, NDArray[np.float32], Ints]:
    starts = np.zeros(columns * rows + 2, np.int64)
    entries, numbers = np.empty((0, 4), np.float32), np.empty(0, np.int64)
    for filling in range(2):
        for move in range(len(moves)):
            x, y, dx, dy = moves[move, 0], moves[move, 1], moves[move, 2], moves[move, 3]
            t, i, j = 0.0, int(x / CELL), int(y / CELL)
            while t <= 1 and 0 <= i < columns and 0 <= j < rows:
                slot = i * rows + j + 2 - filling
                if filling:
                    numbers[starts[slot]] = move
                    for part in range(4):
                        entries[starts[slot], part] = moves[move, part]
                starts[slot] += 1
                t, i, j = _leave(x, y, dx, dy, i, j)
        if not filling:
            for slot in range(1, len(starts)):
                starts[slot] += starts[slot - 1]
            entries, numbers = np.empty((starts[-1], 4), np.float32), np.empty(starts[-1], np.int64)
    return starts, entries, numbers


@inlined
def _meeting(
    x: float, y: float, dx: float, dy: float, entries: NDArray[np.float32], entry: int
) -> float:
    """The t at which the line (x, y) + t (dx, dy) crosses a move; infinite if it does not."""
    px, py, mx, my = (
        entries[entry, 0] - x,
        entries[entry, 1] - y,
        entries[entry, 2],
        entries[entry, 3],
    )
    side, turn = dx * py - dy * px, dx * my - dy * mx
    return (px * my - py * mx) / turn if side * (side + turn) < 0 else np.inf


@kernel
def _measure(
    completed: MoveIndex, stopped: MoveIndex, blocked: Floats, cover: Ints, line: Line, mark: int
) -> tuple[int, int, float, float, float, float]:
    """The unexplained blocked moves that a line crosses, all that it crosses, and its wall.

    ``cover`` counts the walls across each blocked move; ``mark`` is added for those crossed.
    """
    x = blocked[line.move, 0] + line.along * blocked[line.move, 2]
    y = blocked[line.move, 1] + line.along * blocked[line.move, 3]
    cos, sin = math.cos(line.angle), math.sin(line.angle)
    gain, crossed = int(cover[line.move] == 0), 1
    cover[line.move] += mark
    behind = ahead = 0.0
    for sign in (-1.0, 1.0):
        dx, dy, i, j = sign * cos, sign * sin, int(x / CELL), int(y / CELL)
        entered, last, limit = 0.0, 0.0, np.inf
        while entered < min(limit, last + LONGEST_GAP):
            if not (0 <= i < stopped.columns and 0 <= j < stopped.rows):
                break
            cell = i * stopped.rows + j
            left, i, j = _leave(x, y, dx, dy, i, j)
            for entry in range(completed.starts[cell], completed.starts[cell + 1]):
                t = _meeting(x, y, dx, dy, completed.entries, entry)
                limit = min(limit, t if t >= 0 else np.inf)
            left = min(left, limit)
            for entry in range(stopped.starts[cell], stopped.starts[cell + 1]):
                t, move = _meeting(x, y, dx, dy, stopped.entries, entry), stopped.numbers[entry]
                if (entered <= t) & (t < left) & (move != line.move):
                    gain, crossed = gain + (cover[move] == 0), crossed + 1
                    cover[move] += mark
                    last = max(last, t)
            entered = left
        behind, ahead = ahead, last + 0.5 * min(limit - last, LONGEST_GAP)
    length = behind + ahead
    return gain, crossed, x - behind * cos, y - behind * sin, length * cos, length * sin


@kernel
def _nudged(line: Line, blocked: Floats, wall: Floats, rng: np.random.Generator) -> Line:
    """The line through the wall's two ends, after moving one or both a little sideways."""
    length = math.hypot(wall[2], wall[3])
    scale = min(length, 1.0) * 10 ** (-3.5 * rng.random())
    first, second = scale * (2 * rng.random() - 1), scale * (2 * rng.random() - 1)
    choice = rng.random()
    first, second = first * (choice > 0.25), second * (choice < 0.75)
    angle = line.angle + (second - first) / length
    x = wall[0] - first * math.sin(line.angle) - blocked[line.move, 0]
    y = wall[1] + first * math.cos(line.angle) - blocked[line.move, 1]
    cos, sin = math.cos(angle), math.sin(angle)
    along = (x * sin - y * cos) / (blocked[line.move, 2] * sin - blocked[line.move, 3] * cos)
    return Line(line.move, along, angle)


@kernel
def _best_line(
    completed: MoveIndex,
    stopped: MoveIndex,
    blocked: Floats,
    cover: Ints,
    move: int,
    rng: np.random.Generator,
) -> Line:
    """Random guesses, then hill climbing, then the centre of the lines that tie at the top."""
    best, most, wall = Line(move, 0.5, 0.0), (0, 0), np.zeros(4)
    tries = stalled = ties = 0
    alongs = angles = 0.0
    unmarked = 0 * move  # a literal 0 would compile _measure once more
    while stalled < PATIENCE:
        tries += 1
        if tries <= FIRST_GUESSES:
            line = Line(move, rng.random(), math.pi * rng.random())
        else:
            line = _nudged(best, blocked, wall, rng)
            stalled += 1
        if not 0 <= line.along <= 1:
            continue
        gain, crossed, x, y, dx, dy = _measure(completed, stopped, blocked, cover, line, unmarked)
        if (gain, crossed) > most:
            stalled, ties, alongs, angles = 0, 0, 0.0, 0.0
        if (gain, crossed) >= most:
            best, most = line, (gain, crossed)
            wall[0], wall[1], wall[2], wall[3] = x, y, dx, dy
            ties, alongs, angles = ties + 1, alongs + line.along, angles + line.angle
    centre = Line(move, alongs / ties, angles / ties)
    tied = _measure(completed, stopped, blocked, cover, centre, unmarked)[:2] >= most
    return centre if tied else best


def _cover(
    completed: MoveIndex,
    stopped: MoveIndex,
    blocked: Floats,
    most_specks: int,
    rng: np.random.Generator,
) -> tuple[Floats, int]:
    """The walls, and how many short ones it took; it gives up beyond ``most_specks`` of those."""
    cover = np.zeros(len(blocked), np.int64)
    evidence = completed, stopped, blocked, cover
    lines, specks = [], 0
    for move in range(len(blocked)):
        if not cover[move] and specks <= most_specks:
            line = _best_line(*evidence, move, rng)
            gain, _, _, _, dx, dy = _measure(*evidence, line, 1)
            lines.append((gain, line))
            specks += math.hypot(dx, dy) < SPECK_LENGTH

    # A poor early guess is often made needless by a later wall.
    walls = []
    for _, line in sorted(lines):
        _measure(*evidence, line, -1)
        if _measure(*evidence, line, 0)[0]:
            walls.append(_measure(*evidence, line, 1)[2:])
    return np.array(walls), specks
