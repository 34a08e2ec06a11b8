"""Resuming refuses each kind of edit that changes a result, and repeats no more than it must."""

import importlib.util
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import gym_walls_baselines
from gym_walls.runner.execution import job
from gym_walls.runner.user_modules import only_modules

pytestmark = pytest.mark.filterwarnings("ignore::gym_walls.runner.benchmark.UnscoredRuns")


def script(top="", level="K", body="", call="run(ev)", **files):
    """A project whose evaluator predicts ``level``. In its files, $ stands for the edit."""
    main = f"""
import dataclasses, enum, functools, importlib, os, threading
import numpy as np
{top}
def ev(data, seed):
    {body}
    level = float({level})
    return lambda states: np.full(len(states), level)
{call}
"""
    return {"main.py": main} | {f"{name.replace('__', '/')}.py": t for name, t in files.items()}


def in_class(member, level="M().f()", decorator=""):
    return script(f"{decorator}\nclass M:\n    {member}", level)


GET = "def f(): return $"
EDITS = {
    "a constant": script(level="$"),
    "a global": script("K = $"),
    "an operator": script(level="3 + 2 if $ == 1 else 3 - 2"),
    "a default": script("def f(k=$): return k", "f()"),
    "a keyword's default": script("def f(*, k=$): return k", "f()"),
    "a closure": script("f = (lambda k: lambda: k)($)", "f()"),
    "a partial": script("f = functools.partial(max, $)", "f(0)"),
    "a function's attribute": script("def f(): pass\nf.k = $", "f.k"),
    "a cached function": script(f"@functools.cache\n{GET}", "f()"),
    "one entry of an array": script("A = np.zeros(5000); A[2500] = $", "A.sum()"),
    "a generator's seed": script("R = np.random.default_rng($)", "R.random()"),
    "a set": script("S = {'a', 'b', 'c', '$'}", "min(S)"),
    "an enum": script("class E(enum.Enum):\n    K = $", "E.K.value"),
    "a method": in_class("def f(self): return $"),
    "a static method": in_class(f"@staticmethod\n    {GET}"),
    "a property": in_class("k = property(lambda self: $)", "M().k"),
    "a special method": in_class("def __float__(self): return $.0", "M()"),
    "a dataclass's default": in_class("k: int = $", "M().k", "@dataclasses.dataclass"),
    "a pydantic model": script("import pydantic\nclass M(pydantic.BaseModel): k: int = $", "M().k"),
    "a generic base class": script(
        "from typing import *\nclass B(Generic[TypeVar('T')]): k = $\nclass M(B): pass", "M.k"
    ),
    "an object that holds a lock": script(
        "class C: pass\nc = C(); c.lock, c.k = threading.Lock(), $", "c.k"
    ),
    "a notebook's function": script(f"exec('{GET}')", "f()"),
    "a helper": script("from h import f", "f()", h=GET),
    "a helper's helper": script("import h", "h.g.f()", h="import g", g=GET),
    "a config module passed on": script("import c", "(lambda m: m.K)(c)", c="K = $"),
    "a config read by name": script("import c", "getattr(c, 'K')", c="K = $"),
    "a config that the script sets": script("import c; c.K = $", "c.K", c="K = 0"),
    "a config read from a file": script("from c import K", c="K = int(open('k.py').read())", k="$"),
    "a namespace package": script("import src.h", "src.h.f()", src__h=GET),
    "a late import": script("", "h.f()", "import h", h=GET),
    "a late import's helper": script("", "h.g.f()", "import h", h="import g", g=GET),
    "a late import by name": script("", "importlib.import_module('h' * 2).f()", hh=GET),
    "a late relative import": script(
        "from p.m import g", "g()", p__m="def g():\n    from .h import f\n    return f()", p__h=GET
    ),
    "a setting that only a late import reads": script(
        "import c; c.K = $", "h.K", "import h", h="from c import K", c="K = 0"
    ),
    "the behaviour": script(
        "import gym_walls\ndef walk(states): return gym_walls.Drift(90, $)(states)",
        "data.actions.mean() / 360",
        call="run(ev, behavior=walk)",
    ),
}
# Edits that leave the first finished run as it was.
PARTIAL_EDITS = {
    "the last seed alone": script(level="$ if seed == 2 else 0"),
    "one data size alone": script(
        level="$ if len(data) == 8 else 0", call="run(ev, episode_length=[1, 2])"
    ),
    "one setting of a sweep alone": script(
        "import gym_walls",
        "0",
        call="def at(data, seed, k): return ev(data, seed) if k < $ else lambda s: s[:, 0] / 99\n"
        "run(gym_walls.sweep(at, k=[0, 1]))",
    ),
}
# Its results differ at every call, so that any repeated run would be refused.
UNREPEATABLE = "h.f() + int.from_bytes(os.urandom(6)) / 2**48"
HARMLESS = {
    "a comment": ("def ev(", "# A note.\n\n\ndef ev("),
    "a comment in a late import": ("def f(", "# A note.\n\ndef f("),
    "formatting": ("float(", "float(\n"),
    "another function": ("def ev(", "def unused(): return 1\ndef ev("),
    "another global": ("def ev(", "STARTED = os.times()\ndef ev("),
    "the call": ("run(ev)", "run(ev, resume=True)"),
}


