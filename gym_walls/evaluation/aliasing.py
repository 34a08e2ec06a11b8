"""The least MSVE of any function of the observation: the value's variance among look-alikes."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, States
from ..world.world import World

SAMPLE, NEIGHBOURS = 2_048, 24
DIMENSIONS = 16  # a random projection to this many keeps apart the points of a surface
NEWTON_STEPS = 3
DIFFERENCE = 1e-3  # in steps, for the observation's derivatives
SAME = 0.01  # observations match within this share of their neighbourhood's radius


def least_msve(world: World, states: States, weights: Floats, values: Floats) -> float:
    """E Var(value | observation), from (n, 2) states with (n,) weights and true values.

    A state's nearest neighbours in observation are only candidates. Each is moved by Gauss-Newton
    steps, and counts if it reaches the very same observation, so near misses add nothing.
    """
    states, firsts, copies = np.unique(states, axis=0, return_index=True, return_inverse=True)
    weights, values = np.asarray(np.bincount(copies.ravel(), weights), float), values[firsts]
    rng = np.random.default_rng(0)
    see = _projected(world, rng)
    seen = see(states)
    # Equal observations would otherwise all get the same few neighbours.
    jittered = seen + rng.normal(0, 1e-9 * (seen.std() or 1), seen.shape)
    rows = np.searchsorted(np.cumsum(weights), (np.arange(SAMPLE) + 0.5) / SAMPLE)
    ranks = list(range(1, min(NEIGHBOURS, len(states)) + 1))
    near = np.asarray(KDTree(jittered).query(jittered[rows], ranks)[1])

    wanted = seen[rows].repeat(len(ranks), axis=0)
    places, gaps = _matched(world, see, states[near.ravel()], wanted)
    radii = np.linalg.norm(seen[near] - seen[rows, None], axis=2).max(axis=1, keepdims=True)
    shares = weights[near] * (gaps.reshape(near.shape) <= SAME * radii)
    apart = np.linalg.norm(places.reshape(*near.shape, 2) - states[rows, None], axis=2)
    is_itself = apart < 10 * DIFFERENCE * world.layout.step_length
    alike = np.where(is_itself, 0.0, values[near] - values[rows, None])
    return float(np.mean(np.average(alike, axis=1, weights=shares) ** 2))


def _projected(world: World, rng: np.random.Generator) -> Callable[[States], Floats]:
    """From (n, 2) positions to (n, d) observations with few dimensions; NaN where not free."""
    size = world.sensor.low.size
    projection = np.eye(size) if size <= DIMENSIONS else rng.normal(size=(size, DIMENSIONS))

    def see(positions: States) -> Floats:
        seen = np.full((len(positions), projection.shape[1]), np.nan)
        free = np.flatnonzero(world.dynamics.is_free(positions))
        for first in range(0, len(free), 1_024):
            rows = free[first : first + 1_024]
            seen[rows] = world.sensor.observe(positions[rows]).reshape(len(rows), -1) @ projection
        return seen

    return see


def _matched(
    world: World, see: Callable[[States], Floats], places: States, wanted: Floats
) -> tuple[States, Floats]:
    """(n, 2) places moved towards (n, d) ``wanted`` observations, and the (n,) gaps that remain."""
    offsets = (DIFFERENCE * world.layout.step_length * np.eye(2)).astype(np.float32)
    seen = see(places)
    for _ in range(NEWTON_STEPS):
        slopes = np.stack([see(places + offset) - seen for offset in offsets], axis=2)
        inverses = np.linalg.pinv(np.nan_to_num(slopes), rtol=1e-2)
        moved = (places + np.einsum("nid,nd->ni", inverses, wanted - seen) @ offsets).astype(
            np.float32
        )
        there = see(moved)
        better = np.linalg.norm(there - wanted, axis=1) < np.linalg.norm(seen - wanted, axis=1)
        places[better], seen[better] = moved[better], there[better]
    return places, np.linalg.norm(seen - wanted, axis=1)
