import pickle

import numpy as np
import pytest
import shapely

from gym_walls import Drift, Layout, Task, Zone
from gym_walls.evaluation.contracts import Diverged, UnsupportedData
from gym_walls.evaluation.derivation import derive, require_derivable, takes_actions
from gym_walls.evaluation.quantities import QUANTITIES
from gym_walls.world.policies import HEADINGS

ROOM = Layout(
    arena=shapely.box(0, 0, 100, 60), zones=[Zone((70, 30), 10, 3)], start=shapely.box(0, 0, 40, 60)
)


@pytest.fixture(autouse=True)
def small_truths(monkeypatch):
    monkeypatch.setattr("gym_walls.oracle.detail.MIN_CELLS", 200)
    monkeypatch.setattr("gym_walls.evaluation.truths.STATES", 2048)


@pytest.fixture(scope="module")
def task():
    return Task(ROOM, 0.9, Drift(0, 0.5))


def tilted(states, actions):
    return states[:, 0] / 10 + 4 * HEADINGS[actions, 0]


def tilted_mean(states):
    """The mean cosine under ``Drift(0, 0.5)`` is a ratio of Bessel functions, I₁(0.5) / I₀(0.5)."""
    return states[:, 0] / 10 + 4 * 0.2424996


@pytest.mark.parametrize("name", QUANTITIES)
def test_the_truth_scores_no_error_and_every_metric_is_given(task, name):
    quantity = QUANTITIES[name]
    scorer = quantity.scorer(task, None, "uniform", 200)
    assert scorer is quantity.scorer(task, None, "uniform", 200)
    assert (scorer is quantity.scorer(task, None, "uniform", 30)) == (name != "ratio")
    scorer = pickle.loads(pickle.dumps(scorer))
    truth = task.expected_return if name == "return" else scorer.values
    scalars = scorer.score_values(truth).scalars()
    assert scalars.keys() == {metric.name for metric in quantity.metrics}
    assert scalars[quantity.error.name] == 0
    shifted = scorer.score_values(truth + 2).scalars()
    assert shifted[quantity.error.name] == pytest.approx(2 if name == "return" else 4)
    assert shifted["bias"] == pytest.approx(2)
    assert 0 < scalars["oracle_error"] < 0.005 * (np.ptp(truth) or 10)


def test_values_are_also_a_return(task):
    def high(states):
        return task.value(states) + 1.5

    for score in (task.score(high), task.score(high, quantity="return")):
        assert score.true_return == task.expected_return
        assert score.estimated_return == pytest.approx(task.expected_return + 1.5)
        assert score.return_error == pytest.approx(1.5)


def test_action_values_are_also_values_and_a_return(task):
    as_value, expected = task.score(tilted), task.score(tilted_mean)
    assert as_value.scalars() == pytest.approx(expected.scalars(), 1e-5, nan_ok=True)
    own, as_return = task.score(tilted, quantity="q"), task.score(tilted, quantity="return")
    assert own.value_msve == pytest.approx(expected.msve, 0.05)
    assert own.estimated_return == as_return.estimated_return == pytest.approx(2.97, abs=0.01)


def test_true_ratios_give_the_return_from_the_data(task):
    data = task.collect(600, 200, behavior="uniform")
    ratios = derive(
        lambda states: task.occupancy_ratio(states, "uniform", 200), "return", task, data, "ratio"
    )
    assert ratios == pytest.approx(task.expected_return, 0.08)


def test_ratios_are_weighted_as_the_datas_states_are(task):
    scorer = task.scorer(quantity="ratio", behavior="uniform", episode_length=30)
    assert scorer.weights @ scorer.values == pytest.approx(1, abs=0.02)
    states = task.collect(2_000, 30, behavior="uniform").states
    assert scorer.weights @ scorer.states == pytest.approx(states.mean(axis=0), 0.03)


def test_successor_features_are_those_of_the_observation():
    task = Task(ROOM, 0, observation="features", observation_size=6)
    assert task.score(lambda seen: seen, quantity="successor").relative_mse < 1e-10
    with pytest.raises(ValueError, match=r"must have shape \(2048, 6\)"):
        task.score(lambda seen: seen[:, 0], quantity="successor")
    with pytest.raises(Diverged, match="predictions reach"):
        task.score(lambda seen: 1e9 * seen, quantity="successor")


def test_intervals_are_scored_for_coverage_and_width(task):
    truth = task.expected_return
    inside = task.score((truth + 1, truth - 1, truth + 2), quantity="return")
    assert (inside.covered, inside.interval_width, inside.bias) == pytest.approx((1, 3, 1))
    assert task.score(np.array([truth, truth + 1, truth + 2]), quantity="return").covered == 0
    alone = task.score(np.float32(0), quantity="return")
    assert np.isnan([alone.covered, alone.interval_width]).all()
    assert alone.return_error == truth


@pytest.mark.parametrize(
    ("estimate", "error", "message"),
    [
        ((1, 2), ValueError, "got 2 numbers"),
        ((1, 3, 2), ValueError, "low <= high"),
        (None, TypeError, "must be a number"),
        ("3", TypeError, "must be a number"),
        (np.nan, Diverged, "not finite"),
        ((1, np.nan, 2), Diverged, "not finite"),
    ],
)
def test_a_bad_return_is_refused(task, estimate, error, message):
    with pytest.raises(error, match=message):
        task.score(estimate, quantity="return")


def test_one_quantity_is_never_scored_as_another_that_it_does_not_give(task):
    for given, wanted in [("value", "ratio"), ("value", "q"), ("return", "value")]:
        with pytest.raises(UnsupportedData, match=f"estimates '{given}'"):
            require_derivable(given, wanted)
    with pytest.raises(UnsupportedData, match="estimates 'q'"):
        task.score(tilted, quantity="ratio")


def test_action_values_are_known_by_their_two_arguments():
    class Module:
        def __call__(self, *arguments): ...
        def forward(self, states, actions): ...

    class Functional(Module):
        def __call__(self, states): ...

    assert takes_actions(tilted)
    assert takes_actions(Module())
    assert not any(map(takes_actions, (Functional(), lambda s, scale=2: s, np.sum, 3.0)))
