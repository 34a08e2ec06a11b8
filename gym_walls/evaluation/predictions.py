"""Checking what a predictor returned: its shape, and whether it has diverged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, States, as_floats
from ..world.world import World
from .contracts import Diverged

FAR_OUTSIDE = 10  # times the width of the range that the rewards allow


@dataclass(frozen=True)
class ValueRange:
    """The least and greatest value that any policy could have, and how far beyond is divergence."""

    low: float
    high: float
    margin: float

    @staticmethod
    def of(world: World, gamma: float) -> "ValueRange":
        zones = world.layout.zones
        centres = np.array([zone.center for zone in zones]).reshape(-1, 2)
        # A terminal zone pays once, and any other may pay at every step.
        totals = np.array([z.reward / (1 if z.terminal else 1 - gamma) for z in zones])
        ends = np.array([zone.terminal for zone in zones], dtype=np.bool_)
        radii = np.array([zone.radius for zone in zones])
        low = high = 0.0
        for kind in (ends, ~ends):
            if kind.any():
                reach = radii[kind] + radii[kind].max()
                overlaps = KDTree(centres[kind]).query_ball_point(centres[kind], reach)
                low += min(totals[kind][rows].clip(max=0).sum() for rows in overlaps)
                high += max(totals[kind][rows].clip(min=0).sum() for rows in overlaps)
        width = high - low + world.reward_noise / np.sqrt(1 - gamma**2)
        return ValueRange(low, high, FAR_OUTSIDE * (width or 1.0))

    def checked(self, predictions: Any, positions: States) -> Floats:
        """A fresh (n,) array of the predictions for (n, 2) ``positions``, or an error."""
        n = len(positions)
        if predictions is None:
            raise ValueError(f"predictions must have shape ({n},) or ({n}, 1), got None")
        values = as_floats(predictions)
        if values.shape not in ((n,), (n, 1)):
            raise ValueError(f"predictions must have shape ({n},) or ({n}, 1), got {values.shape}")
        values = values.flatten()  # a copy, because a predictor may reuse its buffer
        allowed = (values >= self.low - self.margin) & (values <= self.high + self.margin)
        if allowed.all():
            return values
        fault, bad = "not finite", ~np.isfinite(values)
        if not bad.any():
            fault = f"far outside the {self.low:.3g} to {self.high:.3g} that the rewards allow"
            bad = ~allowed
        x, y = positions[bad.argmax()]
        raise Diverged(
            f"{bad.sum()} of {n} predictions are {fault}, "
            f"such as {values[bad.argmax()]:.3g} at ({x:g}, {y:g})"
        )
