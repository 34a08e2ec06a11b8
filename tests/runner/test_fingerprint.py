"""A fingerprint changes with anything that could change a score, and with nothing else."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from gym_walls import Drift, EpsilonMix, GoalSeeking
from gym_walls.runner.fingerprint import fingerprint
from gym_walls.runner.methods.discovery import load_object

SOURCE = """
import dataclasses, enum, functools, logging, threading
import numpy as np
import {helper} as helper

TABLE = np.arange(5000.0)
WORDS = {{"a", "b", "c", "d"}}
LOCK = threading.Lock()
LOG = logging.getLogger("mine")
RNG = np.random.default_rng(11)
UNUSED = 12

class Mode(enum.Enum):
    FAST = 13

@functools.cache
def cached(n):
    return n if n < 14 else cached(n - 1)

class Base:
    @property
    def offset(self):
        return 15

    @staticmethod
    def static():
        return 16

@dataclasses.dataclass(frozen=True)
class Model(Base):
    rate: float = 17

    def __call__(self, x):
        return self.rate * 18

def make(captured):
    model = Model()
    def evaluator(data, seed, default=19):
        with LOCK:
            LOG.debug("go")
        inner = lambda: [x + 20 for x in TABLE]
        return captured, model, inner, cached, helper.used(), RNG, WORDS, Mode, seed in {{"p", "q"}}
    return evaluator

evaluator = functools.partial(make(21), default=22)
"""
HELPER = "LEVEL = 23\nOTHER = 24\ndef used(): return LEVEL + 25"


@pytest.fixture
def source_with(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def write(old="", new=""):
        monkeypatch.delitem(sys.modules, "helper_of_mine", raising=False)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        (tmp_path / "helper_of_mine.py").write_text(HELPER.replace(old, new))
        (folder / "mine.py").write_text(SOURCE.format(helper="helper_of_mine").replace(old, new))
        return f"{folder / 'mine.py'}:evaluator"

    return write


@pytest.mark.parametrize(
    ("old", "new"),
    [(str(n), "99") for n in (11, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 25)]
    + [("x + 20", "x - 20"), ('"d"', '"e"'), ("5000.0)", "5000.0); TABLE[2500] = 0")],
)
def test_an_edit_that_matters_is_noticed(source_with, old, new):
    assert fingerprint(load_object(source_with())) != fingerprint(
        load_object(source_with(old, new))
    )


@pytest.mark.parametrize(
    ("old", "new"), [("12", "99"), ("24", "99"), ("class Base:", "# A note.\n\nclass Base:")]
)
def test_moving_the_file_or_editing_something_else_is_not(source_with, old, new):
    assert fingerprint(load_object(source_with())) == fingerprint(
        load_object(source_with(old, new))
    )


def test_a_module_imported_inside_the_function_counts(tmp_path, monkeypatch):
    def evaluator(data, seed):
        import imported_late

        return imported_late.LEVEL

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "imported_late.py").write_text("LEVEL = 1")
    before = fingerprint(evaluator)
    (tmp_path / "imported_late.py").write_text("LEVEL = 2")
    assert fingerprint(evaluator) != before


def test_a_policy_is_the_same_after_use(small_task):
    for policy in (EpsilonMix(Drift(90, 1), 0.1), GoalSeeking((30, 20), 5)):
        before = fingerprint(policy)
        small_task.collect(1, 2, behavior=policy)
        assert fingerprint(policy) == before
    assert fingerprint(Drift(90, 1)) != fingerprint(Drift(90, 2))


def test_fingerprints_are_the_same_in_a_new_process(source_with, tmp_path):
    script = f"""
        import json, torch, gym_walls_baselines.neural.td as td
        from gym_walls.runner.methods.discovery import load_object
        from gym_walls.runner.fingerprint import fingerprint

        class Mine(td.TD):
            def loss(self, model, batch):
                return 2 * super().loss(model, batch)

        def network(seed):
            torch.manual_seed(seed)
            return torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.ReLU()).forward

        things = load_object({source_with()!r}), td.TD(), Mine(), network(0), network(1)
        print(json.dumps([fingerprint(thing) for thing in things]))
    """
    first, second = (
        json.loads(
            subprocess.check_output(
                [sys.executable, "-c", textwrap.dedent(script)],
                cwd=tmp_path,
                env=os.environ | {"PYTHONHASHSEED": hash_seed},
            )
        )
        for hash_seed in ("1", "2")
    )
    assert first == second
    assert len(set(first)) == 5
