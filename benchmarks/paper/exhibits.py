"""What the page shows beside scores: seed 0's walks and embeddings, and exact fixed points."""

from pathlib import Path
from typing import Any

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.evaluation.decomposition import decompose
from gym_walls.files import replacing
from gym_walls.progress import track
from gym_walls.world.layouts.maps import MAPS
from gym_walls_baselines.embeddings import SuccessorFeatures, TimeProximity
from gym_walls_baselines.embeddings.successor import future_offsets
from gym_walls_baselines.linear.features import Tiles

from ..shared_runs import Scale, paper_task

FORMAT = 1
SEED = 0
POINTS = 6000  # drawn of each embedding
TILE = 20.0
EMBEDDINGS = {
    "Successor features": SuccessorFeatures(),
    "Successor features by TD": SuccessorFeatures(targets="td"),
    "Time proximity": TimeProximity(),
    "Time proximity, MLP classifier": TimeProximity(classifier="mlp"),
}


def make_exhibits(root: Path, scale: Scale, length: int) -> None:
    """Store the exhibits, unless that has been done. Keys are ``"<map>/<what>"``."""
    if _path(root).exists():
        return
    datasets = [paper_task(name).collect(scale.episodes, length, SEED) for name in MAPS]
    arrays: dict[str, Any] = {"format": FORMAT}
    for name, data in zip(MAPS, datasets, strict=True):
        rows = np.random.default_rng(0).permutation(len(data))[:POINTS]
        arrays[f"{name}/states"] = data.states[rows]
        arrays[f"{name}/targets"] = future_offsets(data)[rows] + data.states.mean(0, np.float64)
        arrays[f"{name}/fixed points"] = _fixed_points(name, 2 * scale.episodes, length)
    for title, embedding in track(EMBEDDINGS.items(), "Training embeddings"):
        encoders = scale.resize(embedding).fit_many(datasets, [SEED] * len(MAPS))
        for name, encode in zip(MAPS, encoders, strict=True):
            arrays[f"{name}/{title}"] = encode(arrays[f"{name}/states"])
    with replacing(_path(root)) as stream:
        np.savez(stream, **arrays)


def load_exhibits(root: Path) -> dict[str, Any]:
    with np.load(_path(root)) as stored:
        if stored["format"] != FORMAT:
            raise ValueError(f"{_path(root)} is in format {stored['format']}, not {FORMAT}")
        return dict(stored)


def _fixed_points(name: str, episodes: int, length: int) -> Floats:
    """(2, 2) the MSVE of the best fit and of TD's fixed point, on tiles that straddle the walls
    and then on the same tiles moved so that their edges run along the walls.
    """
    task = paper_task(name)
    x0, y0, x1, y1 = task.layout.bounds
    wall = task.layout.walls[0].centroid.y  # on each map the walls are whole tiles apart
    errors = []
    for edge in (wall + TILE / 2, wall):
        tiles = Tiles((x0, y0 - (y0 - edge) % TILE, x1, y1), TILE)
        seen = tiles.restricted_to(task.evaluation_states())
        parts = decompose(task, seen, episodes=episodes, episode_length=length)
        errors.append([parts.approximation, parts.fixed_point_msve])
    return np.array(errors)


def _path(root: Path) -> Path:
    return root / "paper" / "exhibits.npz"
