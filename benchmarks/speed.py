"""Times what users call, beside its peers, and writes ``docs/results/performance.md``.

Run ``make peers`` once, then ``python -m benchmarks.speed`` on an idle Linux machine. Each part
runs in a process of its own and is stored in ``results/speed/SEED/``. The page is written whenever
that folder has every part, so ``--resume`` on a finished run only renders it again.
"""

import argparse
import json
import re
import secrets
import subprocess
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gym_walls.files import write_text
from gym_walls.runner.execution.workers import available_cores

from .options import REPOSITORY
from .pages import render, write_page
from .timing.findings import LEAST_MEGABYTES, Findings, shown
from .timing.measures import OPE_PEERS, PEERS
from .timing.released import RELEASE

PAGE = REPOSITORY / "docs" / "results" / "performance.md"
RUNS = REPOSITORY / "results" / "speed"
LIBRARIES = ("gym-walls", "gymnasium", "numpy", "numba", "torch")

# Each is a function of (findings, seed) in benchmarks.timing. The first three measure no time, so
# they need no idle machine, and they fill the compile caches for the others.
PARTS = {
    "value-errors": "truth:accuracy",
    "optimal-errors": "optimal:accuracy",
    "fqe-errors": "ope:errors",
    "start-up": "commands:start_up",
    "make-run": "commands:default_run",
    "scorecard": "commands:scorecard",
    "whole-fits": "training:whole_processes",
    "first-score": "first_score:beside_release",
    "overhead": "studies:overhead",
    "long-episode": "data:long_episode",
    "stepping": "environments:stepping",
    "crossing-walls": "layouts:crossing_walls",
    "updates": "training:td_updates",
    "fqe": "ope:times",
    "oracle": "truth:oracle",
    "policies": "truth:policies",
    "quantities": "quantities:measure",
    "off-policy-truths": "off_policy_truths:measure",
    "optimal": "optimal:times",
    "optimal-commands": "optimal:by_command",
    "datasets": "data:datasets",
    "evaluators": "evaluators:fits",
    "pixels": "evaluators:pixels",
    "large-study": "studies:large_study",
}
NEEDS = {"stepping": PEERS, "whole-fits": PEERS, "updates": PEERS}
NEEDS |= {"fqe": OPE_PEERS, "fqe-errors": OPE_PEERS}


def measure(function: str, seed: int) -> dict[str, Any]:
    """A part's findings, with how long they took and what they were measured on."""
    found, start = Findings(), time.perf_counter()
    describe = ["git", "describe", "--always", "--dirty= with uncommitted changes"]
    commit = subprocess.check_output(describe, cwd=REPOSITORY, text=True).strip()
    resolve_name(function)(found, seed)
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    return asdict(found) | {
        "seconds": time.perf_counter() - start,
        "commit": commit,
        "machine": ", ".join([f"{available_cores()} cores", *processors]),
        "versions": ", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    }


def run_parts(names: list[str], folder: Path) -> list[str]:
    """Measure and store each part, with the seed that names the folder. Returns those that fail."""
    failed = []
    for number, name in enumerate(names, start=1):
        print(f"Measuring {name} ({number} of {len(names)})", flush=True)
        (path := folder / f"{name}.json").unlink(missing_ok=True)
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                part = fresh.submit(measure, f"benchmarks.timing.{PARTS[name]}", int(folder.name))
                write_text(json.dumps(part.result(), indent=1), path)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    return failed


def stored_parts(folder: Path) -> dict[str, Any]:
    paths = {name: folder / f"{name}.json" for name in PARTS}
    return {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}


def page(parts: dict[str, Any], seed: str) -> str:
    """The page, or as much of it as these parts give."""
    rows = [row for part in parts.values() for row in part["figures"] + part["comparisons"]]
    return render(
        "timing/page.md.jinja",
        parts=parts,
        quoted={row["key"]: row for row in rows},
        machines=dict.fromkeys(p["machine"] for n, p in parts.items() if not n.endswith("-errors")),
        growth=[row for part in parts.values() for row in part["growth"]],
        missing=[name for name in PARTS if name not in parts],
        seed=seed,
        shown=shown,
        release=RELEASE,
        least_megabytes=LEAST_MEGABYTES,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, help="for the new inputs (default: a fresh one)")
    parser.add_argument(
        "--resume", action="store_true", help="keep --seed's or the last run's parts"
    )
    options = parser.parse_args()
    if options.seed is not None:
        folder = RUNS / str(options.seed)
    elif not options.resume:
        folder = RUNS / str(100_000 + secrets.randbelow(900_000))
    elif runs := list(RUNS.glob("[0-9]*")):
        folder = max(runs, key=lambda run: run.stat().st_mtime)
    else:
        parser.error(f"there is no run to resume in {RUNS}")
    kept = stored_parts(folder) if options.resume else {}
    names = [name for name in options.only or PARTS if name not in kept]
    if not all(NEEDS[name].exists() for name in names if name in NEEDS):
        parser.error("the peers are not installed: run `make peers`")
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Seed {folder.name}. If this is interrupted, add --resume --seed {folder.name}")

    failed, parts = run_parts(names, folder), stored_parts(folder)
    if parts:
        write_page(
            PAGE if len(parts) == len(PARTS) else folder / PAGE.name, page(parts, folder.name)
        )
    for name, part in parts.items():
        print(*(f"Missed in {name}: {miss}\n" for miss in part["misses"]), sep="", end="")
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}. The other parts are stored")


if __name__ == "__main__":
    main()
