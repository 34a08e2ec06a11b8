"""Where the alternatives are run. Each function gives a table of runs for each column."""

from collections.abc import Sequence

import pandas as pd

from gym_walls import MAPS
from gym_walls.runner.tracks.definitions import TRACKS, Track, TrackTask

from ..scale import Scale
from ..tasks import tasks_named
from .alternatives import ABLATION, NETWORKS, OFF_POLICY, Group

OFF_POLICY_TRACK = TRACKS["off-policy"]


def on_maps(scale: Scale) -> dict[str, pd.DataFrame]:
    maps = tasks_named(MAPS[:1] if scale.quick else MAPS)
    return _by_task(scale.run("choices", _merged(NETWORKS), maps).table)


def off_policy(scale: Scale) -> dict[str, pd.DataFrame]:
    tasks = OFF_POLICY_TRACK.tuning_tasks[1:]  # the first is nearly on-policy
    return _by_task(_on_track(scale, "off-policy-td", _merged(OFF_POLICY), OFF_POLICY_TRACK, tasks))


def ablation(scale: Scale) -> dict[str, pd.DataFrame]:
    columns = {}
    for track in [TRACKS["noisy"]] if scale.quick else TRACKS.values():
        noisy = any(task.reward_noise for task in track.tuning_tasks)
        methods = {label: method for label, method in ABLATION.items() if noisy or method.denoise}
        name = f"ablation-{track.name}"
        columns[track.name] = _on_track(scale, name, methods, track, track.tuning_tasks)
    return columns


def _on_track(
    scale: Scale, name: str, methods: Group, track: Track, tasks: Sequence[TrackTask]
) -> pd.DataFrame:
    return scale.run(
        name,
        methods,
        {task.label: task.build() for task in (tasks[:1] if scale.quick else tasks)},
        episodes=scale.episodes if scale.quick else track.episodes,
        episode_length=track.episode_length,
        behavior=track.behavior,
        weighting=track.weighting,
    ).table


def _merged(groups: Sequence[Group]) -> Group:
    return {label: method for group in groups for label, method in group.items()}


def _by_task(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(task): own for task, own in runs.groupby("task", sort=False)}
