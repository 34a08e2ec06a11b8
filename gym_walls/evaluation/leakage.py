"""The leakage figure: how much of the jump in value at a wall an estimate carries into the rooms.

The figure is linear in the error, so errors unrelated to walls cancel. ``docs/scores.md``
defines it in full.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, States
from ..world.layouts.layout import Layout
from .wall_geometry import Bands, find_crossings, nearest_visible

REACHES = 2.0 ** np.arange(-5, 2)  # of the leak shapes, as shares of the greatest depth
RIDGE = 1e-2
PROFILE_COVERS = 0.98
MIN_STATES_A_SIDE = 16  # each side has half the say, however few its states


@dataclass(frozen=True)
class LeakageGauge:
    """Measures leakage from the errors at the m evaluation states that face a jump."""

    rows: Ints  # (m,) those states
    values: Floats  # (m,) their true values, centred
    jumps: Floats  # (m,) the value beyond each one's wall minus the value on its own side
    weights: Floats  # (m,) they sum to ½ on the low side and −½ on the high side
    rescaling: Floats  # (m,) dotted with the errors, the multiple of the truth that is in them
    bands: Bands  # of depth into the room
    depths: Floats  # (k,) the centres of the bands that the profile covers

    @staticmethod
    def build(
        layout: Layout,
        states: States,
        values: Floats,
        value: Callable[[States], Floats],
        *,
        oracle_error: float,
        max_crossings: int,
    ) -> "LeakageGauge | None":
        """The gauge for (n, 2) ``states``, or None if no wall parts visited, unequal values."""
        crossings = find_crossings(layout)
        if len(crossings):
            # Nothing leaks from or into a place that is never visited.
            reach = max(2 * layout.step_length, 3 * np.sqrt(layout.free_space.area / len(states)))
            near, far = (
                nearest_visible(layout, side, states, reach) >= 0
                for side in (crossings.near, crossings.far)
            )
            visited = np.flatnonzero(near & far)
            kept = np.linspace(0, len(visited) - 1, min(len(visited), max_crossings))
            crossings = crossings.take(visited[kept.astype(int)])
        if not len(crossings):
            return None

        jumps = value(crossings.far) - value(crossings.near)
        smallest = max(5 * oracle_error, 0.02 * np.ptp(values), 1e-6 * np.abs(values).max())
        facing = nearest_visible(layout, states, crossings.near)
        rows = np.flatnonzero((facing >= 0) & (np.abs(jumps[facing]) > smallest))
        jumps = jumps[facing[rows]]
        low_side = jumps > 0
        if min(low_side.sum(), (~low_side).sum()) < MIN_STATES_A_SIDE or np.ptp(values[rows]) == 0:
            return None

        depths = crossings.take(facing[rows]).depths(states[rows])
        # Deep in a room, errors are mostly the data's noise and the smoothing of reward peaks.
        weights = jumps * np.exp(-np.minimum(2 * depths / depths.mean(), 50))
        weights /= 2 * np.where(low_side, weights[low_side].sum(), -weights[~low_side].sum())
        centred = values[rows] - values[rows].mean()
        bands = Bands(depths, layout.step_length)
        # The last bands hold few states, or small jumps: their share would be all noise.
        deepest = np.quantile(depths, PROFILE_COVERS, weights=jumps**2, method="inverted_cdf")
        return LeakageGauge(
            rows=rows,
            values=centred,
            jumps=jumps,
            weights=weights,
            rescaling=_rescaling(centred, jumps, depths),
            bands=bands,
            depths=bands.centres[: max(1, int(np.sum(bands.centres <= deepest)))],
        )

    def measure(self, errors: Floats) -> tuple[float, Floats]:
        """The figure and its profile at ``depths``, from (n,) errors at the evaluation states."""
        rest = errors[self.rows]
        rest = rest - (self.rescaling @ rest) * self.values
        rest -= np.abs(self.weights) @ rest
        crossed, whole = self.weights * rest, self.weights * self.jumps
        profile = self.bands.means(crossed) / self.bands.means(whole)
        return float(crossed.sum() / whole.sum()), profile[: len(self.depths)]


def _rescaling(values: Floats, jumps: Floats, depths: Floats) -> Floats:
    """The weights that read the coefficient of centred ``values`` off a least-squares fit.

    A leak that reaches far pulls the rooms together, much as scaling the truth down does. So the
    fit also holds leaks of many reaches, lest a leak be taken for a rescaling and thrown away.
    """
    decays = np.exp(-depths[:, None] / (REACHES * depths.max()))
    shapes = np.hstack([decays * side[:, None] for side in (jumps > 0, jumps < 0)])
    shapes -= shapes.mean(axis=0)
    gram = shapes.T @ shapes + RIDGE * len(values) * np.eye(shapes.shape[1])
    unexplained = values - shapes @ np.linalg.solve(gram, shapes.T @ values)
    return np.asarray(unexplained / (unexplained @ values))
