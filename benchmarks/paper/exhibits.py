"""What the page shows beside scores: seed 0's states and embeddings, and exact fixed points."""

from typing import Any

import numpy as np

from gym_walls.arrays import Floats, Ints
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.decomposition import decompose
from gym_walls_baselines.embeddings import SuccessorFeatures, TimeProximity
from gym_walls_baselines.embeddings.successor import future_means
from gym_walls_baselines.linear.features import Tiles

from ..scale import FULL, Scale
from ..tasks import task_named
from .experiments import ALL_MAPS

SEED = 0
POINTS = 6000  # drawn of each embedding
TILE = 20.0
EMBEDDINGS = {
    "Successor features": SuccessorFeatures(),
    "Successor features by TD": SuccessorFeatures(targets="td"),
    "Time proximity": TimeProximity(),
    "Time proximity, MLP classifier": TimeProximity(classifier="mlp"),
}


def make_exhibits(scale: Scale) -> dict[str, Any]:
    """Nested lists by ``"<map>/<what>"``."""
    embeddings = [(title, scale.resize(e), scale.episodes) for title, e in EMBEDDINGS.items()]
    parts = [
        *scale.cache.results(describe_map, [(name, scale.episodes) for name in ALL_MAPS]),
        *scale.cache.results(embed_states, embeddings),
    ]
    return {key: values for part in parts for key, values in part.items()}


def describe_map(name: str, episodes: int) -> dict[str, Any]:
    data = task_named(name).collect(episodes, FULL, SEED)
    return {
        f"{name}/states": data.states[_drawn(data)].tolist(),
        f"{name}/targets": future_means(data)[_drawn(data)].tolist(),
        f"{name}/fixed points": _fixed_points(name, 2 * episodes).tolist(),
    }


def embed_states(title: str, embedding: Any, episodes: int) -> dict[str, Any]:
    datasets = [task_named(name).collect(episodes, FULL, SEED) for name in ALL_MAPS]
    encoders = embedding.fit_many(datasets, [SEED] * len(datasets))
    return {
        f"{name}/{title}": encode(data.states[_drawn(data)]).tolist()
        for name, data, encode in zip(ALL_MAPS, datasets, encoders, strict=True)
    }


def _drawn(data: Dataset) -> Ints:
    return np.random.default_rng(0).permutation(len(data))[:POINTS]


def _fixed_points(name: str, episodes: int) -> Floats:
    """(2, 2) the MSVE of the best fit and of TD's fixed point, on tiles that straddle the walls
    and then on the same tiles moved so that their edges run along the walls.
    """
    task = task_named(name)
    x0, y0, x1, y1 = task.layout.bounds
    wall = task.layout.walls[0].centroid.y  # on each map the walls are whole tiles apart
    errors = []
    for edge in (wall + TILE / 2, wall):
        tiles = Tiles((x0, y0 - (y0 - edge) % TILE, x1, y1), TILE)
        seen = tiles.restricted_to(task.evaluation_states())
        parts = decompose(task, seen, episodes=episodes, episode_length=FULL)
        errors.append([parts.approximation, parts.fixed_point_msve])
    return np.array(errors)
