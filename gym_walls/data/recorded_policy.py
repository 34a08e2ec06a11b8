"""What a dataset of observations keeps of its target policy, which is a function of positions."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..world.policies import N_ACTIONS
from .errors import UnsupportedData
from .packed_rows import PackedRows

ROW_BYTES = 4 * N_ACTIONS


@dataclass(frozen=True, repr=False)
class RecordedPolicy:
    """(360,) float32 probabilities at each episode's T + 1 states, episodes in order."""

    table: PackedRows

    @staticmethod
    def from_array(probabilities: Any) -> "RecordedPolicy":
        """A policy from a file's (m, 360) probabilities, checked."""
        given = np.asarray(probabilities, dtype=np.float32)
        fits = given.shape[1:] == (N_ACTIONS,) and len(given) > 0
        if not (fits and given.min() >= 0 and np.allclose(given.sum(axis=1), 1, atol=1e-4)):
            raise ValueError(f"target_policy must have rows of {N_ACTIONS} probabilities")
        return RecordedPolicy(PackedRows(given.__getitem__, len(given)))

    def __call__(self, states: Any) -> NoReturn:
        raise UnsupportedData(
            "the target policy is a function of positions, which this dataset does not hold: "
            "data.target_probabilities(rows) gives it at the dataset's own states"
        )

    def __repr__(self) -> str:
        return f"<target policy, recorded at {self.table.count:,} states>"
