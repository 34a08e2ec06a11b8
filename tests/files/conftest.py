from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def stored():
    """The folder of files that every later version must open."""
    return Path(__file__).parent / "stored"


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A file that each example of a property test overwrites."""
    return tmp_path_factory.mktemp("fuzz") / "input"
