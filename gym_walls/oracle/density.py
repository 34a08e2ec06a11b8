"""True densities of a policy's states: its discounted occupancy, and the states of its data."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy.stats import qmc

from ..arrays import Floats, States
from ..world.layouts.layout import Layout
from ..world.world import World
from .arrivals import Arrivals, MeshDensity, start_density
from .graph import estimate
from .limits import finest_level
from .mesh_density import discounted_density, episode_density, integral, start_moments
from .moves import distinct
from .oracle import Oracle

# As shares of the density's range: the RMS gap allowed to the next coarser mesh, to a larger
# graph, and to calling the policy at every predecessor.
MESH_GAP, GRAPH_GAP, STRIDE_GAP = 5e-3, 2e-3, 5e-4
STRIDES = (15, 5)
PROBES, COSTLY_PROBES, ERROR_PROBES = 512, 128, 2_048
BUDGETS = (32, 128, 512)  # points in a state's graph


def require_density(layout: Layout) -> None:
    if layout.start_region.area == 0:
        raise ValueError(
            "episodes on this layout start at points, so their states have no density: give the "
            "layout a start with some area, or use successor_features, which needs none"
        )


class StartDensity:
    """The density of a policy that keeps the start distribution, which is exact."""

    is_cheap, error = True, 0.0

    def __init__(self, world: World) -> None:
        self.at = self.rough = self.second_estimate = partial(start_density, world)


class Density:
    """A policy's occupancy or, given ``steps``, the density of the states in episodes that long."""

    def __init__(self, oracle: Oracle, steps: int | None = None) -> None:
        self._oracle, self._chain, self._steps = oracle, oracle.chain, steps
        self._layout = self._chain.world.layout
        self._discount = self._chain.process.gamma if steps is None else steps / (steps + 1)
        self._densities: dict[int, MeshDensity] = {}
        self._level, self._stride, self._budget = oracle.level, 1, BUDGETS[0]
        self._choose_effort()
        self.is_cheap = self._stride > 1

    def at(self, states: States) -> Floats:
        """(n,) the density at (n, 2) free states."""
        return self._estimates(states, self._level, self._stride, self._budget)

    def rough(self, states: States) -> Floats:
        """(n,) the mesh's own density at (n, 2) free states: quick, and right only on average."""
        return np.asarray(self._density(self._level).at(states)[0].clip(min=0))

    def second_estimate(self, states: States) -> Floats:
        """(n,) from another mesh, larger graphs and no stride, to measure the error by."""
        other = self._level + (1 if self._level < finest_level(self._layout) else -1)
        return self._estimates(states, other, 1, 4 * self._budget)

    @cached_property
    def error(self) -> float:
        """The RMS error over free space."""
        states, weights = self._probes(ERROR_PROBES)
        return sampled_error(states, weights, self.at(states), self.second_estimate, self.is_cheap)

    def _probes(self, count: int) -> tuple[States, Floats]:
        """(n, 2) states, half of them where the density is, with (n,) weights for free space."""
        mesh = self._density(self._level).mesh
        points, areas, _ = mesh.quadrature(np.ones(len(mesh.frames), dtype=np.int64))
        states = points.astype(np.float32)
        masses = areas * self.rough(states)
        proposal = (areas / areas.sum() + masses / masses.sum()) / 2
        draws = qmc.Sobol(1, rng=np.random.default_rng(0)).random(count)[:, 0]
        picks = np.searchsorted(np.cumsum(proposal)[:-1], draws)
        picks = picks[self._chain.world.dynamics.is_free(states[picks])]
        ratios = areas[picks] / proposal[picks]
        return states[picks], ratios / ratios.sum()

    def _choose_effort(self) -> None:
        states, weights = self._probes(COSTLY_PROBES if self._chain.jagged else PROBES)
        if self._chain.few_actions:  # Most graphs close early, and probes miss the few that do not.
            self._budget = BUDGETS[-1]
        elif self._chain.jagged:
            self._choose_budget(states, weights)
        for level in range(self._level, finest_level(self._layout) + 1):
            self._level = level
            fine, coarse = self._on_meshes(states, [level, level - 1], 1, self._budget)
            spread = max(np.ptp(fine), fine.max() / 10)
            if _rms(fine - coarse, weights) <= MESH_GAP * spread:
                break
        for stride in () if self._chain.jagged else STRIDES:
            gaps = self._estimates(states, self._level, stride, self._budget) - fine
            if _rms(gaps, weights) <= STRIDE_GAP * spread:
                self._stride = stride
                break

    def _choose_budget(self, states: States, weights: Floats) -> None:
        values = self.at(states)
        for budget in BUDGETS[1:]:
            larger = self._estimates(states, self._level, 1, budget)
            if _rms(larger - values, weights) <= GRAPH_GAP * np.ptp(larger):
                break
            self._budget, values = budget, larger

    def _estimates(self, states: States, level: int, stride: int, budget: int) -> Floats:
        states, rows = distinct(states)
        return np.asarray(self._on_meshes(states, [level], stride, budget)[0, rows])

    def _on_meshes(self, states: States, levels: Sequence[int], stride: int, budget: int) -> Floats:
        """(k, n) an exact step over each mesh, with the likely predecessors followed further."""
        densities = [self._density(level) for level in levels]
        step = partial(Arrivals, self._chain, self._discount, stride, densities)
        found = estimate(self._layout, step, len(levels), states, budget, "Computing densities")
        return found.values.clip(min=0)

    def _density(self, level: int) -> MeshDensity:
        if level not in self._densities:
            operator = self._chain.operator(level, self._oracle.marked)
            both, discount = np.zeros((2, 2, operator.unknowns)), self._discount
            if self._steps is None:
                both[0, 0], weight = discounted_density(self._layout, operator), 1 - discount
            else:
                # The sum ν of p_t over t < T has ν = p_0 − p_T + Pν. A weighted mean of its two
                # sides is a discounted equation, which also holds where every move is blocked.
                first = start_moments(self._layout, operator.mesh)
                visits, last = episode_density(operator, first, self._steps)
                total = integral(operator, visits)
                both[:, 0] = visits / total, ((1 - discount) * visits - discount * last) / total
                weight = discount / total
            self._densities[level] = MeshDensity(operator.mesh, both.reshape(2, -1), weight)
        return self._densities[level]


def sampled_error(
    states: States, weights: Floats, values: Floats, again: Callable[[States], Floats], cheap: bool
) -> float:
    """The weighted RMS gap between (n,) values at (n, 2) states and a costlier estimate of them."""
    # Errors go with the value, so half the draws are where it is large.
    sizes = weights * values**2
    proposal = (weights + sizes / sizes.sum()) / 2 if sizes.any() else weights
    count = PROBES if cheap else COSTLY_PROBES
    rows = np.random.default_rng(0).choice(len(states), count, p=proposal)
    return _rms(again(states[rows]) - values[rows], weights[rows] / proposal[rows] / count)


def _rms(gaps: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.sum(weights * gaps**2)))
