"""Every baseline on worlds with observations, noise and thin walls."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import pytest
import shapely
from scipy.linalg import subspace_angles
from scipy.spatial import KDTree

from gym_walls import Layout, Task, Zone
from gym_walls.evaluation.contracts import UnsupportedData, layout_argument
from gym_walls_baselines import (
    LSTD,
    MC,
    TD,
    AdaptiveTD,
    Laplacian,
    LearnedModel,
    MCOracleEmbedding,
    OracleEmbedding,
    RandomEncoder,
    SuccessorFeatures,
    TDLambda,
    TDOracleEmbedding,
    TimeProximity,
)
from gym_walls_baselines.linear.features import Tiles
from gym_walls_baselines.linear.landmarks import Landmarks, farthest_first
from gym_walls_baselines.observations import PrincipalComponents, Visits
from gym_walls_baselines.training import Run

ROOM = Layout(shapely.box(0, 0, 100, 80), zones=[Zone((25, 25), 20, 1)])
POSITIONS = np.random.default_rng(0).uniform(1, (99, 79), (200, 2))
QUICK = {"updates": 80, "learning_rate": 0.01, "batch_size": 64}


def cube(positions):
    return np.sin(positions[:, :, None, None] / 70 + np.arange(6).reshape(2, 3))


@cache
def true_values():
    return Task(ROOM, gamma=0.5).value(POSITIONS)


@cache
def world(observation):
    """A dataset, the observations at POSITIONS, and their values."""
    task = Task(ROOM, gamma=0.5, observation=observation)
    return task.collect(40, 50, seed=1000), task.observe(POSITIONS), true_values()


@pytest.mark.parametrize("observation", ["rays", "pixels", cube])
@pytest.mark.parametrize(
    "method",
    [
        MC(**QUICK),
        TDLambda(**QUICK),
        AdaptiveTD(**QUICK),
        TD(**QUICK, embedding=SuccessorFeatures(**QUICK | {"updates": 40})),
        TD(**QUICK, embedding=TimeProximity(**QUICK | {"updates": 40}, classifier="mlp")),
        TD(**QUICK, embedding=Laplacian(updates=10)),
        MC(**QUICK | {"updates": 150}, embedding=RandomEncoder(widen_to=64, embedding_layers=(2,))),
        LSTD(),
    ],
    ids=lambda method: (getattr(method, "embedding", None) or method).name,
)
def test_each_method_beats_the_best_constant(method, observation):
    data, observations, truth = world(observation)
    predict = pickle.loads(pickle.dumps(method(data, 1000)))
    assert np.mean((predict(observations) - truth) ** 2) < 0.8 * truth.var()
    assert not {"states", "next_states"} & vars(data).keys()  # which the dataset would keep


def test_a_network_can_be_given_every_pixel():
    data, pictures, truth = world("pixels")
    predict = TD(updates=150, components=None)(data, 1000)
    assert predict.network.tensors[0].shape == (20, pictures[0].size)
    assert np.mean((predict(pictures) - truth) ** 2) < 0.4 * truth.var()
    with pytest.raises(ValueError, match=r"must have shape \(n, 36, 36, 1\)"):
        predict(np.zeros((3, 2)))


@pytest.mark.parametrize("components", [None, 64])
@pytest.mark.parametrize("scaling", ["standard", "unit"])
def test_a_rarely_lit_pixel_is_not_magnified(scaling, components):
    task = Task(ROOM, observation="pixels")
    data = task.collect(3, 60, seed=1000)  # most pixels are lit once or never
    run, rows = Run(data, 0, {}, None, scaling, components), np.arange(len(data))
    everywhere = run.inputs(world("pixels")[1])
    lengths = np.linalg.norm(everywhere - run.states(rows).mean(axis=0), axis=1)
    assert lengths.max() < 1.5 * np.linalg.norm(run.states(rows).std(axis=0))
    np.testing.assert_allclose(run.states(rows, 1), run.inputs(data.next_states), atol=1e-6)


@pytest.mark.parametrize("components", [None, 64])
def test_training_holds_no_bulk_copy_of_the_pictures(components):
    def peak(episodes):
        data = Task(ROOM, observation="pixels").collect(episodes, 500, seed=1000)
        tracemalloc.start()
        TD(updates=1, components=components)(data, 0)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    few, many = peak(10), peak(50)
    assert many < 150e6 and (many - few) / 20_000 < 36 * 36


def test_a_run_on_observations_does_not_depend_on_its_stack():
    datasets = [world(kind)[0] for kind in ("features", "pixels", "rays")]
    td, pictures = TD(updates=12, batch_size=2048), world("pixels")[1]  # blocks of 4 updates
    stacked = td.fit_many(datasets, [1, 2, 3])[1]
    np.testing.assert_allclose(stacked(pictures), td(datasets[1], 2)(pictures), atol=1e-4)


def test_principal_components_agree_with_an_exact_decomposition():
    visits = Visits(world("features")[0])
    sample = visits.sample().astype(float)
    exact = np.linalg.svd((sample - sample.mean(0)) / sample.std(0), full_matrices=False)[0]
    assert subspace_angles(PrincipalComponents.of(visits, 8)(sample), exact[:, :8]).max() < 0.05


def test_a_large_pictures_components_still_tell_where_the_agent_is():
    task = Task("two-room", observation="pixels", observation_size=84)
    data, positions = task.collect(200, 10), task.collect_positions(200, 10).states
    points = PrincipalComponents.of(Visits(data), 64)(data.states)
    nearest = KDTree(points[:1800]).query(points[1800:])[1]
    assert np.linalg.norm(positions[nearest] - positions[1800:], axis=1).max() < 60


def test_landmark_weights_are_continuous_and_sum_to_one():
    centres = farthest_first(np.repeat(np.random.default_rng(0).random((30, 3)), 2, axis=0), 50)
    assert len(np.unique(centres, axis=0)) == len(centres) == 30
    rows = Landmarks(centres)(np.linspace((0, 0, 0), (1, 1, 1), 5000)).toarray()
    assert rows.sum(axis=1) == pytest.approx(1)
    assert np.abs(np.diff(rows, axis=0)).max() < 0.05
    assert Landmarks(centres)(centres).argmax(axis=1).tolist() == list(range(30))


@pytest.mark.parametrize(
    "method", [LSTD(), TD(updates=2), TD(updates=2, embedding=SuccessorFeatures(updates=2))]
)
@pytest.mark.parametrize("observation", ["pixels", lambda positions: 0 * positions[:, :1]])
def test_one_transition_or_a_constant_observation_gives_finite_values(method, observation):
    task = Task(ROOM, observation=observation)
    for length in (1, 200):
        data = task.collect(1, length, seed=1000)
        assert np.isfinite(method(data, 0)(task.observe([(5, 5), (90, 70)]))).all()


@pytest.mark.parametrize(
    "method",
    [
        MCOracleEmbedding(),
        TDOracleEmbedding(),
        LearnedModel(),
        LSTD(features="tiles"),
        LSTD(features="radial"),
        LSTD(features=OracleEmbedding()),
        LSTD(size=10),
    ],
)
def test_a_method_that_needs_positions_refuses_even_two_other_numbers(method):
    data = Task(ROOM, observation="rays", observation_size=2).collect(2, 20, seed=1000)
    with pytest.raises(UnsupportedData, match="positions"):
        method(data, 0, **layout_argument(method, ROOM))


@pytest.mark.parametrize(
    "noise", [{"heading_noise": 1}, {"heading_noise": 20}, {"reward_noise": 1e-3}]
)
@pytest.mark.parametrize("blocked", [True, False])
def test_the_learned_model_refuses_noise(noise, blocked):
    data = Task(ROOM, **noise).collect(200, 3, seed=1000)
    stops = (data.states == data.next_states).all(axis=1).reshape(200, 3).any(axis=1)
    with pytest.raises(UnsupportedData, match="the model needs"):
        LearnedModel()(data if blocked else data.select(~stops), 0)


def test_returns_carry_no_value_into_a_sealed_room():
    data = Task("two-room-thin").collect(100, 100, seed=1000)
    sealed = data.states[:, 1] > 170
    assert data.rewards.any() and sealed.any()
    for method, column in [
        (MC(), "returns"),
        (MC(tail="zero"), "returns"),
        (TDLambda(), "rewards"),
    ]:
        assert not method.columns(data)[column][sealed].any()
    value = LSTD(features=lambda data, seed: Tiles((0, -10, 400, 310), 20), ridge=0)(data, 0)
    assert np.abs(value(data.states[sealed])).max() < 1e-3


@pytest.mark.parametrize("dimensions", [1, 2, 9])
def test_each_landmark_is_the_farthest_from_those_before_it(dimensions):
    points = np.random.default_rng(dimensions).normal(size=(300, dimensions))
    chosen = farthest_first(points, 60)
    gaps = np.minimum.accumulate(np.linalg.norm(points - chosen[:, None], axis=2))
    np.testing.assert_array_equal(chosen[1:], points[gaps[:-1].argmax(axis=1)])
