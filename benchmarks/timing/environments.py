"""Start-up, stepping and rendering, beside other environments."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
import psutil
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_walls import Layout, Task, generate_layout
from gym_walls.adapters.sb3 import WallsVecEnv
from gym_walls_baselines import TD

from .measures import Findings, allocated, best, from_peer, in_new_process

WALLS = "WallsSShape-v0"
FIRST_STEP = f"env = gymnasium.make('gym_walls:{WALLS}'); env.reset(); env.step(0)"
NOISE = {"heading_noise": 20, "reward_noise": 5}
# Training for longer takes no more memory.
PIXEL_STUDY = """
import sys
from gym_walls import Layout, Task, benchmark
from gym_walls_baselines import TD
task = Task("s-shape", observation="pixels")
table = benchmark([TD(updates=1000)], [task], 10, 100, 500, out=sys.argv[1], workers=2)
assert (table.status == "ok").all()
"""


def start_up(found: Findings, seed: int) -> None:
    del seed  # nothing here depends on a layout
    alone = min(in_new_process("", "import gymnasium")[0] for _ in range(5))
    added = min(in_new_process("import gymnasium", "import gym_walls")[0] for _ in range(5))
    found.at_most("`import gym_walls`, added to `import gymnasium`", 100 * added / alone, 20, "%")
    found.time("`import gymnasium`", alone)
    found.time("`import gym_walls` after it", added)
    ask = [sys.executable, "-m", "gym_walls", "--help"]
    found.time("`gym-walls --help`", best(lambda: subprocess.run(ask, capture_output=True)))
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for state in ("cold", "warm"):
            seconds, _ = in_new_process("import gymnasium", FIRST_STEP, env=environment)
            found.time(f"Make, reset and first step, {state} compile cache", seconds)


def stepping(found: Findings, seed: int) -> None:
    maze = generate_layout(seed, rooms=135, size=(1200, 1000), door_width=30)
    segments = f"a new maze of {len(maze.segments):,} segments"
    ours, cartpole = _single_rate(WALLS), _single_rate("CartPole-v1")
    found.at_least("Single env over CartPole-v1", ours / cartpole, 3)
    found.rate("Single env", ours)
    found.rate(f"Single env, {segments}", _single_rate("Walls-v0", layout=maze))
    found.time("Single env, `reset()`", best(gymnasium.make(WALLS).reset))

    rates = {count: _vector_rate(WALLS, count) for count in (1, 16, 4096, 100_000, 1_000_000)}
    native, in_maze = _vector_rate("CartPole-v1", 4096), _vector_rate("Walls-v0", 4096, layout=maze)
    found.at_least("4,096 envs over native vector CartPole", rates[4096] / native, 3)
    found.at_least(f"4,096 envs on {segments}, over s-shape", in_maze / rates[4096], 0.25)
    margins = [rates[n] / _vector_rate(WALLS, n, vectorization_mode="sync") for n in (1, 16, 4096)]
    found.at_least("Vector env over `SyncVectorEnv`, worst of 1, 16 and 4,096", min(margins), 1)
    found.at_most("Ten times the envs (to a million): time", 10 * rates[10**5] / rates[10**6], 12)
    memory = [allocated(partial(_make_and_step, count)) for count in (10**5, 10**6)]
    found.at_most("Ten times the envs: memory", memory[1] / memory[0], 12)
    for count, rate in rates.items():
        found.rate(f"Vector env of {count:,}", rate)
    found.rate(f"Vector env of 4,096, {segments}", in_maze)
    found.time("Vector env of 4,096, `reset()`", best(gymnasium.make_vec(WALLS, 4096).reset))

    for_sb3 = _rate(WallsVecEnv(256, "s-shape"), 256, 360)
    dummy = _rate(DummyVecEnv([partial(gymnasium.make, WALLS)] * 256), 256, 360)
    found.at_least("`WallsVecEnv` of 256 over `DummyVecEnv`", for_sb3 / dummy, 20)
    found.rate("`WallsVecEnv` of 256", for_sb3)

    env = gymnasium.make(WALLS, render_mode="rgb_array")
    env.reset(seed=seed)
    for _ in range(100):
        env.step(env.action_space.sample())
    frames, peers = 1 / best(env.render), from_peer("environments.py")
    found.at_least(
        "Frames (800 × 608) over Minigrid's (608 × 608)", frames / peers["Minigrid frames"], 2
    )
    found.rate("Frames", frames)
    _harder_worlds(found, maze, cartpole, native, peers)
    peers = {"CartPole-v1": cartpole, "native vector CartPole, 4,096 envs": native} | peers
    for name, rate in peers.items():
        found.rate(f"Peer: {name}", rate)


def _harder_worlds(
    found: Findings, maze: Layout, cartpole: float, native: float, peers: dict[str, float]
) -> None:
    noisy, many = _single_rate(WALLS, **NOISE), _vector_rate(WALLS, 4096, **NOISE)
    found.at_least("Single env with both noises, over CartPole-v1", noisy / cartpole, 2)
    found.at_least("4,096 envs with both noises, over native vector CartPole", many / native, 2)
    found.rate("Single env with both noises", noisy)
    found.rate("Vector env of 4,096 with both noises", many)
    rates = {kind: _single_rate(WALLS, observation=kind) for kind in ("rays", "features", "pixels")}
    grid, pictures = peers["MiniGrid-FourRooms-v0"], peers["Minigrid pictures"]
    found.at_least("Single env with 16 rays, over Minigrid's default", rates["rays"] / grid, 5)
    found.at_least(
        "Single env with pixels, over Minigrid's pictures", rates["pixels"] / pictures, 5
    )
    for kind, rate in rates.items():
        found.rate(f"Single env with {kind}", rate)
    in_maze = _single_rate("Walls-v0", layout=maze, observation="rays")
    found.rate(f"Single env with rays, a new maze of {len(maze.segments):,} segments", in_maze)


def pixel_study(found: Findings, seed: int) -> None:
    with TemporaryDirectory() as folder:
        peak = _peak_of_all_processes([sys.executable, "-c", PIXEL_STUDY, folder])
    what = "`TD` on pixels, 10 seeds × 100 × 500 steps on 2 workers: peak over all processes"
    found.at_most(what, peak / 1e9, 2, " GB")
    task = Task(generate_layout(seed), observation="pixels")

    def fit(episodes: int) -> None:
        TD(updates=10, compile=False)(task.collect(episodes, 500), 0)

    fit(1)
    found.tenfold(
        "pictures (to 500,000), collected and fitted", *(partial(fit, n) for n in (100, 1000))
    )


def _peak_of_all_processes(command: list[str]) -> int:
    """The most resident bytes at once, over a command and its descendants, sampled every 20 ms."""
    process, peak = psutil.Popen(command), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"the study failed with status {process.returncode}")
    return peak


def _single_rate(env_id: str, **options: Any) -> float:
    env: Any = gymnasium.make(env_id, **options)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=20_000).tolist()

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return len(actions) / best(run)


def _vector_rate(env_id: str, count: int, **options: Any) -> float:
    envs: Any = gymnasium.make_vec(env_id, count, **options)
    steps = 5 if count > 16 and options.get("vectorization_mode") else None
    return _rate(envs, count, envs.single_action_space.n, steps)


def _rate(envs: Any, count: int, choices: int, steps: int | None = None) -> float:
    """Steps a second. Small envs run past the time limit, so that resets are counted."""
    steps = steps or (2001 if count <= 4096 else 10)
    actions = np.random.default_rng(0).integers(choices, size=(min(steps, 64), count))
    step: Callable[[Any], Any] = envs.step
    envs.reset()

    def run() -> None:
        for index in range(steps):
            step(actions[index % len(actions)])

    return count * steps / best(run)


def _make_and_step(count: int) -> None:
    envs = gymnasium.make_vec(WALLS, count)
    envs.reset()
    envs.step(np.zeros(count, dtype=np.int64))
