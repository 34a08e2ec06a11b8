import pickle
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from gym_walls.evaluation.contracts import UnsupportedData, is_privileged
from gym_walls_baselines.neural.mc import MC
from gym_walls_baselines.neural.td import TD
from gym_walls_baselines.training import EmbeddingTrainer, Network, Run, ValueTrainer, stack

PROBE = np.random.default_rng(0).uniform(0, 40, (20, 2))


class OwnTD(ValueTrainer):
    def loss(self, model, batch):
        target = batch.rewards + batch.discounts * model.value(batch.next_states)
        return (target.detach() - model.value(batch.states)) ** 2


class NextState(EmbeddingTrainer):
    def loss(self, model, batch):
        return ((model.encoder(batch.states) - batch.next_states) ** 2).sum(-1)


def test_a_users_td_reproduces_ours(walk):
    ours, theirs = (kind(updates=30)(walk(0), 3)(PROBE) for kind in (TD, OwnTD))
    np.testing.assert_array_equal(ours, theirs)


def test_td_matches_a_plain_torch_loop_with_torchs_adam(walk, monkeypatch):
    monkeypatch.setattr(stack, "BLOCK_UPDATES", 16)  # so that the run takes three blocks
    data, drawn = walk(0), []

    class Watched(TD):
        def sample(self, run, rng, count):
            drawn.append(rng.integers(len(run.data), size=count))
            return run.take(drawn[-1])

    trained = Watched(updates=40, learning_rate=3e-3)(data, 0)

    start = TD(updates=0)(data, 0).network.tensors
    sizes = [(2, 20), (20, 20), (20, 20), (20, 2), (2, 30), (30, 30), (30, 1)]
    network = torch.nn.Sequential()
    for index, size in enumerate(sizes):
        network.append(torch.nn.Linear(*size))
        if index not in (3, 6):
            network.append(torch.nn.Tanh())
    for parameter, tensor in zip(network.parameters(), start, strict=True):
        assert parameter.shape == tensor.shape
        parameter.data = tensor.clone()
    visited = np.vstack([data.states, data.next_states[data.episode_ends]])

    def value(states):
        return network(torch.tensor((states - visited.mean(0)) / visited.std(0)).float())[:, 0]

    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
    for rows in np.concatenate(drawn).reshape(-1, 32)[:40]:
        later = value(data.next_states[rows]).detach().numpy() * ~data.terminated[rows]
        target = torch.tensor(data.rewards[rows] + data.gamma * later).float()
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(value(data.states[rows]), target).backward()
        optimizer.step()
    assert not np.array_equal(drawn[0], drawn[1])
    np.testing.assert_allclose(trained(PROBE), value(PROBE).detach(), atol=1e-3)


def test_a_run_depends_on_its_own_data_and_seed_alone(walk):
    datasets = [walk(0), walk(1, episodes=9, gamma=0.5), walk(0)]
    td = TD(updates=20)
    stacked = [predict(PROBE) for predict in td.fit_many(datasets, [5, 6, 7])]
    for data, seed, together in zip(datasets, [5, 6, 7], stacked, strict=True):
        np.testing.assert_allclose(td(data, seed)(PROBE), together, atol=1e-4)
    assert np.abs(stacked[0] - stacked[2]).max() > 1e-2


def test_a_diverged_run_leaves_the_others_untouched(walk):
    data = walk(0)
    huge = replace(data, rewards=np.full(len(data), 1e300))
    calm, _ = TD(updates=10).fit_many([data, data], [0, 1])
    beside, diverged = TD(updates=10).fit_many([data, huge], [0, 1])
    assert np.isnan(diverged(PROBE)).all()
    np.testing.assert_array_equal(calm(PROBE), beside(PROBE))


def test_global_state_is_neither_read_nor_changed(walk):
    def global_state():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), pickle.dumps(legacy), torch.get_rng_state().tolist()

    td, threads = TD(updates=5, embedding=NextState(updates=5)), torch.get_num_threads()
    before = global_state()
    torch.set_num_threads(2)
    first = td(walk(0), 0)(PROBE)
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)
    assert global_state() == before
    torch.rand(3)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            np.testing.assert_array_equal(td(walk(0), 0)(PROBE), first)


