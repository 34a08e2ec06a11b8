"""Faster ways to repeat a step: compiled for the CPU, or replayed as a CUDA graph.

A step is a function of tensors that changes them in place. Each function here takes a step and its
arguments, and returns a call that makes one step on those same tensors.
"""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .rewrites import REWRITES

_OPTIONS = {
    "cpp_wrapper": True,
    "memory_planning": True,
    "size_asserts": False,
    "compile_threads": 1,  # no pool of helper processes inside a study's workers
    "cpp.threads": 1,
    "cpp.enable_floating_point_contract_flag": "fast",
}
_compiled_steps: dict[Hashable, Callable[..., object]] = {}


def missing_build_tool() -> str | None:
    """What this machine lacks for compiling, if anything."""
    usual = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    if not shutil.which(compiler := os.environ.get("CXX", usual)):
        return f"a C++ compiler ({compiler})"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's development headers (Python.h)"
    return None


def compiled(step: Callable[..., None], arguments: Sequence[Tensor]) -> Callable[[], object]:
    """The whole step as one C++ function. Inductor keeps it on disk for later processes."""
    key = fingerprint(step, arguments)
    if key not in _compiled_steps:
        _compiled_steps[key] = _compile(step, arguments)
    return partial(_compiled_steps[key], *arguments)


def cuda_graph(step: Callable[..., None], arguments: Sequence[Tensor]) -> Callable[[], object]:
    """The step's kernels, recorded once and then launched together."""
    with torch.cuda.device(arguments[0].device):
        # cuBLAS and autograd set themselves up on first use, which a recording may not contain.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        scratch = [argument.clone() for argument in arguments]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                step(*scratch)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):  # records the step without making it
            step(*arguments)
    return graph.replay


def fingerprint(step: Callable[..., None], arguments: Sequence[Tensor]) -> Hashable:
    """Equal for two steps only if they compute the same thing, and far cheaper than tracing.

    Settings would not do as a key: a loss may read a global that a notebook has since changed.
    """
    import_module("torch._dynamo")  # or its first use would be recorded, imports and all
    scratch = [argument.clone() for argument in arguments]
    with _Recorder(scratch) as recorder:
        step(*scratch)
    return tuple(recorder.log)


class _Recorder(TorchDispatchMode):
    """Logs each operator with its operands: known tensors by number, and all else by value."""

    def __init__(self, arguments: Sequence[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.log: list[Hashable] = [(argument.shape, argument.dtype) for argument in arguments]
        self._numbers = {argument: number for number, argument in enumerate(arguments)}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.log.append((func, *map(self._describe, tree_leaves((args, kwargs)))))
        result = func(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor):
                self._numbers.setdefault(tensor, len(self._numbers))
        return result

    def _describe(self, operand: object) -> Hashable:
        if not isinstance(operand, Tensor):
            return repr(operand)
        if operand in self._numbers:
            return self._numbers[operand]
        return operand.shape, operand.dtype, repr(operand.tolist())


def _compile(step: Callable[..., None], arguments: Sequence[Tensor]) -> Callable[..., object]:
    # These take seconds to import, which short jobs should not pay.
    from torch import _inductor
    from torch._dynamo.utils import get_metrics_context
    from torch.fx.experimental.proxy_tensor import make_fx

    known = _inductor.list_options()  # they come and go between versions of torch
    options = {name: value for name, value in _OPTIONS.items() if name in known}
    try:
        graph = make_fx(step, REWRITES, "fake", _allow_non_fake_inputs=True)(*arguments)
        # Without a metrics context, torch 2.6 fails when it finds the step in its disk cache.
        with torch.no_grad(), get_metrics_context():
            function: Callable[..., object] = _inductor.compile(graph, list(arguments), options)
    except Exception as error:
        raise RuntimeError(
            f"torch could not compile the training step; compile=False runs it as it is. {error}"
        ) from error
    return function
