"""What ``benchmark`` returns, checked against calling the evaluator and the task by hand."""

import dataclasses
import json
import os
import random
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gym_walls import Diverged, Drift, Task, UnsupportedData, sweep
from gym_walls.evaluation.quantities import QUANTITIES
from gym_walls.evaluation.quantity import Metric, Quantity
from gym_walls.runner.benchmark import UnscoredRuns
from gym_walls.study.results import Study

pytestmark = pytest.mark.filterwarnings("ignore::gym_walls.runner.benchmark.UnscoredRuns")


def constant(value):
    return lambda states: np.full(len(states), value)


def mean_return(data, seed, scale=1.0):
    return constant(scale * data.returns(of="behavior").mean() + seed)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stacked:
    """Predicts the size of its stack, so that the table shows how it was called."""

    raises_on: int = -1
    dies_on: int = -1
    device: str = "cpu"

    def __call__(self, data, seed):
        return self.fit_many([data], [seed])[0]

    def fit_many(self, datasets, seeds):
        if self.raises_on in seeds:
            raise RuntimeError("bad seed")
        if self.dies_on in seeds:
            os._exit(7)
        return [constant(len(seeds))] * len(seeds)


def test_each_row_is_what_scoring_by_hand_gives(quick, small_task, tmp_path):
    table = quick([mean_return], seeds=[5, 2], episode_length=[20, 50], out=tmp_path, workers=2)
    study = Study.load(tmp_path)
    assert list(zip(table.episode_length, table.seed, strict=True)) == [
        *[(20, 5), (20, 2)],
        *[(50, 5), (50, 2)],
    ]
    for row in table.itertuples():
        predict = mean_return(small_task.collect(4, row.episode_length, row.seed), row.seed)
        score = small_task.score(predict)
        assert {name: getattr(row, name) for name in score.scalars()} == pytest.approx(
            score.scalars(), nan_ok=True
        )
        assert study.profiles(row.run)["wall_msve"] == pytest.approx(score.wall_msve)
        stored = study.tasks[row.task]
        assert study.predictions(row.run) == pytest.approx(predict(stored.states))
        assert (row.task, row.gamma, row.evaluator, row.status, row.cause) == (
            *("small", 0.9, "mean_return"),
            *("ok", ""),
        )
    assert stored.layout == small_task.layout
    assert stored.values == pytest.approx(small_task.value(stored.states))
    saved = pd.read_csv(tmp_path / "results.csv")
    assert saved.msve.tolist() == pytest.approx(table.msve.tolist(), rel=1e-14)
    header = json.loads((tmp_path / "settings.json").read_text())
    assert header["format"] == 3
    assert header["settings"]["seeds"] == [5, 2]
    assert header["versions"]["numpy"] == np.__version__


def test_no_evaluator_can_alter_what_the_next_one_sees(quick):
    def vandal(data, seed):
        object.__setattr__(data, "rewards", np.zeros(len(data)))

        def predict(states):
            states[:] = 0
            return states[:, 0]

        return predict

    def reader(data, seed):
        return lambda states: states[:, 0] + data.rewards.sum()

    after = quick([vandal, reader]).query("evaluator == 'reader'")
    assert after.msve.tolist() == quick([reader]).msve.tolist()


def test_global_and_captured_random_state_does_not_depend_on_order(quick):
    if not find_spec("torch"):
        pytest.skip("needs torch")
    shared = np.random.default_rng(0)

    def careless(data, seed):
        import torch

        draws = np.random.rand(), random.random(), torch.rand(1).item(), shared.random()  # noqa: NPY002
        return constant(sum(draws))

    # One worker, whose first run imports torch and whose later runs find it loaded.
    forwards = quick([careless], seeds=[0, 1, 2], workers=1)
    before = random.getstate()
    backwards = quick([careless], seeds=[2, 1, 0])
    assert forwards.msve.tolist() == backwards.msve.tolist()[::-1]
    assert forwards.msve.nunique() == 3
    assert random.getstate() == before


