"""The compiled part of the transition rule: it settles the clear moves and flags the rest.

A layout arrives as two arrays, since each argument adds to the cost of a call from Python:

- ``table`` (rows, 4): the 360 moves (dx, dy), two header rows, then the cells' lists of segments
  (ax, ay, bx, by) and of zones (x, y, signed radius², reward), where a negative sign is terminal.
- ``cells`` (cells + 1, 2): the row at which each grid cell's segments and zones begin.

A cell lists every segment that a move with its midpoint in the cell could touch.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints, States
from ..compiled import inlined, kernel

Cells: TypeAlias = NDArray[np.uint32]
Grid: TypeAlias = tuple[float, float, float, int, int]
# Transitions in time order: walkers, times, states, next states, rewards and terminations.
Queue: TypeAlias = tuple[Ints, Ints, States, States, Floats, Bools]

GRID_ROW = 360  # (x0, y0, cells per unit, cells per row)
MARGIN_ROW = 361  # (a bound on the rounding error of `_overlap`, 0, 0, 0)
FIRST_LIST_ROW = 362
GOES_ON, ENDS, UNSURE = 0, 1, 2
BLOCK = 512


@inlined
def _grid(table: Floats, cells: Cells) -> Grid:
    x0, y0, scale = table[GRID_ROW, 0], table[GRID_ROW, 1], table[GRID_ROW, 2]
    return x0, y0, scale, int(table[GRID_ROW, 3]), len(cells) - 2


@inlined
def _cell(grid: Grid, x: float, y: float) -> np.uint32:
    x0, y0, scale, columns, last = grid
    index = np.int32((y - y0) * scale) * columns + np.int32((x - x0) * scale)
    return min(np.uint32(index), np.uint32(last))  # even a stray state reads no foreign memory


@inlined
def _landing(table: Floats, x: float, y: float, action: np.uint64) -> tuple[float, float]:
    return np.float64(np.float32(x + table[action, 0])), np.float64(
        np.float32(y + table[action, 1])
    )


@inlined
def _overlap(
    table: Floats, cells: Cells, cell: np.uint32, px: float, py: float, qx: float, qy: float
) -> float:
    """Positive if the move p to q crosses one of the cell's segments, negative if it misses all."""
    mx, my = qx - px, qy - py
    deepest = -np.inf
    for signed_row in range(cells[cell, 0], cells[cell + np.uint32(1), 0]):
        row = np.uint64(signed_row)
        ax, ay = table[row, 0] - px, table[row, 1] - py
        bx, by = table[row, 2] - px, table[row, 3] - py
        # Two segments cross when the ends of each lie on opposite sides of the other.
        side_a, side_b = mx * ay - my * ax, mx * by - my * bx
        side_p = ax * by - ay * bx
        side_q = side_p + side_a - side_b
        across_move = min(max(side_a, side_b), -min(side_a, side_b))
        across_wall = min(max(side_p, side_q), -min(side_p, side_q))
        deepest = max(deepest, min(across_move, across_wall))
    return deepest


@inlined
def _payoff(table: Floats, cells: Cells, cell: np.uint32, x: float, y: float) -> tuple[float, bool]:
    reward, ends = 0.0, False
    for row in range(cells[cell, 1], cells[cell + np.uint32(1), 1]):
        dx, dy = x - table[row, 0], y - table[row, 1]
        if dx * dx + dy * dy <= abs(table[row, 2]):
            reward += table[row, 3]
            ends |= table[row, 2] < 0
    return reward, ends


@kernel
def step_one(table: Floats, cells: Cells, state: States, action: int) -> tuple[float, int]:
    """Move one (2,) state in place, unless UNSURE. Returns the reward and the outcome."""
    grid = _grid(table, cells)
    x, y = np.float64(state[0]), np.float64(state[1])
    qx, qy = _landing(table, x, y, np.uint64(action))
    overlap = _overlap(table, cells, _cell(grid, (x + qx) / 2, (y + qy) / 2), x, y, qx, qy)
    if abs(overlap) <= table[MARGIN_ROW, 0]:
        return 0.0, UNSURE
    if overlap < 0:
        x, y = np.float64(qx), np.float64(qy)
        state[0], state[1] = x, y
    reward, ends = _payoff(table, cells, _cell(grid, x, y), x, y)
    return reward, ENDS if ends else GOES_ON


