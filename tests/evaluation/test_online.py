"""Online scoring, as a user with a learner of their own meets it."""

import numpy as np
import pytest
import shapely
import torch

from gym_walls.evaluation.contracts import Diverged
from gym_walls.evaluation.online import Stream
from gym_walls.evaluation.task import Task
from gym_walls.world.layouts.layout import Layout, Zone
from gym_walls.world.policies import Drift

SHORT = {"episodes": 4, "episode_length": 50}


@pytest.fixture(scope="module")
def task():
    zones = [Zone((30, 30), 10, 3), Zone((70, 40), 6, 1, terminal=True)]
    return Task(Layout(shapely.box(0, 0, 90, 60), zones=zones), gamma=0.9)


class Recorder:
    """Predicts the number of steps that it has seen."""

    def __init__(self):
        self.asked, self.seen = [], []

    def predict(self, states):
        self.asked.append(states.copy())
        return np.full(len(states), len(self.seen))

    def update(self, transition):
        self.seen.append(transition)


class Fixed:
    def __init__(self, predict):
        self.predict = predict

    def update(self, transition):
        pass


def test_each_state_is_scored_before_it_is_learned_from(task):
    learner, data = Recorder(), task.collect(**SHORT, seed=3)
    score = task.score_online(learner, **SHORT, seed=3)
    errors = np.arange(len(data)) - task.value(data.states)
    np.testing.assert_array_equal(np.concatenate(learner.asked), data.states)
    assert score.online_msve == pytest.approx(np.mean(errors**2))
    assert score.bias == pytest.approx(errors.mean())
    assert score.by_episode == pytest.approx(
        {episode: np.mean(errors[data.episode_ids == episode] ** 2) for episode in range(4)}
    )


def test_transitions_are_the_datasets_rows(task):
    settings = {"episodes": 14, "episode_length": 20, "behavior": Drift(0, 0.5)}
    learner, data = Recorder(), task.collect(**settings)
    task.score_online(learner, **settings)
    assert data.terminated.any() and data.truncated.any() and not data.on_policy
    for name in ("state", "action", "reward", "next_state", "ratio", "terminated", "truncated"):
        column = getattr(data, name if name.endswith("ted") else name + "s")
        np.testing.assert_array_equal([getattr(step, name) for step in learner.seen], column)
    assert [step.discount for step in learner.seen] == list(np.where(data.terminated, 0, 0.9))


def test_the_truth_scores_zero_and_an_offset_its_square(task):
    assert task.score_online(Fixed(task.value), **SHORT).online_msve == pytest.approx(0)
    column = Fixed(lambda states: torch.tensor(task.value(states) + 2, requires_grad=True)[:, None])
    assert task.score_online(column, **SHORT).online_msve == pytest.approx(4)


def test_unscored_steps_are_still_learned_from(task):
    learner, data = Recorder(), task.collect(episodes=30, episode_length=10)
    score = task.score_online(learner, episodes=30, episode_length=10, warmup=5, every=10)
    assert len(learner.seen) == len(data)
    assert len(score.steps) == np.ceil((data.episode_ids >= 5).sum() / 10)
    assert score.episode_ids.min() >= 5
    assert len(set(data.timesteps[score.steps])) > 5
    np.testing.assert_array_equal(score.predictions, score.steps)


def test_a_learner_that_edits_its_inputs_spoils_nothing(task):
    class Scribbler(Recorder):
        def predict(self, states):
            states /= 400
            return super().predict(states)

        def update(self, transition):
            transition.state[:] = transition.next_state[:] = 0
            super().update(transition)

    stream = Stream(task, **SHORT)
    assert (
        stream.score(Scribbler()).online_msve == task.score_online(Recorder(), **SHORT).online_msve
    )
    np.testing.assert_array_equal(stream.data.states, task.collect(**SHORT).states)


@pytest.mark.parametrize(
    ("learner", "options", "error", "cause"),
    [
        (Recorder, {}, TypeError, "its class"),
        (np.sum, {}, TypeError, "no predict method"),
        (Fixed(lambda states: states), {}, ValueError, "shape"),
        (Fixed(lambda states: None), {}, ValueError, "got None"),
        (Fixed(lambda states: [np.nan]), {}, Diverged, "after 0 updates"),
        (Fixed(lambda states: [1e200]), {}, Diverged, "far outside"),
        (Recorder(), {"warmup": 4}, ValueError, "leaves none"),
        (Recorder(), {"every": 0}, ValueError, "every must"),
        (Recorder(), {"steps": 5}, TypeError, "steps"),
    ],
)
def test_faults_are_named(task, learner, options, error, cause):
    with pytest.raises(error, match=cause):
        task.score_online(learner, **SHORT, **options)
