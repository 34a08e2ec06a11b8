"""Compiling a step into a library of its own. All our use of torch's private parts is here.

Inductor's cache is never used: its keys leave out the instruction set, and it trusts a file that
an interrupted compiler left half written. Each build runs in an empty folder, and only the finished
library is stored. Loading that imports no part of the compiler.
"""

import os
import platform
import re
import tempfile
import warnings
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from . import library_cache, rewrites

_OPTIONS = {
    "memory_planning": True,
    "size_asserts": False,
    "compile_threads": 1,  # no pool of helper processes inside a study's workers
    "cpp.threads": 1,
    "cpp.enable_floating_point_contract_flag": "fast",
    # Precompiled headers are kept outside the build's folder, where they could be damaged.
    "cpp_cache_precompile_headers": False,
    "aot_inductor.precompile_headers": False,
}
_VECTOR_BITS = {"AVX2": 256, "AVX512": 512}
_failures: dict[str, str] = {}  # by key, so that a slow failure happens once in a process


def compiled_step(step: Callable[..., None], arguments: Sequence[Tensor]) -> Callable[[], object]:
    """A call that makes ``step`` on ``arguments``, from the cache or else from a new build."""
    key = sha256(repr((fingerprint(step, arguments), _platform())).encode()).hexdigest()[:32]
    folder = library_cache.cache_folder()
    library = library_cache.find(folder, key)
    if library is None:
        if key in _failures:
            raise RuntimeError(_failures[key])
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                library = library_cache.store(folder, key, _build(step, arguments, scratch))
        except Exception as error:
            _failures[key] = str(error)
            raise
    runner = torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1)
    return lambda: runner.run(list(arguments))


def fingerprint(step: Callable[..., None], arguments: Sequence[Tensor]) -> str:
    """Equal for two steps only if they compute the same thing, and far cheaper than tracing.

    Settings would not do as a key: a loss may read a global that a notebook has since changed.
    """
    scratch = [argument.clone() for argument in arguments]
    with _Recorder(scratch) as recorder:
        step(*scratch)
    return repr(recorder.log)


class _Recorder(TorchDispatchMode):
    """Logs each operator with its operands: known tensors by number, and all else by value."""

    def __init__(self, arguments: Sequence[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.log: list[object] = [(each.shape, each.stride(), each.dtype) for each in arguments]
        self._numbers = {argument: number for number, argument in enumerate(arguments)}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.log.append((str(func), tree_map(self._describe, (args, kwargs))))
        result = func(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor):
                self._numbers.setdefault(tensor, len(self._numbers))
        return result

    def _describe(self, operand: object) -> object:
        if not isinstance(operand, Tensor):
            return repr(operand)
        if operand in self._numbers:
            return self._numbers[operand]
        return operand.shape, operand.dtype, operand.tolist()


def _platform() -> tuple[object, ...]:
    """All else that decides what a library holds, and where it runs."""
    cpu = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    return (
        sorted(set(re.findall(r"^(?:flags|Features)\s*:.*", cpu, re.MULTILINE))),
        (platform.machine(), platform.processor(), torch.backends.cpu.get_cpu_capability()),
        (platform.system(), platform.libc_ver(), os.environ.get("CXX")),
        (torch.__version__, torch.version.git_version),
        [Path(source).read_bytes() for source in (__file__, rewrites.__file__)],
    )


def _build(step: Callable[..., None], arguments: Sequence[Tensor], folder: str) -> Path:
    """The library, built in the empty ``folder``. It holds a copy of any tensor that it reads."""

    def with_output(*tensors: Tensor) -> tuple[Tensor]:
        step(*tensors)
        return (torch.zeros(1),)

    with patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=folder), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of its own use of its own functions
        # These take seconds to import, which only a build should pay.
        from torch import _inductor
        from torch._inductor.utils import clear_inductor_caches
        from torch.fx.experimental.proxy_tensor import make_fx

        # The vector width is the one in the key, whatever Inductor would have chosen.
        bits = _VECTOR_BITS.get(torch.backends.cpu.get_cpu_capability())
        wanted, known = _OPTIONS | {"cpp.simdlen": bits}, _inductor.list_options()
        options = {name: wanted[name] for name in wanted if name in known}  # they come and go
        trace = make_fx(with_output, rewrites.REWRITES, "fake", _allow_non_fake_inputs=True)
        graph = trace(*arguments)
        clear_inductor_caches()  # those in memory name files in another folder
        try:
            with torch.no_grad():
                return Path(str(_inductor.aot_compile(graph, tuple(arguments), options=options)))
        finally:
            clear_inductor_caches()
