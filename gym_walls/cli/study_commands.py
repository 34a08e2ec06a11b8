"""The commands that make a study and report on it."""

import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from .arguments import (
    WEIGHTINGS,
    QuantityName,
    Target,
    Weighting,
    load,
    load_task,
    option,
    with_world_options,
)
from .output import RESULTS, RUNS_FAILED, plain_errors, print_columns, short, tell

if TYPE_CHECKING:
    from ..evaluation.task import Task
    from ..study.results import Study


@with_world_options
def run(
    evaluator: Annotated[
        list[str] | None,
        option("NAME", "A name, file.py:name or module:name. Repeatable. [default: baselines]"),
    ] = None,
    track: Annotated[
        list[str] | None,
        option("NAME", "A track, or 'all': rank against the stored baselines. Repeatable."),
    ] = None,
    retrain: Annotated[
        bool, Option("--retrain", help="Run a track's baselines, and use no stored results.")
    ] = False,
    task: Annotated[
        list[str] | None,
        option("TASK", "A map, a layout file or 'suite'. Repeatable. [default: the three maps]"),
    ] = None,
    quantity: QuantityName = "value",
    seeds: Annotated[
        str | None, option("N", "A count, a range (10-19) or a list (3,5). [default: 10]")
    ] = None,
    episodes: Annotated[list[int] | None, option("N", "Repeatable. [default: 100]")] = None,
    episode_length: Annotated[list[int] | None, option("N", "Repeatable. [default: 2000]")] = None,
    gamma: Annotated[list[float] | None, option("X", "Repeatable. [default: 0.99]")] = None,
    policy: Target = "uniform",
    ladder: Annotated[
        int | None, option("N", "Evaluate N policies, from uniform to nearly optimal.")
    ] = None,
    behavior: Annotated[
        list[str] | None,
        option(
            "POLICY",
            "What gathers the data: target, uniform or file.py:name. Repeatable. "
            "[default: target, or uniform with --ladder]",
        ),
    ] = None,
    weighting: Weighting = None,
    fixed: Annotated[
        list[str] | None, option("[EVALUATOR:]NAME=VALUE", "Set a hyper-parameter.", "--set")
    ] = None,
    swept: Annotated[
        list[str] | None, option("[EVALUATOR:]NAME=A,B", "Try each of these values.", "--sweep")
    ] = None,
    tuning_seeds: Annotated[
        str | None, option("N", "Choose each sweep's best setting on these, from 1000 up.")
    ] = None,
    out: Annotated[Path | None, option("DIR", "[default: a new folder in results/]")] = None,
    resume: Annotated[bool, Option("--resume", help="Finish the same study in --out.")] = False,
    report: Annotated[bool, Option(help="Write report.html and the figures.")] = True,
    workers: Annotated[int | None, option("N", "Processes. [default: one for each core]")] = None,
    cluster: Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler.")] = None,
    timeout: Annotated[float | None, option("SECONDS", "Fail a run that takes longer.")] = None,
    stack_size: Annotated[int, option("N", "The most runs given to an evaluator at once.")] = 20,
    device: Annotated[str | None, option("NAME", "Where networks train, such as cuda.")] = None,
    **world: Any,
) -> None:
    """Score evaluators, print their ranking and save a report."""
    folder = out if out or resume else _new_folder()
    with plain_errors(f"To go on, repeat the command with --out {folder} --resume"):
        from ..runner.benchmark import UnscoredRuns, benchmark
        from ..study.results import Study
        from . import options

        tasks = None
        if not track:
            tasks, seeds = _tasks(task, gamma, policy, ladder, world), seeds or "10"
            behavior = behavior or (None if ladder is None else ["uniform"])
        elif task or gamma or policy != "uniform" or ladder is not None or world:
            raise ValueError("a track fixes its own tasks: leave their options out, or --track")
        warnings.simplefilter("ignore", UnscoredRuns)  # The table says it.
        benchmark(
            _methods(evaluator or [], fixed or [], swept or [], defaults=not track),
            tasks,
            seeds=None if seeds is None else options.parse_seeds(seeds),
            episodes=episodes or None,
            episode_length=episode_length or None,
            tracks=track or None,
            retrain=retrain,
            quantity=quantity,
            behavior=_behaviors(behavior) if behavior else None,
            weighting=load(weighting, (*WEIGHTINGS, "behavior")),
            tuning_seeds=None if tuning_seeds is None else options.parse_seeds(tuning_seeds),
            out=folder,
            resume=resume,
            report=report,
            workers=workers,
            cluster=cluster,
            timeout=timeout,
            stack_size=stack_size,
            device=device,
        )
        study = Study.load(str(folder))
    _print_study(study, report)
    if failures := sum((table.status == "failed").sum() for table in (study.table, study.tuning)):
        tell(f"Failed runs: {failures}. See {short(study.folder / 'failures.log')}")
        raise typer.Exit(RUNS_FAILED)


