"""Clocks and memory meters, for calls and for whole processes."""

import ctypes
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import loky

from ..cache import Cache
from ..options import REPOSITORY
from .released import FOLDER, released_packages

CACHE = Cache(REPOSITORY / "results")  # for errors only, never for times
PEERS = REPOSITORY / ".venv-peers" / "bin" / "python"
OPE_PEERS = REPOSITORY / ".venv-ope" / "bin" / "python"
# It imports nothing of ours, so that it runs under any version and in the peers' environment.
_PROGRAM = """
import json as _json, sys as _sys, time as _time
_peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
result = None
{setup}
_before, _start = _peak(), _time.perf_counter()
{code}
_figures = [_time.perf_counter() - _start, _peak(), _peak() - _before, result]
for _name, _module in list(_sys.modules.items()):
    if _name.startswith("gym_walls"):
        assert _module.__file__.startswith({root!r}), f"the wrong version was run: {{_module}}"
print("\\n" + _json.dumps(_figures))
"""
_COMMAND = """
import runpy, sys
sys.argv[1:] = {arguments!r}
try:
    runpy.run_module("gym_walls", run_name="__main__")
except SystemExit as end:
    if end.code:
        raise
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # by which the resident peak rose


@dataclass(frozen=True)
class Timed:
    seconds: float  # from starting the interpreter until it has exited
    code_seconds: float  # without start-up, the setup and the exit
    megabytes: float  # the resident peak, without children
    code_megabytes: float  # by which the code raised it
    result: Any  # what the code assigned to `result`, through JSON

    @property
    def cost(self) -> Cost:
        return Cost(self.seconds, self.megabytes)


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
    line = [*pinned, python, "-c", _PROGRAM.format(setup=setup, code=code, root=str(root))]
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        printed = _last_line(line, cwd=folder, env=environment)
        return Timed(time.perf_counter() - start, *printed)


def cold_and_warm(code: str, setup: str = "", **options: Any) -> tuple[Timed, Timed]:
    """:func:`whole_process` with empty compile caches, and again with what that left in them."""
    with TemporaryDirectory() as caches:
        cold, warm = (whole_process(code, setup, caches=Path(caches), **options) for _ in range(2))
    return cold, warm


def command(*arguments: object, **options: Any) -> Timed:
    """``gym-walls`` with these arguments, as a :func:`whole_process`."""
    return whole_process(_COMMAND.format(arguments=[*map(str, arguments)]), **options)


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


def cost(work: Callable[[], object]) -> Cost:
    """The cost of one call. Resident memory counts what torch and GEOS allocate too."""
    ctypes.CDLL(None).malloc_trim(0)  # Reusing freed pages would hide some of the call's memory.
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before = _peak_megabytes()
    return Cost(once(work), _peak_megabytes() - before)


def repeated_cost(work: Callable[[], object]) -> Cost:
    """As :func:`cost`, but a call of under a second is repeated, and its best time counts."""
    if (first := cost(work)).seconds >= 1:
        return first
    second = cost(work)
    seconds = best(work, 2) if second.seconds < 0.1 else min(first.seconds, second.seconds)
    return Cost(seconds, second.megabytes)


def on_all_cores(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
    """``function(*call)`` for each call, in single-threaded processes. It is not for timing."""
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    with loky.ProcessPoolExecutor(loky.cpu_count(), env=threads) as pool:
        futures = [pool.submit(function, *call) for call in calls]
        return [future.result() for future in futures]


def _peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _last_line(line: list[Any], **options: Any) -> Any:
    run = subprocess.run(line, capture_output=True, text=True, **options)
    if run.returncode:
        raise RuntimeError(run.stderr)
    return json.loads(run.stdout.splitlines()[-1])
