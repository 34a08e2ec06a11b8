"""Clocks, and the records that the speed benchmark collects."""

import json
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PEERS = Path(__file__).parents[2] / ".venv-peers" / "bin" / "python"


@dataclass
class Findings:
    """Rows of text for the page: figures that have a target, with its verdict, and plain ones."""

    targets: list[tuple[str, str, str, bool]] = field(default_factory=list)
    figures: list[tuple[str, str]] = field(default_factory=list)

    def at_least(self, what: str, value: float, bound: float, unit: str = "×") -> None:
        self.targets.append((what, f"≥ {bound:g}{unit}", f"{short(value)}{unit}", value >= bound))

    def at_most(self, what: str, value: float, bound: float, unit: str = "×") -> None:
        self.targets.append((what, f"≤ {bound:g}{unit}", f"{short(value)}{unit}", value <= bound))

    def tenfold(self, what: str, small: Callable[[], object], large: Callable[[], object]) -> float:
        """Hold ten times the work to twelve times the time and memory. Returns its seconds."""
        seconds = best(large, 1)
        self.at_most(f"Ten times the {what}: time", seconds / best(small, 1), 12)
        self.at_most(f"Ten times the {what}: memory", allocated(large) / allocated(small), 12)
        return seconds

    def rate(self, what: str, per_second: float) -> None:
        scale, prefix = next(
            (s, p) for s, p in ((1e6, "M"), (1e3, "k"), (1, "")) if per_second >= s
        )
        self.figures.append((what, f"{short(per_second / scale)} {prefix}/s"))

    def time(self, what: str, seconds: float) -> None:
        scale, unit = (
            (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
        )
        self.figures.append((what, f"{short(seconds / scale)} {unit}"))


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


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


def in_new_process(setup: str, statement: str, **options: Any) -> tuple[float, float]:
    """The statement's seconds, and the process's peak resident megabytes."""
    code = f"""
import re, time
{setup}
start = time.perf_counter()
{statement}
seconds = time.perf_counter() - start
print([seconds, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024])
"""
    seconds, peak = _last_line([sys.executable, "-c", code], **options)
    return seconds, peak


def from_peer(script: str, **options: Any) -> dict[str, float]:
    """What a script in ``benchmarks/peers`` prints, when run in the peers' environment."""
    path = Path(__file__).parents[1] / "peers" / script
    figures: dict[str, float] = _last_line([str(PEERS), str(path)], **options)
    return figures


def _last_line(command: list[str], **options: Any) -> Any:
    run = subprocess.run(command, capture_output=True, text=True, **options)
    if run.returncode:
        raise RuntimeError(run.stderr)
    return json.loads(run.stdout.splitlines()[-1])
