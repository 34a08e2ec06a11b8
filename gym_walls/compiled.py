"""The one way in which this project compiles a function with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result on disk where a folder is writable.

    numba does not notice edits to a kernel that is called from another file, so kernels that
    call each other share a file. Compiled code checks no bounds: callers do.
    """
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # a read-only install with no writable home
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def inlined(function: Function) -> Function:
    """A helper that is pasted into the kernels that call it."""
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))
