"""Times other environments, and prints one JSON object of steps or frames per second.

It runs in the peers' own environment (``make peers``), so it imports nothing of ours.
"""

import json
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np


def per_second(work: Callable[[], object], units: int = 1) -> float:
    """The best of three half-second trials, after a first call that may compile."""
    work()
    rates = []
    for _ in range(3):
        start, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < 0.5:
            work()
            calls += 1
        rates.append(calls * units / elapsed)
    return max(rates)


def single(env_id: str, minigrid_wrapper: str | None = None) -> float:
    env = gymnasium.make(env_id)
    if minigrid_wrapper:
        env = getattr(import_module("minigrid.wrappers"), minigrid_wrapper)(env)
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(500)]

    def run() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return per_second(run, len(actions))


def minigrid_frames() -> float:
    env = gymnasium.make("minigrid:MiniGrid-FourRooms-v0", render_mode="rgb_array")
    env.reset(seed=0)
    return per_second(env.render)


def ratinabox() -> float:
    package = import_module("ratinabox")
    return per_second(package.Agent(package.Environment()).update)


def envpool(count: int = 256) -> float:
    envs = import_module("envpool").make_gymnasium("PointMaze_UMaze-v3", num_envs=count)
    envs.reset()
    actions = np.random.default_rng(0).uniform(-1, 1, (count, 2))
    return per_second(lambda: envs.step(actions), count)


def gymnax(count: int = 4096, steps: int = 100) -> float:
    jax = import_module("jax")
    env, params = import_module("gymnax").make("PointRobot-misc")
    keys = jax.random.split(jax.random.PRNGKey(0), (steps, count))
    states = jax.vmap(env.reset, (0, None))(keys[0], params)[1]
    actions = jax.random.uniform(keys[0, 0], (count, 2), minval=-0.1, maxval=0.1)

    def step(state: Any, key: Any) -> tuple[Any, Any]:
        _, state, reward, *_ = jax.vmap(env.step, (0, 0, 0, None))(key, state, actions, params)
        return state, reward

    run = jax.jit(lambda state: jax.lax.scan(step, state, keys))
    return per_second(lambda: jax.block_until_ready(run(states)), count * steps)


if __name__ == "__main__":
    rates = {
        "PointMaze_UMaze-v3": single("gymnasium_robotics:PointMaze_UMaze-v3"),
        "MiniGrid-FourRooms-v0": single("minigrid:MiniGrid-FourRooms-v0"),
        # The quicker of its two picture observations: the agent's own view, 56 × 56.
        "Minigrid pictures": single("minigrid:MiniGrid-FourRooms-v0", "RGBImgPartialObsWrapper"),
        "RatInABox": ratinabox(),
        "envpool": envpool(),
        "gymnax": gymnax(),
        "frames": minigrid_frames(),
    }
    print(json.dumps(rates))
