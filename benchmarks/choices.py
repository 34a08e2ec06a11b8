"""Scores the alternatives to each default on the tuning seeds, and writes ``docs/results/choices.md``."""

from typing import Any

from gym_walls import MAPS
from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.ranking import errors_by_seed
from gym_walls.study.tables import number
from gym_walls_baselines import MC, TD, AdaptiveTD, Laplacian, TDLambda, TimeProximity

from .linear_start import MCLinearStart, TDLinearStart
from .options import Out, Quick, destinations, run_command
from .pages import direction, render, write_page
from .shared_runs import FULL, Scale, ratio_between
from .tasks import tasks_named

SEEDS = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + 10)
ARROWS = {"lower": " ↓", "higher": " ↑"}


# Each group's first method is the default, with which the others are compared.
CHOICES: dict[str, dict[str, Any]] = {
    "Monte Carlo": {
        "`MC()`": MC(),
        "MC, starting as `torch.nn.Linear` does": MCLinearStart(),
        "`MC(averaging=0.1)`": MC(averaging=0.1),
    },
    "TD": {
        "`TD()`": TD(),
        "TD, starting as `torch.nn.Linear` does": TDLinearStart(),
        "`TD(averaging=0.1)`": TD(averaging=0.1),
    },
    "Time proximity, under TD": {
        "`TimeProximity()`": TD(embedding=TimeProximity()),
        '`classifier="mlp"`': TD(embedding=TimeProximity(classifier="mlp")),
        "`bins=5`": TD(embedding=TimeProximity(bins=5)),
        "`cross_share=0.1`": TD(embedding=TimeProximity(cross_share=0.1)),
    },
    "The Laplacian, under TD": {
        "`Laplacian()`": TD(embedding=Laplacian()),
        "`embedding_layers=(20, 20, 20, 8)`": TD(
            embedding=Laplacian(embedding_layers=(20, 20, 20, 8))
        ),
        "`horizon=30`": TD(embedding=Laplacian(horizon=30)),
    },
    "TD(λ)": {
        "`TDLambda()`": TDLambda(),
        "`TDLambda(averaging=0)`": TDLambda(averaging=0),
        "`TDLambda(lam=0.8)`": TDLambda(lam=0.8),
        "`TDLambda(lam=0.95)`": TDLambda(lam=0.95),
    },
    "Adaptive TD": {
        "`AdaptiveTD()`": AdaptiveTD(),
        "`confidence=0.95`": AdaptiveTD(confidence=0.95),
        '`interval_at="next_state"`': AdaptiveTD(interval_at="next_state"),
    },
}


def main(quick: Quick = False, out: Out = None) -> None:
    """Score each default beside its alternatives."""
    cache, folder = destinations(quick, out)
    scale = Scale.of(cache, quick, seeds=SEEDS)
    maps = MAPS[:1] if quick else MAPS
    methods = {label: method for group in CHOICES.values() for label, method in group.items()}
    table = scale.run("choices", methods, tasks_named(maps)).table
    errors = {name: errors_by_seed(table[table["task"] == name]) for name in maps}
    outcomes = {
        (label, name): direction(ratio_between(errors[name], label, default))
        for default, *alternatives in CHOICES.values()
        for label in alternatives
        for name in maps
    }

    def cell(label: str, name: str) -> str:
        runs, arrow = errors[name][label], ARROWS.get(outcomes.get((label, name), ""), "")
        return f"{number(runs.mean(skipna=False))} ({number(runs.median(skipna=False))}){arrow}"

    text = render(
        "choices.md.jinja",
        scale=scale,
        length=FULL,
        comparisons=len(outcomes),
        lower=[f"{label} on {name}" for (label, name), way in outcomes.items() if way == "lower"],
        higher=list(outcomes.values()).count("higher"),
        tables={
            title: [["", *maps], *([label, *(cell(label, n) for n in maps)] for label in group)]
            for title, group in CHOICES.items()
        },
    )
    write_page(folder / "choices.md", text)


if __name__ == "__main__":
    run_command(main)
