"""What the page shows beside scores: seed 0's states and embeddings, and exact fixed points."""

from typing import Any

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.evaluation.decomposition import decompose
from gym_walls.evaluation.task import Task
from gym_walls.progress import track
from gym_walls.world.layouts.maps import MAPS, THIN_MAPS
from gym_walls_baselines.embeddings import SuccessorFeatures, TimeProximity
from gym_walls_baselines.embeddings.successor import future_means
from gym_walls_baselines.linear.features import Tiles

from ..tasks import tasks_named

SEED = 0
POINTS = 6000  # drawn of each embedding
TILE = 20.0
EMBEDDINGS = {
    "Successor features": SuccessorFeatures(),
    "Successor features by TD": SuccessorFeatures(targets="td"),
    "Time proximity": TimeProximity(),
    "Time proximity, MLP classifier": TimeProximity(classifier="mlp"),
}


def make_exhibits(embeddings: dict[str, Any], episodes: int, length: int) -> dict[str, Any]:
    """Nested lists by ``"<map>/<what>"``, with ``EMBEDDINGS`` given at the study's size."""
    tasks = tasks_named((*MAPS, *THIN_MAPS))
    datasets = [task.collect(episodes, length, SEED) for task in tasks.values()]
    arrays = {}
    for (name, task), data in zip(tasks.items(), datasets, strict=True):
        rows = np.random.default_rng(0).permutation(len(data))[:POINTS]
        arrays[f"{name}/states"] = data.states[rows]
        arrays[f"{name}/targets"] = future_means(data)[rows]
        arrays[f"{name}/fixed points"] = _fixed_points(task, 2 * episodes, length)
    for title, embedding in track(embeddings.items(), "Training embeddings"):
        encoders = embedding.fit_many(datasets, [SEED] * len(tasks))
        for name, encode in zip(tasks, encoders, strict=True):
            arrays[f"{name}/{title}"] = encode(arrays[f"{name}/states"])
    return {key: array.tolist() for key, array in arrays.items()}


def _fixed_points(task: Task, episodes: int, length: int) -> Floats:
    """(2, 2) the MSVE of the best fit and of TD's fixed point, on tiles that straddle the walls
    and then on the same tiles moved so that their edges run along the walls.
    """
    x0, y0, x1, y1 = task.layout.bounds
    wall = task.layout.walls[0].centroid.y  # on each map the walls are whole tiles apart
    errors = []
    for edge in (wall + TILE / 2, wall):
        tiles = Tiles((x0, y0 - (y0 - edge) % TILE, x1, y1), TILE)
        seen = tiles.restricted_to(task.evaluation_states())
        parts = decompose(task, seen, episodes=episodes, episode_length=length)
        errors.append([parts.approximation, parts.fixed_point_msve])
    return np.array(errors)
