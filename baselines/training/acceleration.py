"""Faster ways to repeat a step: compiled for the CPU, or replayed as a CUDA graph.

A step is a function of tensors that changes them in place. Each way takes a step and its
arguments, and returns a call that makes one step on those same tensors.
"""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from .update import Update


class CompilationFailed(RuntimeError):
    """The step runs, but cannot be compiled on this machine."""


def missing_build_tool() -> str | None:
    """What this machine lacks for compiling, if anything."""
    usual = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    if not shutil.which(compiler := os.environ.get("CXX", usual)):
        return f"a C++ compiler ({compiler})"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's development headers (Python.h)"
    return None


class Compiler:
    """Compiles one job's step, once for each shape of its arguments, or finds it on disk."""

    def __init__(self) -> None:
        self._programs: dict[str, Callable[[Sequence[Tensor]], Callable[[], object]]] = {}

    def __call__(self, step: Update, arguments: Sequence[Tensor]) -> Callable[[], object]:
        shapes = repr((step.signature, [(each.shape, each.dtype) for each in arguments]))
        if shapes not in self._programs:
            step(*(each.clone() for each in arguments))  # a mistake in the step is its own error
            try:
                if missing := missing_build_tool():
                    raise RuntimeError(f"It needs {missing}")
                # That module uses torch's private parts, which another version of torch may lack.
                from .compilation import compiled_step

                self._programs[shapes] = compiled_step(step, arguments)
            except Exception as error:
                raise CompilationFailed(
                    "torch could not compile the training step; compile=False runs it as it is. "
                    f"{error}"
                ) from error
        return self._programs[shapes](arguments)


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
