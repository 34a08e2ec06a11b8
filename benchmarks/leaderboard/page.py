"""Writing the leaderboard from stored results."""

from pathlib import Path

import pandas as pd

from gym_walls.study.escaping import escape_markdown
from gym_walls.study.ranking import summary
from gym_walls.study.results import Study
from gym_walls.study.tables import MARKS, lost_run_notes
from gym_walls.world.layouts.maps import MAPS, SUITE

from ..pages import markdown, render, write_page
from ..shared_runs import FULL, SHORT, Scale
from . import boards, findings
from .runs import AVERAGING

SUITE_TASKS_IN_A_TABLE = 5


def publish(studies: list[Study], scale: Scale, folder: Path) -> None:
    table = pd.concat([study.table for study in studies], ignore_index=True)
    ranking = summary(table)
    on_maps, suite_runs = ranking[ranking["task"].isin(MAPS)], table[table["task"].isin(SUITE)]
    full, short = (on_maps[on_maps["episode_length"] == length] for length in (FULL, SHORT))
    on_suite = ranking[ranking["task"].isin(SUITE)]
    suite = [task for task in SUITE if task in set(on_suite["task"])]
    errors = findings.errors_by_place(table)
    tables = {
        "full": boards.scores(full, list(MAPS)),
        "diagnoses": boards.diagnoses(full, list(MAPS)),
        "short": boards.scores(short, list(MAPS)),
        "suite": boards.overall(on_suite, suite_runs),
        "ratios": findings.ratio_table(errors),
    }
    layout_tables = [
        markdown(boards.scores(on_suite, suite[first : first + SUITE_TASKS_IN_A_TABLE]))
        for first in range(0, len(suite), SUITE_TASKS_IN_A_TABLE)
    ]
    text = render(
        "leaderboard/page.md.jinja",
        scale=scale,
        findings=findings.sentences(errors, table),
        tables={name: markdown(rows) for name, rows in tables.items()},
        layout_tables=layout_tables,
        notes=[escape_markdown(note) for note in lost_run_notes(table, ranking)],
        marks=[note for _, note in MARKS.values()],
        averaging=AVERAGING,
        full=f"{FULL:,}",
        short=f"{SHORT:,}",
        suite_seeds=int(on_suite["runs"].max()),
        suite_size=len(suite),
        oracle_error=table.loc[table["task"].isin(MAPS), "oracle_error"].max(),
        versions=studies[0].versions,
    )
    write_page(folder / "leaderboard.md", text)
