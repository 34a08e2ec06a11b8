"""Equivalent forms of three torch operators, from which Inductor writes faster CPU code.

Left alone, it sends each tiny matrix product to BLAS and each tanh to a maths library, and those
calls take most of a step. Written out, they become loops in one generated function.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_LANES = 16  # floats in the widest SIMD register
_ROW_GROUPS = 5

# tanh(x) = x P(x²) / Q(x²) on [-8, 8], by a minimax fit whose error is below float32's rounding.
_TANH_LIMIT = 8.0
_TANH_P = (1.0, 0.13446801803532, 3.5743210745986e-3, 2.1939254123185e-5, 1.5292646247104e-8)
_TANH_Q = (1.0, 0.46780131115930, 2.6174833170248e-2, 3.4157313775486e-4, 8.5477690414315e-7)


def tanh(x: Tensor) -> Tensor:
    if x.dtype != torch.float32:
        return NotImplemented  # type: ignore[no-any-return]
    x = x.clamp(-_TANH_LIMIT, _TANH_LIMIT)
    square = x * x
    return _stored(x * _polynomial(_TANH_P, square) / _polynomial(_TANH_Q, square))


def tanh_backward(gradient: Tensor, output: Tensor) -> Tensor:
    return _stored(gradient * (1 - output * output))


def bmm(left: Tensor, right: Tensor) -> Tensor:
    """(runs, m, k) @ (runs, k, n), laid out so that the innermost loop reads consecutive floats."""
    (_, m, k), n = left.shape, right.shape[2]
    if min(m, k, n) >= _LANES:
        # Inductor fuses the groups' sums into one loop, which then loads `right` once for all.
        right = _contiguous(right)
        return torch.cat([_product(rows, right) for rows in left.chunk(_ROW_GROUPS, 1)], 1)
    if n >= k or (n >= _LANES and right.is_contiguous()):
        return _stored(_product(left, _contiguous(right)))
    return _stored(_product(_contiguous(left), _contiguous(right.mT).mT))


REWRITES: dict[Any, Callable[..., Tensor]] = {
    torch.ops.aten.tanh.default: tanh,
    torch.ops.aten.tanh_backward.default: tanh_backward,
    torch.ops.aten.bmm.default: bmm,
}


def _product(left: Tensor, right: Tensor) -> Tensor:
    return (left[:, :, :, None] * right[:, None]).sum(2)


def _polynomial(coefficients: Sequence[float], x: Tensor) -> Tensor:
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _contiguous(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else _stored(x)


def _stored(x: Tensor) -> Tensor:
    """``x``, which Inductor must now write to memory and not recompute inside every later sum."""
    x = x.contiguous()
    return x.as_strided(x.shape, x.stride())
