import numpy as np
import pytest

from benchmarks.off_policy import divergence, successors
from benchmarks.off_policy.__main__ import main
from benchmarks.off_policy.divergence import EXAMPLE, METHODS, key_matrix
from gym_walls.study.results import StoredTask
from gym_walls.world.layouts.maps import resolve_layout
from gym_walls_baselines.training import Batch, Run


@pytest.mark.parametrize("label", ["td", "v-trace, λ = 0.9", "emphatic-td, defaults"])
def test_a_key_matrix_is_the_mean_of_the_evaluators_own_updates(label):
    data, method = EXAMPLE.task.collect(10, 100, 1000, EXAMPLE.behavior), METHODS[label]
    run = Run(data, 0, method.columns(data), EXAMPLE.features)
    batch = Batch(**method.sample(run, np.random.default_rng(0), 400_000))
    here, there = np.add([batch.states, batch.next_states], (1, 0))  # the bias is the constant
    drops = here - batch.discounts[:, None] * there
    terms = batch.ratios[:, None, None] * here[:, :, None] * drops[:, None]
    allowed = 4 * terms.std(axis=0) / len(terms) ** 0.5 + 1e-4
    assert (np.abs(terms.mean(axis=0) - key_matrix(method, data)) < allowed).all()


def test_leakage_is_the_share_of_the_jump_that_crosses_the_wall():
    states = np.random.default_rng(0).uniform(1, (399, 299), (3000, 2)).astype(np.float32)
    above = states[:, 1] > 170
    truth, weights = np.column_stack([0 * above, 100.0 * above]), np.full(3000, 1 / 3000)
    task = StoredTask(resolve_layout("two-room-thin"), 0.99, states, truth, weights, {})
    gauge = successors.gauge_of(task)
    assert gauge.measure(np.where(above, -20.0, 20.0))[0] == pytest.approx(0.2)
    assert gauge.measure(np.full(3000, 20.0))[0] == pytest.approx(0)


def test_the_quick_page_has_every_method_and_both_pictures(tmp_path, read_page):
    main(quick=True, out=tmp_path)
    page = read_page(tmp_path / "off-policy.md")
    for label in (*METHODS, divergence.SOLVED, "two-room", "two-room-thin"):
        assert f"\n| {label} |" in page
    assert "not compared" not in page and len(list((tmp_path / "images").iterdir())) == 2
