"""Compiling a step with Inductor, into a program that is kept on disk.

Inductor's cache is never used: its keys leave out the instruction set, and it trusts a file that
an interrupted compiler left half written. Each build runs in an empty folder, and only the finished
program is stored.
"""

import os
import platform
import re
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from . import fingerprint, program, rewrites

_OPTIONS = {
    "size_asserts": False,
    "compile_threads": 1,  # no pool of helper processes inside a study's workers
    "cpp.threads": 1,
    "cpp.enable_floating_point_contract_flag": "fast",
    # Precompiled headers are kept outside the build's folder, where they could be damaged.
    "cpp_cache_precompile_headers": False,
    # These save seconds: a trial build, and searches for patterns that these graphs do not have.
    "cpp.vec_isa_ok": True,
    "pattern_matcher": False,
    "use_joint_graph_passes": False,
    "fx_graph_cache": False,
}
_VECTOR_BITS = {"AVX2": 256, "AVX512": 512}
_failures: dict[str, str] = {}  # by key, so that a slow failure happens once in a process


def compiled_step(
    step: Callable[..., None], arguments: Sequence[Tensor]
) -> Callable[[Sequence[Tensor]], Callable[[], object]]:
    """Takes tensors shaped like ``arguments`` to a call that makes ``step`` on them."""
    operations, numbers = fingerprint.record(step, arguments)
    values = torch.tensor([number for _, number in numbers], dtype=torch.float32)

    def with_numbers(inputs: Tensor, *tensors: Tensor) -> tuple[()]:
        with fingerprint.NumbersAsInputs(lambda index, _: inputs[index]) as traced:
            step(*tensors)
        if repr(traced.numbers) != repr(numbers):
            raise RuntimeError("The step reads other numbers each time that it is called")
        return ()

    key = sha256(repr((operations, _platform())).encode()).hexdigest()[:32]
    if (found := program.load(key)) is None:
        if key in _failures:
            raise RuntimeError(_failures[key])
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                _build(with_numbers, [values, *arguments], key, scratch)
        except Exception as error:
            _failures[key] = str(error)
            raise
    if (stored := found or program.load(key)) is None:
        raise RuntimeError("Its files were deleted as they were stored")
    return lambda tensors: stored.bound([values, *tensors])


def _platform() -> tuple[object, ...]:
    """All else that decides what a program holds, and where it runs."""
    cpu = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    sources = (__file__, fingerprint.__file__, program.__file__, rewrites.__file__)
    return (
        sorted(set(re.findall(r"^(?:flags|Features)\s*:.*", cpu, re.MULTILINE))),
        (platform.machine(), platform.processor(), torch.backends.cpu.get_cpu_capability()),
        (platform.system(), platform.libc_ver(), os.environ.get("CXX")),
        (torch.__version__, torch.version.git_version, sysconfig.get_config_var("EXT_SUFFIX")),
        [Path(source).read_bytes() for source in sources],
    )


def _build(step: Callable[..., object], arguments: Sequence[Tensor], key: str, folder: str) -> None:
    """Build in the empty ``folder``, and store the program if it does what Inductor's own does."""
    expected, replayed = ([argument.clone() for argument in arguments] for _ in range(2))
    recorder, kernels = program.CallRecorder(expected), dict[str, Any]()

    def recorded(kernel: Any) -> Callable[..., None]:
        kernels[name := f"{key}.{len(kernels)}"] = kernel

        def call(*operands: Any) -> None:
            recorder.add(name, operands, {}, [])
            kernel(*operands)

        return call

    with patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=folder), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of its own use of its own functions
        compiled = _through_inductor(step, arguments, recorded)
        with torch.no_grad(), recorder:
            compiled(*expected)
    program.Program(recorder.calls, recorder.views, kernels).bound(replayed)()
    torch.testing.assert_close(replayed, expected, rtol=0, atol=0, equal_nan=True)
    libraries = {name: Path(kernel.__self__.__file__) for name, kernel in kernels.items()}
    program.save(recorder, libraries, key, Path(folder))


def _through_inductor(
    step: Callable[..., object], arguments: Sequence[Tensor], wrap: Callable[[Any], Any]
) -> Callable[..., object]:
    """The compiled step, which calls ``wrap(kernel)`` in place of each C++ kernel."""
    # These take seconds to import, which only a build should pay.
    from torch import _inductor
    from torch._inductor.async_compile import AsyncCompile
    from torch._inductor.utils import clear_inductor_caches
    from torch.fx.experimental.proxy_tensor import make_fx

    # The vector width is the one in the key, whatever Inductor would have chosen.
    bits = _VECTOR_BITS.get(torch.backends.cpu.get_cpu_capability())
    wanted, known = _OPTIONS | {"cpp.simdlen": bits}, _inductor.list_options()
    options = {name: wanted[name] for name in wanted if name in known}  # they come and go
    graph = make_fx(step, rewrites.REWRITES, "fake", _allow_non_fake_inputs=True)(*arguments)
    build: Any = AsyncCompile.cpp_pybinding
    clear_inductor_caches()  # those in memory name files in another folder
    try:
        with (
            torch.no_grad(),
            patch.object(AsyncCompile, "cpp_pybinding", lambda *a: wrap(build(*a))),
        ):
            return _inductor.compile(graph, list(arguments), options)  # type: ignore[no-any-return]
    finally:
        clear_inductor_caches()
