import os
import shutil
import subprocess
import sys
from pathlib import Path

import gym_walls
import gym_walls_baselines

ROOT = Path(__file__).parents[1]


def run_python(code, **options):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_importing_loads_nothing_heavy():
    loaded = run_python("import sys, gym_walls, gym_walls_baselines; print(*sys.modules)")
    assert not {"numba", "torch", "pandas", "matplotlib", "scipy", "shapely"} & set(loaded)
    code = "import sys; from gym_walls_baselines import LSTD, LearnedModel; print(*sys.modules)"
    assert "torch" not in run_python(code)


def test_every_public_name_loads():
    for package in (gym_walls, gym_walls_baselines):
        for name in package.__all__:
            assert getattr(package, name) is not None


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # A file in place of each cache folder stops root too, which permissions would not.
    package = tmp_path / "gym_walls"
    shutil.copytree(ROOT / "gym_walls", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    code = """
import gymnasium, gym_walls
env = gymnasium.make("WallsSShape-v0")
env.reset(options={"start": (50, 50)})
print(gym_walls.__file__, *env.step(0)[0])
"""
    printed = run_python(code, cwd=tmp_path, env=environment | {"HOME": str(tmp_path / "home")})
    assert printed == [str(package / "__init__.py"), "70.0", "50.0"]
    assert not list(tmp_path.rglob("*.nbi"))
