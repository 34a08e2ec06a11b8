"""The stored results are those of today's baselines, and only what has changed is run again."""

import json
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
import torch

from benchmarks.leaderboard import page, selection, track_results
from benchmarks.leaderboard.probe import differences, probe
from benchmarks.leaderboard.records import shipped_baselines
from gym_walls.runner import stored
from gym_walls.runner.tracks.definitions import TRACKS
from gym_walls_baselines import TD

SAMPLE = replace(TRACKS["scarce"], tasks=TRACKS["scarce"].tasks[:1], seeds=(0, 1))
FOLDERS = {stored.FOLDER: shipped_baselines("value", "q"), selection.FOLDER: selection.estimators()}


@pytest.mark.parametrize("name", sorted({name for names in FOLDERS.values() for name in names}))
def test_no_baseline_has_changed_since_its_results_were_stored(name):
    folders = [folder for folder, baselines in FOLDERS.items() if name in baselines]
    now = probe(FOLDERS[folders[0]][name])
    assert any(now["estimates"].values()), "it refuses every dataset, so no change would show"
    for folder in folders:
        before = json.loads((folder / f"{name}.json").read_bytes())["probe"]
        assert not differences(before, now), "run python -m benchmarks.leaderboard"
        assert before["estimates"].keys() == now["estimates"].keys()


def test_each_file_belongs_to_a_baseline():
    for folder, baselines in FOLDERS.items():
        assert {path.stem for path in folder.iterdir()} == set(baselines)


class Huber(TD):
    def loss(self, model, batch):
        error = self.target(model, batch).detach() - model.value(batch.states)
        return batch.ratios * torch.where(error.abs() < 1, error**2, 2 * error.abs() - 1)


class NoRatios(TD):
    def loss(self, model, batch):
        return super().loss(model, batch) / batch.ratios


class BootstrapsAtTermination(TD):
    def columns(self, data):
        return super().columns(data) | {"discounts": np.full(len(data), data.gamma)}


class Reworded(TD):
    def loss(self, model, batch):
        error = model.value(batch.states) - self.target(model, batch).detach()
        return error * error * batch.ratios


@pytest.mark.parametrize(
    "edited", [Huber(), NoRatios(), BootstrapsAtTermination(), TD(updates=39_000), Reworded()]
)
def test_the_probe_notices_a_changed_loss_or_default_and_not_a_rewording(edited):
    assert bool(differences(probe(TD()), probe(edited))) != isinstance(edited, Reworded)


@dataclass(frozen=True)
class Flat:
    quantity: ClassVar[str] = "value"
    level: float = 1.0

    def __call__(self, data, seed):
        if self.level < 0 and seed == 1:
            raise RuntimeError("broken")
        return lambda states: np.full(len(states), self.level)


def test_only_a_changed_baseline_or_track_is_run_again(tmp_path, capsys):
    path, other = tmp_path / "flat.json", replace(SAMPLE, name="other", episodes=2)

    def update(baseline, *tracks):
        track_results.update(path, baseline, tracks, workers=0)
        return capsys.readouterr().err.partition("Running flat on ")[2].strip()

    assert [update(Flat(), SAMPLE), update(Flat(), SAMPLE)] == ["scarce", ""]
    assert update(Flat(), SAMPLE, other) == "other"
    assert update(Flat(), SAMPLE, replace(other, seeds=(0, 1, 2))) == "other"
    assert update(Flat(2), SAMPLE, other) == "scarce, other"
    (results,) = json.loads(path.read_bytes())["tracks"]["scarce"]["tasks"].values()
    msve = track_results._section(SAMPLE, False).cases[0].task.score(Flat(2)(None, 0)).msve
    assert results["runs"]["msve"] == pytest.approx([msve] * 2, rel=1e-5)

    before = path.read_bytes()
    with pytest.raises(ValueError, match="seed 1: RuntimeError: broken"), pytest.warns(UserWarning):
        update(Flat(-1), SAMPLE)
    assert path.read_bytes() == before


def test_a_ladders_runs_are_kept_until_its_returns_change(tmp_path, capsys):
    (task,) = (case.task for case in track_results._section(SAMPLE, False).cases)
    ladder, path = selection.Ladder(episodes=2, seeds=1), tmp_path / "flat.json"
    vars(ladder)["tasks"] = [task]
    for _ in range(2):
        selection.update(path, Flat(), ladder, 0)
    first = selection.stored_runs(path, ladder)
    assert capsys.readouterr().err.count("Running") == 1
    assert first.return_error[0] == pytest.approx(task.expected_return - 1, rel=1e-5)
    ladder.returns[0] *= 1.01
    selection.update(path, Flat(), ladder, 0)
    assert "Running" in capsys.readouterr().err


def test_results_from_other_true_values_are_not_published(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "benchmark", lambda *_, **__: {"truth_differs": np.array([0, 1])})
    with pytest.raises(ValueError, match="true values have changed"):
        page.publish(tmp_path)


def test_the_page_names_the_leader_and_lists_every_baseline(tmp_path, read_page):
    page.publish(tmp_path, [SAMPLE])
    text = read_page(tmp_path / "leaderboard.md")
    general = {
        name: np.prod(baseline["tracks"]["scarce"]["tasks"]["u-shape"]["runs"]["msve"][:2])
        for name, baseline in stored.stored_baselines().items()
        if not any(baseline["flags"].values())
    }
    assert f"is `{min(general, key=general.get)}` on every track" in text
    assert all(f"| {name}" in text for names in FOLDERS.values() for name in names)
