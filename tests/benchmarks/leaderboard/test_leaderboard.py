import numpy as np
import pandas as pd

from benchmarks.leaderboard import boards, findings
from benchmarks.leaderboard.__main__ import main
from benchmarks.leaderboard.runs import AVERAGING, FORMS, GROUPS
from benchmarks.shared_runs import PAPER_METHODS, in_every_stage, named
from gym_walls.runner.methods.discovery import registered_evaluators
from gym_walls.study.ranking import summary
from gym_walls.world.layouts.maps import MAPS

METHODS = named(PAPER_METHODS) | {k: v for group in GROUPS.values() for k, v in group.items()}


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
            "assumes_world": label == "learned-model",
            "status": "diverged" if score is None else "ok",
            "cause": "",
        }
        for task, length in settings
        for label in METHODS
        for seed in range(6)
        for score in [msve(label, task, length, seed)]
    )


def test_each_method_is_shown_with_last_and_with_equally_averaged_weights():
    for forms in FORMS.values():
        methods = [in_every_stage(METHODS[label], "device", str) for label in forms]
        assert [method.averaging for method in methods] == [0, AVERAGING]
        assert type(methods[0]) is type(methods[1])


def test_a_gain_that_is_all_averagings_is_not_credited_to_lambda():
    def msve(label, task, length, seed):
        return {"learned-model": 0.1, "td-lambda": 2, "td-averaged": 2}.get(label, 8) * (1 + seed)

    table = results(msve)
    said = "\n".join(findings.sentences(findings.errors_by_place(table), table))
    assert said.count("learned-model") == said.count("`learned-model` (assumes world)") == 1
    assert "`td`'s MSVE 0.250 to 0.250 times what it was (lower on" in said
    assert said.count("is 1.00 to 1.00 times `td`'s (not told apart on") == 2


def test_a_method_that_loses_a_run_does_not_lead():
    def msve(label, task, length, seed):
        return (0.001 if seed else None) if label == "learned-model" else 1.0 + (label != "lstd")

    table = results(msve)
    rows = boards.scores(summary(table[table["task"] == "generated-0"]), ["generated-0"])
    assert rows[1] == ["`lstd`", "**1.00** (1.00 to 1.00)"]
    assert rows[-1] == ["`learned-model` (assumes world)", "0.00100† (0.00100 to 0.00100)"]
    assert "`lstd` on s-shape" in findings.sentences(findings.errors_by_place(table), table)[0]


def test_the_quick_command_ranks_and_marks_every_evaluator(tmp_path):
    main(quick=True, out=tmp_path)
    page = (tmp_path / "leaderboard.md").read_text(encoding="utf-8")
    for name, entry in registered_evaluators().items():
        if entry.module.startswith("gym_walls_baselines"):
            mark = " (privileged)" * ("oracle" in name) + " (assumes world)" * ("model" in name)
            for form in [", last weights", ", averaged weights"] if name in FORMS else [mark]:
                assert page.count(f"| `{name}`{form} |") == 5
    assert "Runs with no score" not in page
