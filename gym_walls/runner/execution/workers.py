"""Where jobs run: in processes of our own, on a Dask cluster, or in this process.

Each job has a single-threaded process to itself, so a crash is laid at the right door. Workers
only compute: the study's own process does all the writing.
"""

import multiprocessing
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias

import loky
from threadpoolctl import threadpool_limits

if TYPE_CHECKING:  # A new worker imports this module before it is told to ignore Ctrl-C.
    from .job import Job, Outcome

Result: TypeAlias = "list[Outcome] | None"

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in _THREAD_POOLS},
    "VECLIB_MAXIMUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",  # scikit-learn's n_jobs=-1
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # A restart would throw away compiled training steps.
    "PYTHONHASHSEED": "0",
    "TERM": "dumb",  # The study's progress bar is the only one.
}


class WorkerDied(Exception):
    """The process that ran a job ended without an answer."""


@dataclass(frozen=True)
class Pool:
    """Runs jobs. ``capacity()`` is how many it is worth handing over at a time."""

    submit: Callable[["Job"], "Future[Result]"]
    capacity: Callable[[], int]
    deaths: tuple[type[Exception], ...] = (WorkerDied,)


def available_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return int(loky.cpu_count())


@contextmanager
def local_pool(workers: int, start: int) -> Iterator[Pool]:
    """Long-lived processes, killed on leaving. The first ``start`` of them get ready at once."""
    if workers == 0:
        yield Pool(_run_here, lambda: 1)
        return
    processes = _Processes()
    with ThreadPoolExecutor(workers) as threads:
        try:
            processes.start(start)
            yield Pool(lambda job: threads.submit(processes.run, job), lambda: workers)
        finally:
            processes.close()


@contextmanager
def cluster_pool(cluster: Any) -> Iterator[Pool]:
    """The workers of a Dask client, cluster or scheduler address."""
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError as error:
        raise ImportError("a cluster needs Dask: pip install 'gym-walls[cluster]'") from error
    with ExitStack() as stack:
        client: Any = cluster
        if not isinstance(cluster, Client):
            client = stack.enter_context(Client(cluster, set_as_default=False))  # type: ignore[no-untyped-call]
        executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)
        ours = version("gym-walls")
        yield Pool(
            lambda job: executor.submit(_run_on_cluster, job, ours),
            # A backlog lets an adaptive cluster grow; a bound keeps the scheduler's memory small.
            lambda: 32 + 2 * sum(client.nthreads().values()),
            (WorkerDied, KilledWorker),
        )


class _Processes:
    """Single-process executors: one that breaks takes no other job with it."""

    def __init__(self, idle_seconds: float | None = None) -> None:
        self._idle_seconds = idle_seconds
        self._idle: list[Any] = []
        self._all: set[Any] = set()
        self._closed = False
        self._lock = threading.Lock()

    def start(self, count: int) -> None:
        for _ in range(count):
            self._idle.append(self._new())
            self._idle[-1].submit(_warm_up)

    def run(self, job: "Job") -> Result:
        executor = None
        try:
            with self._lock:
                if self._closed:
                    raise WorkerDied("the study was stopped")
                executor = self._idle.pop() if self._idle else self._new()
                future: Future[Result] = executor.submit(_run, job)
            return future.result()
        except loky.BrokenProcessPool as error:
            self._all.discard(executor)
            executor = None
            raise WorkerDied(_exit_code(error)) from error
        finally:
            if executor is not None:
                self._idle.append(executor)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for executor in list(self._all):
            executor.shutdown(kill_workers=True)

    def _new(self) -> Any:
        executor = loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=self._idle_seconds,
            initializer=_follow,
            initargs=(os.getpid(),),
            env=_ENVIRONMENT,
        )
        self._all.add(executor)
        return executor


_cluster_processes = _Processes(idle_seconds=60)


def _run_on_cluster(job: "Job", study_version: str) -> Result:
    """Hand the job to a child of the Dask worker, whose own threads share one random state."""
    if (installed := version("gym-walls")) != study_version:
        raise ImportError(f"a worker has gym-walls {installed}, and this study {study_version}")
    # Daemons may have no children lest they be orphaned, which _follow prevents.
    multiprocessing.current_process().daemon = False
    return _cluster_processes.run(job)


def _run_here(job: "Job") -> "Future[Result]":
    future: Future[Result] = Future()
    with threadpool_limits(1):
        future.set_result(_run(job))
    return future


def _run(job: "Job") -> Result:
    from .job import run_job

    return run_job(job)


def _warm_up() -> None:
    import_module("gym_walls.runner.execution.job")
    import_module("gym_walls.evaluation.task").Task("s-shape").collect(1, 1)  # loads the kernels


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _exit_code(error: Exception) -> str:
    found = re.search(r"exit codes of the workers are \{(\w+)\((-?\d+)\)", str(error))
    return "unknown" if not found else found[2] if found[1] == "EXIT" else found[1]
