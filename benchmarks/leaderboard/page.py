"""Writing the leaderboard from stored results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gym_walls import benchmark
from gym_walls.runner.stored import stored_baselines
from gym_walls.runner.tracks.definitions import TRACKS, Track
from gym_walls.study.escaping import escape_markdown
from gym_walls.study.report.scorecard_chart import scorecard_chart
from gym_walls.study.scorecard import scorecard
from gym_walls.study.scorecard_text import board_sheet
from gym_walls.study.selection import policy_selection
from gym_walls.study.selection_text import selection_sheet
from gym_walls.study.tables import interval, number

from ..pages import markdown, render, write_page
from . import findings, selection


def publish(folder: Path, tracks: Iterable[Track] = TRACKS.values()) -> None:
    """Write the page from the stored results, unless the truths have changed since."""
    tracks, ladder = list(tracks), selection.Ladder()
    table = benchmark([], tracks=tracks, workers=0)
    if table["truth_differs"].any():
        raise ValueError("the true values have changed: run python -m benchmarks.leaderboard")
    runs = [selection.stored_runs(path, ladder) for path in sorted(selection.FOLDER.iterdir())]
    ladder_runs = pd.concat(runs, ignore_index=True)
    card, choices = scorecard(table), selection_sheet(ladder_runs)
    assert choices
    made_with = [t["versions"] for b in stored_baselines().values() for t in b["tracks"].values()]
    text = render(
        "leaderboard/page.md.jinja",
        findings=findings.on_tracks(card) + findings.on_ladder(policy_selection(ladder_runs)),
        board=board_sheet(card).markdown(),
        lost=_lost_runs(table),
        tracks=[(track, _track_table(card, table, track.name)) for track in tracks],
        ladder=ladder,
        choices=choices.markdown(),
        intervals=markdown(_intervals(ladder_runs)),
        versions={n: ", ".join(sorted({v[n] for v in made_with})) for n in made_with[0]},
    )
    figures = {"scorecard": lambda: scorecard_chart(card, ["td"]).figure}
    write_page(folder / "leaderboard.md", text, figures)


def _track_table(card: pd.DataFrame, table: pd.DataFrame, track: str) -> str:
    """Each scored baseline's score and interval, and its mean MSVE on each task."""
    runs = table[table["track"] == track]
    errors = runs.pivot_table("msve", "label", "task", sort=False)
    scored = card[(card["track"] == track) & (card["status"] == "ok")].to_dict("records")
    header = ["Baseline", "Score (%)", "95% interval", *(f"MSVE, {task}" for task in errors)]
    rows = [
        [
            findings.name(row),
            number(100 * row["score"]),
            interval(100 * row["low"], 100 * row["high"]),
            *map(number, errors.loc[row["label"]]),
        ]
        for row in scored
    ]
    return markdown([header, *rows])


def _lost_runs(table: pd.DataFrame) -> list[str]:
    """How often each baseline diverged on each track."""
    counts = table["status"].eq("diverged").groupby([table["label"], table["track"]])
    rows: Any = counts.agg(["sum", "count"]).query("sum > 0").itertuples()
    return [
        f"`{label}` diverged in {lost} of {runs} runs on {escape_markdown(track)}."
        for (label, track), lost, runs in rows
    ]


def _intervals(runs: pd.DataFrame) -> list[list[str]]:
    """For each policy, the share of seeds whose interval holds the truth, and the median width."""
    truth = runs.groupby("task", sort=False)["true_return"].first()
    rows = [["True return", *map(number, truth)]]
    for label, own in runs.dropna(subset="covered").groupby("label", sort=False):
        cells = own.groupby("task").agg({"covered": "mean", "interval_width": "median"})
        pairs = cells.reindex(truth.index).itertuples(index=False)
        rows.append([f"`{label}`", *(f"{held:.0%} ({number(width)})" for held, width in pairs)])
    return rows
