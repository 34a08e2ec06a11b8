from collections import Counter

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.stats import chisquare

from gym_walls.evaluation.task import Task
from gym_walls_baselines.embeddings import TimeProximity
from gym_walls_baselines.embeddings.pairs import draw_gaps, gap_probabilities, rows_elsewhere
from gym_walls_baselines.training import Run


def drawn(embedding, data, count=40_000):
    """The (episode, time) of both states of each sampled pair, and the labels."""
    run = Run(data, 0, embedding.columns(data), None)
    batch = embedding.sample(run, np.random.default_rng(0), count)
    pairs = np.rint(batch["pairs"] * run.inputs.scale + run.inputs.shift).astype(int)
    return pairs[:, 0], pairs[:, 1], batch["labels"].astype(int)


@pytest.mark.parametrize("discount", [0.0, 0.6, 0.99, 1.0])
def test_pairs_are_drawn_in_proportion_to_the_discount(clocks, discount):
    data = clocks([1, 6, 3, 2])
    weights = {
        (row, gap): discount ** (gap - 1)
        for row in range(len(data))
        for gap in range(1, 7)
        if row + gap - 1 < len(data) and data.episode_ids[row + gap - 1] == data.episode_ids[row]
    }
    weights = {pair: weight for pair, weight in weights.items() if weight}
    probabilities = np.array(list(weights.values())) / sum(weights.values())
    rows, gaps = draw_gaps(data.steps_left, 6, discount, np.random.default_rng(0), 30_000)
    counts = Counter(zip(rows.tolist(), gaps.tolist(), strict=True))
    assert counts.keys() == weights.keys()
    assert chisquare([counts[pair] for pair in weights], 30_000 * probabilities).pvalue > 1e-3
    by_gap = np.bincount([gap - 1 for _, gap in weights], probabilities, minlength=6)
    np.testing.assert_allclose(gap_probabilities(data, discount), by_gap)


def test_rows_elsewhere_cover_every_other_episode_evenly(clocks):
    data = clocks([2, 3, 4])
    others = rows_elsewhere(data, np.full(6000, 4), np.random.default_rng(0))
    rows, counts = np.unique(others, return_counts=True)
    assert rows.tolist() == [0, 1, 5, 6, 7, 8]
    assert chisquare(counts).pvalue > 1e-3


def test_long_episodes_have_the_papers_bin_edges(clocks):
    bins = TimeProximity(bins=5).gap_bins(clocks([50_000]))
    edges = np.flatnonzero(np.diff(bins)) + 1
    np.testing.assert_allclose(edges, np.log(1 - np.arange(1, 5) / 5) / np.log(0.99), atol=1)


@pytest.mark.parametrize("terminate", [False, True])
@pytest.mark.parametrize("lengths", [[125] * 4, [60, 3, 1, 90], [400]])
def test_short_episodes_fill_every_bin_equally_and_truthfully(clocks, lengths, terminate):
    data = clocks(lengths, terminate=terminate)
    first, second, labels = drawn(TimeProximity(bins=4, cross_share=0), data)
    gaps = second[:, 1] - first[:, 1]
    assert (first[:, 0] == second[:, 0]).all() and gaps.min() == 1
    assert (second[:, 1] == np.array(lengths)[second[:, 0]]).any()  # final states are used
    np.testing.assert_allclose(np.bincount(labels) / len(labels), 0.25, atol=0.03)
    for label in range(3):
        assert gaps[labels == label].max() < gaps[labels == label + 1].min()


def test_pairs_from_different_episodes_go_in_the_last_bin(clocks):
    first, second, labels = drawn(TimeProximity(bins=6, cross_share=0.3), clocks([50, 80, 20]))
    crossing = first[:, 0] != second[:, 0]
    assert crossing.mean() == pytest.approx(0.3, abs=0.01)
    assert set(labels[crossing]) == {5}


@pytest.mark.parametrize("classifier", ["distance", "mlp"])
@pytest.mark.parametrize("lengths", [[1], [1, 1, 1], [30]])
def test_the_smallest_datasets_train(clocks, lengths, classifier):
    data = clocks(lengths)
    features = TimeProximity(updates=3, classifier=classifier)(data, 0)(data.states)
    assert features.shape == (len(data), 2) and np.isfinite(features).all()


def test_sealed_rooms_part_and_each_keeps_its_shape(explained):
    data = Task("two-room").collect(100, 500, seed=1000)
    states = data.states[::25]
    embedding = TimeProximity(updates=1500, batch_size=256, learning_rate=5e-3)
    features = embedding(data, 1000)(states)
    below, above = states[:, 1] < 160, states[:, 1] > 180
    assert explained(features[below], states[below]).min() > 0.8
    # In the plane these are 20 apart, in a room that is 160 high.
    gap = KDTree(features[below]).query(features[above])[0].min()
    height = np.linalg.norm(
        features[states[:, 1] < 20].mean(0) - features[below & (states[:, 1] > 140)].mean(0)
    )
    assert gap > height / 3


@pytest.mark.parametrize("bad", [{"bins": 1}, {"cross_share": 1}, {"classifier": "linear"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        TimeProximity(**bad)
