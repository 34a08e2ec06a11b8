"""What is run: each experiment is a folder of the study runner's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from gym_walls.evaluation.task import Task
from gym_walls.world.layouts.maps import MAPS
from gym_walls_baselines.embeddings import (
    OracleEmbedding,
    RandomEncoder,
    SuccessorFeatures,
    TimeProximity,
)
from gym_walls_baselines.neural.mc import MC
from gym_walls_baselines.neural.td import TD

from ..shared_runs import SHARED_LENGTHS, Scale, paper_task, run_shared, shared_folder
from .exact_layer import ExactLastLayer
from .exhibits import make_exhibits

FULL_LENGTH = 2000
FIGURE_9 = ("mc", "td", "mc-oracle-embedding", "td-oracle-embedding")
FIGURE_11 = ("td", "td-successor", "td-proximity", "td-oracle-embedding")
ALPHAS = {0.0: "td-alpha-0", 0.25: "td-alpha-0.25", 0.5: "td-alpha-0.5"}
LONG_RUN = 10  # times the paper's updates


@dataclass(frozen=True)
class Experiment:
    methods: dict[str, Any]
    maps: tuple[str, ...] = MAPS
    lengths: tuple[int, ...] = (FULL_LENGTH,)
    gammas: tuple[float, ...] = ()  # none: the paper's

    def tasks(self) -> dict[str, Task]:
        """Labelled by the map's name, then any other discount after a space."""
        if not self.gammas:
            return {name: paper_task(name) for name in self.maps}
        return {f"{name} {gamma}": Task(name, gamma) for name in self.maps for gamma in self.gammas}


def experiments(quick: bool = False) -> dict[str, Experiment]:
    """All but the shared runs, by folder."""
    lengths = (125,) if quick else (125, 500, 1000)
    controls = {
        "td-random": TD(embedding=RandomEncoder()),
        "td-successor-by-td": TD(embedding=SuccessorFeatures(targets="td")),
        "td-proximity-mlp": TD(embedding=TimeProximity(classifier="mlp")),
        "td-exact-last-layer": ExactLastLayer(),
    }
    separations = {label: TD(embedding=OracleEmbedding(alpha=a)) for a, label in ALPHAS.items()}
    only_figure_9 = {name: name for name in FIGURE_9 if name not in FIGURE_11}
    return {
        "controls": Experiment(controls),
        "tails": Experiment({"mc-zero-tail": MC(tail="zero")}, lengths=SHARED_LENGTHS),
        "separation": Experiment(separations, maps=("s-shape",)),
        "discounts": Experiment({"td": "td"}, gammas=(0.9,) if quick else (0.9, 0.97)),
        "lengths": Experiment({name: name for name in FIGURE_11}, lengths=lengths),
        "mc-lengths": Experiment(only_figure_9, maps=("s-shape",), lengths=lengths),
        "long": Experiment({"td-long": TD(updates=LONG_RUN * TD.updates, checkpoints=LONG_RUN)}),
    }


def study_folders(root: Path) -> list[Path]:
    shared = [shared_folder(root, length) for length in SHARED_LENGTHS]
    return [*shared, *(root / "paper" / name for name in experiments())]


def run_experiments(root: Path, *, quick: bool, device: str, resume: bool) -> None:
    """Run everything that the page shows into ``root``."""
    if not resume and any((root / "paper").glob("*")):
        raise FileExistsError(
            f"{root / 'paper'} already holds results: continue them with --resume, draw them with "
            "--redraw, or choose another folder with --out"
        )
    scale = Scale.of(quick, device)
    # The leaderboard may have made the shared runs. The runner checks that their settings match.
    for length in reversed(SHARED_LENGTHS):
        typer.echo(f"The paper's methods on episodes of {length:,} steps", err=True)
        run_shared(root, length, quick, device)
    typer.echo("Embeddings to draw, and exact fixed points", err=True)
    make_exhibits(root, scale, FULL_LENGTH)
    planned = experiments(quick)
    for number, (name, plan) in enumerate(planned.items(), start=1):
        typer.echo(f"Experiment {number} of {len(planned)}: {name}", err=True)
        scale.run(root / "paper" / name, plan.methods, plan.tasks(), plan.lengths, resume)
