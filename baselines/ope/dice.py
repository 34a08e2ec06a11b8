"""Linear DualDICE, solved in closed form on landmark features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import sparse

from gym_walls.arrays import Floats, Ints, Observations
from gym_walls.checks import number_between, whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.evaluation.fixed_point import DEFAULT_RIDGE, gram_solver

from ..linear.landmarks import Landmarks, farthest_first
from ..linear.lstd import COMPONENTS, ROWS_PER_LANDMARK
from ..observations import PrincipalComponents, Visits, in_chunks

MOST_LANDMARKS = 512  # that cross-validation tries
MAX_LANDMARKS = 4_096  # the equations are dense


@dataclass(frozen=True, kw_only=True)
class DICE:
    """The target's discounted state occupancy over the density of the data's states.

    This is linear DualDICE in closed form. It finds the weights on transitions under which the
    discounted flow into each feature balances the flow out, and regresses them on the same
    features. Negative estimates are set to 0. The features are LSTD's landmarks, which reach across
    walls. It knows the start distribution only from each episode's first state, and needs γ < 1.

    Args:
        landmarks: Their number. None cross-validates it over two halves of the episodes, up to 512
            or one for every 20 effective transitions.
        ridge: Keeps the equations solvable where a landmark has next to no data.
    """

    name: ClassVar[str] = "dice"
    quantity: ClassVar[str] = "ratio"

    landmarks: int | None = None
    ridge: float = DEFAULT_RIDGE

    def __post_init__(self) -> None:
        if self.landmarks is not None:
            whole_number("landmarks", self.landmarks, 1, MAX_LANDMARKS)
        number_between("ridge", self.ridge, 0, ends="()")

    def __call__(self, data: Dataset, seed: int = 0) -> "LinearRatio":
        if data.gamma == 1:
            raise UnsupportedData("a discounted occupancy needs gamma below 1")
        if not data.ratios.any():
            raise UnsupportedData("the target policy takes none of the actions in this data")
        visits = Visits(data)
        components = PrincipalComponents.of(visits, COMPONENTS)
        project = partial(in_chunks, components, shape=visits.shape)
        points = project(visits)
        effective_rows = data.ratios.sum() ** 2 / (data.ratios**2).sum()
        most = self.landmarks or min(MOST_LANDMARKS, int(effective_rows / ROWS_PER_LANDMARK))
        centres = farthest_first(project(visits.sample()), most)

        def flow_on(count: int) -> _Flow:
            features = Landmarks(centres[:count])(points)
            return _Flow(data, features[visits.of_row], features[visits.of_row + 1], self.ridge)

        count = len(centres)
        if self.landmarks is None:
            counts = sorted({count, *(2**k for k in range(2, count.bit_length()))})
            count = _cross_validate(flow_on, counts, data, seed)
        weights = flow_on(count).solve(np.arange(len(data)))
        return LinearRatio(project, Landmarks(centres[:count]), weights)


@dataclass(frozen=True)
class LinearRatio:
    """A function from (m, ...) observations to (m,) ratios, which are never negative."""

    project: Callable[[Observations], Floats]
    features: Landmarks
    weights: Floats  # (k,)

    def __call__(self, states: Observations) -> Floats:
        return np.asarray(np.maximum(self.features(self.project(states)) @ self.weights, 0))


@dataclass(frozen=True)
class _Flow:
    """A dataset with the (n, k) features of its states and next states."""

    data: Dataset
    here: sparse.csr_array
    there: sparse.csr_array
    ridge: float

    def solve(self, rows: Ints) -> Floats:
        """(k,) the state ratio's weights, from (m,) ``rows`` that are whole episodes.

        The state-action ratio is ζ = ρ φᵀθ, where mean(ζ (φ − γφ′)) = (1 − γ) mean(φ at the starts)
        and a terminal state has φ′ = 0. The state ratio is ζ regressed on φ.
        """
        data, here, ratios = self.data, self.here[rows], self.data.ratios[rows]
        discounts = data.gamma * ~data.terminated[rows]
        drops = here - sparse.diags_array(discounts) @ self.there[rows]
        balance = (drops.T @ sparse.diags_array(ratios) @ here).toarray()
        firsts = np.diff(data.episode_ids[rows], prepend=np.nan) != 0
        inflow = (1 - data.gamma) * len(rows) * here[firsts].mean(axis=0)
        # The ridge pulls towards θ = 1, and so decides only where there is next to no data.
        ridge = self.ridge * (1 - data.gamma)
        theta = np.linalg.solve(balance + ridge * np.eye(len(balance)), inflow + ridge)
        return gram_solver(here.T @ here, self.ridge)(here.T @ (ratios * (here @ theta)))


def _cross_validate(
    flow_on: Callable[[int], _Flow], counts: list[int], data: Dataset, seed: int
) -> int:
    """The count whose fit to each half of the episodes is nearest the other half's finest fit."""
    if data.episodes == 1:
        return counts[0]
    halves = [np.flatnonzero(data.fold_ids(2, seed) == half) for half in (0, 1)]
    fits = {}  # (2, n) each half's estimate at every row
    for count in counts:
        flow = flow_on(count)
        fits[count] = np.array([np.maximum(flow.here @ flow.solve(rows), 0) for rows in halves])

    def full_data_error(count: int) -> float:
        # The fits' squared difference is twice their variance, half of which all the data removes.
        fit = fits[count]
        return float(np.mean((fit - fits[counts[-1]][::-1]) ** 2 - (fit - fit[::-1]) ** 2 / 4))

    return min(counts, key=full_data_error)
