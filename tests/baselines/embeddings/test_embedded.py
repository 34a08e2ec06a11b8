from dataclasses import replace

import numpy as np
import pytest
import shapely

from gym_walls.evaluation.contracts import is_privileged, layout_argument
from gym_walls.evaluation.task import Task
from gym_walls.runner.methods.discovery import load_evaluator
from gym_walls.world.layouts.layout import Layout, Zone
from gym_walls_baselines import embeddings
from gym_walls_baselines.linear.lstd import LSTD
from gym_walls_baselines.neural.mc import MC
from gym_walls_baselines.neural.td import TD

EMBEDDINGS = [
    embeddings.OracleEmbedding(),
    embeddings.RandomEncoder(),
    embeddings.TimeProximity(updates=2),
    embeddings.SuccessorFeatures(updates=2),
    embeddings.SuccessorFeatures(updates=2, targets="td"),
    embeddings.Laplacian(updates=2),
]


@pytest.mark.parametrize("embedding", EMBEDDINGS, ids=lambda embedding: embedding.name)
def test_any_embedding_serves_any_target_on_episodes_that_terminate(embedding):
    layout = Layout(shapely.box(0, 0, 100, 80), zones=[Zone((50, 40), 15, 1, terminal=True)])
    data = Task(layout).collect(20, 30, seed=1000)
    assert data.terminated.any() and data.truncated.any()
    methods = [TD(embedding=embedding, updates=2), MC(embedding=embedding, updates=2)]
    for method in [*methods, LSTD(features=embedding)]:
        assert is_privileged(method) == (embedding.name == "oracle")
        values = method(data, 0, **layout_argument(method, layout))(data.states)
        assert values.shape == (len(data),) and np.isfinite(values).all() and np.ptp(values) > 0


@pytest.mark.parametrize(
    ("name", "target", "embedding"),
    [
        ("mc-oracle-embedding", MC, "oracle"),
        ("td-oracle-embedding", TD, "oracle"),
        ("td-successor", TD, "successor"),
        ("td-proximity", TD, "proximity"),
        ("td-laplacian", TD, "laplacian"),
    ],
)
def test_registered_names_give_what_they_say(name, target, embedding):
    kind = load_evaluator(name)
    assert issubclass(kind, target) and (kind.name, kind().embedding.name) == (name, embedding)
    assert is_privileged(kind) == is_privileged(kind()) == (embedding == "oracle")


def test_the_random_encoder_is_where_a_learned_one_starts():
    data = Task("s-shape").collect(3, 50, seed=1000)
    random = embeddings.RandomEncoder()
    untrained = replace(embeddings.SuccessorFeatures(), updates=0)
    np.testing.assert_array_equal(random(data, 3)(data.states), untrained(data, 3)(data.states))
    assert not np.allclose(random(data, 3)(data.states), random(data, 4)(data.states))
