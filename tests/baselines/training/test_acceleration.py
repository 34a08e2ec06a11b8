from dataclasses import replace

import numpy as np
import pytest
import torch

from gym_walls_baselines.neural.td import TD
from gym_walls_baselines.training import acceleration, rewrites

PROBE = np.random.default_rng(0).uniform(0, 40, (20, 2))


def test_the_rewritten_tanh_is_within_rounding_of_the_real_one():
    x = torch.cat([torch.linspace(-12, 12, 200_001), torch.tensor([1e-20, 1e30, -torch.inf])])
    torch.testing.assert_close(rewrites.tanh(x).double(), x.double().tanh(), rtol=6e-7, atol=0)
    assert rewrites.tanh(torch.tensor([torch.nan])).isnan()


def test_the_rewritten_product_equals_torchs_for_every_shape_and_layout():
    rng = np.random.default_rng(0)

    def operand(rows, columns):
        padded = torch.tensor(rng.normal(size=(4, rows, columns)))
        return (padded.mT.contiguous().mT if rng.random() < 0.5 else padded)[1:]

    for m, k, n in rng.choice([1, 2, 16, 21, 32], (200, 3)):
        left, right = operand(m, k), operand(k, n)
        torch.testing.assert_close(rewrites.bmm(left, right), left @ right)


def test_steps_share_a_fingerprint_only_if_they_compute_the_same():
    def fingerprint(number=2.0, table=(1.0, 2.0), swap=False, size=2):
        constant = torch.tensor(table)

        def step(a, b):
            a.copy_((b - a if swap else a - b) * number + constant.sum())

        return acceleration.fingerprint(step, [torch.rand(size), torch.rand(size)])

    assert fingerprint() == fingerprint()
    changes = [{}, {"number": 3.0}, {"table": (1.0, 2.5)}, {"swap": True}, {"size": 3}]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


@pytest.mark.skipif(bool(acceleration.missing_build_tool()), reason="needs a C++ compiler")
def test_the_compiled_step_trains_as_the_plain_one_does(walk, monkeypatch):
    monkeypatch.setattr(acceleration, "_compiled_steps", {})
    data, other = walk(0), walk(1, gamma=0.5)
    huge = replace(data, rewards=np.full(len(data), 1e300))
    plain = TD(updates=40, embedding_layers=(2,), value_layers=(20, 18, 1))
    fast = replace(plain, compile=True)
    random_state = torch.get_rng_state()
    first, diverged, last = fast.fit_many([data, huge, other], [0, 1, 2])
    assert torch.equal(torch.get_rng_state(), random_state)
    np.testing.assert_allclose(first(PROBE), plain(data, 0)(PROBE), atol=1e-4)
    assert np.isnan(diverged(PROBE)).all()
    np.testing.assert_array_equal(last(PROBE), fast(other, 2)(PROBE))

    longer = {"learning_rate": 3e-3, "updates": 60}
    expected = replace(plain, **longer)(other, 4)(PROBE)
    np.testing.assert_allclose(replace(fast, **longer)(other, 4)(PROBE), expected, atol=1e-3)
    assert len(acceleration._compiled_steps) == 1


def test_without_a_compiler_the_same_step_runs_uncompiled(walk, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr("gym_walls_baselines.training.trainer.COMPILE_FROM", 5)
    with pytest.warns(UserWarning, match="no-such-compiler"):
        predict = TD(updates=5)(walk(0), 0)
    np.testing.assert_array_equal(predict(PROBE), TD(updates=5, compile=False)(walk(0), 0)(PROBE))
    with pytest.raises(RuntimeError, match=r"needs a C\+\+ compiler"):
        TD(updates=5, compile=True)(walk(0), 0)


def test_cuda_is_refused_where_there_is_none(walk, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="finds no GPU"):
        TD(device="cuda")(walk(0), 0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_trains_as_the_cpu_does(walk):
    on_cpu, on_gpu = (TD(updates=40, device=device)(walk(0), 0) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu(PROBE), on_cpu(PROBE), atol=1e-3)
