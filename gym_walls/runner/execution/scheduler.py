"""Seeing each stack through, so that a fault costs only the runs that cause it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait

from ..plan import Stack
from .job import Job, Outcome
from .workers import Pool, Result, WorkerDied

# A process can die through no fault of its job, and splitting a stack changes its last bits.
_ATTEMPTS = 2


def execute(
    stacks: Iterable[Stack], wanted: set[int], job_of: Callable[[Stack], Job], pool: Pool
) -> Iterator[tuple[Stack, list[Outcome]]]:
    """Run the stacks that hold a ``wanted`` run, and yield each as it finishes.

    A stack that raises, or keeps killing its process, is run again one run at a time.
    """
    waiting = deque((stack, 1) for stack in stacks if wanted.intersection(stack.runs))
    running: dict[Future[Result], tuple[Stack, int]] = {}
    while waiting or running:
        for _ in range(min(len(waiting), pool.capacity() - len(running))):
            stack, attempt = waiting.popleft()
            running[pool.submit(job_of(stack))] = stack, attempt
        # Results first: if one job raises, what finished beside it is still saved.
        done, _ = wait(running, timeout=5, return_when=FIRST_COMPLETED)
        for future in sorted(done, key=lambda f: f.cancelled() or f.exception() is not None):
            stack, attempt = running.pop(future)
            try:
                outcomes = future.result()
            except CancelledError as error:
                raise ConnectionError("the connection to the cluster was lost") from error
            except pool.deaths as death:
                if attempt < _ATTEMPTS:
                    waiting.appendleft((stack, attempt + 1))
                    continue
                outcomes = [Outcome(cause=_obituary(death))] if len(stack.runs) == 1 else None
            if outcomes is None:
                waiting.extendleft((one, 1) for one in stack.split()[::-1] if one.runs[0] in wanted)
            else:
                yield stack, outcomes


def _obituary(death: Exception) -> str:
    if isinstance(death, WorkerDied):
        return f"the worker process died (exit status: {death})"
    return "the Dask worker died each time that it ran this"
