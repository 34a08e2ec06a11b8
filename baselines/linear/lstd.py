"""Least-squares TD(λ): the point that linear TD converges to, solved for directly."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from gym_walls.arrays import Floats, States
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Embedding, Encode, is_privileged, layout_argument
from gym_walls.evaluation.fixed_point import (
    DEFAULT_RIDGE,
    LinearValue,
    Transitions,
    feature_matrix,
    fixed_point,
)
from gym_walls.world.layouts.layout import Layout

from .features import RadialBases, Tiles
from .selection import cross_validate, halves

LATTICES = {"tiles": Tiles, "radial": RadialBases}


@dataclass(frozen=True, kw_only=True)
class LSTD:
    """LSTD(λ) on ``"tiles"``, ``"radial"`` bases or the coordinates of any embedding.

    ``size`` is the lattice's spacing in the states' units; None chooses it by cross-validation.
    ``correction="none"`` drops the importance ratios, and so estimates the behaviour's value.
    """

    name: ClassVar[str] = "lstd"

    features: Literal["tiles", "radial"] | Embedding = "tiles"
    size: float | None = None
    lam: float = 0.0
    correction: Literal["importance", "none"] = "importance"
    ridge: float = DEFAULT_RIDGE

    def __post_init__(self) -> None:
        if callable(self.features):
            if self.size is not None:
                raise ValueError("size applies to 'tiles' and 'radial', not to an embedding")
        elif self.features not in LATTICES:
            raise ValueError(
                f"features must be 'tiles', 'radial' or an embedding, got {self.features!r}"
            )
        if self.size is not None and not 0 < self.size < np.inf:
            raise ValueError(f"size must be positive and finite, got {self.size}")
        if not 0 <= self.lam <= 1:
            raise ValueError(f"lam must be between 0 and 1, got {self.lam}")
        if self.correction not in ("importance", "none"):
            raise ValueError(f"correction must be 'importance' or 'none', got {self.correction!r}")
        if not 0 <= self.ridge < np.inf:
            raise ValueError(f"ridge must be finite and not negative, got {self.ridge}")

    @property
    def privileged(self) -> bool:
        return is_privileged(self.features)

    def __call__(self, data: Dataset, seed: int = 0, layout: Layout | None = None) -> LinearValue:
        batch = Transitions.of(data, corrected=self.correction == "importance")
        if callable(self.features):
            embed = self.features(data, seed, **layout_argument(self.features, layout))
            encode = _standardised(embed, data.states)
            return fixed_point(encode, batch, lam=self.lam, ridge=self.ridge)

        kind = LATTICES[self.features]
        low, high = data.states.min(axis=0).astype(float), data.states.max(axis=0).astype(float)

        def fit(part: Transitions, size: float) -> LinearValue:
            lattice = kind((*low, *high), size).restricted_to(part.states[part.ratios > 0])
            return fixed_point(lattice, part, lam=self.lam, ridge=self.ridge)

        if self.size is not None:
            return fit(batch, self.size)
        sizes = _sizes(high - low, most_cells=len(data) / kind.rows_per_cell)
        return fit(batch, cross_validate(fit, sizes, halves(data, batch, seed)))


def _sizes(extent: Floats, most_cells: float) -> list[float]:
    """Spacings from one cell for everything down to ``most_cells``, each about √2 finer."""
    longest = float(extent.max()) or 1.0
    sizes = longest / np.unique(np.round(2 ** np.arange(0, 9.5, 0.5)))
    cells = np.maximum(np.ceil(extent / sizes[:, None] - 1e-9), 1).prod(axis=1)
    return [float(size) for size in sizes[cells <= max(most_cells, 1)]]


def _standardised(embed: Encode, states: States) -> Encode:
    """The embedding at unit scale, so that the ridge is blind to its units, plus a constant."""
    sample = feature_matrix(embed, states[:: max(1, len(states) // 10_000)])
    if not isinstance(sample, np.ndarray):
        return embed  # centring would make sparse features dense
    spread = sample.std(axis=0)
    return partial(_affine, embed, sample.mean(axis=0), np.where(spread > 1e-30, spread, 1.0))


def _affine(embed: Encode, mean: Floats, spread: Floats, states: States) -> Floats:
    return np.column_stack([(feature_matrix(embed, states) - mean) / spread, np.ones(len(states))])
