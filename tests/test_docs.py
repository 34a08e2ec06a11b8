"""Runs the code in the README and the manual, and checks that the reference is complete.

``make docs`` checks the manual's links.
"""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import griffe
import pytest

from gym_walls.runner.methods.discovery import registered_evaluators
from gym_walls.runner.tracks.definitions import TRACKS

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"
OUTSIDE_THE_MANUAL = sorted(ROOT.glob("*.md"))
PAGES = [*OUTSIDE_THE_MANUAL, *sorted((ROOT / "docs").rglob("*.md"))]
PUBLIC_PACKAGES = [
    "gym_walls",
    "gym_walls.adapters.sb3",
    "gym_walls.study.report",
    "gym_walls_baselines",
    "gym_walls_baselines.embeddings",
    "gym_walls_baselines.theory",
    "gym_walls_baselines.tracking",
    "gym_walls_baselines.training",
]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [p for p in PAGES if python_blocks(p)], ids=page_name)
def test_the_code_on_a_page_runs(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(python_blocks(page)), "utf-8")
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", OUTSIDE_THE_MANUAL, ids=page_name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_is_in_the_reference_with_a_docstring(tmp_path):
    (tmp_path / "gym_walls_baselines").symlink_to(ROOT / "baselines")
    loader = griffe.GriffeLoader(search_paths=[ROOT, tmp_path])
    loader.load("gym_walls", try_relative_path=False)
    loader.load("gym_walls_baselines", try_relative_path=False)
    source = loader.modules_collection

    pages = "\n".join(page.read_text("utf-8") for page in REFERENCE.glob("api/*.md"))
    shown = {source[path].canonical_path for path in re.findall(r"^::: (\S+)", pages, re.MULTILINE)}
    public = {
        source[f"{package}.{name}"].canonical_path
        for package in PUBLIC_PACKAGES
        for name in import_module(package).__all__
    }
    assert public - shown == set()

    # The reference leaves out a member that has no docstring.
    members = {
        member.canonical_path
        for owner in ("gym_walls.Task", "gym_walls.Dataset")
        for name, member in source[owner].members.items()
        if not name.startswith("_") and (member.is_function or "property" in member.labels)
    }
    assert {path for path in shown | members if not source[path].docstring} == set()


@pytest.mark.parametrize(
    ("page", "names"), [("baselines.md", registered_evaluators()), ("tracks.md", TRACKS)]
)
def test_a_table_has_a_row_for_each_name(page, names):
    rows = re.findall(r"^\| \[?`([^`]+)`", (REFERENCE / page).read_text("utf-8"), re.MULTILINE)
    assert sorted(rows) == sorted(names)
