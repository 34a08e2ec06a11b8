"""Least-squares TD(λ): the point that linear TD converges to, solved for directly."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from gym_walls.arrays import Floats, Observations
from gym_walls.checks import number_between
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import (
    Embedding,
    Encode,
    is_privileged,
    layout_argument,
    require_positions,
)
from gym_walls.evaluation.fixed_point import (
    DEFAULT_RIDGE,
    LinearValue,
    Matrix,
    Transitions,
    feature_matrix,
    fixed_point,
)
from gym_walls.world.layouts.layout import Layout

from ..observations import PrincipalComponents, Visits, in_chunks
from .features import RadialBases, Tiles
from .landmarks import Landmarks, farthest_first
from .selection import cross_validate, halves

LATTICES = {"tiles": Tiles, "radial": RadialBases}
COMPONENTS = 64  # distances to landmarks are measured along this many principal ones
MOST_LANDMARKS = 1024
ROWS_PER_LANDMARK = 20  # at least


@dataclass(frozen=True, kw_only=True)
class LSTD:
    """LSTD(λ): the point that linear TD converges to, solved for directly.

    It has no learning rate or number of updates, so its error is never slow convergence. The
    predictor's ``encode`` is the feature map that it used.

    The lattice's spacing, or the number of landmarks, is cross-validated over two halves of the
    episodes. Candidates run from one feature down to 5 transitions a tile, 40 a radial basis or 20
    a landmark. Each is fitted to one half and judged on the other's λ-returns (λ = 0.98, with
    Retrace's traces off-policy), since one-step errors would favour values that are too smooth.
    Half the variance between the two fits is taken off, as the final fit has twice the data. No
    tiling lines up with a thin slanted wall, so there it always leaks.

    Args:
        features: ``"tiles"`` or ``"radial"`` bases over the data's bounding box, which need
            positions. ``"landmarks"``: up to 1,024 evenly spread visited states, of which a state
            weights the four nearest along 64 principal components. ``"auto"`` is tiles on positions
            and landmarks otherwise. Or any embedding: the value is then linear in its standardised
            features and a constant, but a SciPy sparse array is used as it is.
        size: The lattice's spacing in the states' units. None cross-validates it.
        lam: λ. Higher values leak less through walls, and are noisier.
        correction: Per-decision importance ratios. With ``"none"``, off-policy data gives the
            behaviour's value.
        ridge: A pull towards the data's mean value, as strong as this many visits. It reaches a
            sealed room too, and 0 removes it.
    """

    name: ClassVar[str] = "lstd"
    quantity: ClassVar[str] = "value"

    features: Literal["auto", "tiles", "radial", "landmarks"] | Embedding = "auto"
    size: float | None = None
    lam: float = 0.0
    correction: Literal["importance", "none"] = "importance"
    ridge: float = DEFAULT_RIDGE

    def __post_init__(self) -> None:
        if not callable(self.features) and self.features not in ("auto", "landmarks", *LATTICES):
            raise ValueError(
                "features must be 'auto', 'tiles', 'radial', 'landmarks' or an embedding, "
                f"got {self.features!r}"
            )
        if self.size is not None:
            number_between("size", self.size, 0, ends="()")
            if callable(self.features) or self.features == "landmarks":
                raise ValueError("size applies only to 'tiles' and 'radial'")
        number_between("lam", self.lam, 0, 1)
        number_between("ridge", self.ridge, 0)
        if self.correction not in ("importance", "none"):
            raise ValueError(f"correction must be 'importance' or 'none', got {self.correction!r}")

    @property
    def privileged(self) -> bool:
        return is_privileged(self.features)

    def __call__(self, data: Dataset, seed: int = 0, layout: Layout | None = None) -> LinearValue:
        batch = Transitions.of(data, corrected=self.correction == "importance")
        if callable(self.features):
            embed = self.features(data, seed, **layout_argument(self.features, layout))
            encode = _standardised(embed, batch.states)
            return fixed_point(encode, batch, lam=self.lam, ridge=self.ridge)
        features = self.features
        if features == "auto":
            features = "tiles" if data.observation == "position" or self.size else "landmarks"
        if features == "landmarks":
            return self._on_landmarks(data, batch, seed)
        require_positions(data, f"lstd on {features}")
        return self._on_lattice(LATTICES[features], data, batch, seed)

    def _on_lattice(
        self, kind: type[Tiles], data: Dataset, batch: Transitions, seed: int
    ) -> LinearValue:
        low, high = data.states.min(axis=0).astype(float), data.states.max(axis=0).astype(float)

        def fit(part: Transitions, size: float) -> LinearValue:
            lattice = kind((*low, *high), size).restricted_to(part.states[part.ratios > 0])
            return fixed_point(lattice, part, lam=self.lam, ridge=self.ridge)

        if self.size is not None:
            return fit(batch, self.size)
        sizes = _sizes(high - low, most_cells=len(data) / kind.rows_per_cell)
        return fit(batch, cross_validate(fit, sizes, halves(data, batch, seed)))

    def _on_landmarks(self, data: Dataset, batch: Transitions, seed: int) -> LinearValue:
        visits = Visits(data)
        components = PrincipalComponents.of(visits, COMPONENTS)
        project = partial(in_chunks, components, shape=visits.shape)
        points = project(visits).astype(np.float32)
        batch = replace(batch, states=points[visits.of_row], next_states=points[visits.of_row + 1])

        most = min(MOST_LANDMARKS, len(data) // ROWS_PER_LANDMARK)
        centres = farthest_first(project(visits.sample()), most)

        def fit(part: Transitions, count: int) -> LinearValue:
            return fixed_point(Landmarks(centres[:count]), part, lam=self.lam, ridge=self.ridge)

        counts = sorted({len(centres), *(2**k for k in range(2, len(centres).bit_length()))})
        value = fit(batch, cross_validate(fit, counts, halves(data, batch, seed)))
        return replace(value, encode=partial(_chained, project, value.encode))


def _chained(first: Encode, second: Encode, states: Observations) -> Matrix:
    return second(first(states))


def _sizes(extent: Floats, most_cells: float) -> list[float]:
    """Spacings from one cell for everything down to ``most_cells``, each about √2 finer."""
    longest = float(extent.max()) or 1.0
    sizes = longest / np.unique(np.round(2 ** np.arange(0, 9.5, 0.5)))
    cells = np.maximum(np.ceil(extent / sizes[:, None] - 1e-9), 1).prod(axis=1)
    return [float(size) for size in sizes[cells <= max(most_cells, 1)]]


def _standardised(embed: Encode, states: Observations) -> Encode:
    """The embedding at unit scale, so that the ridge is blind to its units, plus a constant."""
    sample = feature_matrix(embed, states[:: max(1, len(states) // 10_000)])
    if not isinstance(sample, np.ndarray):
        return embed  # centring would make sparse features dense
    spread = sample.std(axis=0)
    return partial(_affine, embed, sample.mean(axis=0), np.where(spread > 1e-30, spread, 1.0))


def _affine(embed: Encode, mean: Floats, spread: Floats, states: Observations) -> Floats:
    return np.column_stack([(feature_matrix(embed, states) - mean) / spread, np.ones(len(states))])
