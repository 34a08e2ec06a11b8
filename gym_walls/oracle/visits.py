"""Fixed, equally weighted states that follow a policy's expected visits in one episode."""

import copy

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.stats import qmc
from shapely.geometry.base import BaseGeometry

from ..arrays import States
from ..progress import track
from ..world.dynamics import dynamics_of
from ..world.layouts.layout import Layout
from ..world.policies import UNIFORM, Policy
from ..world.published import EPISODE_LENGTH
from ..world.starts import starts_of
from ..world.walks import walk
from ..world.world import World

EPISODES, UNIFORM_EPISODES, MAX_EPISODES = 1_024, 8_192, 131_072
POOL = 250_000  # visits kept, from which the states are picked


def visited_states(layout: Layout, policy: Policy, count: int) -> States:
    """(count, 2) states, evenly spread under the visits of episodes from the start region."""
    if policy is UNIFORM and _stays_uniform(layout):
        return _spread_starts(layout, count)
    episodes = UNIFORM_EPISODES if policy is UNIFORM else EPISODES
    budget = episodes * EPISODE_LENGTH
    if layout.terminates:
        pilot = _visits(layout, policy, EPISODES // 4, 1.0)
        mean_length = len(pilot) / (EPISODES // 4)
        episodes = min(round(budget / mean_length), MAX_EPISODES)
        budget = round(episodes * mean_length)
    pool = _visits(layout, policy, episodes, POOL / budget)
    # A k-d tree's order keeps neighbours together, so even steps along it are a stratified sample.
    order = KDTree(pool, leafsize=4).indices
    picks: States = pool[order[((np.arange(count) + 0.5) * len(pool) / count).astype(int)]]
    return picks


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


def _stays_uniform(layout: Layout) -> bool:
    """Whether starts fill whole rooms and never end, so the random walk leaves them uniform."""
    rooms = shapely.get_parts(layout.free_space)
    shares = shapely.area(shapely.intersection(rooms, layout.start_region)) / shapely.area(rooms)
    whole_rooms = bool((np.minimum(shares, 1 - shares) < 1e-6).all() and shares.max() > 0.5)
    return whole_rooms and not layout.terminates


def _spread_starts(layout: Layout, count: int) -> States:
    if layout.start_region.area > 0:
        states = spread_over(layout, layout.start_region, count)
        if len(states) == count:
            return states
    return starts_of(layout).sample(count, np.random.default_rng(0))


def _visits(layout: Layout, policy: Policy, episodes: int, share: float) -> States:
    """A random ``share`` of the states at which ``episodes`` episodes act."""
    rng = np.random.default_rng(0)
    starts, kept = _spread_starts(layout, episodes), []
    steps = walk(World(layout), policy, starts, EPISODE_LENGTH, rng)
    for step in track(steps, "Finding the policy's visits", EPISODE_LENGTH):
        kept.append(step.states[rng.random(len(step.states)) < share])
    return np.concatenate(kept)
