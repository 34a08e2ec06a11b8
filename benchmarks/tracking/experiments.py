"""The sizes of all four experiments, and running whichever parts are not stored yet."""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import pandas as pd

from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.world.layouts.maps import MAPS
from gym_walls_baselines.tracking import BlackAndWhite

from ..cache import Cache
from . import go, ring, walls


@dataclass(frozen=True, kw_only=True)
class Plan:
    ring_seeds: int = 20
    tuning_seeds: int = 3
    sweep_looks: int = 200_000
    idbd_looks: int = 1_000_000
    go_seeds: int = 20
    match: go.Match = field(default_factory=go.Match)
    maps: tuple[str, ...] = tuple(MAPS)
    wall_seeds: int = 10
    comparison: walls.Comparison = field(default_factory=walls.Comparison)


QUICK = Plan(
    ring_seeds=6,
    tuning_seeds=1,
    sweep_looks=10_000,
    idbd_looks=50_000,
    go_seeds=2,
    match=go.Match(games_per_move=100, offline_games=5000, pairs=2),
    maps=("two-room",),
    wall_seeds=2,
    comparison=walls.Comparison(
        episodes=10,
        tile_sizes=(400, 60),
        tile_episodes=200,
        network_episodes=500,
        network_updates=3000,
    ),
)


class Results(NamedTuple):
    sweep: pd.DataFrame
    idbd: pd.DataFrame
    games: pd.DataFrame
    walls: pd.DataFrame


def run(plan: Plan, cache: Cache) -> Results:
    """Every experiment's rows."""
    tuning = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + plan.tuning_seeds)
    seeds = range(plan.ring_seeds)
    worlds = [
        *(BlackAndWhite(look=p) for p in ring.LOOK_PROBABILITIES),
        BlackAndWhite(coherent=False),
    ]
    sweeps = product(worlds, [plan.sweep_looks], [*tuning, *seeds])
    adapting = product([BlackAndWhite(), worlds[-1]], [plan.idbd_looks], seeds)
    matches = product([plan.match], go.FEATURE_SETS, range(plan.go_seeds))
    families = [plan.comparison.tile_sizes, (walls.NETWORK,)]
    comparisons = product(
        [plan.comparison], families, plan.maps, [tuning], [range(plan.wall_seeds)]
    )
    return Results(
        cache.rows(ring.sweep_ring, sweeps),
        cache.rows(ring.adapt_on_ring, adapting),
        cache.rows(go.play_match, matches),
        cache.rows(walls.compare_on_walls, comparisons),
    )
