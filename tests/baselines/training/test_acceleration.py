import subprocess
import sys
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from gym_walls_baselines.neural.td import TD
from gym_walls_baselines.training import acceleration, compilation, library_cache, rewrites, trainer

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


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, in a process that has seen no compilation fail."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compilation, "_failures", {})
    monkeypatch.setattr(trainer, "_compilation_failures", [])
    monkeypatch.setattr(trainer, "COMPILE_FROM", 5)
    return tmp_path / "gym-walls"


def never_builds(*arguments):
    raise LookupError("not in the cache")


@pytest.mark.skipif(bool(acceleration.missing_build_tool()), reason="needs a C++ compiler")
def test_the_compiled_step_trains_as_the_plain_one_does(walk, cache, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Weighted(TD):
        floor: float = 0.5

        def loss(self, model, batch):
            ranked = batch.states[:, 0].sort().values  # for which Inductor calls torch
            return weights * ranked.clamp(min=self.floor) * super().loss(model, batch)

    weights = torch.linspace(0, 1, 32)
    data, other = walk(0), walk(1, gamma=0.5)
    huge = replace(data, rewards=np.full(len(data), 1e300))
    plain = Weighted(updates=40, embedding_layers=(2,), value_layers=(20, 16, 1), compile=False)
    fast = replace(plain, compile=True)
    random_state = torch.get_rng_state()
    first, diverged, last = fast.fit_many([data, huge, other], [0, 1, 2])
    assert torch.equal(torch.get_rng_state(), random_state)
    np.testing.assert_allclose(first(PROBE), plain(data, 0)(PROBE), atol=1e-4)
    assert np.isnan(diverged(PROBE)).all()
    assert {path.suffix for path in cache.parent.rglob("*")} == {"", ".pt", ".so"}

    monkeypatch.setattr(compilation, "_build", never_builds)
    np.testing.assert_array_equal(last(PROBE), fast(other, 2)(PROBE))
    for change in ({"learning_rate": 3e-3, "updates": 60}, {"floor": -1}, {"beta1": 0.5}):
        expected = replace(plain, **change)(other, 2)(PROBE)
        np.testing.assert_allclose(replace(fast, **change)(other, 2)(PROBE), expected, atol=3e-4)
        assert np.abs(expected - last(PROBE)).max() > 3e-3

    # An edited tensor needs another program, and leaves this one as it was.
    weights[1:] = 0
    with pytest.raises(RuntimeError, match="not in the cache"):
        fast(data, 0)
    weights = torch.linspace(0, 1, 32)
    np.testing.assert_array_equal(fast(data, 0)(PROBE), first(PROBE))

    with monkeypatch.context() as elsewhere, pytest.raises(RuntimeError, match="not in the cache"):
        elsewhere.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "another CPU")
        fast(data, 0)
    next(cache.glob("*.so")).unlink()
    with pytest.raises(RuntimeError, match="not in the cache"):
        fast(data, 0)


def test_a_damaged_library_is_ignored_and_replaced(tmp_path):
    built, folder = tmp_path / "step.so", tmp_path / "cache"
    built.write_bytes(b"a whole library")
    assert library_cache.find(folder, "key") is None
    stored = library_cache.store(folder, "key", built)
    assert library_cache.find(folder, "key") == stored
    assert library_cache.find(folder, "ke") is None
    stored.write_bytes(b"a whole")
    assert library_cache.find(folder, "key") is None
    library_cache.store(folder, "key", built)
    assert library_cache.find(folder, "key").read_bytes() == b"a whole library"


def test_an_interrupted_build_stops_the_fit_and_leaves_nothing(walk, cache, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(acceleration, "missing_build_tool", lambda: None)
    monkeypatch.setattr(compilation, "_build", interrupted)
    with pytest.raises(KeyboardInterrupt):
        TD(updates=5)(walk(0), 0)
    assert not cache.exists() and not compilation._failures


@pytest.mark.parametrize("fault", ["no compiler", "a failed build", "another torch"])
def test_any_failure_to_compile_warns_once_and_trains_uncompiled(walk, cache, monkeypatch, fault):
    if fault == "no compiler":
        monkeypatch.setenv("CXX", "no-such-compiler")
    elif fault == "a failed build":
        monkeypatch.setattr(compilation, "_build", never_builds)
    else:
        monkeypatch.setitem(sys.modules, compilation.__name__, None)
    job = [walk(0)] * 21, range(21)
    with pytest.warns(UserWarning, match="training uncompiled") as caught:
        fitted = TD(updates=5).fit_many(*job)
        TD(updates=5, value_layers=(1,))(walk(0), 0)
    assert len(caught) == 1
    for predict, plain in zip(fitted, TD(updates=5, compile=False).fit_many(*job), strict=True):
        np.testing.assert_array_equal(predict(PROBE), plain(PROBE))
    with pytest.raises(RuntimeError, match="could not compile"):
        TD(updates=5, compile=True)(walk(0), 0)


def test_a_mistake_in_a_loss_is_not_blamed_on_the_compiler(walk, cache):
    class Detached(TD):
        def loss(self, model, batch):
            return model.value(batch.states).detach()

    with warnings.catch_warnings(action="error"), pytest.raises(ValueError, match="not depend"):
        Detached(updates=5)(walk(0), 0)


def test_training_uncompiled_imports_nothing_that_compiles():
    code = """
import sys, torch, gym_walls, gym_walls_baselines as baselines
data = gym_walls.Task("two-room").collect(1, 5)
baselines.TD(updates=2, device=torch.device("cpu"))(data, 0)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {compilation.__name__, "torch._dynamo", "torch._inductor"} & set(loaded)


def test_cuda_is_refused_where_there_is_none(walk, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="finds no GPU"):
        TD(device="cuda")(walk(0), 0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_trains_as_the_cpu_does(walk):
    on_cpu, on_gpu = (TD(updates=40, device=device)(walk(0), 0) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu(PROBE), on_cpu(PROBE), atol=1e-3)
