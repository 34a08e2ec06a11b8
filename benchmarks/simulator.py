"""A plain simulator that shares no code with the package, for checking its true values.

It reads only a layout's shapely geometry and zones, and tests every move against every edge.
"""

from typing import Any

import numba
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

NEGLIGIBLE = 1e-4  # rollouts stop when the discount has fallen this low


def simulated_values(
    layout: Any,
    gamma: float,
    table: ArrayLike,
    states: ArrayLike,
    rollouts: int,
    seed: int = 0,
) -> tuple[Array, Array]:
    """(n,) mean returns from (n, 2) states, and their standard errors.

    ``table`` (columns, rows, 360) gives the headings' probabilities in each box of an even grid
    over the arena's bounds.
    """
    zones = np.array([(*z.center, z.radius, z.reward, z.terminal) for z in layout.zones], float)
    angles = np.radians(np.arange(360))
    moves = layout.step_length * np.column_stack([np.cos(angles), np.sin(angles)])
    cumulative = np.cumsum(table, axis=2)
    cumulative /= cumulative[..., -1:]
    world = _edges(layout), zones, moves, np.array(layout.arena.bounds), cumulative
    rng = np.random.default_rng(seed)
    starts = np.asarray(states, np.float32).astype(float)
    returns = np.array([_returns(*world, gamma, x, y, rollouts, rng) for x, y in starts])
    return returns.mean(axis=1), returns.std(axis=1, ddof=1) / np.sqrt(rollouts)


def _edges(layout: Any) -> Array:
    """(m, 4) the ends of every edge of the arena and the walls."""
    outlines = [part.boundary if part.area else part for part in (layout.arena, *layout.walls)]
    paths = map(shapely.get_coordinates, shapely.get_parts(outlines))
    return np.concatenate([np.hstack([path[:-1], path[1:]]) for path in paths])


@numba.njit()
def _returns(
    edges: Array,
    zones: Array,
    moves: Array,
    bounds: Array,
    cumulative: Array,
    gamma: float,
    start_x: float,
    start_y: float,
    rollouts: int,
    rng: np.random.Generator,
) -> Array:
    returns = np.zeros(rollouts)
    for rollout in range(rollouts):
        x, y, discount = start_x, start_y, 1.0
        while discount > NEGLIGIBLE:
            column = int((x - bounds[0]) / (bounds[2] - bounds[0]) * cumulative.shape[0])
            row = int((y - bounds[1]) / (bounds[3] - bounds[1]) * cumulative.shape[1])
            heading = np.searchsorted(cumulative[column, row], rng.random(), side="right")
            to_x = np.float64(np.float32(x + moves[heading, 0]))
            to_y = np.float64(np.float32(y + moves[heading, 1]))
            if not _touches(edges, x, y, to_x, to_y):
                x, y = to_x, to_y
            ended = False
            for zone in range(len(zones)):
                if (x - zones[zone, 0]) ** 2 + (y - zones[zone, 1]) ** 2 <= zones[zone, 2] ** 2:
                    returns[rollout] += discount * zones[zone, 3]
                    ended |= zones[zone, 4] > 0
            discount *= 0.0 if ended else gamma
    return returns


@numba.njit()
def _touches(edges: Array, px: float, py: float, qx: float, qy: float) -> bool:
    for edge in range(len(edges)):
        ax, ay, bx, by = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        if max(px, qx) < min(ax, bx) or min(px, qx) > max(ax, bx):
            continue
        if max(py, qy) < min(ay, by) or min(py, qy) > max(ay, by):
            continue
        p_side, q_side = (
            (bx - ax) * (py - ay) - (by - ay) * (px - ax),
            (bx - ax) * (qy - ay) - (by - ay) * (qx - ax),
        )
        a_side, b_side = (
            (qx - px) * (ay - py) - (qy - py) * (ax - px),
            (qx - px) * (by - py) - (qy - py) * (bx - px),
        )
        if p_side * q_side <= 0 and a_side * b_side <= 0:
            return True
    return False
