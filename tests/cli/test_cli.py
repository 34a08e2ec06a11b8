"""The command, as a user types it."""

import json
import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from typer.testing import CliRunner

from gym_walls import Dataset, Drift, Layout, Task, Zone
from gym_walls.cli import commands as cli
from gym_walls.cli import file_commands, study_commands
from gym_walls.runner.methods import discovery

LAYOUT = Layout(
    shapely.box(0, 0, 100, 80),
    [shapely.LineString([(0, 40), (70, 40)])],
    [Zone((30, 20), radius=10, reward=30)],
)
TASK = Task(LAYOUT, gamma=0.9, name="small")
RUN = "run --task small.json --gamma 0.9 --episodes 4 --episode-length 50 --workers 0"
MINE = """
import numpy as np
from gym_walls import Drift

north = Drift(90, 1)

def halved(positions):
    return positions / 2

def flat(data, seed, level=0.0):
    return lambda states: np.full(len(states), level)

def flaky(data, seed):
    return flat(data, seed, level=1 / seed)

def diverges(data, seed):
    return flat(data, seed, level=np.nan)
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    LAYOUT.save("small.json")
    Path("mine.py").write_text(MINE)
    make_task = cli.load_task

    def solved_once(*arguments):
        task = make_task(*arguments)
        is_same = (task.world, task.gamma, task.policy) == (TASK.world, 0.9, TASK.policy)
        return TASK if is_same else task

    for module in (cli, file_commands, study_commands):
        monkeypatch.setattr(module, "load_task", solved_once)

    def invoke(line, status=0):
        result = CliRunner().invoke(cli.app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_help_loads_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "gym_walls", "run", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--resume" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"torch", "numba", "pandas", "matplotlib", "scipy", "shapely"}


def test_run_prints_the_ranking_and_report_rebuilds_it(command):
    printed = command(
        f"{RUN} --evaluator mine.py:flat --evaluator lstd --sweep level=1,2 --seeds 3-4 --no-report"
    ).stdout
    (folder,) = Path("results").iterdir()
    table = pd.read_csv(folder / "results.csv")
    assert table.label.tolist()[::2] == ["flat (level=1.0)", "flat (level=2.0)", "lstd"]
    assert table.seed.tolist() == [3, 4] * 3
    assert table.msve[0] == pytest.approx(TASK.score(lambda states: np.ones(len(states))).msve)
    assert all(label in printed for label in table.label)
    assert not (folder / "report.html").exists()

    (folder / "results.csv").unlink()
    assert "report.html" in command(f"report {folder}").stdout
    assert "flat (level=2.0)" in (folder / "report.html").read_text()
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv"), table)


def test_failures_reach_the_exit_status_and_divergence_does_not(command):
    result = command(f"{RUN} --evaluator mine:flaky --seeds 2 --no-report --out a", status=1)
    assert "ZeroDivisionError" in result.stdout
    assert "a/failures.log" in result.stderr
    assert "10 diverged" in command(f"{RUN} --evaluator mine:diverges --no-report --out b").stdout


def test_each_run_without_out_gets_a_new_folder(command):
    for _ in range(2):
        command(f"{RUN} --evaluator mine.py:flat --seeds 1 --no-report")
    assert len(list(Path("results").glob("*/results.csv"))) == 2


def test_the_default_run_has_the_baselines_and_saves_the_maps(command):
    pytest.importorskip("torch")
    run = command(f"{RUN} --seeds 2 --set updates=3 --set embedding.updates=3 --out a")
    table = pd.read_csv("a/results.csv")
    assert tuple(table.evaluator.unique()) == discovery.DEFAULT_EVALUATORS
    assert set(table.status) == {"ok"}
    assert set(table[table.evaluator == "td"].stack_size) == {2}
    assert set(table[table.privileged].evaluator) == {"mc-oracle-embedding", "td-oracle-embedding"}
    means = table.groupby("evaluator").msve.apply(lambda errors: np.exp(np.log(errors).mean()))
    ratio = re.search(r"On small, TD's MSVE is ([\d.]+) times MC's", run.stdout)[1]
    assert float(ratio) == pytest.approx(means["td"] / means["mc"], rel=0.01)
    assert list(Path("a/figures").glob("maps-*.png"))


def test_without_torch_it_runs_what_it_can(command):
    Path("torch.py").write_text("raise ModuleNotFoundError('No module named torch', name='torch')")
    line = f"{RUN} --seeds 1 --set updates=3 --no-report --out a"
    result = subprocess.run(
        [sys.executable, "-m", "gym_walls", *line.split()], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    (advice,) = result.stderr.splitlines()
    assert "mc, td, " in advice
    assert "gym-walls[baselines]" in advice
    assert pd.read_csv("a/results.csv").evaluator.tolist() == ["lstd", "learned-model"]


def test_list_shows_another_packages_evaluators(command, monkeypatch):
    points = [
        EntryPoint(name, f"mine:{value}", discovery.ENTRY_POINT_GROUP)
        for name, value in {"theirs": "flat", "broken": "gone"}.items()
    ]
    offered = discovery.registered_evaluators()
    monkeypatch.setattr(discovery, "entry_points", lambda group: [*offered.values(), *points])
    printed = command("list").stdout
    assert all(
        name in printed for name in ["horizon", "s-shape-thin", "generated-9", "theirs", *offered]
    )
    assert "Cannot be loaded" in printed.splitlines()[-1]
    assert command("list theirs").stdout.split() == ["theirs", "level", "0.0"]


def test_redirected_output_is_utf8_whatever_the_locale(command):
    Path("greek.py").write_text("def f(data, seed, λ=0.5): pass", "utf-8")
    arguments = [sys.executable, "-m", "gym_walls", "list", "greek.py:f"]
    printed = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert printed.decode().split()[1:] == ["λ", "0.5"]


def test_every_command_takes_the_worlds_options(command, monkeypatch):
    monkeypatch.setattr("gym_walls.evaluation.truths.STATES", 128)
    options = "--heading-noise 20 --reward-noise 2 --observation mine.py:halved --gamma 0.9"
    task = Task(LAYOUT, 0.9, heading_noise=20, reward_noise=2)
    command(f"collect small.json {options} --episodes 2 --episode-length 9 --out d.npz")
    saved, expected = Dataset.load("d.npz"), task.collect(2, 9)
    assert saved.rewards.tolist() == expected.rewards.tolist()
    assert saved.states.tolist() == (expected.states / 2).tolist()

    command(f"states small.json {options} --weighting start --out states.csv")
    rows = pd.read_csv("states.csv")
    assert rows.iloc[:, 2:].to_numpy() == pytest.approx(rows[["x", "y"]].to_numpy() / 2)
    rows.assign(value=3).to_csv("values.csv", index=False)
    printed = command(f"score small.json values.csv {options} --weighting start --json").stdout
    msve = task.score(lambda states: np.full(len(states), 3), "start").msve
    assert json.loads(printed)["msve"] == pytest.approx(msve)

    line = "--evaluator mine.py:flat --set level=3 --seeds 1 --weighting start --no-report --out a"
    command(f"{RUN.replace('--gamma 0.9', '')} {options} {line}")
    ((label, error),) = pd.read_csv("a/results.csv")[["task", "msve"]].to_numpy()
    assert label == "small (heading_noise=20.0, reward_noise=2.0, observation=halved)"
    assert error == pytest.approx(msve)


def test_show_draws_a_picture(command):
    command("show small.json --gamma 0.9 --observation rays --observation-size 4")
    assert Image.open("results/small.png").convert("L").entropy() > 1


def test_show_draws_the_optimal_values(command):
    command("show small.json --gamma 0.9 --optimal")
    assert Image.open("results/small-optimal.png").convert("L").entropy() > 1


def test_collect_writes_the_dataset_of_that_seed(command, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    line = "collect small.json --episodes 3 --episode-length 9 --seed 4 --behavior mine.py:north"
    expected = Task(LAYOUT).collect(3, 9, seed=4, behavior=Drift(90, 1))
    command(f"{line} --out d.npz --minari walls/small-v0")
    command(f"{line} --out D.CSV")
    assert Dataset.load("d.npz").ratios.tolist() == expected.ratios.tolist()
    assert pd.read_csv("D.CSV").action.tolist() == expected.actions.tolist()
    assert minari.load_dataset("walls/small-v0")[0].actions.tolist() == list(expected.actions[:9])


def test_states_and_score_round_trip_in_any_order(command):
    command("states small.json --out states.csv")
    assert command("states small.json").stdout == Path("states.csv").read_text()
    rows = pd.read_csv("states.csv").sample(frac=1, random_state=0)
    rows["value"] = TASK.value(rows.to_numpy()) + 2
    rows.to_csv("values.csv", index=False)
    scores = json.loads(command("score small.json values.csv --gamma 0.9 --json").stdout)
    assert (scores["msve"], scores["bias"]) == pytest.approx((4, 2))
    assert command("score small.json values.csv --gamma 0.9").stdout.split()[:2] == ["msve", "4"]
    rows[1:].to_csv("values.csv", index=False)
    assert "no row" in command("score small.json values.csv --gamma 0.9", status=2).stderr


def test_a_return_is_scored_from_one_row(command):
    Path("return.csv").write_text("value,low,high\n1,0,100\n")
    scores = json.loads(
        command("score small.json return.csv --gamma 0.9 --quantity return --json").stdout
    )
    assert scores["bias"] == pytest.approx(1 - TASK.expected_return)
    assert (scores["covered"], scores["interval_width"]) == (1, 100)


def test_target_actions_come_from_the_target_at_each_state(command):
    Path("goal.py").write_text("import gym_walls\npolicy = gym_walls.GoalSeeking((30, 20), 0)")
    options = "--policy goal.py:policy --behavior uniform --episodes 5 --episode-length 900"
    command(f"collect small.json {options} --target-actions --out d.csv")
    rows = pd.read_csv("d.csv")
    for prefix in ("", "next_"):
        bearings = np.degrees(np.arctan2(20 - rows[f"{prefix}y"], 30 - rows[f"{prefix}x"]))
        assert np.abs((rows[f"{prefix}target_action"] - bearings + 180) % 360 - 180).max() < 0.501


def test_a_ladder_is_ranked_from_shared_data(command, monkeypatch):
    rungs = [TASK, Task(LAYOUT, 0.9, Drift(270, 0.1), "south")]
    monkeypatch.setattr(Task, "policy_ladder", lambda task, n: rungs[:n])
    line = "--ladder 2 --quantity return --evaluator mine.py:flat --seeds 1 --no-report --out a"
    assert "Regret@1" in command(f"{RUN} {line}").stdout
    table = pd.read_csv("a/results.csv")
    assert table.behavior.tolist() == ["uniform"] * 2
    assert table.true_return.tolist() == [rung.expected_return for rung in rungs]


def test_several_folders_make_one_report(command):
    line = f"{RUN} --evaluator mine.py:flat --no-report --behavior target --behavior mine.py:north"
    command(f"{line} --seeds 0-1 --out a")
    command(f"{line} --seeds 2-3 --out b")
    command("report a b --out both")
    runs = pd.read_csv("both/results.csv").groupby("behavior").seed.agg(list).to_dict()
    assert runs == {"target": [0, 1, 2, 3], "north": [0, 1, 2, 3]}
    assert Path("both/report.html").exists()
    assert "would be overwritten" in command("report a b --out both", status=2).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --task s-shaep", "s-shape"),
        (f"{RUN} --evaluator tdd", "unknown evaluator 'tdd'"),
        (f"{RUN} --evaluator mine.py:nothing", "defines no 'nothing'"),
        (f"{RUN} --evaluator broken.py:f", "SyntaxError"),
        (f"{RUN} --evaluator mine.py:flat --set levle=1", "applies to none"),
        (f"{RUN} --evaluator mine.py:flat --seeds many", "seeds are"),
        (f"{RUN} --evaluator mine.py:flat --resume", "--out"),
        (f"{RUN} --evaluator mine.py:flat --out mine.py", "mine.py"),
        (f"{RUN} --evaluator mine.py:flat --policy north", "file.py:name"),
        (f"{RUN} --evaluator mine.py:flat --weighting starts", "uniform, start, discounted"),
        (f"{RUN} --evaluator mine.py:flat --timeout 5", "needs a worker"),
        ("show s-shape --observation ray", "position, rays, features, pixels"),
        ("states s-shape --observation-size 3", "applies only to"),
        ("collect s-shape --out a.npz --reward-noise -1", "reward_noise"),
        (f"{RUN} --ladder 3 --policy mine.py:north", "not both"),
        (f"{RUN} --ladder 1", "at least 2"),
        (f"{RUN} --evaluator mine.py:flat --quantity v", "quantity must be"),
        (f"{RUN} --evaluator mine.py:flat --retrain", "--track"),
        ("run --track wall", "walls"),
        ("run --track walls --gamma 0.9", "fixes its own tasks"),
        ("run --track walls --seeds 3", "fixes its own seeds"),
        ("states s-shape --quantity return", "value,low,high"),
        ("states s-shape --quantity ratio --behavior target", "give its --episode-length"),
        ("states s-shape --quantity ratio --episode-length 9", "and its --behavior"),
        ("collect s-shape --out d.npz --target-actions", "FILE.csv"),
        ("report .", "holds no study"),
        ("collect s-shape --out data.txt", "FILE.npz"),
        ("collect s-shape", "FILE.npz"),
        ("score small.json absent.csv", "absent.csv"),
        ("show s-shape --gamma 1", "gamma"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(command, line, cause):
    Path("broken.py").write_text("def f(:")
    (message,) = command(line, status=2).stderr.splitlines()
    assert cause in message
    assert not Path("results").exists()
