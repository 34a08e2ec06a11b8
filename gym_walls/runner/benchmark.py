"""``benchmark``: evaluators in, a table of scores out."""

import math
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pandas as pd

from ..checks import number_between, whole_number
from ..evaluation.quantities import DEFAULT_QUANTITY, quantity_named
from ..files import FilePath
from ..study.results import Study
from ..world.layouts.maps import MAPS
from ..world.world import WorldOptions
from .cases import (
    Section,
    grid_cases,
    resolve_behaviors,
    resolve_tasks,
    resolve_tracks,
    track_section,
)
from .execution.workers import available_cores, cluster_pool, local_pool
from .methods.resolution import resolve_methods
from .plan import make_plan
from .runner import Runner
from .settings import FIRST_TUNING_SEED, Settings, check_run_count, resolve_seeds, whole_numbers
from .store import export, open_store
from .stored import stored_baselines


class UnscoredRuns(UserWarning):
    """Some runs have no score, and pandas would leave them out of a mean without a word."""


def benchmark(
    evaluators: Iterable[Any] | Mapping[str, Any],
    tasks: Any = None,
    seeds: int | Iterable[int] | None = None,
    episodes: int | Iterable[int] | None = None,
    episode_length: int | Iterable[int] | None = None,
    *,
    tracks: Any = None,
    retrain: bool = False,
    quantity: str = DEFAULT_QUANTITY,
    behavior: Any = None,
    weighting: Any = None,
    tuning_seeds: int | Iterable[int] | None = None,
    out: FilePath | None = None,
    resume: bool = False,
    report: bool = True,
    workers: int | None = None,
    cluster: Any = None,
    timeout: float | None = None,
    stack_size: int = 20,
    device: Any = None,
    **world: Unpack[WorldOptions],
) -> pd.DataFrame:
    """Run every evaluator on every task, behaviour, data size and seed: a row for each run.

    Args:
        evaluators: Callables, classes, registered names, ``"file.py:name"``, ``"module:name"`` and
            sweeps. In a dict, the keys name them.
        tasks: Map names, layouts, layout files and ``Task`` objects. In a dict, the keys name them.
            By default the three maps.
        seeds: A count, from 0 up, or the seeds themselves; by default 20. A seed fixes the dataset
            for everyone.
        episodes: The episodes in a dataset: one number or several; by default 100.
        episode_length: The steps in each: one number or several; by default 2,000.
        tracks: ``"all"``, a track's name or a list of names. Tracks fix the tasks, the data and the
            seeds, and the baselines' stored results join the table.
        retrain: On tracks, run the baselines here in place of using their stored results.
        quantity: What is scored: ``"value"``, ``"q"``, ``"return"``, ``"ratio"`` or
            ``"successor"``. It is derived from what an evaluator estimates, where it can be.
        behavior: The policy that gathers the data, or ``"uniform"``; or a list of several, or a
            dict of them by name. None, the default, is each task's own.
        weighting: What weights the error: as in ``Task.score``, or ``"behavior"``.
        tuning_seeds: A count, from 1,000 up, or the seeds themselves. Each sweep then chooses its
            best setting on these, for each task, behaviour and data size, and only that one
            runs on ``seeds``.
        out: A folder in which each run is saved as it finishes.
        resume: Continue the study in ``out``: run what is missing or has failed.
        report: Write ``report.html`` and the figures into ``out``.
        workers: Worker processes: by default one for each core, or one in all for a GPU. With 0
            everything runs in this process, where a debugger works.
        cluster: A Dask client, cluster or scheduler address to run on.
        timeout: The seconds after which a run fails. A stack has that long for each of its runs.
        stack_size: The most runs that an evaluator's ``fit_many`` is given at once.
        device: The value for every evaluator's ``device`` hyper-parameter, such as ``"cuda"``.
        world: Noise and observations, as in ``Task``, for tasks that are not ``Task`` objects.
    """
    if resume and out is None:
        raise ValueError("resuming needs the study's folder: give --out (out=...)")
    if workers is not None and cluster is not None:
        raise ValueError("give workers or a cluster, not both: a cluster has its own workers")
    if workers == 0 and timeout is not None:
        raise ValueError("a timeout needs a worker process to stop: give workers of at least 1")
    if workers is None:
        workers = available_cores() if str(device) in ("None", "cpu") else 1
    workers = whole_number("workers", workers, 0)
    seconds = math.inf if timeout is None else number_between("timeout", timeout, 0, ends="(]")
    if unknown := world.keys() - WorldOptions.__annotations__:
        raise TypeError(f"benchmark() got an unexpected keyword argument {min(unknown)!r}")
    scored, stack_size = quantity_named(quantity), whole_number("stack_size", stack_size, 1)
    grid = {"tasks": tasks, "seeds": seeds, "episodes": episodes, "episode_length": episode_length}
    grid |= {"behavior": behavior, "weighting": weighting, "tuning_seeds": tuning_seeds}
    grid = {name: value for name, value in grid.items() if value is not None}
    if tracks is None:
        if retrain:
            raise ValueError("retrain is for the baselines of tracks: give --track (tracks=...)")
        sections = _grid_sections(world, **grid)
        if not (methods := resolve_methods(evaluators, device)):
            raise ValueError("there are no evaluators to run")
    else:
        if fixed := [*grid, *world, *(["quantity"] if quantity != DEFAULT_QUANTITY else [])]:
            raise ValueError(f"a track fixes its own {fixed[0]}: leave that out, or give no track")
        chosen = resolve_tracks(tracks)
        methods = resolve_methods(evaluators, device, stored_baselines() if retrain else ())
        sections = [track_section(track, any(m.swept for m in methods)) for track in chosen]
    settings = Settings(
        quantity=scored,
        methods=methods,
        sections=sections,
        weighting=weighting,
        stack_size=stack_size,
        with_stored=tracks is not None and not retrain,
    )
    with ExitStack() as stack:
        place = stack.enter_context(TemporaryDirectory()) if out is None else out
        folder = Path(place).expanduser().absolute()
        store = stack.enter_context(open_store(folder, settings, resume))
        plan = make_plan(settings)
        jobs = min(len(plan), len(store.missing())) if store.begun else len(plan)
        try:
            with local_pool(workers, jobs) if cluster is None else cluster_pool(cluster) as pool:
                Runner(settings, store, pool, seconds).run(plan)
        except BaseException:
            if store.begun and out is not None:
                with suppress(OSError, ValueError):  # The disk may be what went wrong.
                    export(Study.load(folder))
            raise
        study = Study.load(folder)
        if out is not None:
            export(study)
            if report:
                from ..study.report import write_report

                write_report(folder)
    _warn_of_unscored_runs(study)
    return study.table


