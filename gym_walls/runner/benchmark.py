"""``benchmark``: evaluators in, a table of scores out."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from ..checks import whole_number
from ..evaluation.quantities import DEFAULT_QUANTITY, quantity_named
from ..evaluation.quantity import QuantityScorer
from ..progress import track
from ..study.results import Study
from ..world.layouts.maps import MAPS
from .execution.job import Job
from .execution.scheduler import execute
from .execution.shipping import pack
from .execution.workers import Pool, available_cores, cluster_pool, local_pool
from .methods.resolution import resolve_methods
from .plan import Stack, in_stacks, make_plan
from .settings import (
    FIRST_TUNING_SEED,
    Settings,
    package_versions,
    resolve_seeds,
    resolve_tasks,
    whole_numbers,
)
from .store import Store, export, open_store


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
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    report: bool = True,
    workers: int | None = None,
    cluster: Any = None,
    stack_size: int = 20,
    device: str | None = None,
) -> pd.DataFrame:
    """Run every evaluator on every task, data size and seed, and return a row for each run.

    Args:
        evaluators: Callables, classes, registered names, ``"file.py:name"``, ``"module:name"`` and
            sweeps. In a dict, the keys name them.
        tasks: Map names, layouts, layout files and ``Task`` objects. In a dict, the keys name them.
        seeds: A count, from 0 up, or the seeds themselves. A seed fixes the dataset for everyone.
        episodes: Episodes in a dataset: one number or several.
        episode_length: Steps in an episode: one number or several.
        behavior: The policy that gathers the data, or ``"uniform"``. By default the task's own.
        weighting: Whose visits weight the error: a policy, ``"uniform"`` or ``"behavior"``. By
            default the task's own policy.
        tuning_seeds: A count, from 1,000 up, or the seeds themselves. Each sweep then chooses its
            best setting on these, for each task and data size, and only that one runs on ``seeds``.
        out: A folder in which each run is saved as it finishes.
        resume: Continue the study in ``out``: run what is missing or has failed.
        report: Write ``report.html`` and the figures into ``out``.
        workers: Worker processes: by default one for each core, or one in all for a GPU. With 0
            everything runs in this process, where a debugger works.
        cluster: A Dask client, cluster or scheduler address to run on.
        stack_size: The most runs that an evaluator's ``fit_many`` is given at once.
        device: The value for every evaluator's ``device`` hyper-parameter, such as ``"cuda"``.
    """
    if resume and out is None:
        raise ValueError("resuming needs the study's folder: give --out (out=...)")
    settings = Settings(
        quantity=quantity_named(quantity),
        seeds=resolve_seeds("seeds", seeds),
        tuning_seeds=()
        if tuning_seeds is None
        else resolve_seeds("tuning_seeds", tuning_seeds, FIRST_TUNING_SEED),
        episodes=whole_numbers("episodes", episodes, 1),
        episode_lengths=whole_numbers("episode_length", episode_length, 1),
        stack_size=whole_number("stack_size", stack_size, 1),
        behavior=behavior,
        weighting=behavior if isinstance(weighting, str) and weighting == "behavior" else weighting,
        tasks=resolve_tasks(tasks),
        methods=resolve_methods(evaluators, device),
    )
    if workers is not None and cluster is not None:
        raise ValueError("give workers or a cluster, not both: a cluster has its own workers")
    if workers is None:
        workers = available_cores() if str(device) in ("None", "cpu") else 1
    runner = _Runner(settings, whole_number("workers", workers, 0), cluster)
    with ExitStack() as stack:
        place = stack.enter_context(TemporaryDirectory()) if out is None else out
        folder = Path(place).expanduser().absolute()
        store = stack.enter_context(open_store(folder, _header(settings), resume))
        try:
            runner.run(store)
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
    _warn_of_unscored(study)
    return study.table


class _Runner:
    """Takes a store from whatever it holds to the finished study."""

    def __init__(self, settings: Settings, workers: int, cluster: Any) -> None:
        self._settings, self._workers, self._cluster = settings, workers, cluster
        self._plan = make_plan(settings)
        self._evaluators = {m.label: pack(m.evaluator, m.label) for m in settings.methods}
        self._problems: dict[str, bytes] = {}

    def run(self, store: Store) -> None:
        planned = self._stacks([*self._plan.fixed, *(c.undecided() for c in self._plan.contests)])
        missing = _missing(store) if store.begun else {r for stack in planned for r in stack.runs}
        unfinished = [stack for stack in planned if missing.intersection(stack.runs)]
        if not unfinished:
            return
        with self._pool(len(unfinished)) as pool:
            scorers = self._find_truth(dict.fromkeys(stack.task for stack in unfinished))
            if store.begun:
                for label, scorer in scorers.items():
                    store.require_same_truth(label, scorer)
            else:
                store.begin(self._settings.tasks, scorers, self._records(planned))
            for _ in track(self._finish(store, pool), "Running", total=len(missing)):
                pass

    def _pool(self, stacks: int) -> AbstractContextManager[Pool]:
        if self._cluster is not None:
            return cluster_pool(self._cluster)
        return local_pool(self._workers, start=min(self._workers, stacks))

    def _find_truth(self, labels: Iterable[str]) -> dict[str, QuantityScorer]:
        settings, scorers = self._settings, {}
        for label in track(list(labels), "Finding true values"):
            task = settings.tasks[label]
            task.collect(1, 1, behavior=settings.behavior)  # A bad behaviour is refused at once.
            scorers[label] = settings.quantity.scorer(task, settings.weighting)
            problem = task, settings.behavior, scorers[label], settings.quantity.error.name
            self._problems[label] = pack(problem, f"a policy of {label}")
        return scorers

    def _finish(self, store: Store, pool: Pool) -> Iterator[int]:
        """Do the missing runs, and yield each one's number once it is saved."""
        yield from self._execute(self._stacks(self._plan.fixed), store, pool)
        stored = store.records()
        error = self._settings.quantity.error.name
        msve = {run: row["score"][error] for run, row in stored.items() if row["status"] == "ok"}
        finals = self._stacks([contest.decide(msve) for contest in self._plan.contests])
        # A trial that failed before a resume, and now succeeds, may have changed the winner.
        store.expect(r for r in self._records(finals) if r["method"] != stored[r["run"]]["method"])
        yield from self._execute(finals, store, pool)

    def _execute(self, stacks: list[Stack], store: Store, pool: Pool) -> Iterator[int]:
        wanted = _missing(store)
        for stack, outcomes in execute(stacks, wanted, self._job, pool):
            finished = zip(stack.records(self._settings), outcomes, strict=True)
            store.save(pair for pair in finished if pair[0]["run"] in wanted)
            yield from wanted.intersection(stack.runs)

    def _job(self, stack: Stack) -> Job:
        evaluator, problem = self._evaluators[stack.method.label], self._problems[stack.task]
        return Job(evaluator, problem, stack.episodes, stack.episode_length, stack.seeds)

    def _stacks(self, entries: list[Stack]) -> list[Stack]:
        return in_stacks(entries, self._settings.stack_size)

    def _records(self, stacks: list[Stack]) -> Iterator[dict[str, Any]]:
        return (record for stack in stacks for record in stack.records(self._settings))


def _missing(store: Store) -> set[int]:
    return {run for run, record in store.records().items() if record["status"] == "failed"}


def _header(settings: Settings) -> dict[str, Any]:
    return {
        "settings": settings.describe(),
        "versions": package_versions(),
        "quantity": settings.quantity.name,
        "revisions": {metric.name: metric.revision for metric in settings.quantity.metrics},
        "parameters": list(dict.fromkeys(n for m in settings.methods for n in m.parameters)),
    }


def _warn_of_unscored(study: Study) -> None:
    for table, kind in ((study.table, "runs"), (study.tuning, "tuning runs")):
        for (label, status), lost in table[table.status != "ok"].groupby(["label", "status"]):
            warnings.warn(
                f"{label}: {len(lost)} of {(table.label == label).sum()} {kind} have no score "
                f"({status}: {lost.cause.iloc[0]})",
                UnscoredRuns,
                stacklevel=3,
            )
