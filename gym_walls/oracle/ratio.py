"""A target policy's occupancy over the density of a behaviour policy's states."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, States
from .density import Density, StartDensity, sampled_error


@dataclass(frozen=True)
class Ratio:
    occupancy: Density | StartDensity
    data: Density | StartDensity

    @property
    def is_cheap(self) -> bool:
        return self.occupancy.is_cheap and self.data.is_cheap

    def at(self, states: States) -> Floats:
        """(n,) at (n, 2) free states: 0 where the target never goes, inf where only it goes."""
        return _divided(self.occupancy.at(states), self.data.at(states))

    def rough(self, states: States) -> Floats:
        """(n,) from the meshes alone, and finite."""
        return np.nan_to_num(
            _divided(self.occupancy.rough(states), self.data.rough(states)), posinf=0
        )

    def error(self, states: States, weights: Floats, ratios: Floats) -> float:
        """The RMS error of (n,) ratios at (n, 2) states with (n,) weights."""
        return sampled_error(states, weights, ratios, self._second_estimate, self.is_cheap)

    def _second_estimate(self, states: States) -> Floats:
        return _divided(self.occupancy.second_estimate(states), self.data.second_estimate(states))


def _divided(occupancy: Floats, data: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.divide(occupancy, data, out=np.zeros(len(data)), where=occupancy > 0)
