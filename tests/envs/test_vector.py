import pickle

import gymnasium
import numpy as np
import pytest
import shapely
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from gym_walls import Layout, Zone
from gym_walls.envs.vector import WallsVectorEnv
from gym_walls.world.published import MAP_OF_ID

ENDING = Layout(
    shapely.box(0, 0, 120, 90),
    [shapely.LineString([(40, 0), (55, 60)])],
    [Zone((90, 30), 15, 1, terminal=True), Zone((30, 60), 20, -2)],
)

HARD = {"heading_noise": 40, "reward_noise": 5, "observation": "pixels"}


def pair(mode=AutoresetMode.NEXT_STEP, **options):
    options |= {"num_envs": 5, "layout": ENDING, "max_episode_steps": 9}
    native = gymnasium.make_vec("Walls-v0", autoreset_mode=mode, **options)
    reference = gymnasium.make_vec(
        "Walls-v0", vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **options
    )
    assert isinstance(native, WallsVectorEnv)
    return native, reference


def assert_same(got, wanted):
    for mine, theirs in zip(got[:-1], wanted[:-1], strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)
    np.testing.assert_equal(*({k: list(v) for k, v in r[-1].items()} for r in (got, wanted)))


@pytest.mark.parametrize("seed", [3, 2**64 - 2, [5, 0, 2**70, 5, 9]])
@pytest.mark.parametrize(
    "settings", [{}, {"continuous": True}, HARD, {"reward_noise": 1, "observation": np.sin}]
)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_equals_sync_vector_env(mode, settings, seed):
    native, reference = pair(mode, **settings)
    assert native.metadata["autoreset_mode"] is mode
    assert native.action_space == reference.action_space
    assert native.observation_space == reference.observation_space
    assert_same(native.reset(seed=seed), reference.reset(seed=seed))
    native.action_space.seed(0)
    endings = np.zeros(2)
    for time in range(120):
        actions = native.action_space.sample()
        result = native.step(actions)
        assert_same(result, reference.step(actions))
        endings += result[2].sum(), result[3].sum()
        mask = (result[2] | result[3]) & (mode is AutoresetMode.DISABLED)
        mask[1] |= time % 17 == 0
        for array in result[:4]:
            array[:] = 1  # nothing that was returned is still in use
        if mask.any():
            seeds = [None, time, None, None, None]
            options = {"reset_mask": mask}
            got = native.reset(seed=seeds, options=options)
            assert_same(got, reference.reset(seed=seeds, options=options))
    assert endings.all()


@pytest.mark.parametrize("env_id", MAP_OF_ID)
def test_every_id_has_a_native_vector_env_that_equals_sync(env_id):
    native, reference = (
        gymnasium.make_vec(
            env_id, 2, mode, max_episode_steps=9, heading_noise=5, observation="rays"
        )
        for mode in (None, "sync")
    )
    assert_same(native.reset(seed=1), reference.reset(seed=1))
    for actions in np.random.default_rng(0).integers(360, size=(30, 2)):
        assert_same(native.step(actions), reference.step(actions))


def test_frames_equal_those_of_single_envs():
    native, reference = pair(render_mode="rgb_array")
    for envs in (native, reference):
        envs.reset(seed=0)
        for time in range(13):
            envs.step(np.arange(5) * 70 + time)
    assert isinstance(native.render(), tuple)
    for mine, theirs in zip(native.render(), reference.render(), strict=True):
        assert np.array_equal(mine, theirs)


@pytest.mark.parametrize(("limit", "truncations"), [(None, [2000]), (-1, []), (1500, [1500])])
def test_it_truncates_as_make_does(limit, truncations):
    envs = gymnasium.make_vec(
        "WallsSShape-v0", 2, max_episode_steps=limit, disable_env_checker=True
    )
    envs.reset()
    assert [time for time in range(1, 2100) if envs.step([0, 1])[3].all()] == truncations
    assert WallsVectorEnv.metadata is not envs.metadata


def test_bad_calls_raise_and_change_nothing():
    envs = gymnasium.make_vec("WallsSShape-v0", 2, max_episode_steps=1, autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(options={"start": [(50, 50), (60, 60)]})
    for actions in ([0, 360], [-1, 0], [0], [[0], [0]], [0.0, 1.0], np.uint64([0, 2**63])):
        with pytest.raises(ValueError, match="action"):
            envs.step(actions)
    for arguments in ({"seed": [1]}, {"seed": -1}, {"options": {"reset_mask": np.array([0, 1])}}):
        with pytest.raises(ValueError, match=r"seed|reset_mask"):
            envs.reset(**arguments)
    assert envs.step(np.int32([0, 90]))[0].tolist() == [[70, 50], [60, 80]]
    with pytest.raises(ResetNeeded, match="env 0 has ended"):
        envs.step([0, 0])


def test_a_pickle_continues_identically():
    envs, _ = pair(**HARD)
    envs.reset(), envs.step(np.arange(5))
    twin = pickle.loads(pickle.dumps(envs))
    for time in range(40):
        assert_same(twin.step(np.arange(5) + 8 * time), envs.step(np.arange(5) + 8 * time))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_worker_processes_step_it_too(context):
    native = gymnasium.make_vec("WallsSShape-v0", 2)
    native.reset(seed=0)
    workers = gymnasium.make_vec("gym_walls:WallsSShape-v0", 2, "async", {"context": context})
    workers.reset(seed=0)
    assert_same(native.step(np.array([5, 200])), workers.step(np.array([5, 200])))
    workers.close()
