"""Runs PyTorch as another runtime might, so that a difference can be told from a tie or from rounding."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

_UNSPECIFIED_TIES = {"topk", "sort", "argsort", "kthvalue", "median", "nanmedian", "mode"}
"""PyTorch does not say which of several equal values these pick. Of argmax and a stable sort it does."""
_SUMS = {"sum", "nansum", "mean", "cumsum", "dot", "mv", "addmv", "mm", "addmm", "bmm", "baddbmm", "convolution"}
"""Their error follows the sizes of the terms, however small the result."""
_ALONG_ONE_AXIS = {"cumsum", "logcumsumexp", "_softmax", "_log_softmax"}
_LONG_SUM = 4096


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _floats(tree: Any) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if _is_float(leaf)]


def _in_float64(func: Any, arguments: Any, *, sizes_only: bool = False) -> list[Tensor]:
    """The float results, or none if there is no such kernel. It writes to copies only."""

    def widened(tensor: Tensor) -> Tensor:
        wide = tensor.to(torch.float64 if _is_float(tensor) else tensor.dtype, copy=True)
        return wide.abs_() if sizes_only and _is_float(wide) else wide

    with contextlib.suppress(RuntimeError):
        args, kwargs = pytree.tree_map_only(Tensor, widened, arguments)
        return _floats(func(*args, **kwargs))
    return []


def _drift(x: Tensor, length: int) -> float:
    """The relative error of adding that many of its values, or their squares, one by one. PyTorch adds in pairs."""
    if length < _LONG_SUM or x.dtype == torch.float64:
        return 0.0
    values = x.flatten()[:length].float().abs().nan_to_num(0, 0, 0).cpu().numpy()
    errors = [
        np.abs(np.cumsum(terms) - (exact := np.cumsum(terms, dtype=np.float64))) / np.maximum(exact, 1e-300)
        for terms in (values, values * values)
    ]
    return float(np.nan_to_num(errors, posinf=0).max())


class OtherRounding(TorchDispatchMode):
    """Moves each rounded result by a few units in the last place, and breaks ties at random. Exact results stay.

    Rounds 1 and 2, 3 and 4... move in opposite directions, so one of each pair turns a close call.
    """

    supports_higher_order_operators = True

    def __init__(self, number: int, *, float16: bool) -> None:
        super().__init__()
        self.generator = torch.Generator().manual_seed((number + 1) // 2)
        self.sign = 1 if number % 2 else -1
        self.float16 = float16

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload):
            return self._higher_order(func, args, kwargs)
        name = func.overloadpacket.__name__
        if name in _UNSPECIFIED_TIES and not kwargs.get("stable") and not func._schema.is_mutable:
            return self._with_ties_broken(func, args, kwargs)
        operands = _floats((args, kwargs))
        if func.is_view or torch.Tag.inplace_view in func.tags or not operands:
            return func(*args, **kwargs)
        exact = _in_float64(func, (args, kwargs))
        terms = _in_float64(func, (args, kwargs), sizes_only=True) if name in _SUMS else []
        result = func(*args, **kwargs)
        outputs = [output for output in _floats(result) if output.numel()]
        pointwise = torch.Tag.pointwise in func.tags
        length = 1 if pointwise or not outputs else operands[0].numel() // min(map(Tensor.numel, outputs))
        if name in _ALONG_ONE_AXIS and operands[0].dim():
            length = operands[0].size(args[1])
        # Some views are not marked as such, and may be of a weight.
        others = set() if func._schema.is_mutable else {operand.untyped_storage().data_ptr() for operand in operands}
        for i, output in enumerate(_floats(result)):
            error = (
                (output - exact[i]).abs().nan_to_num(0, 0, 0)
                if i < len(exact) and exact[i].shape == output.shape
                else None
            )
            if output.untyped_storage().data_ptr() not in others and self._is_rounded(output, error):
                self._move(output, error, terms[i] if terms else None, _drift(operands[0], length), pointwise=pointwise)
        return result

    def _higher_order(self, func: Any, args: Any, kwargs: Any) -> Any:
        """The mode is off inside a branch or a loop unless each of its functions switches it on."""

        def inside(function: Any) -> Any:
            def call(*inner: Any) -> Any:
                with self:
                    return function(*inner)

            return call

        return func(*(inside(item) if callable(item) else item for item in args), **kwargs)

    def _noise(self, like: Tensor) -> Tensor:
        unit = torch.rand(like.shape, dtype=torch.float64, device="cpu", generator=self.generator)
        return ((2 * unit - 1) * self.sign).to(like.device)

    def _is_rounded(self, output: Tensor, error: Tensor | None) -> bool:
        if error is None or output.dtype == torch.float64 or self.float16:
            return bool((output != output.floor()).any())
        return bool(error.any())

    def _move(
        self, output: Tensor, error: Tensor | None, terms: Tensor | None, drift: float, *, pointwise: bool
    ) -> None:
        unit = max(torch.finfo(output.dtype).eps, torch.finfo(torch.float16).eps if self.float16 else 0)
        narrow = unit > torch.finfo(torch.float32).eps  # such sums are taken in float32, and rounded once
        reach = output.double().abs() * (unit * (1 if narrow else 4 if pointwise else 32) + drift / 2)
        if terms is not None:
            reach += terms * (unit / 8 if narrow else unit)
        if error is not None and not (narrow or pointwise):
            reach += 16 * error
        moved = (output + reach.nan_to_num(0, 0, 0) * self._noise(output)).to(output.dtype)
        output.copy_(moved.where(moved.isfinite(), output))

    def _with_ties_broken(self, func: Any, args: Any, kwargs: Any) -> Any:
        x = args[0]
        wide = x.double().clamp(-1e300, 1e300)
        wide = wide + (wide.abs() + 1e-30) * 2**-48 * self._noise(x)

        def narrowed(result: Tensor) -> Tensor:
            return (result if _is_float(x) else result.round()).to(x.dtype) if _is_float(result) else result

        return pytree.tree_map_only(Tensor, narrowed, func(wide, *args[1:], **kwargs))
