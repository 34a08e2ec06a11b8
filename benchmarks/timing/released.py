"""The last release as a peer: it is installed apart, and uses this environment's libraries."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ..options import REPOSITORY

RELEASE, COMMIT = "gym-walls 0.1.0", "aa660ae"
FOLDER = REPOSITORY / "results" / "released" / COMMIT


@cache
def released_packages() -> Path:
    """A folder with the release's packages and entry points, to put first on ``PYTHONPATH``."""
    packages = FOLDER / "packages"
    if not packages.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=FOLDER) as scratch:
            archive, built = Path(scratch, "source.tar.gz"), Path(scratch, "built")
            subprocess.run(["git", "archive", "-o", archive, COMMIT], cwd=REPOSITORY, check=True)
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
            subprocess.run(
                [*install, "--no-build-isolation", "--target", built, archive], check=True
            )
            built.rename(packages)
    return packages