def rebuild_report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="One study's folder, or more.")],
    out: Annotated[
        Path | None,
        option("DIR", "[default: the study's own folder; for several, a new one in results/]"),
    ] = None,
) -> None:
    """Rebuild the tables, figures and report of a study, finished or not, or of several as one."""
    with plain_errors():
        from ..runner.store import export, require_no_outputs
        from ..study.merging import merge
        from ..study.report import write_report
        from ..study.results import Study

        if len(folders) > 1:
            out = out or _new_folder()
        study = Study.load(folders[0]) if out is None else merge(folders, out)
        if out is not None:
            require_no_outputs(study.folder)
        export(study)
        write_report(*folders, out=out)
    _print_study(study, report=True)


def _tasks(
    given: list[str] | None,
    gammas: list[float] | None,
    policy: str,
    ladder: int | None,
    world: dict[str, Any],
) -> "list[Task]":
    from ..world.layouts.maps import MAPS, SUITE

    names = [name for entry in given or MAPS for name in (SUITE if entry == "suite" else [entry])]
    tasks = [load_task(name, gamma, policy, world) for name in names for gamma in gammas or [0.99]]
    if ladder is None:
        return tasks
    if policy != "uniform":
        raise ValueError("a ladder has its own policies: give --ladder or --policy, not both")
    return [rung for task in tasks for rung in task.policy_ladder(ladder)]


def _methods(sources: list[str], fixed: list[str], swept: list[str], defaults: bool) -> list[Any]:
    from ..runner.methods import discovery
    from . import options

    assignments, skipped = options.parse_assignments(fixed, swept), []
    loaded = {source: discovery.load_evaluator(source) for source in sources}
    if defaults and not loaded:
        loaded = discovery.load_available(discovery.DEFAULT_EVALUATORS)
        skipped = [name for name in discovery.DEFAULT_EVALUATORS if name not in loaded]
    if skipped:
        tell(f"To run {', '.join(skipped)} too, get torch: {discovery.HOW_TO_GET_TORCH}")
    return options.apply_assignments(loaded, assignments, strict=not skipped)


def _behaviors(sources: list[str]) -> dict[str, Any]:
    """Each by its name in its file, or by its whole source where that would be ambiguous."""
    from ..study.ranking import ON_POLICY

    names, behaviors = [source.rpartition(":")[2] for source in sources], {}
    for source, name in zip(sources, names, strict=True):
        ambiguous = names.count(name) > 1 or name in (ON_POLICY, "uniform")
        policy = None if source == ON_POLICY else load(source, (ON_POLICY, "uniform"))
        behaviors[source if ambiguous else name] = policy
    return behaviors


def _new_folder() -> Path:
    while (folder := RESULTS / time.strftime("%Y-%m-%d-%H%M%S")).exists():
        time.sleep(0.2)
    return folder


def _print_study(study: "Study", report: bool) -> None:
    from rich.console import Console

    from ..study.terminal import print_study

    console = Console()
    console.width = console.width if console.is_terminal else 120
    print_study(study.table, console)
    saved = {"Runs": "results.csv", "Tuning": "tuning.csv"}
    saved |= {"Figures": "figures", "Report": "report.html"} if report else {}
    paths = {title: study.folder / name for title, name in saved.items()}
    print_columns({title: short(path) for title, path in paths.items() if path.exists()})
