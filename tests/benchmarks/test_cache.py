import importlib
import os
import sys

import numpy as np
import pytest

from benchmarks import cache as module
from benchmarks.cache import Cache
from benchmarks.sources import code_behind
from gym_walls.evaluation.task import Task
from gym_walls_baselines import TD, SuccessorFeatures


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
    cache = Cache(tmp_path / "results", workers=0)
    experiment = (
        "calls = []\ndef scaled(x):\n    from . import helper\n"
        "    calls.append(x)\n    return helper.FACTOR * x"
    )
    lab = edit(
        __init__="", experiment=experiment, helper="from .deep import FACTOR", deep="FACTOR = 2"
    )
    assert [cache.results(lab.scaled, [(x,)])[0] for x in (1, 2, 1)] == [2, 4, 2]
    assert lab.calls == [1, 2]

    lab = edit(unrelated="x = 1", deep="'A docstring.'\nFACTOR = 2  # a comment")
    assert (cache.results(lab.scaled, [(1,)]), lab.calls) == ([2], [])
    lab = edit(deep="FACTOR = 3")
    assert (cache.results(lab.scaled, [(1,)]), lab.calls) == ([3], [1])

    for path in (cache.root / "calls").iterdir():
        path.write_text("{")
    assert (cache.results(lab.scaled, [(1,)]), lab.calls) == ([3], [1, 1])


def test_calls_run_in_other_processes_and_those_before_a_failure_are_kept(edit, tmp_path):
    lab = edit(__init__="", experiment="import os\ndef inverse(x): return 1 / x, os.getpid()")
    with pytest.raises(ZeroDivisionError):
        Cache(tmp_path, workers=1).results(lab.inverse, [(2,), (0,)])
    fresh, kept = Cache(tmp_path, workers=0).results(lab.inverse, [(4,), (2,)])
    assert fresh == [0.25, os.getpid()] and kept[0] == 0.5 and kept[1] != os.getpid()


def test_a_study_depends_on_its_baselines_and_scores_and_on_no_unrelated_code():
    _, _, _, *parts = module._inputs({"td": TD(embedding=SuccessorFeatures())}, {})
    files = {name for part in parts for name in part}
    baselines = ["training.trainer", "embeddings.successor"]
    assert {f"gym_walls_baselines.{name}.py" for name in baselines} <= files
    assert {"gym_walls.oracle.oracle.py", "gym_walls.evaluation.leakage.py"} <= files
    unrelated = ("study", "plotting", "cli", "adapters", "tracking", "model")
    assert not [name for name in files if name.partition(".")[2].startswith(unrelated)]


def test_a_study_is_redone_only_when_its_results_would_change(edit, tmp_path, monkeypatch):
    cache, task = Cache(tmp_path / "results", workers=0), Task("two-room", gamma=0.5)
    experiment = """
from dataclasses import dataclass
from . import helper

@dataclass
class Flat:
    extra: int

    def __call__(self, data, seed):
        level = helper.LEVEL + self.extra
        return lambda states: 0 * states[:, 0] + level
"""

    def study(lab, seeds=3, extra=0, task=task):
        sizes = {"seeds": seeds, "episodes": 1, "episode_length": 5}
        return cache.study("flat", {"flat": lab.Flat(extra)}, {"map": task}, **sizes).table

    first = study(edit(__init__="", experiment=experiment, helper="LEVEL = 1"))
    study(edit(), seeds=2)
    with monkeypatch.context() as patch:
        patch.setattr(module, "benchmark", None)
        assert study(edit(unrelated="x = 1")).equals(first)

    lab = edit(helper="LEVEL = 2")
    np.testing.assert_allclose(study(lab)["bias"], first["bias"] + 1)
    np.testing.assert_allclose(study(lab, extra=1)["bias"], first["bias"] + 2)
    assert list(study(lab, extra=1, task=Task("two-room", gamma=0.25))["gamma"]) == [0.25] * 3
