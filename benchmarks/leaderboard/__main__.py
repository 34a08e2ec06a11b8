"""Bring the baselines' stored results up to date, and write the leaderboard."""

import warnings
from typing import Annotated

import typer

from gym_walls import UnscoredRuns
from gym_walls.runner import stored
from gym_walls.runner.tracks.definitions import TRACKS

from ..options import PAGES, run_command
from . import page, selection, track_results
from .records import shipped_baselines


def main(
    baseline: Annotated[
        list[str] | None, typer.Option(help="Update only this one, and not the page. Repeatable.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=0, help="By default one a core.")] = None,
) -> None:
    """Run each baseline that is new or has changed, and write docs/results/leaderboard.md."""
    warnings.simplefilter("ignore", UnscoredRuns)  # The page says it.
    on_tracks, on_ladder = shipped_baselines("value", "q"), selection.estimators()
    if unknown := set(baseline or ()) - {*on_tracks, *on_ladder}:
        raise ValueError(f"no baseline is called {min(unknown)}")
    tracks, ladder = list(TRACKS.values()), selection.Ladder()
    for name in baseline or on_tracks | on_ladder:
        if name in on_tracks:
            path = stored.FOLDER / f"{name}.json"
            track_results.update(path, on_tracks[name], tracks, workers)
        if name in on_ladder:
            path = selection.FOLDER / f"{name}.json"
            selection.update(path, on_ladder[name], ladder, workers)
    if not baseline:
        page.publish(PAGES)


if __name__ == "__main__":
    run_command(main)