def _grid_sections(
    world: WorldOptions,
    tasks: Any = MAPS,
    seeds: Any = 20,
    episodes: Any = 100,
    episode_length: Any = 2000,
    behavior: Any = None,
    weighting: Any = None,
    tuning_seeds: Any = None,
) -> list[Section]:
    reported = resolve_seeds("seeds", seeds)
    tuning = resolve_seeds("tuning_seeds", tuning_seeds, FIRST_TUNING_SEED)
    sizes = (
        whole_numbers("episodes", episodes, 1),
        whole_numbers("episode_length", episode_length, 1),
    )
    named = resolve_tasks(tasks, world), resolve_behaviors(behavior)
    check_run_count(math.prod(map(len, (*named, *sizes, reported))))
    cases = grid_cases(*named, weighting, *sizes)
    return [Section((case,), reported, (case,), tuning) for case in cases]


def _warn_of_unscored_runs(study: Study) -> None:
    for table, kind in ((study.table[~study.table.stored], "runs"), (study.tuning, "tuning runs")):
        for (label, status), lost in table[table.status != "ok"].groupby(["label", "status"]):
            share = f"{len(lost)} of {(table.label == label).sum()} {kind}"
            message = f"{label}: {share} have no score ({status}: {lost.cause.iloc[0]})"
            warnings.warn(message, UnscoredRuns, stacklevel=3)
