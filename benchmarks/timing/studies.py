"""The runner's own time: running, resuming, merging and reporting, with an idle evaluator."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from .commands import IDLE_EVALUATOR
from .findings import Findings
from .layouts import new_layout
from .measures import Cost, command, whole_process
from .released import RELEASE

SETUP = """
import gym_walls.oracle.oracle
from gym_walls import benchmark
from gym_walls.study.report import write_report
def idle(data, seed):
    return lambda states: 0 * states[:, 0]
"""
METHODS, SEEDS = 5, 20


def overhead(found: Findings, seed: int) -> None:
    del seed  # it is on the three maps
    (run, report), (run_before, report_before) = map(_study_and_report, (False, True))
    found.beside("`benchmark`, 3 maps × 20 seeds", run, RELEASE, run_before)
    found.beside("`write_report` of it", report, RELEASE, report_before)
    found.at_most("Each run of it, with the truth and starting the workers", run / 60, 0.1, "s")


def _study_and_report(released: bool) -> tuple[float, float]:
    timed = partial(whole_process, setup=SETUP, released=released)
    timed("benchmark([idle], 'two-room', 1, workers=0)")  # fills the compile cache
    with TemporaryDirectory() as folder:
        run = timed(f"benchmark([idle], seeds=20, out={folder!r}, report=False)")
        return run.code_seconds, timed(f"write_report({folder!r})").code_seconds


def large_study(found: Findings, seed: int) -> None:
    small, large = (_life_of_a_study(seed, seeds) for seeds in (SEEDS, 10 * SEEDS))
    for step in small:
        found.tenfold(f"{step}, {METHODS} methods × {SEEDS} seeds", small[step], large[step])


def _life_of_a_study(seed: int, seeds: int) -> dict[str, Cost]:
    with TemporaryDirectory() as scratch:
        first, second, layout = (Path(scratch, name) for name in ("a", "b", "layout.json"))
        new_layout(seed).save(layout)
        run = partial(
            command, "run", "--evaluator", IDLE_EVALUATOR, "--task", layout, "--no-report"
        )
        run = partial(run, "--seeds", seeds, "--episodes=10", "--episode-length=100")
        sweep = "--sweep", "value=" + ",".join(map(str, range(METHODS)))
        run("--set", f"value={METHODS}", "--out", second)
        return {
            "`gym-walls run --no-report`": run(*sweep, "--out", first).cost,
            "`--resume`, with nothing left to run": run(*sweep, "--out", first, "--resume").cost,
            "`gym-walls report`": command("report", first).cost,
            "`gym-walls report`, merged with another's": command("report", first, second).cost,
        }
