import importlib
import sys

import numpy as np
import pytest

from benchmarks.cache import Cache
from benchmarks.sources import code_behind
from gym_walls.evaluation.score import Score
from gym_walls.evaluation.task import Task


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes modules of a package, and imports its experiment as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "lab").mkdir()

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] == "lab"]:
            del sys.modules[name]
        importlib.invalidate_caches()
        code_behind.cache_clear()

    def write(**modules):
        for name, source in modules.items():
            (tmp_path / "lab" / f"{name}.py").write_text(source)
        forget()
        return importlib.import_module("lab.experiment")

    yield write
    forget()


def test_a_result_is_redone_only_when_code_that_it_imports_changes(edit, tmp_path):
    cache = Cache(tmp_path / "results")
    experiment = (
        "calls = []\ndef scaled(x):\n    from . import helper\n"
        "    calls.append(x)\n    return helper.FACTOR * x"
    )
    lab = edit(
        __init__="", experiment=experiment, helper="from .deep import FACTOR", deep="FACTOR = 2"
    )
    assert [cache.result(lab.scaled, x) for x in (1, 2, 1)] == [2, 4, 2]
    assert lab.calls == [1, 2]

    lab = edit(unrelated="x = 1", deep="FACTOR = 2  # a comment")
    assert (cache.result(lab.scaled, 1), lab.calls) == (2, [])
    lab = edit(deep="FACTOR = 3")
    assert (cache.result(lab.scaled, 1), lab.calls) == (3, [1])

    for path in (cache.root / "calls").iterdir():
        path.write_text("{")
    assert (cache.result(lab.scaled, 1), lab.calls) == (3, [1, 1])


def test_our_baselines_and_oracle_count_as_code_and_the_report_does_not():
    code = code_behind("benchmarks.paper.exhibits")
    assert {"gym_walls_baselines.training.trainer.py", "gym_walls.oracle.oracle.py"} <= set(code)
    assert "gym_walls.study.report.py" not in code


def test_a_study_is_redone_when_its_predictions_or_scores_would_change(edit, tmp_path, monkeypatch):
    cache, tasks = Cache(tmp_path / "results"), {"map": Task("two-room", gamma=0.5)}
    experiment = (
        "from . import helper\ndef flat(data, seed):\n"
        "    return lambda states: 0 * states[:, 0] + helper.LEVEL"
    )

    def study(lab, seeds=3):
        sizes = {"seeds": seeds, "episodes": 1, "episode_length": 5}
        return cache.study("flat", {"flat": lab.flat}, tasks, workers=0, **sizes)

    first = study(edit(__init__="", experiment=experiment, helper="LEVEL = 1")).table
    study(edit(), seeds=2)
    with pytest.raises(ValueError, match="seeds"):
        study(edit(), seeds=0)
    assert study(edit(unrelated="x = 1")).table.equals(first)  # even the timings

    lab = edit(helper="LEVEL = 2")
    second = study(lab).table
    np.testing.assert_allclose(second["bias"], first["bias"] + 1)

    scalars = Score.scalars
    monkeypatch.setattr(Score, "scalars", lambda score: scalars(score) | {"bias": 7.0})
    assert list(study(lab).table["bias"]) == [7, 7, 7]
