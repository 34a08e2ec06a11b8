import numpy as np
import pytest
import shapely

from gym_walls.evaluation.task import Task
from gym_walls.world.layouts.layout import Layout
from gym_walls_baselines.embeddings import Laplacian


@pytest.mark.filterwarnings("ignore:.*no zone that pays")
def test_features_span_the_first_cosines_of_an_open_room(explained):
    data = Task(Layout(shapely.box(0, 0, 400, 300))).collect(100, 1000, seed=1000)
    embedding = Laplacian(
        embedding_layers=(20, 20, 3), horizon=20, updates=1500, batch_size=128, learning_rate=5e-3
    )
    states = data.states[::50]
    features = embedding(data, 1000)(states)
    across, up = np.cos(np.pi * states / (400, 300)).T
    leading = np.column_stack([across, up, across * up])
    assert explained(features, leading).min() > 0.9
    assert explained(features, np.cos(2 * np.pi * states[:, 1] / 300)) < 0.2
