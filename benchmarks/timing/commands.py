"""What a user waits for first: importing, `make run` and a scorecard, each as a whole process."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from .findings import Findings
from .measures import cold_and_warm, command, whole_process
from .released import RELEASE

FIRST_STEP = "env = gymnasium.make('gym_walls:WallsSShape-v0'); env.reset(); env.step(0)"
IDLE_EVALUATOR = f"{Path(__file__).with_name('idle.py')}:idle"
STATES = ("cold", "warm")  # of the compile caches


def start_up(found: Findings, seed: int) -> None:
    del seed  # nothing here depends on a layout
    alone, added = (
        min(whole_process(*code).code_seconds for _ in range(5))
        for code in (["import gymnasium"], ["import gym_walls", "import gymnasium"])
    )
    found.time("`import gymnasium`", alone)
    found.time("`import gym_walls` after it", added)
    found.at_most("The second over the first", 100 * added / alone, 20, "%")
    found.time("`gym-walls --help`", min(command("--help").seconds for _ in range(3)))
    for state, timed in zip(STATES, cold_and_warm(FIRST_STEP, "import gymnasium"), strict=True):
        found.time(f"Import, make, reset and a first step, {state}", timed.seconds)


def default_run(found: Findings, seed: int) -> None:
    del seed  # the command fixes its tasks
    with TemporaryDirectory() as scratch:
        for state in STATES:
            (ours, seeds), (theirs, fewer) = (
                _run_defaults(Path(scratch, str(released)), state, released)
                for released in (False, True)
            )
            what, peer = f"`make run`, {seeds} seeds, {state}", f"{RELEASE}, {fewer} seeds"
            found.beside(what, ours, peer, theirs, 1, key=f"run-{state}")


def _run_defaults(folder: Path, state: str, released: bool) -> tuple[float, int]:
    """The command's seconds, and the seeds that it ran."""
    timed = command("run", "--out", folder / state, caches=folder, released=released)
    return timed.seconds, pd.read_csv(folder / state / "results.csv")["seed"].nunique()


def scorecard(found: Findings, seed: int) -> None:
    del seed  # a track fixes its tasks
    run = "run", "--evaluator", IDLE_EVALUATOR, "--track"
    in_python = f"import gym_walls; gym_walls.benchmark([{IDLE_EVALUATOR!r}], tracks='walls')"
    with TemporaryDirectory() as scratch:
        every = command(*run, "all", caches=Path(scratch))
        one = command(*run, "walls", caches=Path(scratch))
        table = whole_process(in_python, caches=Path(scratch))
    found.at_most("`gym-walls run --track all`, cold", every.seconds, 60, "s", key="scorecard")
    found.time("`gym-walls run --track walls`, warm", one.seconds)
    found.time('`benchmark(..., tracks="walls")` with no report, warm', table.seconds)
