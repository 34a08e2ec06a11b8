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
from .execution.workers import available_cores, cluster_pool, local_pool
from .methods.resolution import resolve_methods
from .plan import make_plan
from .runner import Runner
from .settings import FIRST_TUNING_SEED, Settings, resolve_seeds, resolve_tasks, whole_numbers
from .store import export, open_store


class UnscoredRuns(UserWarning):
    """Some runs have no score, and pandas would leave them out of a mean without a word."""


def benchmark(
    evaluators: Iterable[Any] | Mapping[str, Any],
    tasks: Any = MAPS,
    seeds: int | Iterable[int] = 20,
    episodes: int | Iterable[int] = 100,
    episode_length: int | Iterable[int] = 2000,
    *,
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
    """Run every evaluator on every task, data size and seed, and return a row for each run.

    Args:
        evaluators: Callables, classes, registered names, ``"file.py:name"``, ``"module:name"`` and
            sweeps. In a dict, the keys name them.
        tasks: Map names, layouts, layout files and ``Task`` objects. In a dict, the keys name them.
        seeds: A count, from 0 up, or the seeds themselves. A seed fixes the dataset for everyone.
        episodes, episode_length: The size of a dataset: one number or several for each.
        quantity: What the evaluators estimate.
        behavior: The policy that gathers the data, or ``"uniform"``. By default the task's own.
        weighting: What weights the error: as in ``Task.score``, or ``"behavior"``.
        tuning_seeds: A count, from 1,000 up, or the seeds themselves. Each sweep then chooses its
            best setting on these, for each task and data size, and only that one runs on ``seeds``.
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
    settings = Settings(
        quantity=quantity_named(quantity),
        seeds=resolve_seeds("seeds", seeds),
        tuning_seeds=resolve_seeds("tuning_seeds", tuning_seeds, FIRST_TUNING_SEED),
        episodes=whole_numbers("episodes", episodes, 1),
        episode_lengths=whole_numbers("episode_length", episode_length, 1),
        stack_size=whole_number("stack_size", stack_size, 1),
        behavior=behavior,
        weighting=behavior if isinstance(weighting, str) and weighting == "behavior" else weighting,
        tasks=resolve_tasks(tasks, world),
        methods=resolve_methods(evaluators, device),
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
    for table, kind in ((study.table, "runs"), (study.tuning, "tuning runs")):
        for (label, status), lost in table[table.status != "ok"].groupby(["label", "status"]):
            share = f"{len(lost)} of {(table.label == label).sum()} {kind}"
            message = f"{label}: {share} have no score ({status}: {lost.cause.iloc[0]})"
            warnings.warn(message, UnscoredRuns, stacklevel=2)
    return study.table
