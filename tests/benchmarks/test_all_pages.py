from importlib import import_module

import pytest

from benchmarks import __main__ as command
from benchmarks.options import REPOSITORY


def test_every_page_is_tried_though_one_fails(monkeypatch, tmp_path):
    written = []
    for name in command.PACKAGES:
        page = import_module(f"benchmarks.{name}.__main__")
        monkeypatch.setattr(page, "main", lambda quick, out, name=name: written.append(name))
    monkeypatch.setattr("benchmarks.choices.__main__.main", lambda quick, out: 1 / 0)
    monkeypatch.setattr(command.leaderboard, "publish", lambda _: written.append("leaderboard"))
    with pytest.raises(ValueError, match=r"not written: choices$"):
        command.main(out=tmp_path)
    templates = {path.parent.name for path in REPOSITORY.glob("benchmarks/*/page.md.jinja")}
    assert set(written) == templates - {"choices", "timing"}
