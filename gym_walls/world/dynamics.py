"""The one transition rule. Shapely owns the verdict; compiled code settles the clear cases."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import shapely
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints, States, as_floats, as_states, frozen
from . import kernels
from .layouts.layout import Layout
from .policies import HEADINGS, N_ACTIONS
from .spatial_index import pack


class Dynamics:
    """Moves, blocking and rewards on one layout. It holds no state, so threads can share it.

    An action's landing point is computed in float64 and rounded to float32. If the segment to it
    touches a wall or the arena's edge, the agent stays. Then every zone that holds the agent pays.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.moves: Floats = frozen(layout.step_length * HEADINGS)  # (360, 2)
        self._table, self._cells = pack(layout, self.moves)
        # Trees, unlike prepared geometry, are safe to query from several threads.
        self._barriers = shapely.STRtree([layout.arena.boundary, *layout.wall_parts])
        surround = layout.arena.envelope.buffer(layout.step_length, join_style="mitre")
        self._solids = shapely.STRtree([surround.difference(layout.arena), *layout.wall_parts])
        self.try_step_one = partial(kernels.step_one, self._table, self._cells)

    def __reduce__(self) -> tuple[Callable[[Layout], "Dynamics"], tuple[Layout]]:
        return dynamics_of, (self.layout,)

    def step(self, states: States, actions: Ints) -> tuple[States, Floats, Bools]:
        """From (n, 2) free states and (n,) actions: next states, rewards and terminations."""
        states = np.ascontiguousarray(states, dtype=np.float32)
        count = len(states)
        if states.shape != (count, 2):
            raise ValueError(f"states must have shape (n, 2), got {states.shape}")
        whole = checked_actions(actions, count)
        next_states = np.empty((count, 2), dtype=np.float32)
        rewards, terminated = np.zeros(count), np.zeros(count, dtype=np.bool_)
        unsure = kernels.step_many(
            self._table, self._cells, states, whole, next_states, rewards, terminated
        )
        if unsure < 0:
            stray = np.asarray(actions)[(whole < 0) | (whole >= N_ACTIONS)][0]
            raise ValueError(f"actions must be 0 to {N_ACTIONS - 1}, got {stray}")
        if unsure:
            rows = np.flatnonzero(np.isnan(rewards))
            stopped = rows[self.blocked(states[rows], next_states[rows])]
            next_states[stopped] = states[stopped]
            rewards[rows], terminated[rows] = self.payoff(next_states[rows])
        return next_states, rewards, terminated

    def step_all(self, states: States) -> tuple[States, Floats, Bools]:
        """Every action from (n, 2) free states: (n, 360, 2), (n, 360) and (n, 360) results."""
        count = len(states)
        # One 8-byte item a state repeats several times faster than rows do.
        packed = np.ascontiguousarray(states, dtype=np.float32).view(np.uint64)
        repeated = packed.repeat(N_ACTIONS).view(np.float32).reshape(-1, 2)
        next_states, rewards, terminated = self.step(repeated, np.tile(np.arange(N_ACTIONS), count))
        shape = (count, N_ACTIONS)
        return next_states.reshape(*shape, 2), rewards.reshape(shape), terminated.reshape(shape)

    def step_queue(
        self, queue: kernels.Queue, head: int, tail: int, headings: Ints, steps: int
    ) -> tuple[int, int]:
        """Walk on through a queue, a row for each of (m,) headings. Returns its head and tail."""
        _, _, states, next_states, rewards, terminated = queue
        first, unsure = head, False
        while True:
            head, tail, unsure = kernels.step_queue(
                self._table, self._cells, headings[head - first :], queue, head, tail, steps, unsure
            )
            if not unsure:
                return head, tail
            row, heading = slice(head, head + 1), headings[head - first, None]
            next_states[row], rewards[row], terminated[row] = self.step(states[row], heading)

    def payoff(self, states: States) -> tuple[Floats, Bools]:
        """(n,) rewards and terminations for steps that end at (n, 2) free states."""
        rewards, terminated = np.empty(len(states)), np.empty(len(states), dtype=np.bool_)
        kernels.pay(self._table, self._cells, as_states(states), rewards, terminated)
        return rewards, terminated

    def blocked(self, starts: ArrayLike, ends: ArrayLike) -> Bools:
        """(n,) whether each segment, of any length, touches a wall or the arena's edge."""
        pairs = np.stack([as_floats(starts), as_floats(ends)], axis=1)
        lines = np.asarray(shapely.linestrings(pairs))
        line_ids, barrier_ids = self._barriers.query(lines)
        hits = shapely.intersects(lines[line_ids], self._barriers.geometries[barrier_ids])
        return np.bincount(line_ids[hits], minlength=len(lines)) > 0

    def is_free(self, states: ArrayLike) -> Bools:
        """(n,) whether each state, rounded to float32, is inside the arena and touches no wall."""
        points = as_states(states).astype(np.float64)
        bounds = self.layout.bounds
        free = np.asarray(((points > bounds[:2]) & (points < bounds[2:])).all(axis=1))
        rows = np.flatnonzero(free)
        for first in range(0, len(rows), 65_536):  # shapely points are large
            part = rows[first : first + 65_536]
            inside, _ = self._solids.query(shapely.points(points[part]), predicate="intersects")
            free[part[inside]] = False
        return free

    def require_free(self, states: ArrayLike, noun: str = "state") -> States:
        """``states`` as (n, 2) float32, or an error that names the first one that is not free."""
        points = as_states(states)
        free = self.is_free(points)
        if free.all():
            return points
        row = int(free.argmin())
        x, y = points[row].tolist()
        if not np.isfinite(points[row]).all():
            cause = "is not finite"
        elif self.layout.arena.contains(shapely.Point(x, y)):
            cause = "is in a wall"
        else:
            cause = "is outside the arena or on its edge"
        where = f" (row {row})" if len(points) > 1 else ""
        raise ValueError(f"{noun} ({x:.9g}, {y:.9g}){where} {cause}")


def checked_actions(actions: ArrayLike, count: int) -> Ints:
    """``actions`` as (count,) int64. Their range is left to the kernel that steps."""
    given = np.asarray(actions)
    if given.shape != (count,):
        raise ValueError(f"expected one action for each of {count} states, got shape {given.shape}")
    if given.dtype.kind not in "iu":
        raise ValueError(f"actions must be integers, got dtype {given.dtype}")
    return np.ascontiguousarray(given, dtype=np.int64)


@lru_cache(maxsize=16)
def dynamics_of(layout: Layout) -> Dynamics:
    """The rule for a layout, built once and shared."""
    return Dynamics(layout)
