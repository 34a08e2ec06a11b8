"""The least MSVE of observations whose answer is known by construction."""

import numpy as np
import pytest
import shapely

from gym_walls import Layout

ROOM = Layout(shapely.box(0, 0, 400, 300))


def truth(states):
    return states[:, 0] / 40 + np.sin(states[:, 1] * np.pi / 50)


def mirrored(states):
    return np.column_stack([abs(states[:, 0] - 200), states[:, 1]])


def nearly_mirrored(states):
    return np.column_stack([mirrored(states), states[:, 0] > 200])


CASES = {
    "one-to-one": (lambda s: np.column_stack([s[:, 0] + 30 * np.sin(s[:, 1] / 20), s[:, 1]]), 0),
    "mirrored": (mirrored, 10**2 / 12),
    "mirrored, in 40 dimensions": (lambda s: np.tile(mirrored(s), 20), 10**2 / 12),
    "mirrored but for one small input": (nearly_mirrored, 0),
    "x alone": (lambda s: s[:, :1], 1 / 2),
    "coarse cells": (lambda s: s // 100, 2.5**2 / 12 + 1 / 2),
    "nothing": (lambda s: 0 * s, 10**2 / 12 + 1 / 2),
}


@pytest.mark.parametrize("name", CASES)
def test_the_least_msve_has_its_closed_form(name, scorer_of):
    observation, expected = CASES[name]
    scorer = scorer_of(ROOM, truth, observation=observation)
    assert scorer.least_msve == pytest.approx(expected, rel=0.1, abs=1e-3)


@pytest.mark.parametrize(("wall", "expected"), [(150, 25), (151, 0)])
def test_rays_confuse_two_rooms_only_if_they_are_the_same_shape(wall, expected, scorer_of):
    layout = Layout(ROOM.arena, [shapely.LineString([(0, wall), (400, wall)])])
    scorer = scorer_of(
        layout, lambda s: truth(s % (400, 150)) + 10 * (s[:, 1] < wall), observation="rays"
    )
    assert scorer.score_values(scorer.values).least_msve == pytest.approx(
        expected, rel=0.1, abs=1e-3
    )
