"""What a step computes, with the numbers that it reads set apart as inputs.

One compiled program then serves every value of a hyper-parameter, wherever the loss gets it from.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
# These make a tensor of a number, as torch.where does, and vmap beside a tensor with no dimensions.
_CONVERSIONS = (aten.scalar_tensor.default, aten._to_copy.default)


class Recording(NamedTuple):
    operations: str  # equal for two steps only if they compute the same from the same numbers
    numbers: list[tuple[str, float]]  # in the order of their use, each with its operator


def record(step: Callable[..., None], arguments: Sequence[Tensor]) -> Recording:
    """Make the step on copies of its arguments, which is far cheaper than tracing it.

    Settings would not do as a fingerprint: a loss may read a global that has since changed.
    """
    scratch = [argument.clone() for argument in arguments]
    with _Log(scratch) as log, NumbersAsInputs(log.new_input) as inputs:
        step(*scratch)
    return Recording(repr(log.entries), inputs.numbers)


class Mode(TorchDispatchMode):
    """Sees each of torch's operators as it is called."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes seconds


class NumbersAsInputs(Mode):  # type: ignore[no-untyped-call]
    """Replaces the i-th number in single-precision arithmetic by the tensor ``source(i, it)``."""

    def __init__(self, source: Callable[[int, float], Tensor]) -> None:
        super().__init__()
        self.numbers: list[tuple[str, float]] = []
        self._source = source

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _CONVERSIONS and not isinstance(args[0], Tensor):
            single = kwargs.get("dtype") == torch.float32
            return self._input(func, args[0]).clone() if single else func(*args, **kwargs)
        places = tuple(at for at, operand in enumerate(args) if _is_number(operand, args))
        # A whole power compiles to multiplications.
        if not places or (func is aten.pow.Tensor_Scalar and args[1] % 1 == 0):
            return func(*args, **kwargs)
        if form := _form_with_tensors(func, places, len(args)):
            args = [self._input(func, x) if at in places else x for at, x in enumerate(args)]
            return form(*args, **kwargs)
        if func in decomposition_table and any(type(args[at]) is float for at in places):
            with self:
                return decomposition_table[func](*args, **kwargs)
        return func(*args, **kwargs)

    def _input(self, func: Any, number: float) -> Tensor:
        self.numbers.append((str(func), float(number)))
        return self._source(len(self.numbers) - 1, float(number))


def _is_number(operand: object, operands: Sequence[Any]) -> bool:
    """Whether it is a number that torch would round to single precision among these operands."""
    if isinstance(operand, bool) or not isinstance(operand, int | float):
        return False
    floats = {x.dtype for x in operands if isinstance(x, Tensor) and x.is_floating_point()}
    return floats == {torch.float32} or (not floats and isinstance(operand, float))


@cache
def _form_with_tensors(func: Any, places: tuple[int, ...], count: int) -> Any:
    """A pointwise operator's overload for ``count`` arguments, with tensors at ``places``."""

    def kinds(form: Any) -> list[str]:
        return [str(each.type) for each in form._schema.arguments if not each.kwarg_only][:count]

    wanted = [kind.replace("number", "Tensor") for kind in kinds(func)]
    if all("Tensor" in wanted[at] for at in places):
        for form in (getattr(func.overloadpacket, name) for name in func.overloadpacket):
            has_out = any(each.is_out for each in form._schema.arguments)
            if torch.Tag.pointwise in form.tags and kinds(form) == wanted and not has_out:
                return form
    return None


class _Log(Mode):  # type: ignore[no-untyped-call]
    """Logs each operator with its operands: known tensors by number, and all else by value."""

    def __init__(self, arguments: Sequence[Tensor]) -> None:
        super().__init__()
        self.entries: list[object] = [(each.shape, each.stride(), each.dtype) for each in arguments]
        self._known = {argument: number for number, argument in enumerate(arguments)}

    def new_input(self, index: int, number: float) -> Tensor:
        tensor: Tensor = aten.scalar_tensor.default(number, dtype=torch.float32)
        self.entries[-1] = "input", index  # in place of the call above, with its value
        return tensor

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.entries.append((str(func), tree_map(self._describe, (args, kwargs))))
        result = func(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor):
                self._known.setdefault(tensor, len(self._known))
        return result

    def _describe(self, operand: object) -> object:
        if not isinstance(operand, Tensor):
            return repr(operand)
        if operand in self._known:
            return self._known[operand]
        return operand.shape, operand.dtype, operand.tolist()
