"""Clocks and memory meters, for calls and for whole processes."""

import json
import os
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..options import REPOSITORY
from .released import FOLDER, released_packages

PEERS = REPOSITORY / ".venv-peers" / "bin" / "python"
_PROGRAM = """
import json as _json, re as _re, sys as _sys, time as _time
result = None
{setup}
_start = _time.perf_counter()
{code}
_seconds = _time.perf_counter() - _start
_kilobytes = int(_re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
for _name, _module in list(_sys.modules.items()):
    if _name.startswith("gym_walls"):
        assert _module.__file__.startswith({root!r}), f"the wrong version was run: {{_module}}"
print("\\n" + _json.dumps([_seconds, _kilobytes / 1024, result]))
"""


@dataclass(frozen=True)
class Timed:
    seconds: float  # from starting the interpreter until it has exited
    cpu_seconds: float  # with those of the children that it waited for
    code_seconds: float  # without start-up, the setup and the exit
    megabytes: float  # the resident peak, without children
    result: Any  # what the code assigned to `result`, through JSON


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: int


def whole_process(
    code: str,
    setup: str = "",
    *,
    released: bool = False,
    caches: Path | None = None,
    python: Path | str = sys.executable,
    one_core: bool = False,
) -> Timed:
    """Run ``setup`` and ``code`` in a new interpreter, in an empty folder.

    Compiled code is kept in ``caches``, and by default in the version's own lasting folder.
    """
    root = released_packages() if released else REPOSITORY
    environment = os.environ | {"PYTHONPATH": str(root)} if released else dict(os.environ)
    if caches := caches or (FOLDER / "caches" if released else None):
        environment["NUMBA_CACHE_DIR"] = str(caches / "numba")
        environment["TORCHINDUCTOR_CACHE_DIR"] = str(caches / "torch")
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    command = [*pinned, python, "-c", _PROGRAM.format(setup=setup, code=code, root=str(root))]
    with TemporaryDirectory() as folder:
        start, cpu_start = time.perf_counter(), _cpu_of_children()
        printed = _last_line(command, cwd=folder, env=environment)
        return Timed(time.perf_counter() - start, _cpu_of_children() - cpu_start, *printed)


def cold_and_warm(code: str, setup: str = "", **options: Any) -> tuple[Timed, Timed]:
    """:func:`whole_process` with empty compile caches, and again with what that left in them."""
    with TemporaryDirectory() as caches:
        cold, warm = (whole_process(code, setup, caches=Path(caches), **options) for _ in range(2))
    return cold, warm


def from_peer(script: str, **options: Any) -> dict[str, float]:
    """What a script in ``benchmarks/peers`` prints, when run in the peers' environment."""
    path = REPOSITORY / "benchmarks" / "peers" / script
    figures: dict[str, float] = _last_line([PEERS, path], **options)
    return figures


def once(work: Callable[[], object]) -> float:
    """The seconds that one call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(work: Callable[[], object], trials: int = 3) -> float:
    """The seconds a call takes in the best of some trials of 0.2 s or more, after a first call."""
    calls = max(1, int(0.2 / min(once(work), once(work))))
    return min(once(lambda: [work() is None for _ in range(calls)]) for _ in range(trials)) / calls


def allocated(work: Callable[[], object]) -> int:
    """The most bytes that a call has allocated at once, arrays included."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _last_line(command: list[Any], **options: Any) -> Any:
    run = subprocess.run(command, capture_output=True, text=True, **options)
    if run.returncode:
        raise RuntimeError(run.stderr)
    return json.loads(run.stdout.splitlines()[-1])
