"""Making a run depend on its seed alone, even if the evaluator uses global random state."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed Python's, NumPy's and torch's global generators, and put everything back afterwards."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            _isolate_torch(torch, seed, undo)
        else:
            finder = _OnTorchImport(seed, undo)
            sys.meta_path.insert(0, finder)
            undo.callback(sys.meta_path.remove, finder)
        yield


def _isolate_torch(torch: Any, seed: int, undo: ExitStack) -> None:
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    undo.callback(torch.set_num_threads, torch.get_num_threads())
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
    torch.manual_seed(seed)
    torch.set_num_threads(1)


class _OnTorchImport:
    """Seeds torch if the evaluator imports it. Importing it ourselves would cost seconds."""

    def __init__(self, seed: int, undo: ExitStack) -> None:
        self._seed, self._undo = seed, undo

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            # Importing draws random numbers, which a run that finds torch loaded would not lose.
            python_state = random.getstate()
            execute(module)
            random.setstate(python_state)
            _isolate_torch(module, self._seed, self._undo)

        spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec
