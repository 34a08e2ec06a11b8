import subprocess
import sys

import numpy as np
import pandas as pd

from benchmarks.leaderboard import boards
from benchmarks.leaderboard.comparisons import compare
from benchmarks.shared_runs import REPOSITORY, SHARED_METHODS
from gym_walls.runner.methods.discovery import registered_evaluators
from gym_walls.study.ranking import summary
from gym_walls.world.layouts.maps import MAPS


def results(msve):
    """A run table in which ``msve(label, task, length, seed)`` is None for a diverged run."""
    settings = [(task, length) for task in MAPS for length in (250, 2000)] + [("generated-0", 2000)]
    return pd.DataFrame(
        {
            "task": task,
            "gamma": 0.99,
            "episodes": 100,
            "episode_length": length,
            "label": label,
            "seed": seed,
            "msve": np.nan if score is None else score,
            "relative_msve": np.nan if score is None else score / 100,
            "leakage": 0.25,
            "fit_seconds": 2.0,
            "privileged": "oracle" in label,
            "status": "diverged" if score is None else "ok",
            "cause": "",
        }
        for task, length in settings
        for label in [*SHARED_METHODS, "lstd", "learned-model"]
        for seed in range(2)
        for score in [msve(label, task, length, seed)]
    )


def test_targets_are_judged_from_the_results():
    scores = {"learned-model": 0.4, "lstd": 0.7, "td-oracle-embedding": 5.0, "td-successor": 2.0}
    rows = compare(summary(results(lambda label, *_: scores.get(label, 9.0))))
    assert [
        (r.rule, r.limit, r.verdict) for r in rows if r.task in ("two-room", "generated-0")
    ] == [
        ("fixed", 0.3, "missed"),
        ("td-oracle-embedding ÷ 10", 0.5, "met"),
        ("td-successor ÷ 4", 0.5, "met"),
        ("lstd ÷ 2", 0.35, "missed"),
    ]


def test_a_method_that_loses_a_run_neither_leads_nor_meets_a_target():
    def msve(label, task, length, seed):
        return [0.001, None][seed] if label == "learned-model" else 1.0 + (label != "lstd")

    ranking = summary(results(msve))
    assert {row.verdict for row in compare(ranking)} == {"missed"}
    rows = boards.scores(ranking[ranking["task"] == "generated-0"], ["generated-0"])
    assert rows[1] == ["`lstd`", "**1.00** (1.00 to 1.00)"]
    assert rows[-1] == ["`learned-model`", "0.00100†"]


def test_the_quick_command_ranks_every_evaluator_and_leaves_docs_alone(tmp_path):
    published = REPOSITORY / "docs" / "leaderboard.md"
    before = published.exists() and published.read_bytes()
    command = [sys.executable, "-m", "benchmarks.leaderboard", "--quick", "--out", str(tmp_path)]
    subprocess.run(command, check=True, cwd=REPOSITORY)
    page = (tmp_path / "leaderboard.md").read_text(encoding="utf-8")
    for name, entry in registered_evaluators().items():
        if entry.module.startswith("gym_walls_baselines"):
            assert page.count(f"| `{name}`{' ‡' * ('oracle' in name)} |") == 5
    assert "Runs with no score" not in page
    assert (published.exists() and published.read_bytes()) == before
