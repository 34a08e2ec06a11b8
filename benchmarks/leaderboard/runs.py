"""The leaderboard's runs: a resumable study for each group of evaluators and kind of task."""

from dataclasses import replace
from pathlib import Path

from gym_walls.study.results import Study
from gym_walls.world.layouts.maps import MAPS, SUITE

from ..shared_runs import SHARED_LENGTHS, SHARED_METHODS, Scale, paper_task, run_shared

SHORT, FULL = SHARED_LENGTHS
SUITE_SEEDS = 20
GROUPS = {
    "solvers": ("lstd", "learned-model"),
    "newer-networks": ("td-lambda", "adaptive-td", "td-laplacian"),
}


def run_everything(
    root: Path, *, quick: bool, resume: bool, suite_seeds: int | None, device: str
) -> list[Study]:
    """Run what ``root`` lacks. The runs that the paper's page also shows are always reused."""
    scale = Scale.of(quick, device)
    on_suite = replace(scale, seeds=suite_seeds or min(SUITE_SEEDS, scale.seeds))
    maps = [paper_task(name) for name in MAPS]
    suite = [paper_task(name) for name in (SUITE[:1] if quick else SUITE)]
    folder, suffix = root / "leaderboard", f"suite-{on_suite.seeds}-seeds"

    studies = []
    for group, names in GROUPS.items():
        methods = {name: name for name in names}
        studies.append(scale.run(folder / f"{group}-maps", methods, maps, SHARED_LENGTHS, resume))
    studies += [run_shared(root, length, quick, device) for length in SHARED_LENGTHS]
    for group, names in {**GROUPS, "paper-methods": SHARED_METHODS}.items():
        methods = {name: name for name in names}
        studies.append(on_suite.run(folder / f"{group}-{suffix}", methods, suite, [FULL], resume))
    return studies
