"""Input past a stated limit is refused by name, within a cap on memory and time."""

import subprocess
import sys

import pytest

REFUSALS = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
import gymnasium, itertools, numpy as np, pytest, shapely
from gym_walls import Dataset, Layout, Task, Zone, benchmark, sweep
from gym_walls_baselines import DICE, PDIS, WDR, BalancedLSTD
from gym_walls.evaluation.prediction_file import read_predictions

with open("huge", "wb") as sparse:
    sparse.truncate(100 << 30)
box, path = shapely.box(0, 0, 900, 900), np.linspace((1, 1), (9, 9), 2_000_000)
for attempt in [
    lambda: Layout(box, [shapely.LineString(path)]),
    lambda: Layout(box, zones=[Zone((5, 5), 1, 1)] * 1_000_000),
    lambda: Layout(box, step_length=1e-3),
    lambda: Task(Layout(box, step_length=0.1)).value([[5, 5]]),
    lambda: Task(Layout(box, step_length=0.1)).score(np.sum),
    lambda: Task("s-shape", gamma=0.999999),
    lambda: Task("s-shape").collect(10**6, 10**6),
    lambda: benchmark(["lstd"], seeds=10**9),
    lambda: Task("s-shape", observation="pixels").collect(10**4, 10**3),
    lambda: Task("s-shape", observation=lambda states: np.zeros((len(states), 50_001))),
    lambda: Task("s-shape", reward_noise=1e308),
    lambda: gymnasium.make_vec("WallsSShape-v0", 10**9),
    lambda: gymnasium.make_vec("WallsSShape-v0", 10**6, observation="pixels"),
    lambda: sweep("lstd", size=itertools.count(1)),
    lambda: sweep("lstd", size=range(1, 5000), ridge=range(5000)),
    lambda: PDIS(resamples=10**12),
    lambda: WDR(model=print, folds=10**6),
    lambda: DICE(landmarks=10**12),
    lambda: BalancedLSTD(landmarks=10**12),
    lambda: Layout.load("huge"),
    lambda: Dataset.load("huge"),
    lambda: read_predictions("huge", [[5, 5]]),
]:
    with pytest.raises(ValueError) as refusal:
        attempt()
    print(refusal.value)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and sparse files")
def test_refusals_are_quick_and_small(tmp_path):
    command = [sys.executable, "-c", REFUSALS]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    (tmp_path / "huge").unlink(missing_ok=True)
    assert run.returncode == 0, run.stderr
    for message in run.stdout.splitlines():
        assert any(word in message for word in ("limit", "between", "at most", "not an .npz")), (
            message
        )
