"""Writing the leaderboard from stored results."""

import platform
from pathlib import Path

import pandas as pd
from jinja2 import StrictUndefined, Template

from gym_walls.files import replacing
from gym_walls.runner.execution.workers import available_cores
from gym_walls.study.escaping import escape_markdown
from gym_walls.study.ranking import summary
from gym_walls.study.results import Study
from gym_walls.study.tables import LOST_NOTE, PRIVILEGE_NOTE, notes_for, number
from gym_walls.world.layouts.maps import MAPS, SUITE

from ..pages import markdown
from . import boards
from .comparisons import RECORD_HOLDER, compare
from .runs import FULL, SHORT

SUITE_TASKS_IN_A_TABLE = 5


def write_page(studies: list[Study], path: Path, *, quick: bool) -> None:
    table = pd.concat([study.table for study in studies], ignore_index=True)
    ranking = summary(table)
    on_maps, suite_runs = ranking[ranking["task"].isin(MAPS)], table[table["task"].isin(SUITE)]
    full, short = (on_maps[on_maps["episode_length"] == length] for length in (FULL, SHORT))
    on_suite = ranking[ranking["task"].isin(SUITE)]
    suite = [task for task in SUITE if task in set(on_suite["task"])]
    tables = {
        "full": boards.scores(full, list(MAPS)),
        "diagnoses": boards.diagnoses(full, list(MAPS)),
        "short": boards.scores(short, list(MAPS)),
        "suite": boards.overall(on_suite, suite_runs),
    }
    layout_tables = [
        markdown(boards.scores(on_suite, suite[first : first + SUITE_TASKS_IN_A_TABLE]))
        for first in range(0, len(suite), SUITE_TASKS_IN_A_TABLE)
    ]
    notes = [note for note in notes_for(table, ranking) if note != PRIVILEGE_NOTE]
    source = Path(__file__).with_name("page.md.jinja").read_text(encoding="utf-8")
    template = Template(source, undefined=StrictUndefined, trim_blocks=True)
    text = template.render(
        quick=quick,
        tables={name: markdown(rows) for name, rows in tables.items()},
        layout_tables=layout_tables,
        comparisons=list(compare(ranking)),
        notes=[note if note == LOST_NOTE else escape_markdown(note) for note in notes],
        number=number,
        mark=boards.PRIVILEGE_MARK,
        record_holder=RECORD_HOLDER,
        episodes=int(table["episodes"].max()),
        full=f"{FULL:,}",
        short=f"{SHORT:,}",
        map_seeds=int(on_maps["runs"].max()),
        suite_seeds=int(on_suite["runs"].max()),
        suite_size=len(suite),
        oracle_error=table.loc[table["task"].isin(MAPS), "oracle_error"].max(),
        machine=f"{available_cores()} cores, {platform.machine()} {platform.system()}",
        versions=studies[0].versions,
    )
    with replacing(path) as stream:
        stream.write(f"{text.strip()}\n".encode())