@pytest.mark.parametrize("averaging", [0, 0.8])
def test_checkpoints_are_snapshots_of_shorter_runs(walk, averaging):
    curve = list(TD(updates=50, checkpoints=3, averaging=averaging)(walk(0), 0))
    assert [updates for updates, _ in curve] == [17, 34, 50]
    for updates, predict in curve:
        shorter = TD(updates=updates, averaging=averaging)(walk(0), 0)
        np.testing.assert_array_equal(predict(PROBE), shorter(PROBE))


def test_stacked_checkpoints_never_repeat(walk):
    curve = TD(updates=2, checkpoints=5).fit_many([walk(0), walk(1)], [0, 1])
    assert [(updates, len(predictors)) for updates, predictors in curve] == [(1, 2), (2, 2)]


def test_full_averaging_is_the_mean_of_every_tenth_iterate(walk):
    iterates = [p.network.tensors[0] for _, p in TD(updates=40, checkpoints=4)(walk(0), 0)]
    averaged = TD(updates=40, averaging=1)(walk(0), 0).network.tensors[0]
    torch.testing.assert_close(averaged, torch.stack(iterates).mean(0))


def test_predictors_pickle_without_their_data(walk):
    predict = TD(updates=2, embedding=NextState(updates=2))(walk(0, 50, 200), 0)
    stored = pickle.dumps(predict)
    assert len(stored) < 20_000
    np.testing.assert_array_equal(pickle.loads(stored)(PROBE), predict(PROBE))
    assert predict(np.empty((0, 2))).shape == (0,)
    np.testing.assert_allclose(predict(np.tile(PROBE, (500, 1)))[-20:], predict(PROBE), atol=1e-6)


def test_a_run_finds_later_states_within_each_episode(walk):
    data = walk(3)
    run, rows = Run(data, 0, {}, None), np.arange(len(data))
    np.testing.assert_array_equal(run.take(rows)["states"], run.inputs(data.states))
    np.testing.assert_array_equal(run.take(rows)["next_states"], run.inputs(data.next_states))
    _, later, _ = data.pairs(rows, data.steps_left)
    np.testing.assert_array_equal(run.states(rows, data.steps_left), run.inputs(later))


def test_unit_scaling_maps_the_visited_range_to_zero_and_one(chain, cells):
    data = chain([1, 0, 2, 0, 3])
    for trainer in (TD, NextState):
        inputs = trainer(updates=0, scaling="unit")(data, 0).inputs
        np.testing.assert_array_equal(inputs(cells(1, 2, 3)), [[0, 0], [0.5, 0.375], [1, 1]])


def test_the_scale_of_an_embedding_does_not_matter_and_constants_are_harmless(walk):
    def scaled(factor, shift):
        return lambda data, seed: lambda states: np.c_[states, 0 * states] * factor + shift

    plain, moved = (
        TD(updates=20, embedding=embedding)(walk(0), 0)
        for embedding in (scaled(1, 0), scaled(np.float64(1e4), -0.3))
    )
    np.testing.assert_allclose(plain(PROBE), moved(PROBE), atol=1e-3, equal_nan=False)
    assert [tuple(weight.shape) for weight in plain.network.tensors[::2]] == [
        (30, 4),
        (30, 30),
        (1, 30),
    ]


def test_an_embedding_is_stacked_given_the_layout_and_may_differ_in_width(walk):
    calls = []

    class Told:
        privileged = True
        __call__ = None

        def fit_many(self, datasets, seeds, layout):
            calls.append((list(seeds), layout))
            return [lambda states, d=d: torch.tensor(states[:, :d]) for d in (2, 1, 2)]

    td = TD(updates=1, embedding=Told())
    assert is_privileged(td) and not is_privileged(TD()) and not is_privileged(TD)
    predictors = td.fit_many([walk(0)] * 3, [4, 5, 6], layout="the layout")
    assert calls == [([4, 5, 6], "the layout")]
    assert [predict.network.tensors[0].shape[1] for predict in predictors] == [2, 1, 2]
    with pytest.raises(TypeError, match="privileged"):
        td(walk(0), 0)


def test_unsupported_data_is_refused_before_an_embedding_is_trained(chain):
    with pytest.raises(UnsupportedData):
        mc = MC(embedding=lambda data, seed: pytest.fail("trained"), checkpoints=2)
        mc(chain([0, 1, 1], probs=[(0.5, 0.25)]), 0)


