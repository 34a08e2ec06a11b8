"""Online TD against the converged solution on the same features, on one map."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple

from gym_walls.evaluation.contracts import Diverged, Predict
from gym_walls.evaluation.decomposition import decompose
from gym_walls.evaluation.online import Stream
from gym_walls.evaluation.task import Task
from gym_walls_baselines.linear.features import Tiles
from gym_walls_baselines.tracking import OnlineNetwork, OnlineTD
from gym_walls_baselines.tracking.learner import OnlineLearner

CONVERGED, BEST_FIXED = "Converged TD", "Best fixed"
TRACKING, IDBD, FROM_SCRATCH = "Tracking", "Tracking, IDBD", "From scratch"
NETWORK = "network"

TILE_STEPS = (0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7)
META_STEPS = (1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
IDBD_FIRST_STEP = 0.1
NETWORK_STEPS = (3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3)

# The maps' walks are stationary from the start, so short episodes give the same distribution as
# long ones, and many of them weight sealed rooms more exactly.
OFFLINE_LENGTH = 100
OFFLINE_SEEDS = 1_000_000  # added to a seed, so that offline data is never the scored stream


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The sizes of the experiment. The first half of the ``episodes`` is not scored."""

    episodes: int = 200
    episode_length: int = 2000
    gamma: float = 0.99
    every: int = 10
    tile_sizes: tuple[float, ...] = (400, 120, 60, 30, 15, 7.5)
    tile_episodes: int = 2000
    network_width: int = 16
    network_episodes: int = 10_000
    network_updates: int = 240_000


class Family(NamedTuple):
    """One approximator: its fixed solutions, and its learners with the settings to choose from."""

    label: str
    fixed: dict[str, Predict]
    learners: dict[str, tuple[Callable[[float], OnlineLearner], Sequence[float]]]


def compare_on_walls(
    plan: Comparison, features: Sequence[Any], name: str, tuning_seeds: range, seeds: range
) -> list[dict[str, Any]]:
    """A row for each seed, approximator and method, and on the tuning seeds for each setting.

    Each of ``features`` is the side of a tile, or ``NETWORK``.
    """
    task = Task(name, plan.gamma)
    tiles = [_tiles(plan, task, size) for size in features if size != NETWORK]
    rows: list[dict[str, Any]] = []

    def best(label: str, method: str, settings: Sequence[float]) -> float:
        tried = [r for r in rows if r["tuning"] and (r["features"], r["method"]) == (label, method)]
        return min(settings, key=lambda s: sum(r["error"] for r in tried if r["setting"] == s))

    def results(seed: int) -> Iterator[tuple[str, str, float | None, float]]:
        sizes = {"episodes": plan.episodes, "warmup": plan.episodes // 2, "every": plan.every}
        stream = Stream(task, episode_length=plan.episode_length, seed=seed, behavior=None, **sizes)
        networks = [_network(plan, task, seed)] if NETWORK in features else []
        for label, fixed, learners in tiles + networks:
            for method, predict in fixed.items():
                yield label, method, None, _error(stream, predict(stream.states))
            for method, (make, settings) in learners.items():
                for setting in (
                    settings if seed in tuning_seeds else [best(label, method, settings)]
                ):
                    predictions = make(setting).replay(stream.data)[stream.steps]
                    yield label, method, setting, _error(stream, predictions)

    for seed in (*tuning_seeds, *seeds):
        for result in results(seed):
            row = dict(zip(("features", "method", "setting", "error"), result, strict=True))
            rows.append({"map": name, "seed": seed, "tuning": seed in tuning_seeds, **row})
    return rows


def _error(stream: Stream, predictions: Any) -> float:
    try:
        return stream.score_values(predictions).online_msve
    except Diverged:
        return inf


def _tiles(plan: Comparison, task: Task, size: float) -> Family:
    tiles = Tiles(task.layout.bounds, size)
    limits = decompose(task, tiles, episodes=plan.tile_episodes, episode_length=OFFLINE_LENGTH)
    point = limits.fixed_point
    resume = partial(OnlineTD, tiles, weights=point.weights, offset=point.offset)
    return Family(
        f"{size:g}",
        {CONVERGED: point, BEST_FIXED: limits.best_fit},
        {
            TRACKING: (lambda step: resume(step_size=step), TILE_STEPS),
            IDBD: (lambda meta: resume(step_size=IDBD_FIRST_STEP, meta_step=meta), META_STEPS),
            FROM_SCRATCH: (lambda step: OnlineTD(tiles, step_size=step), TILE_STEPS),
        },
    )


def _network(plan: Comparison, task: Task, seed: int) -> Family:
    untrained = OnlineNetwork(task.layout.bounds, width=plan.network_width, seed=seed)
    converged, best = copy.deepcopy(untrained), copy.deepcopy(untrained)
    data = task.collect(plan.network_episodes, OFFLINE_LENGTH, OFFLINE_SEEDS + seed)
    converged.converge(data, plan.network_updates)
    states = data.states[:: OFFLINE_LENGTH // 2]
    best.regress(states, task.value(states), plan.network_updates // 3)

    def resume(network: OnlineNetwork, step_size: float) -> OnlineNetwork:
        learner = copy.deepcopy(network)
        learner.step_size = step_size
        return learner

    return Family(
        NETWORK,
        {CONVERGED: converged.predict, BEST_FIXED: best.predict},
        {
            TRACKING: (partial(resume, converged), NETWORK_STEPS),
            FROM_SCRATCH: (partial(resume, untrained), NETWORK_STEPS),
        },
    )