def test_workers_are_single_threaded_and_long_lived(quick, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")

    def reports(data, seed):
        from threadpoolctl import threadpool_info

        raise UnsupportedData(f"{os.getpid()} {max(p['num_threads'] for p in threadpool_info())}")

    (cause,) = set(quick([reports], workers=1).cause)
    process, threads = map(int, cause.split())
    assert process != os.getpid()
    assert threads == 1


def test_stacks_follow_from_the_settings(quick, small_task):
    table = quick([Stacked()], seeds=7, stack_size=3)
    assert table.stack_size.tolist() == [3, 3, 3, 3, 3, 3, 1]
    predicted = table.bias + small_task.scorer().values.mean()
    assert predicted.tolist() == pytest.approx(table.stack_size.tolist())


def test_a_stack_is_halved_until_its_datasets_fit(quick, monkeypatch):
    monkeypatch.setattr("gym_walls.runner.plan.MAX_BYTES", 3 * 200 * 72)  # three datasets
    assert quick([Stacked()], seeds=5, stack_size=8).stack_size.tolist() == [2, 2, 2, 2, 1]


def test_a_subclass_that_changes_the_call_is_not_run_as_its_parent(quick, small_task):
    class Shifted(Stacked):
        def __call__(self, data, seed):
            return constant(-5.0)

    assert set(quick([Shifted()]).msve) == {small_task.score(constant(-5.0)).msve}


def test_a_fault_in_a_stack_costs_only_its_own_run(quick):
    table = quick({"raises": Stacked(raises_on=1), "dies": Stacked(dies_on=2)}, workers=2)
    assert table.status.tolist() == ["ok", "failed", "ok", "ok", "ok", "failed"]
    assert table.cause[1] == "RuntimeError: bad seed"
    assert table.cause[5] == "the worker process died (exit status: 7)"
    assert table.msve.isna().tolist() == (table.status != "ok").tolist()


def test_a_worker_killed_from_outside_leaves_its_stack_whole(quick, tmp_path):
    class Unlucky(Stacked):
        def fit_many(self, datasets, seeds):
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), 9)
            return super().fit_many(datasets, seeds)

    table = quick([Unlucky()], workers=1)
    assert set(zip(table.status, table.stack_size, strict=True)) == {("ok", 3)}


def raising(error):
    def evaluator(data, seed):
        raise error

    return evaluator


@pytest.mark.parametrize(
    ("evaluator", "status", "cause"),
    [
        (raising(KeyError("k")), "failed", "KeyError: 'k'"),
        (raising(SystemExit(0)), "failed", "SystemExit"),
        (raising(OSError("bad name \udcff")), "failed", "bad name"),
        (raising(UnsupportedData("off-policy")), "unsupported", "off-policy"),
        (raising(Diverged("weights")), "diverged", "weights"),
        (lambda data, seed: constant(np.nan), "diverged", "not finite"),
        (lambda data, seed: constant(1e100), "diverged", "1e+100"),
        (lambda data, seed: lambda states: np.zeros(1), "failed", "shape"),
        (lambda data, seed: None, "failed", "NoneType"),
        (lambda data, seed: iter([]), "failed", "yielded no"),
        (lambda data, seed: iter([constant(0)]), "failed", "(updates, predict)"),
    ],
)
def test_every_kind_of_fault_has_a_status_and_a_cause(quick, tmp_path, evaluator, status, cause):
    with pytest.warns(UnscoredRuns, match="bad: 1 of 1 runs"):
        table = quick({"bad": evaluator, "good": mean_return}, seeds=1, out=tmp_path)
    assert table.status.tolist() == [status, "ok"]
    assert cause in table.cause[0]
    assert np.isnan(table.msve[0])
    assert Study.load(tmp_path).predictions(0) is None
    assert (tmp_path / "failures.log").exists() == (status == "failed")


def test_a_traceback_names_the_users_file(quick, tmp_path):
    quick([raising(KeyError("k"))], seeds=1, out=tmp_path)
    assert f'{Path(__file__).name}", line' in (tmp_path / "failures.log").read_text()