def test_an_embedding_learns_from_its_own_samples_through_an_extra_head(chain, cells):
    class Parity(EmbeddingTrainer):
        def initialize(self, inputs, rng):
            return super().initialize(inputs, rng) | {"head": Network.random(1, (2,), rng)}

        def sample(self, run, rng, count):
            numbers = rng.integers(4, size=count)
            return {"points": run.inputs(cells(0, 1, 2, 3))[numbers], "labels": numbers % 2}

        def loss(self, model, batch):
            logits = model.head(model.encoder(batch.points))
            return torch.nn.functional.cross_entropy(logits, batch.labels)

    parity = Parity(updates=200, learning_rate=0.05, embedding_layers=(16, 1))
    a, b, c, d = parity(chain([0, 0, 1, 0, 2, 0, 3]), 0)(cells(0, 1, 2, 3))[:, 0]
    assert max(a, c) < min(b, d) or min(a, c) > max(b, d)


@dataclass(frozen=True, kw_only=True)
class TargetTD(TD):
    period: int

    def initialize(self, inputs, rng):
        parts = super().initialize(inputs, rng)
        return parts | {"target": parts["value"], "unused": np.ones(3)}

    def target(self, model, batch):
        return batch.rewards + batch.discounts * model.target(batch.next_states)

    def after_update(self, model, update):
        model.target = model.target.toward(model.value, update % self.period == 0)


def test_a_hook_keeps_a_target_network(walk, chain, cells, small):
    synced, plain = TargetTD(updates=20, period=1), TD(updates=20)
    np.testing.assert_array_equal(synced(walk(0), 0)(PROBE), plain(walk(0), 0)(PROBE))
    # Never synced, the values are one backup from the initial network's.
    data = chain([0, 1, 1, 8, 2])
    initial = TD(**small | {"updates": 0})(data, 0)(cells(1))[0]
    stale = TargetTD(**small, period=10**6)(data, 0)
    np.testing.assert_allclose(stale(cells(0, 1)), [1 + 0.5 * initial, 8], atol=0.05)


def test_a_subclass_does_not_inherit_its_parents_name():
    assert (TD.name, TargetTD.name, OwnTD.name) == ("td", "TargetTD", "OwnTD")


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"loss": lambda self, m, b: m.value(b.states)[:, None] - b.rewards}, r"\(32, 32\)"),
        ({"loss": lambda self, m, b: m.value(b.states) * torch.rand(32)}, "random"),
        ({"loss": lambda self, m, b: m.value(b.states).detach()}, "does not depend"),
        ({"columns": lambda self, data: {"short": np.ones(2)}}, "'short' has shape"),
        ({"sample": lambda self, run, rng, count: run.take(np.arange(3))}, r"sample\(\) must"),
        ({"after_update": lambda self, m, u: setattr(m, "typo", m.value)}, "only replace"),
        ({"after_update": lambda self, m, u: {"value": m.value}}, "assign"),
    ],
)
def test_mistakes_in_a_subclass_are_named(walk, methods, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        type("Mistaken", (TD,), methods)(updates=1)(walk(0), 0)


@pytest.mark.parametrize(
    "setting",
    [
        {"updates": -1},
        {"updates": 2.5},
        {"batch_size": 0},
        {"learning_rate": 0},
        {"learning_rate": float("nan")},
        {"beta2": 1},
        {"averaging": 2},
        {"value_layers": (30, 2)},
        {"embedding_layers": ()},
        {"embedding_layers": (20, 0)},
        {"checkpoints": -1},
        {"device": "tpu"},
        {"compile": "yes"},
        {"correction": "retrace"},
        {"embedding": NextState},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        TD(**setting)


def test_bad_jobs_are_named(walk):
    with pytest.raises(ValueError, match="1 datasets but 2 seeds"):
        TD().fit_many([walk(0)], [0, 1])
    with pytest.raises(ValueError, match="seed must"):
        TD()(walk(0), None)
    with pytest.raises(ValueError, match="an embedding must turn"):
        TD(embedding=lambda data, seed: lambda states: states[:, 0])(walk(0), 0)
    with pytest.raises(TypeError, match="must return a function"):
        TD(embedding=lambda data, seed: data.states)(walk(0), 0)
