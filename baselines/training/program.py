"""A compiled step as a fixed list of calls on fixed memory, as a CUDA graph is.

Inductor's own wrapper allocates every buffer anew at each step, which takes several times longer
than the step's arithmetic. So its calls are recorded once, and replayed without it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from . import library_cache
from .fingerprint import Mode

# A kernel's key in the cache or an operator's name, its arguments, its keywords and its results.
Call = tuple[str, Any, Any, list[Tensor]]


class Program(NamedTuple):
    """The calls hold their own buffers and constants, and the names of views of the arguments."""

    calls: list[Call]
    views: dict[str, tuple[int, Any]]  # which argument, and a shape, strides and offset
    kernels: Mapping[str, Callable[..., None]]

    def bound(self, arguments: Sequence[Tensor]) -> Callable[[], object]:
        """One step on contiguous ``arguments``. Kernels check no shapes: the caller does."""
        views = {name: arguments[i].as_strided(*view) for name, (i, view) in self.views.items()}
        calls = tree_map_only(str, lambda name: views.get(name, name), self.calls)
        ready = [self._ready(*call) for call in calls]
        return ready[0] if len(ready) == 1 else lambda: [call() for call in ready]

    def _ready(self, name: str, args: Any, kwargs: Any, results: list[Tensor]) -> partial[Any]:
        call = partial(self.kernels.get(name) or attrgetter(name)(torch.ops), *args, **kwargs)
        return partial(_copy_results, call, results) if results else call


class CallRecorder(Mode):  # type: ignore[no-untyped-call]
    """Lists the operators that run on ``arguments``, and the kernels that it is told of."""

    def __init__(self, arguments: Sequence[Tensor]) -> None:
        super().__init__()
        self._arguments = {_memory(argument): index for index, argument in enumerate(arguments)}
        self.calls: list[Call] = []
        self.views: dict[str, tuple[int, Any]] = {}

    def add(self, name: str, args: Any, kwargs: Any, results: list[Tensor]) -> None:
        args, kwargs = tree_map(self._named, (args, kwargs))
        self.calls.append((name, args, kwargs, results))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = {_memory(x) for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)}
        new = any(_memory(tensor) not in given for tensor in tree_leaves(result))
        if new or func._schema.is_mutable:  # Otherwise it makes a view, which stays valid.
            self.add(str(func), args, kwargs or {}, tree_leaves(result) if new else [])
        return result

    def _named(self, operand: Any) -> Any:
        if not isinstance(operand, Tensor) or _memory(operand) not in self._arguments:
            return operand
        view = tuple(operand.shape), operand.stride(), operand.storage_offset()
        self.views[name := f"view {len(self.views)}"] = self._arguments[_memory(operand)], view
        return name


def save(recorder: CallRecorder, kernels: Mapping[str, Path], key: str, scratch: Path) -> None:
    """Put a program in the cache, after the kernels that it names."""
    torch.save((recorder.calls, recorder.views, list(kernels)), listing := scratch / "calls.pt")
    for name, file in {**kernels, key: listing}.items():
        library_cache.store(library_cache.cache_folder(), name, file)


def load(key: str) -> Program | None:
    """The stored program, if all its files are intact. This imports no part of the compiler."""
    find = partial(library_cache.find, library_cache.cache_folder())
    if (listing := find(key)) is None:
        return None
    calls, views, names = torch.load(listing, weights_only=True)
    kernels = {name: _kernel(library) for name in names if (library := find(name))}
    return Program(calls, views, kernels) if len(kernels) == len(names) else None


def _kernel(library: Path) -> Any:
    # Inductor's libraries look here for the function that gives a tensor's address.
    address = torch._C._dynamo.guards._torchinductor_pyobject_tensor_data_ptr  # type: ignore[attr-defined]
    os.environ["_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR"] = str(address)
    spec = spec_from_file_location(f"{library.stem}.kernel", library)
    assert spec
    return module_from_spec(spec).kernel


def _copy_results(call: Callable[[], Any], results: list[Tensor]) -> None:
    for result, new in zip(results, tree_leaves(call()), strict=True):
        result.copy_(new)


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
