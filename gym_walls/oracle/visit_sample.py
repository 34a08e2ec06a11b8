"""Where a policy goes: fixed, weighted states that stand for its visits."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, States
from ..progress import track
from ..world.policies import Uniform
from ..world.published import EPISODE_LENGTH
from ..world.walks import walk
from .basis import TERMS, basis_at
from .chain import Chain
from .limits import is_large
from .mesh_density import NotConverged, episode_density, point_moments
from .moves import chunks
from .visits import GROUPS, Sample, start_sample


class Effort(NamedTuple):
    """Early visits are rare but spread widely, so many episodes start, and fewer go on."""

    first: int  # episodes; half are dropped each time that the time doubles
    last: int  # the fewest episodes, and the most that are stepped at once
    kept: int  # visits in a stage


EFFORT = Effort(8_192, 512, 40_000)
UNIFORM_EFFORT = Effort(131_072, 8_192, 320_000)  # its steps are cheap
EFFORT_BEFORE_MESH = Effort(4_096, 1_024, 24_000)
FIRST_STAGE = 16  # steps
MESH_VISITS, MESH_RULE, MESH_PRODUCTS, MESH_TOLERANCE = 49_152, 3, 256, 1e-3
NEGLIGIBLE_DISCOUNT = 1e-4
CELLS, BLUR_IN_CELLS = 1_024, 1.5  # of the grid on which visits are counted


class Horizon(NamedTuple):
    """Visits count for so many steps, and that at time t counts ``decay`` to the power t."""

    steps: int = EPISODE_LENGTH
    decay: float = 1.0

    @staticmethod
    def discounted(gamma: float) -> "Horizon":
        return Horizon(1 + int(math.log(NEGLIGIBLE_DISCOUNT, max(gamma, 1e-9))), gamma)


def visit_sample(
    chain: Chain, horizon: Horizon, count: int, value: Callable[[States], Floats]
) -> Sample:
    """``count`` states that stand for a policy's visits.

    An error can lie where visits are rare. So a third of the states follow the visits, a third are
    spread more evenly, and a third go in and near the places where ``value`` is extreme.
    """
    pool = Sample(*map(np.concatenate, zip(*_visits(chain, horizon), strict=True)))
    # A k-d tree's order keeps neighbours together, so even steps along it are a stratified sample.
    order = KDTree(pool.states, leafsize=8, balanced_tree=False).indices
    states, weights, groups = pool.states[order], pool.weights[order], pool.groups[order]

    side = math.sqrt(chain.world.layout.arena.envelope.area / CELLS)
    cells = tuple(((states - states.min(axis=0)) // side).astype(int).T)
    values = value(states)
    deviations = (values - np.average(values, weights=weights)) ** 2
    masses, largest = np.zeros((2, cells[0].max() + 1, cells[1].max() + 1))
    np.add.at(masses, cells, weights)
    np.maximum.at(largest, cells, deviations)
    # The blur ignores walls, as an estimate that leaks does.
    nearby = gaussian_filter(largest, BLUR_IN_CELLS)[cells]
    preferences = [1, masses[cells] ** -0.75, deviations + nearby + 1e-300]
    picks, ratios = _resampled(weights, preferences, count)
    return Sample(states[picks], ratios, groups[picks])


def _resampled(weights: Floats, preferences: list[Any], count: int) -> tuple[Ints, Floats]:
    """(count,) evenly spaced rows, an equal share by each preference, and weights that sum to 1."""
    proposal = np.mean([weights * p / np.sum(weights * p) for p in preferences], axis=0)
    picks = np.searchsorted(np.cumsum(proposal), (np.arange(count) + 0.5) / count)
    ratios = weights[picks] / proposal[picks]
    return picks, ratios / ratios.sum()


def _visits(chain: Chain, horizon: Horizon) -> list[Sample]:
    """Some of the states at which episodes act, weighted by the visits that each stands for."""
    if isinstance(chain.policy, Uniform):
        return list(_rolled_out(chain, horizon, UNIFORM_EFFORT))
    if chain.diffusive and horizon.steps > 4 * FIRST_STAGE and not is_large(chain.world.layout):
        with suppress(NotConverged):
            return list(_from_mesh(chain, horizon))
    return list(_rolled_out(chain, horizon, EFFORT))


def _from_mesh(chain: Chain, horizon: Horizon) -> Iterator[Sample]:
    """Rollouts until the starts have spread, and then an exact step from the mesh's density."""
    world, rng, (steps, decay) = chain.world, np.random.default_rng(1), horizon
    walkers = yield from _rolled_out(chain, Horizon(FIRST_STAGE, decay), EFFORT_BEFORE_MESH)
    if len(walkers.states) == 0:
        return
    walkers = walkers._replace(weights=walkers.weights * decay**FIRST_STAGE)
    yield walkers

    operator = chain.operator(1, [])
    first = point_moments(operator.mesh, walkers.states, walkers.weights)
    left = steps - FIRST_STAGE - 1
    density, _ = episode_density(operator, first, left, decay, MESH_TOLERANCE, MESH_PRODUCTS)
    points, areas, pieces = operator.mesh.quadrature(np.full(len(operator.gram), MESH_RULE))
    states = points.astype(np.float32)
    terms = basis_at(operator.mesh, states, pieces) * density.reshape(-1, TERMS)[pieces]
    masses = areas * terms.sum(axis=1)
    rows = np.flatnonzero(masses > 0)
    picks, shares = _resampled(masses[rows], [1, (areas[rows] / masses[rows]) ** 0.75], MESH_VISITS)
    states, weights = states[rows[picks]], shares * masses.sum() * decay
    for part in chunks(len(states), EFFORT_BEFORE_MESH.last):
        (step,) = walk(world, chain.policy, states[part], 1, rng)
        going = np.flatnonzero(~step.terminated)
        yield Sample(step.next_states[going], weights[part][going], going % GROUPS)