@pytest.fixture
def project(quick, tmp_path, monkeypatch):
    """Writes a project and runs its script as a new process would. Returns the jobs' seeds."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    run_job, seeds = job.Job.run, []
    monkeypatch.setattr(job.Job, "run", lambda one: seeds.extend(one.seeds) or run_job(one))

    def run(evaluator, **options):
        table = quick([evaluator], **{"out": "out", "resume": True} | options)
        execute.statuses = table.status.tolist()

    def execute(files, old="$", new="1"):
        write(tmp_path, files, old, new)
        seeds.clear()
        with only_modules({}, tmp_path):
            runpy.run_path("main.py", {"run": run}, "__main__")
        return seeds

    return execute


def write(folder, files, old, new):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    importlib.invalidate_caches()


@pytest.mark.parametrize("files", EDITS.values(), ids=EDITS)
def test_an_edit_that_changes_a_result_is_refused(project, files):
    assert project(files)
    assert set(project.statuses) == {"ok"}
    with pytest.raises(ValueError, match=r"cannot resume.* now gives another result"):
        project(files, new="2")
    assert project(files) == []


@pytest.mark.parametrize("files", PARTIAL_EDITS.values(), ids=PARTIAL_EDITS)
def test_an_edit_that_changes_only_some_results_is_refused(project, files):
    project(files)
    with pytest.raises(ValueError, match="now gives another result"):
        project(files, new="2")


@pytest.mark.parametrize("edit", HARMLESS.values(), ids=HARMLESS)
def test_an_edit_that_does_not_reach_the_evaluator_repeats_nothing(project, edit):
    files = script("", UNREPEATABLE, "import h", h="def f(): return 1")
    assert project(files) == [0, 1, 2]
    assert project(files, *edit) == []


def test_a_fix_keeps_the_runs_that_it_does_not_change_and_checks_them_once(project):
    files = script(level="1 + 0 / (seed - $)")
    assert project(files) == [0, 1, 2]
    assert project.statuses == ["ok", "failed", "ok"]
    assert project(files, new="7") == [0, 2, 1]
    assert project.statuses == ["ok"] * 3
    assert project(files, new="7") == []


def test_a_stack_that_was_split_is_repeated_as_it_ran(project):
    fit_many = "lambda data, seeds: [ev(0, len(seeds) + 0 / (s - $)) for s in seeds]"
    files = script(level="seed", call=f"ev.fit_many = {fit_many}\nrun(ev)")
    assert project(files) == [0, 1, 2] * 2
    assert project(files, new="7") == [0, 2, 0, 1, 2]
    assert project.statuses == ["ok"] * 3


def test_an_edit_to_our_own_baselines_is_noticed(project, tmp_path, monkeypatch):
    checkout = tmp_path / "checkout"
    write(checkout, {"mine.py": "K = 1"}, "", "")
    monkeypatch.setattr(gym_walls_baselines.__spec__.loader, "path", str(checkout / "__init__.py"))
    files = script(level=f"Path({str(checkout)!r}, 'mine.py').read_text()[-1]")
    files["main.py"] = "from pathlib import Path" + files["main.py"]
    project(files)
    assert project(files) == []
    write(checkout, {"mine.py": "K = 2"}, "", "")
    with pytest.raises(ValueError, match="now gives another result"):
        project(files)


def test_an_edit_while_the_study_runs_stops_it(project):
    files = script("", "h.K", "import h; open('h.py', 'w').write('K = 22')", h="K = 1")
    with pytest.raises(ValueError, match=r"h\.py was edited as it ran"):
        project(files)


DIGESTS = """
import json, os, pathlib, runpy, sys
from gym_walls.runner.execution.shipping import pack
from gym_walls.runner.user_modules import only_modules
digests = {}
for folder in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    os.chdir(folder)
    def run(evaluator, **options):
        digests[folder.name] = pack((evaluator, options), "").digest
    with only_modules({}, folder):
        runpy.run_path("main.py", {"run": run}, "__main__")
print(json.dumps(digests))
"""


def test_digests_are_the_same_in_another_process_and_folder(tmp_path):
    projects = {kind: files for kind, files in EDITS.items() if "late" not in kind}
    projects["numba"] = script(f"import numba\n@numba.njit\n{GET}", "f()")
    if importlib.util.find_spec("torch"):
        projects["torch"] = script("import torch\ntorch.manual_seed($)\nK = torch.nn.Linear(2, 3)")
    found = []
    for session, (edit, padding) in enumerate([("1", ""), ("1", "\n# A note.\n"), ("2", "")]):
        for kind, files in projects.items():
            padded = {name: padding * (name != "k.py") + text for name, text in files.items()}
            write(Path(tmp_path, str(session), kind), padded, "$", edit)
        command = [sys.executable, "-c", DIGESTS, tmp_path / str(session)]
        environment = os.environ | {"PYTHONHASHSEED": str(session)}
        found.append(json.loads(subprocess.check_output(command, env=environment)))
    assert found[0] == found[1]
    assert [kind for kind in projects if found[0][kind] == found[2][kind]] == []
