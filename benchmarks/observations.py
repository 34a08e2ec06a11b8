"""The paper's closing question: do its embeddings still help on rays, features and pixels?"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gym_walls.evaluation.task import Task
from gym_walls.study.escaping import escape_markdown
from gym_walls.study.ranking import errors_by_seed, summary
from gym_walls.study.tables import lost_run_notes, number
from gym_walls_baselines import TD

from .options import Device, Out, Quick, destinations, run_command
from .pages import comparison_cell, direction, grouped, render, write_page
from .shared_runs import FULL, Scale, named, ratio_between

SEEDS = range(10)
PIXEL_LENGTH = 500  # pictures take far more memory and time
CONTROL = "td-twice-as-long"
EMBEDDINGS = ("td-successor", "td-proximity", "td-laplacian")
METHODS = named(["mc", "td"]) | {CONTROL: TD(updates=2 * TD.updates)} | named(EMBEDDINGS)


@dataclass(frozen=True)
class Condition:
    observation: str
    map: str
    length: int

    def __str__(self) -> str:
        return f"{self.observation} ({self.map}, {self.length:,} steps)"


CONDITIONS = (
    *(
        Condition(observation, name, FULL)
        for name in ("s-shape-thin", "two-room-thin")
        for observation in ("position", "rays", "features")
    ),
    *(
        Condition(observation, "s-shape-thin", PIXEL_LENGTH)
        for observation in ("position", "pixels")
    ),
)


def run(scale: Scale) -> dict[Condition, pd.DataFrame]:
    """Each condition's rows of the results table."""
    conditions = [c for c in CONDITIONS if not scale.quick or c.map == CONDITIONS[0].map]
    runs: dict[Condition, pd.DataFrame] = {}
    for length in (FULL, PIXEL_LENGTH):
        group = [condition for condition in conditions if condition.length == length]
        tasks = {str(c): Task(c.map, observation=c.observation) for c in group}
        table = scale.run("observations", METHODS, tasks, [length]).table
        runs |= {condition: table[table["task"] == str(condition)] for condition in group}
    return runs


def findings(runs: dict[Condition, pd.DataFrame]) -> dict[str, Any]:
    """The page's sentences and tables."""
    errors = {condition: errors_by_seed(rows) for condition, rows in runs.items()}
    table, header = pd.concat(runs.values()), ["Observation", "Map", "Steps"]

    def place(condition: Condition) -> list[str]:
        return [condition.observation, condition.map, f"{condition.length:,}"]

    def ratios(firsts: tuple[str, ...], second: str) -> list[list[str]]:
        return [[*header, *(f"`{first}`" for first in firsts)]] + [
            [*place(c), *(comparison_cell(ratio_between(errors[c], f, second)) for f in firsts)]
            for c in runs
        ]

    def answer(observation: str, name: str, length: int) -> str:
        found = errors[Condition(observation, name, length)]
        outcomes = {f"`{e}`": direction(ratio_between(found, e, CONTROL)) for e in EMBEDDINGS}
        return grouped(outcomes, "with")

    means = [
        [
            *place(c),
            number(rows["least_msve"].max()),
            *(number(errors[c][label].mean(skipna=False)) for label in METHODS),
        ]
        for c, rows in runs.items()
    ]
    return {
        "answers": {c: answer(c.observation, c.map, c.length) for c in runs},
        "means": [[*header, "Least MSVE", *(f"`{label}`" for label in METHODS)], *means],
        "over_control": ratios(EMBEDDINGS, CONTROL),
        "over_td": ratios(("mc", *EMBEDDINGS), "td"),
        "notes": [escape_markdown(note) for note in lost_run_notes(table, summary(table))],
    }


def main(quick: Quick = False, out: Out = None, device: Device = "cpu") -> None:
    """Run the embeddings on every observation, and write docs/results/observations.md."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, device, SEEDS)
    td = scale.resize("td")
    context = findings(run(scale)) | {
        "scale": scale,
        "updates": td.updates,
        "components": td.components,
    }
    write_page(folder / "observations.md", render("observations.md.jinja", **context))


if __name__ == "__main__":
    run_command(main)