def _rolled_out(chain: Chain, horizon: Horizon, effort: Effort) -> Generator[Sample, None, Sample]:
    """Yields visits, and returns where the episodes that go on are at the horizon."""
    world, rng, decay = chain.world, np.random.default_rng(0), horizon.decay
    doublings = (FIRST_STAGE * 2**power for power in range(32))
    times = [0, *(time for time in doublings if time < horizon.steps), horizon.steps]

    states, weights, groups = start_sample(world, effort.first)
    for first, last in track(list(pairwise(times)), "Finding the policy's visits"):
        wanted = max(effort.first * FIRST_STAGE / max(2 * first, FIRST_STAGE), effort.last)
        while len(states) > 1.5 * max(wanted * decay**first, 2 * GROUPS):
            kept = _every_other(states, groups, rng)
            states, weights, groups = states[kept], 2 * weights[kept], groups[kept]
        going = np.zeros(len(states), dtype=np.bool_)
        share = min(1.0, effort.kept / max(len(states), 1) / (last - first))
        states = states.copy()
        for part in chunks(len(states), effort.last):
            steps = walk(world, chain.policy, states[part].copy(), last - first, rng)
            for time, step in enumerate(steps, start=first):
                rows = np.flatnonzero(rng.random(len(step.walkers)) < share)
                walkers = part.start + step.walkers[rows]
                yield Sample(
                    step.states[rows], weights[walkers] * decay**time / share, groups[walkers]
                )
            # `step` is the stage's last, or the one at which the last episode ended.
            survivors = part.start + step.walkers[~step.terminated]
            states[survivors], going[survivors] = step.next_states[~step.terminated], True
        states, weights, groups = states[going], weights[going], groups[going]
    return Sample(states, weights, groups)


def _every_other(states: States, groups: Ints, rng: np.random.Generator) -> Ints:
    """One row at random from each pair of neighbours, of which few span two groups."""
    order = KDTree(states, leafsize=1).indices
    order = order[np.argsort(groups[order], kind="stable")]
    picks = np.arange(0, len(order), 2) + rng.integers(2, size=(len(order) + 1) // 2)
    return np.asarray(order[picks[picks < len(order)]])