def test_curves_are_scored_as_they_come_and_survive_divergence(quick, small_task, tmp_path):
    def learner(data, seed):
        weights = [0.0]
        for updates, value in enumerate([1.0, 2.0, np.inf if seed else 3.0]):
            weights[0] = value
            yield 10 * updates, lambda states: np.full(len(states), weights[0])

    table = quick([learner], seeds=2, out=tmp_path)
    one, two, three = (small_task.score(constant(value)).msve for value in (1.0, 2.0, 3.0))
    curves = Study.load(tmp_path).curves
    assert table.status.tolist() == ["ok", "diverged"]
    assert table.msve[0] == three
    assert curves.to_numpy().tolist() == [
        *([0, 0, one], [0, 10, two], [0, 20, three]),
        *([1, 0, one], [1, 10, two], [1, 20, np.inf]),
    ]


def test_a_run_that_raises_after_a_checkpoint_has_no_score(quick, tmp_path):
    def learner(data, seed):
        yield 1, constant(0.0)
        raise RuntimeError("late")

    table = quick([learner], seeds=1, out=tmp_path)
    assert (table.status[0], np.isnan(table.msve[0])) == ("failed", True)
    assert len(Study.load(tmp_path).curves) == 1


def test_only_a_privileged_evaluator_is_given_the_layout(quick):
    def peeks(data, seed, layout, extra=0):
        return constant(layout.bounds[2] + extra)

    peeks.privileged = True
    table = quick([peeks, *sweep(peeks, extra=[1]), mean_return], seeds=1)
    assert table.privileged.tolist() == [True, True, False]
    assert set(table.status) == {"ok"}


def test_behavior_and_weighting_reach_the_data_and_the_score(quick, small_task):
    drift = Drift(heading=90, strength=1)
    table = quick([mean_return], seeds=1, behavior=drift, weighting="behavior")
    predict = mean_return(small_task.collect(4, 50, 0, behavior=drift), 0)
    assert table.msve[0] == small_task.score(predict, weighting=drift).msve
    assert table.msve[0] != small_task.score(predict).msve


def test_a_behavior_that_misses_an_action_stops_the_study(quick):
    def only_east(states):
        return np.eye(360)[np.zeros(len(states), int)]

    with pytest.raises(ValueError, match="never takes action"):
        quick([mean_return], behavior=only_east)


def test_tasks_on_one_map_stay_apart(quick, small_task, small_layout):
    table = quick([mean_return], tasks=[small_task, Task(small_layout, 0.5, name="small")], seeds=1)
    assert table.task.tolist() == ["small (gamma=0.9)", "small (gamma=0.5)"]
    assert table.msve[0] != table.msve[1]


def test_world_options_reach_the_data_and_the_predictor(quick, small_layout, tmp_path, monkeypatch):
    monkeypatch.setattr("gym_walls.evaluation.truths.STATES", 128)

    def first_ray(data, seed):
        return lambda rays: rays[:, 0] * data.rewards.mean() / 100

    world = {"heading_noise": 20.0, "observation": "rays", "observation_size": 5}
    table = quick([first_ray], tasks=small_layout, seeds=1, out=tmp_path, **world)
    task = Task(small_layout, **world)
    assert table.msve[0] == task.score(first_ray(task.collect(4, 50, 0), 0)).msve
    ((label, stored),) = Study.load(tmp_path).tasks.items()
    assert label == "custom (heading_noise=20.0, observation=rays, observation_size=5)"
    assert stored.world == world
    with pytest.raises(TypeError, match="unexpected keyword argument 'seed'"):
        quick([first_ray], seed=1)


