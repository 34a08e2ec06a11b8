"""The ``gym-walls`` command. Each subcommand imports what it needs, so that help is instant."""

import io
import json
import math
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from .arguments import (
    WEIGHTINGS,
    Behavior,
    Gamma,
    Seed,
    Target,
    TaskName,
    Weighting,
    load,
    load_task,
    option,
    with_world_options,
)

if TYPE_CHECKING:
    from ..study.results import Study

RUNS_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
RESULTS = Path("results")

app = typer.Typer(
    help="A policy-evaluation benchmark in which the true value of every state is known.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _write_utf8() -> None:
    # Redirected output on Windows is cp1252, which has no Greek letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


@app.command()
@with_world_options
def run(
    evaluator: Annotated[
        list[str] | None,
        option("NAME", "A name, file.py:name or module:name. Repeatable. [default: baselines]"),
    ] = None,
    task: Annotated[
        list[str] | None,
        option("TASK", "A map, a layout file or 'suite'. Repeatable. [default: the three maps]"),
    ] = None,
    seeds: Annotated[str, option("N", "A count, a range (10-19) or a list (3,5).")] = "10",
    episodes: Annotated[list[int] | None, option("N", "Repeatable. [default: 100]")] = None,
    episode_length: Annotated[list[int] | None, option("N", "Repeatable. [default: 2000]")] = None,
    gamma: Annotated[list[float] | None, option("X", "Repeatable. [default: 0.99]")] = None,
    policy: Target = "uniform",
    behavior: Behavior = None,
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
    stack_size: Annotated[int, option("N", "The most runs trained as one network.")] = 20,
    device: Annotated[str | None, option("NAME", "Where networks train, such as cuda.")] = None,
    **world: Any,
) -> None:
    """Score evaluators, print their ranking and save a report."""
    folder = out if out or resume else _new_folder()
    with _plain_errors(f"To go on, repeat the command with --out {folder} --resume"):
        from ..runner.benchmark import UnscoredRuns, benchmark
        from ..runner.methods import discovery
        from ..study.results import Study
        from ..world.layouts.maps import MAPS, SUITE
        from . import options

        assignments = options.parse_assignments(fixed or [], swept or [])
        names = [n for given in task or MAPS for n in (SUITE if given == "suite" else [given])]
        tasks = [load_task(name, g, policy, world) for name in names for g in gamma or [0.99]]
        loaded = {source: discovery.load_evaluator(source) for source in evaluator or []}
        skipped = []
        if not loaded:
            loaded = discovery.load_available(discovery.DEFAULT_EVALUATORS)
            skipped = [name for name in discovery.DEFAULT_EVALUATORS if name not in loaded]
        if skipped:
            _tell(f"To run {', '.join(skipped)} too, get torch: {discovery.HOW_TO_GET_TORCH}")
        warnings.simplefilter("ignore", UnscoredRuns)  # The table says it.
        benchmark(
            options.apply_assignments(loaded, assignments, strict=not skipped),
            tasks,
            seeds=options.parse_seeds(seeds),
            episodes=episodes or 100,
            episode_length=episode_length or 2000,
            behavior=load(behavior),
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
        _tell(f"Failed runs: {failures}. See {_short(study.folder / 'failures.log')}")
        raise typer.Exit(RUNS_FAILED)


@app.command("list")
def list_names(
    evaluator: Annotated[str | None, Argument(help="Show this one's hyper-parameters.")] = None,
) -> None:
    """Show the tasks and the evaluators."""
    with _plain_errors():
        from . import catalogue

        if evaluator is not None:
            sections = {evaluator: catalogue.hyperparameter_notes(evaluator)}
        else:
            sections = {"Tasks": catalogue.task_notes(), "Evaluators": catalogue.evaluator_notes()}
    for title, notes in sections.items():
        typer.secho(title, bold=True)
        _print_columns(notes, indent="  ")


@app.command()
@with_world_options
def show(
    task: TaskName,
    out: Annotated[Path | None, option("FILE", "PNG, PDF or SVG. [default: in results/]")] = None,
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    seed: Seed = 0,
    optimal: Annotated[
        bool, Option("--optimal", help="Draw the optimal values and headings instead.")
    ] = False,
    **world: Any,
) -> None:
    """Draw a map with trajectories and its true values."""
    with _plain_errors():
        from ..files import replacing
        from ..plotting.maps import optimal_figure, task_figure

        problem = load_task(task, gamma, policy, world)
        path = out or RESULTS / f"{problem.name}{'-optimal' if optimal else ''}.png"
        if optimal:
            figure = optimal_figure(problem)
        else:
            figure = task_figure(problem, problem.collect_positions(seed=seed))
        with replacing(path) as stream:
            figure.savefig(stream, format=path.suffix[1:] or "png")
    typer.echo(f"Saved {path}")


@app.command("report")
def rebuild_report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A study's folder.")],
) -> None:
    """Rebuild the tables, figures and report of a study, finished or not."""
    with _plain_errors():
        from ..runner.store import export
        from ..study.report import write_report
        from ..study.results import Study

        study = Study.load(folder)
        export(study)
        write_report(study.folder)
    _print_study(study, report=True)


@app.command()
@with_world_options
def collect(
    task: TaskName,
    out: Annotated[Path | None, option("FILE", "An .npz or .csv file.")] = None,
    minari: Annotated[str | None, option("ID", "A Minari id, such as walls/s-shape-v0.")] = None,
    episodes: Annotated[int, option("N", "Episodes to gather.")] = 100,
    episode_length: Annotated[int, option("N", "Steps in each.")] = 2000,
    seed: Seed = 0,
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    behavior: Behavior = None,
    **world: Any,
) -> None:
    """Write the dataset that evaluators see, as .npz, CSV or Minari."""
    with _plain_errors():
        from ..data.csv_export import write_csv
        from ..data.dataset import Dataset

        writers = {".npz": Dataset.save, ".csv": write_csv}
        if out.suffix.lower() not in writers if out else minari is None:
            raise ValueError("give --out FILE.npz, --out FILE.csv or --minari ID")
        problem = load_task(task, gamma, policy, world)
        if minari is not None:
            from ..adapters.minari import check_new_id, to_minari

            check_new_id(minari)
        data = problem.collect(episodes, episode_length, seed, load(behavior))
        if out:
            writers[out.suffix.lower()](data, out)
            _tell(f"Saved {len(data):,} transitions in {out}")
        if minari is not None:
            to_minari(data, minari, problem)
            _tell(f"Saved {len(data):,} transitions as the Minari dataset {minari}")


@app.command()
@with_world_options
def states(
    task: TaskName,
    out: Annotated[Path | None, option("FILE", "[default: standard output]")] = None,
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    weighting: Weighting = None,
    **world: Any,
) -> None:
    """Write the states on which estimates are scored, as a CSV of x,y and any observations."""
    with _plain_errors(), TemporaryDirectory() as scratch:
        from ..evaluation.prediction_file import write_states

        problem = load_task(task, gamma, policy, world)
        points = problem.evaluation_states(load(weighting, WEIGHTINGS))
        path = out or Path(scratch, "states.csv")
        write_states(
            points, path, None if problem.world.shows_position else problem.observe(points)
        )
        if out:
            _tell(f"Saved {len(points):,} states in {out}")
        else:
            typer.echo(path.read_bytes(), nl=False)


@app.command()
@with_world_options
def score(
    task: TaskName,
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV of x,y,value, in any order.")],
    gamma: Gamma = 0.99,
    policy: Target = "uniform",
    weighting: Weighting = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every digit.")] = False,
    **world: Any,
) -> None:
    """Score predictions at the states that `states` wrote."""
    with _plain_errors():
        from ..evaluation.prediction_file import read_predictions

        problem, weights = load_task(task, gamma, policy, world), load(weighting, WEIGHTINGS)
        predictions = read_predictions(file, problem.evaluation_states(weights))
        scalars = problem.scorer(weights).score_values(predictions).scalars()
    defined = {name: value for name, value in scalars.items() if not math.isnan(value)}
    if as_json:
        typer.echo(json.dumps(defined))
    else:
        _print_columns({name: f"{value:.6g}" for name, value in defined.items()})


@contextmanager
def _plain_errors(after_interrupt: str = "") -> Iterator[None]:
    """Report bad input, or a warning, in one line. GYM_WALLS_TRACEBACK=1 shows where."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _tell(f"Warning: {message}")
            yield
    except KeyboardInterrupt:
        _tell(f"Interrupted. {after_interrupt}")
        raise typer.Exit(INTERRUPTED) from None
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("GYM_WALLS_TRACEBACK") or isinstance(error, BrokenPipeError):
            raise
        _tell(f"Error: {' '.join(str(error).splitlines()) or type(error).__name__}")
        raise typer.Exit(BAD_INPUT) from None


def _new_folder() -> Path:
    while (folder := RESULTS / time.strftime("%Y-%m-%d-%H%M%S")).exists():
        time.sleep(0.2)
    return folder


def _print_study(study: "Study", report: bool) -> None:
    from rich.console import Console

    from ..study.tables import headlines, terminal_table

    console = Console()
    console.width = console.width if console.is_terminal else 120
    console.print(terminal_table(study.table))
    for sentence in headlines(study.table):
        typer.echo(sentence)
    saved = {"Runs": "results.csv", "Tuning": "tuning.csv"}
    saved |= {"Maps": "figures", "Report": "report.html"} if report else {}
    paths = {title: study.folder / name for title, name in saved.items()}
    _print_columns({title: _short(path) for title, path in paths.items() if path.exists()})


def _print_columns(notes: dict[str, str], indent: str = "") -> None:
    width = max(map(len, notes), default=0)
    for name, note in notes.items():
        typer.echo(f"{indent}{name:{width}}  {note}".rstrip())


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _tell(message: str) -> None:
    typer.echo(message, err=True)
