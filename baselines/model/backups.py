"""Compiled one-step look-aheads in the learned model. Lengths are in steps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_walls.arrays import Bools, Floats, Ints
from gym_walls.compiled import inlined, kernel

from .grid import Grid
from .outcomes import OutcomeMap


class Terrain(NamedTuple):
    """Where the agent can go."""

    grid: Grid
    moves: Floats  # (actions, 2)
    walls: Floats  # (k, 4): x, y, dx, dy
    node_of_cell: Ints  # (columns, rows); -1 where the node is not in free space
    near_wall: Bools  # (columns, rows)


@kernel
def _gather(walls: Floats, x: float, y: float, reach: float, near: Floats) -> int:
    """Copy the walls within ``reach`` of a point to the start of ``near``, and count them."""
    count = 0
    for wall in range(len(walls)):
        px, py, dx, dy = x - walls[wall, 0], y - walls[wall, 1], walls[wall, 2], walls[wall, 3]
        t = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-30), 0.0), 1.0)
        if (px - t * dx) ** 2 + (py - t * dy) ** 2 <= reach * reach:
            for part in range(4):
                near[count, part] = walls[wall, part]
            count += 1
    return count


@inlined
def _crosses(near: Floats, count: int, x: float, y: float, dx: float, dy: float) -> bool:
    crosses = False
    for wall in range(count):
        px, py, wx, wy = near[wall, 0] - x, near[wall, 1] - y, near[wall, 2], near[wall, 3]
        turn, wall_side, move_side = dx * wy - dy * wx, dx * py - dy * px, px * wy - py * wx
        crosses |= (wall_side * (wall_side + turn) < 0) & (move_side * (move_side - turn) < 0)
    return crosses


@kernel
def first_seen(points: Floats, targets: Floats, walls: Floats, reach: float) -> Ints:
    """(n,) the first of each point's (n, k, 2) targets in sight and within ``reach``, or -1."""
    seen, near = np.empty(len(points), np.int64), np.empty_like(walls)
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        count, seen[point] = _gather(walls, x, y, reach, near), -1
        for target in range(targets.shape[1]):
            dx, dy = targets[point, target, 0] - x, targets[point, target, 1] - y
            if math.hypot(dx, dy) <= reach and not _crosses(near, count, x, y, dx, dy):
                seen[point] = target
                break
    return seen


@kernel
def _land(
    terrain: Terrain, x: float, y: float, near: Floats, nodes: Ints, shares: Floats, free: Bools
) -> None:
    """Fill, for each action from a point, the (actions, 4) nodes around its end and their shares.

    Shares are bilinear, among the nodes that the end can see. A move is not ``free`` if it
    crosses a wall or ends out of sight of every node.
    """
    grid, moves, _, node_of_cell, near_wall = terrain
    low, spacing, columns, rows = grid
    count = _gather(terrain.walls, x, y, 1 + 1.5 * spacing, near)
    for action in range(len(moves)):
        dx, dy = moves[action, 0], moves[action, 1]
        u, v = (x + dx - low) / spacing - 0.5, (y + dy - low) / spacing - 0.5
        free[action] = False
        if not (0 <= u < columns - 1 and 0 <= v < rows - 1) or _crosses(near, count, x, y, dx, dy):
            continue
        i, j, total = int(u), int(v), 0.0
        tests = count if near_wall[i, j] else 0
        for corner in range(4):
            du, dv = i + corner // 2 - u, j + corner % 2 - v
            node = node_of_cell[i + corner // 2, j + corner % 2]
            hidden = node < 0 or _crosses(near, tests, x + dx, y + dy, du * spacing, dv * spacing)
            share = 0.0 if hidden else (1 - abs(du)) * (1 - abs(dv))
            nodes[action, corner], shares[action, corner] = max(node, 0), share
            total += share
        free[action] = total > 0
        if 0 < total < 1 - 1e-9:
            for corner in range(4):
                shares[action, corner] /= total


@kernel
def transition_rows(
    terrain: Terrain, points: Floats, probabilities: Floats, node_count: int
) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32], Floats]:
    """Probabilities of moving from (n, 2) points to each node, as CSR, and (n,) of staying."""
    actions = len(terrain.moves)
    near, free = np.empty_like(terrain.walls), np.empty(actions, np.bool_)
    nodes, shares = np.empty((actions, 4), np.int64), np.empty((actions, 4))
    entries = np.empty(len(points) * actions * 4)
    columns, starts = np.empty(len(entries), np.int32), np.zeros(len(points) + 1, np.int32)
    staying, slot_of_node, used = np.zeros(len(points)), np.full(node_count, -1), 0
    for point in range(len(points)):
        _land(terrain, points[point, 0], points[point, 1], near, nodes, shares, free)
        for action in range(actions):
            if not free[action]:
                staying[point] += probabilities[point, action]
                continue
            for corner in range(4):
                node = nodes[action, corner]
                probability = probabilities[point, action] * shares[action, corner]
                if probability > 0:
                    if slot_of_node[node] < starts[point]:
                        slot_of_node[node], columns[used], entries[used] = used, node, 0.0
                        used += 1
                    entries[slot_of_node[node]] += probability
        starts[point + 1] = used
    return entries[:used].copy(), columns[:used].copy(), starts, staying


@kernel
def back_up(
    terrain: Terrain,
    outcomes: OutcomeMap,
    values: Floats,
    gamma: float,
    points: Floats,
    probabilities: Floats,
) -> tuple[Floats, Floats]:
    """(n,) values at the points, from those at the nodes, and the share of moves that are free."""
    (low, spacing, columns, rows), moves = terrain.grid, terrain.moves
    means, block_of_cell, blocks = outcomes
    actions, pixels = len(moves), blocks.shape[1]
    near, free = np.empty_like(terrain.walls), np.empty(actions, np.bool_)
    nodes, shares = np.empty((actions, 4), np.int64), np.empty((actions, 4))
    results, openness = np.empty(len(points)), np.zeros(len(points))
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        _land(terrain, x, y, near, nodes, shares, free)
        total = staying = 0.0
        for action in range(actions):
            probability, moving = probabilities[point, action], free[action]
            u = min(max((x + moving * moves[action, 0] - low) / spacing, 0.0), columns - 1e-6)
            v = min(max((y + moving * moves[action, 1] - low) / spacing, 0.0), rows - 1e-6)
            i, j = int(u), int(v)
            reward, going, block = means[i, j, 0], means[i, j, 1], block_of_cell[i, j]
            if block >= 0:
                i, j = int((u - i) * pixels), int((v - j) * pixels)
                reward, going = blocks[block, i, j, 0], blocks[block, i, j, 1]
            if moving:
                ahead = 0.0
                for corner in range(4):
                    ahead += shares[action, corner] * values[nodes[action, corner]]
                total += probability * (reward + gamma * going * ahead)
                openness[point] += 1 / actions
            else:
                total += probability * reward * going  # an agent that stays is in no terminal zone
                staying += probability
        results[point] = total / (1 - gamma * staying)
    return results, openness