@kernel
def step_many(
    table: Floats,
    cells: Cells,
    states: States,
    actions: Ints,
    next_states: States,
    rewards: Floats,
    terminated: Bools,
) -> int:
    """Fill the (n, 2), (n,) and (n,) outputs, of which the last two arrive zeroed.

    Returns the number of unsure moves, which are left at their landing points with a NaN reward,
    or -1 if an action is out of range. Short passes over blocks keep branches predictable.
    """
    grid, margin = _grid(table, cells), table[MARGIN_ROW, 0]
    starts, ends = states.reshape(-1), next_states.reshape(-1)
    cell_of = np.empty(BLOCK, dtype=np.uint32)
    picked = np.empty(BLOCK + 1, dtype=np.uint32)
    one, unsure = np.uint32(1), 0
    for first in range(0, len(actions), BLOCK):
        taken = actions[first : first + BLOCK]
        p, q = starts[2 * first : 2 * (first + BLOCK)], ends[2 * first : 2 * (first + BLOCK)]
        size = len(taken)
        for i in range(size):
            action = np.uint64(taken[i])
            if action >= np.uint64(GRID_ROW):
                return -1
            q[2 * i], q[2 * i + 1] = _landing(table, p[2 * i], p[2 * i + 1], action)
        for i in range(size):
            mid_x = (np.float64(p[2 * i]) + q[2 * i]) / 2
            cell_of[i] = _cell(grid, mid_x, (np.float64(p[2 * i + 1]) + q[2 * i + 1]) / 2)
        count = np.uint64(0)
        for i in range(size):
            picked[count] = i
            count += np.uint64(cells[cell_of[i], 0] != cells[cell_of[i] + one, 0])
        for k in range(np.int64(count)):
            j = np.int64(picked[k])
            px, py, qx, qy = p[2 * j], p[2 * j + 1], q[2 * j], q[2 * j + 1]
            overlap = _overlap(
                table,
                cells,
                cell_of[j],
                np.float64(px),
                np.float64(py),
                np.float64(qx),
                np.float64(qy),
            )
            q[2 * j] = px if overlap > margin else qx
            q[2 * j + 1] = py if overlap > margin else qy
            if abs(overlap) <= margin:
                rewards[first + j] = np.nan
                unsure += 1
        for i in range(size):
            cell_of[i] = _cell(grid, q[2 * i], q[2 * i + 1])
        for i in range(size):
            if cells[cell_of[i], 1] != cells[cell_of[i] + one, 1]:
                reward, ending = _payoff(table, cells, cell_of[i], q[2 * i], q[2 * i + 1])
                rewards[first + i] += reward
                terminated[first + i] = ending
    return unsure


@kernel
def step_queue(
    table: Floats,
    cells: Cells,
    headings: Ints,
    queue: Queue,
    head: int,
    tail: int,
    steps: int,
    head_is_settled: bool,
) -> tuple[int, int, bool]:
    """Step the rows from ``head`` on, one for each heading, and append the walkers that go on.

    Returns the new head and tail, and whether it stopped at an unsure row, for the caller to fill.
    """
    walkers, times, states, next_states, rewards, terminated = queue
    for heading in headings:
        if head == tail:
            break
        if not head_is_settled:
            next_states[head, 0], next_states[head, 1] = states[head, 0], states[head, 1]
            rewards[head], outcome = step_one(table, cells, next_states[head], heading)
            if outcome == UNSURE:
                return head, tail, True
            terminated[head] = outcome == ENDS
        if not terminated[head] and times[head] + 1 < steps:
            walkers[tail], times[tail] = walkers[head], times[head] + 1
            states[tail, 0], states[tail, 1] = next_states[head, 0], next_states[head, 1]
            tail += 1
        head, head_is_settled = head + 1, False
    return head, tail, False


@kernel
def pay(table: Floats, cells: Cells, states: States, rewards: Floats, terminated: Bools) -> None:
    """Fill the (n,) outputs with what a step that ends at each of (n, 2) states gets."""
    grid = _grid(table, cells)
    for i in range(len(states)):
        x, y = states[i, 0], states[i, 1]
        rewards[i], terminated[i] = _payoff(table, cells, _cell(grid, x, y), x, y)
