import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from gym_walls import Task
from gym_walls_baselines import FQE, TDRC, TDTargetNetwork
from gym_walls_baselines.training.fingerprint import NumbersAsInputs, record

LOSSES = {
    "arithmetic": lambda x, k: (k - x) * k / (x + 4 * k) + k / x - x % k,
    "comparisons": lambda x, k: torch.where(x < k, x, k) + k * (x >= k) * x,
    "clamps": lambda x, k: x.clamp(k, 2 * k) + x.clamp(max=k) + x.clamp_min(k),
    "powers": lambda x, k: x ** (k + 0.01) + k**x + x**2,
    "in place": lambda x, k: x.clone().mul_(k).add_(k),
    "a penalty": lambda x, k: x + k * (x**2).sum() / 2 + x.mean() / k,
    "lerp": lambda x, k: x.lerp(x * x, k),
    "mask": lambda x, k: x.masked_fill(x > 1, k),
    "huber": lambda x, k: functional.huber_loss(x, 0 * x, reduction="none", delta=k),
    "smooth l1": lambda x, k: functional.smooth_l1_loss(x, 0 * x, reduction="none", beta=k),
    "activations": lambda x, k: functional.leaky_relu(x - 1, k) + functional.softplus(x, k),
}


def step_of(loss, number):
    def step(weights):
        x = weights.detach().requires_grad_()
        weights.copy_(
            torch.autograd.grad((x * torch.vmap(lambda x: loss(x, number))(x)).sum(), x)[0]
        )

    return step


@pytest.mark.parametrize("name", LOSSES)
def test_one_recording_with_anothers_numbers_is_that_other_step(name):
    start = torch.linspace(0.1, 3, 12).view(2, 6)
    first, second = (step_of(LOSSES[name], number) for number in (0.3, 1.7))
    one, other = record(first, [start]), record(second, [start])
    assert one.operations == other.operations and one.numbers != other.numbers
    found, expected = start.clone(), start.clone()
    with NumbersAsInputs(lambda index, _: torch.tensor(other.numbers[index][1])):
        first(found)
    second(expected)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("kind", "field", "values"),
    [
        (TDRC, "regularization", (0.5, 10)),
        (TDRC, "secondary_rate", (0.1, 1)),
        (TDTargetNetwork, "period", (3, 100)),
        (FQE, "target_rate", (0.01, 0.5)),
    ],
)
def test_a_baselines_sweep_has_one_fingerprint(kind, field, values):
    def fingerprint(value):
        method = kind(**{field: value}, updates=1)
        stack = next(method._stacks(method._prepare([Task("two-room").collect(1, 9)], [0], None)))
        return record(stack._update, stack._tensors).operations

    assert len({*map(fingerprint, values)}) == 1


def test_numbers_stay_exact_beside_integers_and_doubles():
    def step():
        counts, doubles = torch.tensor([2**24]), torch.ones(1, dtype=torch.float64)
        return counts + 1, counts == 2**24 + 1, doubles * 0.1, torch.tensor(2.0).double() * 0.1

    with NumbersAsInputs(lambda _, number: torch.tensor(number)):
        found = step()
    torch.testing.assert_close(found, step(), rtol=0, atol=0)


def test_steps_share_a_fingerprint_only_if_they_compute_the_same():
    def fingerprint(number=2.0, power=2, table=(1.0, 2.0), swap=False, size=2):
        constant = torch.tensor(table)

        def step(a, b):
            a.copy_((b - a if swap else a - b) ** power * number + constant.sum())
            if number > 5:
                a.neg_()

        return record(step, [torch.rand(size), torch.rand(size)]).operations

    assert fingerprint() == fingerprint(number=3)
    changes = [{}, {"number": 6}, {"power": 3}, {"table": (1, 2.5)}, {"swap": True}, {"size": 3}]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


def test_finding_a_step_in_the_cache_imports_no_compiler():
    code = """
import sys, gym_walls, gym_walls_baselines as baselines
from gym_walls_baselines.training import compilation
compilation._build = lambda *_: sys.exit(bool({"torch._dynamo", "sympy"} & set(sys.modules)))
baselines.TD(batch_size=7, compile=True)(gym_walls.Task("two-room").collect(1, 5), 0)
sys.exit("it did not try to compile")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
