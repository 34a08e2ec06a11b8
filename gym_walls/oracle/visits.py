"""Fixed states, spread evenly over a region, over the starts, or over a policy's first steps."""

import copy
from typing import NamedTuple

import numpy as np
import shapely
from scipy.stats import qmc
from shapely.geometry.base import BaseGeometry

from ..arrays import Floats, Ints, States
from ..world.dynamics import dynamics_of
from ..world.layouts.layout import Layout
from ..world.policies import Policy, Uniform
from ..world.walks import walk
from ..world.world import World

GROUPS = 16  # independent parts of a sample, whose spread gives its sampling error
SPREAD_PROBES, VISITED_PROBES, PROBE_EPISODES, PROBE_STEPS = 1_536, 512, 64, 64


class Sample(NamedTuple):
    """(n, 2) states with (n,) weights that sum to 1, in ``GROUPS`` (n,) independent groups."""

    states: States
    weights: Floats
    groups: Ints


def start_sample(world: World, count: int) -> Sample:
    """Equally weighted states, evenly spread under the start distribution."""
    states = _spread_starts(world, count)
    groups = np.arange(len(states)) * GROUPS // len(states)
    return Sample(states, np.full(len(states), 1 / len(states)), groups)


def keeps_start_distribution(layout: Layout, policy: Policy) -> bool:
    """Whether starts fill whole rooms and never end, so that a random walk leaves them uniform."""
    rooms = shapely.get_parts(layout.free_space)
    shares = shapely.area(shapely.intersection(rooms, layout.start_region)) / shapely.area(rooms)
    whole_rooms = bool((np.minimum(shares, 1 - shares) < 1e-6).all() and shares.max() > 0.5)
    return whole_rooms and isinstance(policy, Uniform) and not layout.terminates


def probe_states(world: World, policy: Policy) -> tuple[States, States]:
    """States at which to examine a policy, shuffled: all over free space, and on its own paths."""
    rng = np.random.default_rng(0)
    visited = early_visits(world, policy, PROBE_EPISODES)[:VISITED_PROBES]
    spread = spread_over(world.layout, world.layout.free_space, SPREAD_PROBES)
    return rng.permutation(spread[~world.dynamics.payoff(spread)[1]]), visited


def early_visits(world: World, policy: Policy, episodes: int) -> States:
    """(n, 2) the states at which some episodes take their first steps, shuffled."""
    rng = np.random.default_rng(0)
    steps = walk(world, policy, _spread_starts(world, episodes), PROBE_STEPS, rng)
    return rng.permutation(np.concatenate([step.states for step in steps]))


def spread_over(layout: Layout, region: BaseGeometry, count: int) -> States:
    """Up to (count, 2) free states of a Sobol sequence that fall in ``region``."""
    region = copy.copy(region)
    shapely.prepare(region)
    bounds = np.array(region.bounds)
    needed = 1.2 * count * region.envelope.area / region.area
    sequence = qmc.Sobol(2, rng=np.random.default_rng(0)).random_base2(
        min(int(np.log2(needed)) + 1, 22)
    )
    states: States = (bounds[:2] + sequence * (bounds[2:] - bounds[:2])).astype(np.float32)
    states = states[shapely.contains_xy(region, states.astype(np.float64))][: count + 16]
    return states[dynamics_of(layout).is_free(states)][:count]


def _spread_starts(world: World, count: int) -> States:
    """About (count, 2) starts. Start points are each repeated equally often."""
    region = world.layout.start_region
    if region.area == 0:
        points = shapely.get_coordinates(region).astype(np.float32)
        return np.tile(points, (GROUPS * max(count // GROUPS // len(points), 1), 1))
    states = spread_over(world.layout, region, count)
    return states if len(states) == count else world.starts.sample(count, np.random.default_rng(0))
