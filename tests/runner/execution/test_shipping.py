"""A run gives what a direct call would, whatever the user's modules hold, or says why it cannot."""

import importlib
import sqlite3
import sys

import numpy as np
import pytest

from gym_walls import sweep
from gym_walls.runner.user_modules import only_modules

pytestmark = pytest.mark.filterwarnings("ignore::gym_walls.runner.benchmark.UnscoredRuns")
FLAT = "import numpy as np\ndef flat(level): return lambda states: np.full(len(states), level)\n"


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes modules, which only this test can import."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(**texts):
        for name, text in texts.items():
            path = tmp_path / f"{name.replace('__', '/')}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(FLAT + text)
        importlib.invalidate_caches()

    with only_modules({}, tmp_path):
        yield write


@pytest.fixture
def levels(quick, small_task):
    """The constant that each run predicted."""
    scorer = small_task.scorer()

    def run(evaluators, **options):
        table = quick(evaluators, **{"seeds": 1} | options)
        assert set(table.cause) == {""}
        return pytest.approx((table.bias + scorer.weights @ scorer.values).tolist())

    return run


@pytest.mark.parametrize(
    ("helper", "code"),
    [
        ("model", "import model\ndef ev(data, seed): return flat(model.K)"),
        ("model", "def ev(data, seed):\n    import model\n    return flat(model.K)"),
        ("src__model", "from src.model import K\ndef ev(data, seed): return flat(K)"),
        ("src__model", "def ev(data, seed):\n    from src.model import K\n    return flat(K)"),
        ("model", "import model\nmodel.K *= 1\nev = lambda *_: flat(__import__('model').K)"),
    ],
)
def test_each_folder_has_its_own_helper(files, levels, helper, code):
    files(v1__ev=code, v2__ev=code, **{helper: "K = 9"})
    files(**{f"v1__{helper}": "K = 1", f"v2__{helper}": "K = 2"})
    ours = importlib.import_module(helper.replace("__", "."))
    assert levels(["v1/ev.py:ev", "v2/ev.py:ev"], seeds=2) == [1, 1, 2, 2]
    assert sys.modules[ours.__name__] is ours


def test_settings_survive_in_a_module_that_holds_a_lock_a_log_and_a_connection(files, levels):
    files(
        algo="import sqlite3, threading\n"
        "K, LOCK, LOG, DB = 0, threading.Lock(), open('log', 'w'), sqlite3.connect(':memory:')\n"
        "def ev(data, seed):\n    with LOCK: print(seed, file=LOG)\n    return flat(K)"
    )
    algo = importlib.import_module("algo")
    algo.K = 9
    evaluators = [algo.ev, lambda *given: algo.ev(*given), lambda *g: __import__("algo").ev(*g)]
    assert levels(evaluators, seeds=[5], workers=1) == [9, 9, 9]
    algo.LOG.close(), algo.DB.close()
    assert algo.LOG.name == "log" and np.loadtxt("log").tolist() == [5, 5, 5]


def test_what_cannot_be_sent_is_named(files, quick):
    database = sqlite3.connect(":memory:")
    with pytest.raises(TypeError, match=r"mine cannot be sent.*Connection"):
        quick({"mine": lambda data, seed: database})
    files(store="DB = None")
    store = importlib.import_module("store")
    store.DB = database
    assert "store.DB cannot be sent" in quick([lambda data, seed: store.DB], seeds=1).cause[0]
    database.close()


def test_a_module_and_its_functions_share_their_globals_for_one_run(files, levels):
    files(algo="K = 0\ndef fit(): return flat(K)")
    algo = importlib.import_module("algo")

    def adds(data, seed, k=0):
        algo.K += k
        return algo.fit()

    assert levels(sweep(adds, k=[1, 2]), seeds=2) == [1, 1, 2, 2]
    assert algo.K == 0


def test_no_run_leaves_a_trace_on_a_class_or_on_a_late_import(files, levels):
    files(counter="calls = []")

    class Counting:
        def __call__(self, data, seed):
            import counter

            counter.calls.append(seed)
            Counting.calls = getattr(Counting, "calls", 0) + 1
            return counter.flat(Counting.calls + len(counter.calls))

    assert levels([Counting], seeds=3) == [2, 2, 2]
    assert not hasattr(Counting, "calls")
    assert "counter" not in sys.modules


def test_a_class_draws_its_weights_under_the_runs_seed(levels):
    class Net:
        def __init__(self, scale=1):
            self.weight = scale * np.random.rand()  # noqa: NPY002

        def __call__(self, data, seed, device="cpu"):
            return lambda states: np.full(len(states), self.weight)

    draws = [np.random.RandomState(seed).rand() for seed in (4, 2)]
    expected = [*draws, *np.multiply(draws, 3)]
    assert levels([Net, sweep(Net, scale=[3])], seeds=[4, 2], device="cpu") == expected