def test_a_study_knows_a_quantity_by_its_interface_alone(quick, tmp_path, monkeypatch):
    class Midpoint:
        """Scores a pair of numbers, given as such, against one true pair."""

        states, weights, values = np.zeros((1, 2)), np.ones(1), np.array([[3.0, 4.0]])

        def evaluate(self, estimate):
            miss = {"miss": np.linalg.norm(estimate - self.values)}
            return SimpleNamespace(scalars=lambda: miss, profiles=dict), np.array([estimate])

    def guess(data, seed, x=0):
        yield 7, (x, 0)

    pair = Quantity("pair", "pair", Metric("miss", "Miss", ""), (), (), lambda *_: Midpoint())
    monkeypatch.setitem(QUANTITIES, "pair", pair)
    table = quick(sweep(guess, x=[0, 3]), seeds=1, tuning_seeds=1, quantity="pair", out=tmp_path)
    study = Study.load(tmp_path)
    assert table[["quantity", "x", "miss"]].to_numpy().tolist() == [["pair", 3, 4]]
    assert (study.tuning.miss.tolist(), study.revisions) == ([5, 4], {"miss": 1})
    assert study.curves.to_dict("records") == [{"run": 0, "updates": 7, "miss": 4}]
    assert study.predictions(0).tolist() == [[3, 0]]


def test_a_study_needs_an_evaluator(quick):
    with pytest.raises(ValueError, match="no evaluators"):
        quick([])


def test_marks_survive_a_sweep(quick):
    def built_in(data, seed, level=0):
        return constant(level)

    built_in.assumes_world = True
    table = quick([*sweep(built_in, level=[1]), mean_return], seeds=1)
    assert table.assumes_world.tolist() == [True, False]


def test_a_size_past_the_limit_is_refused_before_any_run(quick, tmp_path):
    with pytest.raises(ValueError, match="past the limit"):
        quick([mean_return], episodes=[1, 10**7], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_sweep_is_tuned_on_other_seeds_than_it_reports(quick, small_task, tmp_path):
    best = small_task.scorer().values.mean()

    def guess(data, seed, error=0.0):
        if error == 0 and seed == 1001:
            return constant(np.nan)
        # The best setting on the reporting seeds is not the best on the tuning seeds.
        return constant(best + (error if seed >= 1000 else 5 - error))

    table = quick([*sweep(guess, error=[5, 0, 1]), mean_return], tuning_seeds=2, out=tmp_path)
    tuned = table[table.evaluator == "guess"]
    assert tuned.label.tolist() == ["guess (error tuned)"] * 3
    assert (tuned.error.tolist(), tuned.seed.tolist()) == ([1, 1, 1], [0, 1, 2])
    assert tuned.bias.tolist() == pytest.approx([4, 4, 4])
    trials = pd.read_csv(tmp_path / "tuning.csv")
    assert (trials.error.tolist(), set(trials.seed)) == ([5, 5, 0, 0, 1, 1], {1000, 1001})


def test_a_swept_name_never_replaces_a_column(quick):
    table = quick(sweep(lambda data, seed, gamma: constant(gamma), gamma=[1, 2]), seeds=1)
    assert (table.gamma.tolist(), table.param_gamma.tolist()) == ([0.9, 0.9], [1, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "more than once"),
        ({"seeds": [0.5]}, "whole number"),
        ({"seeds": 10**12}, "at most 1,000,000 runs"),
        ({"episode_length": []}, "episode_length is empty"),
        ({"episodes": 10**9}, "past the limit"),
        ({"tuning_seeds": [2]}, "overlap"),
        ({"tuning_seeds": 2}, "nothing is swept"),
        ({"resume": True}, "needs the study's folder"),
        ({"tasks": []}, "no tasks"),
        ({"tasks": ["nowhere"]}, "nowhere"),
        ({"stack_size": 0}, "stack_size"),
        ({"cluster": "127.0.0.1:1"}, "not both"),
        ({"quantity": "regret"}, "quantity must be"),
        ({"timeout": 5}, "needs a worker process"),
        ({"timeout": 0, "workers": 1}, "timeout must be above 0"),
        ({"reward_noise": 1}, "give reward_noise to Task"),
    ],
)
def test_bad_settings_are_refused_by_name(quick, arguments, message):
    with pytest.raises(ValueError, match=message):
        quick([mean_return], **arguments)
