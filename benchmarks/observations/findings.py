"""The page's sentences and tables."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from gym_walls.study.escaping import escape_markdown
from gym_walls.study.ranking import errors_by_seed, summary
from gym_walls.study.tables import lost_run_notes, number

from ..pages import LOWER, comparison_cell, direction, markdown, tally
from ..scale import ratio_between
from .experiments import CONTROL, EMBEDDINGS, METHODS, Condition


def findings(runs: dict[Condition, pd.DataFrame]) -> dict[str, Any]:
    errors = {condition: errors_by_seed(rows) for condition, rows in runs.items()}
    ratios = {(c, e): ratio_between(errors[c], e, CONTROL) for c in runs for e in EMBEDDINGS}
    outcomes = {key: direction(ratio) for key, ratio in ratios.items()}

    def table(labels: Iterable[str], cell: Callable[[Condition, str], str]) -> str:
        rows = [
            [c.observation, c.map, f"{c.length:,}", *(cell(c, k) for k in labels)] for c in runs
        ]
        return markdown([["Observation", "Map", "Steps", *(f"`{k}`" for k in labels)], *rows])

    def answer(observation: str) -> str:
        own = (outcome for (c, _), outcome in outcomes.items() if c.observation == observation)
        return tally(own, "comparisons")

    everything = pd.concat(runs.values())
    return {
        "answers": {c.observation: answer(c.observation) for c in runs},
        "wins": {f"`{e}`": sum(outcomes[c, e] == LOWER for c in runs) for e in EMBEDDINGS},
        "settings": len(runs),
        "ratios": table(EMBEDDINGS, lambda c, label: comparison_cell(ratios[c, label])),
        "means": table(METHODS, lambda c, label: number(errors[c][label].mean(skipna=False))),
        "least_msve": everything.groupby("task", sort=False)["least_msve"].max().dropna(),
        "notes": [escape_markdown(n) for n in lost_run_notes(everything, summary(everything))],
    }
