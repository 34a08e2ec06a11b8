"""Leakage: the share of the jump in value at walls that an estimate shows on their low side.

``docs/scores.md`` defines it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, States
from ..world.layouts.layout import Layout
from .wall_geometry import Bands, find_crossings, nearest_visible

PROFILE_COVERS = 0.98
MIN_STATES_A_SIDE = 16


@dataclass(frozen=True)
class WallSide:
    """The m evaluation states on one side of the jumps, each weighted by its jump's size."""

    rows: Ints  # (m,)
    weights: Floats  # (m,) they sum to 1, and fall with depth
    jumps: Floats  # (m,) positive

    def mean(self, errors: Floats) -> float:
        """From (n,) errors at all the evaluation states."""
        return float(np.sum(self.weights * errors[self.rows]))


@dataclass(frozen=True)
class LeakageGauge:
    """Measures leakage from the errors at the evaluation states that face a jump."""

    low: WallSide
    high: WallSide
    bands: Bands  # of the low side's depth into the room
    depths: Floats  # (k,) the centres of the bands that the profile covers

    @staticmethod
    def build(
        layout: Layout,
        states: States,
        weights: Floats,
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
        jumps, depths = jumps[facing[rows]], crossings.take(facing[rows]).depths(states[rows])
        low, weights = jumps > 0, weights[rows] * np.abs(jumps)
        if min(low.sum(), (~low).sum()) < MIN_STATES_A_SIDE:
            return None

        # Deep in a room, errors are mostly the data's noise and the smoothing of reward peaks.
        fading = weights * np.exp(-np.minimum(2 * depths / np.average(depths, weights=weights), 50))
        low_side, high_side = (
            WallSide(rows[side], fading[side] / fading[side].sum(), np.abs(jumps[side]))
            for side in (low, ~low)
        )
        bands = Bands(depths[low], weights[low], layout.step_length)
        # The last bands hold few states, or small jumps: their share would be all noise.
        deepest = np.quantile(
            depths[low], PROFILE_COVERS, weights=(weights * jumps)[low], method="inverted_cdf"
        )
        shown = max(1, int(np.sum(bands.centres <= deepest)))
        return LeakageGauge(low_side, high_side, bands, bands.centres[:shown])

    def measure(self, errors: Floats) -> tuple[float, Floats]:
        """The figure and its profile at ``depths``, from (n,) errors at the evaluation states."""
        low, high = self.low.mean(errors), self.high.mean(errors)
        shift = float(np.median([low, high, 0.0]))  # what both sides share, with the same sign
        profile = self.bands.means(errors[self.low.rows] - shift) / self.bands.means(self.low.jumps)
        return (low - shift) / float(np.sum(self.low.weights * self.low.jumps)), profile[
            : len(self.depths)
        ]
